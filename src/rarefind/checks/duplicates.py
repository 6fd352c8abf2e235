"""The same row turning up twice: under two labels, or in both training and a test."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl

from rarefind.arrays import balanced, priority_sample
from rarefind.columns.batch import Batch
from rarefind.columns.cells import distinct
from rarefind.columns.column import Column
from rarefind.notes import Note
from rarefind.results.check import Check
from rarefind.sampling.duplicates import expected_matches, first_equal_row

MOST_FINGERPRINTS = 8_000
# A row counts as a duplicate only if the chance of another row agreeing with it by accident is below this.
UNLIKELY = 0.002
FEWEST_MATCHES = 3
_HALF = np.uint64(32)


def conflicting_labels(columns: Sequence[Column], typed: Batch, y: np.ndarray, row_numbers: np.ndarray) -> list[Check]:
    first = first_equal_row(list(typed.values()))
    rows = np.flatnonzero(y != y[first])
    if len(rows):
        rows = rows[expected_matches(columns, typed, rows, len(y)) < UNLIKELY]
    if not len(rows):
        return []
    example = {"first": row_numbers[first[rows[0]]], "second": row_numbers[rows[0]]}
    message = Note("conflicting-labels", count=np.isin(first, first[rows]).sum(), **example)
    return [Check("conflicting-labels", None, message)]


def fingerprints(columns: Sequence[Column], typed: Batch, y: np.ndarray) -> np.ndarray:
    """Hashes of some distinctive rows, rare ones first. The upper half of each comes from the numbers alone."""
    rows, _ = priority_sample(np.random.default_rng(0), balanced(y, np.ones(len(y))), MOST_FINGERPRINTS)
    sample = typed.take(rows)
    sample = sample.take(np.flatnonzero(expected_matches(columns, sample, np.arange(len(rows)), len(y)) < UNLIKELY))
    return np.unique(_with_strings(_of_numbers(sample), sample))


def count_known(known: np.ndarray | None, typed: Batch) -> int:
    """How many of these rows have one of the fingerprints."""
    if known is None or not len(known):
        return 0
    # Strings are slow to hash, and the numbers rule out nearly every row.
    hashes = _of_numbers(typed)
    rows = np.flatnonzero(pl.Series(hashes >> _HALF).is_in(pl.Series(known >> _HALF).implode()).to_numpy())
    return int(np.isin(_with_strings(hashes[rows], typed.take(rows)), known).sum())


def overlap_with_training(known: np.ndarray | None, matches: int, rows: int) -> list[Check]:
    if known is None or matches < max(FEWEST_MATCHES, UNLIKELY * min(rows, len(known))):
        return []
    return [Check("test-in-training", None, Note("test-in-training", count=matches))]


def _of_numbers(typed: Batch) -> np.ndarray:
    hashes = np.zeros(len(next(iter(typed.values()))), np.uint64)
    for _, values in sorted(typed.items(), key=lambda item: item[0]):
        if not isinstance(values, pl.Series):
            # Adding zero makes -0.0 into 0.0. NaN has many bit patterns.
            hashes = _mixed(hashes, np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64))
    return hashes


def _with_strings(of_numbers: np.ndarray, typed: Batch) -> np.ndarray:
    hashes = of_numbers
    for _, values in sorted(typed.items(), key=lambda item: item[0]):
        if isinstance(values, pl.Series) and len(values):
            spellings, places = distinct(values)
            hashes = _mixed(hashes, np.array([crc32(text.encode()) for text in spellings], np.uint64)[places])
    return of_numbers >> _HALF << _HALF | hashes >> _HALF


def _mixed(hashes: np.ndarray, more: Any) -> np.ndarray:
    """Our own arithmetic, because Polars' and Python's hashes change between versions."""
    product = (hashes ^ more ^ more >> _HALF) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ product >> np.uint64(29)
