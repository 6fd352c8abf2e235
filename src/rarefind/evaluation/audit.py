"""The figures of a model that was trained on a search's labels. Only an audit gives any.

An audit's few rows carry large weights, and the heaviest ones may hold no rare row by luck. So an interval treats a
weighted count as gamma-distributed, and adds to its far end a row that might have been drawn (Fay and Feuer, 1997).
"""

from dataclasses import replace

import numpy as np

from rarefind.decide.rule import Rule
from rarefind.errors import RarefindError
from rarefind.evaluation.figures import performance_of
from rarefind.goal import Goal
from rarefind.metrics.intervals import Interval, Intervals
from rarefind.metrics.scores import Scored
from rarefind.model.model import Model
from rarefind.notes import Note
from rarefind.results.evaluation import Performance

TAIL = 0.025
# Half a row, as in Jeffreys' prior. A whole one gives intervals that are far wider than they need be.
UNSEEN_ROWS = 0.5


def check_promise(goal: Goal, audited: int) -> None:
    if not audited and goal.kind in ("precision", "recall", "cost"):
        raise RarefindError(
            f"The goal {goal} needs an audit, since rows that a model picked are no sample of the pool. Label the "
            "rows of `rarefind suggest --audit`, and train again."
        )


def with_audit_figures(model: Model, shortfall: Note | None) -> Model:
    """With its report's figures restated at its rule. Any other model than a search's is returned as it is."""
    report, decision, goal = model.provenance.report, model.decision, model.task.goal
    if not (search := report.search):
        return model
    check_promise(goal, search.audited)
    if not (pool := model.provenance.pool_scores):
        figures = replace(performance_of(decision, goal, decision.held_out.take(np.arange(0))), checks=[])
    else:
        figures = performance_of(decision, goal, decision.held_out, shortfall)
        assert search.share_found and search.share_found_interval
        least_known = search.share_found_interval.low / search.share_found
        intervals = _intervals(figures, decision.rule, decision.rare[0], [decision.held_out, pool], least_known)
        figures = replace(figures, intervals=intervals)
    return replace(model, provenance=replace(model.provenance, report=replace(report, **vars(figures))))


def total_left(weights: np.ndarray, heaviest: float, found: float) -> tuple[float, Interval]:
    """The sum of some drawn rows' weights, less the rows `found` since. `heaviest` is the most that a row could weigh.

    The true sum is at least `found`, so this is the mean excess over that. A plain difference would reach 0 too soon.
    """
    from scipy.special import gammaincc, gammainccinv

    def excess(shape: float, scale: float) -> tuple[float, float]:
        """Its mean, and its upper end."""
        if not shape:
            return 0.0, 0.0
        start = min(found / scale, gammainccinv(shape, 1e-12))  # Further out it hardly changes, and underflows.
        above = gammaincc(shape, start)
        mean, high = shape * gammaincc(shape + 1, start) / above, gammainccinv(shape, TAIL * above)
        return float((mean - start) * scale), float((high - start) * scale)

    (shape, scale), (with_unseen, high) = _gamma(weights), excess(*_gamma(weights, heaviest))
    if not shape:  # With no rare row drawn, only a later find shows that the audit missed any.
        return with_unseen if found else 0.0, Interval(0.0, high)
    return excess(shape, scale)[0], Interval(max(0.0, float(gammainccinv(shape, 1 - TAIL) * scale - found)), high)


def share_interval(weight: np.ndarray, part: np.ndarray, rest: np.ndarray, unseen: tuple[float, float]) -> Interval:
    """For the part's share of the weight of both masks. `unseen` is the heaviest row that each could lack."""
    from scipy.special import betaincinv

    def low(ours: tuple[float, float], theirs: tuple[float, float]) -> float:
        if not (ours[0] and theirs[0]):
            return float(bool(ours[0]))
        share = betaincinv(ours[0], theirs[0], TAIL)
        return float(ours[1] * share / (ours[1] * share + theirs[1] * (1 - share)))

    return Interval(
        low(_gamma(weight[part]), _gamma(weight[rest], unseen[1])),
        1 - low(_gamma(weight[rest]), _gamma(weight[part], unseen[0])),
    )


def _gamma(weights: np.ndarray, unseen: float = 0) -> tuple[float, float]:
    """The shape and scale that have the sum's mean and variance."""
    mean, variance = weights.sum() + UNSEEN_ROWS * unseen, weights @ weights + UNSEEN_ROWS * unseen**2
    return (mean**2 / variance, variance / mean) if mean > 0 else (0, 0)


def _intervals(figures: Performance, rule: Rule, rare: int, samples: list[Scored], least_known: float) -> Intervals:
    """Each spans its figure on new rows and on the pool itself, where the model has seen the rows that were found."""

    def spanning(name: str, k: int) -> Interval | None:
        owner = figures.metrics if name == "accuracy" else figures.metrics.per_class[k]
        if getattr(owner, name) is None:
            return None
        each = [_interval(name, scored.y == k, rule(scored.probabilities) == k, scored.weight) for scored in samples]
        return Interval(min(interval.low for interval in each), max(interval.high for interval in each))

    per_class = [
        usual | {name: spanning(name, k) for name in ("precision", "recall", "f1")}
        for k, usual in enumerate(figures.intervals.per_class)
    ]
    if ap := per_class[rare]["ap"]:  # Rare rows that the audit missed would rank low, and add next to nothing.
        per_class[rare]["ap"] = Interval(min(ap.low, (figures.metrics.ap or 0) * least_known), ap.high)
    return Intervals(**per_class[rare], accuracy=spanning("accuracy", rare), per_class=per_class)


def _interval(name: str, truth: np.ndarray, alert: np.ndarray, weight: np.ndarray) -> Interval:
    alerted, passed = (weight.max(where=rows, initial=1) for rows in (alert, ~alert))
    if name == "precision":
        return share_interval(weight, truth & alert, ~truth & alert, (alerted, alerted))
    if name == "recall":
        return share_interval(weight, truth & alert, truth & ~alert, (alerted, passed))
    if name == "accuracy":
        return share_interval(weight, truth == alert, truth != alert, (weight.max(), weight.max()))
    overlap = share_interval(weight, truth & alert, truth != alert, (alerted, weight.max()))
    return Interval(*(2 * end / (1 + end) for end in (overlap.low, overlap.high)))
