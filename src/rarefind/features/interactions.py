"""Interaction selection: the pairs of columns that explain the residuals of an additive model of single columns."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import erfc, isqrt, prod

import numpy as np

from rarefind.arrays import draw
from rarefind.features import relations
from rarefind.features.relations import Relation
from rarefind.features.target_encoding import cell_keys
from rarefind.recipe import Features

BINS = 16
MOST_CELLS = 65_521
# Candidates times rows: bounds the time on a wide table, where only the strongest columns are paired.
BUDGET = 24_000_000
L2 = 2.0
# Standard deviations of agreement that are put down to chance.
SIGNIFICANCE = 2.0
STRONG_GAIN = 8.0
FEWEST_NUMBERS = 16

Cross = tuple[int, ...]


class AdditiveModel:
    """One-vs-rest logistic models that are sums of look-up tables, boosted by Newton steps."""

    def __init__(self, targets: np.ndarray, weight: np.ndarray) -> None:
        self._targets, self._weight = targets, weight
        prior = ((targets @ weight + 0.5) / (weight.sum() + 1))[:, None]
        self._logits = np.log(prior / (1 - prior)) + np.zeros_like(weight)
        self._refresh()

    def _refresh(self) -> None:
        probability = 1 / (1 + np.exp(-self._logits))
        self._residual = (self._targets - probability) * self._weight
        self._curvature = probability * (1 - probability) * self._weight
        self._squares = self._residual**2

    def boost(self, cells: np.ndarray, rate: float) -> None:
        for logits, residual, curvature in zip(self._logits, self._residual, self._curvature, strict=True):
            step = np.bincount(cells, residual) / (np.bincount(cells, curvature) + L2)
            logits += rate * np.clip(step, -3, 3)[cells]
        self._refresh()

    def gain(self, cells: np.ndarray) -> float:
        """A score test of a table of these cells, less what chance would give: above 0, the table adds something."""
        agreement = variance = 0.0
        for residual, curvature, squares in zip(self._residual, self._curvature, self._squares, strict=True):
            information, self_terms = np.bincount(cells, curvature), np.bincount(cells, squares)
            terms = (np.bincount(cells, residual) ** 2 - self_terms) / (information + L2)
            agreement += terms.sum()
            variance += 2 * np.square(information / (information + L2)).sum()
        return agreement - SIGNIFICANCE * variance**0.5


def binned(values: np.ndarray, sample_rows: np.ndarray) -> np.ndarray:
    """Bins at the quantiles of the sampled rows, with one apart for exactly zero and one for missing."""
    sample = np.sort(values[sample_rows])
    sample = sample[: np.searchsorted(sample, np.nan)]
    edges = sample[np.arange(1, BINS) * len(sample) // BINS] if len(sample) else sample
    cells = (values > edges[:, None]).view(np.uint8).sum(0, np.uint8).astype(np.intp)
    cells[values == 0] = BINS
    cells[np.isnan(values)] = BINS + 1
    return cells


@dataclass(frozen=True)
class Interactions:
    relations: list[Relation]
    crosses: list[Cross]
    strength: np.ndarray  # each number's own gain


def select_interactions(
    numbers: np.ndarray,
    slots: Sequence[np.ndarray],
    sizes: Sequence[int],
    many_valued: Sequence[int],
    targets: np.ndarray,
    weight: np.ndarray,
    settings: Features,
) -> Interactions:
    """`numbers` is (numbers, rows) and `targets` is (classes, rows)."""
    # Bins are cut on rows rich in the rare classes, so that they are fine where those lie.
    shares = targets.mean(1) + 1e-9
    rarity = np.where(targets.any(0), (1 / shares) @ targets, 1 / max(1e-9, 1 - shares.sum()))
    sample_rows = draw(np.random.default_rng(0), rarity, 1024)

    def cells(candidate: tuple) -> np.ndarray:
        if candidate[0] in relations.OPERATIONS:
            operation, left, right = candidate
            return binned(relations.combine(np, operation, numbers[left], numbers[right]), sample_rows)
        return cell_keys([slots[c] for c in candidate], [sizes[c] for c in candidate]) % MOST_CELLS

    model = AdditiveModel(targets, weight)
    columns = [*(binned(values, sample_rows) for values in numbers), *slots]
    strength = np.array([model.gain(column) for column in columns])
    for rate in (0.5, 0.7):
        for column in np.argsort(-strength, kind="stable"):
            model.boost(columns[column], rate)

    def strongest(gains: np.ndarray, candidates_per_pair: int) -> list[int]:
        most = isqrt(2 * BUDGET // (targets.size * candidates_per_pair))
        return np.argsort(-gains, kind="stable")[:most].tolist()

    categories = strongest(strength[len(numbers) :], 2) if settings.crosses else []
    pool: list[tuple] = list(combinations(sorted(categories), 2))
    pool += relations.candidates(strongest(strength[: len(numbers)], 3)) if settings.relations else []
    offered = set(pool)
    queue = [(-model.gain(cells(candidate)), place, candidate) for place, candidate in enumerate(pool)]
    heapq.heapify(queue)

    found = Interactions([], [], strength[: len(numbers)])
    # Lazy greedy choice: taking one candidate mostly lowers the others' gains, so only the leader's is renewed.
    while queue and queue[0][0] < 0:
        _, place, candidate = heapq.heappop(queue)
        is_relation = candidate[0] in relations.OPERATIONS
        chosen: list = found.relations if is_relation else found.crosses
        if len(chosen) >= (settings.relations if is_relation else settings.crosses):
            continue
        candidate_cells = cells(candidate)
        gain = model.gain(candidate_cells)
        if gain <= 0 or (queue and gain < -queue[0][0]):
            heapq.heappush(queue, (-gain, place, candidate))
            continue
        chosen.append(candidate)
        model.boost(candidate_cells, 0.7)
        if not is_relation and len(candidate) == 2:
            for triple in sorted({tuple(sorted({*candidate, third})) for third in categories} - offered):
                offered.add(triple)
                if prod(sizes[c] for c in triple) < 2**62:
                    heapq.heappush(queue, (-model.gain(cells(triple)), len(offered), triple))

    # A pair of many-valued categories has too few rows per cell to pass the test, yet many such pairs add up.
    for pair in combinations([c for c in categories if c in many_valued], 2):
        if len(found.crosses) >= settings.crosses:
            break
        if (pair := (min(pair), max(pair))) not in found.crosses and _cells_repeat(cells(pair)):
            found.crosses.append(pair)
    return found


def select_numbers(numbers: np.ndarray, targets: np.ndarray, weight: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Of a wide table, the numbers with any sign of mattering. A network would memorise the rest.

    A faint, steady slope is lost among the bins of `strength`, so it has a test of its own.
    """
    residual = (targets - np.average(targets, 1, weight, keepdims=True)) * weight
    sample = np.sort(np.nan_to_num(numbers[:, :: 1 + numbers.shape[1] // 1024]))
    low, high = (sample[:, [int(share * (sample.shape[1] - 1))]] for share in (0.02, 0.98))
    clipped = np.clip(np.nan_to_num(numbers), low, high)
    clipped -= clipped.mean(1, keepdims=True)
    slope = np.abs(clipped @ residual.T) / np.sqrt(clipped**2 @ residual.T**2 + 1e-300)
    # How far past chance a slope must be depends on how many pass: where most do, even faint ones are real.
    best = slope.max(1)
    threshold = next((z for z in (1.0, 1.5, 2.0, 2.5) if (best > z).mean() > 2 * len(targets) * erfc(z / 2**0.5)), 3.0)
    selected = (best > threshold) | (strength > STRONG_GAIN)
    selected[np.argsort(-strength, kind="stable")[:FEWEST_NUMBERS]] = True
    return np.flatnonzero(selected)


def _cells_repeat(cells: np.ndarray) -> bool:
    """Whether many rows share their cell, beyond what folding the cells into a table does by chance."""
    return (np.bincount(cells)[cells] > 1).mean() > 0.1 + len(cells) / MOST_CELLS
