"""Giving a trained model another goal, from the held-out scores that it stores."""

from dataclasses import replace

from rarefind.columns.cells import fold
from rarefind.decide.choose import check_goal, choose_rule
from rarefind.errors import RarefindError, did_you_mean
from rarefind.evaluation.figures import performance_of
from rarefind.goal import Goal
from rarefind.model.model import Model
from rarefind.notes import Note
from rarefind.results.evaluation import Performance


def with_goal(model: Model, goal: Goal) -> Model:
    """The same networks under a new rule, with the summary brought up to date."""
    decision, before = model.decision, model.provenance.report
    check_goal(goal, len(decision.shares))
    if goal.cost_column:
        goal = replace(goal, miss=_cost_column(model, goal.cost_column))
    scored = decision.held_out
    miss_costs = decision.costs.at(goal.cost_column, scored.probabilities[:, decision.rare[0]])
    choice = choose_rule(
        goal.as_share(decision.rows_per_day),
        scored,
        decision.rare,
        miss_costs,
        ensemble=len(model.scorer.members) > 1 and not model.task.time,
    )
    decision = replace(decision, rule=choice.rule)
    result = _with_ranking_of(before, performance_of(decision, goal, scored, choice.shortfall))
    checks = [check for check in before.checks if check.code != "goal-not-met"]
    checks += [check for check in result.checks if check.code == "goal-not-met"]
    notes = list(dict.fromkeys([*before.notes, Note("goal-changed")]))
    provenance = replace(model.provenance, report=replace(before, **vars(replace(result, checks=checks)), notes=notes))
    return replace(model, task=replace(model.task, goal=goal), decision=decision, provenance=provenance)


def _with_ranking_of(before: Performance, result: Performance) -> Performance:
    """No threshold changes the ranking, and training measured it on all the judged rows, not on a thinned copy."""
    old, new = before.metrics, result.metrics
    per_class = [replace(b, ap=a.ap, roc_auc=a.roc_auc) for a, b in zip(old.per_class, new.per_class, strict=True)]
    ranges = [b | {"ap": a["ap"]} for a, b in zip(before.intervals.per_class, result.intervals.per_class, strict=True)]
    return replace(
        result,
        metrics=replace(new, ap=old.ap, roc_auc=old.roc_auc, log_loss=old.log_loss, per_class=per_class),
        intervals=replace(result.intervals, ap=before.intervals.ap, per_class=ranges),
        calibration=before.calibration,
    )


def _cost_column(model: Model, name: str) -> str:
    known = {fold(column): column for column in model.decision.costs.means}
    if fold(name) in known:
        return known[fold(name)]
    hint = did_you_mean(name, known.values()) if known else "It had no number columns, or too picked rare rows."
    raise RarefindError(
        f"The model holds no costs for {name!r}. {hint} For a column that was not an input, train again with the goal."
    )
