"""How a model scores rows of a class that it has never seen, found by hiding whole classes from further networks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rarefind.errors import RarefindError
from rarefind.goal import Goal
from rarefind.metrics.scores import Scored
from rarefind.model.scorer import Scorer
from rarefind.progress import listening, progress
from rarefind.task import Task
from rarefind.training.dataset import Dataset
from rarefind.training.job import Job

ROUNDS = 5  # Each class is hidden in one of them.
MEMBERS = 3  # A lone network is surer of strange rows than the ensemble will be.
STORED_CELLS = 120_000


def check_unknown(task: Task, data: Dataset) -> None:
    if task.unknown and (task.goal.kind != "precision" or len(data.rare) < 3 or data.rows.tags is not None):
        raise RarefindError(
            "--unknown sets when to abstain, so it needs --threshold precision=P, and four or more classes with one "
            "to a row."
        )


def unknown_rows(data: Dataset, job: Job, known: Scored, fit_one: Callable[[Dataset, Job], Scorer]) -> Scored:
    """Weighted so that they are the task's share of all rows, beside the `known` ones."""
    assert job.task.unknown
    classes, rng = len(data.labels.values), np.random.default_rng([job.seed, 3])
    hidden = np.array_split(rng.permutation(classes), min(ROUNDS, classes))
    smaller = replace(
        job,
        task=Task(job.task.target, goal=Goal("argmax")),
        recipe=job.recipe.with_settings({"split.folds": min(MEMBERS, job.recipe.split.folds), "split.repeats": 1}),
    )
    scores = []
    for number, among in enumerate(hidden):
        progress("Hiding classes", number, len(hidden))
        is_hidden = np.isin(data.rows.y, among)
        with listening(None):
            scorer = fit_one(data.take(np.flatnonzero(~is_hidden)), smaller)
        rows = rng.permutation(np.flatnonzero(is_hidden))[: max(200, STORED_CELLS // classes // ROUNDS)]
        scores.append(scorer.predict_proba(data.typed.take(rows)))
    probabilities = np.concatenate(scores, dtype=np.float32)
    count = np.ones(len(probabilities))
    weight = count * known.weight.sum() * job.task.unknown / (1 - job.task.unknown) / len(count)
    return Scored(np.zeros(len(count), int), probabilities, weight, count)
