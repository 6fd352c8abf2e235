"""Which rows are old enough to have their label. In the others, a rare row still looks like a common one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rarefind.columns.column import Column
from rarefind.durations import DAY, parse_duration
from rarefind.errors import RarefindError
from rarefind.notes import Note
from rarefind.sampling.event_time import parse_moment, spell_moment
from rarefind.task import Task

MOST_LEFT_OUT = 0.2  # of the rows, when the delay has to be found
COVERED_LAGS = 0.95
LATEST_TIMES, MOST_STRAYS = 1_000, 5
ENDS = np.geomspace(0.01, MOST_LEFT_OUT, 24)  # shares of the rows, to try as the immature end


@dataclass(frozen=True)
class Maturity:
    latest: float = np.inf  # the time of the youngest mature row
    as_of: float = np.inf
    delay: float = 0
    found: bool = False  # from the rare rate, where nobody stated a delay

    def of(self, time: np.ndarray, label_time: np.ndarray | None) -> np.ndarray:
        """Whether each row is mature. One with no time is."""
        return ~(time > self.latest) & (True if label_time is None else ~(label_time > self.as_of))

    def note(self, clock: Column, rows: int) -> Note:
        return Note("rate-collapsed" if self.found else "immature", count=rows, latest=spell_moment(clock, self.latest))


def find_maturity(
    task: Task,
    clock: Column,
    as_of: str | None,
    time: np.ndarray,
    label_time: np.ndarray | None,
    rare: np.ndarray,
    weight: np.ndarray,
    last: np.ndarray,
) -> Maturity:
    """From a weighted sample of the labelled rows. `last` holds the table's `latest_times`."""
    now = _present(clock, last) if as_of is None else parse_moment(clock, as_of)
    if task.label_delay is not None:
        delay = parse_duration(task.label_delay, clock.kind == "date")
    elif label_time is not None:
        lags = label_time - time
        if np.isnan(lags).all() or np.nanmedian(lags) < -DAY * (clock.kind == "date"):
            raise RarefindError(
                f"{task.label_time!r} cannot be the label's time: it does not come after {clock.name!r}."
            )
        # Recent rows whose label came early are no fair sample, so wait for nearly all, of the slower class.
        by_class = [lags[rows & ~np.isnan(lags)] for rows in (rare, ~rare)]
        delay = max(0, *(float(np.quantile(known, COVERED_LAGS)) for known in by_class if len(known)))
        now = max(now, _present(clock, latest_times(label_time))) if as_of is None else now
    elif as_of is not None:
        delay = 0
    else:
        return Maturity(_before_collapse(time, rare, weight), found=True)
    return Maturity(now - delay, now, delay)


def latest_times(times: ArrayLike) -> np.ndarray:
    moments = np.unique(np.asarray(times, float))
    return moments[~np.isnan(moments)][-LATEST_TIMES:]


def _present(clock: Column, latest: np.ndarray) -> float:
    """The last of these times, but for a few far beyond the rest: one mistyped year would make every row mature."""
    gaps = np.diff(latest)
    if len(gaps) < 4 * MOST_STRAYS:
        return float(latest.max(initial=-np.inf))
    is_stray = gaps[-MOST_STRAYS:] > max(10 * gaps[MOST_STRAYS:-MOST_STRAYS].max(), DAY * (clock.kind == "date"))
    return float(latest[-1 - MOST_STRAYS + is_stray.argmax()] if is_stray.any() else latest[-1])


def _before_collapse(time: np.ndarray, rare: np.ndarray, weight: np.ndarray) -> float:
    """The last time before the rare rate falls far below that of any earlier stretch as long, or else infinity."""
    order = np.argsort(time, kind="stable")[: np.count_nonzero(~np.isnan(time))]
    if not rare[order].any():
        return np.inf
    time, weight = time[order], weight[order]
    share = np.r_[0, np.cumsum(weight)] / weight.sum()
    hits = np.r_[0, np.cumsum(weight * rare[order])] / weight[rare[order]].mean()
    best, latest, is_collapse = 0.0, np.inf, False
    for start in np.unique(np.searchsorted(time, time[np.searchsorted(share[1:], 1 - ENDS)], side="right")):
        if not 0 < (width := 1 - share[start]) <= MOST_LEFT_OUT:
            continue
        seen, usual = hits[-1] - hits[start], hits[start] / share[start] * width
        openings = np.arange(0, share[start] - width, width / 4)
        lowest = (np.interp(openings + width, share, hits) - np.interp(openings, share, hits)).min()
        surprise = _shortfall(seen, usual)
        is_collapse |= surprise > 10 and seen < usual / 2 and seen < 0.6 * lowest
        if surprise > best:
            best, latest = surprise, float(time[start - 1])
    return latest if is_collapse else np.inf


def _shortfall(seen: float, expected: float) -> float:
    """The log-likelihood ratio of a Poisson count this far below what was expected."""
    return expected - seen + seen * np.log(max(seen, 1e-9) / expected) if seen < expected else 0.0
