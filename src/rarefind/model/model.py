"""Everything needed to score a row. It is plain data, and scoring changes none of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor
from rarefind.data.labels import Labels
from rarefind.data.schema import Column
from rarefind.decide.calibration import Calibration, undo_focus
from rarefind.decide.costs import PooledCosts
from rarefind.decide.goal import Goal
from rarefind.decide.rule import Rule
from rarefind.features.backend import NUMPY, Backend
from rarefind.features.columns import Encoded, Encoding, Typed, take
from rarefind.features.signals import Signals
from rarefind.metrics.scores import Scored
from rarefind.nn.network import Inputs, score
from rarefind.parallel import in_threads, one_blas_thread
from rarefind.recipe import Recipe

# Rows are encoded in spans, and go through a network in slices small enough to stay in the processor's cache.
SPAN = 16_384
CELLS_AT_ONCE = 1 << 17
FEW_ROWS = 32


@dataclass(frozen=True)
class Member:
    signals: Signals
    weights: dict[str, Stored]

    def inputs(self, backend: Backend, encoded: Encoded) -> Inputs:
        return Inputs(*self.signals.apply(backend, encoded), encoded.tokens, encoded.embeddings)

    def logits(self, backend: Backend, inputs: Inputs, activation: str) -> Tensor:
        if backend is NUMPY and len(inputs.signals) <= FEW_ROWS:
            return score(backend, self._precise_weights, inputs, activation)
        if backend is not NUMPY or inputs.tokens or len(inputs.signals) <= self._slice:
            return backend.xp.astype(score(backend, self.weights, inputs, activation), backend.xp.float64)
        cuts = range(self._slice, len(inputs.signals), self._slice)
        slices = zip(np.split(inputs.signals, cuts), np.split(inputs.flags, cuts), strict=True)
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
class Model:
    target: str
    labels: Labels
    rare: list[int]  # the classes sought: with two classes the positive one, or else all but the largest
    columns: list[Column]
    recipe: Recipe
    encoding: Encoding
    members: list[Member]
    calibration: Calibration  # of each member
    blend: Calibration | None  # of their mean
    shares: list[float]  # the classes' true mix
    goal: Goal
    rule: Rule
    held_out: Scored  # a thinned copy of the tuning rows' scores, to choose another threshold on
    costs: PooledCosts = PooledCosts([], {})  # of a miss, by each column that could be named as the cost
    typical: dict[str, list[Any]] = field(default_factory=dict)  # stand-in values per column, for explanations
    fingerprints: Stored | None = None  # of some training rows, to notice them in a test file
    named: bool = True  # False when fitted on an array, whose columns count by position
    summary: dict[str, Any] = field(default_factory=dict)  # of training, for the report
    profile: dict[str, Any] = field(default_factory=dict)  # of the training rows, for drift

    @cached_property
    def inputs(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "ignored"]

    @property
    def threshold(self) -> float | dict[str, float]:
        """The positive class's with two classes, or else one per label."""
        if self.rule.positive is not None:
            return self.rule.thresholds[self.rule.positive]
        return {str(label): bar for label, bar in zip(self.labels.values, self.rule.thresholds, strict=True)}

    def predict_proba(self, typed: Typed) -> np.ndarray:
        """A (rows, classes) array, for any number of typed rows."""
        rows = len(typed[self.inputs[0].name])
        if rows == 0:
            return np.zeros((0, len(self.shares)))
        if rows == 1:
            return self.probabilities(NUMPY, typed)
        if rows <= SPAN:
            with one_blas_thread():  # Or the last digits would depend on the number of cores.
                return self.probabilities(NUMPY, typed)
        spans = [take(typed, slice(start, start + SPAN)) for start in range(0, rows, SPAN)]
        return np.concatenate(in_threads(lambda span: self.probabilities(NUMPY, span), spans))

    def probabilities(self, backend: Backend, typed: Typed) -> Tensor:
        """Most rows are plainly common, and the first member's word is enough for them. The rest go to all members."""
        xp, encoded = backend.xp, self.encoding.encode(backend, typed)
        first = self.member_probabilities(backend, self.members[0], encoded)
        if self.blend is None:
            return first
        # The hand-over is gradual, so that a rounding difference never makes a score jump.
        doubt = (1 - first[:, self._common : self._common + 1]) / self._plainly_common - 1
        if backend is NUMPY and not (doubtful := doubt[:, 0] > 0).all():
            if len(rows := np.flatnonzero(doubtful)):
                first[rows] = self._blended(backend, encoded.take(rows), first[rows], doubt[rows])
            return first
        return self._blended(backend, encoded, first, xp.maximum(doubt, 0.0))

    def member_probabilities(self, backend: Backend, member: Member, encoded: Encoded) -> Tensor:
        logits = member.logits(backend, member.inputs(backend, encoded), self.recipe.activation)
        return self.calibration(backend.xp, undo_focus(backend.xp, logits, self.recipe.loss.gamma))

    def _blended(self, backend: Backend, encoded: Encoded, first: Tensor, doubt: Tensor) -> Tensor:
        assert self.blend is not None
        xp = backend.xp
        total = sum((self.member_probabilities(backend, member, encoded) for member in self.members[1:]), first)
        return first + xp.minimum(doubt, 1.0) * (self.blend(xp, xp.log(total + 1e-300)) - first)

    @cached_property
    def _common(self) -> int:
        return int(np.argmax(self.shares))

    @cached_property
    def _plainly_common(self) -> float:
        """Rows under a twentieth of the rarest class's rate hold few of its rows, and rank last anyway."""
        return max(min(self.shares), 1e-12) / 20

    def with_rule(self, goal: Goal, rule: Rule) -> "Model":
        return replace(self, goal=goal, rule=rule)
