"""Rows under named columns, read in batches: what every format has in common."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.cells import fold
from rarefind.columns.column import Column
from rarefind.columns.notation import as_written
from rarefind.columns.parsing import Parser
from rarefind.errors import RarefindError, did_you_mean
from rarefind.limits import MAX_COLUMNS
from rarefind.notes import Note

SURVEY_ROWS = 1_000_000


@dataclass
class Reading:
    """What the latest pass over a part found besides its rows. It is complete once the pass has ended."""

    rows: int = 0
    stands_for: float = 1  # if it was skimmed, how many times as long the whole part is
    notes: dict[str, Note] = field(default_factory=dict)  # by code, so that a second pass replaces the first's
    unreadable: Counter[str] = field(default_factory=Counter)  # cells that did not parse, by column
    examples: dict[str, str] = field(default_factory=dict)  # the first such cell of each column
    notations: dict[str, Note] = field(default_factory=dict)  # by column, where it is not training's
    skipped: list[int] = field(default_factory=list)  # for each data row left out, how many were kept before it

    def add(self, note: Note) -> None:
        self.notes[note.code] = note


class Part(ABC):
    """One file or frame. A part of a file holds no rows, so it can be pickled and read by another process."""

    hint = ""  # Why a column might not be found, such as a guessed encoding.

    def __init__(
        self, name: str, columns: Sequence[str], named: bool = True, dtypes: Sequence[pl.DataType] = ()
    ) -> None:
        check_width(name, len(columns))
        self.name = name
        self.columns = list(columns)
        self.named = named
        self.dtypes = list(dtypes) or [pl.String()] * len(columns)
        self._by_spelling = {fold(column): column for column in reversed(columns)}
        self._exact = set(columns)
        self.reading = Reading()
        self.survey = NotationSurvey([self])  # A table gives its parts one for them all.

    def has(self, name: str) -> bool:
        return fold(name) in self._by_spelling

    def find(self, name: str) -> str:
        """The column that the user means: that very name, or else the same but for letter case and padding."""
        if name in self._exact:
            return name
        if not self.has(name):
            raise RarefindError(
                f"{self.name} has no column {name!r}. {did_you_mean(name, self.columns)} {self.hint}".strip()
            )
        return self._by_spelling[fold(name)]

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """The raw rows in order, under the names asked for."""
        names = {name: self.find(name) for name in (self.columns if columns is None else columns)}
        rows = 0
        # With no column at all, a frame would lose its height.
        for batch in self._read(list(dict.fromkeys(names.values())) or self.columns[:1]):
            rows += batch.height
            yield _renamed(batch, names)
        self.reading.rows = rows

    def skimmed(self) -> "Part | None":
        """A part with stretches of rows from all through this one, if those take much less time to read."""
        return None

    def typed(
        self, columns: Sequence[Column], extra: Sequence[str] = (), then: Sequence["Part"] = ()
    ) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """For each batch, the parsed `columns` and the raw `extra` ones. `then` are parts like this, to go on with."""
        names = self._sources(columns)
        parser, reading = self.parser(columns), self.reading
        reading.unreadable, reading.examples, reading.notations = parser.unreadable, parser.examples, parser.notations
        for batch in joined_batches([self, *then], [*names.values(), *extra]):
            yield parser(_renamed(batch, names)), _renamed(batch, {name: name for name in extra})

    def parser(self, columns: Sequence[Column], unreadable: Counter[str] | None = None) -> Parser:
        return Parser(columns, partial(self.survey, tuple(columns)), unreadable)

    def _sources(self, columns: Sequence[Column]) -> dict[str, str]:
        """This part's name for each column that the model uses."""
        if not self.named:
            if len(self.columns) != len(columns):
                raise RarefindError(
                    f"X has {len(self.columns)} features, but Classifier is expecting {len(columns)} features as input."
                )
            pairs = zip(columns, self.columns, strict=True)
            return {column.name: source for column, source in pairs if column.kind != "ignored"}
        needed = [column.name for column in columns if column.kind != "ignored"]
        if missing := [name for name in needed if not self.has(name)]:
            spare = [name for name in self.columns if name not in {column.name for column in columns}]
            listed = ", ".join(map(repr, missing[:8])) + (f" or {len(missing) - 8} more" if len(missing) > 8 else "")
            others = f" Its other columns are {', '.join(map(repr, spare[:8]))}." if spare else ""
            raise RarefindError(
                f"{self.name} has no column {listed}, which the model needs.{others} {self.hint}".strip()
            )
        return {name: self.find(name) for name in needed}

    @abstractmethod
    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Batches that hold at least these columns, which exist and are distinct."""


class NotationSurvey:
    """Finds, once for each model's columns of each kind, the notation that a table's parts are written in."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._found: dict[tuple[Column, ...], dict[str, Column]] = {}

    def __call__(self, columns: Sequence[Column], surveyed: tuple[Column, ...]) -> dict[str, Column]:
        if surveyed not in self._found:
            self._found[surveyed] = as_written(surveyed, self._first_batches(columns, surveyed))
        return self._found[surveyed]

    def _first_batches(self, columns: Sequence[Column], surveyed: Sequence[Column]) -> Iterator[pl.DataFrame]:
        rows = 0
        for part in map(copy.copy, self._parts):
            part.reading = Reading()  # Another pass is under way, and this one must not disturb its counts.
            sources = part._sources(columns)
            names = {column.name: sources[column.name] for column in surveyed}
            for batch in part.batches(list(names.values())):
                yield _renamed(batch, names)
                if (rows := rows + batch.height) >= SURVEY_ROWS:
                    return


def joined_batches(parts: Sequence[Part], columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """The batches of parts with the same types. Those of small parts are joined, since each batch has a fixed cost."""
    held: list[pl.DataFrame] = []
    rows = 0
    for part in parts:
        for batch in part.batches(columns):
            held.append(batch)
            if len(parts) == 1 or (rows := rows + batch.height) >= batch_rows(len(columns)):
                yield _joined(held)
                held, rows = [], 0
    if held:
        yield _joined(held)


def _joined(batches: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(batches, rechunk=True) if batches[1:] else batches[0]


def batch_rows(width: int) -> int:
    return max(1_000, min(200_000, 4_000_000 // max(width, 1)))


def check_width(name: str, width: int, hint: str = "") -> None:
    if width > MAX_COLUMNS:
        raise RarefindError(f"{name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. {hint}".strip())


def _renamed(batch: pl.DataFrame, sources: dict[str, str]) -> pl.DataFrame:
    # Not `select`, which would read a name such as "^a$" or "*" as a pattern.
    if not sources:
        return pl.DataFrame(height=batch.height)
    if batch.columns == list(sources) == list(sources.values()):
        return batch
    return pl.DataFrame([batch.get_column(source).alias(name) for name, source in sources.items()])
