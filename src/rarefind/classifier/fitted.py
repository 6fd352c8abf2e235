"""What a fitted Classifier can do."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.exceptions import NotFittedError

from rarefind.classifier.arguments import as_label_table, as_names, as_path, as_table, as_text
from rarefind.columns.parsing import parse_row, unreadable_notes
from rarefind.columns.tags import read_labels
from rarefind.drift.check import check_drift
from rarefind.errors import RarefindError, needs_extra
from rarefind.evaluation.evaluate import evaluate
from rarefind.evaluation.request import Request, parse_requirement, task_for
from rarefind.explain.occlusion import input_groups
from rarefind.explain.reasons import Reason
from rarefind.goal import Goal
from rarefind.history.join import open_history
from rarefind.io.arguments import labels_of, single_row, weights_of
from rarefind.io.nested import TargetName
from rarefind.io.table import Table
from rarefind.metrics.scores import ABSTAIN
from rarefind.model.file import save_model
from rarefind.model.model import Model
from rarefind.report import results as results  # Registers the pages.
from rarefind.results.base import Page
from rarefind.results.drift import Drift
from rarefind.results.evaluation import ModelComparison
from rarefind.sampling.labelling import with_label_values
from rarefind.sampling.target import Target
from rarefind.scoring.predict import REASONS, predictions, probabilities, reasons
from rarefind.scoring.queue import Queue
from rarefind.scoring.sources import for_models, history_columns, open_data
from rarefind.task import Task
from rarefind.training.threshold import with_goal


class FittedMixin:
    threshold: str | float

    def predict_proba(self, X: Any, *, history: Any = None, allow: Sequence[str] = ()) -> np.ndarray:
        """True probabilities, a column for each of `classes_`. One row may also be given as a dict.

        With entities, `history` holds the earlier rows and their labels, or is "none" to start cold.
        """
        model = self._fitted()
        if (row := single_row(X)) is not None and model.scorer.named and not model.task.entities:
            with suppress(RarefindError):  # The general path counts an unreadable value, and words its errors.
                return model.predict_proba(parse_row(row, model.inputs))
        if isinstance(X, list) and not X:
            return np.zeros((0, len(self.classes_)))
        table = self._table(X, history)
        scores = probabilities(model, table, as_names(allow))
        for note in (*table.notations, *unreadable_notes(table.unreadable)):
            warnings.warn(note, stacklevel=2)
        return scores

    def predict(self, X: Any, *, history: Any = None, allow: Sequence[str] = ()) -> np.ndarray:
        """Labels by the stored rule. Under a precision goal with many classes, a doubtful row gets None.

        With tags, a row of 0 and 1 for each row.
        """
        rule = self._fitted().decision.rule
        chosen = rule(self.predict_proba(X, history=history, allow=allow))
        if rule.tags:
            return chosen.astype(int)
        if rule.least_confidence:
            return np.where(chosen == ABSTAIN, np.array(None), self.classes_.astype(object)[chosen])
        return self.classes_[chosen]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that `predict` gets right. An abstention is not right."""
        decision, table = self._fitted().decision, self._table(X)
        target = Target(self._labels(y, table, X), separator=self.model_.task.tags)
        cells, _ = target.of(pl.DataFrame(height=table.rows), 0)
        truth, tags = read_labels(decision.labels, cells, decision.tag_totals)
        chosen = decision.rule(self.predict_proba(X))
        right = (chosen == truth) & (truth >= 0) if tags is None else (chosen == tags).all(1)
        return float(np.average(right, weights=weights_of(sample_weight, table)))

    def explain(self, X: Any, top: int = REASONS, *, history: Any = None) -> list[list[Reason]]:
        """For each row, its strongest reasons: a column, its value or word, and the effect on the log-odds."""
        if top < 1:
            raise RarefindError(f"top is the number of reasons for each row, so it cannot be {top}.")
        return list(reasons(self._fitted(), self._table(X, history), top))

    def queue(
        self,
        X: Any,
        top: int | None = None,
        *,
        per: str | None = None,
        rank_by: str | None = None,
        case: str | None = None,
        label: Any = None,
        carry: Sequence[str] = (),
        explain: bool = False,
        history: Any = None,
        allow: Sequence[str] = (),
    ) -> pl.DataFrame:
        """What `rarefind predict` writes: the `top` rows likeliest to be rare, or else every row in order."""
        queue, table = Queue.of(top, per, rank_by, case, label), self._table(as_path(X), history)
        return pl.concat(predictions(self._fitted(), table, as_names(carry), queue, explain, as_names(allow)))

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        against: "Mapping[str, FittedMixin] | None" = None,
        require: str | None = None,
        baseline: Sequence[str] = (),
        by: Sequence[str] = (),
        top: int | None = None,
        per: str | None = None,
        rank_by: str | None = None,
        case: str | None = None,
        label: Any = None,
        history: Any = None,
        labels: Any = None,
        as_of: Any = None,
        base_rate: float | None = None,
        label_delay: str | float | None = None,
        allow: Sequence[str] = (),
    ) -> ModelComparison:
        """Figures on labelled rows. `y` and `sample_weight` may name columns; by default `y` is the model's target.

        Each of the models in `against` is compared with this one, and all are compared with each `baseline` column.
        """
        models = {"this model": self._fitted()} | {name: other._fitted() for name, other in (against or {}).items()}
        named = {role: name for role, name in {"target": y, "weight": sample_weight}.items() if isinstance(name, str)}
        task, table = self.model_.task.updated(**named), self._open(as_path(X))
        given = None if y is None or "target" in named else self._labels(y, table, X)
        if given is not None and any(model.scorer.history for model in models.values()):
            table = with_label_values(table, task, given)  # Earlier rows of X are history, labels and all.
        table = self._table(table, history, labels, list(models.values()), task)
        request = Request(
            task_for(list(models.values()), table, base_rate=base_rate, label_delay=as_text(label_delay), **named),
            given,
            None if "weight" in named else weights_of(sample_weight, table),
            as_text(as_of),
            as_names(baseline),
            as_names(by),
            Queue.of(top, per, rank_by, case, label),
            parse_requirement(require),
            as_names(allow),
        )
        return evaluate(models, table, request)

    def drift(self, X: Any, ignore: Sequence[str] = (), *, history: Any = None) -> Drift:
        """Whether these rows still look like the training rows. It needs no labels."""
        return check_drift(self._fitted(), self._table(as_path(X), history), as_names(ignore))

    def features(self, X: Any, *, history: Any = None) -> pl.DataFrame:
        """The rows with the history columns that the model would see."""
        return pl.concat(history_columns(self._fitted(), self._table(as_path(X), history)))

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write one ONNX file, with the preprocessing, the calibration and the threshold."""
        with needs_extra("onnx"):
            from rarefind.export.graph import write_onnx
        write_onnx(self._fitted(), path)

    def serve(
        self,
        host: str = "127.0.0.1",
        port: int = 8000,
        *,
        token: str | None = None,
        lang: str = "en",
        store: str | os.PathLike[str] | None = None,
        history: Any = None,
    ) -> None:
        """Score rows over HTTP until Ctrl-C, as `rarefind serve` does."""
        with needs_extra("serve"):
            from rarefind.serve.run import run_server
            from rarefind.serve.scorer import RowScorer
        earlier = open_history(history, self._fitted().expected)
        run_server(RowScorer(self.model_), host, port, token, print, lang, store=store, history=earlier)

    def set_threshold(self, goal: str | float) -> Self:
        """Follow another goal, in any form that `threshold` takes, with no retraining."""
        self._adopt(with_goal(self._fitted(), Goal.parse(goal)))
        self.threshold = goal
        self._warn(["goal-not-met"])
        return self

    def report(self, path: str | os.PathLike[str] | None = None, *, lang: str | None = None) -> Page:
        """The training report, as HTML that a notebook displays. With a path, it is written there too."""
        return self._fitted().provenance.report.report(path, lang=lang or self.model_.provenance.lang)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `rarefind.load` and the command line both read."""
        save_model(self._fitted(), path)

    def _warn(self, codes: Sequence[str]) -> None:
        for check in self.checks_:
            if check["code"] in codes:
                warnings.warn(f"[{check['code']}] {check['message']}", stacklevel=3)

    def _table(
        self, X: Any, history: Any = None, labels: Any = None, models: Sequence[Model] = (), task: Task | None = None
    ) -> Table:
        model = self._fitted()
        earlier, listed = open_history(history, model.expected), as_label_table(labels, model.task.target)
        return for_models(models or [model], self._open(X), earlier, listed, task)

    def _open(self, X: Any) -> Table:
        model = self._fitted()
        expect = model.expected
        if isinstance(X, Mapping) and single_row(X):
            X = [X]
        table = (
            open_data(X, model) if isinstance(X, os.PathLike) else as_table(X, [*expect, TargetName(model.task.target)])
        )
        if not model.scorer.named and not all(map(table.has, expect)):
            # Fitted on an array, so a frame's columns count by position too.
            for part in (table, *table.parts):
                part.named = False
        return table

    def _labels(self, y: Any, table: Table, X: Any) -> pl.Series:
        decision = self._fitted().decision
        return labels_of(y, table, X, decision.names if decision.rule.tags else ())

    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError("This Classifier is not fitted yet. Call fit, or open a model with rarefind.load.")
        return self.model_

    def _adopt(self, model: Model) -> None:
        self.model_ = model
        mixed = len({type(label) for label in model.decision.labels.values}) > 1
        self.classes_ = np.array(model.decision.labels.values, object if mixed else None)
        self.n_features_in_ = len(model.table_columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.scorer.named:
            self.feature_names_in_ = np.array([column.name for column in model.table_columns], object)
        self.threshold_ = model.decision.threshold
        self.feature_importances_ = np.array(list(_importance_by_column(model).values()))
        self.summary_ = asdict(model.provenance.report)
        self.columns_, self.metrics_, self.history_, self.checks_ = (
            self.summary_[key] for key in ("columns", "metrics", "history", "checks")
        )


def _importance_by_column(model: Model) -> dict[str, float]:
    """A family of history columns counts towards its entities, or else towards the time."""
    shares, plan = dict.fromkeys((column.name for column in model.table_columns), 0.0), model.scorer.history
    keys = {feature.name: feature.key or (plan.clock.name,) for feature in plan.features} if plan else {}
    for group, (first, *_) in input_groups(model.scorer).items():
        for owner in (owners := keys.get(first, (first,))):
            shares[owner] += model.reference.importance.get(group, 0) / len(owners)
    return shares
