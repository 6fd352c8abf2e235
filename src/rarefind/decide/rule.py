"""The one rule that turns probabilities into predictions, in every interface."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rarefind.arrays import Tensor
from rarefind.metrics.scores import ABSTAIN

CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Rule:
    """Predict the class with the greatest `weight * (probability - threshold)`.

    With two classes that comes to one threshold on the rare class. With more, a row is left undecided when the
    chosen class's probability is below `least_confidence`.
    """

    thresholds: tuple[float, ...]
    weights: tuple[float, ...]
    least_confidence: float = 0
    positive: int | None = None
    tags: bool = False  # then each class is flagged by its own threshold, whatever the others

    @classmethod
    def argmax(cls, classes: int) -> "Rule":
        return cls((0.0,) * classes, (1.0,) * classes)

    @classmethod
    def at(cls, threshold: float, positive: int) -> "Rule":
        pair = (1 - float(threshold), float(threshold))
        return cls(pair if positive else pair[::-1], (1.0, 1.0), positive=positive)

    def aimed_at(self, thresholds: dict[int, float]) -> "Rule":
        """These classes are predicted from their thresholds up and never below, the first before the next."""
        weights = {k: 1e9 ** (len(thresholds) - place) for place, k in enumerate(thresholds)}
        return replace(
            self,
            thresholds=tuple(thresholds.get(k, own) for k, own in enumerate(self.thresholds)),
            weights=tuple(weights.get(k, own) for k, own in enumerate(self.weights)),
        )

    def flags(self, probabilities: np.ndarray) -> np.ndarray:
        """Whether each row is given each class."""
        chosen = self(probabilities)
        return chosen if self.tags else chosen[:, None] == np.arange(len(self.thresholds))

    def __call__(self, probabilities: Tensor, xp: Any = np) -> Tensor:
        """Class indices, or ABSTAIN. With tags, a row of booleans for each row."""
        if self.tags:
            return probabilities >= xp.asarray(self.thresholds)
        if self.positive is not None:
            alert = xp.astype(probabilities[:, self.positive] >= self.thresholds[self.positive], xp.int64)
            return alert if self.positive else 1 - alert
        if xp is np and probabilities.size > CELLS_AT_ONCE and len(probabilities) > 1:
            return np.concatenate([self(half) for half in np.array_split(probabilities, 2)])
        chosen = xp.argmax(xp.asarray(self.weights) * (probabilities - xp.asarray(self.thresholds)), axis=1)
        if not self.least_confidence:
            return chosen
        is_chosen = chosen[:, None] == xp.arange(len(self.weights))
        confidence = xp.sum(xp.where(is_chosen, probabilities, 0.0), axis=1)
        return xp.where(confidence >= self.least_confidence, chosen, ABSTAIN)
