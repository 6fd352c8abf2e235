"""From typed rows to probabilities. A scorer is plain data, and scoring changes none of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarefind.arrays import Stored, Tensor
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.decide.calibration import Calibration, undo_focus
from rarefind.features.backend import NUMPY, Backend
from rarefind.features.encoding import Encoded, Encoding
from rarefind.features.numeric import NumericFeatures
from rarefind.features.passages import pooled, split_rows
from rarefind.features.tokens import spans
from rarefind.history.plan import HistoryPlan
from rarefind.network import Inputs, score
from rarefind.parallel import in_threads, one_blas_thread

# Rows are encoded in spans, and go through a network in slices small enough to stay in the processor's cache.
SPAN = 16_384
SPAN_CHARACTERS = 128 * SPAN
CELLS_AT_ONCE = 1 << 17
FLOAT64_ROWS = 32


@dataclass(frozen=True)
class Member:
    numeric: NumericFeatures
    weights: dict[str, Stored]

    def inputs(self, backend: Backend, encoded: Encoded) -> Inputs:
        return Inputs(*self.numeric.apply(backend, encoded), encoded.tokens, encoded.embeddings)

    def logits(self, backend: Backend, inputs: Inputs, activation: str) -> Tensor:
        if backend is NUMPY and len(inputs.numeric) <= FLOAT64_ROWS:
            return score(backend, self._precise_weights, inputs, activation)
        if backend is not NUMPY or inputs.tokens or len(inputs.numeric) <= self._slice:
            return backend.xp.astype(score(backend, self.weights, inputs, activation), backend.xp.float64)
        cuts = range(self._slice, len(inputs.numeric), self._slice)
        slices = zip(np.split(inputs.numeric, cuts), np.split(inputs.flags, cuts), strict=True)
        logits = [score(backend, self.weights, Inputs(*pair, (), None), activation) for pair in slices]
        return np.concatenate(logits, dtype=np.float64)

    @cached_property
    def _precise_weights(self) -> dict[str, np.ndarray]:
        """In float32, BLAS rounds a row by its place in the batch. For a few rows, float64 costs no more."""
        return {name: w.astype(float) if "tokens" not in name else w for name, w in self.weights.items()}

    @cached_property
    def _slice(self) -> int:
        return max(256, CELLS_AT_ONCE // max(len(matrix) for matrix in self.weights.values()))


@dataclass(frozen=True)
class Scorer:
    columns: list[Column]
    named: bool  # False when fitted on an array, whose columns count by position
    encoding: Encoding
    members: list[Member]
    activation: str
    gamma: float  # of the focal loss that the members were trained with
    calibration: Calibration  # of each member
    blend: Calibration | None  # of their mean
    common: int  # the largest class
    cascade: float  # the chance of any other class below which the first member's score stands
    history: HistoryPlan | None = None  # what gives the history columns, which are among `columns`

    @cached_property
    def inputs(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "ignored"]

    @property
    def tagged(self) -> bool:
        return self.calibration.tag_slopes is not None

    def predict_proba(self, typed: Batch) -> np.ndarray:
        """A (rows, classes) array, for any number of typed rows."""
        rows = typed.height
        if rows == 0:
            return np.zeros((0, len(self.calibration.bias)))
        if rows == 1:
            return self.probabilities(NUMPY, typed)
        # Texts count by their lengths, since their tokens take most of the memory.
        lengths = sum((NUMPY.lengths(typed[name]) for name in self.encoding.texts), np.zeros(rows, np.int64))
        if len(cuts := spans(np.maximum(lengths, SPAN_CHARACTERS // SPAN), SPAN_CHARACTERS)) == 1:
            with one_blas_thread():  # Or the last digits would depend on the number of cores.
                return self.probabilities(NUMPY, typed)
        return np.concatenate(in_threads(lambda span: self.probabilities(NUMPY, typed.take(span)), cuts))

    def probabilities(self, backend: Backend, typed: Batch) -> Tensor:
        passages, rows = split_rows(backend, typed, self.encoding.passages)
        probabilities = self._cascade(backend, passages)
        if rows is None:
            return probabilities
        return pooled(backend, probabilities, rows, rows[-1] + 1, None if self.tagged else self.common)

    def _cascade(self, backend: Backend, typed: Batch) -> Tensor:
        """The first member settles the rows that are plainly common, and the rest go to all members."""
        xp, encoded = backend.xp, self.encoding.encode(backend, typed)
        first = self.member_probabilities(backend, self.members[0], encoded)
        if self.blend is None:
            return first
        if self.tagged:
            return self._blended(backend, encoded, first, xp.ones_like(first))
        # The hand-over is gradual, so that a rounding difference never makes a score jump.
        escalation = (1 - first[:, self.common : self.common + 1]) / self.cascade - 1
        if backend is NUMPY and not (escalated := escalation[:, 0] > 0).all():
            if len(rows := np.flatnonzero(escalated)):
                first[rows] = self._blended(backend, encoded.take(rows), first[rows], escalation[rows])
            return first
        return self._blended(backend, encoded, first, xp.maximum(escalation, 0.0))

    def member_probabilities(self, backend: Backend, member: Member, encoded: Encoded) -> Tensor:
        logits = member.logits(backend, member.inputs(backend, encoded), self.activation)
        return self.calibration(backend.xp, undo_focus(backend.xp, logits, self.gamma))

    def _blended(self, backend: Backend, encoded: Encoded, first: Tensor, escalation: Tensor) -> Tensor:
        assert self.blend is not None
        xp = backend.xp
        total = sum((self.member_probabilities(backend, member, encoded) for member in self.members[1:]), first)
        return first + xp.minimum(escalation, 1.0) * (self.blend.of_mean(xp, total, len(self.members)) - first)
