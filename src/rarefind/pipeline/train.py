"""Training, from a table to a model and its summary."""

from dataclasses import asdict, dataclass, replace
from pathlib import PurePath

import numpy as np

from rarefind.data.split import random_split, time_split
from rarefind.data.table import Table
from rarefind.data.target import Target
from rarefind.decide.choose import check_goal
from rarefind.decide.costs import PooledCosts
from rarefind.diagnose.check import Check
from rarefind.diagnose.explain import typical_values
from rarefind.diagnose.importance import column_importance, telling_words
from rarefind.diagnose.profile import profile_of
from rarefind.diagnose.repeats import conflicting_labels, fingerprints
from rarefind.diagnose.results import overfitting
from rarefind.model.model import Model
from rarefind.parallel import one_blas_thread
from rarefind.pipeline.dataset import Dataset, prepare
from rarefind.pipeline.fit import Fitted, fit
from rarefind.pipeline.job import Job
from rarefind.pipeline.judge import confident_mistakes, judge, label_names
from rarefind.pipeline.leaks import point_out_strength, screen_leaks
from rarefind.pipeline.shift import check_shift
from rarefind.report.summary import Training


@dataclass(frozen=True)
class Trained:
    model: Model
    summary: Training
    data: Dataset
    fitted: Fitted  # what the summary judges; under a split by time, `model` is a refit


def train(table: Table, target: Target, job: Job) -> Trained:
    job = job.spelled_as_in(table)
    data, leaks = screen_leaks(prepare(table, target, job), job)
    check_goal(job.goal, len(data.labels.values))
    if job.goal.cost_column:
        data.quantity(job.goal.cost_column, "the cost of a miss")  # A bad column should fail before the training.
    model, fitted = fit_dataset(data, job, job.time, job.group)
    job.progress("Checking", 0, None)
    few = data.glance
    model = replace(
        model,
        costs=_pooled_costs(data, fitted, job),
        typical=typical_values(data.columns, few.typed, few.rows.weight),
        profile=profile_of(data.columns, few.typed, few.rows.y, few.rows.weight),
        fingerprints=fingerprints(data.columns, data.typed, data.rows.y),
    )
    with one_blas_thread():
        summary = _summarise(data, model, fitted, job, leaks)
    return Trained(replace(model, summary=asdict(summary)), summary, data, fitted)


def fit_dataset(data: Dataset, job: Job, time: str | None, group: str | None) -> tuple[Model, Fitted]:
    """The model to keep, and the fit that judges it. One seed gives every recipe with the same split the same rows."""
    rows, ties = data.rows, data.ties(group)
    split = random_split(job.recipe.split, rows.y, ties, np.random.default_rng([job.seed, 1]))
    if time is None:
        fitted = fit(data, split, ties, job)
        return fitted.model, fitted
    by_time = time_split(data.quantity(time, "the time"), rows.y, rows.weight, ties, time)
    fitted = fit(data, by_time, ties, job)
    # The refit is calibrated to the recent rows. Its rule stays the one that was tested on a later period.
    refit = fit(data, split, ties, job, calibrate_on=~by_time.train[0]).model
    return replace(refit, rule=fitted.model.rule, held_out=fitted.model.held_out), fitted


def _pooled_costs(data: Dataset, fitted: Fitted, job: Job) -> PooledCosts:
    if len(data.labels.values) > 2:
        return PooledCosts([], {})
    amounts = {column.name: data.typed[column.name] for column in data.columns if column.kind == "number"}
    if (name := job.goal.cost_column) and name not in amounts:
        amounts[name] = data.quantity(name, "the cost of a miss")
    is_rare = fitted.scored.y == data.rare[0]
    of_rare = {name: np.asarray(values)[fitted.judged[is_rare]] for name, values in amounts.items()}
    return PooledCosts.of(fitted.scored.take(is_rare), data.rare[0], of_rare)


def _summarise(data: Dataset, model: Model, fitted: Fitted, job: Job, leaks: list[Check]) -> Training:
    rows, few = data.rows, data.glance
    result = judge(model, fitted.scored, model.costs, fitted.shortfall)
    importance = column_importance(model, few.typed, few.rows.y, few.rows.weight)
    time_figure, shifts = (None, []) if job.time else check_shift(few, job, fitted.best_epoch)
    checks = [
        *leaks,
        *result.checks,
        *point_out_strength(data, importance, result.metrics.ap, leaks),
        *conflicting_labels(data.columns, few.typed, few.rows.y, few.rows.position),
        *shifts,
    ]
    return Training(
        **vars(replace(result, checks=checks)),
        data=PurePath(data.name).name,  # Its folder would tell who trained the model, and where.
        target=data.target,
        rows=int(data.census.rows.sum()),
        classes=dict(zip(label_names(model), data.census.rows.tolist(), strict=True)),
        mistakes=confident_mistakes(model, fitted.scored, rows.position[fitted.judged]),
        notes=data.notes,
        columns={column.name: column.kind for column in data.columns},
        reasons={column.name: column.reason for column in data.columns if column.reason},
        importance=importance,
        words=telling_words(model, few.typed, few.rows.y, importance),
        recipe=job.recipe.about,
        seed=job.seed,
        method=fitted.split.method,
        time=job.time,
        group=job.group,
        history=fitted.history,
        best_epoch=fitted.best_epoch,
        overfitting=overfitting(fitted.history, fitted.best_epoch, job.recipe.epochs),
        time_split=time_figure,
        exercise=fitted.exercise,
    )
