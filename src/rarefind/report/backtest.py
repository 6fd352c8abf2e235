"""A backtest, in a terminal and as a page."""

from rich.console import Group, RenderableType

from rarefind.report.formats import decimal, percent, whole
from rarefind.report.html import render_page
from rarefind.report.terminal import findings, grid, plain
from rarefind.report.wording import Wording
from rarefind.results.backtest import Backtest
from rarefind.results.base import page_of

COLUMNS = (
    "start",
    "end",
    "rows",
    "alerts",
    "ap",
    "promised_ap",
    "precision",
    "recall",
    "predicted_rate",
    "observed_rate",
)


def render_backtest(summary: Backtest) -> RenderableType:
    t = Wording("backtest")
    return Group(
        plain(_subtitle(summary, t), "bold"),
        plain(t("about")),
        "",
        grid(map(t, COLUMNS), _rows(summary)),
        "",
        *findings(summary.checks, summary.notes),
    )


@page_of.register
def backtest_page(summary: Backtest, lang: str = "en") -> str:
    t = Wording("backtest", lang)

    def lines(*keys: str) -> list[dict[str, object]]:
        numbers = range(1, len(summary.periods) + 1)
        return [
            {"name": t(key), "x": numbers, "y": [getattr(period, key) for period in summary.periods], "style": "marked"}
            for key in keys
        ]

    return render_page("backtest", lang, summary=summary, subtitle=_subtitle(summary, t), lines=lines)


def _subtitle(summary: Backtest, t: Wording) -> str:
    return t("subtitle", data=summary.data, every=summary.every, time=summary.time, goal=summary.goal)


def _rows(summary: Backtest) -> list[list[str]]:
    return [
        [period.start, period.end, whole(period.rows), whole(period.alerts)]
        + [decimal(getattr(period, key)) for key in COLUMNS[4:8]]
        + [percent(getattr(period, key)) for key in COLUMNS[8:]]
        for period in summary.periods
    ]
