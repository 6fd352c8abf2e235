"""One member's view of the table. It is learned from labels, and so from that member's training rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor, balanced, thin
from rarefind.features.backend import Backend
from rarefind.features.columns import Encoded, Encoding
from rarefind.features.ramps import place_ramps
from rarefind.features.rates import Cross
from rarefind.features.relations import Relations
from rarefind.features.screening import Screened, screen
from rarefind.recipe import Features

SCREENING_ROWS = 20_000
MOST_TARGETS = 8
MOST_RAMPS = 1200
LARGEST_SIGNAL = 1e15


@dataclass(frozen=True)
class Lesson:
    """What a member may learn from, for each of its training rows."""

    y: np.ndarray
    weight: np.ndarray
    count: np.ndarray
    inner_fold: np.ndarray  # rates for a row leave out its whole fold, and so its copies and its group


@dataclass(frozen=True)
class Signals:
    """The numbers that the network reads: columns, relations and rates, centred in float64 and then narrowed."""

    relations: Relations
    crosses: list[Cross]
    centre: Stored
    scale: Stored

    def apply(self, backend: Backend, encoded: Encoded, rates: list[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """Signals and flags, both float32. A missing signal sits at the centre."""
        xp = backend.xp
        rates = [cross.apply(backend, encoded.slots) for cross in self.crosses] if rates is None else rates
        raw, flags = _raw(xp, encoded, self.relations, rates)
        centred = (raw - xp.asarray(self.centre)) * xp.asarray(self.scale)
        bounded = xp.minimum(xp.maximum(xp.where(xp.isnan(centred), 0.0, centred), -LARGEST_SIGNAL), LARGEST_SIGNAL)
        return xp.astype(bounded, xp.float32), xp.astype(flags, xp.float32)


def _raw(xp: Any, encoded: Encoded, relations: Relations, rates: list[Tensor]) -> tuple[Tensor, Tensor]:
    values, zeros = relations.apply(xp, encoded.numbers)
    blocks = [encoded.numbers, *values, *(xp.astype(block, xp.float64) for block in rates)]
    return xp.concat(blocks, axis=1), xp.concat([encoded.flags, *zeros], axis=1)


@dataclass(frozen=True)
class Learned:
    signals: Signals
    values: np.ndarray  # of the training rows, with cross-fitted rates
    flags: np.ndarray
    ramps: np.ndarray | None  # (2, ramps, signals): where each starts and ends


def learn_signals(
    encoding: Encoding, encoded: Encoded, lesson: Lesson, settings: Features, rng: np.random.Generator
) -> Learned:
    """`encoded` holds the member's training rows only."""
    y = lesson.y
    counts = np.bincount(y)
    classes = np.argsort(-counts, kind="stable")[1 if len(counts) == 2 else 0 :][:MOST_TARGETS]
    targets = y == classes[:, None]

    # Screening looks at a sample rich in the rare classes, in which the average row of each class weighs 1.
    few, stands_for = thin(rng, balanced(y, lesson.weight), SCREENING_ROWS)
    weight = balanced(y[few], lesson.weight[few] * stands_for) * np.bincount(y[few])[y[few]]
    sizes = [len(category.values) + 1 for category in encoding.categories]
    found = Screened([], [])
    if settings.relations or settings.crosses:
        numbers, slots = np.ascontiguousarray(encoded.numbers[few].T), [slots[few] for slots in encoded.slots]
        found = screen(numbers, slots, sizes, targets[:, few], weight, settings)

    # Rates are shrunk by how many rows were really seen, so each class's weights are scaled back to that.
    evidence = balanced(y, lesson.weight) * np.bincount(y, lesson.count / min(1, lesson.count.mean()))[y]
    many_valued = [(c,) for c, category in enumerate(encoding.categories) if len(category.flagged) < sizes[c] - 1]
    fitted = [
        Cross.fit(crossing, tuple(sizes[c] for c in crossing), encoded.slots, targets, evidence, lesson.inner_fold)
        for crossing in (many_valued if settings.crosses else []) + found.crossings
    ]
    relations, rates = Relations.of(found.relations), [values for _, values in fitted]
    if settings.numbers == "standard":
        centre, scale = _standard_scores(_raw(np, encoded, relations, rates)[0])
    else:
        centre, scale = _robust_scores(_raw(np, encoded, relations, rates)[0][few])
    signals = Signals(relations, [cross for cross, _ in fitted], centre, scale)
    values, flags = signals.apply(Backend(), encoded, rates)
    if settings.numbers == "standard" or not values.shape[1]:
        return Learned(signals, values, flags, None)

    # A wide table gets fewer ramps per number, so that its cost grows slowly.
    share = min(1, MOST_RAMPS / values.shape[1] / (settings.ramps + settings.steps))
    ramps, steps = max(1, round(settings.ramps * share)), int(settings.steps * share)
    few_targets = targets[:, few]
    placed = [place_ramps(column, few_targets, weight, ramps, steps) for column in values[few].T]
    return Learned(signals, values, flags, np.stack(placed, axis=-1))


def _standard_scores(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = [column[~np.isnan(column)] for column in raw.T]
    centre = np.array([column.mean() if len(column) else 0.0 for column in known])
    spread = np.array([column.std() if len(column) else 0.0 for column in known])
    return centre, 1 / np.where(spread > 0, spread, np.inf)


def _robust_scores(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median, and one over the median distance from it, which keeps any unit within float32's range."""
    centre, scale = np.zeros(raw.shape[1]), np.zeros(raw.shape[1])
    for place, column in enumerate(raw[:: max(1, len(raw) // 4096)].T):
        known = column[~np.isnan(column)]
        centre[place] = np.median(known) if len(known) else 0
        distances = np.abs(known - centre[place])
        scale[place] = 1 / np.median(distances[distances > 1e-290]) if (distances > 1e-290).any() else 1
    return centre, scale
