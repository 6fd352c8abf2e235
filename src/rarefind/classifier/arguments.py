"""Python values, in the forms that the jobs take."""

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


def columns_named(y: Any) -> tuple[str, ...]:
    """None, unless `y` names the labels' column."""
    return (y,) if isinstance(y, str) else y if isinstance(y, LabelColumns) else ()


class LabelColumns(tuple[str, ...]):
    """A model's own label columns, as a `y`."""


def as_text(value: Any) -> str | None:
    return f"{value.total_seconds():.0f}s" if isinstance(value, timedelta) else None if value is None else str(value)


def as_path(X: Any) -> Any:
    """Not for the methods that score: there a string is likelier a text that someone forgot to put in a list."""
    return Path(X) if isinstance(X, str) else X


def as_table(X: Any, expect: Sequence[str]) -> Table:
    if isinstance(X, Table):
        return X
    return open_table(X, expect) if isinstance(X, os.PathLike) else table_of(X, expect)


def as_history(rows: Any, expect: Sequence[str]) -> History:
    if isinstance(rows, str) and rows.lower() == "none":
        return "none"
    return None if rows is None else as_table(as_path(rows), expect)


def as_names(names: Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)
