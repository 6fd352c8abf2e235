"""The functions that make or train several classifiers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from rarefind.classifier.arguments import LabelColumns, as_names
from rarefind.classifier.estimator import Classifier, unfitted
from rarefind.model.file import load_model
from rarefind.results.backtest import Backtest
from rarefind.results.comparison import Comparison
from rarefind.training.backtest import backtest as run_backtest
from rarefind.training.compare import compare as compare_recipes
from rarefind.training.variants import variants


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
