"""Judging models on a labelled table of any size."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rarefind.data.labels import BLANK, UNSEEN
from rarefind.data.part import counted
from rarefind.data.table import Table
from rarefind.data.target import Mapper, Target
from rarefind.decide.costs import PooledCosts
from rarefind.diagnose.check import Check
from rarefind.diagnose.repeats import overlap_with_training
from rarefind.errors import RarefindError
from rarefind.metrics.scores import Scored
from rarefind.model.model import Model
from rarefind.pipeline import versus
from rarefind.pipeline.dataset import base_rate_factors, unreadable_notes
from rarefind.pipeline.judge import confident_mistakes, judge, label_names
from rarefind.pipeline.tally import MOST_SCORES, Tallier, Tally
from rarefind.report.summary import Assessment, Evaluation


def evaluate(
    model: Model, table: Table, target: Target, base_rate: float | None = None, mapper: Mapper = map
) -> Evaluation:
    tally = _tally(Tallier([model], target, cost=_cost_column(model, table)), table, mapper)
    return _evaluation(model, 0, tally, table, target, base_rate)[0]


def assess(
    models: Mapping[str, Model],
    table: Table,
    target: Target,
    base_rate: float | None = None,
    baseline: str | None = None,
    by: str | None = None,
    mapper: Mapper = map,
    most_scores: int = MOST_SCORES,
) -> Assessment:
    """Each later model is set against the first, and every model against the `baseline` column."""
    (name, first), *later = models.items()
    for other, model in later:
        if (label_names(model), model.rare) != (label_names(first), first.rare):
            raise RarefindError(f"{name} and {other} cannot be compared: they do not look for the same labels.")
    if baseline and len(first.shares) > 2:
        raise RarefindError(f"A baseline score needs two classes, and the model has {len(first.shares)}.")
    baseline, by = baseline and table.find(baseline), by and table.find(by)
    tallier = Tallier(list(models.values()), target, baseline, _cost_column(first, table), by, most_scores)
    tally = _tally(tallier, table, mapper)
    summaries, scores = {}, {}
    for place, (each, model) in enumerate(models.items()):
        summaries[each], scores[each] = _evaluation(model, place, tally, table, target, base_rate)

    contenders = [versus.contender(each, summary, first.rare) for each, summary in summaries.items()]
    pairs = [(other, name) for other, _ in later]
    if baseline:
        if np.isnan(values := tally.sample["baseline"].to_numpy()).all():
            raise RarefindError(f"{baseline!r} cannot be the baseline: it does not hold numbers, or yes and no.")
        rule = f"{baseline} (column)" if baseline in models else baseline
        scores[rule] = versus.as_scored(values, scores[name], first.rare[0])
        contenders.append(versus.baseline_contender(rule, scores[rule], first.rare[0], contenders[0].alerts))
        pairs += [(each, rule) for each in models]
    segments = []
    if by:
        stands_for = scores[name].count / tally.sample["weight"].to_numpy()
        segments = versus.segments(tally.sample["segment"], stands_for, {n: (m, scores[n]) for n, m in models.items()})
    return Assessment(
        **vars(summaries.pop(name)),
        model=name,
        others=summaries,
        contenders=contenders if pairs else [],
        differences=[found for pair in pairs if (found := versus.paired(*pair, scores, first.rare))],
        by=by,
        segments=segments,
    )


def _cost_column(model: Model, table: Table) -> str | None:
    name = model.goal.cost_column
    return table.find(name) if name and table.has(name) else None


def _tally(tallier: Tallier, table: Table, mapper: Mapper) -> Tally:
    total, part_notes = None, []
    for its_tally, its_notes in mapper(tallier, list(enumerate(table.parts))):
        total = total + its_tally if total and its_tally else total or its_tally
        part_notes.append(its_notes)
    if total is None or not (tally := total.trimmed()).rows:
        raise RarefindError(f"{table.name} has no rows.")
    if not tally.sample.height:
        raise RarefindError(f"No row of {table.name} has one of the model's labels in {tallier.target.name!r}.")
    return replace(tally, notes=tuple(table.notes_with(part_notes)))


def _evaluation(
    model: Model, place: int, tally: Tally, table: Table, target: Target, base_rate: float | None
) -> tuple[Evaluation, Scored]:
    names, scored, outcomes = label_names(model), tally.scored(place), tally.outcomes[place]
    if base_rate is not None:
        totals = outcomes.weight.sum(1)
        if not 0 < totals[model.rare].sum() < totals.sum():
            raise RarefindError(f"A base rate needs both rare and common rows, and {table.name} lacks one of them.")
        factors = base_rate_factors(totals, model.rare, base_rate)
        scored, outcomes = replace(scored, weight=scored.weight * factors[scored.y]), outcomes.scaled(factors)
    costs = model.costs
    if place == 0 and model.goal.cost_column and "cost" in tally.sample.columns:
        costs = PooledCosts.of(scored, model.rare[0], {model.goal.cost_column: tally.sample["cost"].to_numpy()})
    result = judge(model, scored, costs, outcomes=outcomes)

    checks = [*overlap_with_training(model.fingerprints, int(tally.known[place]), tally.rows), *result.checks]
    if unseen := tally.labels[UNSEEN]:
        finding = f"Left out {counted(unseen, 'row')} with a label that the model never saw."
        checks.append(Check("unseen-labels", target.name, f"{finding} Correct the labels, or train on them."))
    notes = [*tally.notes, *unreadable_notes(tally.unreadable)]
    if blank := tally.labels[BLANK]:
        notes.append(f"Left out {counted(blank, 'row')} with no label.")
    if tally.bar:
        notes.append(f"The counts are exact. Curves and segments are from a weighted sample of {len(scored.y):,} rows.")
    classes = {name: tally.labels[k] for k, name in enumerate(names)}
    evaluation = Evaluation(
        **vars(replace(result, checks=checks)),
        data=table.name,
        target=target.name,
        rows=sum(classes.values()),
        classes=classes,
        mistakes=confident_mistakes(model, scored, tally.sample["position"].to_numpy()),
        notes=notes,
    )
    return evaluation, scored
