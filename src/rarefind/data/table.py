"""The way in for all data: files and frames become a Table, which yields raw or typed batches."""

import copy
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from rarefind.data.cells import as_strings, fold
from rarefind.data.column import Column
from rarefind.data.delimited import DelimitedPart
from rarefind.data.frames import part_of
from rarefind.data.jsonlines import JsonPart
from rarefind.data.parquet import ParquetPart
from rarefind.data.part import Part, Typed, counted
from rarefind.data.sources import Source, find_sources

__all__ = ["Part", "Table", "open_table", "table_of"]


class Table(Part):
    """Parts read one after another, under the first one's column names."""

    def __init__(self, name: str, parts: Sequence[Part], skipped: Sequence[str] = ()) -> None:
        super().__init__(name, parts[0].columns, parts[0].named, parts[0].dtypes)
        self.parts = list(parts)
        # Where the parts disagree on a column's type, it is read as strings, so that all batches are alike.
        dtypes = {(fold(name), dtype) for part in parts for name, dtype in zip(part.columns, part.dtypes, strict=True)}
        counts = Counter(name for name, _ in dtypes) if len(parts) > 1 else {}
        self._mixed = {name for name, count in counts.items() if count > 1}
        if len(parts) > 1:
            self._notes["parts"] = f"Read {len(parts):,} files as one table."
        if skipped:
            self._notes["skipped"] = f"Skipped {counted(len(skipped), 'other file')}: {', '.join(skipped[:5])}."
        if unread := sorted(name for name in counts if not self.has(name)):
            self._notes["unread"] = f"Ignored the columns that the first file lacks: {', '.join(unread[:8])}."

    @property
    def notes(self) -> list[str]:
        return self.notes_with([part.notes for part in self.parts])

    def notes_with(self, part_notes: Sequence[Sequence[str]]) -> list[str]:
        """For parts that were read elsewhere, and so know nothing of it here."""
        names = [f"{part.name}: " if len(self.parts) > 1 else "" for part in self.parts]
        return super().notes + [name + note for name, notes in zip(names, part_notes, strict=True) for note in notes]

    def pieces(self) -> Iterator["Table"]:
        """A table for each part, whose batches have the same types as they do in the whole."""
        for part in self.parts:
            piece = copy.copy(self)
            piece.parts = [part]
            yield piece

    def typed(
        self, columns: Sequence[Column], extra: Sequence[str] = (), unreadable: Counter[str] | None = None
    ) -> Typed:
        for part in self.parts:
            for parsed, raw in part.typed(columns, extra, unreadable):
                yield parsed, self._alike(raw)

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        for part in self.parts:
            yield from map(self._alike, part.batches(columns))

    def _alike(self, batch: pl.DataFrame) -> pl.DataFrame:
        if not self._mixed:
            return batch
        return batch.with_columns(as_strings(cells) for cells in batch if fold(cells.name) in self._mixed)


def open_table(path: str | os.PathLike[str], expect: Sequence[str] = ()) -> Table:
    """A table over a file, an archive, a folder or glob of parts, or "-" for standard input.

    `expect` lists names known to be in the header. They pick out the header row and the sheet.
    """
    name = os.fspath(path)
    sources, skipped = find_sources(name)
    parts = [_part(source, expect) for source in sources]
    return Table(parts[0].name if len(parts) == 1 else name, parts, skipped)


def table_of(X: object) -> Table:
    """A table over a Polars or pandas frame, a 2-D array, a list of rows, or a list of texts."""
    part = part_of(X)
    return Table(part.name, [part])


def _part(source: Source, expect: Sequence[str]) -> Part:
    """Go by the first bytes, since suffixes are often wrong and pipes have none."""
    start = source.start(1024)
    if start.startswith(b"PAR1\x15") or start.startswith(b"PAR1") and b"\0" in start:
        return ParquetPart(source)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from rarefind.data.workbook import WorkbookPart  # Its library is slow to import.

        return WorkbookPart(source, expect)
    # The odd bytes are byte-order marks and the zeros of UTF-16.
    json = re.match(rb'(\[?)\{["}]', start.translate(None, b" \t\r\n\0\xef\xbb\xbf\xfe\xff"))
    if json or source.name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return JsonPart(source, is_list=bool(json and json[1]))
    return DelimitedPart(source, expect)
