"""The one rule that turns probabilities into predictions, in every interface."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefind.arrays import Tensor
from rarefind.metrics.scores import ABSTAIN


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

    @classmethod
    def argmax(cls, classes: int) -> "Rule":
        return cls((0.0,) * classes, (1.0,) * classes)

    @classmethod
    def at(cls, threshold: float, positive: int) -> "Rule":
        pair = (1 - float(threshold), float(threshold))
        return cls(pair if positive else pair[::-1], (1.0, 1.0), positive=positive)

    def __call__(self, probabilities: Tensor, xp: Any = np) -> Tensor:
        """Class indices, or ABSTAIN."""
        if self.positive is not None:
            alert = xp.astype(probabilities[:, self.positive] >= self.thresholds[self.positive], xp.int64)
            return alert if self.positive else 1 - alert
        chosen = xp.argmax(xp.asarray(self.weights) * (probabilities - xp.asarray(self.thresholds)), axis=1)
        if not self.least_confidence:
            return chosen
        is_chosen = chosen[:, None] == xp.arange(len(self.weights))
        confidence = xp.sum(xp.where(is_chosen, probabilities, 0.0), axis=1)
        return xp.where(confidence >= self.least_confidence, chosen, ABSTAIN)
