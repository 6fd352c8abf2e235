"""The summary in a terminal."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.table import Table
from rich.text import Text

from rarefind.metrics.scores import Metrics
from rarefind.report.formats import decimal, percent, visible, whole
from rarefind.report.opening import history_columns, opening, segmented_by, span, verdict
from rarefind.report.wording import Wording
from rarefind.results.check import Check
from rarefind.results.evaluation import Evaluation, ModelComparison
from rarefind.results.training import Training

MOST_CLASSES = 12
MOST_NAMES = 12
MOST_IMPORTANT = 5
GAP = 3  # between columns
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


def grid(header: Iterable[object], rows: Iterable[Iterable[object]]) -> RenderableType:
    cells = zip_longest(header, *rows, fillvalue="")
    return _Grid([list(map(plain, column)) for column in cells])


@dataclass(frozen=True)
class _Grid:
    """A table that wraps its headings to fit, and then goes on below, so that no figure is ever cut in two."""

    columns: list[list[Text]]  # each starts with its heading

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        widths = [max(cell.cell_len for cell in column) for column in self.columns]
        if sum(widths) + GAP * (len(widths) - 1) > options.max_width:
            widths = [
                min(options.max_width * 2 // 5, max(map(cell_len, ["", *heading.plain.split(), *map(str, cells)])))
                for heading, *cells in self.columns
            ]
        blocks = [[0]]
        for place in range(1, len(widths)):
            if len(blocks[-1]) > 1 and sum(widths[k] + GAP for k in blocks[-1]) + widths[place] > options.max_width:
                blocks.append([0])
            blocks[-1].append(place)
        for block in blocks:
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for k in block:
                table.add_column(
                    self.columns[k][0], justify="right" if k else "left", overflow="fold", max_width=max(1, widths[k])
                )
            for row in zip(*(self.columns[k][1:] for k in block), strict=True):
                table.add_row(*row)
            yield table if block is blocks[0] else Group("", table)


def render_training(summary: Training) -> RenderableType:
    kept = f"Kept epoch {summary.best_epoch} of {len(summary.history)}."
    parts: list[RenderableType] = [_heading(summary), *_columns(summary), *_importance(summary), ""]
    parts += [plain(f"Held-out results, from {summary.method}. {kept}", "bold"), *_results(summary, summary.exercise)]
    if summary.test:
        parts += ["", render_evaluation(summary.test)]
    return Group(*parts)


def render_evaluation(summary: Evaluation) -> RenderableType:
    test = ["", render_evaluation(summary.test)] if isinstance(summary, Training) and summary.test else []
    return Group(_heading(summary), *_results(summary), *test)


def render_model_comparison(summary: ModelComparison) -> RenderableType:
    if not summary.others:
        parts = [render_evaluation(summary)]
    else:
        parts = [_heading(summary)]
        for name, evaluation in ({summary.model: summary} | summary.others).items():
            parts += [
                "",
                plain(name, "bold"),
                *map(plain, opening(evaluation, ENGLISH)),
                *findings(evaluation.checks),
            ]
        parts += findings([], summary.notes)
    if summary.contenders:
        rows = [
            [contender.name, figure(contender.ap), span(contender.interval, ENGLISH, False), whole(contender.alerts)]
            + [figure(contender.precision), figure(contender.recall)]
            for contender in summary.contenders
        ]
        parts += ["", grid(["", FIGURES["ap"], "95% interval", "alerts", "precision", "recall"], rows), ""]
        parts += [plain(verdict(difference, ENGLISH), "bold") for difference in summary.differences]
    if summary.requirement_met is not None:
        parts.append(plain(ENGLISH("requirement_met" if summary.requirement_met else "requirement_missed"), "bold"))
    keys = ("ap", "precision", "recall") if len(summary.rare) == 1 or summary.tags else ("ap", "accuracy", "f1")
    rates = {
        "alert_rate": "alert rate",
        "false_positive_rate": "false-positive rate",
        "observed_rate": "observed rate",
        "predicted_rate": "predicted rate",
    }
    for column, segments in groupby(summary.segments, lambda segment: segment.column):
        rows = [
            [ENGLISH("other_values") if segment.value is None else segment.value or ENGLISH("blank")]
            + [segment.model] * bool(summary.others)
            + [
                whole(segment.rows),
                *(decimal(segment.figures[key]) for key in keys),
                *(percent(segment.figures[key]) for key in rates),
            ]
            for segment in segments
        ]
        header = [
            segmented_by(column, ENGLISH),
            *["model"] * bool(summary.others),
            "rows",
            *map(FIGURES.get, keys),
            *rates.values(),
        ]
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
    computed = history_columns(summary)
    for name, kind in summary.columns.items():
        if name in computed:
            continue
        reason = summary.reasons.get(name)
        groups.setdefault(f"{kind} ({reason})" if reason else kind, []).append(name)
    for kind, names in sorted(groups.items(), key=lambda group: group[0].startswith("ignored")):
        more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
        yield plain(f"  {kind}: {', '.join(names[:MOST_NAMES])}{more}")
    if computed:
        yield plain(f"  past.*: {ENGLISH('history_columns', count=len(computed))}")


def _results(summary: Evaluation, exercise: Metrics | None = None) -> Iterator[RenderableType]:
    metrics, labels = summary.metrics, list(summary.classes)
    yield from map(plain, opening(summary, ENGLISH))
    if isinstance(summary.threshold, dict):
        rule = f"Decisions follow a per-class rule (goal: {summary.goal}). Precision, recall and F1 are"
        if len(summary.rare) == 1 or summary.tags:
            yield plain(
                f"{rule} those of {summary.rare[0]}." if len(summary.rare) == 1 else f"{rule} means over the tags."
            )
        else:
            largest = next(label for label in labels if label not in summary.rare)
            yield plain(f"{rule} macro means. {ENGLISH('mean_ap_help', label=largest)}")
    else:
        yield plain(f"Flags {summary.rare[0]} from a probability of {summary.threshold:.4g} (goal: {summary.goal}).")
    if not any(figures.rows for figures in metrics.per_class):
        yield from findings(summary.checks, summary.notes)
        return
    shown = {"result": metrics} | ({"as in the exercise": exercise} if exercise else {})
    rows = [[name, *(figure(getattr(result, key)) for result in shown.values())] for key, name in FIGURES.items()]
    for row, key in zip(rows, FIGURES, strict=True):
        row.append(span(interval, ENGLISH, False) if (interval := getattr(summary.intervals, key, None)) else "")
    rows.append(["errors", *(f"{result.errors:,.0f}" for result in shown.values())])
    if metrics.coverage is not None and metrics.coverage < 1 - 1e-9:
        rows.append(["rows decided", *(figure(result.coverage) for result in shown.values())])
    yield from ("", grid(["", *shown, "95% interval of the result" if exercise else "95% interval"], rows), "")
    if len(labels) <= MOST_CLASSES and not summary.tags:
        counts = [
            [label, *(f"{cell:,.0f}" for cell in row)] for label, row in zip(labels, metrics.confusion, strict=True)
        ]
        yield grid(["true \\ predicted", *labels], counts)
    else:
        weakest = sorted(zip(labels, metrics.per_class, strict=True), key=lambda pair: pair[1].f1 or 0)[:MOST_CLASSES]
        figures = [
            [label, f"{result.rows:,.0f}", *map(figure, (result.precision, result.recall, result.f1))]
            for label, result in weakest
        ]
        yield grid(["weakest classes", "rows", "precision", "recall", "F1"], figures)
    if summary.notes or summary.checks:
        yield ""
    yield from findings(summary.checks, summary.notes)
