"""Labels keep the user's own values, and untidy or scarce ones do no silent harm."""

import io
import json

import numpy as np
import polars as pl
import pytest
from made_up import logistic_rows

import rarefind

QUICK = ("--set", "epochs=3")
X, Y, _ = logistic_rows(400)


def fit(y, **settings):
    return rarefind.Classifier(epochs=3, **settings).fit(X, y)


def reported(ran):
    assert ran.status == 0, ran.err
    return json.loads(ran.out)


def write(name, labels, frame=X):
    frame.with_columns(label=pl.Series(labels, dtype=pl.String)).write_csv(name)


@pytest.fixture(scope="module")
def weighted():
    return fit(Y, class_weight={0: 1, 1: 8}).predict_proba(X)


@pytest.mark.parametrize("pair", [(False, True), ("ok", "scam"), (-1, 1), (10, 70), (1.0, 2.0), ("0", "1")])
def test_any_two_labels_give_one_model_and_come_back_as_given(pair, weighted, tmp_path):
    model = fit([pair[k] for k in Y], class_weight={pair[1]: 8, pair[0]: 1})
    model.save(tmp_path / "model")
    for one in (model, rarefind.load(tmp_path / "model")):
        assert [(label, type(label)) for label in one.classes_.tolist()] == [(label, type(label)) for label in pair]
        assert {(label, type(label)) for label in one.predict(X).tolist()} == {(label, type(label)) for label in pair}
        np.testing.assert_array_equal(one.predict_proba(X), weighted)


def test_a_weight_lands_on_the_class_that_it_names(weighted):
    assert not np.allclose(fit(Y, class_weight={0: 8, 1: 1}).predict_proba(X), weighted)
    with pytest.raises(rarefind.RarefindError, match="no class.*'scam'"):
        fit(np.array(["ok", "scam"])[Y], class_weight={"spam": 8})


def test_probability_columns_follow_the_classes_when_the_rare_one_sorts_first():
    model = rarefind.Classifier().fit(X, np.array(["ok", "abuse"])[Y])
    probabilities = model.predict_proba(X)
    assert model.classes_.tolist() == ["abuse", "ok"]
    assert probabilities[Y == 1, 0].mean() > 1.5 * probabilities[Y == 0, 0].mean()
    np.testing.assert_array_equal(model.predict(X) == "abuse", probabilities[:, 0] >= model.threshold_)


def test_spellings_of_a_label_are_one_class_in_training_and_evaluation(cli):
    write("a.csv", ["ok"] * 380 + ["scam"] * 16 + ["scam ", "scam ", " scam", "SCAM"])
    summary = reported(cli("train", "a.csv", "--target", "label", "--json", *QUICK))
    assert summary["classes"] == {"ok": 380, "scam": 20}
    assert any(all(repr(one) in note for one in ("scam ", " scam", "SCAM")) for note in summary["notes"])
    write("b.csv", ["OK "] * 390 + ["Scam"] * 10)
    assert reported(cli("evaluate", "model.rarefind", "b.csv", "--json"))["classes"] == {"ok": 390, "scam": 10}


@pytest.mark.parametrize("blank", [None, " ", "NA"])
def test_blank_labels_are_counted_and_left_out_but_still_scored(cli, blank):
    frame, y, _ = logistic_rows(500)
    write("a.csv", [blank] * 12 + [str(label) for label in y[12:]], frame)
    for command in (("train", "a.csv", "--target", "label", *QUICK), ("evaluate", "model.rarefind", "a.csv")):
        summary = reported(cli(*command, "--json"))
        assert (summary["rows"], summary["classes"]) == (488, {"0": 488 - y[12:].sum(), "1": y[12:].sum()})
        assert np.sum(summary["metrics"]["confusion"]) == 488
        assert any("12 " in note for note in summary["notes"])
    scores = pl.read_csv(io.StringIO(cli("predict", "model.rarefind", "a.csv").out), infer_schema=False)
    assert (scores.height, set(scores["prediction"])) == (500, {"0", "1"})
    assert scores["correct"].null_count() == 12


@pytest.mark.parametrize("blank", [None, np.nan])
def test_blank_labels_in_python_form_no_class(blank):
    model = fit([blank] * 12 + Y[12:].tolist())
    assert (model.summary_["rows"], model.classes_.tolist()) == (388, [0, 1])


@pytest.mark.parametrize("folds", [5, 1])
def test_a_class_of_one_row_is_trained_on_and_its_figures_are_unavailable(folds):
    frame = X.head(304).with_columns(a=pl.Series([*X["a"][:303], 0.0]), kind=pl.Series(["x", "y", "y"] * 101 + ["z"]))
    model = rarefind.Classifier(folds=folds).fit(frame, ["ok"] * 300 + ["refund"] * 3 + ["legal"])
    probabilities = model.predict_proba(frame)
    assert (model.classes_.tolist(), probabilities.shape) == (["legal", "ok", "refund"], (304, 3))
    assert probabilities[-1, 0] > np.median(probabilities[:, 0])
    assert [model.metrics_["per_class"][0][name] for name in ("ap", "roc_auc", "recall", "f1")] == [None] * 4
    assert np.isfinite([*model.threshold_.values(), *probabilities.flat]).all()
    assert "nan" not in json.dumps(model.summary_).lower().split()


def test_a_rare_class_of_one_row_in_two_still_gives_a_model_and_a_report(cli):
    write("a.csv", ["ok"] * 399 + ["scam"])
    summary = reported(cli("train", "a.csv", "--target", "label", "--json", *QUICK))
    assert summary["metrics"]["ap"] is None
    assert 0 < summary["threshold"] <= 1
    assert cli("train", "a.csv", "--target", "label", *QUICK).status == 0


@pytest.mark.parametrize("labels", [["ok"] * 400, ["ok"] * 390 + ["OK "] * 5 + [None] * 5])
def test_one_class_stops_and_names_the_column_and_the_value(cli, labels):
    write("a.csv", labels)
    ran = cli("train", "a.csv", "--target", "label")
    assert ran.status == 1
    assert "'label' has only one class, 'ok'" in ran.err
