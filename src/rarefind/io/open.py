"""The way in for all data: a path or a frame becomes a Table."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from rarefind.io.delimited import DelimitedPart
from rarefind.io.frames import part_of
from rarefind.io.jsonlines import JsonPart
from rarefind.io.parquet import ParquetPart
from rarefind.io.part import Part
from rarefind.io.sources import Source, find_sources
from rarefind.io.table import Table


def open_table(
    path: str | os.PathLike[str], expect: Sequence[str] = (), *, sheet: str | None = None, encoding: str | None = None
) -> Table:
    """A table over a file, an archive, a folder or glob of parts, or "-" for standard input.

    `expect` lists names known to be in the header. They pick out the header row and the sheet.
    """
    name = os.fspath(path)
    sources, skipped = find_sources(name)
    parts = [_part(replace(source, encoding=encoding), expect, sheet) for source in sources]
    return Table(parts[0].name if len(parts) == 1 else name, parts, skipped)


def table_of(X: object) -> Table:
    """A table over a Polars or pandas frame, a 2-D array, a list of rows, or a list of texts."""
    part = part_of(X)
    return Table(part.name, [part])


def _part(source: Source, expect: Sequence[str], sheet: str | None) -> Part:
    """Go by the first bytes, since suffixes are often wrong and pipes have none."""
    start = source.start(1024)
    if start.startswith(b"PAR1\x15") or start.startswith(b"PAR1") and b"\0" in start:
        return ParquetPart(source)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from rarefind.io.workbook import WorkbookPart  # Its library is slow to import.

        return WorkbookPart(source, expect, sheet)
    # The odd bytes are byte-order marks and the zeros of UTF-16.
    json = re.match(rb'(\[?)\{["}]', start.translate(None, b" \t\r\n\0\xef\xbb\xbf\xfe\xff"))
    if json or source.name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return JsonPart(source, is_list=bool(json and json[1]))
    return DelimitedPart(source, expect)
