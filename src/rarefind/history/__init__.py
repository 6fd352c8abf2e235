"""Earlier rows to columns: a row sees strictly earlier rows, and their labels only once those were known."""
