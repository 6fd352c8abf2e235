"""Aiming at one of many classes, and traffic of classes that training lacks."""

from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from findings import codes

from rarefind import Classifier, RarefindError
from rarefind.goal import Goal

TOPICS = ["".join(letters) for letters in np.random.default_rng(0).choice(list("abcdefghijklmnop"), (16, 4))]


def blobs(rows, seed):
    rng = np.random.default_rng(seed)
    k = rng.choice(3, rows, p=(0.7, 0.24, 0.06))
    return pl.DataFrame(rng.normal(size=(rows, 2)) + np.array([[0, 0], [3, 0], [0, 2]])[k]).with_columns(
        y=np.array(["ok", "rude", "hate"])[k]
    )


def tickets(rows, topics, seed):
    rng = np.random.default_rng(seed)
    topic = rng.choice(topics, rows)
    noise = [*TOPICS, *["please", "help", "with", "my", "card", "today"] * 20]
    texts = [" ".join([*rng.choice(noise, 5), f"{name}{name}s"][: 5 + (rng.random() < 0.9)]) for name in topic]
    return pl.DataFrame({"text": texts, "y": topic})


@pytest.mark.parametrize("options", [{"threshold": "hate:recall=0.8"}, {"positive": "hate", "threshold": "recall=0.8"}])
def test_a_goal_for_one_class_holds_on_fresh_rows(options):
    model, fresh = Classifier(effort="quick", **options).fit(blobs(4_000, 0), "y"), blobs(20_000, 1)
    caught = model.predict(fresh)[fresh["y"] == "hate"] == "hate"
    assert caught.mean() == pytest.approx(0.8, abs=0.06) and "<html" in model.report()
    assert (model.predict(fresh)[fresh["y"] == "rude"] == "rude").mean() > 0.6
    assert (model.metrics_["recall"] == model.metrics_["per_class"][0]["recall"]) == ("positive" in options)
    assert model.set_threshold("hate:top=1%").predict(fresh).tolist().count("hate") == pytest.approx(200, rel=0.4)


@pytest.mark.parametrize("text", ["hate:recall=0.9", "recall=0.5; a:b:0.3; c:cost=5,1", "cost=fee:eur,2"])
def test_goals_by_class_are_written_as_they_are_read(text):
    assert str(Goal.parse(text)) == text


def test_unknown_classes_count_as_errors_are_allowed_for_and_show_as_drift():
    known = tickets(3_000, TOPICS[:12], 0)
    live = pl.concat([tickets(2_400, TOPICS[:12], 1), tickets(600, TOPICS[12:], 2)])
    results = {}
    for unknown in (None, "20%"):
        model = Classifier(threshold="precision=0.9", unknown=unknown, effort="quick").fit(known, "y")
        routed, evaluation = model.predict(live), model.evaluate(live)
        results[unknown] = (routed == live["y"].to_numpy()).sum() / np.not_equal(routed, None).sum()
        assert evaluation.metrics.accuracy == pytest.approx(results[unknown]) and "unseen-labels" in codes(
            asdict(evaluation)
        )
    assert results[None] < 0.85 and results["20%"] > 0.87
    drift = model.drift(live)
    assert drift.drifted and set(drift.new_words["text"]) == {f"{name}{name}s" for name in TOPICS[12:]}
    assert not model.drift(live[:2_400]).drifted
    with pytest.raises(RarefindError, match="precision=P"):
        Classifier(unknown=0.2).fit(known, "y")


def test_held_out_scores_rank_a_flipped_label_first(cli):
    rows = blobs(1_500, 0).with_columns(note=pl.int_range(1_500) % 3)
    flipped = rows["column_0"].arg_max()
    rows.with_columns(rows["y"].scatter(flipped, "hate")).write_csv("rows.csv")
    cli("train", "rows.csv", "--target=y", "--effort=quick", "--held-out=held.csv", "--carry=note")
    held = pl.read_csv("held.csv")
    assert held["doubt_rank"][flipped] <= 3 and held["note"].equals(rows["note"])


def test_a_later_goal_allows_for_the_rows_that_an_earlier_class_takes():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 6_000, p=(0.8, 0.1, 0.1))
    X = rng.normal(size=(6_000, 2)) + np.array([[0, 0], [2, 0], [2, 2.5]])[y]
    model = Classifier(threshold="1:recall=0.9; 2:recall=0.6", effort="quick").fit(X, y)
    assert [figures["recall"] for figures in model.metrics_["per_class"][1:]] == pytest.approx([0.9, 0.6], abs=0.02)
    with pytest.raises(RarefindError, match="two goals"):
        model.set_threshold("1:recall=0.9; 1:precision=0.9")
