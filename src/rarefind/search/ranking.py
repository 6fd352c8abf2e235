"""Continuous active learning (Cormack and Grossman, 2014): refit on the labels so far, and ask for the top rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import vstack

from rarefind.engine.logistic import fit_logistic
from rarefind.errors import RarefindError
from rarefind.search.answers import BLANK, RARE, Answers
from rarefind.search.features import Features, Vectors

# Unlabelled rows stand in for the common class. Some are rare, so together they weigh less than as many labels.
STAND_INS = 1_000
STAND_IN_WEIGHT = 400
LABEL_WEIGHT = 2.0  # against the L2 penalty: scikit-learn's C
BIAS_PENALTY = 1 / 9
# Near-copies' squared distance, as a share of their mean squared norm. For texts that is a cosine of 0.9.
TEXT_DISTANCE, TABLE_DISTANCE = 0.2, 0.002
CANDIDATES_AT_ONCE = 256


@dataclass(frozen=True)
class Ranking:
    order: np.ndarray  # every row's position, likeliest first
    weights: np.ndarray  # of the features


def rank(features: Features, answers: Answers, description: Vectors | None, rng: np.random.Generator) -> Ranking:
    """A description counts as one more rare example."""
    vectors, labelled = features.vectors, answers.labelled
    if description is None and not (answers.answer == RARE).any():
        raise RarefindError(
            f"No row is labelled {answers.rare!r} yet. List a few examples in the labels file, or say what to look "
            "for with --describe."
        )
    unlabelled = np.setdiff1d(np.arange(len(vectors)), labelled, assume_unique=True)
    stand_ins = np.sort(rng.choice(unlabelled, min(STAND_INS, len(unlabelled)), replace=False))
    rows = vectors.take(np.r_[labelled, stand_ins])
    is_rare = np.r_[answers.answer[answers.answer != BLANK] == RARE, np.zeros(len(stand_ins), bool)]
    weight = np.r_[np.ones(len(labelled)), np.full(len(stand_ins), STAND_IN_WEIGHT / STAND_INS)]
    if description is not None:
        rows = Vectors(vstack([rows.tokens, description.tokens], "csr"), np.vstack([rows.dense, description.dense]))
        is_rare, weight = np.r_[is_rare, True], np.r_[weight, 1]
    weight[is_rare] *= max(1, weight[~is_rare].sum() / is_rare.sum())
    weights = fit_logistic(rows, is_rare.astype(int), LABEL_WEIGHT * weight, 2, 1, BIAS_PENALTY)[0][:, 1].copy()
    return Ranking(np.argsort(-(vectors @ weights), kind="stable"), weights)


def next_rows(features: Features, ranking: Ranking, listed: np.ndarray, count: int) -> np.ndarray:
    """The best rows that are not listed, and are no near-copy of a listed row or of each other."""
    candidates, picked = ranking.order[~np.isin(ranking.order, listed)], list[int]()
    start, size = 0, min(CANDIDATES_AT_ONCE, 3 * count)
    while len(picked) < count and len(rows := candidates[start : start + size]):
        start, size = start + size, CANDIDATES_AT_ONCE
        rows = rows[~near_copies(features, rows, np.r_[listed, picked].astype(int)).any(1)]
        close, kept = near_copies(features, rows, rows), np.zeros(len(rows), bool)
        for place in range(len(rows)):
            kept[place] = not close[place, kept].any()
        picked += rows[kept].tolist()
    return np.array(picked[:count], int)


def near_copies(features: Features, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """For each pair of these rows and those, whether both their texts and their other columns nearly agree."""
    tokens, table = features.vectors.tokens, features.vectors.dense[:, : features.table_width]
    close = np.ones((len(these), len(those)), bool)
    for block, distance in ((tokens, TEXT_DISTANCE), (table, TABLE_DISTANCE)):
        if block.shape[1]:
            a, b = block[these], block[those]
            products = (a @ b.T).toarray() if block is tokens else a @ b.T
            norms = (a * a).sum(1)[:, None] + (b * b).sum(1)
            # Two texts with no known token may still differ.
            close &= norms - 2 * products < distance * norms / 2
    return close
