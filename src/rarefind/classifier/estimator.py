"""The scikit-learn estimator: its parameters, and how they become a training job."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from rarefind.classifier.arguments import (
    LabelColumns,
    as_label_table,
    as_names,
    as_path,
    as_table,
    as_text,
    columns_named,
)
from rarefind.classifier.fitted import FittedMixin
from rarefind.goal import Goal, parse_share
from rarefind.history.join import open_history
from rarefind.io.arguments import labels_of, tag_names, weights_of
from rarefind.io.nested import TargetName
from rarefind.io.table import Table
from rarefind.model.model import Model
from rarefind.recipe import Recipe, load_recipe
from rarefind.search.train import train
from rarefind.task import Task
from rarefind.training.job import Job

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


class Classifier(FittedMixin, ClassifierMixin, BaseEstimator):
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
        later = unfitted(self._fitted())
        table, job = later._job(
            X, LabelColumns(self.model_.task.label_columns) if y is None else y, sample_weight, history, labels, as_of
        )
        return later._fit(table, replace(job, like=self.model_.table_columns))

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
        named = columns_named(y)
        table = as_table(as_path(X), list(map(TargetName, named)))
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
            entities=as_names(self.entities),
            label_delay=as_text(self.label_delay),
            label_time=self.label_time,
            blank_is=self.blank_is,
            tags=self.tags,
            tag_columns=named if len(named) > 1 else tag_names(y),
            unknown=parse_share(self.unknown),
            use=as_names(self.use),
            drop=as_names(self.drop),
            keep=as_names(self.keep),
            types=dict(self.types or {}),
        )
        earlier = open_history(history, [task.target])
        return table, Job(
            task,
            recipe,
            seed,
            self.device,
            labels=given,
            weights=weights_of(sample_weight, table),
            history=None if earlier == "none" else earlier,
            label_table=as_label_table(labels, task.target),
            as_of=as_text(as_of),
        )

    def _settings(self) -> dict[str, Any]:
        changes = {key: getattr(self, name) for name, key in SETTINGS.items() if getattr(self, name) is not None}
        return {**(self.settings or {}), **changes}

    def _fit(self, table: Table, job: Job) -> Self:
        trained = train(table, job)
        self._adopt(trained.model)
        self.held_out_ = trained.held_out()
        self._warn(WARNED_OF)
        return self


def unfitted(model: Model) -> Classifier:
    """With the parameters that would train this model again."""
    task, provenance = model.next_task, model.provenance
    parameters = {
        name: value
        for name, value in vars(task).items()
        if name not in ("target", "goal", "tag_columns") and value not in ((), {})
    }
    return Classifier(provenance.recipe, threshold=str(task.goal), random_state=provenance.seed, **parameters)
