"""One member's view of the table. It is learned from labels, and so from that member's training rows alone."""

from dataclasses import dataclass, field
from math import log2
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor, balanced, priority_sample
from rarefind.features.backend import NUMPY, Backend
from rarefind.features.dates import PARTS
from rarefind.features.deviations import Deviation
from rarefind.features.encoding import Encoded, Encoding
from rarefind.features.interactions import select_interactions
from rarefind.features.piecewise_linear import bin_constants, bin_edges, has_trend
from rarefind.features.relations import Relations
from rarefind.features.selection import WIDE, select_categories, select_numbers
from rarefind.features.target_encoding import TargetEncoding
from rarefind.features.targets import class_targets
from rarefind.parallel import in_threads
from rarefind.recipe import Features

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 320_000  # rows times targets
STANDARDISING_ROWS = 500_000
MOST_BINS = 1200
LARGEST_VALUE = 1e15
# In median distances from the median. A value beyond it is an overflow or a placeholder, not a measurement.
OUTLIER_BOUND = 1e9


@dataclass(frozen=True)
class FoldTargets:
    """What a member may learn from, for each row."""

    y: np.ndarray
    weight: np.ndarray
    count: np.ndarray
    inner_fold: np.ndarray  # a row's target encoding leaves out its whole fold, and so its duplicates and group
    tags: np.ndarray | None = None  # (rows, tags); `y` is then only a stratum

    def take(self, rows: np.ndarray) -> "FoldTargets":
        tags = None if self.tags is None else self.tags[rows]
        return FoldTargets(self.y[rows], self.weight[rows], self.count[rows], self.inner_fold[rows], tags)


@dataclass(frozen=True)
class NumericFeatures:
    """The numbers that the network reads: columns, relations, target encodings and deviations, scaled in float64."""

    relations: Relations
    target_encodings: list[TargetEncoding]
    centre: Stored
    scale: Stored
    reach: float = LARGEST_VALUE
    numbers: Stored | None = None  # of a wide table, the ones that are read
    flags: Stored | None = None  # likewise
    deviations: list[Deviation] = field(default_factory=list)

    def apply(self, backend: Backend, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """Numeric features and flags, both float32."""
        xp = backend.xp
        encodings = [table.apply(backend, encoded.slots) for table in self.target_encodings]
        encodings += [deviation.apply(xp, encoded.numbers, encoded.slots) for deviation in self.deviations]
        raw, flags = _raw(xp, encoded, self.numbers, self.flags, self.relations, encodings)
        return self.scaled(backend, raw), xp.astype(flags, xp.float32)

    def scaled(self, backend: Backend, raw: Tensor) -> Tensor:
        """In float32. A missing value sits at the centre."""
        xp = backend.xp
        centred = raw - xp.asarray(self.centre)
        centred *= xp.asarray(self.scale)
        return backend.filled(xp.astype(backend.bounded(centred, self.reach), xp.float32))


def _raw(
    xp: Any,
    encoded: Encoded,
    selected: np.ndarray | None,
    flagged: np.ndarray | None,
    relations: Relations,
    encodings: list[Tensor],
) -> tuple[Tensor, Tensor]:
    values, zeros = relations.apply(xp, encoded.numbers)
    numbers = encoded.numbers if selected is None else xp.take(encoded.numbers, xp.asarray(selected), axis=1)
    flags = encoded.flags if flagged is None else xp.take(encoded.flags, xp.asarray(flagged), axis=1)
    blocks = [numbers, *values, *(xp.astype(block, xp.float64) for block in encodings)]
    return xp.concat(blocks, axis=1) if len(blocks) > 1 else blocks[0], xp.concat([flags, *zeros], axis=1)


@dataclass(frozen=True)
class FittedFeatures:
    numeric: NumericFeatures
    values: np.ndarray  # of the training rows, with cross-fitted target encodings
    flags: np.ndarray  # boolean
    bins: dict[str, np.ndarray]  # the constants of the piecewise-linear encoding, if there is one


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
    if settings.numbers == "standard" and not (settings.relations or settings.crosses or settings.target_encoding):
        return _standardised(encoded, rows)

    encoded, fold_targets = encoded.table(rows), fold_targets.take(rows)
    y = fold_targets.y
    targets = class_targets(y if fold_targets.tags is None else fold_targets.tags)
    settings = _for_classes(settings, len(np.bincount(y)))
    # Selection looks at a sample rich in the rare classes, in which the average row of each class weighs 1.
    sample_size = min(SAMPLE_ROWS, SAMPLE_CELLS // len(targets))
    sample, stands_for = priority_sample(rng, balanced(y, fold_targets.weight), sample_size)
    sample_targets = targets[:, sample]
    weight = balanced(y[sample], fold_targets.weight[sample] * stands_for) * np.bincount(y[sample])[y[sample]]
    sizes = [len(category.values) + 1 for category in encoding.categories]
    many_valued = [c for c, category in enumerate(encoding.categories) if len(category.flagged) < sizes[c] - 1]
    numbers, slots = np.ascontiguousarray(encoded.numbers[sample].T), [slots[sample] for slots in encoded.slots]
    found = select_interactions(
        numbers, len(encoding.numbers), slots, sizes, many_valued, sample_targets, weight, settings
    )
    flag_counts = [len(category.flagged) for category in encoding.categories]
    is_read = select_categories(flag_counts, found.strength[len(numbers) :])
    flagged = np.flatnonzero(np.r_[np.ones(len(encoding.gaps), bool), is_read.repeat(flag_counts)])
    standard, strength = settings.numbers == "standard", found.strength[: len(numbers)]
    is_wide = len(numbers) > WIDE and not standard
    selected = select_numbers(numbers, sample_targets, weight, strength) if is_wide else np.arange(len(numbers))
    subsets = (selected if is_wide else None, None if is_read.all() else flagged)

    # Target encodings are smoothed by how many rows were really seen, so each class's weights are scaled back to that.
    evidence = (
        balanced(y, fold_targets.weight) * np.bincount(y, fold_targets.count / min(1, fold_targets.count.mean()))[y]
    )
    fitted = [
        TargetEncoding.fit(
            cross, tuple(sizes[c] for c in cross), encoded.slots, targets, evidence, fold_targets.inner_fold
        )
        for cross in [*((c,) for c in many_valued if settings.target_encoding and is_read[c]), *found.crosses]
    ]
    deviations = [Deviation.fit(c, what, encoded.numbers, encoded.slots[c], sizes[c]) for c, what in found.deviations]
    relations = Relations.of(found.relations)
    encodings = [*(values for _, values in fitted), *(values[:, None] for _, values in deviations)]
    raw, flags = _raw(NUMPY.xp, encoded, *subsets, relations, encodings)
    centre, scale, reach = _standard_scores(raw) if standard else (*_robust_scores(raw[sample]), LARGEST_VALUE)
    if event_time in encoding.dates:
        # Of the event time only the weekday and the hour recur. Its other parts would tell the stretches apart.
        first = len(encoding.numbers) + PARTS * encoding.dates.index(event_time)
        scale[np.flatnonzero(np.isin(selected, range(first, first + 3)))] = 0
    # Later rows all lie beyond the last date, so a chance dip at that end would sway every one of their scores.
    for place in np.flatnonzero(np.isin(selected, encoding.calendar)):
        scale[place] *= has_trend(np.nan_to_num(raw[sample, place]), sample_targets, weight)
    tables, medians = [table for table, _ in fitted], [deviation for deviation, _ in deviations]
    numeric = NumericFeatures(relations, tables, centre, scale, reach, *subsets, medians)
    # Row-major, so that a batch's rows are quick to gather.
    values, flags = map(np.ascontiguousarray, (numeric.scaled(NUMPY, raw), flags))
    if standard or not values.shape[1]:
        return FittedFeatures(numeric, values, flags, {})
    edges = _edges(values[sample], sample_targets, weight, settings)
    return FittedFeatures(numeric, values, flags, bin_constants(edges, values))


def _for_classes(settings: Features, classes: int) -> Features:
    """Each class may need cuts and interactions of its own, so past four classes their limits grow, slowly."""
    factor = max(1, log2(classes) - 1)
    limits = {name: round(getattr(settings, name) * factor) for name in ("steps", "relations")}
    return settings.model_copy(update=limits)


def _standardised(encoded: Encoded, rows: np.ndarray) -> FittedFeatures:
    """With nothing learned from labels. There may be millions of rows, so they go through a span at a time."""
    sample = encoded.table(rows[:: 1 + len(rows) // STANDARDISING_ROWS])
    numeric = NumericFeatures(Relations({}), [], *_standard_scores(sample.numbers))
    values = np.empty((len(rows), sample.numbers.shape[1]), np.float32)

    def fill(span: slice) -> None:
        values[span], _ = numeric.apply(NUMPY, encoded.table(rows[span]))

    in_threads(fill, (slice(start, start + SAMPLE_ROWS) for start in range(0, len(rows), SAMPLE_ROWS)))
    return FittedFeatures(numeric, values, encoded.flags[rows], {})


def _edges(values: np.ndarray, targets: np.ndarray, weight: np.ndarray, settings: Features) -> np.ndarray:
    """(2, bins, numbers). A wide table gets fewer bins per number, so that its cost grows slowly."""
    share = min(1, MOST_BINS / values.shape[1] / (settings.ramps + settings.steps))
    bins, cuts = max(1, round(settings.ramps * share)), int(settings.steps * share)
    return np.stack([bin_edges(column, targets, weight, bins, cuts) for column in values.T], axis=-1)


def _standard_scores(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Centres, scales, and a bound well past the ordinary values' scores: no bin is there to tame an outlier."""
    known = [
        column if (sane := np.abs(column - median) * unit < OUTLIER_BOUND).all() else column[sane]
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
