"""What each job found, as plain data. The terminal, the JSON and the pages all render these."""
