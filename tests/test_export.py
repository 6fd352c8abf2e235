import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_up import sales

import rarefind
from rarefind.columns.parsing import parse
from rarefind.decide.rule import Rule
from rarefind.features.encoder import Encoder

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("ndonnx")

from rarefind.export.graph import to_onnx  # noqa: E402

SMALL = {"epochs": 6, "folds": 2}


def session_of(model):
    return onnxruntime.InferenceSession(to_onnx(model).SerializeToString())


def run(session, model, frame):
    """Numbers and dates go in typed, and strings as they are."""
    feed = parse(frame, model.inputs)
    strings = [column.name for column in model.inputs if column.kind in ("category", "text")]
    return session.run(None, feed | {name: frame[name].fill_null("").to_numpy() for name in strings})


def assert_agrees(session, classifier, frame):
    probabilities, prediction = run(session, classifier.model_, frame)
    expected = classifier.predict_proba(frame)
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    # Most scores are far below 1e-4, so only their logarithms show a wrong token.
    np.testing.assert_allclose(np.log(probabilities), np.log(expected), atol=1e-3)
    assert prediction.tolist() == classifier.predict(frame).tolist()
    return probabilities


@pytest.fixture(scope="module")
def exported(payments_model):
    return to_onnx(payments_model.model_).SerializeToString()


@pytest.fixture(scope="module")
def session(exported):
    return onnxruntime.InferenceSession(exported)


@pytest.mark.parametrize("rows", [1, 33, 1500])
def test_every_kind_of_column_agrees(session, payments_model, payments, rows):
    assert_agrees(session, payments_model, payments.head(rows))


def test_an_empty_batch_gives_empty_outputs(session, payments_model, payments):
    probabilities, prediction = run(session, payments_model.model_, payments.head(0))
    assert (probabilities.shape, prediction.shape) == ((0, 2), (0,))


def test_deviations_and_both_towers_agree():
    X, y = sales(1_500)
    model = rarefind.Classifier(**SMALL, random_state=0).fit(X, y)
    member = model.model_.scorer.members[0]
    assert member.numeric.deviations and {"table.0.numeric", "table1.0.smooth"} <= set(member.weights)
    odd = pl.DataFrame(
        {"product": ["new", "p1", "p1", None], "quantity": [5, None, 0, -3.0], "value": [1, 2, 1e300, 0.0]},
        strict=False,
    )
    assert_agrees(session_of(model.model_), model, pl.concat([X.head(200), odd]))


ODD_CELLS = {
    "kind": [" transfer\t", "TRANSFER", "ｔｒａｎｓｆｅｒ", "\ufeffbill", "kiosk", "", None, "  ", "振込", "🙂"],
    "memo": [
        "",
        None,
        "   ",
        "?!",
        "zzzq",
        "  URGENT  please ",
        "gift\r\ncards",
        "至急 🙂 fee",
        "“fee”",
        "fee " * 3000,
    ],
    "amount": [None, float("nan"), float("inf"), -float("inf"), 1e300, 0.0, -5.0],
    "time": [None],
}


@pytest.mark.parametrize("column", ODD_CELLS)
def test_odd_cells_agree_alone_and_together(session, payments_model, payments, column):
    cells = pl.Series(column, ODD_CELLS[column], payments[column].dtype)
    frame = payments.head(len(cells)).with_columns(cells)
    together = assert_agrees(session, payments_model, frame)
    for place in range(len(frame)):
        np.testing.assert_allclose(run(session, payments_model.model_, frame[place])[0][0], together[place], atol=1e-5)


def test_the_file_describes_itself(session, payments_model):
    about = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert about["classes"] == ["fraud", "ok"]
    assert about["threshold"] == payments_model.threshold_
    assert [port.name for port in session.get_inputs()] == list(about["columns"])
    assert "payment_id" not in about["columns"]
    assert [port.name for port in session.get_outputs()] == ["probabilities", "prediction"]


def test_the_python_example_in_the_docs_runs(exported, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[1] / "docs" / "export.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    Path("fraud.onnx").write_bytes(exported)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert capsys.readouterr().out.startswith("fraud")


def test_a_large_meter_reading_keeps_its_signal(cli):
    """With a category, gaps, focal loss, integer labels and a column that is named like an output."""
    rng = np.random.default_rng(0)
    rows = 2300
    frame = pl.DataFrame(
        {
            "meter": 1_900_000_000 + rng.uniform(0, 50, rows),
            "prediction": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "channel": rng.choice(["web", "till", "phone"], rows),
        }
    )
    y = np.where(frame["meter"] > 1_900_000_045, 70, 10)
    classifier = rarefind.Classifier(epochs=20, folds=2, gamma=2).fit(frame.head(2000), y[:2000])
    classifier.save("meter.rarefind")
    assert cli("export", "meter.rarefind").status == 0
    session = onnxruntime.InferenceSession("meter.onnx")

    fresh = frame.tail(300).with_columns(pl.col("channel").replace("phone", "kiosk"))
    for batch in (fresh.head(1), fresh):
        feed = {cells.name: cells.to_numpy() for cells in batch.rename({"prediction": "prediction_input"})}
        probabilities, prediction = session.run(None, feed)
        np.testing.assert_allclose(probabilities, classifier.predict_proba(batch), atol=1e-4)
        assert prediction.tolist() == classifier.predict(batch).tolist()
    assert prediction.dtype == np.int64
    assert (prediction == y[2000:]).mean() > 0.97

    refused = cli("export", "meter.rarefind", "--out", "meter.rarefind")
    assert refused.status == 1
    assert "inputs" in refused.err


def test_spellings_of_a_category_agree_with_many_classes_and_undecided_rows():
    rng = np.random.default_rng(0)
    values = ["Straße", "12", "", "o'neil", "a b", "NA"]
    picked = rng.integers(len(values), size=900)
    y = np.where(rng.random(900) < 0.1 * picked, rng.integers(3, size=900), picked % 3)
    classifier = rarefind.Classifier(**SMALL).fit(pl.DataFrame({"place": np.array(values)[picked]}), y)
    spelled = ["STRASSE", "Straße", "12.0", " 12,00 ", "12.5", "NULL", " NaN", "#N/A", "O’Neil", "a\xa0b", "na", "new"]
    frame = pl.DataFrame({"place": spelled})
    expected = classifier.predict_proba(frame)

    rule = replace(Rule.argmax(3), least_confidence=float(np.mean(expected.max(1))))
    model = replace(classifier.model_, decision=replace(classifier.model_.decision, rule=rule))
    probabilities, prediction = run(session_of(model), model, frame)
    np.testing.assert_allclose(probabilities, expected, atol=1e-5)
    assert prediction.tolist() == [["0", "1", "2", ""][chosen] for chosen in rule(expected)]
    assert "" in prediction


def test_a_model_of_text_alone_agrees_and_a_classic_one_is_refused(payments):
    texts = payments.select("memo").head(1500)
    y = texts["memo"].str.contains("rent|gym")
    classifier = rarefind.Classifier(**SMALL).fit(texts, y)
    assert_agrees(session_of(classifier.model_), classifier, texts.head(70))

    with pytest.raises(rarefind.RarefindError, match="classic bag of words"):
        to_onnx(rarefind.Classifier("text-plain", epochs=1).fit(texts, y).model_)


def test_a_pretrained_encoder_is_refused(payments_model):
    model = payments_model.model_
    with pytest.raises(rarefind.RarefindError, match="pretrained encoder some/encoder"):
        encoding = replace(model.scorer.encoding, encoder=Encoder("some/encoder", "abc"))
        to_onnx(replace(model, scorer=replace(model.scorer, encoding=encoding)))
