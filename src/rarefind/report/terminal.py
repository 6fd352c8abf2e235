"""The summary in a terminal."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from rarefind.metrics.scores import Metrics
from rarefind.report.formats import decimal, percent, visible, whole
from rarefind.report.opening import opening, span, verdict
from rarefind.report.wording import Wording
from rarefind.results.check import Check
from rarefind.results.evaluation import Evaluation, ModelComparison
from rarefind.results.training import Training

MOST_CLASSES = 12
MOST_NAMES = 12
MOST_IMPORTANT = 5
ENGLISH = Wording("results")
FIGURES = {
    "ap": "average precision",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
}


def plain(text: object, style: str = "") -> Text:
    """Users' text as text: no markup is read, and control characters are spelled out."""
    return Text(visible(text), style)


def figure(value: float | None) -> str:
    return decimal(value, 4)


def grid(header: Iterable[object], rows: Iterable[Iterable[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(plain(name), justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def render_training(summary: Training) -> RenderableType:
    kept = f"Kept epoch {summary.best_epoch} of {len(summary.history)}."
    parts: list[RenderableType] = [_heading(summary), *_columns(summary), *_importance(summary), ""]
    parts += [plain(f"Held-out results, from {summary.method}. {kept}", "bold"), *_results(summary, summary.exercise)]
    if summary.test:
        parts += ["", render_evaluation(summary.test)]
    return Group(*parts)


def render_evaluation(summary: Evaluation) -> RenderableType:
    return Group(_heading(summary), *_results(summary))


def render_model_comparison(summary: ModelComparison) -> RenderableType:
    if not summary.others:
        parts = [render_evaluation(summary)]
    else:
        parts = [_heading(summary)]
        for name, one in ({summary.model: summary} | summary.others).items():
            parts += ["", plain(name, "bold"), plain(" ".join(opening(one, ENGLISH))), *findings(one.checks)]
        parts += findings([], summary.notes)
    if summary.contenders:
        rows = [
            [one.name, figure(one.ap), span(one.interval, ENGLISH, False), whole(one.alerts)]
            + [figure(one.precision), figure(one.recall)]
            for one in summary.contenders
        ]
        parts += ["", grid(["", FIGURES["ap"], "95% interval", "alerts", "precision", "recall"], rows), ""]
        parts += [plain(verdict(difference, ENGLISH), "bold") for difference in summary.differences]
    if summary.requirement_met is not None:
        parts.append(plain(ENGLISH("requirement_met" if summary.requirement_met else "requirement_missed"), "bold"))
    keys = ("ap", "precision", "recall") if len(summary.classes) == 2 else ("ap", "accuracy", "f1")
    rates = {
        "alert_rate": "alerts",
        "false_positive_rate": "false positives",
        "predicted_rate": "predicted",
        "observed_rate": "base rate",
    }
    for column, segments in groupby(summary.segments, lambda segment: segment.column):
        rows = [
            [ENGLISH("other_values") if segment.value is None else segment.value or ENGLISH("blank")]
            + [segment.model] * bool(summary.others)
            + [
                whole(segment.rows),
                *(percent(segment.figures[key]) for key in rates),
                *(decimal(segment.figures[key]) for key in keys),
            ]
            for segment in segments
        ]
        header = [column, *["model"] * bool(summary.others), "rows", *rates.values(), *map(FIGURES.get, keys)]
        parts += ["", grid(header, rows)]
    return Group(*parts)


def _importance(summary: Training) -> Iterator[Text]:
    shares = [f"{name} {share:.0%}" for name, share in summary.importance.items() if share >= 0.01]
    if len(summary.importance) > 1 and shares:
        yield plain(f"  matters most: {', '.join(shares[:MOST_IMPORTANT])}")


def findings(checks: Iterable[Check], notes: Iterable[str] = ()) -> Iterator[Text]:
    yield from (plain(f"Note: {note}", "dim") for note in notes)
    yield from (plain(f"Check [{check.code}]: {check.message}", "yellow") for check in checks)


def _heading(summary: Evaluation) -> Text:
    return plain(
        f"{summary.data}: {summary.rows:,} labelled rows, {len(summary.classes)} classes of {summary.target}", "bold"
    )


def _columns(summary: Training) -> Iterator[Text]:
    groups: dict[str, list[str]] = {}
    for name, kind in summary.columns.items():
        reason = summary.reasons.get(name)
        groups.setdefault(f"{kind} ({reason})" if reason else kind, []).append(name)
    for kind, names in sorted(groups.items(), key=lambda group: group[0].startswith("ignored")):
        more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
        yield plain(f"  {kind}: {', '.join(names[:MOST_NAMES])}{more}")


def _results(summary: Evaluation, exercise: Metrics | None = None) -> Iterator[RenderableType]:
    metrics, labels = summary.metrics, list(summary.classes)
    yield plain(" ".join(opening(summary, ENGLISH)))
    if isinstance(summary.threshold, dict):
        yield plain(
            f"Decisions follow a per-class rule (goal: {summary.goal}). Precision, recall and F1 are macro means."
        )
    else:
        yield plain(f"Flags {summary.rare[0]} from a probability of {summary.threshold:.4g} (goal: {summary.goal}).")
    shown = {"result": metrics} | ({"as in the exercise": exercise} if exercise else {})
    rows = [[name, *(figure(getattr(one, key)) for one in shown.values())] for key, name in FIGURES.items()]
    for row, key in zip(rows, FIGURES, strict=True):
        row.append(span(interval, ENGLISH, False) if (interval := getattr(summary.intervals, key, None)) else "")
    rows.append(["errors", *(f"{one.errors:,.0f}" for one in shown.values())])
    if metrics.coverage is not None and metrics.coverage < 1 - 1e-9:
        rows.append(["rows decided", *(figure(one.coverage) for one in shown.values())])
    yield from ("", grid(["", *shown, "95% interval of the result" if exercise else "95% interval"], rows), "")
    if len(labels) <= MOST_CLASSES:
        counts = [
            [label, *(f"{cell:,.0f}" for cell in row)] for label, row in zip(labels, metrics.confusion, strict=True)
        ]
        yield grid(["true \\ predicted", *labels], counts)
    else:
        weakest = sorted(zip(labels, metrics.per_class, strict=True), key=lambda pair: pair[1].f1 or 0)[:MOST_CLASSES]
        figures = [
            [label, f"{one.rows:,.0f}", *map(figure, (one.precision, one.recall, one.f1))] for label, one in weakest
        ]
        yield grid(["weakest classes", "rows", "precision", "recall", "F1"], figures)
    if summary.notes or summary.checks:
        yield ""
    yield from findings(summary.checks, summary.notes)
