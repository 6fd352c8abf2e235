"""A model of format 1 opens whole, and is the same once saved again as the current format."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import rarefind
from rarefind.model.migration import _recognised
from rarefind.recipe import load_recipe

FOLDER = Path(__file__).parent / "formats/1/more"
ROWS = pl.read_csv(FOLDER / "rows.csv")


def assert_holds(found, expected):
    """All that format 1 gave is still given. A later release may give more."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(expected, abs=1e-5) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", ["roles", "classes", "classic"])
def test_scores_reasons_drift_and_report_are_as_recorded(name, saved_again, tmp_path):
    model = rarefind.load(FOLDER / f"{name}.rarefind")
    if saved_again:
        model.save(tmp_path / "again")
        model = rarefind.load(tmp_path / "again")
    found = {
        "probabilities": model.predict_proba(ROWS).tolist(),
        "predictions": model.predict(ROWS).tolist(),
        "reasons": [list(map(asdict, reasons)) for reasons in model.explain(ROWS[:5])],
        "summary": model.summary_,
        "drift": asdict(model.drift(ROWS)),
    }
    assert_holds(found, json.loads((FOLDER / f"{name}.json").read_text()))
    japanese = model.report(lang="ja")
    for note in [*model.summary_["notes"], *(check["message"] for check in model.checks_)]:
        assert note.worded("ja") != note and note.split(" ", 1)[1][-20:] not in japanese


def test_the_task_is_recovered():
    parameters = clone(rarefind.load(FOLDER / "roles.rarefind")).get_params()
    expected = {"weight": "seen", "base_rate": 0.001, "time": "time", "group": "payment_id", "positive": "fraud"}
    assert {name: parameters[name] for name in expected} == expected
    assert "country" not in parameters["use"]


def test_a_classic_recipe_gets_the_settings_that_were_implied():
    recipe = rarefind.load(FOLDER / "classic.rarefind").recipe
    assert recipe == load_recipe("text-dropout").with_settings({"layers": [4], "epochs": 2})


def test_it_exports(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model = rarefind.load(FOLDER / "classes.rarefind")
    model.to_onnx(tmp_path / "model.onnx")
    inputs = {name: ROWS[name].to_numpy() for name in ("amount", "balance")}
    probabilities, _ = runtime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(probabilities, model.predict_proba(ROWS), atol=1e-4)


def test_a_sentence_with_no_template_stays_as_it_was():
    assert _recognised("Something {else} entirely.").worded("ja") == "Something {else} entirely."
