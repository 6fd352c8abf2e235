"""An audit: unlabelled rows drawn by known chances, so that each can stand for the rows that were not drawn."""

import numpy as np

from rarefind.errors import RarefindError
from rarefind.search.answers import BLANK, COMMON, Answers

USUAL_ROWS = 200


def draw_audit(candidates: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their chances, from candidates that come likeliest first. They are shuffled, so a part is a sample too.

    Rare rows thin out roughly as one over the rank, for which the best chances go as its square root (Neyman, 1934).
    """
    priority = (np.arange(len(candidates)) + count / 4) ** -0.5
    chance = np.ones(len(candidates))
    if count < len(candidates):
        certain = np.arange(count)
        scales = (count - certain) / np.cumsum(priority[::-1])[::-1][:count]
        chance = np.minimum(1, priority * scales[np.argmax(scales * priority[:count] <= 1)])
    # Systematic sampling spreads the rows evenly down the ranking, and draws exactly as many as asked.
    points = rng.random() + np.arange(min(count, len(candidates)))
    drawn = rng.permutation(np.searchsorted(np.cumsum(chance)[:-1], points, side="right"))
    return candidates[drawn], chance[drawn]


def audit_weights(answers: Answers, pool_rows: int) -> np.ndarray | None:
    """How many of the pool's rows each labelled row stands for. None if no audit was answered.

    To one audit, a row labelled before it stands for itself, a row that it drew for one over its chance, and a row
    picked later for none, since the drawn rows stand for that one too. Several audits are averaged by their size.
    """
    answered, drawn = answers.answer != BLANK, ~np.isnan(answers.chance)
    if not (audited := answered & drawn).any():
        return None
    weight = np.zeros(len(answered))
    for stage in np.unique(answers.stage[audited]):
        own, earlier = drawn & (answers.stage == stage), answered & (answers.stage < stage)
        if (own & ~answered).any() and not (answers.answer[own] == COMMON).any() and (own & answered).sum() > 1:
            raise RarefindError(
                f"Only {answers.rare!r} rows of the audit have a label, so it would stand for far too many. Label its "
                f"other rows {answers.common!r}."
            )
        own &= answered
        stands_for = np.where(own, 1 / answers.chance, 0)
        # Hájek's estimator: answered rows also stand for those that were left blank.
        stands_for = np.maximum(own, stands_for * (pool_rows - earlier.sum()) / stands_for.sum())
        weight += (earlier + stands_for) * own.sum() / audited.sum()
    return weight[answered]
