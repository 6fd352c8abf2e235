"""Occlusion: scoring rows again with some cells changed. It needs only probabilities, so it suits any recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.history.reasons import families
from rarefind.model.scorer import Scorer

CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Change:
    """These rows, with some columns holding other values instead."""

    rows: np.ndarray
    cells: Mapping[str, Any]


def input_groups(scorer: Scorer) -> dict[str, list[str]]:
    """The inputs that are occluded together: each column alone, but history columns by family, which is a Note."""
    grouped = families(scorer.history) if scorer.history else {}
    members = {name for names in grouped.values() for name in names}
    alone = [(column.name, [column.name]) for column in scorer.inputs if column.name not in members]
    return dict([*alone, *grouped.items()])


def as_columns(scorer: Scorer, typed: Batch) -> Batch:
    """`parse_row` gives strings as lists, which cannot be indexed by an array."""
    strings = {column.name: column.kind in ("category", "text") for column in scorer.inputs}
    return Batch({name: _as_column(is_string, typed[name]) for name, is_string in strings.items()})


def probabilities_after(scorer: Scorer, typed: Batch, changes: Sequence[Change]) -> list[np.ndarray]:
    """For each change, its rows' probabilities. Changes are scored together, as a call has a fixed cost."""
    ends = np.cumsum([len(change.rows) for change in changes])
    batch_of = ends * len(typed) // CELLS_AT_ONCE
    results: list[np.ndarray] = []
    for batch in np.unique(batch_of):
        together = [changes[place] for place in np.flatnonzero(batch_of == batch).tolist()]
        rows = np.concatenate([change.rows for change in together])
        starts = np.cumsum([0, *(len(change.rows) for change in together)])
        changed = typed.take(rows)
        for change, start, end in zip(together, starts, starts[1:], strict=False):
            for name, values in change.cells.items():
                if isinstance(cells := changed[name], pl.Series):
                    changed[name] = pl.concat([cells[:start], _as_column(True, values), cells[end:]])
                else:
                    cells[start:end] = _as_column(False, values)
        results += np.split(scorer.predict_proba(changed), starts[1:-1])
    return results


def log_odds(probabilities: np.ndarray, classes: np.ndarray, tags: bool = False) -> np.ndarray:
    """Of one class or tag for each row. Other classes are summed, since one minus a saturated probability is zero."""
    chosen = np.arange(probabilities.shape[1]) == classes[:, None]
    against = np.maximum(1 - probabilities[chosen], 1e-16) if tags else (probabilities * ~chosen).sum(1)
    return np.log(probabilities[chosen] + 1e-300) - np.log(against + 1e-300)


def _as_column(strings: bool, values: Any) -> Any:
    return pl.Series(values, dtype=pl.String) if strings else np.asarray(values, np.float64)
