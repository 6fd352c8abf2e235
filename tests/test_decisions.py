import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from findings import codes
from made_up import logistic_rows

import rarefind
from rarefind.columns.labels import Labels
from rarefind.decide.choose import choose_rule
from rarefind.goal import Goal
from rarefind.metrics.scores import Scored
from rarefind.simulate import simulated_payments


def with_amounts(rows, seed):
    X, y, _ = logistic_rows(rows, seed=seed, strength=2.5)
    return X.with_columns(amount=np.random.default_rng(seed).lognormal(3, 0.5, rows).round(2)), y


FRESH, FRESH_Y = with_amounts(30_000, 1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("decisions") / "model.rarefind"
    rarefind.Classifier(epochs=8).fit(*with_amounts(12_000, 0)).save(path)
    return path


@pytest.mark.parametrize("text", ["f1", "0.99999991", "top=0.001", "cost=12345678,0.5", "cost=net, in €,5"])
def test_a_goal_survives_being_written_down(text):
    assert str(Goal.parse(text)) == text


@pytest.mark.parametrize(
    "text", ["best", "precision=2", "top=0", "cost=5", "cost=-1,2", "cost=1,000,5", "cost=,1", "nan"]
)
def test_a_bad_goal_lists_the_forms(text):
    with pytest.raises(rarefind.RarefindError, match="precision=0.9"):
        Goal.parse(text)


def test_each_goal_holds_on_fresh_rows_with_no_retraining(saved):
    model = rarefind.load(saved)
    before, ap = model.predict_proba(FRESH[:50]), model.metrics_["ap"]
    assert FRESH_Y[model.set_threshold("precision=0.7").predict(FRESH) == 1].mean() == pytest.approx(0.7, abs=0.07)
    assert model.metrics_["precision"] == pytest.approx(0.7, abs=0.015) and codes(model.summary_) == []
    assert model.set_threshold("recall=0.9").predict(FRESH)[FRESH_Y == 1].mean() == pytest.approx(0.9, abs=0.03)
    assert model.set_threshold("top=2%").predict(FRESH).mean() == pytest.approx(0.02, abs=0.005)
    assert model.set_threshold(0.25).threshold_ == model.summary_["threshold"] == 0.25
    # With true probabilities, the cheapest threshold is alarm / (alarm + miss).
    assert model.set_threshold("cost=9,1").threshold_ == pytest.approx(0.1, abs=0.05)
    assert model.set_threshold("cost=AMOUNT,23").threshold_ == pytest.approx(0.5, abs=0.12)
    assert model.summary_["goal"] == "cost=amount,23" and model.metrics_["ap"] == ap
    np.testing.assert_array_equal(model.predict_proba(FRESH[:50]), before)


def test_misses_are_priced_by_their_own_row():
    scores = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.1])
    scored = Scored(np.array([1, 0, 0, 0, 1, 0]), np.c_[1 - scores, scores], np.ones(6), np.ones(6))

    def alerts(last_amount):
        rule = choose_rule(
            Goal.parse("cost=amount,5"), scored, Labels((0, 1)), [1], np.array([9, 0, 0, 0, last_amount, 0.0])
        ).rule
        return rule(scored.probabilities).sum()

    assert (alerts(14), alerts(16), alerts(np.nan)) == (1, 5, 1)


def test_a_cost_column_need_not_be_an_input(cli):
    X, y = with_amounts(2000, 0)
    X.with_columns(y=y, desk=pl.Series(["a", "b"] * 1000)).write_csv("d.csv")
    train = ("train", "d.csv", "--target", "y", "--set", "epochs=4", "--drop", "amount", "--json", "--threshold")
    summary = json.loads(cli(*train, "cost=Amount,5").out)
    assert summary["goal"] == "cost=amount,5"
    assert summary["curves"]["1"]["caught_cost"][-1] == pytest.approx(X["amount"].to_numpy() @ y, rel=0.01)
    assert cli("threshold", "model.rarefind", "cost=amount,50").status == 0
    assert "no costs for 'fee'" in cli("threshold", "model.rarefind", "cost=fee,5").err
    assert "'desk'" in cli(*train, "cost=desk,5").err and "no column 'fee'" in cli(*train, "cost=fee,5").err


def test_a_goal_that_cannot_be_met_says_so():
    X, y, _ = logistic_rows(2000, strength=0.7)
    with pytest.warns(UserWarning, match="No threshold reaches a precision of 0.99"):
        model = rarefind.Classifier(epochs=4, threshold="precision=0.99").fit(X, y)
    assert "goal-not-met" in codes(model.summary_)
    assert "goal-not-met" not in codes(model.set_threshold("f1").summary_)
    with pytest.warns(UserWarning, match="budget is below"):
        assert "goal-not-met" in codes(model.set_threshold("top=0.001%").summary_)
    model.set_threshold(1)
    assert not model.predict(X).any() and "raises no alert" in model.report()


def test_the_threshold_command_replaces_a_model_only_when_told_to(cli, saved):
    before = saved.read_bytes()
    Path("m.rarefind").write_bytes(before)
    summary = json.loads(cli("threshold", "m.rarefind", "recall=0.9", "--json").out)
    assert (summary["model"], summary["report"]) == ("m-2.rarefind", "m-2.html")
    assert Path("m.rarefind").read_bytes() == before and "recall=0.9" in Path("m-2.html").read_text()
    assert rarefind.load("m-2.rarefind").threshold_ == summary["threshold"]
    assert cli("threshold", "m.rarefind", "0.3", "--out", "m.rarefind").status == 0
    assert rarefind.load("m.rarefind").threshold_ == 0.3


def test_with_many_classes_a_precision_goal_abstains_and_reports_its_coverage():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=6000)
    X = 1.6 * np.eye(4)[y] + rng.normal(size=(6000, 4))
    model = rarefind.Classifier(epochs=5, threshold="precision=0.9").fit(X[:3000], y[:3000])
    predicted = model.predict(X[3000:])
    decided = np.array([label is not None for label in predicted])
    assert (predicted[decided] == y[3000:][decided]).mean() == pytest.approx(0.9, abs=0.03)
    assert 0.2 < model.metrics_["coverage"] < 0.9
    assert decided.mean() == pytest.approx(model.metrics_["coverage"], abs=0.05) and "abstains" in model.report()
    with pytest.raises(rarefind.RarefindError, match="needs two classes"):
        model.set_threshold("recall=0.9")


def test_the_work_queue_is_the_top_of_the_full_scores_with_reasons(cli, payments_model):
    payments_model.save("m.rarefind")
    for number, part in enumerate(simulated_payments(5000, seed=2).drop("label").iter_slices(1000)):
        part.write_parquet(f"new{number}.parquet")
    cli("predict", "m.rarefind", "new*.parquet", "--out", "all.csv")
    assert cli("predict", "m.rarefind", "new*.parquet", "--top", 20, "--explain", "--out", "top.csv").status == 0
    best = pl.read_csv("all.csv").with_row_index("row", 1).sort("p_ok").head(20)
    queue = pl.read_csv("top.csv")
    assert queue["rank"].to_list() == list(range(1, 21))
    assert queue.select("row", "payment_id").rows() == best.select("row", "payment_id").rows()
    assert queue["reason_1"].str.contains(r"^(amount|balance|memo|account_age_days|time) = .+ \(\+\d").all()


def test_a_queue_longer_than_the_file_holds_every_row(cli, saved):
    FRESH[:7].write_csv("new.csv")
    lines = cli("predict", saved, "new.csv", "--top", 100).out.splitlines()
    assert lines[0] == "rank,row,prediction,p_0,p_1" and len(lines) == 8
    FRESH[:0].write_csv("none.csv")
    assert "no rows" in cli("predict", saved, "none.csv", "--top", 100, "--explain").err
