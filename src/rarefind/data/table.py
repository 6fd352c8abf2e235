"""The way in for all data: files and frames become a Table, which yields raw or typed batches."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from rarefind.data.column import Column
from rarefind.data.frames import FramePart, part_of
from rarefind.data.part import Part, Typed
from rarefind.errors import RarefindError

__all__ = ["Part", "Table", "open_table", "table_of"]


class Table(Part):
    """Parts read one after another, under the first one's column names."""

    def __init__(self, name: str, parts: Sequence[Part]) -> None:
        super().__init__(name, parts[0].columns, parts[0].named)
        self.parts = list(parts)

    @property
    def notes(self) -> list[str]:
        if len(self.parts) == 1:
            return self.parts[0].notes
        return [
            f"Read {len(self.parts):,} files.",
            *(f"{part.name}: {note}" for part in self.parts for note in part.notes),
        ]

    def typed(
        self, columns: Sequence[Column], extra: Sequence[str] = (), unreadable: Counter[str] | None = None
    ) -> Typed:
        for part in self.parts:
            yield from part.typed(columns, extra, unreadable)

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        for part in self.parts:
            yield from part.batches(columns)


def open_table(path: str | os.PathLike[str], expect: Sequence[str] = ()) -> Table:
    name = os.fspath(path)
    if not Path(name).is_file():
        raise RarefindError(f"There is no file {name}.")
    if name.endswith(".parquet"):
        return Table(name, [FramePart(pl.scan_parquet(name), name=name)])
    separator = "\t" if name.endswith(".tsv") else ","
    return Table(name, [FramePart(pl.scan_csv(name, separator=separator, infer_schema=False), name=name)])


def table_of(X: object) -> Table:
    """A table over a Polars or pandas frame, a 2-D array, a list of rows, or a list of texts."""
    part = part_of(X)
    return Table(part.name, [part])
