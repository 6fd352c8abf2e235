"""Evaluating models on a labelled table of any size."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import PurePath

import numpy as np
import polars as pl

from rarefind.checks.duplicates import overlap_with_training
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.columns.labels import BLANK, UNSEEN
from rarefind.decide.costs import PooledCosts
from rarefind.errors import RarefindError
from rarefind.evaluation import comparison
from rarefind.evaluation.budget import budget_of
from rarefind.evaluation.figures import confident_mistakes, performance_of
from rarefind.evaluation.request import Request, check_fair_sample
from rarefind.evaluation.segments import segment_source, segments
from rarefind.evaluation.totals import IMMATURE, MOST_SCORES, Accumulator, Totals
from rarefind.io.digest import hash_of
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.metrics.scores import Scored
from rarefind.model.model import Model
from rarefind.notes import Note
from rarefind.parallel import one_blas_thread
from rarefind.results.check import Check
from rarefind.results.evaluation import Evaluation, ModelComparison, Segment
from rarefind.sampling.duplicates import first_equal_row
from rarefind.sampling.event_time import clock_in, periods_of
from rarefind.sampling.maturity import find_maturity, latest_times
from rarefind.sampling.rows import base_rate_factors
from rarefind.sampling.splits import clusters_of
from rarefind.scoring.dead_inputs import check_inputs
from rarefind.scoring.queue import number_in


@one_blas_thread()
def evaluate(
    models: Mapping[str, Model], table: Table, request: Request, most_scores: int = MOST_SCORES
) -> ModelComparison:
    """Each later model is compared with the first, and every model with each baseline column."""
    (name, first), *later = models.items()
    _check_comparable(models, request)
    check_fair_sample(table)
    roles = _roles(first, table, request)
    totals, notes = _totals(Accumulator(list(models.values()), request.target, roles, most_scores), table, request)
    evaluations, scores = {}, {}
    for place, (each, model) in enumerate(models.items()):
        check_inputs(
            model,
            table,
            totals.dead[place],
            [name for name in request.allow if not later or name in model.reference.importance],
        )
        evaluations[each], scores[each] = _evaluation(model, place, totals, table, request, roles, notes)

    rare = first.decision.rare
    contenders = [
        comparison.contender(each, evaluation, sum(map(outcomes.alerts, rare)))
        for (each, evaluation), outcomes in zip(evaluations.items(), totals.outcomes, strict=True)
    ]
    pairs = [(other, name) for other, _ in later]
    for place in range(len(request.baselines)):
        column = roles[f"baseline{place}"].name
        if np.isnan(values := totals.sample[f"baseline{place}"].to_numpy()).all():
            raise RarefindError(f"{column!r} cannot be the baseline: it does not hold numbers, or yes and no.")
        rule = f"{column} (column)" if column in models else column
        scores[rule] = comparison.as_scored(values, scores[name], rare[0])
        contenders.append(comparison.baseline_contender(rule, scores[rule], rare[0], contenders[0].alerts))
        pairs += [(each, rule) for each in models]
    trained_on = [
        each
        for each, evaluation in evaluations.items()
        if "test-in-training" in (check.code for check in evaluation.checks)
    ]
    differences = [
        comparison.beyond_luck(
            found, [models[each] for each in pair] if pair[1] in models else [], contenders[0].ap or 0, trained_on
        )
        for pair in pairs
        if (found := comparison.paired(*pair, scores, rare))
    ]
    gains = {found.name: found.ap for found in differences if found.against == name and found.verdict == "better"}
    least = request.least_gain
    return ModelComparison(
        **vars(evaluations.pop(name)),
        model=name,
        others=evaluations,
        contenders=contenders if pairs else [],
        differences=differences,
        by=", ".join(request.by) or None,
        segments=list(_segments(models, scores, totals, table, request)),
        requirement_met=None if least is None else all(gains.get(other, -1) >= least for other, _ in later),
    )


@one_blas_thread()
def evaluate_alone(model: Model, table: Table, request: Request) -> tuple[Evaluation, Scored]:
    roles = _roles(model, table, request)
    totals, notes = _totals(Accumulator([model], request.target, roles), table, request)
    check_inputs(model, table, totals.dead[0], request.allow)
    return _evaluation(model, 0, totals, table, request, roles, notes)


def _check_comparable(models: Mapping[str, Model], request: Request) -> None:
    (name, first), *later = models.items()
    for other, model in later:
        if (model.decision.names, model.decision.rare) != (first.decision.names, first.decision.rare):
            raise RarefindError(f"{name} and {other} cannot be compared: they do not look for the same labels.")
    if request.baselines and (len(first.decision.shares) > 2 or first.decision.rule.tags):
        raise RarefindError(f"A baseline score needs two classes, and the model has {len(first.decision.shares)}.")
    if request.task.base_rate and first.decision.rule.tags:
        raise RarefindError("--base-rate needs one label for each row, and this model gives tags.")
    if request.least_gain is not None and not later:
        raise RarefindError("--require compares a later model with the first, so name two: OLD NEW.")


def _roles(model: Model, table: Table, request: Request) -> dict[str, Column]:
    """The columns besides the inputs that the figures need."""
    task, known = request.task, model.columns
    roles = {f"baseline{place}": Column(table.find(name), "number") for place, name in enumerate(request.baselines)}
    roles |= {f"by{place}": segment_source(table, by, known)[0] for place, by in enumerate(request.by)}
    if (cost := task.goal.cost_column) and table.has(cost):
        roles["cost"] = number_in(table, cost, known)
    if task.group:
        roles["group"] = Column(table.find(task.group), "category")
    if task.label_time:
        roles["label_time"] = clock_in(table, table.find(task.label_time), role="the label's time")
    if task.time:
        roles["time"] = clock_in(table, table.find(task.time), known)
    elif task.label_delay is not None or task.label_time or request.as_of is not None:
        raise RarefindError("Late labels need each row's time. Name its column with --time.")
    return roles | (request.queue.sources(model, table) if request.queue else {})


def _totals(accumulator: Accumulator, table: Table, request: Request) -> tuple[Totals, list[Note]]:
    """Without the rows that are too young to have their label."""
    clock, task = accumulator.roles.get("time"), request.task
    if clock and task.label_delay is not None:  # The times alone then say which those are, so no row is scored twice.
        last, none = latest_times(np.concatenate([[], *scan(table, partial(_last_times, clock))])), np.zeros(0)
        accumulator = replace(
            accumulator, maturity=find_maturity(task, clock, request.as_of, none, None, none, none, last)
        )
    totals = _accumulate(accumulator, table)
    if clock and not accumulator.maturity and totals.sample.height:
        sample, scored = Batch.from_frame(totals.sample.select("^(label_)?time$")), totals.scored(0)
        times, is_rare = (
            (sample["time"], sample.get("label_time")),
            np.isin(scored.y, accumulator.models[0].decision.rare),
        )
        maturity = find_maturity(task, clock, request.as_of, *times, is_rare, scored.weight, totals.last_times)
        if not maturity.of(*times).all():
            totals = _accumulate(accumulator := replace(accumulator, maturity=maturity), table)
    immature = totals.labels[IMMATURE]
    if immature and not totals.sample.height:
        raise RarefindError(
            f"No row of {table.name} is old enough to have its label. If the labels were taken after its last row, "
            "say when with --as-of."
        )
    if not totals.sample.height:
        raise RarefindError(f"No row of {table.name} has one of the model's labels in {accumulator.target.name!r}.")
    return totals, [accumulator.maturity.note(clock, immature)] if clock and accumulator.maturity and immature else []


def _last_times(clock: Column, piece: Table) -> Iterator[np.ndarray]:
    return (latest_times(typed[clock.name]) for typed, _ in piece.typed([clock]))


def _accumulate(accumulator: Accumulator, table: Table) -> Totals:
    pieces = scan(table, accumulator)
    if (first := next(pieces, None)) is None or not (totals := reduce(add, pieces, first).trimmed()).rows:
        raise RarefindError(f"{table.name} has no rows.")
    return totals


def _evaluation(
    model: Model,
    place: int,
    totals: Totals,
    table: Table,
    request: Request,
    roles: Mapping[str, Column],
    notes: list[Note],
) -> tuple[Evaluation, Scored]:
    decision, outcomes, sample = model.decision, totals.outcomes[place], totals.sample
    kept = Batch.from_frame(pl.DataFrame([sample[role] for role in roles]))
    scored = totals.scored(place)
    group_ids = (
        np.where(kept["group"] == "", np.arange(sample.height), first_equal_row([kept["group"]]))
        if "group" in kept
        else None
    )
    scored = replace(scored, cluster=clusters_of(group_ids, kept.get("time"), scored.weight))
    if (base_rate := request.task.base_rate) is not None:
        by_class = outcomes.weight.sum(1)[:-1]
        if not 0 < by_class[decision.rare].sum() < by_class.sum():
            raise RarefindError(f"A base rate needs both rare and common rows, and {table.name} lacks one of them.")
        factors = base_rate_factors(by_class, decision.rare, base_rate)
        scored, outcomes = replace(scored, weight=scored.weight * factors[scored.y]), outcomes.scaled(factors)
    if place == 0 and (cost := model.task.goal.cost_column) and "cost" in kept:
        decision = replace(decision, costs=PooledCosts.of(scored, decision.rare[0], {cost: kept["cost"]}))
    performance = performance_of(decision, model.task.goal, scored, outcomes=outcomes)

    checks = [
        *overlap_with_training(model.reference.fingerprints, int(totals.known[place]), totals.rows),
        *performance.checks,
    ]
    if not any(check.code == "test-in-training" for check in checks):
        checks[:0] = _same_file(model, table)
    if unseen := totals.labels[UNSEEN]:
        code = (
            "unseen-tags" if decision.rule.tags else "unknown-classes" if len(decision.names) > 2 else "unseen-labels"
        )
        checks.append(Check("unseen-labels", request.target.name, Note(code, count=unseen)))
    notes = [*table.notes, *notes]
    if blank := totals.labels[BLANK]:
        notes.append(Note("unlabelled", count=blank))
    if totals.bar:
        notes.append(Note("curves-sampled", count=len(scored.y)))
    budget = None
    if queue := request.queue:
        money = next((role for role in ("amount", "cost") if role in roles), "")
        keys = queue.keys(decision, scored.probabilities, roles, kept)
        budget = budget_of(queue, decision, scored, keys, kept.get(money), roles[money].name if money else None)
    counts = [totals.labels[k] for k in range(len(decision.names))]
    in_class = [round(figures.rows) for figures in performance.metrics.per_class] if decision.rule.tags else counts
    evaluation = Evaluation(
        **vars(replace(performance, checks=checks)),
        data=PurePath(table.name).name,
        target=request.target.name,
        rows=sum(counts),
        classes=dict(zip(decision.names, in_class, strict=True)),
        mistakes=confident_mistakes(decision, scored, table.row_numbers(sample["position"].to_numpy())),
        notes=notes,
        budget=budget,
    )
    return evaluation, scored


def _same_file(model: Model, table: Table) -> list[Check]:
    """Rows of a few categories have no fingerprints, but their file still has its hash."""
    report = model.provenance.report
    is_same = report.rows <= table.rows <= 2 * report.rows and report.data_hash == hash_of(table)
    return [Check("test-in-training", None, Note("test-in-training", count=report.rows))] * is_same


def _segments(
    models: Mapping[str, Model], scores: Mapping[str, Scored], totals: Totals, table: Table, request: Request
) -> Iterator[Segment]:
    name, first = next(iter(models.items()))
    stands_for = scores[name].count / totals.sample["weight"].to_numpy()
    by_model = {each: (model.decision, scores[each]) for each, model in models.items()}
    for place, by in enumerate(request.by):
        (column, unit), values = segment_source(table, by, first.columns), totals.sample[f"by{place}"]
        yield from segments(
            by, periods_of(column, values.to_numpy(), unit) if unit else values, bool(unit), stands_for, by_model
        )
