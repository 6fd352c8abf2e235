"""The functions that make or train several classifiers."""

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
from rarefind.classifier.arguments import LabelColumns, as_history, as_names, as_path, as_table, as_text, columns_named
from rarefind.classifier.estimator import Classifier, unfitted


def load(path: str | os.PathLike[str]) -> Classifier:
    """Open a model file, from `Classifier.save` or from `rarefind train`."""
    model = load_model(path)
    classifier = unfitted(model)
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
    named = variants(as_names(recipes) or [cast(str, shared.recipe)], vary or {}, shared._settings(), shared.effort)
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
    template, y = (unfitted(model), LabelColumns(model.task.label_columns) if y is None else y) if model else (like, y)
    table, job = template._job(X, y, None, history, labels, as_of)
    return run_backtest(table, replace(job, like=model.table_columns if model else ()), str(every))


