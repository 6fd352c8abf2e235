"""What CSV files and sheets share: a grid of text, in which not every row or column is data."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from rarefind.columns.cells import MISSING_MARKS, fold, trim
from rarefind.columns.numbers import Numerals
from rarefind.errors import RarefindError
from rarefind.io.header import column_names
from rarefind.io.part import Part, check_width
from rarefind.notes import Note

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "итого", "合計", "合计", "총계"}


class GridPart(Part):
    def __init__(self, name: str, head: Sequence[Sequence[str]], header: int) -> None:
        """`head` is the grid's first rows, and `header` the place of the one with the names."""
        if not head or not any(map(trim, head[header])):
            raise RarefindError(f"{name} is empty.")
        self._header = list(head[header])
        check_width(name, len(self._header))
        self._all_names = column_names(self._header)
        super().__init__(name, self._all_names[: _table_width(self._header, head[header + 1 :])])
        if header:
            self.reading.add(Note("title-rows", count=header))

    @abstractmethod
    def _rows(self, counts: Counter[str]) -> Iterator[pl.DataFrame]:
        """The rows below the header, as strings under `_all_names`. `counts` takes odd rows, by their note's code."""

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        counts: Counter[str] = Counter()
        # The last batch is known only once there is no next one, and it is the one that may end in totals.
        held = None
        for batch in _read_ahead(self._rows(counts)):
            if (batch := self._data_rows(batch, counts)).is_empty():
                continue
            if held is not None and batch.height == 1:  # A last line with no line end arrives alone.
                batch = held.vstack(batch)
            elif held is not None:
                yield held
            elif _starts_with_units(batch):
                batch = batch[1:]
                counts["units-rows"] += 1
            held = batch
        if held is not None:
            footer = _footer_rows(held)
            counts["footer-rows"] += footer
            if footer < held.height:
                yield held[: held.height - footer]
        self.reading.notes |= {code: Note(code, count=count) for code, count in counts.items() if count}

    def _data_rows(self, batch: pl.DataFrame, counts: Counter[str]) -> pl.DataFrame:
        if batch.width > len(self.columns):
            beyond = batch.select(pl.any_horizontal(pl.nth(range(len(self.columns), batch.width)).str.contains(r"\S")))
            counts["extra-cells"] += int(beyond.to_series().sum())
            batch = batch[:, : len(self.columns)]
        if batch.width == 1:  # Here an empty row is a row with an empty cell.
            return batch
        # The first column rules out nearly every row cheaply: only blanks and padding sort before "!".
        first = batch.to_series()
        candidates = ((first < "!") | (first == self._header[0])).fill_null(True).arg_true()
        if candidates.is_empty():
            return batch
        cells = [pl.nth(place).fill_null("").str.strip_chars() for place in range(batch.width)]
        empty, repeated = batch[candidates].select(
            empty=pl.all_horizontal(cell == "" for cell in cells),
            repeated=pl.all_horizontal(cell == name.strip() for cell, name in zip(cells, self._header, strict=False)),
        )
        counts["empty-rows"] += int(empty.sum())
        counts["repeated-header"] += int(repeated.sum())
        return batch.filter(pl.repeat(True, batch.height, eager=True).scatter(candidates, ~empty & ~repeated))


def _read_ahead(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Read each batch while the caller works on the one before."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def _table_width(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """Unnamed columns at the right edge that are nearly empty come from trailing separators or side notes."""
    width = len(header)
    while not trim(header[width - 1]) and sum(any(map(trim, row[width - 1 : width])) for row in rows) <= len(rows) / 10:
        width -= 1
    return width


def _starts_with_units(batch: pl.DataFrame) -> bool:
    """Whether the first row has words where the next ones have numbers, and is not just a row with a slip in it."""
    first = [fold(cell or "") for cell in batch.row(0)]
    if batch.height < 3 or batch.width < 2 or any(cell[:1].isdigit() for cell in first):
        return False
    filled = [place for place, cell in enumerate(first) if cell not in MISSING_MARKS and cell[0] not in "<>"]
    below = batch[1:50]
    over_numbers = [
        place for place in filled if _are_numbers(below.to_series(place)) and not _are_numbers(batch[:1, place])
    ]
    rest_is_bare = all(first[place][0] in "([" for place in filled if place not in over_numbers)
    return len({first[place] for place in over_numbers}) >= 2 or bool(over_numbers) and rest_is_bare


def _footer_rows(batch: pl.DataFrame) -> int:
    if batch.width == 1:
        return int(batch.to_series().reverse().is_null().cum_min().sum())
    filled = [(place, cell) for place, cell in enumerate(batch.row(-1)) if cell and trim(cell)]
    if not filled:
        return 0
    (place, word), figures = filled[0], pl.Series([cell for _, cell in filled[1:]], dtype=pl.String)
    if fold(word) in ("```", "\x1a"):
        return 1
    is_total = fold(word).rstrip(":") in _TOTALS and (batch.to_series(place) == word).sum() == 1
    return int(is_total and (figures.is_empty() or _are_numbers(figures)))


def _are_numbers(cells: pl.Series) -> bool:
    if not cells.str.contains(r"\d").any():
        return False
    numerals = Numerals(cells)
    return numerals.values(".").null_count() == numerals.text.null_count()
