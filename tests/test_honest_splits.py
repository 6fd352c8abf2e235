import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from findings import codes
from made_up import logistic_rows
from sklearn.metrics import average_precision_score

import rarefind
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.io.open import table_of
from rarefind.sampling.duplicates import find_duplicates
from rarefind.task import Task
from rarefind.training.job import Job
from rarefind.training.prepare import prepare
from rarefind.training.validation import plan_validation

X, Y, _ = logistic_rows(3000)
DAYS = pl.Series("day", [date(2025, 1, 1) + timedelta(row // 30) for row in range(3000)])


def trained(cli, rows, *more):
    rows.write_csv("d.csv")
    result = cli("train", "d.csv", "--target", "y", "--set", "epochs=6", "--held-out", "held.csv", "--json", *more)
    assert result.status == 0, result.err
    return json.loads(result.out), pl.read_csv("held.csv")


def test_held_out_scores_give_the_reported_figures(cli):
    rows = X.with_columns(ref=pl.Series([f"R{row:05}" for row in range(3000)]), y=pl.Series(Y).scatter(4, None))
    summary, held = trained(cli, rows)
    assert (
        held.columns == ["row", "ref", "y", "prediction", "p_0", "p_1", "correct", "doubt", "doubt_rank"]
        and held.height == 2999
    )
    assert held.select("ref", "y").equals(rows[held["row"] - 1].select("ref", "y"))
    assert average_precision_score(held["y"], held["p_1"]) == pytest.approx(summary["metrics"]["ap"])
    assert (~held["correct"]).sum() == summary["metrics"]["errors"]


def test_time_judges_the_latest_rows_in_any_file_order(cli):
    rows = X.with_columns(DAYS, y=Y).sample(fraction=1, shuffle=True, seed=0)
    summary, held = trained(cli, rows, "--time", "DAY")
    assert summary["columns"]["day"] == "date" and summary["time_split"] is None
    assert sorted(rows["day"][held["row"] - 1]) == DAYS[2400:].to_list()
    changed = json.loads(cli("threshold", "model.rarefind", "f1", "--json").out)
    assert changed["metrics"]["confusion"] == summary["metrics"]["confusion"]


@pytest.mark.parametrize(("group", "apart"), [(np.arange(3000) // 70, True), (np.arange(3000) % 200, False)])
def test_with_time_and_group_every_late_row_is_judged_and_passing_groups_stay_apart(group, apart):
    table, job = Job(Task("y", time="day", group="g")).applied_to(table_of(X.with_columns(DAYS, g=group, y=Y)))
    validation = plan_validation(prepare(table, job)[0], job)
    train, test = validation.split.train[0], validation.split.test[0]
    assert test.sum() == 600 and set(group[train]).isdisjoint(group[test]) == apart
    assert any(note.code == "groups-return" for note in validation.notes) != apart


@pytest.mark.parametrize(("time", "cause"), [(np.ones(3000), "too few different times"), (["a", "b"] * 1500, "'t'")])
def test_a_column_that_cannot_be_the_time_says_why(cli, time, cause):
    X.with_columns(t=pl.Series(time), y=Y).write_csv("d.csv")
    result = cli("train", "d.csv", "--target", "y", "--time", "t")
    assert result.status == 1 and cause in result.err


@pytest.mark.parametrize("column", ["day", None])
def test_a_shifting_rate_brings_the_figure_of_a_time_split(cli, column):
    # In the last fifth the rate doubles and the signal is gone.
    y = np.r_[Y[:2400], np.random.default_rng(0).random(600) < 0.22].astype(int)
    summary, _ = trained(cli, X.with_columns(*[DAYS] * bool(column), y=y), "--time=none")
    figure = summary["time_split"]
    assert codes(summary) == ["rate-shift"] and figure["column"] == column
    assert figure["base_rate"] == pytest.approx(y[2400:].mean()) == pytest.approx(figure["ap"], abs=0.06)
    assert "Split by time instead" in Path("model.html").read_text()


def test_a_steady_rate_or_a_file_sorted_by_label_is_no_shift(cli):
    summary, _ = trained(cli, X.with_columns(DAYS, y=Y).sort("y"))
    assert summary["time_split"] is None and codes(summary) == []


def customers(jitter):
    """Ten rows for each of 300 customers, whose label is chance and can only be memorised."""
    rng = np.random.default_rng(0)
    customer = rng.permutation(3000) // 10
    traits = rng.normal(size=(300, 8))[customer] + jitter * rng.normal(size=(3000, 8))
    return pl.DataFrame(traits).with_columns(y=(rng.random(300) < 0.2).astype(int)[customer]), customer


def test_a_group_stays_on_one_side_whether_named_or_found(cli):
    rows, customer = customers(jitter=0.01)
    assert trained(cli, rows)[0]["metrics"]["roc_auc"] < 0.62
    phones = pl.Series([f"+44 7700 9{number:05}" for number in customer])
    summary, _ = trained(cli, rows.with_columns(phone=phones))
    assert summary["metrics"]["roc_auc"] < 0.62 and summary["columns"]["phone"] == "ignored"
    summary, _ = trained(cli, rows.with_columns(customer=customer), "--group", "customer")
    assert summary["metrics"]["roc_auc"] < 0.62 and summary["columns"]["customer"] == "ignored"


def test_copies_never_straddle_a_split(cli):
    assert trained(cli, customers(jitter=0)[0])[0]["metrics"]["roc_auc"] < 0.62


def test_oversampled_rows_are_copies_and_a_coarse_tables_rows_are_not():
    rng = np.random.default_rng(0)
    rows = np.r_[np.arange(1000), np.repeat(np.flatnonzero(Y[:1000]), 20)]
    typed = Batch(amount=rng.random(1000)[rows], size=rng.integers(4, size=1000)[rows] * 1.0)
    assert (find_duplicates([Column(name, "number") for name in typed], typed, Y[rows]) == rows).all()
    typed = Batch({name: rng.integers(3, size=3000) * 1.0 for name in "abc"})
    y = (typed["a"] + typed["b"] == 4).astype(int)
    assert (find_duplicates([Column(name, "number") for name in typed], typed, y) == np.arange(3000)).all()


def test_like_reuses_the_columns_types_recipe_goal_and_split(cli):
    rows = X.with_columns(DAYS, grade=np.arange(3000) % 4, refund=Y * 3, y=Y)
    settings = ("--drop", "c", "--type", "grade=category", "--threshold", "recall=0.7", "--time", "day")
    old, _ = trained(cli, rows, *settings, "--out", "old.rarefind")
    rows.with_columns(novel=X["a"] * 2).write_csv("new.csv")
    new = json.loads(cli("train", "new.csv", "--like", "old.rarefind", "--out", "new.rarefind", "--json").out)
    assert new["columns"] == old["columns"] | {"novel": "ignored"} and new["columns"]["refund"] == "ignored"
    assert (new["goal"], new["method"]) == ("recall=0.7", old["method"])
    assert rarefind.load("new.rarefind").recipe == rarefind.load("old.rarefind").recipe
    rows.drop("a").write_csv("new.csv")
    assert "no column 'a'" in cli("train", "new.csv", "--like", "old.rarefind").err
    assert "--target" in cli("train", "new.csv").err
