"""When to stop, and when to lower the learning rate. Both follow Keras's callbacks, epoch for epoch."""

from dataclasses import dataclass
from math import inf


@dataclass
class Patience:
    """Runs out after `epochs` in a row that fail to lower a score by more than `min_gain`. 0 never runs out."""

    epochs: int
    min_gain: float = 0
    # For a score that cannot go below 0: the nearer it is to 0, the less there is to wait for.
    near_perfect: bool = False
    best: float = inf
    waited: int = 0

    def runs_out(self, score: float) -> bool:
        if score < self.best - self.min_gain:
            self.best, self.waited = score, 0
        else:
            self.waited += 1
        nothing_to_gain = self.near_perfect and self.best < 3 * self.min_gain * (self.waited + 1)
        return self.epochs > 0 and (self.waited >= self.epochs or nothing_to_gain)


class ReduceOnPlateau:
    """Multiplies the rate by `factor` on each plateau of the held-out loss, down to `floor`."""

    def __init__(self, rate: float, patience: int, factor: float, floor: float) -> None:
        self.rate = rate
        self._patience, self._factor, self._floor = Patience(patience, min_gain=1e-4), factor, floor

    def observe(self, loss: float) -> None:
        if self._patience.runs_out(loss) and self.rate > self._floor:
            self.rate = max(self.rate * self._factor, self._floor)
            self._patience.waited = 0
