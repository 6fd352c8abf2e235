"""How far a figure could move on another sample of the same size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

DRAWS = 200


@dataclass(frozen=True)
class Interval:
    """95%."""

    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def resampled(weight: np.ndarray, count: np.ndarray, draws: int = DRAWS) -> Iterator[np.ndarray]:
    """Row weights as they might have come out (Rubin's Bayesian bootstrap). A row seen often varies less."""
    rng, seen = np.random.default_rng(0), np.maximum(count, 1)
    for _ in range(draws):
        yield weight * rng.standard_gamma(seen) / seen


def bootstrap(figure: Callable[[np.ndarray], float | None], weight: np.ndarray, count: np.ndarray) -> Interval | None:
    """The interval of a function of the row weights. For a paired interval, let it return a difference."""
    values = [value for draw in resampled(weight, count) if (value := figure(draw)) is not None]
    return Interval(*np.quantile(values, [0.025, 0.975]).tolist()) if values else None
