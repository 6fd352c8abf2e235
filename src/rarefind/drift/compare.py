"""Whether new rows still look like the training rows. A change counts by its size, after allowing for chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import betaincinv, chdtri

from rarefind.columns.batch import Batch
from rarefind.drift.new_words import NewWords
from rarefind.drift.profile import COUNTER, DATE, NARROW, bin_counts
from rarefind.durations import DAY
from rarefind.explain.occlusion import input_groups
from rarefind.features.backend import NUMPY
from rarefind.model.model import Histogram, Model
from rarefind.notes import Note
from rarefind.results.drift import HistogramShift, RateShift

LIMIT = 0.1
CHANCE = 1e-4  # of noise alone exceeding its allowance, for one histogram
FACTOR = 2.0  # by which the odds of a rate must change
DOUBT_FACTOR = 1.15
TAIL = 0.01  # left out at each end of a rate's interval
LEAST_IMPORTANCE = 0.0025  # a share of squares, so a twentieth of the movement in the scores
SCORE_MARKS = np.linspace(0, 1, 5)
BLANK, OTHER, NEW, UNDECIDED = map(Note, ("bin-blank", "bin-other", "bin-new", "bin-undecided"))


@dataclass(frozen=True)
class Counts:
    """All that is kept of some new rows. Those of separate batches and parts add up."""

    rows: int
    counts: list[np.ndarray]  # by histogram
    unseen: np.ndarray  # by histogram: rows with a category that the model does not know
    least: np.ndarray  # by histogram: the lowest number, where it might be a counter
    outputs: np.ndarray  # the sums of `_outputs`
    words: NewWords

    @classmethod
    def of(cls, model: Model, histograms: Sequence[Histogram], typed: Batch) -> "Counts":
        categories = {category.column: category for category in model.scorer.encoding.categories}

        def unseen(name: str) -> int:
            slots = categories[name].slots(NUMPY, typed[name])
            return int(((slots == len(categories[name].values)) & (typed[name] != "").to_numpy()).sum())

        outputs = _outputs(model, model.predict_proba(typed))
        return cls(
            len(outputs),
            [bin_counts(histogram, typed[histogram.column]) for histogram in histograms],
            np.array([unseen(histogram.column) if histogram.column in categories else 0 for histogram in histograms]),
            np.array(
                [np.fmin.reduce(typed[histogram.column]) if histogram.ticks else np.nan for histogram in histograms]
            ),
            outputs.sum(0),
            NewWords.of(model, typed, [histogram.column for histogram in histograms if histogram.aspect == "words"]),
        )

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.rows + other.rows,
            [ours + theirs for ours, theirs in zip(self.counts, other.counts, strict=True)],
            self.unseen + other.unseen,
            np.fmin(self.least, other.least),
            self.outputs + other.outputs,
            self.words + other.words,
        )


def set_back(typed: Batch, clocks: Sequence[Histogram]) -> Batch:
    """The rows as if they had come during training: these dates and counters are spread over their old range."""
    earlier = Batch(typed)
    for clock in clocks:
        if clock.cuts:
            now, deciles = typed[clock.column], np.pad(clock.cuts, 1, "reflect", reflect_type="odd")
            then = np.interp(np.random.default_rng(0).random(len(now)), np.linspace(0, 1, len(deciles)), deciles)
            # Whole weeks keep the weekday and the time of day.
            step = 7 * DAY if clock.skipped == DATE else 1
            earlier[clock.column] = now - step * np.round((now - then) / step)
    return earlier


def compare_columns(model: Model, histograms: Sequence[Histogram], observed: Counts) -> list[HistogramShift]:
    groups, comparisons = input_groups(model.scorer), []
    importance = {name: model.reference.importance.get(group) for group, members in groups.items() for name in members}
    for histogram, counts, unseen, least in zip(
        histograms, observed.counts, observed.unseen, observed.least, strict=True
    ):
        before, after, skipped = np.array(histogram.shares), counts / counts.sum(), histogram.skipped
        ordered = histogram.aspect in ("number", "length")
        bins = [*(_ranges(histogram.cuts) if ordered else [*histogram.names, OTHER]), BLANK]
        if (
            histogram.ticks
            and histogram.ticks[1] <= least <= histogram.ticks[1] + (histogram.ticks[1] - histogram.ticks[0]) / 4
        ):
            skipped = COUNTER  # It carries on from where training ended.
        if skipped:
            before, after = (np.array([shares[:-1].sum(), shares[-1]]) for shares in (before, after))
            bins, ordered = [OTHER, BLANK], False
        if histogram.aspect == "category":
            # Many-valued categories always bring new values, so only more of them than usual is a change.
            new = min(unseen / observed.rows, after[-2])
            usual = before[-2] * min(histogram.novelty, new / max(after[-2], 1e-12))
            before, after, bins = _split(before, usual), _split(after, new), [*bins[:-1], NEW, BLANK]
        share = importance.get(histogram.column)
        comparisons.append(
            HistogramShift(
                histogram.column,
                "blanks" if skipped else histogram.aspect,
                relied_on=share is None or share >= min(LEAST_IMPORTANCE, 0.25 / len(model.inputs)),
                importance=share,
                skipped=skipped or "",
                **_compared(bins, before, after, histogram.rows, observed.rows, histogram.cuts if ordered else []),
            )
        )
    return comparisons


def compare_outputs(model: Model, observed: Counts) -> tuple[list[HistogramShift], list[RateShift]]:
    """Against the held-out scores, since a network is surer of the rows that it trained on."""
    weight, held_out = model.decision.held_out.weight, _outputs(model, model.decision.held_out.probabilities)
    if not len(weight):
        return [], []
    weight = weight / weight.sum()
    before, after, rows = weight @ held_out, observed.outputs / observed.rows, 1 / (weight @ weight)

    def rate(name: str, place: int, factor: float = FACTOR) -> RateShift:
        was, now = float(before[place]), float(after[place])
        # Rare rows are kept at light weights, so a rate is known better than the weights alone suggest.
        variance = weight**2 @ (held_out[:, place] - was) ** 2
        worth = min(was * (1 - was) / variance, model.reference.rows) if variance > 1e-30 else rows
        (low, high), (new_low, new_high) = _odds_interval(was, worth), _odds_interval(now, observed.rows)
        return RateShift(name, was, now, bool(new_low > factor * high or low > factor * new_high))

    marks = slice(3, 3 + len(SCORE_MARKS))
    histograms = {"scores": ([f"≈ {mark:g}" for mark in SCORE_MARKS], marks)}
    if len(model.decision.shares) > 2:
        histograms["predictions"] = [UNDECIDED, *map(str, model.decision.labels.values)], slice(marks.stop, None)
    comparisons = [
        HistogramShift(
            None,
            name,
            relied_on=True,
            importance=None,
            skipped="",
            **_compared(bins, before[span], after[span], rows, observed.rows),
        )
        for name, (bins, span) in histograms.items()
    ]
    # Rows of a class that the model lacks spread over the known ones, and show mostly as doubt.
    routes = len(model.decision.rare) > 2 and not model.decision.rule.tags and after[2] > before[2]
    doubt = [found for found in [rate("mean_doubt", 2, DOUBT_FACTOR)] if routes and found.moved]
    return comparisons, [rate("alert_rate", 0), rate("mean_score", 1), *doubt]


def _outputs(model: Model, probabilities: np.ndarray) -> np.ndarray:
    """For each row: whether it is an alert, its chance of being rare, its doubt, and its score's and class's bins."""
    decision = model.decision
    flags, rare = decision.rule.flags(probabilities), decision.chance_of(decision.rare, probabilities)
    score = rare if len(decision.rare) == 1 else probabilities.max(1)
    # A score is shared between the two nearest marks, so that a crowd of like scores cannot cross an edge together.
    nearness = np.maximum(0, 1 - np.abs(score[:, None] - SCORE_MARKS) / SCORE_MARKS[1])
    predicted = np.c_[~flags.any(1), flags] / np.maximum(flags.sum(1, keepdims=True), 1)
    return np.column_stack([flags[:, decision.rare].any(1), rare, 1 - probabilities.max(1), nearness, predicted])


def _compared(
    bins: list[str], before: np.ndarray, after: np.ndarray, rows: float, new_rows: int, cuts: Sequence[float] = ()
) -> dict[str, Any]:
    """The shift is 4 Σ (√p - √q)². It equals the population stability index when small, but allows empty bins."""
    terms = 4 * (np.sqrt(before) - np.sqrt(after)) ** 2
    filled = np.flatnonzero(before + after > 0)
    limit = LIMIT + chdtri(max(1, len(filled) - 1), CHANCE) * (1 / rows + 1 / new_rows)
    groups: dict[str, Any] = {bins[place]: place for place in filled}
    if cuts:
        tails = (
            (f"< {end}", slice(place + 1)) if under else (f"> {end}", slice(place + 1, -1))
            for place, (end, under) in enumerate(_ends(cuts))
        )
        groups = {**dict(tails), BLANK: -1}
    shares = [(name, float(before[span].sum()), float(after[span].sum())) for name, span in groups.items()]
    return {
        "shift": float(terms.sum()),
        "limit": float(limit),
        "moved": bool(terms.sum() > limit),
        "bins": [bins[place] for place in filled],
        "before": before[filled].tolist(),
        "after": after[filled].tolist(),
        # What one bin gains, others lose: of equal changes, name the gain.
        "widest": max(shares, key=lambda share: max(share[2] - share[1], 0.9 * (share[1] - share[2]))),
    }


def _ends(cuts: Sequence[float]) -> list[tuple[str, bool]]:
    """Each cut as it is written, and whether it really lies just under that value, which has a bin of its own."""
    above = np.nextafter(cuts, np.inf).tolist()
    values = [(up, True) if up in cuts else (cut, False) for cut, up in zip(cuts, above, strict=True)]
    return [(format(value, ".7g" if abs(value) < NARROW else ".12g"), under) for value, under in values]


def _ranges(cuts: list[float]) -> list[str]:
    if not (ends := _ends(cuts)):
        return [OTHER]
    between = [low if under else f"{low} – {high}" for (low, under), (high, _) in pairwise(ends)]
    return [f"{'<' if ends[0][1] else '≤'} {ends[0][0]}", *between, f"> {ends[-1][0]}"]


def _split(shares: np.ndarray, new: float) -> np.ndarray:
    return np.r_[shares[:-2], shares[-2] - new, new, shares[-1]]


def _odds_interval(rate: float, rows: float) -> tuple[float, float]:
    """Clopper and Pearson's, which holds even for a file of one row."""
    hits, misses = rate * rows + 1e-9, max(0, 1 - rate) * rows + 1e-9
    low, high = betaincinv(hits, misses + 1, TAIL), betaincinv(hits + 1, misses, 1 - TAIL)
    return low / (1 - low), high / max(1 - high, 1e-300)
