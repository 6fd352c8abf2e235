"""What happens at every threshold on one score."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Curve:
    """The weight of hits and false alarms among rows scoring at least each threshold, highest first."""

    thresholds: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray

    @property
    def alerts(self) -> np.ndarray:
        return self.hits + self.false_alarms

    @property
    def precision(self) -> np.ndarray:
        return self.hits / np.maximum(self.alerts, 1e-300)

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hits / (self.alerts + self.hits[-1])

    @property
    def defined(self) -> bool:
        """Ranking needs rows on both sides."""
        return len(self.hits) > 0 and self.hits[-1] > 0 and self.false_alarms[-1] > 0

    def average_precision(self) -> float | None:
        return float(np.diff(self.recall, prepend=0) @ self.precision) if self.defined else None

    def roc_auc(self) -> float | None:
        if not self.defined:
            return None
        return float(np.trapezoid(np.r_[0, self.recall], np.r_[0, self.false_alarms / self.false_alarms[-1]]))


class Ranking:
    """Rows sorted by score once, so that a bootstrap can reweight them cheaply."""

    def __init__(self, truth: np.ndarray, score: np.ndarray) -> None:
        self._order = np.argsort(-score)
        ranked = score[self._order]
        self._truth = truth[self._order]
        self._last_of_ties = np.flatnonzero(np.diff(ranked, append=-np.inf))
        self._thresholds = ranked[self._last_of_ties]

    def curve(self, weight: np.ndarray) -> Curve:
        ranked = weight[self._order].astype(np.float64)
        hits, false_alarms = np.cumsum(ranked * self._truth), np.cumsum(ranked * ~self._truth)
        return Curve(self._thresholds, hits[self._last_of_ties], false_alarms[self._last_of_ties])

    def average_precision_influence(self, weight: np.ndarray) -> np.ndarray:
        """The slope of average precision in each row's weight."""
        ranked = self.curve(weight)
        precision, gained = ranked.precision, np.diff(ranked.recall, prepend=0)
        # A row is an alert at every threshold from its own down, and moves the precision at each.
        per_alert = gained / np.maximum(ranked.alerts, 1e-300)
        raises, lowers = (np.cumsum((per_alert * room)[::-1])[::-1] for room in (1 - precision, precision))
        of_hit = raises + (precision - gained @ precision) / ranked.hits[-1]
        point = np.repeat(np.arange(len(gained)), np.diff(self._last_of_ties, prepend=-1))
        influence = np.empty(len(point))
        influence[self._order] = np.where(self._truth, of_hit[point], -lowers[point])
        return influence


def curve(truth: np.ndarray, score: np.ndarray, weight: np.ndarray) -> Curve:
    return Ranking(truth, score).curve(weight)


def average_precision(truth: np.ndarray, score: np.ndarray, weight: np.ndarray) -> float | None:
    """As the whole curve's, but only the true rows are sorted, since only their scores change the recall."""
    thresholds, place = np.unique(score[truth], return_inverse=True)
    gained = np.bincount(place, weight[truth])[::-1]
    if not gained.any() or not weight.any(where=~truth):
        return None
    rows = np.flatnonzero(score >= thresholds[0])
    alerts = np.bincount(np.searchsorted(thresholds, score[rows], side="right") - 1, weight[rows])[::-1]
    return float(gained @ (gained.cumsum() / np.maximum(alerts.cumsum(), 1e-300)) / gained.sum())
