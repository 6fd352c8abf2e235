"""One pass over labelled rows in bounded memory: exact totals, and a sample of the scores for the curves.

Whether a row is in the sample depends only on its part, its place there and its scores. So parts can be read in
any order, on any machine, and merged.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from rarefind.checks.duplicates import count_known
from rarefind.columns.cells import as_strings, folded
from rarefind.columns.column import Column
from rarefind.columns.labels import UNSEEN
from rarefind.columns.parsing import parse
from rarefind.io.table import Table
from rarefind.metrics.scores import Outcomes, Scored
from rarefind.model.model import Model
from rarefind.sampling.rows import compact
from rarefind.sampling.sample import uniform
from rarefind.sampling.target import Target

MOST_SCORES = 4_000_000
FLAGS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}


@dataclass(frozen=True)
class Totals:
    rows: int  # read, with a label or without
    labels: Counter[int]  # by class index, BLANK or UNSEEN
    outcomes: list[Outcomes]  # by model
    known: np.ndarray  # by model: rows that it was trained on
    sample: pl.DataFrame  # position, y, weight, priority, key, p0, p1... by model; perhaps baseline, cost, segment
    room: int
    bar: float = 0.0  # rows with a lower key are gone from the sample

    def __add__(self, later: "Totals") -> "Totals":
        bar = max(self.bar, later.bar)
        moved = later.sample.with_columns(pl.col("position") + self.rows)
        samples = [
            one if its == bar else _above(one, bar) for one, its in ((self.sample, self.bar), (moved, later.bar))
        ]
        joined = Totals(
            self.rows + later.rows,
            self.labels + later.labels,
            [mine + its for mine, its in zip(self.outcomes, later.outcomes, strict=True)],
            self.known + later.known,
            pl.concat(samples),
            self.room,
            bar,
        )
        return joined.trimmed() if joined.sample.height > 1.25 * self.room else joined

    def trimmed(self) -> "Totals":
        """Priority sampling, as in `arrays.priority_sample`."""
        if self.sample.height <= self.room:
            return self
        bar = float(np.partition(self.sample["key"].to_numpy(), -self.room - 1)[-self.room - 1])
        return replace(self, sample=_above(self.sample, bar), bar=bar)

    def scored(self, model: int) -> Scored:
        y, weight, priority = (self.sample[name].to_numpy() for name in ("y", "weight", "priority"))
        weight = weight * np.maximum(1, self.bar / priority)
        return Scored(y, self.sample[f"p{model}"].to_numpy(), weight, weight)


def _above(sample: pl.DataFrame, bar: float) -> pl.DataFrame:
    return compact(sample.filter(pl.col("key") > bar))


@dataclass(frozen=True)
class Accumulator:
    """A picklable function from a piece of a table to its totals."""

    models: Sequence[Model]  # all with the same labels
    target: Target
    baseline: str | None = None
    cost: str | None = None
    by: str | None = None
    most_scores: int = MOST_SCORES

    def __call__(self, piece: Table) -> Iterator[Totals]:
        batches = self._batches(piece)
        if first := next(batches, None):
            yield reduce(add, batches, first).trimmed()

    def _batches(self, piece: Table) -> Iterator[Totals]:
        first, *others = self.models
        roles = [name for name in (self.baseline, self.cost, self.by) if name]
        extra = [*self.target.columns, *roles, *(column.name for model in others for column in model.inputs)]
        parsers = [piece.parts[0].parser(model.columns) for model in others]
        start, classes = 0, len(first.decision.shares)
        for typed, raw in piece.typed(first.columns, list(dict.fromkeys(extra))):
            labels, weight = self.target.of(raw, start)
            y, inputs = first.decision.labels.codes(labels), [typed, *(parser(raw) for parser in parsers)]
            rows = np.flatnonzero((y >= 0) & (weight > 0))
            each = [
                Scored(y, model.predict_proba(its), weight, weight).take(rows)
                for model, its in zip(self.models, inputs, strict=True)
            ]
            more = {name: values[rows] for name, values in self._roles(raw).items()}
            priority = _priority(first, each, more.get("baseline"))
            sample = {"position": rows, "y": y[rows], "weight": weight[rows], "priority": priority}
            sample["key"] = priority / (1 - uniform(piece.number, start, len(y))[rows])
            sample |= {f"p{place}": one.probabilities for place, one in enumerate(each)}
            counts = np.bincount(y - UNSEEN).tolist()
            yield Totals(
                len(y),
                Counter(dict(enumerate(counts, UNSEEN))),
                [
                    Outcomes.of(one, model.decision.rule(one.probabilities))
                    for model, one in zip(self.models, each, strict=True)
                ],
                np.array(
                    [
                        count_known(model.reference.fingerprints, its)
                        for model, its in zip(self.models, inputs, strict=True)
                    ]
                ),
                pl.DataFrame(sample | more),
                self.most_scores // (classes * len(self.models)),
            )
            start += len(y)

    def _roles(self, raw: pl.DataFrame) -> dict[str, np.ndarray | pl.Series]:
        numbers = {"baseline": self.baseline, "cost": self.cost}
        found: dict[str, np.ndarray | pl.Series] = {role: _numbers(raw[name]) for role, name in numbers.items() if name}
        return found | ({"segment": as_strings(raw[self.by]).str.strip_chars().fill_null("")} if self.by else {})


def _numbers(cells: pl.Series) -> np.ndarray:
    """A rule's score may be a plain yes or no."""
    values = np.asarray(parse(cells.to_frame(), [Column(cells.name, "number")])[cells.name])
    if cells.dtype.is_numeric() or not np.isnan(values).all():
        return values
    return folded(as_strings(cells)).replace_strict(FLAGS, default=None, return_dtype=pl.Float64).to_numpy()


def _priority(model: Model, each: list[Scored], baseline: np.ndarray | pl.Series | None) -> np.ndarray:
    """High for rare rows, and for the rows that a model or the baseline gets wrong, since those shape a curve."""
    y, shares = each[0].y, np.maximum(model.decision.shares, 1e-9)
    rare_share = shares[model.decision.rare].sum()
    doubt = np.max([1 - one.probabilities[np.arange(len(y)), y] for one in each], axis=0)
    priority = 1 / shares[y] + doubt / rare_share
    if baseline is not None:
        above = pl.Series(baseline).fill_nan(-np.inf).rank("max", descending=True).to_numpy() / max(1, len(y))
        priority += 0.2 / (above + rare_share)
    return priority * each[0].weight
