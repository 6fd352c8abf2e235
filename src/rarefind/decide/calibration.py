"""Probabilities that are true at the file's own class mix, whatever the loss or the sampling."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor, log_softmax

# Above zero, so that calibration never erases or reverses a ranking.
LEAST_SLOPE = 0.02
CELLS_AT_ONCE = 1 << 19


def undo_focus(xp: Any, logits: Tensor, gamma: float) -> Tensor:
    """Logits of the class mix at which focal loss is least for this output.

    That mix is proportional to 1 / D(q), where D(v) = (1 - v)^γ / v - γ (1 - v)^(γ-1) ln v. Written as
    ln v - γ ln(1 - v) - ln(1 - γ v ln(v) / (1 - v)), no term overflows.
    """
    if not gamma:
        return logits
    log_q = log_softmax(xp, logits)
    q = xp.exp(log_q)
    # Near q = 1, 1 - q is lost to rounding; the sum of the other classes is not.
    top = xp.max(log_q, axis=-1, keepdims=True)
    sure = q > 0.9
    others = xp.sum(xp.where(log_q == top, 0.0, q), axis=-1, keepdims=True)
    rest = xp.where(sure, others, 1 - q) + 1e-300
    bend = xp.where(rest < 1e-6, 1.0, -q * log_q / rest)
    return log_q - gamma * xp.log(rest) - xp.log(1 + gamma * bend)


@dataclass(frozen=True)
class Calibration:
    slope: float
    bias: Stored
    tag_slopes: Stored | None = None  # set if the logits are of tags, each with a probability of its own

    def __call__(self, xp: Any, logits: Tensor) -> Tensor:
        """Probabilities."""
        if self.tag_slopes is not None:
            return 1 / (1 + xp.exp(xp.minimum(-(xp.asarray(self.tag_slopes) * logits + xp.asarray(self.bias)), 700.0)))
        scaled = self.slope * logits + xp.asarray(self.bias)
        odds = xp.exp(scaled - xp.max(scaled, axis=-1, keepdims=True))
        return odds / xp.sum(odds, axis=-1, keepdims=True)

    def of_mean(self, xp: Any, total: Tensor, members: int) -> Tensor:
        """Calibrated probabilities, from the sum of so many members' own."""
        logits = xp.log(total + 1e-300)
        return self(xp, logits if self.tag_slopes is None else logits - xp.log(xp.maximum(members - total, 1e-15)))


def by_tag(binaries: Iterable[Calibration]) -> Calibration:
    """From a calibration of two classes for each tag."""
    slopes, biases = np.array([(binary.slope, binary.bias[1] - binary.bias[0]) for binary in binaries]).T
    return Calibration(1.0, biases, slopes)


def fit_tag_calibration(logits: np.ndarray, tags: np.ndarray, weight: np.ndarray) -> Calibration:
    pairs = zip(logits.T, tags.T.astype(int), strict=True)
    return by_tag(
        fit_calibration(np.c_[np.zeros(len(odds)), odds], truth, weight, np.zeros(2)) for odds, truth in pairs
    )


def fit_calibration(logits: np.ndarray, truth: np.ndarray, weight: np.ndarray, start: np.ndarray) -> Calibration:
    """The slope and bias of least log loss, by Newton's method, with a weak ridge towards slope 1 and bias `start`.

    `truth` is each row's class, or its probability for each class. A class with no rows keeps its bias.
    """
    classes = logits.shape[1]
    if not len(logits):
        return Calibration(1.0, start)
    weight = weight / min(1, weight.mean())
    totals = np.bincount(truth, weight, classes) if truth.ndim == 1 else weight @ truth
    # Logits are centred on the class shares, so that a lower slope shrinks scores towards those at the same bias.
    pivot = np.log(np.where(totals > 0, totals, weight.min()))
    ridge = np.r_[2.0, np.where(totals > 0, 0.02, 1e12)]
    prior = np.r_[1.0, np.zeros(classes)]
    size = 1 + CELLS_AT_ONCE // classes
    blocks = [slice(at, at + size) for at in range(0, len(logits), size)]

    def expansion(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The cost, its gradient and its Hessian."""
        value, gradient, hessian = ridge @ (point - prior) ** 2 / 2, ridge * (point - prior), np.diag(ridge)
        confused = np.zeros((classes, classes), np.float32)
        for rows in blocks:
            evidence, w = np.add(logits[rows].T, (start - pivot)[:, None], order="C"), weight[rows]  # (classes, rows)
            scaled = point[0] * evidence + (pivot + point[1:])[:, None]
            scaled -= scaled.max(0)
            p = np.exp(scaled)
            p /= (sums := p.sum(0))
            targets = truth[rows] == np.arange(classes)[:, None] if truth.ndim == 1 else truth[rows].T
            evidence -= np.einsum("kn,kn->n", p, evidence)
            error, moment = p - targets, p * evidence
            value += w @ (np.log(sums) - np.einsum("kn,kn->n", targets, scaled))
            gradient += np.r_[np.einsum("kn,kn->n", error, evidence) @ w, error @ w]
            hessian[0] += np.r_[np.einsum("kn,kn->n", moment, evidence) @ w, moment @ w]
            root = (p * np.sqrt(w) + 1e-15).astype(np.float32)  # Products that underflow are very slow.
            confused += root @ root.T
        # As a Laplacian, which no rounding can make indefinite.
        np.fill_diagonal(confused, 0)
        hessian[1:, 1:] += np.diag(confused.sum(0, float)) - confused
        hessian[1:, 0] = hessian[0, 1:]
        return value, gradient, hessian

    point = prior
    least, gradient, hessian = expansion(point)
    for _ in range(40):
        if point[0] <= LEAST_SLOPE and gradient[0] > 0:
            hessian[0, 0] = 1e30
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 2.5e-6 * classes**2:  # Chance alone gains about 1 for each class.
            break
        for step_size in 0.5 ** np.arange(20):
            trial = point - step_size * step
            trial[0] = max(trial[0], LEAST_SLOPE)
            if (found := expansion(trial))[0] < least:
                point, (least, gradient, hessian) = trial, found
                break
        else:
            break
    return Calibration(float(point[0]), point[0] * (start - pivot) + pivot + point[1:])


def match_members(members: np.ndarray, weight: np.ndarray) -> Calibration:
    """A calibration of the ensemble's mean that spreads its scores as widely as a member's, on the same rows.

    Averaging pulls scores towards the middle, so a threshold set on members' held-out scores would raise fewer
    alerts than reported. `members` is (members, rows, classes).
    """
    mean = members.mean(0)
    matched = np.zeros_like(mean)
    for k in range(mean.shape[1]):
        order = np.argsort(mean[:, k])
        ranks = np.cumsum(weight[order]) - weight[order] / 2
        for scores in members[:, :, k]:
            member_order = np.argsort(scores)
            member_ranks = np.cumsum(weight[member_order]) - weight[member_order] / 2
            matched[order, k] += np.interp(ranks, member_ranks, scores[member_order])
    matched /= matched.sum(1, keepdims=True)
    return fit_calibration(np.log(mean + 1e-300), matched, weight, np.zeros(mean.shape[1]))
