"""Running totals by key and time. A window is then two binary searches and a difference.

A point is a complex number, key + time * 1j, since NumPy orders those by the real part and then the imaginary.
Totals are integers, so a difference is exact whatever came before it, in this key or any other.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

FEW_POINTS = 500


def points_of(keys: ArrayLike, times: np.ndarray) -> np.ndarray:
    points = np.empty(len(times), complex)
    points.real, points.imag = keys, times
    return points


def order_of(points: np.ndarray) -> np.ndarray:
    """As `argsort`, in a third of the time: NumPy sorts plain numbers with vector instructions."""
    if len(points) < FEW_POINTS:
        return points.argsort(kind="stable")
    times = np.ascontiguousarray(points.imag)
    by_time = np.arange(len(times)) if (times[1:] >= times[:-1]).all() else np.argsort(times)
    keys = points.real[by_time]
    by_key = np.argsort(keys)
    keys = keys[by_key]
    by_key[1:] += np.cumsum(keys[1:] != keys[:-1]) << 32
    return by_time[np.sort(by_key) & 0xFFFFFFFF]


class Timeline:
    """Distinct points in order. `totals[name][i]` is the sum of a series over the points before the i-th."""

    def __init__(self, points: np.ndarray, series: Mapping[str, np.ndarray]) -> None:
        order = order_of(points)
        points = points[order]
        # Rows of one time become one point, so that their order in the file cannot matter.
        edges = np.ones(len(points) + 1, bool)
        edges[1:-1] = points[1:] != points[:-1]
        self.points = points[edges[:-1]]
        self.totals: dict[str, np.ndarray] = {}
        for name, values in series.items():
            totals = np.zeros(len(points) + 1, np.int64)
            totals[1:] = values[order]
            self.totals[name] = np.add.accumulate(totals, out=totals)[edges]


class Past:
    """What lies strictly before each of some points, under its own key."""

    def __init__(self, timeline: Timeline, points: np.ndarray) -> None:
        self._timeline, self._points = timeline, points
        self._starts: dict[float, np.ndarray] = {}
        self.end = timeline.points.searchsorted(points)

    def start(self, window: float) -> np.ndarray:
        """The place of the first point within the window."""
        if window not in self._starts:
            self._starts[window] = self._timeline.points.searchsorted(self._points - window * 1j)
        return self._starts[window]

    def start_of_last(self, window: float, last: int) -> np.ndarray:
        """As `start`, but at most so many points back, unless that is 0."""
        return np.maximum(self.start(window), self.end - last) if last else self.start(window)

    def total(self, name: str, start: np.ndarray) -> np.ndarray:
        totals = self._timeline.totals[name]
        return totals[self.end] - totals[start]

    def latest(self, name: str) -> np.ndarray:
        """The place of the latest point that adds to a series of counts. It may lie outside any window."""
        totals = self._timeline.totals[name]
        return totals.searchsorted(totals[self.end]) - 1

    def age(self, place: np.ndarray, window: float, otherwise: float) -> np.ndarray:
        """The time since the point at a place, if that is within the window."""
        if not len(self._timeline.points):
            return np.full(len(place), float(otherwise))
        ages = self._points.imag - self._timeline.points.take(place, mode="clip").imag
        return np.where((place >= self.start(window)) & (place < self.end), ages, otherwise)


class GrowingTimeline(Timeline):
    """One key's timeline, with room to spare, so that a point in its turn costs the same however many came before."""

    def __init__(self, points: np.ndarray, series: Mapping[str, np.ndarray]) -> None:
        super().__init__(points, series)
        self._totals = np.array(list(self.totals.values()))
        self._make_room(-np.inf)

    def add(self, point: complex, values: np.ndarray, forget_before: float) -> None:
        """A value for each series, in order. Negative ones take back what was added."""
        if len(self.points) == len(self._points):
            self._make_room(forget_before)
        points, totals, size = self._points, self._totals, len(self.points)
        place = int(self.points.searchsorted(point))
        if place == size or points[place] != point:
            points[place + 1 : size + 1] = points[place:size]
            totals[:, place + 1 : size + 2] = totals[:, place : size + 1]
            points[place], size = point, size + 1
        totals[:, place + 1 : size + 1] += values[:, None]
        if (totals[:, place] == totals[:, place + 1]).all():
            points[place : size - 1] = points[place + 1 : size]
            totals[:, place:size] = totals[:, place + 1 : size + 1]
            size -= 1
        self._show(size)

    def _make_room(self, forget_before: float) -> None:
        first = int(self.points.imag.searchsorted(forget_before))
        size = len(self.points) - first
        spare = 16 + size // 4
        totals = self._totals[:, first : first + size + 1]
        self._points = np.concatenate([self.points[first:], np.zeros(spare)])
        self._totals = np.concatenate([totals, np.zeros((len(totals), spare), np.int64)], axis=1)
        self._show(size)

    def _show(self, size: int) -> None:
        self.points = self._points[:size]
        self.matrix = self._totals[:, : size + 1]
        self.totals = dict(zip(self.totals, self.matrix, strict=True))


class MergedTimeline(Timeline):
    """A copy of several keys' timelines as one, in which the keys are numbered from 0."""

    def __init__(self, lines: Sequence[GrowingTimeline]) -> None:
        sizes = np.array([len(line.points) for line in lines])
        self.points = np.concatenate([line.points for line in lines]) + np.arange(len(lines)).repeat(sizes)
        # Each key's totals are shifted, to go on from where those before it end.
        firsts, lasts = (np.array([line.matrix[:, end] for line in lines]).T for end in (0, -1))
        shifts = (lasts - firsts).cumsum(axis=1) - lasts
        totals = np.zeros((len(shifts), len(self.points) + 1), np.int64)
        totals[:, 1:] = np.concatenate([line.matrix[:, 1:] for line in lines], axis=1) + shifts.repeat(sizes, axis=1)
        self.totals = dict(zip(lines[0].totals, totals, strict=True))
