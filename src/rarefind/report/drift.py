"""What a drift check found, and its forms in a terminal and as a page."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from rarefind.report.formats import decimal, percent, whole
from rarefind.report.html import render_page
from rarefind.report.terminal import grid, plain
from rarefind.report.wording import Wording
from rarefind.results.base import page_of
from rarefind.results.drift import Drift, HistogramShift

MOST_LINES = 15
MOST_PLOTS = 24


def render_drift(summary: Drift) -> RenderableType:
    t = Wording("drift")
    header = ["", *map(t, ("importance", "shift", "limit")), ""]
    shown = [*summary.outputs, *_moved_first(summary)[:MOST_LINES]]
    rows = [[_name(t, c), _importance(c), decimal(c.shift), decimal(c.limit), t(_status(c))] for c in shown]
    rates = [[t(rate.name), percent(rate.before), percent(rate.after)] for rate in summary.rates]
    return Group(
        plain(t("subtitle", data=summary.data, rows=whole(summary.rows)), "bold"),
        plain(t("drifted"), "bold red") if summary.drifted else plain(t("quiet"), "bold green"),
        *(plain(f"  {finding}") for finding in _findings(t, summary)),
        *("", grid(["", t("before"), t("after")], rates), "", grid(header, rows), ""),
        *(plain(note, "dim") for note in (*_skipped(t, summary), *summary.notes)),
    )


@page_of.register
def drift_page(summary: Drift, lang: str = "en") -> str:
    t = Wording("drift", lang)
    return render_page(
        "drift",
        lang,
        drift=summary,
        findings=list(_findings(t, summary)),
        skipped=list(_skipped(t, summary)),
        comparisons=[(shift, _name(t, shift), _status(shift)) for shift in (*summary.outputs, *_moved_first(summary))],
        most_plots=MOST_PLOTS,
    )


def _moved_first(summary: Drift) -> list[HistogramShift]:
    return sorted(summary.columns, key=lambda shift: (not shift.moved, bool(shift.skipped)))


def _name(t: Wording, shift: HistogramShift) -> str:
    return t(shift.aspect, column=t.note(shift.column or ""))


def _importance(shift: HistogramShift) -> str:
    return "" if shift.importance is None else percent(shift.importance)


def _status(shift: HistogramShift) -> str:
    return "steady" if not shift.moved else "moved" if shift.relied_on else "harmless"


def _findings(t: Wording, summary: Drift) -> Iterator[str]:
    for rate in summary.rates:
        if rate.moved:
            yield t("rate_moved", name=t(rate.name), before=percent(rate.before), after=percent(rate.after))
    for shift in (*summary.columns, *summary.outputs):
        if shift.moved and shift.relied_on:
            values, before, after = shift.widest
            gaps = {"values": t.note(values), "before": percent(before), "after": percent(after)}
            yield t("share_moved", name=_name(t, shift), **gaps)
    yield from (
        t.note(note) for note in summary.notes if note.code == "new-words" and note.values["column"] in summary.moved
    )


def _skipped(t: Wording, summary: Drift) -> Iterator[str]:
    for reason in dict.fromkeys(summary.skipped.values()):
        names = [name for name, why in summary.skipped.items() if why == reason]
        listed = ", ".join(names[:MOST_LINES]) + ", …" * (len(names) > MOST_LINES)
        yield t("skipped", reason=t.note(reason), names=listed)
