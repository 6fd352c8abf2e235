"""Interaction selection: the combinations of columns that explain the residuals of an additive model."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from math import isqrt, prod
from operator import itemgetter

import numpy as np

from rarefind.arrays import draw
from rarefind.features import deviations, relations
from rarefind.features.additive import AdditiveModel, Residuals, binned
from rarefind.features.deviations import Deviation, Quantity
from rarefind.features.relations import Relation
from rarefind.features.target_encoding import cell_keys
from rarefind.recipe import Features

MOST_CELLS = 65_521
# Candidates times rows times targets, for each round of tests. On a wide table only the strongest columns are paired.
BUDGET = 2_000_000
SCREENING_ROWS = 256
CELLS_AT_ONCE = 1 << 16
MOST_CATEGORIES = 32
MOST_IN_TRIPLES = 10
MOST_IN_DEVIATIONS = 16
FEW_VALUES = 8  # of a category. The network learns the usual levels of so few from their flags.

Cross = tuple[int, ...]
Candidate = tuple[str, tuple]  # its field of `Interactions`, and what it is made of


@dataclass(frozen=True)
class Interactions:
    relations: list[Relation]
    crosses: list[Cross]
    deviations: list[tuple[int, Quantity]]
    strength: np.ndarray  # each number's own gain, then each category's


def select_interactions(
    numbers: np.ndarray,
    first_date: int,
    slots: Sequence[np.ndarray],
    sizes: Sequence[int],
    many_valued: Sequence[int],
    targets: np.ndarray,
    weight: np.ndarray,
    settings: Features,
) -> Interactions:
    """`numbers` is (numbers, rows), with the dates' parts from `first_date` on, and `targets` is (classes, rows)."""
    # Bins are cut on rows rich in the rare classes, so that they are fine where those lie.
    shares = targets.mean(1) + 1e-9
    rarity = np.where(targets.any(0), (1 / shares) @ targets, 1 / max(1e-9, 1 - shares.sum()))
    guide = draw(np.random.default_rng(0), rarity, 1024)

    model, columns = AdditiveModel(targets, weight), [*binned(numbers, guide), *slots]
    strength = _in_blocks(model.residuals, len(numbers), lambda block: np.array(columns[: len(numbers)][block]))
    strength = np.r_[strength, *(model.residuals.gains(column[None]) for column in slots)]
    ranked = np.argsort(-strength, kind="stable").tolist()
    paired = [c for c in ranked if c < len(numbers)][: isqrt(2 * BUDGET // (3 * SCREENING_ROWS * len(targets)))]
    categories = [c - len(numbers) for c in ranked if c >= len(numbers)][:MOST_CATEGORIES]
    modelled = {*paired, *(len(numbers) + c for c in categories)}
    for rate in (0.5, 0.7):
        for column in filter(modelled.__contains__, ranked):
            model.boost(columns[column], rate)

    def cells(kind: str, parts: tuple) -> np.ndarray:
        if kind == "crosses":
            return cell_keys([slots[c] for c in parts], [sizes[c] for c in parts]) % MOST_CELLS
        if kind == "relations":
            return binned(_related(numbers, [parts]), guide)[0]
        category, quantity = parts
        return binned(Deviation.fit(category, quantity, numbers.T, slots[category], sizes[category])[1][None], guide)[0]

    queue: list[tuple[float, int, Candidate]] = []
    offered: set[Candidate] = set()
    limits = {"relations": settings.relations, "crosses": settings.crosses, "deviations": settings.relations // 2}

    def offer(kind: str, parts: tuple, gain: float | None = None) -> None:
        if limits[kind] and (kind, parts) not in offered:
            offered.add((kind, parts))
            gain = model.residuals.gains(cells(kind, parts)[None])[0] if gain is None else gain
            heapq.heappush(queue, (-gain, len(offered), (kind, parts)))

    for relation, gain in _screened(numbers, paired if settings.relations else [], model.residuals, guide):
        offer("relations", relation, gain)
    for pair in combinations(sorted(categories[: max(MOST_IN_TRIPLES, isqrt(2 * BUDGET // targets.size))]), 2):
        offer("crosses", pair)
    if limits["deviations"]:
        numerous = [c for c in categories if sizes[c] > FEW_VALUES]
        # A date against its category's median would look at later rows, and every new row lies beyond that median.
        measured = [number for number in paired if number < first_date][:MOST_IN_DEVIATIONS]
        for pair in deviations.candidates(numbers.T, slots, measured, numerous):
            offer("deviations", pair)

    found = Interactions([], [], [], strength)
    # Lazy greedy choice: taking one candidate mostly lowers the others' gains, so only the leader's is renewed.
    while queue and queue[0][0] < 0:
        _, place, (kind, parts) = heapq.heappop(queue)
        if len(chosen := getattr(found, kind)) >= limits[kind]:
            continue
        [gain] = model.residuals.gains((own_cells := cells(kind, parts))[None])
        if gain <= 0 or (queue and gain < -queue[0][0]):
            heapq.heappush(queue, (-gain, place, (kind, parts)))
            continue
        chosen.append(parts)
        model.boost(own_cells, 0.7)
        if kind == "crosses" and len(parts) == 2 and len(chosen) < settings.crosses:
            for triple in (tuple(sorted({*parts, third})) for third in categories[:MOST_IN_TRIPLES]):
                if prod(sizes[c] for c in triple) < 2**62:
                    offer(kind, triple)

    # A pair of many-valued categories has too few rows per cell to pass the test, yet many such pairs add up.
    for pair in combinations([c for c in categories if c in many_valued], 2):
        if len(found.crosses) >= settings.crosses:
            break
        if (pair := (min(pair), max(pair))) not in found.crosses and _cells_repeat(cells("crosses", pair)):
            found.crosses.append(pair)
    return found


def _screened(
    numbers: np.ndarray, paired: list[int], residuals: Residuals, guide: np.ndarray
) -> list[tuple[Relation, float]]:
    """Relations with their gains. Of more than the budget allows, only those that lead on a few telling rows."""
    pool, most = relations.candidates(paired), max(1, BUDGET // 4 // residuals.residual.size)

    def gains(numbers: np.ndarray, residuals: Residuals, guide: np.ndarray) -> np.ndarray:
        return _in_blocks(residuals, len(pool), lambda block: binned(_related(numbers, pool[block]), guide))

    if len(pool) > most:
        rows, sampled = residuals.sample(BUDGET // (len(pool) * len(residuals.residual)))
        rough = gains(numbers.take(rows, 1), sampled, np.arange(0, len(rows), 1 + len(rows) // 128))
        pool = [pool[place] for place in np.sort(np.argsort(-rough, kind="stable")[: max(most, 24)])]
    return list(zip(pool, gains(numbers, residuals, guide), strict=True))


def _in_blocks(residuals: Residuals, count: int, cells: Callable[[slice], np.ndarray]) -> np.ndarray:
    """The gains of many tables, as many at a time as stay in the processor's cache."""
    step = 1 + CELLS_AT_ONCE // residuals.residual.shape[1]
    return np.r_[[], *(residuals.gains(cells(slice(start, start + step))) for start in range(0, count, step))]


def _related(numbers: np.ndarray, pool: list[Relation]) -> np.ndarray:
    """(relations, rows)."""
    pairs = ((operation, np.array([pair for _, *pair in run]).T) for operation, run in groupby(pool, itemgetter(0)))
    return np.concatenate([relations.combine(np, operation, *numbers[sides]) for operation, sides in pairs])


def _cells_repeat(cells: np.ndarray) -> bool:
    """Whether many rows share their cell, beyond what folding the cells into a table does by chance."""
    return (np.bincount(cells)[cells] > 1).mean() > 0.1 + len(cells) / MOST_CELLS
