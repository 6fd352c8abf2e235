"""A fitted model: its task, and four parts that training builds once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import numpy as np

from rarefind.arrays import Stored
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.columns.labels import Labels
from rarefind.decide.costs import PooledCosts
from rarefind.decide.rule import Rule
from rarefind.metrics.scores import Scored
from rarefind.model.scorer import Scorer
from rarefind.notes import Note
from rarefind.recipe import Recipe, load_recipe
from rarefind.results.training import Training
from rarefind.task import Task


@dataclass(frozen=True)
class Decision:
    """From probabilities to predictions, and what it takes to choose another rule with no retraining."""

    labels: Labels
    rare: list[int]  # the classes sought: the positive one, or else all but the largest, or every tag
    shares: list[float]  # the classes' true mix
    rule: Rule
    held_out: Scored  # a weighted sample of the scores that the rule was chosen on
    costs: PooledCosts  # of a miss, by each column that could be named as the cost
    rows_per_day: float | None = None  # in the period of the held-out scores
    unknown: Scored | None = None  # rows of classes that a network was not shown, weighted to the task's share

    @property
    def names(self) -> list[str]:
        return [str(label) for label in self.labels.values]

    @property
    def tag_totals(self) -> list[float] | None:
        return self.shares if self.rule.tags else None

    def chance_of(self, classes: list[int], probabilities: np.ndarray) -> np.ndarray:
        """Of any of these. Tags are taken to be independent."""
        chances = probabilities[:, classes]
        return 1 - (1 - chances).prod(1) if self.rule.tags and len(classes) > 1 else chances.sum(1)

    def predicted(self, probabilities: np.ndarray) -> list[Any]:
        """Each row's label, or None where the rule abstains, or its list of tags."""
        chosen, values = self.rule(probabilities), [*self.labels.values, None]
        if self.rule.tags:
            return [[values[k] for k in np.flatnonzero(flags).tolist()] for flags in chosen]
        return [values[k] for k in chosen.tolist()]

    @property
    def threshold(self) -> float | dict[str, float]:
        """The positive class's with two classes, or else one per label."""
        if self.rule.positive is not None:
            return self.rule.thresholds[self.rule.positive]
        return dict(zip(self.names, np.maximum(self.rule.thresholds, self.rule.least_confidence).tolist(), strict=True))


@dataclass(frozen=True)
class Histogram:
    """Numbers and lengths are binned by `cuts`, categories and words by `names` and then the rest. Blanks come last."""

    column: str
    aspect: Literal["number", "category", "length", "words"]
    cuts: list[float] = field(default_factory=list)  # each is the top of a bin
    names: list[str] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    rows: float = 0  # how many evenly weighted rows the shares are worth
    skipped: Note | None = None  # why only blanks are compared
    novelty: float = 0  # how often a category's unnamed value was one not seen before
    ticks: tuple[float, float] | None = None  # the rough ends of a run of whole numbers, as a shuffled counter has


@dataclass(frozen=True)
class Reference:
    """What the training rows were like, for explanations, drift and checks."""

    rows: int
    importance: dict[str, float]  # each input's share, largest first
    typical: dict[str, list[Any]]  # values of each column, to stand in for a row's own
    histograms: list[Histogram]
    fingerprints: Stored  # hashes of some rows, to notice them in a test file
    row_id: str | None = None  # a column that named each row


@dataclass(frozen=True)
class Provenance:
    """How the model came about. Scoring reads none of it."""

    version: str
    settings: dict[str, Any]  # the recipe, by its public keys; one added later takes its default
    seed: int
    report: Training
    lang: str = "en"  # of the page that was written beside the model
    test_scores: Scored | None = None  # a weighted sample, to restate the report's test at another threshold
    pool_scores: Scored | None = None  # likewise, for an audited search's pool

    @property
    def recipe(self) -> Recipe:
        return load_recipe().with_settings(self.settings)


@dataclass(frozen=True)
class Model:
    task: Task
    scorer: Scorer
    decision: Decision
    reference: Reference
    provenance: Provenance

    @property
    def columns(self) -> list[Column]:
        return self.scorer.columns

    @property
    def inputs(self) -> list[Column]:
        return self.scorer.inputs

    @property
    def table_columns(self) -> list[Column]:
        """Those of the training table itself, without the history columns."""
        made = self.scorer.history.names if self.scorer.history else ()
        return [column for column in self.columns if column.name not in made]

    @property
    def expected(self) -> list[str]:
        """The names that a table to score must have."""
        sources = self.scorer.history.narrowed().sources if self.scorer.history else ()
        own = (column for column in self.table_columns if column.kind != "ignored")
        return list(dict.fromkeys(column.name for column in (*own, *sources)))

    @cached_property
    def id(self) -> str:
        """A short hash of what the model decides by."""
        rule = self.decision.rule
        digest = sha256(
            np.r_[rule.thresholds, rule.weights, rule.least_confidence, self.scorer.calibration.bias].tobytes()
        )
        for member in self.scorer.members:
            for _, weights in sorted(member.weights.items()):
                digest.update(weights.tobytes())
        return digest.hexdigest()[:12]

    @property
    def next_task(self) -> Task:
        """The task for a newer table, which need not have the columns that this model left out."""
        task, inputs = self.task, tuple(column.name for column in self.table_columns if column.kind != "ignored")
        types = {name: kind for name, kind in task.types.items() if name in inputs}
        keep = tuple(name for name in task.keep if name in inputs)
        ruled_out = task.use or task.drop or "ignored" in task.types.values()
        return replace(
            task,
            use=inputs if ruled_out else (),
            drop=(),
            keep=keep,
            types=types,
        )

    def predict_proba(self, typed: Batch) -> np.ndarray:
        return self.scorer.predict_proba(typed)
