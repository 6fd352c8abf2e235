"""Extreme numbers, columns with nothing in them, columns with too much, and empty texts."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import rarefind

NO_WORDS = ["", "   ", None, "?!", "zzyzx qwxv", "\0", "🙂"]


def awkward_rows(seed):
    rng, rows = np.random.default_rng(seed), 1_500
    ratio, pressing = rng.normal(size=rows), rng.random(rows) < 0.1
    words = ["please", "send", "the", "parcel", "today", "thanks", "again", "for", "my", "order"]
    messages = [" ".join([*rng.choice(words, 6), "refund" if urgent else "hello"]) for urgent in pressing]
    frame = pl.DataFrame(
        {
            "ratio": [None, np.inf, -np.inf, 1e300, *ratio[4:].tolist()],
            "visits": rng.poisson(3, rows),
            "memo": pl.Series([None] * rows, dtype=pl.String),
            "plan": ["basic"] * rows,
            "fee": pl.Series(np.where(rng.random(rows) < 0.5, 2.5, np.nan)).fill_nan(None),
            "message": messages[:-70] + NO_WORDS * 10,
        }
    )
    return frame, rng.random(rows) < 1 / (1 + np.exp(4 - 3 * ratio - 4 * pressing))


X, Y = awkward_rows(1)


@pytest.fixture(scope="module")
def model():
    return rarefind.Classifier(epochs=8).fit(*awkward_rows(0))


def sound(model, frame):
    probabilities = model.predict_proba(frame)
    np.testing.assert_allclose(probabilities.sum(1), np.ones(len(frame)))
    assert (probabilities >= 0).all()
    return probabilities[:, 1]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("numbers", ["ramps", "standard"])
def test_extremes_in_training_leave_the_ordinary_values_their_signal(numbers):
    frame, y = awkward_rows(0)
    model = rarefind.Classifier(epochs=8, settings={"features.numbers": numbers}).fit(
        frame.select("ratio", "visits"), y
    )
    assert np.isfinite([[epoch["loss"], epoch["val_loss"]] for epoch in model.history_]).all()
    assert roc_auc_score(Y, sound(model, X)) > 0.85


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("value", [None, np.nan, 1e300, -1e300, np.inf, 5e-324])
@pytest.mark.parametrize("column", ["visits", "ratio", "fee"])
def test_an_extreme_row_is_scored_and_moves_no_other(model, column, value):
    changed = X.with_columns(X[column].cast(pl.Float64).scatter(7, value))
    np.testing.assert_allclose(np.delete(sound(model, changed), 7), np.delete(sound(model, X), 7), atol=1e-6)
    assert sound(model, changed[7]) == pytest.approx(sound(model, changed)[7], abs=1e-5)


def test_columns_that_never_varied_move_no_score(model):
    assert (model.columns_["memo"], model.columns_["plan"]) == ("ignored", "ignored")
    changed = X.with_columns(memo=pl.lit("call back"), plan=pl.lit("gold"))
    np.testing.assert_array_equal(sound(model, changed), sound(model, X))
    assert roc_auc_score(Y, sound(model, changed.with_columns(fee=900))) > 0.85


def test_training_stops_when_no_column_varies():
    with pytest.raises(rarefind.RarefindError, match="No column varies.*'memo': blank.*'plan': constant"):
        rarefind.Classifier().fit(X.select("memo", "plan"), Y)


@pytest.mark.filterwarnings("ignore:The model relies on")
@pytest.mark.parametrize("message", NO_WORDS)
def test_a_batch_with_no_known_words_is_scored_by_its_other_columns(model, message):
    assert model.columns_["message"] == "text"
    wordless = X.with_columns(message=pl.lit(message, pl.String))
    assert roc_auc_score(Y, sound(model, wordless)) > 0.85
    assert sound(model, wordless[9]) == pytest.approx(sound(model, wordless)[9], abs=1e-5)


def test_rows_with_no_text_keep_their_place_in_a_file(cli, model):
    model.save("model.rarefind")
    X.reverse().write_csv("new.csv")
    assert cli("predict", "model.rarefind", "new.csv", "--out", "scores.csv").status == 0
    np.testing.assert_allclose(pl.read_csv("scores.csv")["p_True"], sound(model, X)[::-1], atol=1e-5)


def test_a_model_of_text_alone_scores_empty_texts():
    model = rarefind.Classifier(epochs=2).fit(X["message"].to_list(), Y)
    scores = sound(model, NO_WORDS)
    assert scores[0] == scores[1] == scores[2] == pytest.approx(sound(model, [None, None])[0], abs=1e-5)


ORDERS = """
import json, resource, sys
import numpy as np, polars as pl, rarefind
from sklearn.metrics import average_precision_score

def orders(seed, rows=200_000):
    rng = np.random.default_rng(seed)
    shop = np.where(rng.random(rows) < 0.06, rng.integers(6, size=rows), rng.integers(50_000, size=rows))
    frame = pl.DataFrame({"order_ref": rng.permutation(rows), "shop": shop, "amount": rng.normal(size=rows)})
    frame = frame.with_columns(order_ref=pl.format("R{}", "order_ref"), shop=pl.format("S{}", "shop"))
    return frame, rng.random(rows) < np.where(shop < 3, 0.4, 0.002), shop < 3

(X, y, _), (new, truth, bad) = orders(0), orders(1, 50_000)
scores = [rarefind.Classifier().fit(form, y).predict_proba(new)[:, 1] for form in (X, X.drop("order_ref"))]
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([peak, *(average_precision_score(truth, score) for score in (*scores, bad))]))
"""


def test_an_id_and_fifty_thousand_shops_fit_in_memory_and_the_busy_shops_are_learned():
    pytest.importorskip("resource")
    # Through a second process, because a child's peak memory starts at its parent's.
    relay = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], check=True)"
    peak, with_id, without, ideal = json.loads(subprocess.check_output([sys.executable, "-c", relay, ORDERS]))
    assert peak < 2e9
    assert with_id == pytest.approx(without, abs=0.02)
    assert with_id > ideal - 0.03


def test_a_few_telling_numbers_are_found_among_hundreds_of_noisy_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3_000, 300))
    y = np.abs(X[:, 7]) + X[:, 250] + 0.3 * rng.normal(size=len(X)) > 2.3
    model = rarefind.Classifier(epochs=10).fit(X[:1_500], y[:1_500])
    assert average_precision_score(y[1_500:], model.predict_proba(X[1_500:])[:, 1]) > 0.8
