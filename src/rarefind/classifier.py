"""The scikit-learn estimator."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags

from rarefind.data.frames import series_of
from rarefind.data.schema import parse_row
from rarefind.data.table import table_of
from rarefind.data.target import Target
from rarefind.decide.goal import Goal
from rarefind.diagnose.explain import Reason
from rarefind.errors import RarefindError
from rarefind.metrics.scores import ABSTAIN
from rarefind.model.file import load_model, save_model
from rarefind.model.model import Model
from rarefind.pipeline.dataset import unreadable_notes
from rarefind.pipeline.job import Job
from rarefind.pipeline.predict import REASONS, reasons, scores
from rarefind.pipeline.threshold import with_goal
from rarefind.pipeline.train import train
from rarefind.recipe import Recipe, load_recipe
from rarefind.report.html import Page, write_page
from rarefind.report.results import results_page
from rarefind.report.summary import Training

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
PLAIN_VALUES = {str, float, int, bool, type(None)}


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
        "recall=0.8", "top=0.1%", "cost=MISS,ALARM" or "cost=COLUMN,ALARM". `set_threshold` changes it after `fit`.
    positive : the label to look for, of two. By default it is the rarer.
    base_rate : the true share of the rare classes, when the rows were already down-sampled.
    types : column name to "number", "category", "text", "date" or "ignored", to override a guess.
    time : a column to split by: train on the earliest rows, judge on the latest, then refit on all.
    group : a column whose rows stay on one side of every split.
    device : "auto", "cpu" or "gpu".
    random_state : the same seed gives the same model.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_ : as in scikit-learn.
    threshold_ : the positive class's threshold, or with more classes one per label.
    columns_ : each column's kind.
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
        time: str | None = None,
        group: str | None = None,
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
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`X` is a Polars or pandas frame, an array, or a list of texts. A row's weight counts as its frequency."""
        job, table, labels = self._job(), table_of(X), _labels(y)
        rows = sum(batch.height for batch in table.batches([]))
        if len(labels) != rows:
            raise RarefindError(f"X has {rows} rows, and y has {len(labels)}: inconsistent numbers of samples.")
        trained = train(table, Target(labels, _weights(sample_weight, rows)), job)
        self._adopt(replace(trained.model, named=table.named))
        self._warn(WARNED_OF)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """True probabilities, a column for each of `classes_`. One row may also be given as a dict."""
        model = self._fitted()
        if (row := _single_row(X)) is not None and model.named:
            try:
                return model.predict_proba(parse_row(row, model.inputs))
            except RarefindError:
                X = [row]  # The general path counts an unreadable value, and words its errors for tables.
        unreadable = Counter[str]()
        batches = [probabilities for probabilities, _ in scores(model, self._table(X), (), unreadable)]
        for note in unreadable_notes(unreadable):
            warnings.warn(note, stacklevel=2)
        return np.concatenate(batches)

    def predict(self, X: Any) -> np.ndarray:
        """Labels by the stored rule. Under a precision goal with many classes, a doubtful row gets None."""
        chosen = self._fitted().rule(self.predict_proba(X))
        if self.model_.rule.least_confidence:
            return np.where(chosen == ABSTAIN, np.array(None), self.classes_.astype(object)[chosen])
        return self.classes_[chosen]

    def explain(self, X: Any, top: int = REASONS) -> list[list[Reason]]:
        """For each row, its strongest reasons: a column, its value or word, and the effect on the log-odds."""
        if top < 1:
            raise RarefindError(f"top is the number of reasons for each row, so it cannot be {top}.")
        model = self._fitted()
        return list(reasons(model, self._table([X] if isinstance(X, Mapping) and _single_row(X) else X), top))

    def set_threshold(self, goal: str | float) -> Self:
        """Follow another goal, in any form that `threshold` takes, with no retraining."""
        self._adopt(with_goal(self._fitted(), Goal.parse(goal)))
        self.threshold = goal
        self._warn(["goal-not-met"])
        return self

    def report(self, path: str | os.PathLike[str] | None = None, *, lang: str = "en") -> Page:
        """The training report, as HTML that a notebook displays. With a path, it is written there too."""
        page = Page(results_page(Training.stored(self._fitted().summary), lang))
        if path is not None:
            write_page(page, path)
        return page

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `rarefind.load` and the command line both read."""
        save_model(self._fitted(), path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _job(self) -> Job:
        changes = {key: getattr(self, name) for name, key in SETTINGS.items() if getattr(self, name) is not None}
        state = self.random_state
        if isinstance(state, np.random.RandomState):
            state = state.randint(2**31)
        return Job(
            recipe=load_recipe(self.recipe, self.effort).with_settings({**(self.settings or {}), **changes}),
            seed=int(np.random.default_rng().integers(2**31) if state is None else state),
            goal=Goal.parse(self.threshold),
            positive=self.positive,
            base_rate=self.base_rate,
            types=self.types or {},
            time=self.time,
            group=self.group,
            set_aside_leaks=False,
            device=self.device,
        )

    def _warn(self, codes: Sequence[str]) -> None:
        for check in self.checks_:
            if check["code"] in codes:
                warnings.warn(f"[{check['code']}] {check['message']}", stacklevel=3)

    def _table(self, X: Any) -> Any:
        table = table_of(X)
        if not self.model_.named:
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
        mixed = len({type(label) for label in model.labels.values}) > 1
        self.classes_ = np.array(model.labels.values, object if mixed else None)
        self.n_features_in_ = len(model.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array([column.name for column in model.columns], object)
        self.threshold_ = model.threshold
        self.summary_ = model.summary
        self.columns_, self.metrics_, self.history_, self.checks_ = (
            model.summary[key] for key in ("columns", "metrics", "history", "checks")
        )


def load(path: str | os.PathLike[str]) -> Classifier:
    """Open a model file, from `Classifier.save` or from `rarefind train`."""
    model = load_model(path)
    seed, time, group = (model.summary[key] for key in ("seed", "time", "group"))
    classifier = Classifier(model.recipe, threshold=str(model.goal), time=time, group=group, random_state=seed)
    classifier._adopt(model)
    return classifier


def _labels(y: Any) -> pl.Series:
    if y is None:
        raise RarefindError("Classifier requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    if not isinstance(y, pl.Series) and getattr(y, "ndim", None) != 1:
        y = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
        if y.ndim == 2 and y.shape[1] == 1:
            warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 3)
            y = y[:, 0]
        if y.ndim != 1:
            raise RarefindError(f"y should be a 1d array with one label per row, not of shape {y.shape}.")
    labels = series_of(y)
    if labels.dtype.is_float() and labels.is_infinite().any():
        raise RarefindError("Input y contains infinity, which cannot be a label.")
    return labels.alias(name if isinstance(name, str) and name else "y")


def _weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (rows,)):
        raise RarefindError(f"sample_weight needs one value for each of {rows} rows, and has shape {weights.shape}.")
    return np.broadcast_to(weights, rows).copy()


def _single_row(X: Any) -> Mapping[str, Any] | None:
    """X as one row of named values, if it is one: a frame's machinery costs more than scoring it."""
    if isinstance(X, list) and len(X) == 1:
        X = X[0]
    elif isinstance(X, pl.DataFrame) and X.height == 1:
        X = X.row(0, named=True)
    elif hasattr(X, "iloc") and X.ndim == 2 and len(X) == 1:
        row = dict(zip(X.columns.tolist(), X.to_numpy(object)[0].tolist(), strict=True))
        return row if set(map(type, row.values())) <= PLAIN_VALUES else None
    if not isinstance(X, Mapping):
        return None
    plain = set(map(type, X.values())) <= PLAIN_VALUES
    return X if plain or all(np.ndim(value) == 0 for value in X.values()) else None
