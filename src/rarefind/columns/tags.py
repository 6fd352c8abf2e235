"""Several labels to a row. However they were written, a row's tags travel as one string: each after a MARK."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.booleans import boolean_numbers
from rarefind.columns.cells import categories, category_of, distinct, trim, unnamed
from rarefind.columns.labels import BLANK, UNSEEN, Labels, label_key
from rarefind.errors import RarefindError
from rarefind.limits import MAX_CLASSES

MARK = "\x1f"


def packed(tags: Iterable[object]) -> str:
    """A row with no tags is a lone mark, and so differs from a row with no label."""
    return MARK + MARK.join(str(tag) for tag in tags if tag is not None)


def unpacked(cell: str) -> list[str]:
    return [trim(tag) for tag in cell.split(MARK) if category_of(tag)]


def are_packed(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and unnamed(cells).str.starts_with(MARK).any()


def pack_separated(cells: pl.Series, separator: str) -> pl.Series:
    """A blank cell has no tags. Brackets and quotes, as a list has once it is saved as text, are no part of a tag."""

    def pack(cell: str) -> str:
        is_list = cell.startswith("[") and cell.endswith("]")
        return packed(
            trim(tag).strip("'\"") if is_list else tag for tag in (cell[1:-1] if is_list else cell).split(separator)
        )

    values, places = distinct(cells)
    return pl.Series([cell if cell[:1] == MARK else pack(cell) for cell in values], dtype=pl.String).gather(places)


def pack_flags(columns: Sequence[pl.Series]) -> pl.Series:
    """From a column of yes and no for each tag. A blank is no, but a row of only blanks has no label."""
    flags = []
    for cells in columns:
        flags.append(boolean_numbers(cells))
        if len(bad := unnamed(cells).filter(flags[-1].is_null() & (categories(cells) != ""))):
            raise RarefindError(f"With several targets, each is a tag and holds 0 or 1. {cells.name!r} has {bad[0]!r}.")
    named = [
        pl.when(flag.cast(pl.Boolean)).then(pl.lit(cells.name)) for flag, cells in zip(flags, columns, strict=True)
    ]
    labelled = pl.any_horizontal(pl.lit(flag.is_not_null()) for flag in flags)
    return pl.select(pl.when(labelled).then(MARK + pl.concat_str(named, separator=MARK, ignore_nulls=True))).to_series()


def tag_matrix(labels: Labels, cells: pl.Series) -> np.ndarray:
    """(rows, tags), of 0 and 1. A tag that `labels` lacks is passed over."""
    values, places = distinct(cells)
    rows, codes = _tag_codes(labels, values)
    matrix = np.zeros((len(values), len(labels.values)), np.uint8)
    matrix[rows[codes >= 0], codes[codes >= 0]] = 1
    return matrix[places]


def count_with_unseen_tags(labels: Labels, cells: pl.Series) -> int:
    values, places = distinct(cells)
    rows, codes = _tag_codes(labels, values)
    return int(np.isin(places, rows[codes == UNSEEN]).sum())


def _tag_codes(labels: Labels, cells: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The row and the class of every tag in these cells."""
    lists = cells.str.split(MARK)
    spellings, places = distinct(lists.explode())
    tags = pl.Series([trim(tag) if category_of(tag) else None for tag in spellings], dtype=pl.String)
    return np.repeat(np.arange(len(cells)), lists.list.len().to_numpy()), labels.codes(tags)[places]


def strata(tags: np.ndarray, totals: Sequence[float]) -> np.ndarray:
    """Each row's rarest tag, or the commonest of all for a row with none. Sampling and splits treat it as a class."""
    order = np.argsort(totals, kind="stable")
    return order[np.where(tags.any(1), tags[:, order].argmax(1), -1)].astype(np.int32)


def read_labels(
    labels: Labels, cells: pl.Series, tag_totals: Sequence[float] | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's class. With the tags' totals, its stratum and its tags."""
    if tag_totals is None:
        return labels.codes(cells), None
    tags = tag_matrix(labels, cells)
    return np.where(cells.is_null(), BLANK, strata(tags, tag_totals)), tags


def find_tags(cells: pl.Series, rows: np.ndarray, declared: Sequence[str] = ()) -> Labels:
    """The tags in these cells, each of which stands for so many rows, under their commonest spellings."""
    spellings: dict[str, Counter[str]] = {label_key(tag): Counter({tag: np.inf}) for tag in declared}
    for cell, count in zip(cells, rows.tolist(), strict=True):
        for tag in unpacked(cell or ""):
            spellings.setdefault(label_key(tag), Counter())[tag] += count
    if not 2 <= len(spellings) <= MAX_CLASSES:
        raise RarefindError(
            f"The target has {len(spellings):,} different tags, and needs from 2 to {MAX_CLASSES:,}. Check the "
            "separator."
        )
    names = [min(counts, key=lambda tag: (tag.endswith("."), -counts[tag])) for counts in spellings.values()]
    values: list[Any] = list(map(int, names)) if all(re.fullmatch(r"0|-?[1-9]\d*", name) for name in names) else names
    return Labels(tuple(values if declared else sorted(values)))
