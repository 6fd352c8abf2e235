"""A log is split by its event time, and only its mature rows count."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from findings import codes
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh3_128

import rarefind
from rarefind import Classifier, RarefindError
from rarefind.columns.column import Column
from rarefind.durations import DAY
from rarefind.io.open import table_of
from rarefind.sampling.event_time import rank_event_times
from rarefind.sampling.maturity import find_maturity
from rarefind.sampling.splits import stretches
from rarefind.task import Task
from rarefind.training.job import Job
from rarefind.training.prepare import prepare
from rarefind.training.validation import plan_validation

START = np.datetime64("2026-01-01", "ms")
QUICK = {"effort": "quick", "epochs": 6}


def outbreaks(rows=9_000, seed=0):
    """A shop is bad for two days and never again, so only a shuffled split can learn anything from its name."""
    rng = np.random.default_rng(seed)
    day, shop, x = np.sort(rng.uniform(0, 100, rows)), rng.integers(60, size=rows), rng.normal(size=rows)
    visit = shop + 60 * (day // 4).astype(int)
    y = rng.random(rows) < np.where(rng.random(1_500)[visit] < 0.1, 0.6, 0.01) * np.where(x > 0, 1.3, 0.7)
    return pl.DataFrame(
        {"at": START + (day * DAY * 1000).astype(int), "visit": [f"v{v}" for v in visit], "x": x, "y": y.astype(int)}
    )


def steady(rows=6_000, seed=0, rate=0.1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    y = rng.random(rows) < 1 / (1 + (1 / rate) * np.exp(1.5 - 2 * x))
    return pl.DataFrame(
        {"id": [f"t{n}" for n in range(rows)], "at": START + np.arange(rows) * 3_600_000, "x": x, "y": y.astype(int)}
    )


def note_codes(summary):
    return [note.code for note in summary["notes"]]


def test_the_default_reports_what_later_rows_give_and_shuffling_flatters():
    log = outbreaks()
    earlier, later = log[:7_000], log[7_000:]
    model, shuffled = (Classifier(time=time, **QUICK).fit(earlier, "y") for time in (None, False))
    truth = model.evaluate(later).metrics.ap
    assert (
        model.summary_["time"] == "at" and model.columns_["at"] == "date" and "time-found" in note_codes(model.summary_)
    )
    assert abs(model.metrics_["ap"] - truth) < 0.06 and shuffled.metrics_["ap"] > truth + 0.15
    assert "2026-03" in model.summary_["method"] and model.held_out_["row"].min() > 4_000
    [new] = shuffled.summary_["new_values"] or model.summary_["new_values"]
    assert new["column"] == "visit" and new["ap"] < 0.25


def test_the_saved_model_alerts_as_often_as_its_goal_says():
    model = Classifier(threshold="top=5%", **QUICK).fit(steady(), "y")
    assert model.predict(steady(20_000, 1)).mean() == pytest.approx(0.05, abs=0.012)
    assert model.set_threshold("top=2.4/day").predict(steady(20_000, 1)).mean() == pytest.approx(0.1, abs=0.02)
    with pytest.raises(RarefindError, match="needs the date"):
        Classifier(threshold="top=2/day", time=False, **QUICK).fit(steady(500), "y")


def test_an_event_time_is_told_from_a_birth_date_and_the_ordered_one_wins():
    rng = np.random.default_rng(0)
    births = np.round(rng.normal(-5, 9, 2_000) * 365) * DAY
    events = np.sort(rng.uniform(1.7e9, 1.71e9, 2_000))
    assert rank_event_times({"born": births}) == rank_event_times({"born": np.sort(births)}) == []
    assert rank_event_times({"born": births, "due": rng.permutation(events) + DAY, "at": events[::-1]}) == ["at", "due"]
    assert rank_event_times({"born": births, "at": rng.permutation(events)}) == ["at"]
    assert rank_event_times({"refunded": np.where(rng.random(2_000) < 0.5, np.nan, events)}) == []
    expiry = events.max() + rng.integers(100, size=2_000) * 30 * DAY
    assert rank_event_times({"expiry": expiry, "at": rng.permutation(events)}) == ["at", "expiry"]


def test_a_dropped_time_still_splits_and_few_rare_rows_pool_the_stretches():
    model = Classifier(use=["x"], **QUICK).fit(steady(700), "y")
    assert model.summary_["time"] == "at" and model.columns_["at"] == "ignored"
    assert "stretches-pooled" in note_codes(model.summary_) and model.held_out_.height == 700


@given(st.lists(st.integers(0, 30), min_size=1, max_size=200), st.integers(2, 6))
def test_stretches_follow_time_and_keep_equal_times_together(times, count):
    time = np.array(times, float)
    stretch = stretches(time, np.ones(len(time)), np.arange(1, count) / count)
    assert (np.diff(stretch[np.argsort(time)]) >= 0).all() and len(set(zip(times, stretch, strict=True))) == len(
        set(times)
    )


def test_the_network_that_is_judged_leaves_a_gap_of_the_label_delay():
    table, job = Job(Task("y", label_delay="10d")).applied_to(table_of(steady()))
    data, _ = prepare(table, job)
    split = plan_validation(data, job).split
    assert data.time[split.test[0]].min() - data.time[split.train[0]].max() == 10 * DAY
    assert len(data.rows) == 6_000 - 240


@pytest.mark.parametrize(
    ("options", "as_of", "rows"),
    [
        ({"label_delay": "10d"}, None, 5_760),
        ({"label_delay": "10d"}, "2026-04-21", 2_401),
        ({"label_delay": "10d"}, "2030-01-01", 6_000),
        ({"label_time": "known"}, "2026-04-21", 2_401),
    ],
)
def test_rows_too_young_for_their_label_are_left_out_of_training_and_evaluation(options, as_of, rows):
    log = steady().with_columns(known=pl.when(y=1).then(pl.col("at") + pl.duration(days=10)))
    log = log if "label_time" in options else log.drop("known")
    model = Classifier(**options, **QUICK).fit(log, "y", as_of=as_of)
    assert model.summary_["rows"] == model.evaluate(log, as_of=as_of).rows == rows


def test_a_collapse_of_the_rare_rate_at_the_end_is_found_and_a_steady_rate_is_left_alone():
    log = steady()
    late = log.with_columns(y=pl.col("y") * (pl.int_range(pl.len()) < 5_400))
    summary = Classifier(**QUICK).fit(late, "y").summary_
    assert "rate-collapsed" in note_codes(summary) and 5_200 < summary["rows"] <= 5_450
    for seed in range(30):
        time, rare = np.arange(3_000.0), np.random.default_rng(seed).random(3_000) < 0.05
        assert (
            find_maturity(Task("y"), Column("at", "number"), None, time, None, rare, np.ones(3_000), time).latest
            == np.inf
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_delay": "7"}, "give a unit"),
        ({"label_delay": "soon"}, "not a length"),
        ({"label_delay": "900d"}, "--as-of"),
        ({"label_delay": "7d", "time": False}, "--time"),
        ({"time": "id"}, "cannot be read as numbers"),
    ],
)
def test_bad_times_say_why(options, message):
    with pytest.raises(RarefindError, match=message):
        Classifier(**options).fit(steady(300), "y")


def test_a_test_figure_outside_the_interval_opens_the_report(cli):
    steady().write_csv("log.csv")
    steady(2_000, 1).with_columns(pl.col("y").shuffle(0)).write_csv("test.csv")
    summary = json.loads(cli("train", "log.csv", "--target=y", "--test=test.csv", "--effort=quick", "--json").out)
    assert codes(summary)[0] == "test-outside-interval"
    assert re.search('class="lead">[^<]*outside the reported interval', Path("model.html").read_text())
    assert summary["data_hash"] == xxh3_128(Path("log.csv").read_bytes()).hexdigest()
    assert summary["dates"][0] == "2026-01-01" and summary["options"]["split.folds"] == 3


def test_a_backtest_shows_the_period_in_which_the_rule_changed(cli):
    log = steady().with_columns(x=pl.col("x") * pl.when(pl.int_range(pl.len()) < 4_800).then(1).otherwise(-1))
    log.write_csv("log.csv")
    cli("train", "log.csv", "--target=y", "--label-delay=5d", "--effort=quick", "--set=epochs=4")
    periods = json.loads(cli("backtest", "log.csv", "--like=model.rarefind", "--every=50d", "--json").out)["periods"]
    assert [period["start"] for period in periods] == ["2026-02-20", "2026-04-11", "2026-05-31", "2026-07-20"]
    assert periods[0]["trained_until"] == "2026-02-15" and periods[0]["rows"] == 1_200
    assert periods[2]["ap"] > 0.35 > 0.1 > periods[3]["ap"]
    assert "2026-07-20" in Path("backtest.html").read_text()
    again = rarefind.backtest(log, like=rarefind.load("model.rarefind"), every="100d")
    assert (
        again.tables["periods"]["start"].to_list() == ["2026-04-11", "2026-07-20"] and "<iframe" in again._repr_html_()
    )


def test_one_mistyped_year_does_not_make_every_row_mature():
    log = steady(2_000)
    typo = log.with_columns(
        at=pl.when(pl.int_range(pl.len()) == 7).then(pl.col("at").dt.offset_by("36y")).otherwise("at")
    )
    model = Classifier(label_delay="10d", **QUICK).fit(typo, "y")
    assert model.summary_["rows"] == model.evaluate(typo).rows == 2_000 - 240 - 1


def test_compared_models_wait_as_long_for_labels_in_either_order():
    log = steady(2_000)
    prompt, slow = (Classifier(label_delay=delay, **QUICK).fit(log, "y") for delay in (None, "10d"))
    assert prompt.evaluate(log, against={"slow": slow}).rows == slow.evaluate(log, against={"x": prompt}).rows == 1_760


def test_ids_handed_out_in_order_are_numbers_unless_rare_rows_share_them():
    rng, log = np.random.default_rng(0), steady(rate=0.02)
    log = log.with_columns(user=pl.Series([str(n) for n in rng.integers(1_000 + np.arange(6_000) // 2)]).str.zfill(5))
    marked = log.with_columns(y=(pl.col("user").cast(int) % 20 == 0).cast(int) * (pl.col("x") > -0.5))
    job = Job(Task("y", keep=("user",)))
    kinds = [{c.name: c.kind for c in prepare(table_of(rows), job)[0].columns}["user"] for rows in (log, marked)]
    assert kinds == ["number", "category"]
