"""A lenient reader of delimited lines, for the stretches of a file that break the CSV standard."""

import csv
import io
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from rarefind.errors import RarefindError
from rarefind.io.header import shape
from rarefind.limits import MAX_CELL_BYTES, MAX_ROW_BYTES


class StrayQuotes:
    """Tells a quoted cell with line ends in it from rows that lie between two stray quotes."""

    def __init__(self, separator: str, width: int, rows: Sequence[Sequence[str]]) -> None:
        """`rows` are the table's first, which show what each column's cells look like."""
        self._separator, self._width = separator, width
        self._rows = [row for row in rows if len(row) == width]

    @cached_property
    def _shapes(self) -> dict[int, set[str]]:
        """For each column whose cells are much alike, as numbers and categories are."""
        shapes = [set(map(shape, column)) for column in zip(*self._rows, strict=True)]
        return {place: seen for place, seen in enumerate(shapes) if len(seen) <= max(1, len(self._rows) / 2)}

    def join_rows(self, cells: Sequence[str]) -> bool:
        lines = [line.split(self._separator) for line in self._separator.join(cells).split("\n")]
        if self._width == 1 or any(len(line) != self._width for line in lines):
            return False
        if self._separator == "\t" or len(cells) != self._width:  # Many writers of TSV quote nothing.
            return True
        usual = [
            shape(line[place]) in seen
            for place, seen in self._shapes.items()
            if "\n" not in cells[place]
            for line in lines
        ]
        return sum(usual) > 0.75 * len(usual)


class Records:
    """The records of one block. It takes further blocks from `more` only to finish a quoted cell."""

    def __init__(self, name: str, block: bytes, more: Iterator[bytes], separator: str, line: int = 0) -> None:
        self.line = line  # How many lines of the file have been read.
        self.stray_quotes = 0
        self._name = name
        self._more = more
        self._separator = separator
        self._waiting = deque(_split_lines(block))
        self._taken: list[str] = []
        # The module's limit is shared by the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))

    def read(self, width: int | None = None, stray: StrayQuotes | None = None) -> Iterator[list[str]]:
        """Each record's cells. Knowing the table's `width` helps to tell a stray quote from one that opens a cell."""
        reader = self._reader(self._lines(), strict=True)
        while self._waiting:
            self._taken.clear()
            try:
                cells = next(reader)
            except csv.Error:
                cells = self._first_line_alone(width)
                reader = self._reader(self._lines(), strict=True)
            if len(self._taken) > 1 and stray and stray.join_rows(cells):
                cells = self._first_line_alone(width)
            if sum(map(len, self._taken)) > MAX_CELL_BYTES and max(map(len, cells)) > MAX_CELL_BYTES:
                raise self.error(f"has a cell over the limit of {MAX_CELL_BYTES // 10**6} MB.")
            if width is not None and len(cells) > width and any(cell.strip() for cell in cells[width:]):
                raise self.error(
                    f"has {len(cells)} cells, but the header has {width}. Put quotes around any cell that holds "
                    f"{self._separator!r}."
                )
            self.line += len(self._taken)
            yield cells

    def error(self, problem: str) -> RarefindError:
        return RarefindError(f"Line {self.line + 1:,} of {self._name} {problem}")

    def _lines(self) -> Iterator[str]:
        while True:
            if not self._waiting:
                self._waiting.extend(_split_lines(next(self._more, b"")))
            if not self._waiting:
                return
            self._taken.append(self._waiting.popleft())
            yield self._taken[-1]

    def _reader(self, lines: Any, **options: Any) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, **options)

    def _first_line_alone(self, width: int | None) -> list[str]:
        line = self._taken[0]
        self._waiting.extendleft(reversed(self._taken[1:]))
        del self._taken[1:]
        self.stray_quotes += 1
        readings = [line.rstrip("\r\n").split(self._separator), next(self._reader([line.rstrip("\r\n")]))]
        if '\\"' in line:
            readings.insert(0, next(self._reader([line], escapechar="\\")))
        if width is None:
            return readings[-1]
        if fitting := [cells for cells in readings if len(cells) == width]:
            return fitting[0]
        raise self.error("has a quote that is not closed, or not doubled inside a quoted cell.")


def _split_lines(block: bytes) -> list[str]:
    return io.StringIO(block.decode(), newline="").readlines()
