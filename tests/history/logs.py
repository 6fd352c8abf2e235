"""Small logs, and plans that hold every kind of history column."""

from dataclasses import replace

import numpy as np
import polars as pl
from hypothesis import strategies as st

from rarefind.columns.column import Column
from rarefind.columns.labels import BLANK, Labels
from rarefind.columns.parsing import parse_row
from rarefind.history.candidates import candidates
from rarefind.history.join import with_history
from rarefind.history.plan import HistoryPlan
from rarefind.io.open import table_of

SCHEMA = {
    "t": pl.Float64,
    "payer": pl.String,
    "payee": pl.String,
    "amount": pl.Float64,
    "y": pl.Int64,
    "known": pl.Float64,
}
LABEL_RULES = [
    {"delay": 3.0},
    {"delay": 0.0},
    {"delay": 2.0, "blank": 0},
    {"delay": 6.0, "label_time": Column("known", "number")},
]


def full_plan(windows=(2.0, 8.0), **changes):
    plan = HistoryPlan(
        clock=Column("t", "number"),
        keys=["payer", "payee"],
        cells=[Column("amount", "number")],
        units={"amount": 1.0},
        dates=[],
        id="id",
        target="y",
        labels=Labels((0, 1)),
        rare=[1],
        blank=BLANK,
        delay=3.0,
        label_time=None,
        base_rate=0.1,
        start=0.0,
        gap=10.0,
        horizon=20.0,
        grain=2.0,
        features=[],
    )
    plan = replace(plan, **changes)
    return replace(plan, features=candidates(plan, plan.keys, [("payer", "payee")], windows, []))


@st.composite
def logs(draw):
    """In any order, with ties in time, blank cells, refunds and a huge amount."""
    times, people = st.integers(0, 40).map(float), st.sampled_from(["a", "b", "c", None])
    amounts, labels = st.sampled_from([None, -5.0, 0.0, 0.1, 20.0, 1e15]), st.sampled_from([0, 1, None])
    rows = draw(st.lists(st.tuples(times, people, people, amounts, labels, times | st.none()), min_size=1, max_size=25))
    return pl.DataFrame(rows, SCHEMA, orient="row").with_row_index("id")


def random_log(rows, span, people=6, seed=0):
    rng = np.random.default_rng(seed)
    time = np.sort(rng.integers(0, span, rows)).astype(float)
    cells = [*rng.integers(people, size=(2, rows)).astype(str), rng.lognormal(3, 1, rows), rng.random(rows) < 0.2]
    columns = dict(zip(SCHEMA, [time, *cells, time + rng.integers(0, 30, rows)], strict=True))
    return pl.DataFrame(columns).cast(SCHEMA).with_row_index("id")


def history_of(plan, rows, earlier=None):
    table = with_history(plan, table_of(rows), None if earlier is None else table_of(earlier), cold=earlier is None)
    return pl.concat(table.batches(plan.names))


def record(store, plan, row):
    [columns] = store.record([str(row["id"])], [parse_row(row, plan.sources)])
    return np.concatenate(list(columns.values()))


def label(store, row):
    if row["y"] is not None:
        store.label(str(row["id"]), str(row["y"]), row["known"])
