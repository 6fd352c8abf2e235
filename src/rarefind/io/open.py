"""The way in for all data: a path or a frame becomes a Table."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from rarefind.errors import RarefindError
from rarefind.io.decoding import HEAD_BYTES
from rarefind.io.delimited import DelimitedPart
from rarefind.io.frames import part_of
from rarefind.io.jsonlines import JsonPart
from rarefind.io.parquet import ParquetPart
from rarefind.io.part import Part
from rarefind.io.partitions import with_partitions
from rarefind.io.sources import TABLE_NAME, EmptyFileError, Source, find_sources
from rarefind.io.table import Table
from rarefind.io.texts import FASTTEXT_LABEL, FastTextPart, TextFolderPart
from rarefind.io.unsupported import refuse_unsupported
from rarefind.io.workbook import read_workbook


def open_table(
    path: str | os.PathLike[str], expect: Sequence[str] = (), *, sheet: str | None = None, encoding: str | None = None
) -> Table:
    """A table over a file, an archive, a folder or glob of parts, or "-" for standard input.

    `expect` lists names known to be in the header. They pick out the header row and the sheet.
    """
    name = os.fspath(path)
    sources, skipped = find_sources(name)
    sources = [replace(source, encoding=encoding) for source in sources]
    if _are_texts(sources, expect):
        return Table(name, [TextFolderPart(name, sources, expect)])
    parts = []
    for source in sources:
        try:
            parts.append(with_partitions(_part(source, expect, sheet), source.folders))
        except EmptyFileError:
            if not parts and source is sources[-1]:
                raise
            skipped.append(source.name)
    return Table(parts[0].name if len(parts) == 1 else name, parts, skipped)


def table_of(X: object, expect: Sequence[str] = (), name: str = "X") -> Table:
    """A table over any library's frame, a 2-D array, a list of rows, or a list of texts. Messages call it `name`."""
    part = part_of(X, expect)
    part.name = name
    return Table(name, [part])


def _part(source: Source, expect: Sequence[str], sheet: str | None = None) -> Part:
    """Go by the first bytes, since suffixes are often wrong and pipes have none."""
    start = source.start(HEAD_BYTES)
    refuse_unsupported(source.name, start)
    if start.startswith(b"PAR1\x15") or start.startswith(b"PAR1") and b"\0" in start:
        return ParquetPart(source, expect)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(source, expect, sheet)
    # The odd bytes are byte-order marks and the zeros of UTF-16.
    start = start[:1024].translate(None, b"\0\xef\xbb\xbf\xfe\xff")
    json = re.match(rb'\s*(\[?)\s*(?:\{\s*["}]|\]\s*$)', start)
    if json or source.name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return JsonPart(source, expect, is_list=bool(json and json[1]))
    if FASTTEXT_LABEL.search(start.partition(b"\n")[0].decode(errors="replace")):
        return FastTextPart(source)
    return DelimitedPart(source, expect)


def _are_texts(sources: Sequence[Source], expect: Sequence[str]) -> bool:
    """Whether each file is one text: they lie in a folder per class or are to be scored, and hold no table."""
    if len(sources) < 2 or any(TABLE_NAME.search(source.name) or "=" in "".join(source.folders) for source in sources):
        return False
    if len({source.folders for source in sources}) < 2 and "text" not in expect:
        return False
    try:
        part = _part(max(sources, key=lambda source: source.size), expect)
    except RarefindError:
        return True
    return isinstance(part, DelimitedPart) and not any(map(part.has, expect))
