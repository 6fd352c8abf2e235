"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import fastexcel
import polars as pl

from rarefind.errors import RarefindError
from rarefind.io.grid import GridPart
from rarefind.io.header import HEAD_ROWS, find_header, names_found
from rarefind.io.part import batch_rows
from rarefind.io.sources import Source
from rarefind.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from rarefind.notes import Note


class WorkbookPart(GridPart):
    """The sheet whose header has the most expected names; among equals, the largest."""

    def __init__(self, source: Source, expect: Sequence[str], wanted: str | None) -> None:
        self._source = source
        candidates = []
        with _opened(source) as book:
            for name in [wanted] if wanted else book.sheet_names:
                sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
                head = [[cell or "" for cell in row] for row in sheet.to_polars().rows()]
                header = find_header(head, expect)
                found = names_found(head[header], expect) if head else 0
                candidates.append(((found, sheet.total_height * sheet.width), name, head, header))
        _, self._sheet, head, header = max(candidates, key=lambda candidate: candidate[0])
        super().__init__(source.name, head, header)
        self._first_row = header + 1
        if len(candidates) > 1:
            self.reading.add(Note("sheet", name=self._sheet, count=len(candidates)))

    def _rows(self, counts: Counter[str]) -> Iterator[pl.DataFrame]:
        # Read with its own types first, because the library rounds the numbers that it turns into strings.
        with _opened(self._source) as book:
            sheet = book.load_sheet(self._sheet, header_row=None, skip_rows=self._first_row, schema_sample_rows=None)
            cells = sheet.to_polars()
        for batch in cells.iter_slices(batch_rows(cells.width)):
            yield pl.DataFrame(
                _as_shown(column).alias(name) for column, name in zip(batch, self._all_names, strict=True)
            )


def _as_shown(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Datetime:
        return cells.dt.round("1s").dt.to_string("%Y-%m-%d %H:%M:%S")
    if cells.dtype == pl.Duration:
        return cells.dt.total_seconds().cast(pl.String)
    return cells.cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_float() else cells.cast(pl.String)


@contextmanager
def _opened(source: Source) -> Iterator[fastexcel.ExcelReader]:
    content = b"".join(source.chunks(1 << 24))  # As bytes, so that the format does not hang on the file's suffix.
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            _check_size(source.name, content)
        yield fastexcel.read_excel(content)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise RarefindError(f"Cannot read {source.name} as a workbook: {str(error).splitlines()[0]}.") from error


def _check_size(name: str, content: bytes) -> None:
    """The library holds every cell of a sheet's range in memory, even the empty ones."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise RarefindError(
                f"{name} unpacks to over the limit of {MAX_WORKBOOK_BYTES // 10**9} GB. Save it as CSV."
            )
        for member in archive.namelist():
            with archive.open(member) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            if corner:
                width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
                if width * int(corner[2]) > MAX_SHEET_CELLS:
                    raise RarefindError(
                        f"A sheet of {name} reaches cell {(corner[1] + corner[2]).decode()}, which is over the limit "
                        f"of {MAX_SHEET_CELLS:,} cells. Delete the unused rows and columns, or save it as CSV."
                    )
