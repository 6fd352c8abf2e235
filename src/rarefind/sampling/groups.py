"""Finding the people or things that a label belongs to, whose rows must stay on one side of every split.

Each way to group the rows (a column's values, shared traits, similar texts) is put to one test: whether the rare
rows then come in almost wholly rare groups, far beyond chance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.notes import Note
from rarefind.sampling.duplicates import first_equal_row, merge_groups
from rarefind.sampling.near_copies import are_people, near_copies
from rarefind.sampling.similar_texts import similar_texts

FEWEST_GROUPS = 5  # Rare ones. Fewer are a few bad values, and could not fill the folds.
FEWEST_PER_CLASS = 3  # With fewer groups to a rare class, they are the codes that define it.
LEAST_COMMON = 1 / 3  # With no class this large, a value that gives the label is a lookup, as of a product's type.
MOST_CLASSES = 3  # With more, a category alone is taken for such a lookup too.
PURITY = 0.9  # The share of a rare group's weight that has its label, over all of them.
LEAST_EXPLAINED = 0.7  # Of the rare rows that are not alone, the share in rare groups, beyond chance.
LEAST_SHARE = 0.25  # Of all rare rows, the share in rare groups.
SIGNIFICANT = 4.0  # Standard errors.
SAMPLE_TEXTS = 1_500
SAMPLE_COMMON = 100_000  # rows, or four for each rare one


@dataclass(frozen=True)
class Groups:
    ids: np.ndarray  # for each row, the first row of its group
    columns: list[str]  # the inputs that only name a group, and so must not be learned from
    note: Note | None = None


@dataclass(frozen=True)
class _Labels:
    y: np.ndarray
    weight: np.ndarray
    rare: np.ndarray  # whether each row is outside the largest class

    def in_rare_groups(self, ids: np.ndarray) -> np.ndarray:
        """Whether each row is rare, and has one label with most of its group, and at least one other row."""
        cell, agreeing = first_equal_row([ids[self.rare], self.y[self.rare]]), np.zeros(len(ids))
        agreeing[self.rare] = np.bincount(cell)[cell]
        return (agreeing > 1) & (2 * agreeing > np.bincount(ids)[ids])

    def share_held(self, ids: np.ndarray) -> float:
        """The share of the rare rows that are in rare groups, or 0 if the label does not belong to these groups."""
        sizes, held = np.bincount(ids), self.in_rare_groups(ids)
        groups = np.unique(ids[held])
        fewest = max(FEWEST_GROUPS, FEWEST_PER_CLASS * len(np.unique(self.y[held])))
        if len(groups) < fewest or held.sum() < LEAST_SHARE * self.rare.sum():
            return 0
        # By weight, since a group may look wholly rare only because its common rows were not sampled.
        purity = self.weight[held].sum() / np.bincount(ids, self.weight)[groups].sum()
        chance = (np.bincount(self.y) / len(self.y))[self.y[self.rare]].mean()
        explained = (held.sum() / (sizes[ids[self.rare]] > 1).sum() - chance) / (1 - chance)
        z = explained * np.sqrt((held.sum() - len(groups)) * (1 - chance) / chance)
        return (
            held.sum() / self.rare.sum() if purity >= PURITY and explained >= LEAST_EXPLAINED and z > SIGNIFICANT else 0
        )


def outside_largest_class(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return y != np.bincount(y, weight).argmax()


def find_groups(columns: Sequence[Column], typed: Batch, y: np.ndarray, weight: np.ndarray) -> Groups:
    """`typed` may also hold the columns that are ignored as identifiers, parsed as categories."""
    labels, own = _Labels(y, weight, outside_largest_class(y, weight)), np.arange(len(y))
    if labels.rare.sum() < 2 * FEWEST_GROUPS or weight[~labels.rare].sum() < LEAST_COMMON * weight.sum():
        return Groups(own, [])
    # Where a recipe keeps millions of rows, a sample of the common ones first shows whether there is anything to find.
    if (stride := int((~labels.rare).sum() // max(SAMPLE_COMMON, 4 * labels.rare.sum()))) > 3:
        drawn = np.random.default_rng(0).choice(len(y), len(y) // stride, replace=False, shuffle=False)
        rows = np.sort(np.r_[np.flatnonzero(labels.rare), drawn[~labels.rare[drawn]]])
        if not find_groups(
            columns, typed.take(rows), y[rows], weight[rows] * np.where(labels.rare[rows], 1, stride)
        ).note:
            return Groups(own, [])
    columns = [column for column in columns if column.name in typed]
    found = [(ids, share) for ids in _candidates(columns, typed, labels) if (share := labels.share_held(ids))]
    if not found:
        return Groups(own, [])
    # The best grouping first. Another joins it only if the groups stay as pure: traits can be equal by chance.
    (ids, share), *others = sorted(found, key=lambda pair: -pair[1])
    for other, _ in others:
        if (merged_share := labels.share_held(merged := merge_groups(ids, other))) >= share:
            ids, share = merged, merged_share
    naming = [column for column in columns if _names_groups(column, typed[column.name], ids, labels)]
    inputs = [column.name for column in naming if column.kind != "ignored"]
    sizes = np.bincount(ids)[ids]
    if not naming and not are_people(sizes[labels.in_rare_groups(ids)], sizes[~labels.rare]):
        return Groups(own, [])
    figures = {"share": share, "groups": len(np.unique(ids[labels.in_rare_groups(ids)]))}
    note = Note("groups-by-id", column=naming[0].name, **figures) if naming else Note("groups-by-traits", **figures)
    return Groups(ids, inputs, note)


def _candidates(columns: Sequence[Column], typed: Batch, labels: _Labels) -> Iterator[np.ndarray]:
    """Group ids. Each way is first tried on the rare rows alone, which is cheap and rules out most."""
    rare = np.flatnonzero(labels.rare)
    for column in columns:
        values = typed[column.name]
        if column.kind == "text":
            ids = similar_texts(values[rare[:SAMPLE_TEXTS]])
            if np.median(np.bincount(ids)[ids]) > 1:
                yield similar_texts(values)
        elif _may_be_key(values, rare) and _is_key(column, values, ids := _equal_values(values), labels):
            yield ids
    tabular = [column for column in columns if column.kind in ("number", "date", "category")]
    yield from islice(filter(labels.share_held, near_copies(tabular, typed, labels.rare)), 1)


def _equal_values(values: Any) -> np.ndarray:
    """Group ids. A blank names nobody."""
    blank = (values == "").to_numpy() if isinstance(values, pl.Series) else np.isnan(values)
    return np.where(blank, np.arange(len(blank)), first_equal_row([values]))


def recurs(of_rare_rows: Any) -> bool:
    """Whether enough of these cells are shared for their column to name rare groups."""
    cells = of_rare_rows.hash().to_numpy() if isinstance(of_rare_rows, pl.Series) else of_rare_rows
    counts = np.unique(cells, return_counts=True)[1]
    return bool(counts[counts > 1].sum() >= LEAST_SHARE * len(cells))


def _may_be_key(values: Any, rare: np.ndarray) -> bool:
    """Values that recur among the rare rows, and outnumber the rows that each has. Fewer are a category's levels."""
    return recurs(values[rare]) and pl.Series(values).n_unique() ** 2 >= len(values)


def _is_key(column: Column, values: Any, ids: np.ndarray, labels: _Labels) -> bool:
    """A category is not, if it gives one of many classes, as a merchant gives its trade. Numbers are not, if only
    rare rows repeat them, as with a favourite amount, or if neighbours share a label.
    """
    if isinstance(values, pl.Series):
        return column.kind == "ignored" or len(np.unique(labels.y)) <= MOST_CLASSES
    first = np.flatnonzero((ids == np.arange(len(ids))) & ~np.isnan(values))
    if not (np.median(np.bincount(ids)[ids[~labels.rare]]) > 2 or _look_like_ids(column, values[first])):
        return False
    ordered = labels.y[first[np.argsort(values[first])]]
    changes_by_chance = 1 - ((np.bincount(ordered) / len(ordered)) ** 2).sum()
    return bool((ordered[1:] != ordered[:-1]).mean() > 0.3 * changes_by_chance)


def _names_groups(column: Column, values: Any, ids: np.ndarray, labels: _Labels) -> bool:
    """Whether the column's values recur, nearly each within one group, and measure nothing."""
    if column.kind in ("text", "date"):
        return False
    equal = _equal_values(values)
    first = np.flatnonzero((equal == np.arange(len(equal))) & (np.bincount(equal, minlength=len(equal)) > 1))
    in_several = np.isin(first, equal[ids != ids[equal]])
    if len(first) < FEWEST_GROUPS or in_several.mean() > 0.1 or not labels.share_held(equal):
        return False
    if isinstance(values, pl.Series):
        return True
    rank, rare = values[first].argsort().argsort(), labels.rare[first]
    trend = rare.any() and not rare.all() and abs(np.corrcoef(rank, rare)[0, 1]) * np.sqrt(len(first)) > SIGNIFICANT
    return _look_like_ids(column, values[first]) and not trend


def _look_like_ids(column: Column, numbers: np.ndarray) -> bool:
    """Whether these distinct numbers are whole, and as long as phone numbers, or were handed out evenly: in a run,
    or over all that their digits allow.
    """
    if column.kind != "number" or not np.isfinite(numbers).all() or (numbers != np.floor(numbers)).any():
        return False
    ordered, span = np.sort(numbers), max(np.ptp(numbers), 1)
    unevenness = np.abs((ordered - ordered[0]) / span - np.linspace(0, 1, len(ordered))).max()
    handed_out = span < 20 * len(ordered) or ordered[0] >= 1e5 or span > 0.82 * 10 ** np.ceil(np.log10(span))
    return bool(np.quantile(ordered, 0.05) >= 1e6 or (handed_out and unevenness < 0.02 + 1.5 / np.sqrt(len(ordered))))
