"""Giving a trained model another goal, from the held-out scores that it stores."""

from dataclasses import asdict, replace

from rarefind.data.cells import fold
from rarefind.decide.choose import check_goal, choose_rule
from rarefind.decide.goal import Goal
from rarefind.errors import RarefindError, did_you_mean
from rarefind.model.model import Model
from rarefind.pipeline.judge import judge
from rarefind.report.summary import Result, Training

NOTE = "The goal was changed after training. Figures at the new threshold are from the stored scores that set it."


def with_goal(model: Model, goal: Goal) -> Model:
    """The same networks under a new rule, with the summary brought up to date."""
    check_goal(goal, len(model.shares))
    if goal.cost_column:
        goal = replace(goal, miss=_cost_column(model, goal.cost_column))
    scored = model.held_out
    miss_costs = model.costs.at(goal.cost_column, scored.probabilities[:, model.rare[0]])
    choice = choose_rule(goal, scored, model.rare, miss_costs)
    changed, before = model.with_rule(goal, choice.rule), Training.stored(model.summary)
    result = judge(changed, scored, model.costs, choice.shortfall)
    checks = [check for check in before.checks if check.code != "goal-not-met"]
    checks += [check for check in result.checks if check.code == "goal-not-met"]
    result = _with_ranking_of(before, result)
    after = replace(before, **vars(replace(result, checks=checks)), notes=list(dict.fromkeys([*before.notes, NOTE])))
    return replace(changed, summary=model.summary | asdict(after))


def _with_ranking_of(before: Result, result: Result) -> Result:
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
    known = {fold(column): column for column in model.costs.means}
    if fold(name) in known:
        return known[fold(name)]
    hint = did_you_mean(name, known.values()) if known else "It had no number columns, or too few rare rows."
    raise RarefindError(
        f"The model holds no costs for {name!r}. {hint} For a column that was not an input, train again with the goal."
    )
