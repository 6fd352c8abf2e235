"""What rarefind refuses to read. Each limit lies well above what real tables need."""

MAX_COLUMNS = 20_000
MAX_CLASSES = 2_000
MAX_CELL_BYTES = 10_000_000
MAX_ROW_BYTES = 32_000_000
MAX_JSON_DEPTH = 20
# An archive may always unpack to the first figure, and beyond it to the second times its own size.
FREE_UNPACKED_BYTES = 256_000_000
MAX_UNPACK_RATIO = 200
# A workbook is read whole, so its size is capped outright.
MAX_WORKBOOK_BYTES = 2_000_000_000
MAX_SHEET_CELLS = 100_000_000

# Pages and models get shared, so they spell out only the words and values that this many rows have.
FEWEST_ROWS_TO_NAME = 10
