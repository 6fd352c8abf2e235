import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from findings import codes
from made_up import logistic_rows
from sklearn.metrics import average_precision_score, confusion_matrix, log_loss

import rarefind
from rarefind.cluster import run_task
from rarefind.evaluation.evaluate import evaluate as evaluate_models
from rarefind.evaluation.request import Request
from rarefind.io.open import open_table
from rarefind.metrics.intervals import intervals_of
from rarefind.metrics.scores import Outcomes, Scored, compute_metrics
from rarefind.parallel import mapping_with
from rarefind.task import Task

X, Y, TRUTH = logistic_rows(40_000, rate=0.03, seed=1)
REGION = np.where(np.arange(len(Y)) < 3, "Ada Lovelace", np.where(X["c"] > 0, "North", "South"))
ROWS = X.with_columns(y=Y, oracle=TRUTH, rule=X["a"] > 1.5, region=REGION)


@pytest.fixture(scope="module")
def models():
    inputs, y, _ = logistic_rows(4000, rate=0.03)
    return {
        name: rarefind.Classifier(epochs=5).fit(inputs[used], y) for name, used in (("old", ["b"]), ("new", ["a", "b"]))
    }


@pytest.fixture
def evaluate(cli, models):
    ROWS.write_parquet("test.parquet")
    for name, model in models.items():
        model.save(name)
    return lambda *arguments: cli("evaluate", *arguments)


def test_the_new_model_is_better_than_the_old_and_than_todays_rule(evaluate):
    summary = json.loads(evaluate("old", "new", "test.parquet", "--baseline", "rule", "--json").out)
    verdicts = {(each["name"], each["against"]): each["verdict"] for each in summary["differences"]}
    assert verdicts["new", "old"] == verdicts["new", "rule"] == "better"
    rule = summary["contenders"][-1]
    assert (
        rule["ap"] == pytest.approx(average_precision_score(Y, ROWS["rule"])) and rule["alerts"] == ROWS["rule"].sum()
    )
    gain = summary["differences"][0]
    assert gain["ap"] == pytest.approx(summary["others"]["new"]["metrics"]["ap"] - summary["metrics"]["ap"])
    assert gain["interval"]["low"] < gain["ap"] < gain["interval"]["high"]
    assert "new is better than old" in Path(summary["report"]).read_text()


def test_a_copy_is_no_better_and_the_truth_is_better_than_a_weak_model(evaluate):
    Path("copy").write_bytes(Path("old").read_bytes())
    out = evaluate("old", "copy", "test.parquet", "--baseline", "oracle", "--by", "region").out
    assert "copy is not clearly better or worse than old" in out and "old is worse than oracle" in out
    assert "North" in out


def test_segments_match_their_own_rows_and_hide_rare_values(evaluate, models):
    summary = json.loads(evaluate("new", "test.parquet", "--by", "region", "--json").out)
    north, _, others = summary["segments"]
    rows = REGION == "North"
    assert (north["value"], north["rows"], others["value"], others["rows"]) == ("North", rows.sum(), None, 3)
    scores = models["new"].predict_proba(X.filter(rows))[:, 1]
    assert north["figures"]["ap"] == pytest.approx(average_precision_score(Y[rows], scores), abs=1e-4)
    assert "Lovelace" not in Path("evaluation.html").read_text()
    ranges = json.loads(evaluate("new", "test.parquet", "--by", "a", "--json").out)
    assert [each["rows"] for each in ranges["segments"]] == pytest.approx([8000] * 5, rel=0.02)
    assert ranges["report"] == "evaluation-2.html"


def test_a_file_past_the_sample_keeps_exact_counts_on_any_mapper(tmp_path, models):
    for number, part in enumerate(ROWS.iter_slices(9000)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    ROWS[:0].write_parquet(tmp_path / "9.parquet")

    def elsewhere(function, parts):
        done = [run_task(pickle.dumps(function), pickle.dumps(part)) for part in list(parts)[::-1]]
        return map(pickle.loads, done[::-1])

    new = models["new"]

    def run():
        return evaluate_models(
            {"new": new.model_}, open_table(tmp_path), Request(Task("y"), baselines=["oracle"], by=["region"]), 12_000
        )

    here = run()
    with mapping_with(elsewhere):
        there = run()
    assert here == there and "sample of 6,000 rows" in here.notes[-1] and not codes(vars(here))
    scores = new.predict_proba(X)[:, 1]
    assert here.metrics.confusion == confusion_matrix(Y, new.predict(X)).tolist()
    assert here.metrics.log_loss == pytest.approx(log_loss(Y, scores), rel=1e-5)
    assert here.metrics.ap == pytest.approx(average_precision_score(Y, scores), abs=0.015)
    assert all(Y[each.row - 1] == int(each.label) != int(each.predicted) for each in here.mistakes)


def test_a_base_rate_reweights_precision_but_not_recall(evaluate):
    plain, rarer = (
        json.loads(evaluate("new", "test.parquet", "--json", *more).out)["metrics"]
        for more in ([], ["--base-rate", 0.003])
    )
    assert rarer["recall"] == pytest.approx(plain["recall"]) and rarer["precision"] < plain["precision"] / 4


def test_a_goal_that_fails_on_new_rows_says_so(evaluate, cli):
    cli("threshold", "new", "recall=0.9", "--out", "new")
    ROWS.with_columns(pl.col("a") - 1).write_parquet("moved.parquet")
    assert codes(json.loads(evaluate("new", "moved.parquet", "--json").out)) == ["goal-not-met"]


@pytest.mark.parametrize("label", [0, 1])
def test_a_file_of_one_class_is_judged_as_far_as_it_can_be(evaluate, label):
    ROWS.filter(y=label).write_parquet("one.parquet")
    summary = json.loads(evaluate("old", "new", "one.parquet", "--baseline", "rule", "--by", "region", "--json").out)
    assert summary["metrics"]["ap"] is None and summary["differences"] == [] and summary["metrics"]["accuracy"] > 0


def test_bad_requests_name_their_cause(evaluate, payments_model):
    payments_model.save("other")
    for arguments, cause in [
        (("new", "other", "test.parquet"), "same labels"),
        (("new", "new", "test.parquet"), "twice"),
        (("new", "test.parquet", "--baseline", "region"), "does not hold numbers"),
        (("new", "test.parquet", "--by", "regoin"), "Did you mean 'region'"),
        (("new", "test.parquet", "--out", "new"), "inputs"),
        (("new", "test.parquet", "--lang", "fr"), "no language"),
    ]:
        result = evaluate(*arguments)
        assert result.status == 1 and cause in result.err


@pytest.mark.parametrize("stands_for", [1, 20])
def test_intervals_cover_the_truth_about_95_times_in_100(stands_for):
    rng = np.random.default_rng(0)

    def evaluated(rare, common, weight):
        y = np.repeat([1, 0], [rare, common])
        p = 1 / (1 + np.exp(2 - rng.normal(size=len(y)) - 2.5 * y))
        scored = Scored(y, np.c_[1 - p, p], np.where(y, 1.0, weight), np.ones(len(y)))
        outcomes = Outcomes.of(scored, (p > 0.5).astype(int))
        metrics = compute_metrics(scored, outcomes, [1])
        return metrics, intervals_of(metrics, scored, outcomes, [1])

    truth, _ = evaluated(30_000, 970_000, 1)
    draws = [evaluated(rng.poisson(60 * stands_for), 1940, stands_for)[1] for _ in range(400)]
    for name in ("ap", "precision", "recall", "f1", "accuracy"):
        covered = np.mean(
            [getattr(each, name).low <= getattr(truth, name) <= getattr(each, name).high for each in draws]
        )
        assert 0.88 < covered < 0.99, name
