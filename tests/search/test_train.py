"""A model from a search's labels."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pools import examples, messages, readings, with_batch

import rarefind

COMMAND = ["train", "pool.csv", "--labels=labels.csv", "--out=m.rarefind", "--json"]


def searched(pool, truth, rounds):
    labels = examples(truth)
    for _ in range(rounds):
        labels = with_batch(labels, rarefind.suggest(pool, labels), truth)
    return labels


def has_no_figures(summary):
    figures = [summary[part][name] for part in ("metrics", "intervals") for name in ("recall", "precision", "ap")]
    return figures == [None] * 6 and not summary["curves"] and summary["search"]["left"] is None


def test_rare_examples_alone_give_a_model_with_no_recall(cli):
    pool, truth = messages()
    pool.write_csv("pool.csv")
    examples(truth).write_csv("labels.csv")
    summary = json.loads(cli(*COMMAND).out)
    assert has_no_figures(summary) and summary["classes"] == {"no": 0, "yes": 5}
    assert summary["search"]["audit_needed"] == 1_495
    assert "--audit --count 1495" in Path("m.html").read_text("utf-8")
    shown = cli("threshold", "m.rarefind", "0.5", "--out=n.rarefind").out
    assert "no recall" in shown and "errors" not in shown
    fresh, fresh_truth = messages(seed=1)
    assert fresh_truth[np.argsort(-rarefind.load("m.rarefind").predict_proba(fresh)[:, 1])[:20]].mean() > 0.8

    assert has_no_figures(json.loads(cli("threshold", "m.rarefind", "top=5%", "--out=n.rarefind", "--json").out))
    for refused in (cli("threshold", "m.rarefind", "recall=0.9"), cli(*COMMAND, "--threshold=precision=0.9")):
        assert refused.status == 1 and "needs an audit" in refused.err


def test_finds_that_outnumber_the_rest_stay_the_class_sought():
    pool, truth = readings()
    labels = searched(pool, truth, 2)
    assert 0.5 < (labels["label"] == "yes").mean() < 1
    # The pool's own column of labels must not become an input.
    model = rarefind.Classifier().fit(pool.with_columns(label=pl.Series(truth)), "label", labels=labels)
    assert model.model_.task.positive == "yes" and "label" not in [column.name for column in model.model_.inputs]
    fresh, fresh_truth = readings(seed=1)
    alerts = model.predict(fresh) == "yes"
    assert 0 < alerts.mean() < 0.1 and fresh_truth[alerts].mean() > 0.6


def test_an_audit_gives_calibration_recall_and_what_is_left(cli):
    pool, truth = readings(6_000, noise=0.6)
    labels = searched(pool, truth, 2)
    labels = with_batch(labels, rarefind.suggest(pool, labels, audit=True, count=800), truth)
    labels = with_batch(labels, rarefind.suggest(pool, labels), truth)  # These stand for no row.
    pool.write_csv("pool.csv")
    labels.write_csv("labels.csv")
    summary = json.loads(cli(*COMMAND, "--set=layers=[]").out)
    search, left = summary["search"], truth.sum() - (labels["label"] == "yes").sum()
    assert search["left_interval"]["low"] <= left <= search["left_interval"]["high"] < 3 * left
    assert "are left to find" in Path("m.html").read_text("utf-8")
    assert rarefind.load("m.rarefind").predict_proba(pool)[:, 1].mean() == pytest.approx(truth.mean(), rel=0.35)

    changed = json.loads(cli("threshold", "m.rarefind", "recall=0.9", "--out=n.rarefind", "--json").out)
    assert changed["metrics"]["recall"] > summary["metrics"]["recall"]
    for name, figures in (("m.rarefind", summary), ("n.rarefind", changed)):
        alerts = rarefind.load(name).predict(pool) == "yes"
        for figure, actual in (("recall", alerts[truth].mean()), ("precision", truth[alerts].mean())):
            assert figures["intervals"][figure]["low"] <= actual <= figures["intervals"][figure]["high"]


def test_labels_for_most_rows_are_an_ordinary_training(cli):
    pool, truth = readings(600)
    pool.write_csv("pool.csv")
    pl.DataFrame({"row": range(1, 401), "label": np.where(truth[:400], "yes", "no")}).write_csv("labels.csv")
    summary = json.loads(cli(*COMMAND, "--set=layers=[]").out)
    assert summary["search"] is None and summary["rows"] == 400 and summary["metrics"]["recall"] is not None


def test_commands_that_only_measure_refuse_a_searchs_labels(cli):
    pool, truth = readings(600)
    pool.write_csv("pool.csv")
    searched(pool, truth, 2).write_csv("labels.csv")
    cli(*COMMAND)
    for command in (["evaluate", "m.rarefind"], ["compare", "--vary=epochs=1,2"], ["backtest", "--every=1"]):
        refused = cli(*command, "pool.csv", "--labels=labels.csv")
        assert refused.status == 1 and "A search picked" in refused.err
