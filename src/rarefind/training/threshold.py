"""Giving a trained model another goal, from the held-out scores that it stores."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from rarefind.columns.cells import fold
from rarefind.decide.choose import choose_rule, goals_by_class
from rarefind.errors import RarefindError, did_you_mean
from rarefind.evaluation.audit import with_audit_figures
from rarefind.evaluation.figures import performance_of
from rarefind.goal import Goal
from rarefind.metrics.scores import Outcomes, Scored
from rarefind.model.model import Model
from rarefind.notes import Note
from rarefind.results.evaluation import Performance
from rarefind.training.testing import tested

Summary = TypeVar("Summary", bound=Performance)


def with_goal(model: Model, goal: Goal) -> Model:
    """The same networks under a new rule, with the summary and its test brought up to date."""
    decision, before = model.decision, model.provenance.report
    if decision.unknown and goal.kind != "precision":
        decision = replace(decision, unknown=None)
    goals_by_class(goal, decision.labels, decision.rare, decision.rule.tags)
    if goal.cost_column:
        goal = replace(goal, miss=_cost_column(model, goal.cost_column))
    scored = _with_totals_of(before, decision.held_out)
    miss_costs = decision.costs.at(goal.cost_column, scored.probabilities[:, decision.rare[0]])
    choice = choose_rule(
        goal,
        scored,
        decision.labels,
        decision.rare,
        miss_costs,
        ensemble=len(model.scorer.members) > 1 and not model.task.time,
        rows_per_day=decision.rows_per_day,
        unknown=decision.unknown,
    )
    decision = replace(decision, rule=choice.rule)
    report = replace(
        _restated(before, performance_of(decision, goal, scored, choice.shortfall)),
        notes=list(dict.fromkeys([*before.notes, Note("goal-changed")])),
        options=before.options | {"goal": str(goal)},
        test=None,
    )
    provenance = replace(model.provenance, report=report)
    changed = replace(
        model,
        task=replace(model.task, goal=goal, unknown=model.task.unknown if decision.unknown else None),
        decision=decision,
        provenance=provenance,
    )
    changed = with_audit_figures(changed, choice.shortfall)
    if not before.test or not (stored := provenance.test_scores):
        return changed
    scored = _with_totals_of(before.test, stored)
    outcomes = Outcomes.of(scored, decision.rule(scored.probabilities))
    return tested(changed, _restated(before.test, performance_of(decision, goal, scored, outcomes=outcomes)), stored)


def _with_totals_of(result: Performance, sample: Scored) -> Scored:
    """Post-stratification: a sample's weights only estimate each class's total, which the result has exactly.

    The difference goes to the rows that stand for others, so that rare and doubtful rows still count as themselves.
    """
    totals, y = np.array([figures.rows for figures in result.metrics.per_class]), sample.y
    unseen = sample.weight * (1 - 1 / np.maximum(sample.count, 1))
    if not unseen.any():
        return sample
    if sample.tags is not None:
        return replace(sample, weight=sample.weight * sum(result.metrics.confusion[0]) / sample.weight.sum())

    def by_class(weight: np.ndarray) -> np.ndarray:
        return np.maximum(np.bincount(y, weight, len(totals)), 1e-100)

    weight = sample.weight + unseen * ((totals - by_class(sample.weight)) / by_class(unseen)).clip(-0.5, 0.5)[y]
    return replace(sample, weight=weight * np.where(totals > 0, totals / by_class(weight), 1)[y])


def _restated(before: Summary, result: Performance) -> Summary:
    """No threshold changes the ranking, which was measured on all the rows and not on a sample of them."""
    old, new = before.metrics, result.metrics
    per_class = [replace(b, ap=a.ap, roc_auc=a.roc_auc) for a, b in zip(old.per_class, new.per_class, strict=True)]
    ranges = [b | {"ap": a["ap"]} for a, b in zip(before.intervals.per_class, result.intervals.per_class, strict=True)]
    checks = [check for check in before.checks if check.code != "goal-not-met"]
    result = replace(
        result,
        metrics=replace(new, ap=old.ap, roc_auc=old.roc_auc, log_loss=old.log_loss, per_class=per_class),
        intervals=replace(result.intervals, ap=before.intervals.ap, per_class=ranges),
        calibration=before.calibration,
        checks=checks + [check for check in result.checks if check.code == "goal-not-met"],
    )
    return replace(before, **vars(result))


def _cost_column(model: Model, name: str) -> str:
    known = {fold(column): column for column in model.decision.costs.means}
    if fold(name) in known:
        return known[fold(name)]
    hint = did_you_mean(name, known.values()) if known else "It had no number columns, or too few rare rows."
    raise RarefindError(
        f"The model holds no costs for {name!r}. {hint} For a column that was not an input, train again with the goal."
    )
