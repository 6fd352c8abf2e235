"""Training, from a table to a model and its summary."""

import json
import shlex
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import polars as pl

from rarefind.checks.duplicates import conflicting_labels, fingerprints
from rarefind.checks.figures import overfitting
from rarefind.drift.profile import profile_of
from rarefind.evaluation.figures import confident_mistakes, performance_of
from rarefind.explain.importance import column_importance, top_words
from rarefind.explain.reasons import typical_values
from rarefind.io.digest import hash_of
from rarefind.io.table import Table
from rarefind.model.model import Histogram, Model, Provenance, Reference
from rarefind.notes import Note
from rarefind.parallel import one_blas_thread
from rarefind.progress import progress
from rarefind.recipe import load_recipe
from rarefind.results.check import Check
from rarefind.results.training import Training
from rarefind.sampling.event_time import spell_moment
from rarefind.task import Task
from rarefind.training.dataset import Dataset
from rarefind.training.fit import Fitted, fit
from rarefind.training.held_out import held_out_scores
from rarefind.training.history import repeating_ids
from rarefind.training.job import Job
from rarefind.training.leaks import point_out_strength
from rarefind.training.new_values import new_value_figures
from rarefind.training.prepare import prepare
from rarefind.training.rate_shift import check_shift
from rarefind.training.validation import Validation, plan_validation


@dataclass(frozen=True)
class Trained:
    model: Model
    held_out: Callable[[], pl.DataFrame]  # makes the table of every evaluated row's out-of-fold scores


def train(table: Table, job: Job, fit: Callable[[Dataset, Validation, Job], Fitted] = fit) -> Trained:
    table, job = job.applied_to(table)
    data, leaks = prepare(table, job)
    positive = data.labels.values[data.rare[0]] if len(data.rare) == 1 else None
    task = replace(job.task, positive=positive, time=data.clock.name if data.clock else job.task.time)
    task = replace(task, tags=task.tags or "|") if data.rows.tags is not None else task
    job = replace(job, task=task)
    hasher = ThreadPoolExecutor(1)
    data_hash = hasher.submit(hash_of, table)
    hasher.shutdown(wait=False)
    fitted = fit(data, plan_validation(data, job), job)

    progress("Checking")
    with one_blas_thread():
        reference = _reference(data, fitted)
        report = _report(table, data, fitted, reference.importance, job, leaks)
    provenance = Provenance(
        report.version, job.recipe.to_settings(), job.seed, replace(report, data_hash=data_hash.result())
    )
    model = Model(task, fitted.scorer, fitted.decision, reference, provenance)
    return Trained(model, partial(held_out_scores, model, table, data, fitted, job.carry))


def _reference(data: Dataset, fitted: Fitted) -> Reference:
    typed, rows = data.sample.typed, data.sample.rows
    return Reference(
        rows=int(data.census.rows.sum()),
        importance=column_importance(fitted.scorer, fitted.decision, typed, rows.y, rows.weight),
        typical=typical_values(data.columns, typed, rows.weight),
        histograms=_histograms(data.sample),
        fingerprints=fingerprints(data.columns, data.typed, data.rows.y),
        row_id=next(iter(data.row_ids), None),
    )


def _histograms(data: Dataset) -> list[Histogram]:
    """History columns are profiled on the latest rows, where their windows are fullest."""
    made = data.history.columns if data.history else []
    own = profile_of(
        [column for column in data.columns if column not in made], data.typed, data.rows.y, data.rows.weight
    )
    if not made:
        return own
    latest = data.take(np.flatnonzero(data.time >= np.nanquantile(data.time, 0.8)))
    return own + [
        replace(histogram, skipped=None, ticks=None)
        for histogram in profile_of(made, latest.typed, latest.rows.y, latest.rows.weight)
    ]


def _report(
    table: Table, data: Dataset, fitted: Fitted, importance: dict[str, float], job: Job, leaks: list[Check]
) -> Training:
    sample, decision, task = data.sample, fitted.decision, job.task
    performance = performance_of(decision, task.goal, fitted.scored, fitted.shortfall)
    time_figure, shifts = (None, []) if task.time or task.tags else check_shift(sample, job, fitted.best_epoch)
    recurring = repeating_ids(sample) if data.clock and not task.entities else []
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
        classes=dict(
            zip(
                decision.names,
                (data.census.rows if data.census.tags is None else data.census.tags).tolist(),
                strict=True,
            )
        ),
        mistakes=confident_mistakes(decision, fitted.scored, table.row_numbers(data.rows.position[fitted.evaluated])),
        notes=[
            *data.notes,
            *fitted.validation.notes,
            *[Note("unknown-share", share=task.unknown or 0)] * bool(task.unknown),
            *[Note("history-suggested", options=shlex.join(f"--entity={name}" for name in recurring))]
            * bool(recurring),
        ],
        columns={column.name: column.kind for column in data.columns},
        reasons={column.name: column.reason for column in data.columns if column.reason},
        importance=importance,
        words=top_words(fitted.scorer, decision, sample.typed, sample.rows.y, importance, sample.rows.tags),
        recipe=Note.of(job.recipe.about),
        seed=job.seed,
        method=fitted.validation.split.method,
        time=task.time or None,
        group=task.group,
        history=fitted.history,
        best_epoch=fitted.best_epoch,
        overfitting=overfitting(fitted.history, fitted.best_epoch, job.recipe.epochs),
        time_split=time_figure,
        exercise=fitted.exercise,
        new_values=new_value_figures(data, fitted, importance, task.group),
        recurring_ids=recurring,
        version=metadata.version("rarefind"),
        options=_options(job),
        dates=(spell_moment(data.clock, np.nanmin(data.time)), spell_moment(data.clock, np.nanmax(data.time)))
        if data.clock
        else None,
    )


def _options(job: Job) -> dict[str, Any]:
    """What was not left at its default, as JSON holds it."""
    given = vars(job.task) | {"goal": str(job.task.goal), "as_of": job.as_of} | job.recipe.to_settings()
    default = vars(Task("")) | load_recipe().to_settings() | {"goal": "f1", "as_of": None, "about": job.recipe.about}
    options = {key: value for key, value in given.items() if value != default[key]}
    if Path(encoder := job.recipe.features.encoder).is_absolute():
        options["features.encoder"] = Path(encoder).name
    return json.loads(json.dumps(options))
