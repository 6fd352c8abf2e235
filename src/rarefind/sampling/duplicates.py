"""Duplicate rows, which must stay on one side of every split.

A group id is the number of the first row in the group, so a row that is alone has its own number.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.column import Column

COARSE = 5  # When the common class has each distinct row this often, the columns just take few values.
NEGLIGIBLE = 1e-4
SAMPLE_ROWS = 200_000  # Enough to tell a common value from a rare one.


def first_equal_row(columns: Sequence[Any]) -> np.ndarray:
    """Group ids that join the rows with equal values in all these columns."""
    hashes = pl.DataFrame([pl.Series(str(place), values) for place, values in enumerate(columns)]).hash_rows()
    ordered = np.sort(hashes.to_numpy())  # For millions of rows, far quicker than a hash table of them all.
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    first = np.arange(len(hashes))
    if repeated.is_empty():
        return first
    rows = hashes.is_in(repeated.implode()).arg_true().to_numpy()
    _, earliest, inverse = np.unique(hashes.to_numpy()[rows], return_index=True, return_inverse=True)
    first[rows] = rows[earliest][inverse]
    return first


def find_duplicates(columns: Sequence[Column], typed: Batch, y: np.ndarray) -> np.ndarray:
    """Group ids that join equal rows, unless chance explains that they are equal.

    Two payments may well agree in a table of a few categories. Holding all such rows out at once would evaluate a
    network on combinations that it was never allowed to learn.
    """
    first = first_equal_row(list(typed.values()))
    is_first = first == np.arange(len(y))
    if is_first.all():
        return first
    distinct, repeats = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    common = y == np.bincount(y[is_first]).argmax()
    coarse = np.count_nonzero(common) > COARSE * np.count_nonzero(common & is_first)

    # A repeat is a duplicate if chance would not give even one. In a coarse table, only a text can show that.
    telling = [column for column in columns if column.kind == "text" or not coarse]
    duplicate = expected_matches(telling, typed, repeats, len(y)) < 0.5

    # Many duplicates make their own values look common, and so pass that test. But unlike chance matches they agree
    # on a rare label. Where they do, test again with each distinct row counted once.
    of_rare = repeats[np.isin(first[repeats], first[~common])]
    if len(of_rare) and (y[of_rare] == y[first[of_rare]]).mean() > 0.95:
        duplicate |= expected_matches(columns, typed, repeats, len(distinct), distinct) < (0.01 if coarse else 0.5)

    by_chance = repeats[~duplicate]
    first[by_chance] = by_chance
    return first


def expected_matches(
    columns: Sequence[Column], typed: Batch, rows: np.ndarray, among: int, counted: np.ndarray | None = None
) -> np.ndarray:
    """How many of `among` rows would equal each of these by chance, if the columns were independent.

    The `counted` rows, by default all, show how common each value is. A figure that has become negligible is left so.
    """
    counted = np.arange(typed.height) if counted is None else counted
    counted = counted[:: 1 + len(counted) // SAMPLE_ROWS]
    expected = np.full(len(rows), float(among))
    for column in columns:
        if not len(unsettled := np.flatnonzero(expected > NEGLIGIBLE)):
            break
        if column.kind == "text":  # Only blank texts are equal by chance.
            expected[unsettled] *= (typed[column.name][rows[unsettled]] == "").to_numpy()
        elif column.kind != "ignored":
            values = typed[column.name]
            expected[unsettled] *= _counts(values[rows[unsettled]], values[counted]) / len(counted)
    return expected


def _counts(cells: Any, among: Any) -> np.ndarray:
    """How often each of the cells comes among those others, and at least once."""
    if isinstance(cells, pl.Series):
        cells, among = cells.hash().to_numpy(), among.hash().to_numpy()
    ordered = np.sort(among)
    return np.maximum(1, ordered.searchsorted(cells, "right") - ordered.searchsorted(cells))


def merge_groups(*group_ids: np.ndarray) -> np.ndarray:
    """Group ids that join the rows which any of these join, directly or through other rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(group_ids[0])
    edges = np.tile(np.arange(size), len(group_ids)), np.concatenate(group_ids)
    _, components = connected_components(coo_array((np.ones(len(edges[0])), edges), (size, size)), directed=False)
    return first_equal_row([components])
