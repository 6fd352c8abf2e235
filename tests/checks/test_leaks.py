import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from findings import codes
from made_up import logistic_rows
from sklearn.datasets import load_iris

import rarefind
from rarefind.io.open import open_table, table_of
from rarefind.task import Task
from rarefind.training.job import Job
from rarefind.training.prepare import prepare

X, Y, _ = logistic_rows(1500)
CHANCE = np.random.default_rng(1).random(len(Y))


def screened(table, target="y", **settings):
    table, job = Job(Task(target, **settings)).applied_to(table)
    data, checks = prepare(table, job)
    return {column.name for column in data.columns if column.reason == "restates the label"}, checks


def with_column(values, inputs=X):
    return table_of(inputs.with_columns(extra=pl.Series(values), y=Y))


@pytest.mark.parametrize(
    "values",
    [
        np.where(Y, "blocked", "paid"),
        np.where(Y, 7, 3),
        np.where(Y, np.where(CHANCE < 0.5, "refunded", "disputed"), np.where(CHANCE < 0.5, "paid", "pending")),
        [date(2025, 3, 1 + row % 28) if y and CHANCE[row] < 0.6 else None for row, y in enumerate(Y)],
        Y * (10 + 90 * CHANCE),
        np.where(Y, np.nan, 10 + 90 * CHANCE),
    ],
    ids=["words", "numbers", "finer words", "chargeback date", "zero for the common class", "all of the common class"],
)
def test_a_column_that_restates_the_label_is_set_aside_and_named(values):
    aside, [check] = screened(with_column(values))
    assert aside == {"extra"}
    assert (check.code, check.column) == ("leak", "extra") and "--keep" in check.message


@pytest.mark.parametrize(
    "values",
    [Y * (CHANCE < 0.1), Y * 10 + CHANCE, np.where(Y, CHANCE < 0.9, CHANCE < 0.02), (1 - Y) * (CHANCE < 0.7), CHANCE],
    ids=["flag on a few rare rows", "separating measurement", "good flag", "most of the common class", "noise"],
)
def test_a_legitimate_column_is_no_leak(values):
    assert screened(with_column(values)) == (set(), [])


def test_keep_brings_a_leak_back_and_still_names_it():
    aside, [check] = screened(with_column(Y * 5), keep=["EXTRA"])
    assert not aside and "as you chose it" in check.message


@pytest.mark.parametrize("inputs", [X.select(plan=pl.col("c") * 0), X[["c"]]], ids=["constant", "noise"])
def test_the_last_informative_column_stays(inputs):
    aside, [check] = screened(with_column(Y * 5, inputs))
    assert not aside and "no other column is informative" in check.message


def test_columns_that_matter_only_together_count_as_informative():
    y = ((X["a"] > 0) ^ (X["b"] > 0)).cast(int)
    assert screened(table_of(X.with_columns(y=y, extra=y * 5)))[0] == {"extra"}


def test_the_classifier_uses_a_leak_but_warns():
    with pytest.warns(UserWarning, match="leak.*'refund'"):
        model = rarefind.Classifier(epochs=3).fit(X.with_columns(refund=Y * (1 + CHANCE)), Y)
    assert model.columns_["refund"] == "number" and codes(model.summary_) == ["leak"]
    assert model.checks_[0]["column"] == "refund"


def test_a_very_strong_column_is_kept_and_pointed_out(cli):
    iris = load_iris()
    pl.DataFrame(iris.data, schema=iris.feature_names, orient="row").with_columns(y=iris.target).write_csv("iris.csv")
    summary = json.loads(cli("train", "iris.csv", "--target", "y", "--json").out)
    assert set(summary["columns"].values()) == {"number"}
    assert set(codes(summary)) == {"strong-column"}
    assert "petal length (cm)" in [check["column"] for check in summary["checks"]]


def test_a_model_that_rests_on_one_relation_is_pointed_out():
    balance, other = np.random.default_rng(0).lognormal(5, 1, (2, len(Y))).round(2)
    inputs = pl.DataFrame({"balance": balance, "amount": np.where(Y, balance, other), "noise": CHANCE})
    model = rarefind.Classifier(epochs=6).fit(inputs, Y)
    assert codes(model.summary_) == ["one-relation"]
    assert all(repr(name) in model.checks_[0]["message"] for name in ("balance", "amount"))


def test_on_public_data_only_the_known_leaks_are_set_aside(shared):
    files = {shared / "data" / "Tweets.csv": "airline_sentiment"}
    sets, saved = (json.loads((shared / folder / "catalog.json").read_text()) for folder in ("data", "files"))
    files |= {shared / "data" / f"{name}.parquet": entry["target"] for name, entry in sets.items()}
    files |= {shared / "files" / entry["file"]: entry["target"] for entry in saved}
    found = {path.name: screened(open_table(path, [target]), target)[0] for path, target in files.items()}
    assert {name: leaks for name, leaks in found.items() if leaks} == {
        "Tweets.csv": {"negativereason", "negativereason_confidence"},
        "car_insurance_claims.csv": {"CLM_AMT"},
    }


def test_the_tweets_give_an_honest_accuracy_with_no_setting(cli, shared):
    summary = json.loads(cli("train", shared / "data" / "Tweets.csv", "--target", "airline_sentiment", "--json").out)
    assert 0.79 < summary["metrics"]["accuracy"] < 0.88
    assert "negativereason" in [check["column"] for check in summary["checks"] if check["code"] == "leak"]
    assert codes(summary).count("leak") == 2
    assert "thanks" in summary["words"]["text"]["positive"]
