"""How many rare rows a search has found, and from its audit, how many are left."""

import math

import numpy as np

from rarefind.evaluation.audit import total_left
from rarefind.metrics.intervals import Interval
from rarefind.notes import Note
from rarefind.results.search import Search
from rarefind.search.answers import BLANK, RARE, Answers
from rarefind.search.audit import USUAL_ROWS, audit_weights

MOST_AUDITED = 2_000


def search_progress(answers: Answers, pool_rows: int) -> Search:
    answered = answers.answer != BLANK
    is_rare, audited = answers.answer[answered] == RARE, int((answered & ~np.isnan(answers.chance)).sum())
    labelled, found = len(is_rare), int(is_rare.sum())
    unlabelled, label = pool_rows - labelled, answers.rare
    if (weight := audit_weights(answers, pool_rows)) is None:
        # Enough that an audit with no rare row in it would show that over half have been found.
        needed = min(max(USUAL_ROWS, 100 * math.ceil(5 * unlabelled / found / 100)), MOST_AUDITED, unlabelled)
        message = Note("search-no-audit", found=found, label=label, labelled=labelled, needed=needed)
        return Search(labelled, found, unlabelled, 0, None, None, None, None, needed, message)

    # Each rare row stands for so many others, and those found since the audit are no longer left.
    others = weight[is_rare] - 1
    since = -others[others < 0].sum()
    left, ends = total_left(others[others > 0], weight.max() - 1, since)
    left, low, high = np.clip([left, ends.low, ends.high], 0, unlabelled).tolist()
    share, least, most = (found / (found + count) for count in (left, high, low))
    counts = {"left": round(left), "low": math.floor(low), "high": math.ceil(high)}
    shares = {"share": share, "least": least, "most": most}
    message = Note("search-left", found=found, label=label, labelled=labelled, audited=audited, **counts, **shares)
    if since:
        message = message.then(Note("search-since-audit"))
    interval = Interval(counts["low"], counts["high"])
    return Search(labelled, found, unlabelled, audited, left, interval, share, Interval(least, most), None, message)
