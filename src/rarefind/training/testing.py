"""A new model's figures on a test table, beside those that training reported."""

from dataclasses import replace

from rarefind.errors import RarefindError
from rarefind.evaluation.evaluate import evaluate_alone
from rarefind.evaluation.request import Request, task_for
from rarefind.io.table import Table
from rarefind.metrics.scores import Scored
from rarefind.model.model import Model
from rarefind.notes import Note
from rarefind.results.check import Check
from rarefind.results.evaluation import Evaluation
from rarefind.scoring.sources import for_models
from rarefind.training.job import Job

STORED_ROWS = 5_000


def check_test(table: Table, job: Job) -> None:
    """What can be told before the training."""
    if not job.label_table:
        for name in job.task.label_columns:
            table.find(name)
    if not sum(batch.height for batch in table.batches([])):
        raise RarefindError(f"{table.name} has no rows.")


def with_test(model: Model, table: Table, trained_on: Table, job: Job) -> Model:
    """The test is taken to be a table like the one trained on, with the same weights and base rate."""
    task = model.task
    weight = task.weight if task.weight and table.has(task.weight) else None
    earlier = trained_on if model.scorer.history else None
    table = for_models([model], table, earlier, None if table.has(task.target) else job.label_table)
    test, scored = evaluate_alone(
        model, table, Request(task_for([model], table, weight=weight, base_rate=task.base_rate), as_of=job.as_of)
    )
    return tested(model, test, scored.thinned(STORED_ROWS)[1])


def tested(model: Model, test: Evaluation, scored: Scored) -> Model:
    report = model.provenance.report
    checks = [check for check in report.checks if check.code != "test-outside-interval"]
    for name in ("ap", "precision", "recall"):
        figure, interval = getattr(test.metrics, name), getattr(report.intervals, name)
        if figure is not None and interval and not interval.low <= figure <= interval.high:
            values = {"name": Note(f"figure-{name}"), "figure": figure, "low": interval.low, "high": interval.high}
            checks.insert(0, Check("test-outside-interval", None, Note("test-outside-interval", **values)))
            break
    return replace(
        model,
        provenance=replace(model.provenance, report=replace(report, test=test, checks=checks), test_scores=scored),
    )
