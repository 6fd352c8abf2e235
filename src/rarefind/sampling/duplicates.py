"""Rows that must stay on one side of every split: copies of one row, and the rows of one group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.column import Column

# When the common class repeats each distinct row this often, the table is just coarse.
COARSE = 5
SAMPLE_ROWS = 200_000


def first_equal_row(columns: Sequence[Any]) -> np.ndarray:
    """For each row, the first row that has the same values. Hashes only find them: their values never matter."""
    frame = pl.DataFrame([pl.Series(str(place), values) for place, values in enumerate(columns)])
    hashes = frame.hash_rows().to_numpy()
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    first = np.arange(len(hashes))
    rows = np.flatnonzero(pl.Series(hashes).is_in(pl.Series(repeated).implode()).to_numpy())
    _, earliest, inverse = np.unique(hashes[rows], return_index=True, return_inverse=True)
    first[rows] = rows[earliest][inverse]
    return first


def find_duplicates(columns: Sequence[Column], typed: Mapping[str, Any], y: np.ndarray) -> np.ndarray:
    """For each row, the first of its copies.

    Rows that agree by chance, as two payments may in a table of a few categories, are not copies. Holding all of
    them out at once would judge a member on combinations that it was never allowed to learn.
    """
    first, own = first_equal_row(list(typed.values())), np.arange(len(y))
    repeats = np.flatnonzero(first != own)
    if not len(repeats):
        return first
    common = y == np.bincount(y[first == own]).argmax()
    coarse = common.sum() > COARSE * (common & (first == own)).sum()
    judged_by = [column for column in columns if column.kind == "text" or not coarse]
    copied = expected_matches(judged_by, typed, repeats, len(y)) < 0.5
    # Many copies make their own values look common. Unlike chance they agree on the label, so then each counts once.
    with_rare = np.isin(first[repeats], first[~common])
    if not copied.all() and with_rare.any() and (y[repeats] == y[first[repeats]])[with_rare].mean() > 0.95:
        originals = np.flatnonzero(first == own)
        once = {name: values[originals] for name, values in typed.items()}
        expected = expected_matches(columns, once, np.searchsorted(originals, first[repeats]), len(originals))
        copied |= expected < (0.01 if coarse else 0.5)
    first[repeats[~copied]] = repeats[~copied]
    return first


def expected_matches(columns: Sequence[Column], typed: Mapping[str, Any], rows: np.ndarray, among: int) -> np.ndarray:
    """How many rows in `among` would agree with each of these by chance, if columns were independent."""
    expected = np.full(len(rows), float(among))
    for column in columns:
        if column.kind == "text":
            expected *= (typed[column.name][rows] == "").to_numpy()
        elif column.kind != "ignored":
            # A glance at a long column is enough to tell a common value from a rare one.
            cells = pl.Series("value", typed[column.name])
            sample = cells.gather_every(1 + len(cells) // SAMPLE_ROWS)
            counts = sample.value_counts()
            alike = cells[rows].replace_strict(counts["value"], counts["count"], default=1)
            expected *= alike.to_numpy() / len(sample)
    return expected


def merge_groups(*firsts: np.ndarray) -> np.ndarray:
    """The first row of each set of rows that any of these ties join, directly or through others."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(firsts[0])
    ends = (np.tile(np.arange(size), len(firsts)), np.concatenate(firsts))
    return first_equal_row(
        [connected_components(coo_array((np.ones(len(ends[0])), ends), (size, size)), directed=False)[1]]
    )
