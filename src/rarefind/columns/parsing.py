"""Raw cells to the typed values of columns whose kinds are settled."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.booleans import BOOLEANS, boolean_numbers
from rarefind.columns.cells import (
    SAMPLE_CELLS,
    as_strings,
    categories,
    category_of,
    distinct,
    floats,
    fold,
    number_cells,
    text_of,
    texts,
    unnamed,
)
from rarefind.columns.column import Column
from rarefind.columns.dates import SPREADSHEET_1970, Dates, iso_seconds, numeric_seconds, typed_seconds
from rarefind.columns.durations import duration_seconds
from rarefind.columns.notation import as_written, notation_of
from rarefind.columns.numbers import Numerals, may_hide_thousands
from rarefind.columns.zones import from_wall_clock, wall_clock
from rarefind.durations import DAY
from rarefind.errors import RarefindError
from rarefind.notes import Note

# The spellings that programs send, and that read one way only. Three decimals could be thousands.
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.(?![0-9]{3}$)[0-9]+)?")
_ISO_TIME = re.compile(r"(?:19|20)\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[+-]\d\d:\d\d)?)?")
_ROUNDED = r"^\s*\d(?:\.\d{1,5})?E\+\d+\s*$"  # As a spreadsheet saves a long number, keeping six digits.

_NESTED, _MAY_BE_NAN = list | tuple | dict, float | date

Survey = Callable[[tuple[Column, ...]], dict[str, Column]]


class Parser:
    """Parses the batches of one table, and keeps account of the cells that it could not read.

    `survey` gives columns in the whole table's notation. That takes a pass, so it waits for a cell that needs it.
    """

    def __init__(self, columns: Sequence[Column], survey: Survey, unreadable: Counter[str] | None = None) -> None:
        self._columns = [column for column in columns if column.kind != "ignored"]
        self._survey = survey
        self.unreadable = Counter() if unreadable is None else unreadable
        self.examples: dict[str, str] = {}  # The first unreadable cell of each column.
        self.notations: dict[str, Note] = {}  # For each column that is written otherwise than in training.

    def __call__(self, raw: pl.DataFrame) -> Batch:
        numbers = {c.name: _in_unit(unnamed(raw[c.name]), c) for c in self._columns if c.kind == "number"}
        # One cast of all the columns runs in parallel.
        frame = pl.DataFrame({str(place): cells for place, cells in enumerate(numbers.values())})
        plain = dict(zip(numbers, frame.cast(pl.Float64, strict=False), strict=True))
        parsed = Batch()
        for column in self._columns:
            cells = unnamed(raw[column.name])
            if column.kind == "number":
                parsed[column.name] = self._numbers(numbers[column.name], plain[column.name], column)
            elif column.kind == "date":
                parsed[column.name] = self._dates(cells, column)
                self._note_lost_clock(parsed[column.name], column)
            elif column.kind == "category":
                parsed[column.name] = categories(cells).replace(BOOLEANS) if column.boolean else categories(cells)
            else:
                parsed[column.name] = texts(cells)
        return parsed

    def _numbers(self, cells: pl.Series, plain: pl.Series, column: Column) -> np.ndarray:
        if cells.dtype == pl.String:
            is_plain = plain.null_count() == cells.null_count() and column.decimal == "."
            is_plain = is_plain and not may_hide_thousands(cells)
        else:
            is_plain = cells.dtype != pl.Boolean or column.boolean is not False
        if is_plain:
            return plain.to_numpy()
        spellings, places = distinct(cells)
        numerals = Numerals(spellings, column.unit)
        column = self._in_table_notation(column, numerals.votes())
        values = floats(numerals.values(column.decimal).set(numerals.misfits(column.decimal, column.thousands), None))
        if column.boolean or column.time_form:
            values = np.where(np.isnan(values), _spelled_out(spellings, column), values)
        self._count_unreadable(column, spellings, numerals.text, values, places)
        return values[places]

    def _dates(self, cells: pl.Series, column: Column) -> np.ndarray:
        if cells.dtype in (pl.Date, pl.Datetime):
            return typed_seconds(cells, column.zone)
        if cells.dtype == pl.String and (seconds := iso_seconds(cells, column.zone)) is not None:
            return seconds
        spellings, places = distinct(cells)
        dates = Dates(spellings)
        seconds = dates.values(self._in_table_notation(column, dates.votes()).day_first, column.zone)
        numbers = floats(dates.text.set(spellings.str.contains(_ROUNDED), None))
        seconds = np.where(np.isnan(seconds), numeric_seconds(numbers, column.zone), seconds)
        self._count_unreadable(column, spellings, dates.text, seconds, places)
        return seconds[places]

    def _note_lost_clock(self, seconds: np.ndarray, column: Column) -> None:
        """Only a note, since a file may well hold just the rows of midnight."""
        sample = seconds[:: 1 + len(seconds) // SAMPLE_CELLS]
        known = sample[~np.isnan(sample)]
        if column.has_clock and len(known) >= 20 and not (wall_clock(np, known, column.zone) % DAY).any():
            self.notations[column.name] = Note("no-time-of-day", column=column.name)

    def _in_table_notation(self, column: Column, votes: Counter[Any]) -> Column:
        if all(vote is not None and vote == notation_of(column) for vote in +votes):
            return column
        written = self._survey(tuple(other for other in self._columns if other.kind == column.kind))[column.name]
        if written.decimal != column.decimal:
            self.notations[column.name] = Note("other-decimal-mark", column=column.name, mark=written.decimal)
        if written.day_first != column.day_first:
            self.notations[column.name] = Note("day-first" if written.day_first else "month-first", column=column.name)
        return written

    def _count_unreadable(
        self, column: Column, spellings: pl.Series, text: pl.Series, values: np.ndarray, places: np.ndarray
    ) -> None:
        if (failed := np.isnan(values) & text.is_not_null().to_numpy()).any():
            self.unreadable[column.name] += int(failed[places].sum())
            self.examples.setdefault(column.name, spellings[int(failed.argmax())][:60])


def _in_unit(cells: pl.Series, column: Column) -> pl.Series:
    """Typed durations would count seconds, but written out they are converted to a unit such as days."""
    return as_strings(cells) if column.unit and cells.dtype == pl.Duration else number_cells(cells)


def _spelled_out(cells: pl.Series, column: Column) -> np.ndarray:
    """The numbers that training would have had for cells such as yes, 03:10:00 or 2024-01-31."""
    if column.time_form == "duration":
        return duration_seconds(cells) / (duration_seconds(pl.Series([f"1{column.unit}"])) if column.unit else 1)
    if column.boolean:
        return floats(boolean_numbers(cells))
    seconds = Dates(cells).values(None)
    return seconds / DAY + SPREADSHEET_1970 if column.time_form == "spreadsheet" else seconds


def parse(raw: pl.DataFrame, columns: Sequence[Column], unreadable: Counter[str] | None = None) -> Batch:
    """A whole table. Cells that do not parse become NaN, and are counted in `unreadable` under their column's name."""
    return Parser(columns, cache(lambda surveyed: as_written(surveyed, [raw])), unreadable)(raw)


def parse_row(row: Mapping[str, object], columns: Sequence[Column]) -> Batch:
    """`parse` for one row of Python values, without the fixed cost of Polars. An unreadable value is an error."""
    parsed = Batch()
    for column in columns:
        if column.kind == "ignored":
            continue
        value = row[column.name] if column.name in row else _loosely_named(row, column.name)
        if column.kind == "number" and type(value) is float and math.isfinite(value):
            parsed[column.name] = np.array([value])
            continue
        if isinstance(value, _NESTED):
            raise RarefindError(Note("cell-nested", column=column.name, type=type(value).__name__))
        if isinstance(value, _MAY_BE_NAN) and value != value:  # NaN and NaT
            value = None
        if column.kind == "category":
            category = category_of(_as_in_a_table(value))
            parsed[column.name] = [BOOLEANS.get(category, category) if column.boolean else category]
        elif column.kind == "text":
            parsed[column.name] = ["" if value is None else text_of(str(_as_in_a_table(value)))]
        else:
            parsed[column.name] = np.array([np.nan if value is None else _quantity(value, column)], np.float64)
    return parsed


def _loosely_named(row: Mapping[str, object], name: str) -> object:
    for key, value in row.items():
        if fold(str(key)) == fold(name):
            return value
    raise RarefindError(Note("cell-absent", column=name))


def _as_in_a_table(value: object) -> object:
    """Polars and Python spell times, and floats with an exponent, differently."""
    if isinstance(value, str):
        return value
    differs = isinstance(value, datetime | time) or isinstance(value, float) and "e" in str(value)
    return as_strings(pl.Series([value]))[0] if differs else value


def _quantity(value: object, column: Column) -> float:
    number = _plain_number(value, column) if column.kind == "number" else _plain_time(str(value), column)
    if number is None:
        number = _parsed_alone(value if isinstance(value, timedelta | time) else str(value), column)
    if number is None or math.isinf(number):
        raise RarefindError(Note(f"cell-not-{column.kind}", column=column.name, value=str(value)[:60]))
    return number


def _parsed_alone(cell: object, column: Column) -> float | None:
    raw = pl.DataFrame({column.name: [cell]})
    # As a table of one row, which needs a survey only if training's notation fails.
    for survey in (lambda _: {column.name: column}, lambda surveyed: as_written(surveyed, [raw])):
        parser = Parser([column], survey)
        [number] = parser(raw)[column.name]
        if not parser.unreadable:
            return float(number)
    return None


def _plain_number(value: Any, column: Column) -> float | None:
    if isinstance(value, bool | np.bool_):
        return None if column.boolean is False else float(value)
    if isinstance(value, int):
        return float(value) if abs(value) < 1e308 else math.inf
    if isinstance(value, float | np.floating | Decimal):
        return float(value)
    return float(text) if _PLAIN_NUMBER.fullmatch(text := str(value)) else None


def _plain_time(text: str, column: Column) -> float | None:
    if _ISO_TIME.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            if moment.tzinfo:
                return moment.timestamp()
            return float(from_wall_clock(np.array([moment.replace(tzinfo=UTC).timestamp()]), column.zone)[0])
    return None


def unreadable_notes(unreadable: Counter[str]) -> list[Note]:
    return [Note("unreadable", count=count, column=name) for name, count in unreadable.items()]
