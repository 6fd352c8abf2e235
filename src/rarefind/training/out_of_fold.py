"""Scores from networks that did not train on the rows they score."""

import numpy as np

from rarefind.arrays import balanced, for_row_sums, log_softmax, priority_sample
from rarefind.decide.calibration import CELLS_AT_ONCE, Calibration, fit_calibration, fit_tag_calibration, undo_focus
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
            return member.logits(NUMPY, member.inputs(NUMPY, encoded.take(rows)), recipe.activation).astype(np.float32)

        classes = len(data.labels.values)
        self._span = size = min(SPAN, CELLS_AT_ONCE // classes)
        own = [np.flatnonzero(rows) for rows in holds]
        spans = [
            (member, rows[at : at + size])
            for member, rows in zip(members, own, strict=True)
            for at in range(0, len(rows), size)
        ]
        self._rows, self._row, self._gamma = (
            data.rows,
            np.concatenate(own),
            recipe.loss.gamma * (data.rows.tags is None),
        )
        self._logits = np.concatenate([np.zeros((0, classes), np.float32), *in_threads(logits, spans)])
        self._data = data
        self._times_held = holds.sum(0, np.int16)

    def calibrate(self, wanted: np.ndarray, start: np.ndarray, rng: np.random.Generator) -> Calibration:
        pairs = np.flatnonzero(wanted[self._row])
        row = self._row[pairs]
        y, weight = self._rows.y[row], self._rows.weight[row] / self._times_held[row]
        picked, stands_for = priority_sample(rng, balanced(y, self._rows.count[row]), CALIBRATION_ROWS)
        logits, weight = self._logits[pairs[picked]], weight[picked] * stands_for
        if self._rows.tags is not None:
            return fit_tag_calibration(logits, self._rows.tags[row[picked]], weight)
        return fit_calibration(self._unfocused(logits), y[picked], weight, start)

    def _unfocused(self, logits: np.ndarray) -> np.ndarray:
        return undo_focus(np, logits.astype(float), self._gamma) if self._gamma else logits

    def scored(self, wanted: np.ndarray, calibration: Calibration | None) -> Scored:
        """Each wanted row's mean probabilities over the members that held it out; with no calibration, raw ones."""
        pairs, kept = np.flatnonzero(wanted[self._row]), np.flatnonzero(wanted)
        means, place = np.zeros((len(kept), self._logits.shape[1])), np.cumsum(wanted) - 1
        for at in range(0, len(pairs), self._span):
            block = pairs[at : at + self._span]
            row, logits = self._row[block], for_row_sums(self._logits[block])
            each = calibration(np, self._unfocused(logits)) if calibration else np.exp(log_softmax(np, logits))
            cells = place[row, None] * means.shape[1] + np.arange(means.shape[1])
            np.add.at(means.ravel(), cells.ravel(), (each / self._times_held[row, None]).ravel())
        return self._data.scored(kept, means)
