"""The one path from a table to a model, and from a model to scores, shared by every interface."""
