"""Which notation a table is written in: its decimal mark, and whether its dates put the day first.

Training's notation holds, unless the table plainly uses another throughout.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from rarefind.columns.cells import as_strings, unnamed
from rarefind.columns.column import Column
from rarefind.columns.dates import Dates
from rarefind.columns.numbers import OTHER_MARK, Numerals
from rarefind.errors import RarefindError
from rarefind.notes import Note

_CELLS_PER_BATCH = 5_000


def clear_winner(votes: Counter[Any]) -> Any:
    """The notation that nearly all votes are for, or None. A few cells cannot decide for many ambiguous ones."""
    ambiguous = votes[None]
    (winner, most), (_, others), *_ = (votes - Counter({None: ambiguous})).most_common() + [(None, 0)] * 2
    return winner if most > 9 * others + min(ambiguous, 2 + ambiguous / 20) else None


def as_written(columns: Sequence[Column], batches: Iterable[pl.DataFrame]) -> dict[str, Column]:
    """By name, these columns of numbers or dates in the notation of a table's batches."""
    votes: dict[str, Counter[Any]] = defaultdict(Counter)
    pooled: dict[object, Counter[Any]] = defaultdict(Counter)  # Of the columns that were written alike in training.
    rows = 0
    for batch in batches:
        rows += batch.height
        stride = 1 + batch.height // _CELLS_PER_BATCH
        for column in columns:
            if not batch[column.name].dtype.is_numeric():
                cells = as_strings(unnamed(batch[column.name]).gather_every(stride))
                found = (Dates(cells) if column.kind == "date" else Numerals(cells, column.unit)).votes()
                for total in (votes[column.name], pooled[notation_of(column)]):
                    total.update({vote: stride * count for vote, count in found.items()})
    return {
        column.name: _following(column, votes[column.name], pooled[notation_of(column)], rows) for column in columns
    }


def notation_of(column: Column) -> str | bool | None:
    return column.day_first if column.kind == "date" else column.decimal


def _following(column: Column, votes: Counter[Any], pooled: Counter[Any], rows: int) -> Column:
    winner = next((winner for winner in map(clear_winner, (votes, pooled)) if winner is not None), None)
    if winner is not None and column.kind == "date":
        return replace(column, day_first=winner)
    if winner is not None:
        return replace(column, decimal=winner, thousands=OTHER_MARK[winner])
    if column.kind == "date" and column.day_first is None and votes[None] > rows / 2:
        raise RarefindError(Note("ambiguous-dates", column=column.name))
    return column
