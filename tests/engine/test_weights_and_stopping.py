from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from made_up import logistic_rows

from rarefind import Classifier, RarefindError, load
from rarefind.engine import ensemble
from rarefind.engine.loop import _stopping_score
from rarefind.io.open import table_of
from rarefind.recipe import load_recipe
from rarefind.task import Task
from rarefind.toolkit import evaluate, fit, focal_loss
from rarefind.training.job import Job
from rarefind.training.train import train

X, Y, _ = logistic_rows(2_000, rate=0.02, strength=3)
FROZEN = 1e-12


def linear(weights, x):
    return x @ weights


def frozen_loss(y, **settings):
    """The first training loss of a network that does not move. The seed gives every call the same network."""
    return Classifier("fraud-focal", epochs=1, learning_rate=FROZEN, **settings).fit(X, y).history_[0]["loss"]


@pytest.mark.parametrize("rare", ["abuse", "scam"])
def test_alpha_weighs_the_rare_class_however_the_names_sort(rare):
    y = np.where(Y, rare, "ok")
    assert frozen_loss(y, alpha=0.9) == pytest.approx(frozen_loss(y, class_weight={rare: 9, "ok": 1}) / 10, rel=1e-5)


def test_class_weights_are_applied_once():
    y = np.array(["a", "b", "c"])[np.arange(len(Y)) % 3]
    plain = frozen_loss(y)
    extra = {label: frozen_loss(y, class_weight={label: 2}) - plain for label in "bc"}
    assert frozen_loss(y, alpha=(1, 2, 5)) == pytest.approx(plain + extra["b"] + 4 * extra["c"], rel=1e-4)


@pytest.mark.parametrize("alpha, classes", [(1, 2), (4.0, 2), (0.25, 3)])
def test_an_ambiguous_alpha_is_refused(alpha, classes):
    with pytest.raises(RarefindError, match="one value per class"):
        frozen_loss(np.arange(len(Y)) % classes, alpha=alpha)


def test_fit_has_one_loss_for_training_and_validation():
    loss, x = partial(focal_loss, alpha=[1, 49]), X.to_numpy()
    [record] = fit(np.ones(3), x, Y, apply=linear, loss=loss, rate=FROZEN, epochs=1, validation=(x, Y)).history
    assert record["loss"] == pytest.approx(record["val_loss"], rel=1e-5)
    assert record["accuracy"] == record["val_accuracy"]


def test_a_classifier_has_one_loss_for_training_and_validation(monkeypatch):
    train_members = ensemble.train_members

    def watching_the_training_rows(task, *arguments, **settings):
        return train_members(replace(task, split=replace(task.split, tune=task.split.train)), *arguments, **settings)

    monkeypatch.setattr(ensemble, "train_members", watching_the_training_rows)
    model = Classifier("fraud-focal", epochs=1, learning_rate=FROZEN, class_weight={0: 1, 1: 49}).fit(X, Y)
    assert model.history_[0]["loss"] == pytest.approx(model.history_[0]["val_loss"], rel=1e-5)


def test_the_default_measure_prefers_finding_the_rare_rows_to_the_base_rate():
    stopping = load_recipe().stopping
    base_rate = {"val_loss": 0.098, "val_accuracy": 0.98, "val_ap": 0.02}
    finder = {"val_loss": 0.4, "val_accuracy": 0.9, "val_ap": 0.5}
    assert _stopping_score(finder, stopping) < _stopping_score(base_rate, stopping)


@pytest.mark.parametrize("epochs, patience, ran", [(50, 3, 9), (8, 5, 8)])
def test_fit_returns_the_best_epoch_however_it_ends(epochs, patience, ran):
    # One weight climbs towards odds of 9 to 1, and passes the validation rows' 2 to 1 at epoch 6.
    x, y, validation = np.ones((10, 1)), np.arange(10) > 0, (np.ones((3, 1)), [0, 1, 1])
    settings = {"optimizer": "sgd", "rate": 0.35, "epochs": epochs, "patience": patience}
    result = fit(np.zeros(1), x, y, apply=linear, validation=validation, **settings)
    assert (result.best_epoch, len(result.history)) == (6, ran)
    assert evaluate(result.model, *validation, apply=linear)["loss"] == result.history[5]["val_loss"]
    assert result.model[0] < result.last[0]


def test_a_classifier_keeps_and_calibrates_the_best_epoch_however_it_ends(tmp_path):
    x, y, _ = logistic_rows(300, rate=0.3)
    overfit = partial(Classifier, "fraud-plain", layers=[64, 64], batch_size=20, learning_rate=0.003)
    impatient = overfit(epochs=80, patience=4).fit(x, y)
    best = impatient.summary_["best_epoch"]
    assert len(impatient.history_) == best + 4
    at_the_limit, ending_there = (overfit(epochs=epochs, patience=4).fit(x, y) for epochs in (best + 2, best))
    impatient.save(tmp_path / "model")
    for model in (load(tmp_path / "model"), at_the_limit):
        np.testing.assert_array_equal(model.predict_proba(x), ending_there.predict_proba(x))
        assert model.threshold_ == ending_there.threshold_


def test_scoring_the_held_out_rows_again_gives_the_logged_best():
    x, y, _ = logistic_rows(300, rate=0.3)
    settings = {"layers": [64, 64], "batch_size": 20, "optimizer.rate": 0.003, "epochs": 30, "split.folds": 3}
    job = Job(Task("y"), load_recipe("fraud-plain").with_settings(settings), labels=pl.Series("y", y))
    summary = train(table_of(x), job).model.provenance.report
    assert summary.best_epoch < len(summary.history)
    assert summary.metrics.ap == pytest.approx(summary.history[summary.best_epoch - 1]["val_ap"], abs=1e-6)


@pytest.mark.parametrize("setting", [{"optimizer.weight_decay": 20}, {"optimizer.name": "muon"}])
def test_the_optimizers_settings_act_beside_a_text_column(payments, setting):
    def matrices(**settings):
        recipe = load_recipe().with_settings({"epochs": 1, "split.folds": 1} | settings)
        [member] = train(table_of(payments[:1500]), Job(Task("label"), recipe)).model.scorer.members
        return [member.weights[f"{tower}.1.matrix"] for tower in ("table", "text")]

    for plain, changed in zip(matrices(), matrices(**setting), strict=True):
        assert np.abs(plain - changed).max() > 1e-3
