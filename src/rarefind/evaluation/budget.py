"""What a queue of a fixed size would have caught."""

import numpy as np
import polars as pl

from rarefind.decide.costs import as_costs
from rarefind.metrics.scores import Scored, ratio
from rarefind.model.model import Decision
from rarefind.results.evaluation import Budget
from rarefind.sampling.duplicates import first_equal_row
from rarefind.scoring.queue import Queue


def budget_of(
    queue: Queue, decision: Decision, scored: Scored, keys: pl.DataFrame, amounts: np.ndarray | None, amount: str | None
) -> Budget:
    """An alert on a case brings all its rows of that period to the investigator."""
    own = np.arange(keys.height)
    case = np.where(keys["case"] == "", own, first_equal_row([keys["period"], keys["case"]]))
    alerts = case[queue.select(keys)]
    is_rare, seen, weight = scored.has_any(queue.classes(decision)), np.isin(case, alerts), scored.weight
    rare_cases = np.unique(case[is_rare])
    hits = int(np.isin(alerts, rare_cases).sum())
    money = None if amounts is None else weight * as_costs(np.abs(amounts)) * is_rare
    return Budget(
        top=queue.top,
        per=queue.per,
        case=queue.case,
        amount=amount,
        alerts=len(alerts),
        precision=ratio(weight @ (seen & is_rare), weight @ seen),
        recall=ratio(weight @ (seen & is_rare), weight @ is_rare),
        case_precision=ratio(hits, len(alerts)) if queue.case else None,
        case_recall=ratio(hits, len(rare_cases)) if queue.case else None,
        money_caught=None if money is None else float(money @ seen),
        money_missed=None if money is None else float(money @ ~seen),
    )
