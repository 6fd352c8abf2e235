"""Several labels to a row, however they are written, through every interface."""

import json

import numpy as np
import polars as pl
import pytest

from rarefind import Classifier

NAMES = ["billing", "gift card", "late"]
RNG = np.random.default_rng(0)
X = pl.DataFrame(RNG.normal(size=(2_400, 3)), schema=["a", "b", "c"], orient="row")
TRUTH = 1 / (1 + np.exp(-(4 * X.to_numpy() - [1, 3, 5])))
FLAGS = (RNG.random(TRUTH.shape) < TRUTH).astype(int)
LISTS = [[name for name, flag in zip(NAMES, row, strict=True) if flag] for row in FLAGS]
QUICK = ["--effort=quick", "--set=epochs=8", "--json"]


@pytest.fixture(scope="module")
def model():
    return Classifier(effort="quick", epochs=8).fit(X, LISTS)


def test_each_tag_has_a_true_probability_and_a_threshold(model):
    probabilities = model.predict_proba(X)
    assert model.classes_.tolist() == NAMES == list(model.threshold_) and np.abs(probabilities - TRUTH).mean() < 0.04
    np.testing.assert_array_equal(model.predict(X), probabilities >= list(model.threshold_.values()))
    assert model.summary_["classes"] == dict(zip(NAMES, FLAGS.sum(0), strict=True)) and model.metrics_["ap"] > 0.8
    assert model.score(X, LISTS) == (model.predict(X) == FLAGS).all(1).mean()
    assert [
        reasons[0].column for reasons in model.explain(pl.DataFrame({"a": [-2, 3], "b": [3, -2], "c": [-2, -2]}))
    ] == ["b", "a"]


def test_lists_separators_and_columns_of_flags_give_one_model(model, cli):
    X.with_columns(y=pl.Series(LISTS)).write_parquet("lists.parquet")
    X.with_columns(y=pl.Series(LISTS)).write_ndjson("lists.jsonl")
    X.with_columns(y=pl.Series(LISTS).list.join("; ")).write_csv("cells.csv")
    X.hstack(pl.DataFrame(FLAGS, schema=NAMES, orient="row")).write_csv("flags.csv")
    ways = [
        ["lists.parquet", "--target=y"],
        ["lists.jsonl", "--target=y"],
        ["cells.csv", "--target=y", "--tags=;"],
        ["flags.csv", *(f"--target={name}" for name in NAMES)],
    ]
    expected = model.evaluate(X, LISTS).metrics
    for way in ways:
        assert json.loads(cli("train", *way, *QUICK, "--out=model").out)["metrics"]["ap"] == pytest.approx(
            model.metrics_["ap"]
        )
        assert json.loads(cli("evaluate", "model", way[0], "--json").out)["metrics"]["f1"] == pytest.approx(expected.f1)
        cli("predict", "model", way[0], "--out=scores.csv")
        assert pl.read_csv("scores.csv")["correct"].mean() == pytest.approx(model.score(X, LISTS))
    matrix = Classifier(effort="quick", epochs=8).fit(X, FLAGS)
    assert matrix.classes_.tolist() == [0, 1, 2] and matrix.metrics_["ap"] == pytest.approx(model.metrics_["ap"])


def test_goals_queue_report_drift_and_onnx(model, cli):
    model.save("model")
    X.write_csv("rows.csv")
    changed = json.loads(cli("threshold", "model", "precision=0.9; late:recall=0.95", "--out=other", "--json").out)
    assert (
        changed["metrics"]["per_class"][2]["recall"] > 0.93 and changed["metrics"]["per_class"][0]["precision"] > 0.87
    )
    assert "3 tags" in cli("threshold", "model", "f1").out and "3 個のタグ" in model.report(lang="ja")
    assert model.queue(X, 5, label="late")["prediction"].str.contains("late").all()
    assert not model.drift(X).drifted and model.drift(X.with_columns(pl.col("c") + 2)).drifted
    runtime = pytest.importorskip("onnxruntime")
    model.to_onnx("model.onnx")
    probabilities, flags = runtime.InferenceSession("model.onnx").run(
        None, {cells.name: cells.to_numpy() for cells in X}
    )
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-4)
    assert (flags == model.predict(X)).mean() > 0.999


def test_typed_tags_merge_a_bare_matrix_goes_by_position_and_strange_tags_are_counted():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = ["; ".join(["billing"] * int(a > 0.5) + ["late"] * int(b > 0.5)) + "." * int(b > 1) for a, b in X]
    model = Classifier(tags=";", effort="quick").fit(X, y)
    assert model.classes_.tolist() == ["billing", "late"] and model.score(X, model.predict(X)) == 1
    with_commas = model.evaluate(X, [cell.replace(";", ",") for cell in y])
    [check] = [check for check in with_commas.checks if check.code == "unseen-labels"]
    assert check.message.values["count"] == sum(";" in cell for cell in y)


def test_tags_of_texts_export_and_a_long_text_scores_alike(tmp_path):
    runtime, rng = pytest.importorskip("onnxruntime"), np.random.default_rng(0)
    y = [[tag for tag in ("late", "billing") if rng.random() < 0.2] for _ in range(400)]
    X = pl.DataFrame({"text": [" ".join([*(f"w{n}x" for n in rng.integers(200, size=8)), *tags]) for tags in y]})
    model = Classifier(effort="quick").fit(X, y)
    model.to_onnx(tmp_path / "model.onnx")
    texts = [*X["text"][:3], " ".join(X["text"][:12])]
    probabilities, _ = runtime.InferenceSession(tmp_path / "model.onnx").run(None, {"text": np.array(texts, object)})
    np.testing.assert_allclose(probabilities, model.predict_proba(pl.DataFrame({"text": texts})), atol=1e-4)
