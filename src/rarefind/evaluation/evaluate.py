"""Evaluating models on a labelled table of any size."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import reduce
from operator import add

import numpy as np

from rarefind.checks.duplicates import overlap_with_training
from rarefind.columns.labels import BLANK, UNSEEN
from rarefind.decide.costs import PooledCosts
from rarefind.errors import RarefindError
from rarefind.evaluation import comparison
from rarefind.evaluation.figures import confident_mistakes, performance_of
from rarefind.evaluation.totals import MOST_SCORES, Accumulator, Totals
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.metrics.scores import Scored
from rarefind.model.model import Model
from rarefind.notes import Note
from rarefind.results.check import Check
from rarefind.results.evaluation import Evaluation, ModelComparison
from rarefind.sampling.rows import base_rate_factors
from rarefind.sampling.target import Target


def evaluate(
    models: Mapping[str, Model],
    table: Table,
    target: Target,
    base_rate: float | None = None,
    baseline: str | None = None,
    by: str | None = None,
    most_scores: int = MOST_SCORES,
) -> ModelComparison:
    """Each later model is set against the first, and every model against the `baseline` column."""
    (name, first), *later = models.items()
    for other, model in later:
        if (model.decision.names, model.decision.rare) != (first.decision.names, first.decision.rare):
            raise RarefindError(f"{name} and {other} cannot be compared: they do not look for the same labels.")
    if baseline and len(first.decision.shares) > 2:
        raise RarefindError(f"A baseline score needs two classes, and the model has {len(first.decision.shares)}.")
    baseline, by = baseline and table.find(baseline), by and table.find(by)
    accumulator = Accumulator(list(models.values()), target, baseline, _cost_column(first, table), by, most_scores)
    totals = _accumulate(accumulator, table)
    summaries, scores = {}, {}
    for place, (each, model) in enumerate(models.items()):
        summaries[each], scores[each] = _evaluation(model, place, totals, table, target, base_rate)

    contenders = [comparison.contender(each, summary, first.decision.rare) for each, summary in summaries.items()]
    pairs = [(other, name) for other, _ in later]
    if baseline:
        if np.isnan(values := totals.sample["baseline"].to_numpy()).all():
            raise RarefindError(f"{baseline!r} cannot be the baseline: it does not hold numbers, or yes and no.")
        rule = f"{baseline} (column)" if baseline in models else baseline
        scores[rule] = comparison.as_scored(values, scores[name], first.decision.rare[0])
        contenders.append(
            comparison.baseline_contender(rule, scores[rule], first.decision.rare[0], contenders[0].alerts)
        )
        pairs += [(each, rule) for each in models]
    segments = []
    if by:
        stands_for = scores[name].count / totals.sample["weight"].to_numpy()
        segments = comparison.segments(
            totals.sample["segment"], stands_for, {n: (m, scores[n]) for n, m in models.items()}
        )
    return ModelComparison(
        **vars(summaries.pop(name)),
        model=name,
        others=summaries,
        contenders=contenders if pairs else [],
        differences=[found for pair in pairs if (found := comparison.paired(*pair, scores, first.decision.rare))],
        by=by,
        segments=segments,
    )


def _cost_column(model: Model, table: Table) -> str | None:
    name = model.task.goal.cost_column
    return table.find(name) if name and table.has(name) else None


def _accumulate(accumulator: Accumulator, table: Table) -> Totals:
    pieces = scan(table, accumulator)
    if (first := next(pieces, None)) is None or not (totals := reduce(add, pieces, first).trimmed()).rows:
        raise RarefindError(f"{table.name} has no rows.")
    if not totals.sample.height:
        raise RarefindError(f"No row of {table.name} has one of the model's labels in {accumulator.target.name!r}.")
    return totals


def _evaluation(
    model: Model, place: int, totals: Totals, table: Table, target: Target, base_rate: float | None
) -> tuple[Evaluation, Scored]:
    names, scored, outcomes = model.decision.names, totals.scored(place), totals.outcomes[place]
    if base_rate is not None:
        by_class = outcomes.weight.sum(1)
        if not 0 < by_class[model.decision.rare].sum() < by_class.sum():
            raise RarefindError(f"A base rate needs both rare and common rows, and {table.name} lacks one of them.")
        factors = base_rate_factors(by_class, model.decision.rare, base_rate)
        scored, outcomes = replace(scored, weight=scored.weight * factors[scored.y]), outcomes.scaled(factors)
    costs = model.decision.costs
    if place == 0 and model.task.goal.cost_column and "cost" in totals.sample.columns:
        costs = PooledCosts.of(
            scored, model.decision.rare[0], {model.task.goal.cost_column: totals.sample["cost"].to_numpy()}
        )
    result = performance_of(replace(model.decision, costs=costs), model.task.goal, scored, outcomes=outcomes)

    checks = [
        *overlap_with_training(model.reference.fingerprints, int(totals.known[place]), totals.rows),
        *result.checks,
    ]
    if unseen := totals.labels[UNSEEN]:
        checks.append(Check("unseen-labels", target.name, Note("unseen-labels", count=unseen)))
    notes = table.notes
    if blank := totals.labels[BLANK]:
        notes.append(Note("unlabelled", count=blank))
    if totals.bar:
        notes.append(Note("curves-sampled", count=len(scored.y)))
    classes = {name: totals.labels[k] for k, name in enumerate(names)}
    evaluation = Evaluation(
        **vars(replace(result, checks=checks)),
        data=table.name,
        target=target.name,
        rows=sum(classes.values()),
        classes=classes,
        mistakes=confident_mistakes(model.decision, scored, table.row_numbers(totals.sample["position"].to_numpy())),
        notes=notes,
    )
    return evaluation, scored


def as_test(model: Model, table: Table) -> Evaluation:
    """On a table like the one that it was trained on, with the same weights and base rate."""
    task = model.task
    target = Target(task.target, task.weight if task.weight and table.has(task.weight) else None)
    result = evaluate({"": model}, table, target, task.base_rate)
    return Evaluation(**{part.name: getattr(result, part.name) for part in fields(Evaluation)})
