"""Raw cells to the typed values of columns whose kinds are settled."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.cells import as_strings, categories, category_of, distinct, floats, fold, text_of, texts
from rarefind.columns.column import Column
from rarefind.columns.dates import Dates, iso_seconds, numeric_seconds, typed_seconds
from rarefind.columns.notation import as_written, notation_of
from rarefind.columns.numbers import Numerals, may_hide_thousands
from rarefind.errors import RarefindError
from rarefind.notes import Note

# The spellings that programs send, and that read one way only. Three decimals could be thousands.
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.(?![0-9]{3}$)[0-9]+)?")
_ISO_TIME = re.compile(r"(?:19|20)\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[+-]\d\d:\d\d)?)?")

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
        # One cast of all the columns runs in parallel.
        numbers = pl.DataFrame([number_cells(raw[column.name]) for column in self._columns if column.kind == "number"])
        plain = numbers.cast(pl.Float64, strict=False)
        parsed = Batch()
        for column in self._columns:
            cells = raw[column.name]
            if column.kind == "number":
                parsed[column.name] = self._numbers(numbers[column.name], plain[column.name], column)
            elif column.kind == "date":
                parsed[column.name] = self._dates(cells, column)
            else:
                parsed[column.name] = categories(cells) if column.kind == "category" else texts(cells)
        return parsed

    def _numbers(self, cells: pl.Series, plain: pl.Series, column: Column) -> np.ndarray:
        casts_cleanly = plain.null_count() == cells.null_count()
        if cells.dtype != pl.String or casts_cleanly and column.decimal == "." and not may_hide_thousands(cells):
            return plain.to_numpy()
        spellings, places = distinct(cells)
        numerals = Numerals(spellings, column.unit)
        column = self._in_table_notation(column, numerals.votes())
        values = floats(numerals.values(column.decimal).set(numerals.misfits(column.decimal, column.thousands), None))
        self._count_unreadable(column, spellings, numerals.text, values, places)
        return values[places]

    def _dates(self, cells: pl.Series, column: Column) -> np.ndarray:
        if cells.dtype in (pl.Date, pl.Datetime):
            return typed_seconds(cells)
        if cells.dtype == pl.String and (seconds := iso_seconds(cells)) is not None:
            return seconds
        spellings, places = distinct(cells)
        dates = Dates(spellings)
        seconds = dates.values(self._in_table_notation(column, dates.votes()).day_first)
        seconds = np.where(np.isnan(seconds), numeric_seconds(floats(dates.text)), seconds)
        self._count_unreadable(column, spellings, dates.text, seconds, places)
        return seconds[places]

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


def number_cells(cells: pl.Series) -> pl.Series:
    """Cells that either cast to floats by themselves or are strings."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if cells.dtype == pl.Time:
        return cells.to_physical() / 1e9
    return cells if cells.dtype.is_numeric() or cells.dtype == pl.Boolean else as_strings(cells)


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
        if isinstance(value, list | tuple | dict):
            raise RarefindError(Note("cell-nested", column=column.name, type=type(value).__name__))
        if isinstance(value, float) and math.isnan(value):
            value = None
        if column.kind == "category":
            parsed[column.name] = [category_of(value)]
        elif column.kind == "text":
            parsed[column.name] = ["" if value is None else text_of(str(value))]
        else:
            parsed[column.name] = np.array([np.nan if value is None else _quantity(value, column)], np.float64)
    return parsed


def _loosely_named(row: Mapping[str, object], name: str) -> object:
    for key, value in row.items():
        if fold(str(key)) == fold(name):
            return value
    raise RarefindError(Note("cell-absent", column=name))


def _quantity(value: object, column: Column) -> float:
    if column.kind == "number" and (isinstance(value, float) or isinstance(value, int) and abs(value) < 1e308):
        return value
    text = str(value)
    if column.kind == "number" and _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    if column.kind == "date" and _ISO_TIME.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    [number] = parse(pl.DataFrame({column.name: [text]}), [column], unreadable := Counter[str]())[column.name]
    if unreadable:
        raise RarefindError(Note(f"cell-not-{column.kind}", column=column.name, value=text[:60]))
    return float(number)


def unreadable_notes(unreadable: Counter[str]) -> list[Note]:
    return [Note("unreadable", count=count, column=name) for name, count in unreadable.items()]
