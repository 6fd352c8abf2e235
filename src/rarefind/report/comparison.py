"""Recipes side by side: in a terminal and as a page."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from rarefind.report.formats import decimal
from rarefind.report.html import render_page
from rarefind.report.terminal import findings, grid, plain
from rarefind.report.wording import Wording
from rarefind.results.base import page_of
from rarefind.results.comparison import DECISIONS, RANKING, RECALLS, Comparison


def render_comparison(summary: Comparison) -> RenderableType:
    t = Wording("comparison")
    parts: list[RenderableType] = [plain(_subtitle(summary, t), "bold")]
    for title, header, rows in _tables(summary, t):
        parts += ["", plain(title, "bold"), grid(header, rows)]
    parts += ["", *(plain(verdict) for verdict in _verdicts(summary, t))]
    return Group(*parts, *findings(summary.checks, summary.notes))


@page_of.register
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
