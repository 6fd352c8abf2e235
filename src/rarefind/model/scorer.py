"""From typed rows to probabilities. A scorer is plain data, and scoring changes none of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor, for_row_sums
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.decide.calibration import Calibration, undo_focus
from rarefind.features.backend import NUMPY, Backend
from rarefind.features.dates import PARTS
from rarefind.features.encoding import Encoded, Encoding
from rarefind.features.numeric import NumericFeatures
from rarefind.features.passages import pooled, split_rows
from rarefind.features.tokens import spans
from rarefind.history.plan import HistoryPlan
from rarefind.model.stack import Stack
from rarefind.network import Inputs, score
from rarefind.parallel import in_threads, one_blas_thread

# Rows are encoded in spans, and go through a network in slices small enough to stay in the processor's cache.
SPAN = 16_384
SPAN_CHARACTERS = 128 * SPAN
CELLS_AT_ONCE = 1 << 17
FEW_ROWS = 32  # So many go through all the members at once.


@dataclass(frozen=True)
class Member:
    numeric: NumericFeatures
    weights: dict[str, Stored]

    def inputs(self, backend: Backend, encoded: Encoded) -> Inputs:
        return Inputs(*self.numeric.apply(backend, encoded), encoded.tokens, encoded.embeddings)

    def logits(self, backend: Backend, inputs: Inputs, activation: str) -> Tensor:
        if backend is not NUMPY:
            return backend.xp.astype(score(backend, self.weights, inputs, activation), backend.xp.float64)
        slices = [inputs]
        if not inputs.tokens:
            cuts = range(self._slice, len(inputs.numeric), self._slice)
            pairs = zip(np.split(inputs.numeric, cuts), np.split(inputs.flags, cuts), strict=True)
            slices = [Inputs(*pair, (), None) for pair in pairs]
        return for_row_sums(np.concatenate([score(backend, self.weights, rows, activation) for rows in slices]))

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

    @cached_property
    def unread(self) -> set[str]:
        """The numbers and categories of a wide table that no member chose, and that so cannot move a score."""
        encoding = self.encoding
        # Whose each flag is: a number's, by its place, or a category's, counted on from the last number.
        width = self._numbers
        sizes = [len(category.flagged) for category in encoding.categories]
        owners = np.r_[encoding.gaps, np.repeat(width + np.arange(len(sizes)), sizes)].astype(int)
        is_read = np.zeros(width + len(sizes), bool)
        for own in (member.numeric for member in self.members):
            is_read[slice(width) if own.numbers is None else own.numbers] = True
            is_read[owners if own.flags is None else owners[own.flags]] = True
            is_read[[number for pairs in own.relations.pairs.values() for number in pairs.ravel()]] = True
            is_read[[width + category for table in own.target_encodings for category in table.categories]] = True
            is_read[[at for one in own.deviations for at in (*one.quantity.numbers, width + one.category)]] = True
        names = {category.column: width + place for place, category in enumerate(encoding.categories)}
        names |= {name: place for place, name in enumerate(encoding.numbers)}
        return {name for name, place in names.items() if not is_read[place]}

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
        least = max(SPAN_CHARACTERS // SPAN, 2 * len(self.calibration.bias))  # And any row counts by its classes.
        if len(cuts := spans(np.maximum(lengths, least), SPAN_CHARACTERS)) == 1:
            with one_blas_thread():  # Or the last digits would depend on the number of cores.
                return self.probabilities(NUMPY, typed)
        return np.concatenate(in_threads(lambda span: self.probabilities(NUMPY, typed.take(span)), cuts))

    def probabilities(self, backend: Backend, typed: Batch) -> Tensor:
        passages, rows = split_rows(backend, typed, self.encoding.passages)
        probabilities = self._cascade(backend, self.encoding.encode(backend, passages))
        if rows is None:
            return probabilities
        return pooled(backend, probabilities, rows, rows[-1] + 1, None if self.tagged else self.common)

    def _cascade(self, backend: Backend, encoded: Encoded) -> Tensor:
        """The first member settles the rows that are plainly common, and the rest go to all members."""
        xp = backend.xp
        if backend is NUMPY and len(encoded.numbers) <= FEW_ROWS:
            each = self._calibrated(xp, self._stack.logits(encoded, self.activation))
            return self._blended(xp, each[0], xp.sum(each, axis=0))
        first = self.member_probabilities(backend, self.members[0], encoded)
        if self.blend is None:
            return first

        def with_the_rest(first: Tensor, encoded: Encoded) -> Tensor:
            others = (self.member_probabilities(backend, member, encoded) for member in self.members[1:])
            return self._blended(xp, first, sum(others, first))

        if backend is not NUMPY or self.tagged or (escalated := self._escalation(first)[:, 0] > 0).all():
            return with_the_rest(first, encoded)
        if len(rows := np.flatnonzero(escalated)):
            picked = encoded.take(rows)
            first[rows] = with_the_rest(first[rows], picked) if len(rows) > FEW_ROWS else self._cascade(backend, picked)
        return first

    def member_probabilities(self, backend: Backend, member: Member, encoded: Encoded) -> Tensor:
        return self._calibrated(backend.xp, member.logits(backend, member.inputs(backend, encoded), self.activation))

    def _calibrated(self, xp: Any, logits: Tensor) -> Tensor:
        return self.calibration(xp, undo_focus(xp, logits, self.gamma))

    def _escalation(self, first: Tensor) -> Tensor:
        """The hand-over is gradual, from 0 to 1, so that a rounding difference never makes a score jump."""
        return (1 - first[:, self.common : self.common + 1]) / self.cascade - 1

    def _blended(self, xp: Any, first: Tensor, total: Tensor) -> Tensor:
        if self.blend is None:
            return first
        share = 1.0 if self.tagged else xp.minimum(xp.maximum(self._escalation(first), 0.0), 1.0)
        return first + share * (self.blend.of_mean(xp, total, len(self.members)) - first)

    @cached_property
    def _stack(self) -> Stack:
        encoding, members = self.encoding, self.members
        numbers = self._numbers
        flags = len(encoding.gaps) + sum(len(category.flagged) for category in encoding.categories)
        return Stack([member.numeric for member in members], [member.weights for member in members], numbers, flags)

    @property
    def _numbers(self) -> int:
        return len(self.encoding.numbers) + PARTS * len(self.encoding.dates)
