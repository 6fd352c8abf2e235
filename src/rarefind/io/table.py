"""One or more parts as one table, which yields raw or typed batches."""

import copy
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from os.path import commonprefix
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.cells import as_strings, fold
from rarefind.columns.column import Column
from rarefind.columns.parsing import unreadable_notes
from rarefind.io.part import NotationSurvey, Part, Reading, joined_batches
from rarefind.notes import Note
from rarefind.parallel import read_ahead

SMALL_FILE_BYTES = 1 << 15
LONGEST_RUN = 256


class Table(Part):
    """Parts read one after another, under the first one's column names."""

    is_skimmed = False

    def __init__(self, name: str, parts: Sequence[Part], skipped: Sequence[str] = ()) -> None:
        super().__init__(name, parts[0].columns, parts[0].named, parts[0].dtypes)
        self.parts, self.hint = list(parts), parts[0].hint
        self.survey = NotationSurvey(self.parts)
        for part in parts:
            part.survey = self.survey
        # Where the parts disagree on a column's type, it is read as strings, so that all batches are alike.
        dtypes = {(fold(name), dtype) for part in parts for name, dtype in zip(part.columns, part.dtypes, strict=True)}
        counts = Counter(name for name, _ in dtypes) if len(parts) > 1 else {}
        self._mixed = {name for name, count in counts.items() if count > 1}
        self.number = 0  # Of a piece: its first part's place among all the parts.
        if len(parts) > 1:
            self.reading.add(Note("parts", count=len(parts)))
        if skipped:
            self.reading.add(Note("other-files", count=len(skipped), names=", ".join(skipped[:5])))
        if unread := sorted(name for name in counts if not self.has(name)):
            self.reading.add(Note("extra-columns", names=", ".join(unread[:8])))

    @property
    def rows(self) -> int:
        """Like `notes` and `unreadable`, this is known after one full pass."""
        return sum(part.reading.rows for part in self.parts)

    @property
    def offsets(self) -> list[int]:
        """How many rows come before each part."""
        return np.cumsum([0, *(part.reading.rows for part in self.parts[:-1])]).tolist()

    @property
    def unreadable(self) -> Counter[str]:
        return sum((part.reading.unreadable for part in self.parts), Counter())

    @property
    def examples(self) -> dict[str, str]:
        """The first unreadable cell of each column that has any."""
        return {name: cell for part in reversed(self.parts) for name, cell in part.reading.examples.items()}

    @property
    def notations(self) -> list[Note]:
        """A note for each column that is written otherwise than in training."""
        return list(dict.fromkeys(note for part in (*self.parts, self) for note in part.reading.notations.values()))

    @property
    def notes(self) -> list[Note]:
        """What reading skipped or decided."""
        # Notes get into models and pages, so they name a part by its path below the folder that all parts share.
        folder = re.sub(r"[^/\\]*$", "", commonprefix([part.name for part in self.parts]))
        of_parts = [
            Note("in-part", part=part.name.removeprefix(folder), note=note) if len(self.parts) > 1 else note
            for part in self.parts
            for note in part.reading.notes.values()
        ]
        return [*self.reading.notes.values(), *of_parts, *self.notations, *unreadable_notes(self.unreadable)]

    def row_numbers(self, positions: np.ndarray) -> np.ndarray:
        """The file's own numbers, from 1, for the rows at these positions among those that were read."""
        return positions + 1 + np.searchsorted(self._skipped(), positions, side="right")

    def position_of(self, row_number: Any) -> Any:
        """The inverse of `row_numbers`."""
        skipped = self._skipped()
        return row_number - 1 - np.searchsorted(skipped + np.arange(len(skipped)), row_number - 1)

    def _skipped(self) -> np.ndarray:
        pairs = zip(self.parts, self.offsets, strict=True)
        return np.array([offset + kept for part, offset in pairs for kept in part.reading.skipped], int)

    def pieces(self) -> Iterator["Table"]:
        """A table for each part, or each run of small ones. Its batches have the same types as in the whole."""
        number = 0
        for run in _runs(self.parts):
            piece = copy.copy(self)
            piece.parts, piece.number = run, number
            number += len(run)
            yield piece

    def skimmed(self) -> "Table | None":
        skims = [part.skimmed() for part in self.parts]
        if not any(skims):
            return None
        table = copy.copy(self)
        table.parts, table.reading = [skim or part for skim, part in zip(skims, self.parts, strict=True)], Reading()
        table.is_skimmed = True
        return table

    def typed(  # type: ignore[override]
        self, columns: Sequence[Column], extra: Sequence[str] = ()
    ) -> Iterator[tuple[Batch, pl.DataFrame]]:
        batches = (batch for first, *rest in _runs(self.parts) for batch in first.typed(columns, extra, rest))
        return ((parsed, self._alike(raw)) for parsed, raw in read_ahead(batches))

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        return read_ahead(self._alike(batch) for run in _runs(self.parts) for batch in joined_batches(run, columns))

    def _alike(self, batch: pl.DataFrame) -> pl.DataFrame:
        mixed = [as_strings(cells) for cells in batch if fold(cells.name) in self._mixed] if self._mixed else []
        return batch.with_columns(mixed) if mixed else batch


def _runs(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """Each part alone, but small files that are alike together."""

    def kind(part: Part) -> object:
        is_small = hasattr(part, "source") and part.source.size <= SMALL_FILE_BYTES
        return (part.columns, part.dtypes) if is_small else part

    for _, alike in groupby(parts, kind):
        while run := list(islice(alike, LONGEST_RUN)):
            yield run
