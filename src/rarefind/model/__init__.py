"""The fitted model: scoring, and its file."""
