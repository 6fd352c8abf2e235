"""Scores from networks that did not train on the rows they score."""

import numpy as np

from rarefind.arrays import balanced, log_softmax, priority_sample
from rarefind.decide.calibration import Calibration, fit_calibration, fit_tag_calibration, undo_focus
from rarefind.features.backend import NUMPY
from rarefind.features.encoding import Encoded
from rarefind.metrics.scores import Scored
from rarefind.model.scorer import SPAN, Member
from rarefind.parallel import in_threads
from rarefind.recipe import Recipe
from rarefind.training.dataset import Dataset

CALIBRATION_ROWS = 60_000


class OutOfFold:
    """The logits of every pair of a member and a row that it did not train on."""

    def __init__(
        self, data: Dataset, encoded: Encoded, holds: np.ndarray, members: list[Member], recipe: Recipe
    ) -> None:
        def logits(work: tuple[Member, np.ndarray]) -> np.ndarray:
            member, rows = work
            return member.logits(NUMPY, member.inputs(NUMPY, encoded.take(rows)), recipe.activation)

        own = [np.flatnonzero(rows) for rows in holds]
        spans = [
            (member, rows[at : at + SPAN])
            for member, rows in zip(members, own, strict=True)
            for at in range(0, len(rows), SPAN)
        ]
        self._rows, self._row, self._gamma = (
            data.rows,
            np.concatenate(own),
            recipe.loss.gamma * (data.rows.tags is None),
        )
        self._logits = np.concatenate([np.zeros((0, len(data.labels.values))), *in_threads(logits, spans)])
        self._data = data
        self._times_held = holds.sum(0, np.int16)

    def calibrate(self, wanted: np.ndarray, start: np.ndarray, rng: np.random.Generator) -> Calibration:
        pairs = np.flatnonzero(wanted[self._row])
        row, logits = self._row[pairs], self._logits[pairs]
        y, weight = self._rows.y[row], self._rows.weight[row] / self._times_held[row]
        picked, stands_for = priority_sample(rng, balanced(y, self._rows.count[row]), CALIBRATION_ROWS)
        if self._rows.tags is not None:
            return fit_tag_calibration(logits[picked], self._rows.tags[row[picked]], weight[picked] * stands_for)
        return fit_calibration(
            undo_focus(np, logits[picked], self._gamma), y[picked], weight[picked] * stands_for, start
        )

    def scored(self, wanted: np.ndarray, calibration: Calibration | None) -> Scored:
        """Each wanted row's mean probabilities over the members that held it out; with no calibration, raw ones."""
        pairs = wanted[self._row]
        logits = self._logits[pairs]
        each = calibration(np, undo_focus(np, logits, self._gamma)) if calibration else np.exp(log_softmax(np, logits))
        kept = np.flatnonzero(wanted)
        place = np.searchsorted(kept, self._row[pairs])
        sums = np.stack([np.bincount(place, column, len(kept)) for column in each.T], axis=1)
        return self._data.scored(kept, sums / self._times_held[kept, None])
