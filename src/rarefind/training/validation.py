"""How a dataset's rows are held out: by time if it has an event time, and else in shuffled folds of whole groups."""

from dataclasses import dataclass

import numpy as np

from rarefind.columns.column import Column
from rarefind.errors import RarefindError
from rarefind.notes import Note
from rarefind.sampling.event_time import spell_moment
from rarefind.sampling.splits import Split, random_split, stratified_positions, stretches, time_split
from rarefind.training.dataset import Dataset
from rarefind.training.job import Job

INNER_FOLDS = 10
# With fewer rare rows, luck moves a figure further than the passing of time usually does.
FEWEST_TO_EVALUATE = 50
EMBARGO = 0.07  # of the span of time


@dataclass(frozen=True)
class Validation:
    split: Split
    notes: tuple[Note, ...] = ()


def plan_validation(data: Dataset, job: Job) -> Validation:
    """One seed gives every recipe with the same split the same rows."""
    if data.clock is not None:
        return _by_time(data, data.clock, job)
    return Validation(random_split(job.recipe.split, data.rows.y, data.group_ids, np.random.default_rng([job.seed, 1])))


def inner_folds(data: Dataset, rng: np.random.Generator) -> np.ndarray:
    """A training row's target encodings leave out its whole inner fold, and so its neighbours in time or its group."""
    if data.clock is not None:
        return stretches(data.time, data.rows.weight, np.arange(1, INNER_FOLDS) / INNER_FOLDS)
    return (stratified_positions(data.rows.y, data.group_ids, rng) * INNER_FOLDS).astype(np.int64)


def _by_time(data: Dataset, clock: Column, job: Job) -> Validation:
    rows, time, notes = data.rows, data.time, []
    split = time_split(job.recipe.split, time, rows.y, rows.weight, Note("time-split", column=clock.name))
    latest, is_rare = np.asarray(split.test.any(0)), np.isin(rows.y, data.rare)
    if not latest.any() or not split.train.any(1).all():
        raise RarefindError(f"{clock.name!r} has too few different times to split by. Shuffle with --time none.")
    start, forward = time[latest].min(), np.asarray(split.test.any(1))

    # Live, the labels of the rows just before would not have come in yet. And with no known delay, what holds only
    # for days after training, such as which shop is bad just now, must not be promised for next month.
    wait = (
        data.delay
        if job.task.label_delay or job.task.label_time
        else EMBARGO * np.ptp(np.nanquantile(time, (0.01, 0.99)))
    )
    earlier = np.sort(time[is_rare & (time < start)])
    gap = min(wait, start - earlier[len(earlier) // 2]) if len(earlier) else 0
    if gap < data.delay:
        notes.append(Note("gap-shortened", latest=spell_moment(clock, start - gap)))
    train = split.train & ~(forward[:, None] & (time > start - gap) & (time < start))

    if job.task.group:
        apart = np.array(
            [
                rows & ~np.isin(data.group_ids, data.group_ids[held])
                for rows, held in zip(train, split.tune, strict=True)
            ]
        )
        if all(((apart & kind).sum(1) >= (train & kind).sum(1) / 2).all() for kind in (is_rare, ~is_rare)):
            train = apart
        else:
            notes.append(Note("groups-return", column=job.task.group))

    observed = np.maximum(rows.count[latest], 1)
    counts = (
        np.bincount(rows.y[latest], observed, len(data.labels.values))
        if rows.tags is None
        else observed @ rows.tags[latest]
    )
    if (
        min(np.median(counts[data.rare]), observed.sum() - counts[data.rare].max()) < FEWEST_TO_EVALUATE
        and not forward.all()
    ):
        notes.append(Note("stretches-pooled", count=round(counts[data.rare].sum())))
        latest = np.asarray(split.tune.any(0))
    first, last = (spell_moment(clock, moment) for moment in (time[latest].min(), time[latest].max()))
    method = Note("time-split-dates", column=clock.name, first=first, last=last)
    return Validation(Split(train, split.tune, split.tune & latest, method), tuple(notes))
