"""CSV and TSV. Polars reads each block that keeps to the standard, and a slower, lenient reader takes the rest."""

import copy
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import polars as pl

from rarefind.errors import RarefindError
from rarefind.io import decoding
from rarefind.io.decoding import HEAD_BYTES, TextFile
from rarefind.io.grid import GridPart
from rarefind.io.header import HEAD_ROWS, find_header, names_found
from rarefind.io.part import Reading, batch_rows
from rarefind.io.records import Records, StrayQuotes
from rarefind.io.sources import Source
from rarefind.limits import MAX_CELL_BYTES

_SEPARATORS = "\t;|, "  # Of two that fit equally well, the first is less likely to be part of a cell.
_BACKSLASHED_QUOTE = rb'\\"(?!")'
_NO_SEPARATOR = "\x1f"
_SKIM_STRIDE = 8


class DelimitedPart(GridPart):
    _stride = 1  # One block in so many is read.

    def __init__(self, source: Source, expect: Sequence[str]) -> None:
        self.source, self._text = source, TextFile(source)
        blocks = self._text.blocks(HEAD_BYTES)
        start = next(blocks, b"")
        if re.search(rb"[\x00-\x08\x0e-\x1a]{2}", start[:40]) or start.startswith(b"\x89PNG"):
            raise RarefindError(f"{source.name} is not a table in a known format.")
        self._separator = _separator(source.name, start, expect)
        records = Records(source.name, start, blocks, self._separator)
        head, ends = [], [0]
        for cells in islice(records.read(), HEAD_ROWS):
            head.append(cells)
            ends.append(records.line)
        super().__init__(source.name, head, expect)
        self.hint = f"{self.hint} {self._text.hint}".strip()
        self._header_end = ends[self.first_row]
        self._stray_quotes = StrayQuotes(self._separator, len(self._places), head[self.first_row :])
        # To Polars, a quote that follows a space is part of the cell.
        self._has_padded_quotes = bool(re.search(f'{re.escape(self._separator)} +"[^"]'.encode(), start))

    def skimmed(self) -> "DelimitedPart | None":
        if self.source.size <= 2 * decoding.BLOCK_BYTES:
            return None
        part = copy.copy(self)
        part._stride, part._footer_rows, part.reading = _SKIM_STRIDE, 0, Reading()
        part._text = copy.deepcopy(self._text)  # An encoding that is guessed from so little must not hold for the file.
        return part

    def _rows(self, counts: Counter[str]) -> Iterator[pl.DataFrame]:
        blocks = _at_row_ends(_after_lines(self._text.blocks(decoding.BLOCK_BYTES // self._stride), self._header_end))
        blocks, line = map(_without_boms, self._strided(blocks)), self._header_end
        for block in blocks:
            if (batch := self._read_strictly(block)) is not None:
                line += block.count(b"\n") if b'"' in block else batch.height
                yield batch
            else:
                records = Records(self.name, block, blocks, self._separator, line)
                yield from self._read_leniently(records, counts)
                line = records.line
        self.reading.notes |= self._text.notes

    def _strided(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The blocks that are read, joined again to the usual size, since each batch has a fixed cost."""
        read = passed = 0
        held = []
        for number, block in enumerate(blocks):
            if number % self._stride:
                passed += len(block)
                continue
            read += len(block)
            held.append(block)
            if len(held) == self._stride:
                yield b"".join(held)
                held = []
        yield from filter(None, [b"".join(held)])
        self.reading.stands_for = 1 + passed / max(read, 1)

    def _read_strictly(self, block: bytes) -> pl.DataFrame | None:
        """The block as Polars reads it; or None if Polars fails, or may have passed over something."""
        quoted = b'"' in block
        if self._separator == " ":  # A run of spaces is one separator.
            return None
        if quoted and (self._has_padded_quotes or block.count(b'"') % 2 or re.search(_BACKSLASHED_QUOTE, block)):
            return None
        if block.startswith((b"x", b"\x1f", b"(")):  # Polars would take these for the start of compressed data.
            padded = self._read_strictly(self._separator.join("0" * len(self._places)).encode() + b"\n" + block)
            return None if padded is None else padded[1:]
        try:
            schema, quote = dict.fromkeys(self._places, pl.String), '"' if quoted else None
            batch = pl.read_csv(block, has_header=False, schema=schema, separator=self._separator, quote_char=quote)
        except pl.exceptions.PolarsError:
            return None
        return batch if self._is_exact(batch, block, quoted) else None

    def _is_exact(self, batch: pl.DataFrame, block: bytes, quoted: bool) -> bool:
        if len(block) > MAX_CELL_BYTES and any((cells.str.len_bytes() > MAX_CELL_BYTES).any() for cells in batch):
            return False
        if batch.width == 1:
            return b"\r" not in block.replace(b"\r\n", b"")
        has_multiline_cells = quoted and block.count(b"\n") > batch.height
        if has_multiline_cells and any(map(self._stray_quotes.join_rows, self._spanning(batch))):
            return False
        # Polars fills short rows out with nulls, and lets stray quotes join the rows of a TSV file.
        if batch.to_series(-1).has_nulls() or quoted and self._separator == "\t":
            inside = pl.sum_horizontal(pl.all().str.count_matches(self._separator, literal=True).sum())
            hidden = batch.select(inside).item() if quoted else 0
            if hidden and self._separator == "\t":
                return False
            return block.count(self._separator.encode()) - hidden == batch.height * (batch.width - 1)
        return True

    def _spanning(self, batch: pl.DataFrame) -> list[tuple[str, ...]]:
        """The rows with a cell that holds line ends, and just as many separators as would make each line a row."""
        lines, separators = (pl.all().str.count_matches(mark, literal=True) for mark in ("\n", self._separator))
        lines, separators = pl.sum_horizontal(lines), pl.sum_horizontal(separators)
        return batch.filter(lines > 0, separators == lines * (batch.width - 1)).fill_null("").rows()

    def _read_leniently(self, records: Records, counts: Counter[str]) -> Iterator[pl.DataFrame]:
        width = len(self._places)
        found = records.read(width, self._stray_quotes)
        while lines := list(islice(found, batch_rows(width) // 4)):
            # An empty line is no row, except in a table of one column.
            rows = [row for row in lines if width == 1 or len(row) > 1 or "".join(row).strip()]
            counts["empty-lines"] += len(lines) - len(rows)
            if not rows:
                continue
            short = sum(len(row) < len(self.columns) and any(map(str.strip, row)) for row in rows)
            counts["short-rows"] += short
            columns = zip(*(row if len(row) == width else (row + [""] * width)[:width] for row in rows), strict=True)
            yield pl.DataFrame(
                {
                    name: pl.Series([cell or None for cell in cells], dtype=pl.String)
                    for name, cells in zip(self._places, columns, strict=True)
                }
            )
        counts["stray-quotes"] += records.stray_quotes


def _separator(name: str, start: bytes, expect: Sequence[str]) -> str:
    """The one that sets the most expected names apart, and then gives the most rows the header's width."""

    def fit(separator: str) -> tuple[int, float]:
        rows = list(islice(Records(name, start, iter(()), separator).read(), HEAD_ROWS)) or [[]]
        header, *below = rows[find_header(rows, () if separator == " " else expect) :]
        if separator == " ":  # Any text has spaces, so they count only where all rows agree, and then come last.
            widths = {len(row) - (not row[-1]) for row in [header, *below] if any(row)}
            found = names_found(header, expect)
            # One word above texts of equal length is their column's name, and no title.
            fits = len(widths) == 1 and min(widths) > 1 and below and (found or len(rows[0]) > 1)
            return (found, 0.5) if fits else (0, 0)
        return names_found(header, expect), 1 + sum(len(row) == len(header) for row in below) if header[1:] else 0

    return max([_NO_SEPARATOR, *(separator for separator in _SEPARATORS if separator.encode() in start)], key=fit)


def _without_boms(block: bytes) -> bytes:
    """Files that were joined keep the byte-order mark before each of their headers."""
    return re.sub(b"(?m)^" + BOM_UTF8, b"", block) if b"\xef" in block and BOM_UTF8 in block else block


def _after_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        ends = [found.end() for found in islice(re.finditer(rb"\r\n|\r|\n|(?<=[^\r\n])\Z", block), count)]
        count -= len(ends)
        if count == 0:
            yield from filter(None, chain([block[max(ends, default=0) :]], blocks))
            return


def _at_row_ends(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Where a block ends inside a quoted cell, move that row to the next block."""
    rest = b""
    for block in blocks:
        block, rest = rest + block, b""
        if b'"' in block and block.count(b'"') % 2:
            start = block.rfind(b"\n", 0, block.rfind(b'"')) + 1
            while start and len(block) - start < 100_000 and block.count(b'"', start) % 2 == 0:
                start = block.rfind(b"\n", 0, max(block.rfind(b'"', 0, start), 0)) + 1
            if start and len(block) - start < 100_000:
                block, rest = block[:start], block[start:]
        yield block
    if rest:
        yield rest
