"""One summary of a result, and its terminal, JSON and HTML forms."""
