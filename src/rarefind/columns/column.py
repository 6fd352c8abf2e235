"""What training settles about a column."""

from dataclasses import dataclass
from typing import Literal

from rarefind.notes import Note

Kind = Literal["number", "category", "text", "date", "ignored"]
TimeForm = Literal["", "duration", "spreadsheet", "epoch"]


@dataclass(frozen=True)
class Column:
    """Stored in the model file, so it holds plain data only, and never the value of a cell."""

    name: str
    kind: Kind
    reason: Note | None = None  # Why it is ignored, or why digits are read as codes.
    identifier: bool = False
    # Training's notation, which decides cells such as 1,234 and 01/02/2024. `thousands` is "" if it never showed.
    decimal: str = "."
    thousands: str = ""
    day_first: bool | None = None
    unit: str = ""  # Written before or after every number.
    zone: str = ""  # Of times that state none, and of the hours and weekdays that the model sees. See zones.py.
    has_clock: bool = False  # Whether its dates had times of day.
    boolean: bool | None = None  # Whether it held true and false, so that all their spellings are read; None: unknown.
    time_form: TimeForm = ""  # What times look like in this column of numbers, should later cells spell them out.
