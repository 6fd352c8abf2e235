"""Unlike towers for one table. Each is trained alone, and their logits are averaged by how well they rank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarefind.engine.loop import Record, Run
from rarefind.engine.training_data import TrainingData
from rarefind.network import Weights, table_tower

# Rows of each rare class. With so many, bins fit a smooth effect as well as any other tower would.
MANY_RARE = 2_000
# A tower with less weight than this is not worth its time in scoring.
LEAST_WEIGHT = 0.08
# In standard errors, behind the best tower so far, at which a new one is given up.
HOPELESS = 3
LOOK_AHEAD = 10  # epochs


@dataclass(frozen=True)
class Tower:
    whitened: bool
    rate: float  # times the recipe's


# Bins and a high rate find sharp rules. Whitened numbers and a low one find what correlated measurements say together.
TOWERS = (Tower(False, 1), Tower(True, 0.25))


def towers_for(data: TrainingData, rare_rows: float) -> Sequence[Tower]:
    """Beside text, the table's tower is trained together with the text's, so it cannot be averaged with another."""
    if data.encoded.tokens or not rare_rows or not all(features.bins for features in data.features):
        return TOWERS[:1]
    if data.recipe.towers == "auto":
        return TOWERS[: 1 if rare_rows >= MANY_RARE * len(data.rare) else 2]
    return TOWERS[: data.recipe.towers]


def standard_error(ap: float, rare_rows: float) -> float:
    """Roughly, of an average precision."""
    return float(np.sqrt(max(ap * (1 - ap), 0.01) / max(rare_rows, 1)))


def best_ap(run: Run) -> float:
    return run.history[run.best_epoch - 1]["val_ap"] or 0


def is_hopeless(history: Sequence[Record], to_beat: float, rare_rows: float) -> bool:
    """Whether a tower would get no weight, even if it went on gaining as it has of late."""
    scores = [record["val_ap"] or 0 for record in history]
    if len(scores) < 3:
        return False
    hoped = max(scores) + LOOK_AHEAD * max(0, scores[-1] - scores[-3]) / 2
    return hoped < to_beat - HOPELESS * standard_error(to_beat, rare_rows)


def averaged(runs: Sequence[Run], rare_rows: float) -> Run:
    """One run, with the leading tower's history. With few rare rows, the towers' weights stay close to even."""
    scores = np.array([best_ap(run) for run in runs])
    weights = np.exp((scores - scores.max()) / standard_error(scores.max(), rare_rows))
    kept = np.flatnonzero(weights >= LEAST_WEIGHT * weights.sum() / (len(runs) - 1 or 1))
    shares = weights[kept] / weights[kept].sum()
    members = zip(*(runs[tower].best for tower in kept.tolist()), strict=True)
    return replace(max(runs, key=best_ap), best=[_side_by_side(towers, shares) for towers in members])


def _side_by_side(towers: Sequence[Weights], shares: np.ndarray) -> Weights:
    joined = {}
    for number, (weights, share) in enumerate(zip(towers, shares.tolist(), strict=True)):
        last = f"table.{sum(name.endswith('.bias') for name in weights) - 1}."
        for name, array in weights.items():
            joined[name.replace("table", table_tower(number))] = array * share if name.startswith(last) else array
    return joined
