"""Training, from a table to a model and its summary."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from rarefind.data.split import random_split, time_split
from rarefind.data.table import Table
from rarefind.data.target import Target
from rarefind.decide.choose import check_goal
from rarefind.diagnose.check import Check
from rarefind.metrics.scores import measure
from rarefind.model.model import Model
from rarefind.pipeline.dataset import Dataset, prepare
from rarefind.pipeline.fit import Fitted, fit
from rarefind.pipeline.job import Job
from rarefind.report.summary import Training


@dataclass(frozen=True)
class Trained:
    model: Model
    summary: Training
    data: Dataset
    fitted: Fitted  # what the summary judges; under a split by time, `model` is a refit


def train(table: Table, target: Target, job: Job) -> Trained:
    data = prepare(table, target, job)
    check_goal(job.goal, len(data.labels.values))
    model, fitted = fit_dataset(data, job, job.time and table.find(job.time), job.group and table.find(job.group))
    summary = _summarise(data, fitted, job)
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
    return replace(
        refit, rule=fitted.model.rule, held_out=fitted.model.held_out, miss_costs=fitted.model.miss_costs
    ), fitted


def _summarise(data: Dataset, fitted: Fitted, job: Job) -> Training:
    model, names = fitted.model, [str(label) for label in data.labels.values]
    return Training(
        data=data.name,
        target=data.target,
        rows=int(data.census.rows.sum()),
        classes=dict(zip(names, data.census.rows.tolist(), strict=True)),
        rare=[names[k] for k in data.rare],
        goal=str(job.goal),
        threshold=model.threshold,
        metrics=measure(fitted.scored, model.rule(fitted.scored.probabilities), data.rare),
        checks=[Check("goal-not-met", None, fitted.shortfall)] if fitted.shortfall else [],
        notes=data.notes,
        columns={column.name: column.kind for column in data.columns},
        reasons={column.name: column.reason for column in data.columns if column.reason},
        recipe=job.recipe.about,
        seed=job.seed,
        method=fitted.split.method,
        history=fitted.history,
        best_epoch=fitted.best_epoch,
        exercise=fitted.exercise,
    )
