"""Reading files and frames into batches of rows, and writing results back."""
