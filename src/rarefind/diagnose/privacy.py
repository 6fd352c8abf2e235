"""Pages and models get shared, so they spell out only the words and values that many rows have."""

FEWEST_ROWS_TO_NAME = 10
