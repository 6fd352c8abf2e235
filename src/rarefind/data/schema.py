"""Column kinds: settled once at training, then replayed on every later file and row."""

from rarefind.data.column import Column, Kind
from rarefind.data.inference import infer_columns
from rarefind.data.parsing import parse, parse_row

__all__ = ["Column", "Kind", "infer_columns", "parse", "parse_row"]
