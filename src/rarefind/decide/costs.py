"""What a miss costs at each level of score, so that a saved model can take a cost column as its goal later."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rarefind.metrics.scores import Scored

FEWEST_POOLED = 5
MOST_POOLS = 64


def as_costs(amounts: np.ndarray) -> np.ndarray:
    """A blank, infinite or negative amount costs nothing."""
    return np.nan_to_num(amounts, posinf=0, neginf=0).clip(0, 1e30)


@dataclass(frozen=True)
class PooledCosts:
    """Means over rare rows with neighbouring scores, so that no single row's amount is kept."""

    edges: list[float]  # the score at which each pool but the first starts
    means: dict[str, list[float]]  # by column

    @classmethod
    def of(cls, scored: Scored, positive: int, amounts: Mapping[str, np.ndarray]) -> "PooledCosts":
        rows = np.flatnonzero(scored.y == positive)
        pools = min(MOST_POOLS, len(rows) // FEWEST_POOLED)
        if not pools:
            return cls([], {})
        rows = rows[np.argsort(scored.probabilities[rows, positive], kind="stable")]
        starts, weight = np.arange(pools) * len(rows) // pools, scored.weight[rows]
        totals = np.add.reduceat(weight, starts)

        def means(values: np.ndarray) -> list[float]:
            costs = as_costs(values[rows])
            return [float(f"{mean:.3g}") for mean in np.add.reduceat(costs * weight, starts) / totals]

        edges = scored.probabilities[rows[starts[1:]], positive].tolist()
        return cls(edges, {name: means(values) for name, values in amounts.items()})

    def at(self, column: str | None, scores: np.ndarray) -> np.ndarray | None:
        if column is None or column not in self.means:
            return None
        return np.array(self.means[column])[np.searchsorted(self.edges, scores, side="right")]
