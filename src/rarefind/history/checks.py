"""A history that does not fit the rows to score would be read as a past in which nothing happened."""

import numpy as np

from rarefind.errors import RarefindError
from rarefind.history.log import Log
from rarefind.history.plan import HistoryPlan
from rarefind.history.spans import moment_words, span_words

FEWEST_ROWS = 20
MOST_EXTRA_BLANKS = 0.3
FILTER_SIZE = 1 << 22
CELLS = 1_000


def check_fit(plan: HistoryPlan, log: Log) -> None:
    """Of a narrowed plan, and a log with a history."""
    data, history = log.sources
    if not plan.streams or not data.rows or history.rows < FEWEST_ROWS:
        return
    for name, blanks in history.blanks.items():
        if (share := blanks / history.rows) > data.blanks[name] / data.rows + MOST_EXTRA_BLANKS + data.rows**-0.5:
            raise RarefindError(
                f"Column {name!r} is blank or unreadable in {share:.0%} of the history {history.table.name}, and in "
                f"{data.blanks[name] / data.rows:.0%} of the rows to score. Check how it was exported."
            )
    for name in plan.keys:
        _check_matches(plan, log, name)
    _check_holes(plan, log)


def _check_matches(plan: HistoryPlan, log: Log, name: str) -> None:
    """Entities that come back all through the history should come back after it too."""
    history = log.sources[1]
    early, late, new = np.zeros((3, FILTER_SIZE), bool)
    for events in log.batches(1):
        keys, is_late = events[name] % FILTER_SIZE, events[plan.clock.name] > (history.first + history.last) / 2
        early[keys[~is_late]], late[keys[is_late]] = True, True
    for events in log.batches(0):
        new[events[name] % FILTER_SIZE] = True
    early[0] = late[0] = new[0] = False  # Blanks.
    come_back = (early & late).sum() > late.sum() / 2
    if come_back and new.sum() >= FEWEST_ROWS and (new & (early | late)).sum() < 0.01 * new.sum():
        raise RarefindError(
            f"Hardly any value of {name!r} in {log.data.table.name} is in the history {history.table.name}. "
            "Write them the same way in both."
        )


def _check_holes(plan: HistoryPlan, log: Log) -> None:
    """In the recent past, which the windows cover. A short outage is let through."""
    span = min(plan.reach, plan.horizon / 3 + (plan.delay or 0))
    start, seen = log.data.first - span, np.zeros(CELLS + 1, bool)
    if not np.isfinite(start):
        return
    for time in log.times(1):
        cells = (time[time < log.data.first] - start) / span * CELLS
        seen[np.clip(cells, 0, CELLS).astype(int)] = True
    places = np.flatnonzero(seen)
    if len(places) > 1 and (steps := np.diff(places)).max() > max(plan.gap / span, 0.25) * CELLS + 1:
        length, end = steps.max() * span / CELLS, start + places[steps.argmax() + 1] * span / CELLS
        raise RarefindError(
            f"The history {log.sources[1].table.name} has no row in the {span_words(plan.clock, length)} before "
            f"{moment_words(plan.clock, end)}, far longer than any gap in training. Add the rows between."
        )
