"""Python keeps names and types, keeps the task whole, and can do what the command line does."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_up import logistic_rows
from sklearn.base import clone

import rarefind
from rarefind import Classifier

X, Y, _ = logistic_rows(900)
QUICK = {"effort": "quick", "epochs": 3}


def test_like_and_clone_keep_the_task(cli):
    X.with_columns(y=Y, seen=Y + 1, code=pl.int_range(900) % 5).write_csv("rows.csv")
    task = ["--target=y", "--weight=seen", "--base-rate=0.001", "--positive=1", "--type=code=category", "--drop=c"]
    first = json.loads(cli("train", "rows.csv", *task, "--set=epochs=3", "--out=old", "--json").out)
    again = json.loads(cli("train", "rows.csv", "--like=old", "--out=new", "--json").out)
    assert first["metrics"] == again["metrics"]
    for model in (clone(rarefind.load("new")).fit("rows.csv", "y"), rarefind.load("new").retrain("rows.csv")):
        assert (model.positive, model.base_rate, model.types) == (1, 0.001, {"code": "category"})
        assert model.metrics_ == first["metrics"]


def test_results_match_the_commands_and_hold_frames(cli):
    model = Classifier(**QUICK).fit(X, Y)
    model.save("model")
    X.with_columns(y=Y).write_parquet("rows.parquet")
    evaluation = model.evaluate(X, Y)
    assert asdict(evaluation.metrics) == json.loads(cli("evaluate", "model", "rows.parquet", "--json").out)["metrics"]
    assert evaluation.tables["classes"]["label"].to_list() == ["0", "1"] and "<iframe" in evaluation._repr_html_()
    cli("predict", "model", "rows.parquet", "--top=7", "--out=top.parquet")
    assert model.queue("rows.parquet", top=7).equals(pl.read_parquet("top.parquet"))
    assert model.drift(X.with_columns(a=X["a"] + 3)).tables["columns"].filter("moved")["column"].to_list() == ["a"]
    assert model.feature_importances_.argmin() == 2
    compared = rarefind.compare(X, Y, vary={"dropout": [0, 0.5]}, seeds=1, **QUICK)
    assert compared.tables["recipes"]["name"].to_list() == ["dropout=0", "dropout=0.5"]


def test_a_feature_called_y_is_not_the_label(cli):
    Classifier(**QUICK).fit(X.rename({"c": "y"}), Y).save("model")
    X.rename({"c": "y"}).with_columns(truth=Y).write_csv("rows.csv")
    assert "correct" not in cli("predict", "model", "rows.csv").out
    assert json.loads(cli("evaluate", "model", "rows.csv", "--target=truth", "--json").out)["rows"] == 900


def test_labels_in_another_order_than_the_rows_warn():
    frame = pd.DataFrame(X.to_dict(as_series=False))
    with pytest.warns(match="index in another order"):
        Classifier(**QUICK).fit(frame.sample(frac=1, random_state=0), pd.Series(Y))


def test_an_abstaining_model_has_a_score_and_its_real_thresholds():
    y = np.digitize(X["a"] + 0.3 * X["c"].shuffle(0), [-0.5, 0.5])
    model = Classifier(threshold="precision=0.9", effort="quick").fit(X, y)
    assert model.score(X, y) == (model.predict(X) == y).mean() < 0.9
    assert min(model.threshold_.values()) > 0.34


def test_a_model_of_texts_takes_a_dict_and_an_empty_list():
    texts = [f"order {n} {'please refund it' if y else 'thanks a lot'}" for n, y in enumerate(Y)]
    model = Classifier(**QUICK).fit(texts, Y)
    np.testing.assert_allclose(model.predict_proba({"text": texts[0]}), model.predict_proba(texts[:1]))
    assert model.predict([]).shape == (0,)
