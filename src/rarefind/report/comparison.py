"""Recipes side by side: the summary, and its terminal and HTML forms."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Group, RenderableType

from rarefind.diagnose.check import Check
from rarefind.metrics.scores import mean
from rarefind.report.formats import decimal
from rarefind.report.html import render_page
from rarefind.report.summary import Difference
from rarefind.report.terminal import findings, grid, plain
from rarefind.report.wording import Wording

RANKING = ("ap", "roc_auc", "log_loss")
DECISIONS = ("accuracy", "precision", "recall", "f1")
FIGURES = (*RANKING, *DECISIONS, "errors")
RECALLS = [step / 50 for step in range(1, 51)]

Figures = dict[str, float | None]


@dataclass(frozen=True)
class SeedRun:
    seed: int
    argmax: Figures  # of the calibrated probabilities
    tuned: Figures
    exercise: Figures | None  # of a single network: its last epoch, at the arg-max of its raw output
    seconds: float  # from rows in memory to a calibrated model, apart from compiling
    compile_seconds: float
    best_epoch: int
    history: list[dict[str, float | None]]


@dataclass(frozen=True)
class Entry:
    """One recipe. Its figures are means of its `runs`."""

    name: str
    method: str
    argmax: Figures
    tuned: Figures
    exercise: Figures | None
    seconds: float
    difference: Difference | None  # from the first recipe
    precisions: list[float] | None  # at each of RECALLS
    runs: list[SeedRun]

    def by_epoch(self, figure: str) -> list[float | None]:
        """The mean over the seeds, for as long as all of them trained."""
        epochs = zip(*(run.history for run in self.runs), strict=False)
        return [mean(record.get(figure) for record in records) for records in epochs]


@dataclass(frozen=True)
class Comparison:
    data: str
    target: str
    rows: int
    classes: dict[str, int]
    rare: list[str]
    columns: dict[str, str]
    goal: str
    seeds: list[int]
    judged_rows: int  # for the first seed
    recipes: list[Entry]
    checks: list[Check]
    notes: list[str]


def render_comparison(summary: Comparison) -> RenderableType:
    t = Wording("comparison")
    parts: list[RenderableType] = [plain(_subtitle(summary, t), "bold")]
    for title, header, rows in _tables(summary, t):
        parts += ["", plain(title, "bold"), grid(header, rows)]
    parts += ["", *(plain(verdict) for verdict in _verdicts(summary, t))]
    return Group(*parts, *findings(summary.checks, summary.notes))


def comparison_page(summary: Comparison, lang: str = "en") -> str:
    t = Wording("comparison", lang)

    def by_epoch(figure: str) -> list[dict[str, object]]:
        lines = {entry.name: entry.by_epoch(figure) for entry in summary.recipes}
        return [{"name": name, "x": range(1, len(y) + 1), "y": y} for name, y in lines.items()]

    return render_page(
        "comparison",
        lang,
        summary=summary,
        subtitle=_subtitle(summary, t),
        verdicts=list(_verdicts(summary, t)),
        tables=list(_tables(summary, t)),
        by_epoch=by_epoch,
        curves=[{"name": one.name, "x": RECALLS, "y": one.precisions} for one in summary.recipes if one.precisions],
    )


def _subtitle(summary: Comparison, t: Wording) -> str:
    seeds = ", ".join(map(str, summary.seeds))
    return t(
        "subtitle", data=summary.data, target=summary.target, rows=summary.rows, judged=summary.judged_rows, seeds=seeds
    )


def _tables(summary: Comparison, t: Wording) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """Each table's title, header and rows."""
    rows = [
        [one.name, *(decimal(one.tuned[key], 4) for key in RANKING), f"{one.seconds:.1f}"] for one in summary.recipes
    ]
    yield t("ranking"), [t("recipe"), *map(t, RANKING), t("seconds")], rows
    for view in ("tuned", "argmax", "exercise"):
        shown = {one.name: figures for one in summary.recipes if (figures := getattr(one, view))}
        keys = ("log_loss", *DECISIONS) if view == "exercise" else DECISIONS
        rows = [[name, *(decimal(its[key], 4) for key in keys), f"{its['errors']:,.0f}"] for name, its in shown.items()]
        if rows:
            yield t(view, goal=summary.goal), [t("recipe"), *map(t, keys), t("errors")], rows


def _verdicts(summary: Comparison, t: Wording) -> Iterator[str]:
    first, *others = summary.recipes
    for entry in others:
        if (difference := entry.difference) is None:
            yield t("unknown", name=entry.name, first=first.name)
            continue
        change = t("change", gain=difference.ap, low=difference.interval.low, high=difference.interval.high)
        yield t(difference.verdict, name=entry.name, first=first.name, change=change)
