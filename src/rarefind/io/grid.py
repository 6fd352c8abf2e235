"""What CSV files and sheets share: a grid of text, in which not every row or column is data."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from rarefind.columns.cells import MISSING_MARKS, fold, is_among, trim
from rarefind.columns.numbers import Numerals
from rarefind.errors import RarefindError
from rarefind.io.header import column_names, find_header, lacks_header, starts_with_units
from rarefind.io.part import Part, check_width
from rarefind.io.sources import EmptyFileError
from rarefind.notes import Note

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "итого", "合計", "合计", "총계"}
_CLOSING_MARK = re.compile(r"```|\x1a|\([\d,]+ rows?( affected)?\)|[\d,]+ rows? (selected|in set).*")
_MOST_FOOTNOTES = 10
_COMPARED_ROWS = 100


class GridPart(Part):
    def __init__(self, name: str, head: Sequence[Sequence[str]], expect: Sequence[str]) -> None:
        """`head` is the grid's first rows."""
        header = find_header(head, expect)
        if not head or not any(map(trim, head[header])):
            raise EmptyFileError(f"{name} is empty.")
        check_width(name, len(head[header]))
        has_header = not lacks_header(head, header, expect)
        titles = header if has_header else list(map(len, head)).index(len(head[header]))
        self.first_row = titles + has_header
        below = [row for row in head[self.first_row :] if row and (row != head[header] or not has_header)]
        self._header = list(head[header]) if has_header else [""] * max(map(len, below))
        # Polars takes a name such as ^a$ for a pattern, so the columns go by their places until they are handed on.
        self._places = [str(place) for place in range(len(self._header))]
        super().__init__(name, column_names(self._header)[: _table_width(self._header, below)])
        self._has_units = has_header and starts_with_units(below, len(self.columns))
        self._footer_rows: int | None = None
        self._may_repeat_header = True  # until a whole pass has found that it does not
        if titles:
            self.reading.add(Note("title-rows", count=titles))
        if not has_header:
            self.reading.add(Note("no-header", count=len(self.columns)))
            self.hint = f"It has no header, so its columns are named column_1 to column_{len(self.columns)}."

    @abstractmethod
    def _rows(self, counts: Counter[str]) -> Iterator[pl.DataFrame]:
        """The rows from `first_row` on, as strings under `_places`. `counts` takes odd rows, by note code."""

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        counts: Counter[str] = Counter()
        # The last batch is known only once there is no next one, and it is the one that may end in a footer.
        held = pl.DataFrame()
        for batch in self._data_rows(self._rows(counts), counts):
            # A last line with no line end arrives alone, and blank rows may fill a whole batch.
            if held.height and batch.height > 1 and any(batch.row(-1)):
                yield self._named(held)
                held = batch
            else:
                held = held.vstack(batch)
        rows = _without_blank_end(held)
        if self._footer_rows is None:
            self._footer_rows = self._footer_height(rows)
        counts["footer-rows"] = self._footer_rows
        rows = _without_blank_end(rows[: rows.height - self._footer_rows])
        counts["empty-rows"] += held.height - rows.height - counts["footer-rows"]
        if rows.height:
            yield self._named(rows)
        self.reading.notes |= {code: Note(code, count=count) for code, count in counts.items() if count}

    def _named(self, batch: pl.DataFrame) -> pl.DataFrame:
        named = batch.clone()
        named.columns = self.columns
        return named

    def _data_rows(self, batches: Iterator[pl.DataFrame], counts: Counter[str]) -> Iterator[pl.DataFrame]:
        """Without the row of units and the repeats of the header, whose places go to `reading.skipped`."""
        skipped = [0] * self._has_units
        counts["units-rows"], kept = len(skipped), 0
        for number, batch in enumerate(batches):
            batch = batch[self._has_units and number == 0 :]
            if batch.width > len(self.columns):
                beyond = pl.any_horizontal(pl.nth(range(len(self.columns), batch.width)).str.contains(r"\S"))
                counts["extra-cells"] += batch.select(beyond.sum()).item()
                batch = batch[:, : len(self.columns)]
            if self._may_repeat_header and (repeats := self._header_repeats(batch, kept + len(skipped))):
                counts["repeated-header"] += len(repeats)
                skipped += [kept + place - earlier for earlier, place in enumerate(repeats)]
                batch = batch.filter(pl.repeat(True, batch.height, eager=True).scatter(repeats, False))
            kept += batch.height
            if batch.height:
                yield batch
        self.reading.skipped, self._may_repeat_header = skipped, bool(counts["repeated-header"])

    def _header_repeats(self, batch: pl.DataFrame, rows_before: int) -> list[int]:
        header = self._header[: batch.width]
        names = list(map(trim, header))
        if batch.width == 1 or not any(names):
            return []
        # One column rules out nearly every row cheaply. Names that are numbers come in any order among the data.
        place = next(place for place, name in enumerate(names) if name)
        are_words = any(letter.isalpha() for letter in names[place])
        starts = [name for name in header if trim(name)] if are_words else [header[place]]
        candidates = np.flatnonzero(is_among(batch.to_series(place), starts)).tolist()
        repeats = []
        for at, row in zip(candidates, batch[candidates].rows() if len(candidates) else (), strict=True):
            if (cells := [trim(cell or "") for cell in row]) == names:
                repeats.append(at)
            elif sorted(cells) == sorted(names):
                raise RarefindError(
                    f"Row {rows_before + at + 1:,} of {self.name} is a second header, with the columns in another "
                    "order. Keep the tables in separate files and name their folder, so that they are matched by name."
                )
        return repeats

    def _footer_height(self, rows: pl.DataFrame) -> int:
        """How many of the last rows are totals or a closing mark, and the footnotes under that."""
        height = 0
        for back, row in enumerate(rows.tail(1 + _MOST_FOOTNOTES * (rows.width > 1)).rows()[::-1], 1):
            filled = {place: cell for place, cell in enumerate(row) if cell and cell.strip()}
            if len(filled) > 1:
                return back if self._are_totals(filled, rows[: rows.height - back].tail(_COMPARED_ROWS)) else height
            if any(_CLOSING_MARK.fullmatch(fold(cell)) for cell in filled.values()):
                height = back
        return height

    def _are_totals(self, filled: dict[int, str], above: pl.DataFrame) -> bool:
        """Whether a row is a caption and sums. A word such as Total is no proof, since it is also a shop."""
        figures = {place: cell for place, cell in filled.items() if re.search(r"\d", cell)}
        captions = [fold(cell).rstrip(":") for place, cell in filled.items() if place not in figures]
        captions = [caption for caption in captions if caption not in MISSING_MARKS]
        if not figures or not captions or len(captions) > 1 and not set(captions) <= _TOTALS:
            return False
        # Under any other caption, each figure must be an exact sum, and only one that stands out is worth a pass.
        is_named = captions[0] in _TOTALS
        if not is_named and (above.height < 10 or not _may_stand_out(figures, above)):
            return False
        numerals = Numerals(pl.Series(list(figures.values()), dtype=pl.String))
        if numerals.values(".").null_count() > numerals.text.null_count():
            return False
        stated = _either_way(numerals).T
        largest = (abs(_either_way(Numerals(above.to_series(place)))).max(axis=1) for place in figures)
        if not is_named and not all((abs(figure) > 2 * top).any() for figure, top in zip(stated, largest, strict=True)):
            return False
        # By column and decimal mark, with the row itself counted in.
        sums, terms = np.zeros((2, len(figures), 2))
        for batch in self._rows(Counter()):
            values = np.array([_either_way(Numerals(batch.to_series(place))) for place in figures])
            sums, terms = sums + values.sum(axis=2), terms + np.count_nonzero(values, axis=2)
        are_sums = np.isclose(sums - stated, stated, rtol=0.005 if is_named else 1e-9) & (terms > 2) & (stated != 0)
        return bool(are_sums.any() if is_named else are_sums.any(axis=1).all())


def _may_stand_out(figures: dict[int, str], above: pl.DataFrame) -> bool:
    """A figure that is also written above does not. Most last rows have one, such as their label."""
    return not any(cell in above.to_series(place).to_list() for place, cell in figures.items())


def _table_width(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """Unnamed columns at the right edge that are nearly empty come from trailing separators or side notes."""
    width = len(header)
    while width > 1 and not trim(header[width - 1]):
        if sum(any(map(trim, row[width - 1 : width])) for row in rows) > len(rows) / 10:
            break
        width -= 1
    return width


def _without_blank_end(batch: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet saves blank rows below its table. One among the others is a row whose cells are all missing."""
    if batch.is_empty() or any(cell and cell.strip() for cell in batch.row(-1)):
        return batch
    filled = batch.select(pl.any_horizontal(pl.all().str.contains(r"\S"))).to_series().arg_true()
    return batch[: filled[-1] + 1 if len(filled) else 0]


def _either_way(numerals: Numerals) -> np.ndarray:
    """The values with a point and with a comma as the decimal mark, and 0 where there is none."""
    return np.nan_to_num(np.array([numerals.values(mark).to_numpy() for mark in ".,"]), posinf=0, neginf=0)
