"""The investigators' queue, by day, by expected loss and by case, and what it would have caught."""

import numpy as np
import polars as pl
import pytest

from rarefind import Classifier
from rarefind.simulate import simulated_log

LOG = simulated_log(6_000, days=30)


@pytest.fixture(scope="module")
def model():
    return Classifier(effort="quick", epochs=3, use=["amount", "channel"], label_delay=0).fit(LOG, "label")


def by_hand(model):
    scored = LOG.with_columns(day=pl.col("time").dt.date(), loss=model.predict_proba(LOG)[:, 0] * LOG["amount"])
    return (
        scored.sort("loss", descending=True)
        .unique(["day", "card"], keep="first", maintain_order=True)
        .group_by("day", maintain_order=True)
        .head(5)
        .sort("day", maintain_order=True)
    )


def test_parts_give_each_days_largest_expected_losses_one_to_a_card(model, cli):
    model.save("model")
    for number, part in enumerate(LOG.iter_slices(1_700)):
        part.write_csv(f"part-{number}.csv")
    done = cli(
        "predict", "model", "part-*.csv", "--top=5", "--per=day", "--rank-by=amount", "--case=card", "--out=q.csv"
    )
    queue, expected = pl.read_csv("q.csv"), by_hand(model)
    assert (
        queue["payment_id"].to_list()
        == expected["payment_id"].to_list()
        == LOG["payment_id"][queue["row"] - 1].to_list()
    )
    assert queue["rank"].to_list() == [1, 2, 3, 4, 5] * 30 and "expected loss" in done.err
    np.testing.assert_allclose(queue["expected_loss"], expected["loss"], rtol=1e-4)


def test_the_budget_counts_rows_cases_and_money(model):
    budget = model.evaluate(LOG, top=5, per="day", rank_by="amount", case="card").budget
    seen = LOG.with_columns(day=pl.col("time").dt.date()).join(by_hand(model), ["day", "card"], "semi")
    caught = seen.filter(label="fraud")
    assert budget.alerts == 150 and budget.precision == pytest.approx(caught.height / seen.height)
    assert budget.case_precision == pytest.approx(caught.n_unique(["day", "card"]) / 150)
    assert budget.money_caught == pytest.approx(caught["amount"].sum())
    assert budget.money_caught + budget.money_missed == pytest.approx(LOG.filter(label="fraud")["amount"].sum())


def test_a_queue_can_aim_at_one_class(model):
    assert model.queue(LOG, 9, label="ok")["p_ok"].to_list() == sorted(model.predict_proba(LOG)[:, 1])[::-1][:9]


def test_segments_by_several_columns_and_by_week(model):
    table = model.evaluate(LOG, by=["channel", "time:week"]).tables["segments"]
    assert table["value"].to_list() == [
        "in person",
        "online",
        "2025-12-29",
        "2026-01-05",
        "2026-01-12",
        "2026-01-19",
        "2026-01-26",
    ]
    online, alerts = table.row(1, named=True), model.predict(LOG) == "fraud"
    common = ((LOG["channel"] == "online") & (LOG["label"] == "ok")).to_numpy()
    assert online["figures.false_positive_rate"] == pytest.approx(alerts[common].mean())
    assert online["intervals.alert_rate.low"] < online["figures.alert_rate"] < online["intervals.alert_rate.high"]
