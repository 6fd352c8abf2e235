"""Two unlike towers for one table. Each is trained alone, and their logits are averaged by how well the blend ranks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from rarefind.engine.loop import Record, Run
from rarefind.engine.training_data import TrainingData
from rarefind.engine.whitening import Whitening
from rarefind.features.numeric import FittedFeatures
from rarefind.network import Weights, table_tower

# With so many rare rows, bins fit a smooth effect as well as any other tower would.
MANY_RARE = 2_000
NEAR_PERFECT = 0.995
SHARES = np.linspace(0, 1, 5)  # of the second tower, that are tried
# Two blends are scored on the same rows, so their difference is about this much surer than either score.
PAIRING = 3
# A tower with a smaller share is not worth its time in scoring.
LEAST_SHARE = 0.1
# In standard errors behind the first tower, at which the second is given up.
HOPELESS = 3
LOOK_AHEAD = 10  # epochs


@dataclass(frozen=True)
class Tower:
    whitened: bool = False
    rate: float = 1  # times the recipe's
    noise: float = 0  # the spread of Gaussian noise on the numbers, in training
    most_epochs: float = inf

    def view(self, features: FittedFeatures) -> tuple[FittedFeatures, Callable[[Weights], Weights]]:
        """The features that it trains on, and what makes its weights read a member's own."""
        if not self.whitened:
            return features, dict
        whitening = Whitening.fit(features)
        return whitening.applied_to(features), whitening.folded_into


# Bins and a high rate find sharp rules. Whitened numbers find what correlated measurements say together, and soon:
# after that their tower only inches towards the rules that the first has found.
BINNED, WHITENED = Tower(), Tower(whitened=True, rate=0.5, noise=0.15, most_epochs=25)


def needs_second_tower(data: TrainingData, first: Run) -> bool:
    """Beside text, the table's tower is trained together with the text's, so it cannot be averaged with another."""
    if data.encoded.tokens or not data.tuning_rare_rows or not all(features.bins for features in data.features):
        return False
    if data.recipe.towers == "auto":
        return data.tuning_rare_rows < MANY_RARE and _best_ap(first) < NEAR_PERFECT
    return data.recipe.towers == 2


def is_hopeless(history: Sequence[Record], first: Run, rare_rows: int) -> bool:
    """Whether a second tower would get no share, even if it went on gaining as it has of late."""
    scores, to_beat = [record["val_ap"] or 0 for record in history], _best_ap(first)
    if len(scores) < 3:
        return False
    hoped = max(scores) + LOOK_AHEAD * max(0, scores[-1] - scores[-3]) / 2
    return hoped < to_beat - HOPELESS * _standard_error(to_beat, rare_rows)


def blended(first: Run, second: Run, validate: Callable[[list[Weights]], Record], rare_rows: int) -> Run:
    """One run, with the history of the tower that has the larger share.

    The share is a posterior mean over the blends tried, so with few rare rows it stays close to a half.
    """

    def members(share: float) -> list[Weights]:
        return list(map(partial(_side_by_side, share=share), first.best, second.best))

    inner = (validate(members(share))["val_ap"] or 0 for share in SHARES[1:-1].tolist())
    scores = np.array([_best_ap(first), *inner, _best_ap(second)])
    likelihood = np.exp(PAIRING * (scores - scores.max()) / _standard_error(scores.max(), rare_rows))
    share = float(np.average(SHARES, weights=likelihood))
    leader = first if share <= 0.5 else second
    return leader if min(share, 1 - share) < LEAST_SHARE else replace(leader, best=members(share))


def _side_by_side(first: Weights, second: Weights, share: float) -> Weights:
    joined = {}
    for number, (weights, own_share) in enumerate([(first, 1 - share), (second, share)]):
        last = f"table.{sum(name.endswith('.bias') for name in weights) - 1}."
        for name, array in weights.items():
            joined[name.replace("table", table_tower(number))] = array * own_share if name.startswith(last) else array
    return joined


def _best_ap(run: Run) -> float:
    return run.history[run.best_epoch - 1]["val_ap"] or 0


def _standard_error(ap: float, rare_rows: int) -> float:
    """Roughly, of an average precision."""
    return float(np.sqrt(max(ap * (1 - ap), 0.01) / rare_rows))
