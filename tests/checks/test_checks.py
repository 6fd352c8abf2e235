import json
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from findings import codes
from made_up import logistic_rows

import rarefind
from rarefind.checks.figures import overfitting
from rarefind.checks.rate_shift import rate_shift
from rarefind.simulate import simulated_payments

X, Y, _ = logistic_rows(2000)


def summary_of(inputs, y):
    return rarefind.Classifier(epochs=4).fit(inputs, y).summary_


def evaluated(classifier, rows):
    return asdict(classifier.evaluate(rows, "label"))


def test_clean_data_raises_no_check(payments_model):
    assert codes(summary_of(X, Y)) == []
    assert codes(payments_model.summary_) == []
    assert codes(evaluated(payments_model, simulated_payments(6000, seed=1))) == []


def test_too_few_rare_rows():
    rows = np.flatnonzero((Y == 0) | (np.cumsum(Y) <= 12))
    rows = np.random.default_rng(0).permutation(rows)
    summary = summary_of(X[rows], Y[rows])
    assert codes(summary)[0] == "few-rare-rows" and "(12)" in summary["checks"][0]["message"]


@pytest.mark.parametrize("seed", range(3))
def test_no_better_than_the_base_rate(seed):
    assert codes(summary_of(X, np.random.default_rng(seed).permutation(Y))) == ["no-better-than-base-rate"]


def test_the_same_row_with_different_labels():
    summary = summary_of(pl.concat([X, X[:5]]), np.r_[Y, 1 - Y[:5]])
    assert codes(summary) == ["conflicting-labels"]
    assert (
        summary["checks"][0]["message"].startswith("10 rows") and "rows 1 and 2001" in summary["checks"][0]["message"]
    )


def test_rows_of_a_coarse_table_agree_by_chance_and_are_not_repeats():
    coarse = (X.select(pl.all().round() + 0.5)).with_columns(label=Y)
    model = rarefind.Classifier(epochs=4).fit(coarse[:1500].drop("label"), coarse[:1500]["label"])
    assert codes(model.summary_) == codes(evaluated(model, coarse[1500:])) == []


def test_test_rows_also_in_training(cli, payments, payments_model):
    payments_model.save("m.rarefind")
    pl.concat([simulated_payments(4000, seed=1), payments[:400]]).write_csv("test.csv")
    assert codes(json.loads(cli("evaluate", "m.rarefind", "test.csv", "--json").out)) == ["test-in-training"]


def test_labels_that_the_model_never_saw(payments_model):
    rows = simulated_payments(4000, seed=1)
    summary = evaluated(payments_model, rows.with_columns(rows["label"].scatter([0, 1, 2], ["review", "review", None])))
    assert codes(summary) == ["unseen-labels"] and "2 rows" in summary["checks"][0]["message"]
    assert summary["rows"] == 3997 and summary["notes"] == ["Left out 1 row with no label."]


@pytest.mark.parametrize(
    ("loss", "val_loss", "kept", "verdict"),
    [
        ([0.6, 0.4, 0.38, 0.37], [0.6, 0.42, 0.4, 0.4], 3, "none"),
        ([0.6, 0.5, 0.4, 0.3], [0.6, 0.5, 0.4, 0.3], 4, "unfinished"),
        ([0.6, 0.4, 0.2, 0.1], [0.6, 0.45, 0.5, 0.7], 2, "stopped"),
        ([0.6, 0.4, 0.2, 0.1], [0.6, 0.45, 0.5, 0.7], 4, "overfit"),
        ([0.6, 0.3, 0.1, 0.05], [0.6, 0.5, 0.45, 0.45], 3, "gap"),
        ([0.6, 0.3, 0.1, 0.05], [None] * 4, 4, "unknown"),
    ],
)
def test_the_verdict_on_overfitting(loss, val_loss, kept, verdict):
    history = [{"loss": one, "val_loss": other} for one, other in zip(loss, val_loss, strict=True)]
    assert overfitting(history, kept, most_epochs=4) == verdict


def test_thousands_of_small_classes_in_a_random_order_show_no_shift():
    y = np.random.default_rng(0).integers(0, 2_000, 20_000)
    order, weight = np.arange(len(y), dtype=float), np.ones(len(y))
    assert rate_shift(order, y, weight, 2_000) is None
    y[:300] = 7
    y[:2_000] %= 200
    assert rate_shift(order, y, weight, 2_000).label == 7
