"""History through every interface."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from rarefind import Classifier, RarefindError
from rarefind.history.store import Store
from rarefind.simulate import simulated_log

WHOLE = simulated_log(15_000, days=150)
LOG, LATER = WHOLE[:12_000], WHOLE[12_000:14_000]
ROLES = {"entities": ["card", "shop"], "label_delay": "7d", "effort": "quick"}


@pytest.fixture(scope="module")
def model():
    return Classifier(**ROLES).fit(LOG.drop("label"), LOG["label"])


@pytest.fixture
def run(cli, model):
    model.save("model")
    LOG.write_csv("log.csv")
    LATER.write_csv("later.csv")
    return cli


def test_history_beats_the_row_alone_and_a_plain_run_suggests_it(cli):
    # Long enough for skimmed shops, which only history can find. A stolen card's amounts show without it.
    whole = simulated_log(40_000, days=150)
    whole[:28_000].write_csv("log.csv")
    whole[28_000:38_000].write_csv("later.csv")
    Classifier(**ROLES).fit(whole[:28_000], "label").save("model")
    plain = cli("train", "log.csv", "--target=label", "--effort=quick", "--out=plain")
    assert "rarefind train log.csv --target=label --effort=quick --out=plain --entity card" in plain.err
    done = cli("evaluate", "plain", "model", "later.csv", "--history=log.csv", "--require=gain=0.1", "--json")
    assert done.status == 0, done.err


def test_scores_need_only_the_past_in_any_order_and_an_overlap_counts_once(run, model):
    scores = model.predict_proba(LATER, history=LOG)[:, 0]
    np.testing.assert_allclose(model.predict_proba(LATER.reverse(), history=WHOLE)[::-1, 0], scores, atol=1e-5)
    np.testing.assert_allclose(
        model.predict_proba(LATER.row(700, named=True), history=WHOLE)[0, 0], scores[700], atol=1e-5
    )
    run("predict", "model", "later.csv", "--history=log.csv", "--out=scores.parquet")
    np.testing.assert_allclose(pl.read_parquet("scores.parquet")["p_fraud"], scores, atol=1e-5)


def test_missing_history_stops_unless_a_cold_start_is_meant(run, model):
    assert "--history" in run("predict", "model", "later.csv").err
    assert run("predict", "model", "later.csv", "--history=none").status == 0
    with pytest.raises(RarefindError, match="gap"):
        model.predict(LATER, history=LOG[:6_000])
    assert b"C0001" not in Path("model").read_bytes()


def test_errors_say_which_table_is_at_fault(run, model):
    with pytest.raises(RarefindError, match="^history= has no column 'time'"):
        model.predict(LATER, history=LOG.drop("time"))
    with pytest.raises(RarefindError, match="rows of X the labels in labels= belong"):
        model.evaluate(LATER, history=LOG, labels=pl.DataFrame({"a": [1], "b": [2], "label": "ok"}))
    Store("live.db", None).close()
    assert "is a server's store" in run("predict", "model", "later.csv", "--history=live.db").err
    with closing(sqlite3.connect("other.db")) as db:
        db.execute("CREATE TABLE payments (amount)")
    assert "Pipe a query" in run("predict", "model", "other.db").err


def test_features_feed_the_onnx_graph(run, model):
    runtime = pytest.importorskip("onnxruntime")
    run("features", "model", "later.csv", "--history=log.csv", "--out=features.parquet")
    run("export", "model", "--out=model.onnx")
    rows = pl.read_parquet("features.parquet").with_columns(
        time=LATER["time"].dt.epoch("s") * 1.0, amount=LATER["amount"]
    )
    session = runtime.InferenceSession("model.onnx")
    probabilities, _ = session.run(None, {wanted.name: rows[wanted.name].to_numpy() for wanted in session.get_inputs()})
    np.testing.assert_allclose(probabilities, model.predict_proba(LATER, history=LOG), atol=1e-4)


def test_drift_is_quiet_on_the_next_month_and_names_a_family_that_moved(model):
    assert not model.drift(LATER, history=LOG).drifted
    found = model.drift(LATER.with_columns(pl.col("amount") * 3), history=LOG)
    assert any("card" in name for name in found.moved) and not any(name.startswith("past.") for name in found.moved)
    assert model.feature_importances_.sum() == pytest.approx(1, abs=0.01) and len(model.feature_importances_) == 6


def test_like_a_test_file_and_a_backtest_keep_the_history(run):
    summary = json.loads(run("train", "log.csv", "--like=model", "--test=later.csv", "--json").out)
    assert summary["options"]["entities"] == ["card", "shop"] and summary["test"]["metrics"]["ap"] > 0.4
    periods = json.loads(run("backtest", "log.csv", "--like=model", "--every=60d", "--json").out)["periods"]
    assert periods[-1]["ap"] > 0.3


def test_labels_beside_the_rows_are_history_too(model):
    beside = model.evaluate(LATER.drop("label"), LATER["label"], history=LOG)
    assert beside.metrics.ap == model.evaluate(LATER, history=LOG).metrics.ap


def test_a_label_time_with_no_time_of_day_does_not_leak_that_day():
    rng = np.random.default_rng(0)
    day, shop = np.sort(rng.uniform(0, 60, 6_000)), rng.integers(10, size=6_000)
    log = pl.DataFrame(
        {
            "at": np.datetime64("2026-01-01", "ms") + (day * 86_400_000).astype(int),
            "shop": [f"s{n}" for n in shop],
            "x": rng.normal(size=6_000),
            "y": (rng.random((60, 10)) < 0.1)[day.astype(int), shop].astype(int),  # A shop is bad for one day.
        }
    ).with_columns(known=pl.col("at").dt.date())
    assert Classifier(entities=["shop"], label_time="known", effort="quick").fit(log, "y").metrics_["ap"] < 0.3
