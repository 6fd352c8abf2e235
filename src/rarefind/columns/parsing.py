"""Raw cells -> the typed values of settled columns, in whatever notation this file uses."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.cells import as_strings, categories, category_of, distinct, fold, text_of, texts
from rarefind.columns.column import Column
from rarefind.columns.dates import Dates, counted_seconds, iso_seconds, typed_seconds
from rarefind.columns.numbers import OTHER_MARK, Numerals, mark_in, may_hide_thousands
from rarefind.errors import RarefindError
from rarefind.notes import Note

# The spellings that programs send, and that read one way only. Three decimals could be thousands.
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.(?![0-9]{3}$)[0-9]+)?")
_ISO_TIME = re.compile(r"(?:19|20)\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[+-]\d\d:\d\d)?)?")


class Parser:
    """Parses the batches of one file, and remembers what they showed of its notation.

    `whole_column` yields a column's cells through the whole file. It is asked at most once per column, and only when
    a batch has a cell that reads two ways and nothing to decide it.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        unreadable: Counter[str] | None = None,
        whole_column: Callable[[str], Iterable[pl.Series]] = lambda name: (),
    ) -> None:
        self._columns = [column for column in columns if column.kind != "ignored"]
        self._unreadable = Counter() if unreadable is None else unreadable
        self._whole_column = whole_column
        self._decimal: dict[str, str | None] = {}
        self._suspects: set[str] | None = None  # Columns that cast cleanly, but perhaps wrongly.
        self._day_first: dict[str, bool | None] = {}

    def __call__(self, raw: pl.DataFrame) -> Batch:
        numbers = self._numbers(raw, [column for column in self._columns if column.kind == "number"])
        parsed = Batch()
        for column in self._columns:
            cells = raw[column.name]
            if column.kind == "number":
                parsed[column.name] = numbers[column.name]
            elif column.kind == "date":
                parsed[column.name] = self._dates(cells, column)
            else:
                parsed[column.name] = categories(cells) if column.kind == "category" else texts(cells)
        return parsed

    def _numbers(self, raw: pl.DataFrame, columns: list[Column]) -> dict[str, np.ndarray]:
        cells = pl.DataFrame([number_cells(raw[column.name]) for column in columns])
        plain = cells.cast(pl.Float64, strict=False)
        written = [column for column in columns if cells[column.name].dtype == pl.String]

        if self._suspects is None:
            self._suspects = {column.name for column in written if may_hide_thousands(cells[column.name])}
        numerals = {
            column: self._numerals(cells[column.name], column)
            for column in written
            if plain[column.name].null_count() > cells[column.name].null_count() or column.name in self._suspects
        }
        # The columns that cast cleanly matter too if commas are decimal marks, or if another needs their evidence.
        undecided = any(
            len(found.unclear) and column.name not in self._decimal for column, (found, _) in numerals.items()
        )
        for column in written:
            if column not in numerals and (undecided or column.decimal == "," or "," in self._decimal.values()):
                numerals[column] = self._numerals(cells[column.name], column)

        numbers = {series.name: series.to_numpy() for series in plain.get_columns()}
        for column, (found, places) in numerals.items():
            values = found.values(self._decimal_mark(column, found)).to_numpy()
            numbers[column.name] = self._spread(column, values, found.text, places)
        return numbers

    def _numerals(self, cells: pl.Series, column: Column) -> tuple[Numerals, np.ndarray]:
        values, places = distinct(cells)
        numerals = Numerals(values, column.unit)
        if mark := numerals.decimal_mark():
            self._decimal[column.name] = mark
        return numerals, places

    def _decimal_mark(self, column: Column, numerals: Numerals) -> str:
        if numerals.unclear.is_empty():
            return "."
        if column.name not in self._decimal:
            marks = (Numerals(cells, column.unit).decimal_mark() for cells in self._elsewhere(column))
            self._decimal[column.name] = next(filter(None, marks), None)
        if own := self._decimal[column.name]:
            return own
        if len(shown := {mark for mark in self._decimal.values() if mark}) == 1:
            return shown.pop()
        example = numerals.unclear[0]
        if mark_in(example) in (column.decimal, column.thousands):
            return column.decimal
        raise RarefindError(
            f"Column {column.name!r} has the value {example!r}, where {mark_in(example)!r} could mark decimals or "
            f"thousands. Write it as in training, with {column.decimal!r} for decimals and no "
            f"{OTHER_MARK[column.decimal]!r}."
        )

    def _dates(self, cells: pl.Series, column: Column) -> np.ndarray:
        if cells.dtype in (pl.Date, pl.Datetime):
            return typed_seconds(cells)
        if cells.dtype == pl.String and (seconds := iso_seconds(cells)) is not None:
            return seconds
        values, places = distinct(cells)
        dates = Dates(values)
        seconds = dates.values(self._is_day_first(column, dates))
        counted = counted_seconds(dates.text.cast(pl.Float64, strict=False).to_numpy())
        return self._spread(column, np.where(np.isnan(seconds), counted, seconds), dates.text, places)

    def _is_day_first(self, column: Column, dates: Dates) -> bool:
        if self._day_first.get(column.name) is None and (shown := dates.day_first()) is not None:
            self._day_first[column.name] = shown
        if column.name not in self._day_first and not dates.unclear.is_empty():
            orders = (Dates(cells).day_first() for cells in self._elsewhere(column))
            self._day_first[column.name] = next((order for order in orders if order is not None), None)
        for order in (self._day_first.get(column.name), column.day_first):
            if order is not None:
                return order
        if dates.unclear.is_empty():
            return True
        raise RarefindError(
            f"Column {column.name!r} has the date {dates.unclear[0]!r}, and nothing shows whether the day or the "
            "month comes first. Write the dates like 2024-01-31."
        )

    def _elsewhere(self, column: Column) -> Iterable[pl.Series]:
        return (as_strings(cells).unique() for cells in self._whole_column(column.name))

    def _spread(self, column: Column, values: np.ndarray, text: pl.Series, places: np.ndarray) -> np.ndarray:
        """Give each cell the value of its spelling, counting the cells that hold something but have no value."""
        if count := int((np.isnan(values) & text.is_not_null().to_numpy())[places].sum()):
            self._unreadable[column.name] += count
        return values[places]


def number_cells(cells: pl.Series) -> pl.Series:
    """Cells that either cast to floats by themselves or are strings."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if cells.dtype == pl.Time:
        return cells.to_physical() / 1e9
    return cells if cells.dtype.is_numeric() or cells.dtype == pl.Boolean else as_strings(cells)


def parse(raw: pl.DataFrame, columns: Sequence[Column], unreadable: Counter[str] | None = None) -> Batch:
    """Numbers and dates as float64 with NaN for missing; categories and texts as strings with "" for missing.

    Cells that do not parse become NaN, and are counted in `unreadable` under their column's name.
    """
    return Parser(columns, unreadable)(raw)


def parse_row(row: Mapping[str, object], columns: Sequence[Column]) -> Batch:
    """`parse` for one row of Python values, without the fixed cost of Polars. An unreadable value is an error."""
    parsed = Batch()
    for column in columns:
        if column.kind == "ignored":
            continue
        value = row[column.name] if column.name in row else _loosely_named(row, column.name)
        if isinstance(value, list | tuple | dict):
            raise RarefindError(f"Column {column.name!r} takes a single value, not a {type(value).__name__}.")
        if isinstance(value, float) and math.isnan(value):
            value = None
        if column.kind == "category":
            parsed[column.name] = [category_of(value)]
        elif column.kind == "text":
            parsed[column.name] = ["" if value is None else text_of(str(value))]
        elif value is None:
            parsed[column.name] = np.array([np.nan])
        elif column.kind == "number" and (isinstance(value, float) or isinstance(value, int) and abs(value) < 1e308):
            parsed[column.name] = np.array([value], dtype=np.float64)
        else:
            parsed[column.name] = _written_value(str(value), column)
    return parsed


def _loosely_named(row: Mapping[str, object], name: str) -> object:
    for key, value in row.items():
        if fold(str(key)) == fold(name):
            return value
    raise RarefindError(f"The row has no column {name!r}, which the model needs.")


def _written_value(text: str, column: Column) -> np.ndarray:
    if column.kind == "number" and _PLAIN_NUMBER.fullmatch(text):
        return np.array([float(text)])
    if column.kind == "date" and _ISO_TIME.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return np.array([moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()])
    unreadable: Counter[str] = Counter()
    value = parse(pl.DataFrame({column.name: [text]}), [column], unreadable)[column.name]
    if unreadable:
        raise RarefindError(f"Column {column.name!r} takes a {column.kind}, but got {text[:60]!r}.")
    return np.asarray(value)


def unreadable_notes(unreadable: Counter[str]) -> list[Note]:
    return [Note("unreadable", count=count, column=name) for name, count in unreadable.items()]
