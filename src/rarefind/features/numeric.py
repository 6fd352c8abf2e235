"""One member's view of the table. It is learned from labels, and so from that member's training rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor, balanced, priority_sample
from rarefind.features.backend import NUMPY, Backend
from rarefind.features.dates import PARTS
from rarefind.features.encoding import Encoded, Encoding
from rarefind.features.interactions import select_interactions, select_numbers
from rarefind.features.piecewise_linear import has_trend, place_ramps
from rarefind.features.relations import Relations
from rarefind.features.target_encoding import TargetEncoding
from rarefind.parallel import in_threads
from rarefind.recipe import Features

SCREENING_ROWS = 20_000
STANDARDISING_ROWS = 500_000
MOST_TARGETS = 8
MOST_RAMPS = 1200
WIDE = 100
LARGEST_SIGNAL = 1e15
# In median distances from the median. A value beyond it is an overflow or a placeholder, not a measurement.
ABSURD = 1e9


@dataclass(frozen=True)
class FoldTargets:
    """What a member may learn from, for each row."""

    y: np.ndarray
    weight: np.ndarray
    count: np.ndarray
    inner_fold: np.ndarray  # rates for a row leave out its whole fold, and so its copies and its group


@dataclass(frozen=True)
class NumericFeatures:
    """The numbers that the network reads: columns, relations and rates, centred in float64 and then narrowed."""

    relations: Relations
    target_encodings: list[TargetEncoding]
    centre: Stored
    scale: Stored
    reach: float = LARGEST_SIGNAL
    numbers: Stored | None = None  # of a wide table, the ones that are read

    def apply(self, backend: Backend, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """Signals and flags, both float32."""
        xp = backend.xp
        rates = [cross.apply(backend, encoded.slots) for cross in self.target_encodings]
        raw, flags = _raw(xp, encoded, self.numbers, self.relations, rates)
        return self.narrowed(backend, raw), xp.astype(flags, xp.float32)

    def narrowed(self, backend: Backend, raw: Tensor) -> Tensor:
        """A missing signal sits at the centre."""
        xp = backend.xp
        centred = (raw - xp.asarray(self.centre)) * xp.asarray(self.scale)
        narrow = xp.astype(backend.bounded(centred, self.reach), xp.float32)
        return xp.where(xp.isnan(narrow), 0.0, narrow)


def _raw(
    xp: Any, encoded: Encoded, read: np.ndarray | None, relations: Relations, rates: list[Tensor]
) -> tuple[Tensor, Tensor]:
    values, zeros = relations.apply(xp, encoded.numbers)
    numbers = encoded.numbers if read is None else xp.take(encoded.numbers, xp.asarray(read), axis=1)
    blocks = [numbers, *values, *(xp.astype(block, xp.float64) for block in rates)]
    return xp.concat(blocks, axis=1) if len(blocks) > 1 else blocks[0], xp.concat([encoded.flags, *zeros], axis=1)


@dataclass(frozen=True)
class FittedFeatures:
    numeric: NumericFeatures
    values: np.ndarray  # of the training rows, with cross-fitted rates
    flags: np.ndarray  # boolean
    ramps: np.ndarray | None  # (2, ramps, signals): where each starts and ends


def fit_numeric_features(
    encoding: Encoding,
    encoded: Encoded,
    fold_targets: FoldTargets,
    rows: np.ndarray,
    settings: Features,
    rng: np.random.Generator,
    event_time: str | None = None,
) -> FittedFeatures:
    """From these rows alone."""
    if settings.numbers == "standard" and not (settings.relations or settings.crosses):
        return _standardised(encoded, rows)

    encoded, fold_targets = encoded.table(rows), FoldTargets(*(values[rows] for values in vars(fold_targets).values()))
    y, counts = fold_targets.y, np.bincount(fold_targets.y)
    targets = y == np.argsort(-counts, kind="stable")[1 if len(counts) == 2 else 0 :][:MOST_TARGETS, None]
    # Screening looks at a sample rich in the rare classes, in which the average row of each class weighs 1.
    few, stands_for = priority_sample(rng, balanced(y, fold_targets.weight), SCREENING_ROWS)
    few_targets = targets[:, few]
    weight = balanced(y[few], fold_targets.weight[few] * stands_for) * np.bincount(y[few])[y[few]]
    sizes = [len(category.values) + 1 for category in encoding.categories]
    many_valued = [c for c, category in enumerate(encoding.categories) if len(category.flagged) < sizes[c] - 1]
    numbers, slots = np.ascontiguousarray(encoded.numbers[few].T), [slots[few] for slots in encoded.slots]
    found = select_interactions(numbers, slots, sizes, many_valued, few_targets, weight, settings)

    # Rates are shrunk by how many rows were really seen, so each class's weights are scaled back to that.
    evidence = (
        balanced(y, fold_targets.weight) * np.bincount(y, fold_targets.count / min(1, fold_targets.count.mean()))[y]
    )
    fitted = [
        TargetEncoding.fit(
            crossing, tuple(sizes[c] for c in crossing), encoded.slots, targets, evidence, fold_targets.inner_fold
        )
        for crossing in [*((c,) for c in many_valued), *found.crossings]
    ]
    relations, rates = Relations.of(found.relations), [values for _, values in fitted]
    standard = settings.numbers == "standard"
    read = None if standard or len(numbers) <= WIDE else select_numbers(numbers, few_targets, weight, found.strength)
    raw, flags = _raw(NUMPY.xp, encoded, read, relations, rates)
    centre, scale, reach = _standard_scores(raw) if standard else (*_robust_scores(raw[few]), LARGEST_SIGNAL)
    if event_time in encoding.dates:
        # Of the event time only the weekday and the hour recur. Its other parts would tell the stretches apart.
        first = len(encoding.numbers) + PARTS * encoding.dates.index(event_time)
        scale[np.flatnonzero(np.isin(np.arange(len(numbers)) if read is None else read, range(first, first + 3)))] = 0
    # Later rows all lie beyond the last date, so a chance dip at that end would sway every one of their scores.
    for place in np.flatnonzero(np.isin(np.arange(len(numbers)) if read is None else read, encoding.calendar)):
        scale[place] *= has_trend(np.nan_to_num(raw[few, place]), few_targets, weight)
    signals = NumericFeatures(relations, [cross for cross, _ in fitted], centre, scale, reach, read)
    values = signals.narrowed(NUMPY, raw)
    ramps = None if standard else _ramps(values[few], few_targets, weight, settings)
    return FittedFeatures(signals, values, flags, ramps)


def _standardised(encoded: Encoded, rows: np.ndarray) -> FittedFeatures:
    """With nothing learned from labels. There may be millions of rows, so they go through a span at a time."""
    sample = encoded.table(rows[:: 1 + len(rows) // STANDARDISING_ROWS])
    signals = NumericFeatures(Relations({}), [], *_standard_scores(sample.numbers))
    values = np.empty((len(rows), sample.numbers.shape[1]), np.float32)

    def fill(span: slice) -> None:
        values[span], _ = signals.apply(NUMPY, encoded.table(rows[span]))

    in_threads(fill, (slice(start, start + SCREENING_ROWS) for start in range(0, len(rows), SCREENING_ROWS)))
    return FittedFeatures(signals, values, encoded.flags[rows], None)


def _ramps(values: np.ndarray, targets: np.ndarray, weight: np.ndarray, settings: Features) -> np.ndarray | None:
    if not values.shape[1]:
        return None
    # A wide table gets fewer ramps per number, so that its cost grows slowly.
    share = min(1, MOST_RAMPS / values.shape[1] / (settings.ramps + settings.steps))
    ramps, steps = max(1, round(settings.ramps * share)), int(settings.steps * share)
    return np.stack([place_ramps(column, targets, weight, ramps, steps) for column in values.T], axis=-1)


def _standard_scores(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Centres, scales, and a bound well past the ordinary values' scores: no ramp is there to tame an absurd one."""
    known = [
        column if (sane := np.abs(column - median) * unit < ABSURD).all() else column[sane]
        for column, median, unit in zip(raw.T, *_robust_scores(raw), strict=True)
    ]
    centre = np.array([column.mean() if len(column) else 0.0 for column in known])
    spread = np.array([column.std() if len(column) else 0.0 for column in known])
    scale = 1 / np.where(spread > 0, spread, np.inf)
    spans = [np.ptp(column) * unit for column, unit in zip(known, scale, strict=True) if len(column)]
    return centre, scale, 2 * float(max([1, *spans]))


def _robust_scores(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median, and one over the median distance from it, which keeps any unit within float32's range."""
    centre, scale = np.zeros(raw.shape[1]), np.zeros(raw.shape[1])
    for place, column in enumerate(raw[:: max(1, len(raw) // 4096)].T):
        known = column[~np.isnan(column)]
        centre[place] = np.median(known) if len(known) else 0
        distances = np.abs(known - centre[place])
        scale[place] = 1 / np.median(distances[distances > 1e-290]) if (distances > 1e-290).any() else 1
    return centre, scale
