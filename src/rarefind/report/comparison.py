"""Recipes side by side: in a terminal and as a page."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from rarefind.report.formats import decimal, whole
from rarefind.report.html import render_page
from rarefind.report.terminal import findings, grid, plain
from rarefind.report.wording import Wording
from rarefind.results.base import page_of
from rarefind.results.comparison import DECISIONS, RANKING, RECALLS, Comparison, Entry

OVERFITS = ("stopped", "overfit")


def render_comparison(summary: Comparison) -> RenderableType:
    t = Wording("comparison")
    parts: list[RenderableType] = [plain(_subtitle(summary, t), "bold")]
    for title, header, rows in _tables(summary, t):
        parts += ["", plain(title, "bold"), grid(header, rows)]
    for verdict, detail in _verdicts(summary, t):
        parts += ["", plain(verdict, "bold"), plain(detail)]
    parts.append("")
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
        curves=[
            {"name": entry.name, "x": RECALLS, "y": entry.precisions} for entry in summary.recipes if entry.precisions
        ],
    )


def _subtitle(summary: Comparison, t: Wording) -> str:
    seeds = ", ".join(map(str, summary.seeds))
    largest = [label for label in summary.classes if label not in summary.rare]
    caveat = t("mean_ap_help", label=largest[0]) if len(summary.classes) > 2 else ""
    subtitle = t(
        "subtitle",
        data=summary.data,
        target=summary.target,
        rows=summary.rows,
        held_out=summary.judged_rows,
        seeds=seeds,
    )
    return t.join([subtitle, caveat])


def _tables(summary: Comparison, t: Wording) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """Each table's title, header and rows."""
    rows = [
        [entry.name, *(decimal(entry.tuned[key], 4) for key in RANKING), f"{entry.seconds:.1f}"]
        for entry in summary.recipes
    ]
    yield t("ranking"), [t("recipe"), *map(t, RANKING), t("seconds")], rows
    rows = [
        [
            entry.name,
            *_epochs(entry, t),
            _between([run.steps for run in entry.runs], t),
            t(f"overfitting_{entry.overfitting}"),
        ]
        for entry in summary.recipes
    ]
    yield t("training"), list(map(t, ("recipe", "kept_epoch", "last_epoch", "steps", "overfitting"))), rows
    for view in ("tuned", "argmax", "exercise"):
        shown = {entry.name: figures for entry in summary.recipes if (figures := getattr(entry, view))}
        keys = ("log_loss", *DECISIONS) if view == "exercise" else DECISIONS
        rows = [
            [name, *(decimal(figures[key], 4) for key in keys), f"{figures['errors']:,.0f}"]
            for name, figures in shown.items()
        ]
        if rows:
            yield t(view, goal=summary.goal), [t("recipe"), *map(t, keys), t("errors")], rows


def _verdicts(summary: Comparison, t: Wording) -> Iterator[tuple[str, str]]:
    """For each later recipe, the verdict, and then which epochs it is about and what the last ones show."""
    first, *others = summary.recipes
    for entry in others:
        names = {"name": entry.name, "first": first.name}
        if difference := entry.difference:
            change = t("change", gain=difference.ap, low=difference.interval.low, high=difference.interval.high)
            is_ranked = entry.beats_guessing or first.beats_guessing
            verdict = t(difference.verdict if is_ranked else "both_guess", **names, change=change)
        else:
            verdict = t("unknown", **names)
        (kept, last), (first_kept, first_last) = _epochs(entry, t), _epochs(first, t)
        details = [t("about_kept", epoch=kept, first_epoch=first_kept)]
        if overfit := [recipe.name for recipe in (first, entry) if recipe.overfitting in OVERFITS]:
            details.append(t("both_overfit" if len(overfit) == 2 else "overfits", name=overfit[0]))
        if entry.last_epoch:
            epochs = {"epoch": last, "first_epoch": first_last, "seeds": len(summary.seeds)}
            details.append(t("at_last", name=entry.name, **epochs, **vars(entry.last_epoch)))
        yield verdict, t.join(details)


def _epochs(entry: Entry, t: Wording) -> tuple[str, str]:
    """The kept one and the last."""
    return _between([run.best_epoch for run in entry.runs], t), _between([len(run.history) for run in entry.runs], t)


def _between(counts: list[int], t: Wording) -> str:
    low, high = whole(min(counts)), whole(max(counts))
    return low if low == high else t("range", low=low, high=high)
