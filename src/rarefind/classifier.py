"""The scikit-learn estimator."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self, cast

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from rarefind.columns.parsing import parse_row, unreadable_notes
from rarefind.columns.tags import read_labels
from rarefind.drift.check import check_drift
from rarefind.errors import RarefindError, needs_extra
from rarefind.evaluation.evaluate import evaluate
from rarefind.evaluation.request import Request, parse_requirement, task_for
from rarefind.explain.occlusion import input_groups
from rarefind.explain.reasons import Reason
from rarefind.goal import Goal, parse_share
from rarefind.io.arguments import labels_of, single_row, tag_names, weights_of
from rarefind.io.nested import TargetName
from rarefind.io.open import open_table, table_of
from rarefind.io.table import Table
from rarefind.metrics.scores import ABSTAIN
from rarefind.model.file import load_model, save_model
from rarefind.model.model import Model
from rarefind.recipe import Recipe, load_recipe
from rarefind.report import results as results  # Registers the pages.
from rarefind.results.backtest import Backtest
from rarefind.results.base import Page
from rarefind.results.comparison import Comparison
from rarefind.results.drift import Drift
from rarefind.results.evaluation import ModelComparison
from rarefind.sampling.labelling import with_label_values
from rarefind.sampling.target import Target
from rarefind.scoring.predict import REASONS, predictions, probabilities, reasons
from rarefind.scoring.queue import Queue
from rarefind.scoring.sources import History, for_models, history_columns, open_data
from rarefind.search.train import train
from rarefind.task import Task
from rarefind.training.backtest import backtest as run_backtest
from rarefind.training.compare import compare as compare_recipes
from rarefind.training.job import Job
from rarefind.training.threshold import with_goal
from rarefind.training.variants import variants

# The parameters that are short names for a recipe's settings.
SETTINGS = {
    "layers": "layers",
    "dropout": "dropout",
    "initializer": "initializer",
    "gamma": "loss.gamma",
    "alpha": "loss.alpha",
    "class_weight": "loss.class_weight",
    "optimizer": "optimizer.name",
    "learning_rate": "optimizer.rate",
    "batch_size": "batch_size",
    "epochs": "epochs",
    "folds": "split.folds",
    "patience": "stopping.patience",
    "encoder": "features.encoder",
}
WARNED_OF = ("leak", "goal-not-met")


class Classifier(ClassifierMixin, BaseEstimator):
    """A calibrated neural classifier for rare classes, on numbers, categories, dates and text.

    Parameters
    ----------
    recipe : a preset's name or a TOML file.
    effort : "quick", "normal" or "best".
    layers, dropout, initializer, gamma, alpha, class_weight, optimizer, learning_rate, batch_size, epochs, folds,
    patience, encoder : the recipe's settings; None keeps the recipe's own.
    settings : any other settings, by dotted key, such as {"plateau.patience": 3}.
    threshold : the goal of the rule that `predict` follows: "f1", "argmax", a probability, "precision=0.9",
        "recall=0.8", "top=0.1%", "top=20/day", "cost=MISS,ALARM" or "cost=COLUMN,ALARM".
        `set_threshold` changes it after `fit`.
    positive : the label to look for. By default it is the rarer of two, or all but the largest.
    base_rate : the true share of the rare classes, when the rows were already down-sampled.
    types : column name to "number", "category", "text", "date" or "ignored", to override a guess.
    time : the column of event times, to split by. By default one is looked for; False shuffles the rows.
    entities : columns such as the card or the shop, whose earlier rows give history columns.
    label_delay, label_time : how long a label takes, such as "7d", or the column that says when each was known.
    id : the column that names each row.
    tags : what separates the tags in a cell. Lists of tags, or a matrix of 0 and 1, need no setting.
    unknown : the share of live rows whose class training lacks, for a precision goal to allow for.
    blank_is : the label that a blank stands for.
    group : a column whose rows stay on one side of every split.
    weight : a column that says how many rows each row stands for.
    use, drop, keep : columns that are the only inputs, that are none, or that are though they look like ids or leaks.
    device : "auto", "cpu" or "gpu".
    random_state : the same seed gives the same model.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_ : as in scikit-learn.
    threshold_ : the positive class's threshold, or with more classes one per label.
    columns_ : each column's kind.
    feature_importances_ : each column's share of the movement in the scores.
    held_out_ : after `fit`, each evaluated row's out-of-fold scores, as a frame.
    metrics_, history_, checks_, summary_ : as `rarefind train --json` prints them. A leak or an unmet goal is
        also raised as a warning.
    """

    def __init__(
        self,
        recipe: str | os.PathLike[str] | Recipe = "default",
        *,
        effort: str = "normal",
        layers: Sequence[int] | None = None,
        dropout: float | None = None,
        initializer: str | None = None,
        gamma: float | None = None,
        alpha: float | Sequence[float] | Mapping[Any, float] | None = None,
        class_weight: float | str | Mapping[Any, float] | None = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        folds: int | None = None,
        patience: int | None = None,
        encoder: str | None = None,
        settings: Mapping[str, Any] | None = None,
        threshold: str | float = "f1",
        positive: Any = None,
        base_rate: float | None = None,
        types: Mapping[str, str] | None = None,
        time: str | Literal[False] | None = None,
        group: str | None = None,
        id: str | None = None,
        entities: Sequence[str] | None = None,
        label_delay: str | float | None = None,
        label_time: str | None = None,
        blank_is: Any = None,
        tags: str | None = None,
        unknown: str | float | None = None,
        weight: str | None = None,
        use: Sequence[str] | None = None,
        drop: Sequence[str] | None = None,
        keep: Sequence[str] | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.recipe = recipe
        self.effort = effort
        self.layers = layers
        self.dropout = dropout
        self.initializer = initializer
        self.gamma = gamma
        self.alpha = alpha
        self.class_weight = class_weight
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.folds = folds
        self.patience = patience
        self.encoder = encoder
        self.settings = settings
        self.threshold = threshold
        self.positive = positive
        self.base_rate = base_rate
        self.types = types
        self.time = time
        self.group = group
        self.id = id
        self.entities = entities
        self.label_delay = label_delay
        self.label_time = label_time
        self.blank_is = blank_is
        self.tags = tags
        self.unknown = unknown
        self.weight = weight
        self.use = use
        self.drop = drop
        self.keep = keep
        self.device = device
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, history: Any = None, labels: Any = None, as_of: Any = None
    ) -> Self:
        """`X` is a frame, an array, a list of texts or a file's path. `y` holds the labels, or names their column.

        A row's weight counts as its frequency. `history` holds older rows, `labels` is a table of labels by id or
        row number, and `as_of` is when the labels were taken.
        """
        return self._fit(*self._job(X, y, sample_weight, history, labels, as_of))

    def retrain(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        history: Any = None,
        labels: Any = None,
        as_of: Any = None,
    ) -> "Classifier":
        """A new Classifier for newer rows, with this one's task, recipe and columns, as `train --like` makes."""
        later = _unfitted(self._fitted())
        table, job = later._job(
            X, _Names(self.model_.task.label_columns) if y is None else y, sample_weight, history, labels, as_of
        )
        return later._fit(table, replace(job, like=self.model_.table_columns))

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
        scores = probabilities(model, table, _names(allow))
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
        decision = self._fitted().decision
        table = self._table(X)
        cells, _ = Target(labels_of(y, table, X), separator=self.model_.task.tags).of(
            pl.DataFrame(height=table.rows), 0
        )
        (truth, tags), chosen = (
            read_labels(decision.labels, cells, decision.tag_totals),
            decision.rule(self.predict_proba(X)),
        )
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
        queue, table = Queue.of(top, per, rank_by, case, label), self._table(_as_path(X), history)
        return pl.concat(predictions(self._fitted(), table, _names(carry), queue, explain, _names(allow)))

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        against: "Mapping[str, Classifier] | None" = None,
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
        task, table = self.model_.task.updated(**named), self._open(_as_path(X))
        given = None if y is None or "target" in named else labels_of(y, table, X)
        if given is not None and any(model.scorer.history for model in models.values()):
            table = with_label_values(table, task, given)  # Earlier rows of X are history, labels and all.
        table = self._table(table, history, labels, list(models.values()), task)
        request = Request(
            task_for(list(models.values()), table, base_rate=base_rate, label_delay=_text(label_delay), **named),
            given,
            None if "weight" in named else weights_of(sample_weight, table),
            _text(as_of),
            _names(baseline),
            _names(by),
            Queue.of(top, per, rank_by, case, label),
            parse_requirement(require),
            _names(allow),
        )
        return evaluate(models, table, request)

    def drift(self, X: Any, ignore: Sequence[str] = (), *, history: Any = None) -> Drift:
        """Whether these rows still look like the training rows. It needs no labels."""
        return check_drift(self._fitted(), self._table(_as_path(X), history), _names(ignore))

    def features(self, X: Any, *, history: Any = None) -> pl.DataFrame:
        """The rows with the history columns that the model would see."""
        return pl.concat(history_columns(self._fitted(), self._table(_as_path(X), history)))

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
        earlier = _history(history, self._fitted().expected)
        run_server(
            RowScorer(self.model_),
            host,
            port,
            token,
            print,
            lang,
            store=Path(store) if store else None,
            history=earlier,
        )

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _job(self, X: Any, y: Any, sample_weight: Any, history: Any, labels: Any, as_of: Any) -> tuple[Table, Job]:
        state = self.random_state
        if isinstance(state, np.random.RandomState):
            state = state.randint(2**31)
        seed = int(np.random.default_rng().integers(2**31) if state is None else state)
        recipe = load_recipe(self.recipe, self.effort).with_settings(self._settings())
        named = _columns_named(y)
        table = _table_of(_as_path(X), list(map(TargetName, named)))
        given = None if named else labels_of(y, table, X)
        task = Task(
            ", ".join(named) if given is None else given.name,
            self.positive,
            self.base_rate,
            Goal.parse(self.threshold),
            self.weight if sample_weight is None else None,
            time=self.time,
            group=self.group,
            id=self.id,
            entities=_names(self.entities),
            label_delay=_text(self.label_delay),
            label_time=self.label_time,
            blank_is=self.blank_is,
            tags=self.tags,
            tag_columns=named if len(named) > 1 else tag_names(y),
            unknown=parse_share(self.unknown),
            use=_names(self.use),
            drop=_names(self.drop),
            keep=_names(self.keep),
            types=dict(self.types or {}),
        )
        older, listed = (
            None if rows is None else _table_of(_as_path(rows), [task.target]) for rows in (history, labels)
        )
        weights = weights_of(sample_weight, table)
        return table, Job(task, recipe, seed, self.device, (), given, weights, older, listed, as_of=_text(as_of))

    def _settings(self) -> dict[str, Any]:
        changes = {key: getattr(self, name) for name, key in SETTINGS.items() if getattr(self, name) is not None}
        return {**(self.settings or {}), **changes}

    def _fit(self, table: Table, job: Job) -> Self:
        trained = train(table, job)
        self._adopt(trained.model)
        self.held_out_ = trained.held_out()
        self._warn(WARNED_OF)
        return self

    def _warn(self, codes: Sequence[str]) -> None:
        for check in self.checks_:
            if check["code"] in codes:
                warnings.warn(f"[{check['code']}] {check['message']}", stacklevel=3)

    def _table(
        self, X: Any, history: Any = None, labels: Any = None, models: Sequence[Model] = (), task: Task | None = None
    ) -> Table:
        model = self._fitted()
        listed = None if labels is None else _table_of(_as_path(labels), [model.task.target])
        return for_models(models or [model], self._open(X), _history(history, model.expected), listed, task)

    def _open(self, X: Any) -> Table:
        model = self._fitted()
        expect = model.expected
        if isinstance(X, Mapping) and single_row(X):
            X = [X]
        table = (
            open_data(X, model)
            if isinstance(X, os.PathLike)
            else _table_of(X, [*expect, TargetName(model.task.target)])
        )
        if not model.scorer.named and not all(map(table.has, expect)):
            # Fitted on an array, so a frame's columns count by position too.
            for part in (table, *table.parts):
                part.named = False
        return table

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


def load(path: str | os.PathLike[str]) -> Classifier:
    """Open a model file, from `Classifier.save` or from `rarefind train`."""
    model = load_model(path)
    classifier = _unfitted(model)
    classifier._adopt(model)
    return classifier


def compare(
    X: Any,
    y: Any,
    recipes: Sequence[str] = (),
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    seeds: int = 3,
    sample_weight: Any = None,
    **parameters: Any,
) -> Comparison:
    """Train each recipe, at each combination of the `vary` settings, on the same rows and seeds.

    The first is the baseline. `parameters` are those of `Classifier`, and apply to all.
    """
    shared = Classifier(**parameters)
    named = variants(_names(recipes) or [cast(str, shared.recipe)], vary or {}, shared._settings(), shared.effort)
    return compare_recipes(*shared._job(X, y, sample_weight, None, None, None), named, seeds)


def backtest(
    X: Any,
    y: Any = None,
    *,
    like: Classifier,
    every: str | float,
    history: Any = None,
    labels: Any = None,
    as_of: Any = None,
) -> Backtest:
    """Retrain `like`, which need not be fitted, every so often on the labels known by then."""
    model = getattr(like, "model_", None)
    template, y = (_unfitted(model), _Names(model.task.label_columns) if y is None else y) if model else (like, y)
    table, job = template._job(X, y, None, history, labels, as_of)
    return run_backtest(table, replace(job, like=model.table_columns if model else ()), str(every))


def _importance_by_column(model: Model) -> dict[str, float]:
    """A family of history columns counts towards its entities, or else towards the time."""
    shares, plan = dict.fromkeys((column.name for column in model.table_columns), 0.0), model.scorer.history
    keys = {feature.name: feature.key or (plan.clock.name,) for feature in plan.features} if plan else {}
    for group, (first, *_) in input_groups(model.scorer).items():
        for owner in (owners := keys.get(first, (first,))):
            shares[owner] += model.reference.importance.get(group, 0) / len(owners)
    return shares


def _columns_named(y: Any) -> tuple[str, ...]:
    """None, unless `y` names the labels' column."""
    return (y,) if isinstance(y, str) else y if isinstance(y, _Names) else ()


class _Names(tuple[str, ...]):
    """A model's own label columns, as a `y`."""


def _text(value: Any) -> str | None:
    return f"{value.total_seconds():.0f}s" if isinstance(value, timedelta) else None if value is None else str(value)


def _unfitted(model: Model) -> Classifier:
    """With the parameters that would train this model again."""
    task, provenance = model.next_task, model.provenance
    parameters = {
        name: value
        for name, value in vars(task).items()
        if name not in ("target", "goal", "tag_columns") and value not in ((), {})
    }
    return Classifier(provenance.recipe, threshold=str(task.goal), random_state=provenance.seed, **parameters)


def _as_path(X: Any) -> Any:
    """Not for the methods that score: there a string is likelier a text that someone forgot to put in a list."""
    return Path(X) if isinstance(X, str) else X


def _table_of(X: Any, expect: Sequence[str]) -> Table:
    if isinstance(X, Table):
        return X
    return open_table(X, expect) if isinstance(X, os.PathLike) else table_of(X, expect)


def _history(rows: Any, expect: Sequence[str]) -> History:
    if isinstance(rows, str) and rows.lower() == "none":
        return "none"
    return None if rows is None else _table_of(_as_path(rows), expect)


def _names(names: Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)
