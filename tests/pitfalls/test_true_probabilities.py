"""Weights, focus and sampling shape learning. They inflate neither the probabilities nor the reported figures."""

import io
import json

import numpy as np
import polars as pl
import pytest
from made_up import logistic_rows
from sklearn.metrics import log_loss

import rarefind

SAMPLED = {"settings": {"sampling.rows": 4_000}}


@pytest.fixture(scope="module")
def fresh():
    return logistic_rows(100_000, rate=0.01, seed=1, strength=2.5)[:2]


@pytest.fixture(
    scope="module",
    params=[{}, {"class_weight": 99, "gamma": 2}, SAMPLED, {"settings": {"sampling.balance": 1}}],
    ids=["defaults", "weighted-focal", "sampled", "balanced"],
)
def model(request):
    X, y, _ = logistic_rows(50_000, rate=0.01, strength=2.5)
    return rarefind.Classifier(**request.param).fit(X, y)


def test_probabilities_keep_the_true_rate_and_beat_answering_it(model, fresh):
    X, y = fresh
    scores = model.predict_proba(X)[:, 1]
    assert 0.008 < scores.mean() < 0.012
    assert log_loss(y, scores) < log_loss(y, np.full(len(y), 0.01))


def test_the_stored_threshold_gives_the_reported_precision_and_recall(model, fresh):
    X, y = fresh
    alerts, (_, false_alarms), (misses, hits) = model.predict(X) == 1, *model.metrics_["confusion"]
    assert np.sum(model.metrics_["confusion"]) == pytest.approx(50_000, rel=0.05)
    for name, outcomes, evaluated in (
        ("precision", y[alerts], hits + false_alarms),
        ("recall", alerts[y == 1], hits + misses),
    ):
        error = outcomes.std() * np.sqrt(1 / evaluated + 1 / len(outcomes))
        assert model.metrics_[name] == pytest.approx(outcomes.mean(), abs=3 * error), name


def noise(seed):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(rng.normal(size=(5_000, 6))).with_columns(shop=rng.integers(1_000, size=5_000).astype(str))
    return frame, rng.permutation(5_000) < 100


MEMORISING = {
    "towers": 1,
    "sampling.balance": 1,
    "stopping.patience": 0,
    "optimizer.weight_decay": 0,
    "loss.gate_penalty": 0,
}


def test_noise_is_reported_as_noise_however_it_is_balanced():
    models = [
        rarefind.Classifier(epochs=12, folds=3, dropout=0, settings=MEMORISING, random_state=seed).fit(*noise(seed))
        for seed in range(5)
    ]
    assert np.mean([model.metrics_["ap"] for model in models]) < 0.1
    assert np.mean([model.predict_proba(noise(9)[0])[:, 1].mean() for model in models]) == pytest.approx(
        0.02, abs=0.006
    )
    # The networks did learn their own rows by heart, so a leak would have shown.
    assert all(model.history_[-1]["accuracy"] > 0.9 for model in models)


def test_noise_that_the_user_oversampled_is_still_noise():
    X, y = noise(0)
    rows = np.r_[np.arange(5_000), np.repeat(np.flatnonzero(y), 3)]
    model = rarefind.Classifier(epochs=12, folds=3, dropout=0, settings=MEMORISING).fit(X[rows], y[rows])
    assert model.metrics_["ap"] < 2 * y[rows].mean()


def test_python_the_command_line_and_the_report_share_one_threshold(cli, tmp_path):
    X, y, _ = logistic_rows(400)
    X.with_columns(label=y).write_csv("a.csv")
    trained = json.loads(cli("train", "a.csv", "--target", "label", "--json").out)
    evaluated = json.loads(cli("evaluate", "model.rarefind", "a.csv", "--json").out)
    scores, model = (
        pl.read_csv(io.StringIO(cli("predict", "model.rarefind", "a.csv").out)),
        rarefind.load("model.rarefind"),
    )
    assert trained["threshold"] == evaluated["threshold"] == model.threshold_ != 0.5
    assert scores["prediction"].to_list() == model.predict(X).tolist() == (scores["p_1"] >= model.threshold_).to_list()
    assert np.sum(evaluated["metrics"]["confusion"], axis=0)[1] == scores["prediction"].sum()
    page = (tmp_path / "model.html").read_text("utf-8")
    (thresholds, *_, chosen), _ = json.JSONDecoder().raw_decode(page.partition('id="sweeps">[')[2])
    assert thresholds[chosen] == pytest.approx(model.threshold_, rel=1e-3)
