"""Retraining period by period, each time on only the labels that would then have been known."""

from pathlib import PurePath

import numpy as np

from rarefind.checks.figures import FEWEST_RARE_ROWS
from rarefind.columns.zones import wall_clock
from rarefind.durations import DAY, parse_duration
from rarefind.errors import RarefindError
from rarefind.evaluation.request import check_fair_sample
from rarefind.evaluation.segments import segment_figures
from rarefind.io.table import Table
from rarefind.notes import Note
from rarefind.progress import listening, progress
from rarefind.results.backtest import Backtest, Period
from rarefind.sampling.event_time import spell_moment
from rarefind.sampling.maturity import Maturity
from rarefind.training.dataset import Dataset
from rarefind.training.fit import fit
from rarefind.training.job import Job
from rarefind.training.prepare import prepare
from rarefind.training.validation import plan_validation

MOST_PERIODS = 100
FIGURES = ("ap", "precision", "recall", "predicted_rate", "observed_rate")


def backtest(table: Table, job: Job, every: str) -> Backtest:
    parse_duration(every)  # A bad one should fail before the log is read.
    table, job = job.applied_to(table)
    check_fair_sample(table)
    data, leaks = prepare(table, job)
    if (clock := data.clock) is None:
        raise RarefindError("A backtest needs each row's time. Name its column with --time.")
    step, first, last = parse_duration(every, clock.kind == "date"), np.nanmin(data.time), np.nanmax(data.time)
    if not step or (last - first) / step > MOST_PERIODS:
        raise RarefindError(
            f"--every {every} gives over {MOST_PERIODS} periods, which is the limit. Choose a longer one."
        )
    first -= wall_clock(np, np.array([first]), clock.zone)[0] % DAY if clock.kind == "date" and step >= DAY else 0
    starts, periods, skipped = np.arange(first + step, last + step * 1e-9, step), [], 0
    label_time = data.quantity(job.task.label_time, "the label's time") if job.task.label_time else None
    for number, start in enumerate(starts):
        progress("Periods tried:", number, len(starts))
        known = (data.time < start) & Maturity(start - data.delay, start).of(data.time, label_time)
        within = np.flatnonzero((data.time >= start) & (data.time < start + step))
        counts = np.bincount(data.rows.y[known], minlength=len(data.labels.values))
        if counts.min() < 2 or counts[data.rare].sum() < FEWEST_RARE_ROWS or np.ptp(data.time[known]) == 0:
            skipped += 1
        elif len(within):
            with listening(None):
                periods.append(
                    _period(data.take(np.flatnonzero(known)), data, within, job, (start, min(start + step, last)))
                )
    if not periods:
        raise RarefindError(
            f"No period of {every} has {FEWEST_RARE_ROWS} rare rows before it to train on. Choose a shorter one."
        )
    notes = data.notes + [Note("periods-skipped", count=skipped)] * bool(skipped)
    return Backtest(
        PurePath(data.name).name, job.task.target, clock.name, every, str(job.task.goal), periods, leaks, notes
    )


def _period(earlier: Dataset, data: Dataset, within: np.ndarray, job: Job, ends: tuple[float, float]) -> Period:
    fitted = fit(earlier, plan_validation(earlier, job), job)
    scored = data.scored(within, fitted.scorer.predict_proba(data.typed.take(within)))
    _, figures, intervals = segment_figures(fitted.decision, scored)
    _, promised, _ = segment_figures(fitted.decision, fitted.scored)
    assert data.clock
    start, end, trained_until = (spell_moment(data.clock, moment) for moment in (*ends, earlier.time.max()))
    rows = scored.weight.sum()
    return Period(
        start,
        end,
        trained_until,
        round(rows),
        round(rows * (figures["alert_rate"] or 0)),
        promised["ap"],
        promised["precision"],
        **{key: figures[key] for key in FIGURES},
        intervals={key: intervals[key] for key in FIGURES if key in intervals},
    )
