"""Judging a model on a labelled table."""

from collections import Counter

import numpy as np

from rarefind.data.labels import BLANK, UNSEEN
from rarefind.data.table import Table
from rarefind.data.target import Target
from rarefind.diagnose.check import Check
from rarefind.errors import RarefindError
from rarefind.metrics.scores import Scored, measure
from rarefind.model.model import Model
from rarefind.pipeline.dataset import base_rate_factors, unreadable_notes
from rarefind.pipeline.predict import scores
from rarefind.report.summary import Evaluation


def evaluate(model: Model, table: Table, target: Target, base_rate: float | None = None) -> Evaluation:
    batches, start, unreadable = [], 0, Counter[str]()
    for probabilities, raw in scores(model, table, target.columns, unreadable):
        labels, weights = target.of(raw, start)
        batches.append((model.labels.codes(labels), probabilities, weights))
        start += len(probabilities)
    if not start:
        raise RarefindError(f"{table.name} has no rows.")
    y, probabilities, weights = map(np.concatenate, zip(*batches, strict=True))
    scored = Scored(y, probabilities, weights, weights).take(y >= 0)
    if not len(scored.y):
        raise RarefindError(f"No row of {table.name} has one of the model's labels in {target.name!r}.")
    names = [str(label) for label in model.labels.values]
    if base_rate is not None:
        factors = base_rate_factors(np.bincount(scored.y, scored.weight, len(names)), model.rare, base_rate)
        scored = Scored(scored.y, scored.probabilities, scored.weight * factors[scored.y], scored.count)
    blank, unseen = int((y == BLANK).sum()), int((y == UNSEEN).sum())
    return Evaluation(
        data=table.name,
        target=target.name,
        rows=len(scored.y),
        classes=dict(zip(names, np.bincount(scored.y, minlength=len(names)).tolist(), strict=True)),
        rare=[names[k] for k in model.rare],
        goal=str(model.goal),
        threshold=model.threshold,
        metrics=measure(scored, model.rule(scored.probabilities), model.rare),
        checks=[Check("unseen-labels", target.name, f"Left out {unseen:,} rows with a label that the model never saw.")]
        * (unseen > 0),
        notes=[*table.notes, *unreadable_notes(unreadable), *[f"Left out {blank:,} rows with no label."] * (blank > 0)],
    )
