"""What the training rows looked like, as a few coarse histograms that a model can carry and later files can fill."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.arrays import draw
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.columns.words import words_of
from rarefind.limits import FEWEST_ROWS_TO_NAME
from rarefind.model.model import Histogram
from rarefind.notes import Note

CELLS = 200_000
FEWEST_ROWS, MOST_ROWS = 2_000, 20_000
BINS = 10
MOST_NAMES = 24
TEXTS = 1_500
OPENING = 200  # characters of a text
NARROW = 1e4
RISING = 0.9  # correlation with the row order
FEWEST_TICKS = 24
DATE, COUNTER = Note("skipped-date"), Note("skipped-counter")


class _Picked(NamedTuple):
    rows: np.ndarray  # with repeats
    distinct: np.ndarray
    worth: int  # the effective sample size

    @classmethod
    def of(cls, rows: np.ndarray) -> "_Picked":
        distinct, counts = np.unique(rows, return_counts=True)
        return cls(rows, distinct, round(len(rows) ** 2 / float((counts**2).sum())))


def bin_counts(histogram: Histogram, values: Any) -> np.ndarray:
    if histogram.aspect == "words":
        sample = values if len(values) <= TEXTS else values[_sample(np.ones(len(values)), TEXTS)]
        return _word_counts(_words(sample), histogram.names) * (len(values) / len(sample))
    if histogram.aspect == "category":
        places = {name: place for place, name in enumerate(histogram.names)} | {"": len(histogram.names) + 1}
        bins = values.replace_strict(places, default=len(histogram.names), return_dtype=pl.Int64).to_numpy()
        return np.bincount(bins, minlength=len(histogram.names) + 2).astype(float)
    numbers = _lengths(values) if histogram.aspect == "length" else _narrowed(values)
    bins = np.where(np.isnan(numbers), len(histogram.cuts) + 1, np.searchsorted(histogram.cuts, numbers))
    return np.bincount(bins, minlength=len(histogram.cuts) + 2).astype(float)


def profile_of(columns: Sequence[Column], typed: Batch, y: np.ndarray, weight: np.ndarray) -> list[Histogram]:
    """The rows are in file order, and their weights restore its class mix."""
    inputs = [column for column in columns if column.kind != "ignored"]
    size = min(len(y), int(np.clip(CELLS // len(inputs), FEWEST_ROWS, MOST_ROWS)))
    rows = _sample(weight, size)
    # In a file sorted by label, a counter starts again with each class.
    common = np.flatnonzero(y[rows] == np.bincount(y[rows]).argmax())
    of_table, of_texts = _Picked.of(rows), _Picked.of(_sample(weight, min(size, TEXTS)))

    histograms = []
    for column in inputs:
        name, values = column.name, typed[column.name]
        picked = of_texts if column.kind == "text" else of_table
        distinct = values[picked.distinct]
        if column.kind == "text":
            common_words = _commonest(Counter(word for words in _words(distinct) for word in words), len(distinct))
            empty = [Histogram(name, "length", _cuts(_lengths(distinct))), Histogram(name, "words", names=common_words)]
        elif column.kind == "category":
            names = _commonest(Counter(distinct.to_list()), len(distinct))
            empty = [Histogram(name, "category", names=names, novelty=_novelty(values, rows, names))]
        else:
            skipped = DATE if column.kind == "date" else COUNTER if _follows_order(values[rows[common]]) else None
            ticks = None if skipped else _ticks(distinct)
            empty = [Histogram(name, "number", _cuts(distinct), skipped=skipped, ticks=ticks)]
        for histogram in empty:
            counts = bin_counts(histogram, values[picked.rows])
            histograms.append(replace(histogram, shares=(counts / counts.sum()).round(5).tolist(), rows=picked.worth))
    return histograms


def _sample(weight: np.ndarray, size: int) -> np.ndarray:
    """Shuffled first, since an even stride could fall in step with a pattern in the file."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(weight))
    return np.sort(order[draw(rng, weight[order], size)])


def _cuts(values: np.ndarray) -> list[float]:
    """A round number near each decile, which is no row's own unless many rows share it."""
    ordered = np.sort(_narrowed(values[np.isfinite(values)]))
    bins = min(BINS, len(ordered) // (2 * FEWEST_ROWS_TO_NAME))
    cuts: set[float] = set()
    for step in range(1, bins):
        middle, reach = step * len(ordered) // bins, len(ordered) // bins // 4
        low, high = ordered[[middle - reach, middle + reach]].tolist()
        # A value that so many rows share, such as an exact zero, gets a bin of its own.
        cuts |= {float(np.nextafter(low, -np.inf)), low} if low == high else {_roundest(low, high)}
    return sorted(cuts)


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Small numbers at float32's precision, so that 0.1 falls in one bin whichever width its file stored it in."""
    return np.where(np.abs(values) < NARROW, np.clip(values, -NARROW, NARROW).astype(np.float32), values)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that lies strictly between the two."""
    middle = low / 2 + high / 2
    shortened = (0.0, *(float(f"{middle:.{digits}g}") for digits in range(1, 17)))
    return next((number for number in shortened if low < number < high), middle)


def _commonest(rows_with: Counter[str], rows: int) -> list[str]:
    ranked = sorted(rows_with.items(), key=lambda pair: (-pair[1], pair[0]))
    return [name for name, count in ranked if name and count >= max(FEWEST_ROWS_TO_NAME, rows / 200)][:MOST_NAMES]


def _novelty(values: pl.Series, rows: np.ndarray, names: list[str]) -> float:
    """Measured on the last fifth of the rows, so that it allows for values that come and go with time."""
    start = int(rows[len(rows) * 4 // 5])
    late = values[rows[rows >= start]]
    late = late.filter(~late.is_in([*names, ""]))
    return round(1 - float(late.is_in(values[:start].unique().implode()).sum()) / len(late), 4) if len(late) else 0.0


def _follows_order(values: np.ndarray) -> bool:
    places = np.flatnonzero(np.abs(values) < 1e100)
    if len(places) < FEWEST_ROWS_TO_NAME or np.ptp(values[places]) < 1e-100:
        return False
    order, centred = places - places.mean(), values[places] - values[places].mean()
    return bool(abs(order @ centred) > RISING * np.linalg.norm(order) * np.linalg.norm(centred))


def _ticks(values: np.ndarray) -> tuple[float, float] | None:
    ordered = np.sort(values[np.abs(values) < 2**53])
    if len(ordered) < 4 * FEWEST_ROWS_TO_NAME or (ordered != np.floor(ordered)).any():
        return None
    low, high = ordered[[FEWEST_ROWS_TO_NAME, -FEWEST_ROWS_TO_NAME - 1]].tolist()
    if 1 + np.count_nonzero(np.diff(ordered)) < max(FEWEST_TICKS, (high - low) / 3):
        return None
    blur = (high - low) / 50
    return _roundest(low - blur, low), _roundest(high - blur, high)


def _lengths(texts: pl.Series) -> np.ndarray:
    lengths = texts.str.len_chars().to_numpy()
    return np.where(lengths > 0, lengths, np.nan)


def _words(texts: pl.Series) -> list[dict[str, str]]:
    return [words_of(text) for text in texts.str.head(OPENING).to_list()]


def _word_counts(texts: list[dict[str, str]], names: list[str]) -> np.ndarray:
    """Each text counts once in all, shared among its words."""
    places, counts = {name: place for place, name in enumerate(names)}, [0.0] * (len(names) + 2)
    for words in texts:
        counts[-1] += not words
        for word in words:
            counts[places.get(word, -2)] += 1 / len(words)
    return np.array(counts)
