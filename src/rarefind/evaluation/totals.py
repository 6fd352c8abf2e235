"""One pass over labelled rows in bounded memory: exact totals, and a sample of the scores for the curves.

Whether a row is in the sample depends only on its part, its place there and its scores. So parts can be read in
any order, on any machine, and merged.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from rarefind.checks.duplicates import count_known
from rarefind.columns.batch import Batch
from rarefind.columns.booleans import boolean_numbers
from rarefind.columns.column import Column
from rarefind.columns.labels import UNSEEN
from rarefind.columns.parsing import parse
from rarefind.columns.tags import count_with_unseen_tags, read_labels
from rarefind.io.table import Table
from rarefind.metrics.scores import Outcomes, Scored
from rarefind.model.model import Decision, Model
from rarefind.sampling.maturity import Maturity, latest_times
from rarefind.sampling.rows import compact
from rarefind.sampling.sample import uniform
from rarefind.sampling.target import Target
from rarefind.scoring.dead_inputs import DeadCells
from rarefind.scoring.sources import history_prefix

MOST_SCORES = 4_000_000
IMMATURE = UNSEEN - 1


@dataclass(frozen=True)
class Totals:
    rows: int  # read, with a label or without
    labels: Counter[int]  # by class index, BLANK, UNSEEN or IMMATURE
    outcomes: list[Outcomes]  # by model
    known: np.ndarray  # by model: rows that it was trained on
    dead: list[DeadCells]  # by model
    last_times: np.ndarray
    sample: pl.DataFrame  # position, y, weight, priority, key, then p0, p1... by model, and the other roles
    room: int
    bar: float = 0.0  # rows with a lower key are gone from the sample

    def __add__(self, later: "Totals") -> "Totals":
        bar = max(self.bar, later.bar)
        moved = later.sample.with_columns(pl.col("position") + self.rows)
        samples = [
            sample if own_bar == bar else _above(sample, bar)
            for sample, own_bar in ((self.sample, self.bar), (moved, later.bar))
        ]
        joined = Totals(
            self.rows + later.rows,
            self.labels + later.labels,
            list(map(add, self.outcomes, later.outcomes)),
            self.known + later.known,
            list(map(add, self.dead, later.dead)),
            latest_times(np.r_[self.last_times, later.last_times]),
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
        return Scored(
            y,
            self.sample[f"p{model}"].to_numpy(),
            weight,
            weight,
            tags=self.sample["tags"].to_numpy() if "tags" in self.sample else None,
        )


def _above(sample: pl.DataFrame, bar: float) -> pl.DataFrame:
    return compact(sample.filter(pl.col("key") > bar))


@dataclass(frozen=True)
class Accumulator:
    """A picklable function from a piece of a table to its totals."""

    models: Sequence[Model]  # all with the same labels
    target: Target
    roles: Mapping[str, Column]  # other columns to keep in the sample, by the name to keep them under
    most_scores: int = MOST_SCORES
    maturity: Maturity | None = None

    def __call__(self, piece: Table) -> Iterator[Totals]:
        batches = self._batches(piece)
        if first := next(batches, None):
            yield reduce(add, batches, first).trimmed()

    def _batches(self, piece: Table) -> Iterator[Totals]:
        first, *others = self.models
        sources = [_sources(piece, model, place) for place, model in enumerate(others, 1)]
        named = [*self.roles.values(), *(column for columns in sources for column in columns.values() if piece.named)]
        extra = list(dict.fromkeys([*self.target.columns, *(column.name for column in named)]))
        start, decision = 0, first.decision
        for typed, raw in piece.typed(first.columns, extra):
            labels, weight = self.target.of(raw, start)
            y, tags = read_labels(decision.labels, labels, decision.tag_totals)
            inputs = [typed, *(_parsed(raw, columns) if piece.named else typed for columns in sources)]
            kept = {
                role: typed[column.name] if column in first.inputs else _values(raw, column)
                for role, column in self.roles.items()
            }
            if self.maturity:
                y = np.where(self.maturity.of(kept["time"], kept.get("label_time")), y, IMMATURE)
            rows = np.flatnonzero((y >= 0) & (weight > 0))
            scores = [
                Scored(y, model.predict_proba(batch), weight, weight, tags=tags)
                for model, batch in zip(self.models, inputs, strict=True)
            ]
            outcomes = [
                _outcomes(model.decision, scored, rows) for model, scored in zip(self.models, scores, strict=True)
            ]
            scores = [scored.take(rows) for scored in scores]
            sample = {role: values[rows] for role, values in kept.items()}
            priority = _priority(
                decision, scores, [values for role, values in sample.items() if role.startswith("baseline")]
            )
            sample |= {"position": rows, "y": y[rows], "weight": weight[rows], "priority": priority}
            sample["key"] = priority / (1 - uniform(piece.number, start, len(y))[rows])
            sample |= {f"p{place}": scored.probabilities for place, scored in enumerate(scores)}
            sample |= {} if tags is None else {"tags": tags[rows]}
            counts = Counter(dict(enumerate(np.bincount(y - IMMATURE).tolist(), IMMATURE)))
            if tags is not None:
                counts[UNSEEN] = count_with_unseen_tags(decision.labels, labels)
            yield Totals(
                len(y),
                counts,
                outcomes,
                np.array(
                    [
                        count_known(model.reference.fingerprints, batch)
                        for model, batch in zip(self.models, inputs, strict=True)
                    ]
                ),
                [DeadCells.of(model, batch) for model, batch in zip(self.models, inputs, strict=True)],
                latest_times(kept.get("time", ())),
                pl.DataFrame(sample),
                self.most_scores // (len(decision.shares) * len(self.models)),
            )
            start += len(y)


def _outcomes(decision: Decision, scored: Scored, known: np.ndarray) -> Outcomes:
    """Among many classes, a row of an unknown one is routed wrongly unless the rule abstains."""
    chosen = decision.rule(scored.probabilities)
    outcomes, unknown = Outcomes.of(scored.take(known), chosen[known]), scored.y == UNSEEN
    if len(decision.names) == 2 or not unknown.any():
        return outcomes
    return outcomes.with_unknown(chosen[unknown], scored.weight[unknown], scored.count[unknown])


def _sources(table: Table, model: Model, place: int) -> dict[str, Column]:
    """A later model's inputs, each under the name that the table has for it."""
    prefixed = {column.name: replace(column, name=history_prefix(place) + column.name) for column in model.inputs}
    return {
        column.name: prefixed[column.name] if table.has(prefixed[column.name].name) else column
        for column in model.inputs
    }


def _parsed(raw: pl.DataFrame, sources: dict[str, Column]) -> Batch:
    typed = parse(raw, list(sources.values()))
    return Batch({name: typed[column.name] for name, column in sources.items()})


def _values(raw: pl.DataFrame, column: Column) -> Any:
    """A rule's score may be a plain yes or no."""
    values = parse(raw, [column])[column.name]
    if column.kind != "number" or raw[column.name].dtype.is_numeric() or not np.isnan(values).all():
        return values
    return boolean_numbers(raw[column.name]).cast(pl.Float64).to_numpy()


def _priority(decision: Decision, scores: list[Scored], baselines: list[np.ndarray]) -> np.ndarray:
    """High for rare rows, and for the rows that a model or a baseline gets wrong, since those shape a curve."""
    y, shares = scores[0].y, np.maximum(decision.shares, 1e-9)
    rare_share = shares[decision.rare].sum()
    doubt = np.max([scored.doubt for scored in scores], axis=0)
    priority = 1 / shares[y] + doubt / rare_share
    for baseline in baselines:
        above = pl.Series(baseline).fill_nan(-np.inf).rank("max", descending=True).to_numpy() / max(1, len(y))
        priority += 0.2 / (above + rare_share)
    return priority * scores[0].weight
