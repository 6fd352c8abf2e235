"""The few plain sentences that open a result: what is caught, at how many false alarms, and how sure that is."""

from collections.abc import Iterator

from rarefind.metrics.intervals import Interval
from rarefind.report.formats import MISSING, decimal, percent, whole
from rarefind.report.wording import Wording
from rarefind.results.evaluation import Budget, Difference, Evaluation
from rarefind.results.training import Training


def opening(summary: Evaluation, t: Wording) -> list[str]:
    """Paragraphs: the result, and then each thing that qualifies it."""
    paragraphs = [t.note(summary.search.message)] if isinstance(summary, Training) and summary.search else []
    if not sum(figures.rows for figures in summary.metrics.per_class):
        return paragraphs or [t("nothing_held_out")]
    paragraphs += [t.join((_of_one if len(summary.rare) == 1 else _of_tags if summary.tags else _of_many)(summary, t))]
    contradictions = (t.note(check.message) for check in summary.checks if check.code == "test-outside-interval")
    paragraphs[-1] = t.join([paragraphs[-1], *contradictions])
    if isinstance(summary, Training) and (figure := summary.time_split):
        paragraphs.append(
            t(
                "time_figure",
                order=figure.column or t("row_order"),
                ap=decimal(figure.ap),
                range=span(figure.interval, t, shares=False),
                rate=percent(figure.base_rate),
            )
        )
    if isinstance(summary, Training):
        for new in summary.new_values:
            figures = {"ap": decimal(new.ap), "range": span(new.interval, t, False), "rate": percent(new.base_rate)}
            paragraphs.append(t("new_values", column=new.column, share=percent(new.share), **figures))
    return paragraphs + ([t.join(_of_budget(summary.budget, t))] if summary.budget else [])


def _of_budget(budget: Budget, t: Wording) -> Iterator[str]:
    size = {
        "top": whole(budget.top),
        "per": t(f"per_{budget.per}") if budget.per else "",
        "alerts": whole(budget.alerts),
    }
    yield t("budget", **size, precision=percent(budget.precision), recall=percent(budget.recall))
    if budget.case:
        yield t(
            "budget_cases",
            case=budget.case,
            precision=percent(budget.case_precision),
            recall=percent(budget.case_recall),
        )
    if budget.amount:
        yield t(
            "budget_money", amount=budget.amount, caught=whole(budget.money_caught), missed=whole(budget.money_missed)
        )


def verdict(difference: Difference, t: Wording) -> str:
    low, high = (f"{end:+.3f}" for end in (difference.interval.low, difference.interval.high))
    names = {"name": difference.name, "against": difference.against}
    return t(difference.verdict, **names) + t(
        "gain", gain=f"{difference.ap:+.3f}", range=t("range", low=low, high=high)
    )


def span(interval: Interval | None, t: Wording, shares: bool = True) -> str:
    written = percent if shares else decimal
    return t("range", low=written(interval.low), high=written(interval.high)) if interval else MISSING


def segmented_by(column: str, t: Wording) -> str:
    """`time:week` in words."""
    name, _, unit = column.rpartition(":")
    return t(f"{unit}_of", column=name) if name and unit in ("day", "week", "month") else column


def history_columns(summary: Training) -> list[str]:
    """Those computed from earlier rows, which are too many to show one by one."""
    return [name for name in summary.columns if name.startswith("past.") and summary.options.get("entities")]


def _scope(summary: Evaluation) -> str:
    """A split by time measures some period, and promises nothing of the next."""
    if not (isinstance(summary, Training) and summary.time):
        return "sure"
    return "sure_pooled" if any(note.code == "stretches-pooled" for note in summary.notes) else "sure_latest"


def _of_one(summary: Evaluation, t: Wording) -> Iterator[str]:
    metrics, intervals, label = summary.metrics, summary.intervals, summary.rare[0]
    k = list(summary.classes).index(label)
    (hits, false_alarms), rare = _alerts(summary, k), metrics.per_class[k].rows
    if not rare:
        yield t("no_rare_rows", label=label, alarms=whole(false_alarms))
        return
    if not hits + false_alarms:
        yield t("no_alerts", label=label, rare=whole(rare))
    else:
        yield t(
            "catches",
            label=label,
            recall=percent(metrics.recall),
            hits=whole(hits),
            rare=whole(rare),
            alarms=whole(false_alarms),
            precision=percent(metrics.precision),
        )
        yield t(_scope(summary), recall=span(intervals.recall, t), precision=span(intervals.precision, t))
    if metrics.ap is not None:
        yield t("beside_chance", ap=decimal(metrics.ap), chance=f"{rare / total_weight(summary):.3g}")


def _of_many(summary: Evaluation, t: Wording) -> Iterator[str]:
    metrics, totals = summary.metrics, [figures.rows for figures in summary.metrics.per_class]
    if metrics.coverage is not None and metrics.coverage < 1 - 1e-9:
        yield t("abstains", coverage=percent(metrics.coverage))
    yield t(
        "gets_right",
        accuracy=percent(metrics.accuracy),
        range=span(summary.intervals.accuracy, t),
        errors=whole(metrics.errors),
        chance=percent(max(totals) / sum(totals)),
    )
    yield _hardest(summary, t)


def _of_tags(summary: Evaluation, t: Wording) -> Iterator[str]:
    metrics = summary.metrics
    means = {"recall": percent(metrics.recall), "precision": percent(metrics.precision), "ap": decimal(metrics.ap)}
    yield t("tags_caught", tags=len(summary.classes), **means, range=span(summary.intervals.ap, t, False))
    yield _hardest(summary, t)


def _hardest(summary: Evaluation, t: Wording) -> str:
    recalls = [(figures.recall, k) for k, figures in enumerate(summary.metrics.per_class) if figures.recall is not None]
    recall, k = min(recalls)
    return t("hardest", label=list(summary.classes)[k], recall=percent(recall), alarms=whole(_alerts(summary, k)[1]))


def _alerts(summary: Evaluation, k: int) -> tuple[float, float]:
    """A class's hits and false alarms."""
    confusion = summary.metrics.confusion
    if summary.tags:
        return confusion[k][3], confusion[k][1]
    return confusion[k][k], sum(row[k] for row in confusion) - confusion[k][k]


def total_weight(summary: Evaluation) -> float:
    return sum(
        summary.metrics.confusion[0] if summary.tags else (figures.rows for figures in summary.metrics.per_class)
    )
