"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from rarefind.columns.cells import as_strings, fold
from rarefind.errors import RarefindError, did_you_mean
from rarefind.io.frame_part import FramePart
from rarefind.io.grid import GridPart
from rarefind.io.header import HEAD_ROWS, find_header, names_found
from rarefind.io.sources import EmptyFileError, Source
from rarefind.io.values import series_of_values
from rarefind.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from rarefind.notes import Note

# A formula that gave an empty text has the type "str". Programs that cannot calculate give no type.
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^>]*"str")[^>]*><f\b(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def read_workbook(source: Source, expect: Sequence[str], wanted: str | None) -> FramePart:
    """One sheet, whole, with each column in its cells' own type."""
    content = b"".join(source.chunks(1 << 24))  # As bytes, so that the format does not hang on the file's suffix.
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        if archive:
            _check_size(source.name, archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _chosen_sheet(source.name, book, expect, wanted)
        formulas = _uncalculated(archive, sheet.name) if archive else []
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError) as error:
        raise RarefindError(f"Cannot read {source.name} as a workbook: {error}.") from error
    if len({row for _, row in formulas}) > 1:  # In one row they are its totals.
        raise RarefindError(
            f"{source.name} has formulas with no saved value, as in cell {b''.join(formulas[0]).decode()} of "
            f"{sheet.name!r}. Open it in a spreadsheet program and save it, so that they are calculated."
        )
    part = _SheetPart(source, _SheetGrid(source.name, sheet, expect))
    if formulas:
        part.reading.add(Note("uncalculated", row=int(formulas[0][1])))
    if len(book.sheet_names) > 1:
        part.reading.add(Note("sheet", name=sheet.name, count=len(book.sheet_names)))
        part.hint = f"The sheet {sheet.name!r} was read. Name another with --sheet. {part.hint}"
    return part


class _SheetGrid(GridPart):
    def __init__(self, name: str, sheet: CalamineSheet, expect: Sequence[str]) -> None:
        super().__init__(name, _head(sheet), expect)
        self._cells = sheet.to_python()[self.first_row :]

    def typed_cells(self) -> pl.DataFrame:
        """The grid finds the rows of data. Only their cells decide a column's type, not its unit or its total."""
        count = sum(batch.height for batch in self.batches([]))
        skipped = np.array(self.reading.skipped, int)
        kept = np.delete(np.arange(len(self._cells)), skipped + np.arange(len(skipped)))[:count]
        rows = [self._cells[place] for place in kept]
        return pl.DataFrame({name: _column(rows, place) for place, name in enumerate(self.columns)})

    def _rows(self, counts: Counter[str]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame({place: as_strings(_column(self._cells, int(place))) for place in self._places})


class _SheetPart(FramePart):
    def __init__(self, source: Source, grid: _SheetGrid) -> None:
        super().__init__(grid.typed_cells(), name=source.name)
        self.source, self.reading, self.hint = source, grid.reading, grid.hint


def _column(rows: Sequence[Sequence[Any]], place: int) -> pl.Series:
    cells = series_of_values([None if row[place] == "" else row[place] for row in rows])
    return cells.cast(pl.Int64) if _are_whole(cells) else cells


def _are_whole(cells: pl.Series) -> bool:
    """A workbook keeps every number as a float."""
    return cells.dtype == pl.Float64 and ((cells == cells.floor()) & (cells.abs() < 2.0**63)).all()


def _head(sheet: CalamineSheet) -> list[list[str]]:
    rows = sheet.to_python(nrows=HEAD_ROWS)
    return [[str(cell).removesuffix(".0" * isinstance(cell, float)) for cell in row] for row in rows]


@dataclass
class _Candidate:
    sheet: CalamineSheet
    found: int  # How many of the expected names its header has.
    names: set[str]

    @property
    def size(self) -> int:
        return self.sheet.height * self.sheet.width


def _chosen_sheet(name: str, book: CalamineWorkbook, expect: Sequence[str], wanted: str | None) -> CalamineSheet:
    """The visible sheet whose header has the most expected names, unless another could as well be meant."""
    if wanted is not None:
        if not (titles := [title for title in book.sheet_names if fold(title) == fold(wanted)]):
            raise RarefindError(f"{name} has no sheet {wanted!r}. {did_you_mean(wanted, book.sheet_names)}")
        return book.get_sheet_by_name(titles[0], load_merged_cells=False)
    visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
    candidates = []
    for title in visible or book.sheet_names:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        head = _head(sheet) or [[]]
        header = head[find_header(head, expect)]
        candidates.append(_Candidate(sheet, names_found(header, expect), set(map(fold, header)) - {""}))
    if not candidates:
        raise EmptyFileError(f"{name} is empty.")
    best, *others = sorted(candidates, key=lambda candidate: (candidate.found, candidate.size), reverse=True)
    # A list of the columns or a summary may name the target too, but it is small and has other headings.
    rivals = [
        other.sheet.name
        for other in others
        if other.found == best.found
        and other.sheet.height > 1
        and (len(other.names & best.names) > len(other.names) / 2 or other.size > best.size / 2)
    ]
    if rivals:
        listed = ", ".join(map(repr, [best.sheet.name, *rivals]))
        raise RarefindError(f"{name} has several sheets that could be meant: {listed}. Name one with --sheet.")
    return best.sheet


def _uncalculated(archive: zipfile.ZipFile, title: str) -> list[tuple[bytes, bytes]]:
    """The column and row of each formula in an .xlsx sheet that has no saved value, and so would read as blank."""
    listing, links = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
    if not {listing, links} <= set(archive.namelist()):
        return []
    sheets = ElementTree.fromstring(archive.read(listing)).iterfind(".//{*}sheet")
    ids = [
        value for sheet in sheets if sheet.get("name") == title for key, value in sheet.items() if key.endswith("}id")
    ]
    targets = tuple(
        link.get("Target", "").lstrip("/")
        for link in ElementTree.fromstring(archive.read(links))
        if link.get("Id") in ids
    )
    return [
        cell
        for member in archive.namelist()
        if member.endswith(targets)
        for cell in _UNCALCULATED.findall(archive.read(member))
    ]


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    """The library holds every cell of a sheet's range in memory, even the empty ones."""
    if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise RarefindError(f"{name} unpacks to over the limit of {MAX_WORKBOOK_BYTES // 10**9} GB. Save it as CSV.")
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
