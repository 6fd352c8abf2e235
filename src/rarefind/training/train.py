"""Training, from a table to a model and its summary."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import PurePath

import numpy as np
import polars as pl

from rarefind.checks.duplicates import conflicting_labels, fingerprints
from rarefind.checks.figures import overfitting
from rarefind.decide.choose import check_goal
from rarefind.drift.profile import profile_of
from rarefind.evaluation.figures import confident_mistakes, performance_of
from rarefind.explain.importance import column_importance, top_words
from rarefind.explain.reasons import typical_values
from rarefind.io.table import Table
from rarefind.model.model import Model, Provenance, Reference
from rarefind.notes import Note
from rarefind.parallel import one_blas_thread
from rarefind.progress import progress
from rarefind.results.check import Check
from rarefind.results.training import Training
from rarefind.sampling.splits import random_split, time_split
from rarefind.training.dataset import Dataset, prepare
from rarefind.training.fit import Fitted, fit
from rarefind.training.held_out import held_out_scores
from rarefind.training.job import Job
from rarefind.training.leaks import drop_leaks, point_out_strength
from rarefind.training.rate_shift import check_shift


@dataclass(frozen=True)
class Trained:
    model: Model
    held_out: Callable[[], pl.DataFrame]  # makes the table of every evaluated row's out-of-fold scores


def train(table: Table, job: Job) -> Trained:
    job = job.spelled_as_in(table)
    data, leaks = drop_leaks(prepare(table, job), job)
    task = replace(job.task, positive=data.labels.values[data.rare[0]] if len(data.labels.values) == 2 else None)
    check_goal(task.goal, len(data.labels.values))
    if task.goal.cost_column:
        data.quantity(task.goal.cost_column, "the cost of a miss")  # A bad column should fail before the training.
    fitted = fit_dataset(data, job)

    progress("Checking")
    with one_blas_thread():
        reference = _reference(data, fitted)
        report = _report(table, data, fitted, reference.importance, job, leaks)
    provenance = Provenance(metadata.version("rarefind"), job.recipe.to_settings(), job.seed, report)
    model = Model(task, fitted.scorer, fitted.decision, reference, provenance)
    return Trained(model, partial(held_out_scores, model, table, data, fitted))


def fit_dataset(data: Dataset, job: Job) -> Fitted:
    """One seed gives every recipe with the same split the same rows."""
    rows, time, group_ids = data.rows, job.task.time, data.group_ids(job.task.group)
    split = random_split(job.recipe.split, rows.y, group_ids, np.random.default_rng([job.seed, 1]))
    if time is None:
        return fit(data, split, group_ids, job)
    by_time = time_split(data.quantity(time, "the time"), rows.y, rows.weight, group_ids, time)
    # The refit is calibrated to the recent rows. Its rule stays the one that was tested on a later period.
    refit = fit(data, split, group_ids, job, calibrate_on=~by_time.train[0])
    return replace(fit(data, by_time, group_ids, job), scorer=refit.scorer)


def _reference(data: Dataset, fitted: Fitted) -> Reference:
    typed, rows = data.sample.typed, data.sample.rows
    return Reference(
        rows=int(data.census.rows.sum()),
        importance=column_importance(fitted.scorer, fitted.decision, typed, rows.y, rows.weight),
        typical=typical_values(data.columns, typed, rows.weight),
        histograms=profile_of(data.columns, typed, rows.y, rows.weight),
        fingerprints=fingerprints(data.columns, data.typed, data.rows.y),
    )


def _report(
    table: Table, data: Dataset, fitted: Fitted, importance: dict[str, float], job: Job, leaks: list[Check]
) -> Training:
    sample, decision, task = data.sample, fitted.decision, job.task
    performance = performance_of(decision, task.goal, fitted.scored, fitted.shortfall)
    time_figure, shifts = (None, []) if task.time else check_shift(sample, job, fitted.best_epoch)
    checks = [
        *leaks,
        *performance.checks,
        *point_out_strength(data, importance, performance.metrics.ap, leaks),
        *conflicting_labels(data.columns, sample.typed, sample.rows.y, table.row_numbers(sample.rows.position)),
        *shifts,
    ]
    return Training(
        **vars(replace(performance, checks=checks)),
        data=PurePath(data.name).name,  # Its folder would tell who trained the model, and where.
        target=task.target,
        rows=int(data.census.rows.sum()),
        classes=dict(zip(decision.names, data.census.rows.tolist(), strict=True)),
        mistakes=confident_mistakes(decision, fitted.scored, table.row_numbers(data.rows.position[fitted.judged])),
        notes=data.notes,
        columns={column.name: column.kind for column in data.columns},
        reasons={column.name: column.reason for column in data.columns if column.reason},
        importance=importance,
        words=top_words(fitted.scorer, decision, sample.typed, sample.rows.y, importance),
        recipe=Note.of(job.recipe.about),
        seed=job.seed,
        method=fitted.split.method,
        time=task.time,
        group=task.group,
        history=fitted.history,
        best_epoch=fitted.best_epoch,
        overfitting=overfitting(fitted.history, fitted.best_epoch, job.recipe.epochs),
        time_split=time_figure,
        exercise=fitted.exercise,
    )
