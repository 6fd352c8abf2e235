"""What training settles about a column."""

from dataclasses import dataclass
from typing import Literal

from rarefind.notes import Note

Kind = Literal["number", "category", "text", "date", "ignored"]


@dataclass(frozen=True)
class Column:
    """Stored in the model file, so it holds plain data only, and never the value of a cell."""

    name: str
    kind: Kind
    reason: Note | None = None  # Why it is ignored, or why digits are read as codes.
    identifier: bool = False
    # How to read the cells that could go either way, such as 1,234 and 01/02/2024, when their own file gives no sign.
    decimal: str = "."
    thousands: str = ""
    day_first: bool | None = None
    unit: str = ""
