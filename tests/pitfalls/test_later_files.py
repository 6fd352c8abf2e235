"""What training settled is replayed on new rows: names, types and the treatment of new values."""

import io

import numpy as np
import polars as pl
import pytest
from made_up import logistic_rows

import rarefind

rng = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "ref": [f"R{number}" for number in range(900)],
        "amount": rng.normal(50, 10, 900),
        "age": rng.integers(18, 80, 900),
        "channel": rng.choice(["web", "till", "phone"], 900),
        "branch": rng.choice([12, 40], 900),
        "postcode": rng.choice(["00420", "420", "A17"], 900),
    }
)
RISK = X.select((pl.col("channel") == "web").cast(int) + (pl.col("branch") == 12) + 2 * (pl.col("postcode") == "00420"))
Y = rng.random(900) < 1 / (1 + np.exp(5 - 1.5 * RISK.to_series().to_numpy()))


@pytest.fixture(scope="module")
def model():
    return rarefind.Classifier(epochs=8, types={"branch": "category"}).fit(X, pl.Series("label", Y))


@pytest.fixture
def from_file(cli, model):
    def scores(frame):
        model.save("model.rarefind")
        frame.write_csv("new.csv")
        ran = cli("predict", "model.rarefind", "new.csv")
        assert ran.status == 0, ran.err
        return pl.read_csv(io.StringIO(ran.out))["p_True"].to_numpy()

    return scores


def scores(model, frame=X, **cells):
    return model.predict_proba(frame.with_columns(**{name: pl.lit(value) for name, value in cells.items()}))[:, 1]


@pytest.mark.filterwarnings("ignore:The model relies on")
def test_new_values_share_one_treatment_that_is_no_known_values(model):
    unknown = scores(model, channel="kiosk")
    for other in ("drone", "ウェブ", "webb", "", None):
        np.testing.assert_array_equal(scores(model, channel=other), unknown)
    known = {value: scores(model, channel=value) for value in ("web", "till", "phone")}
    assert not any(np.allclose(unknown, one) for one in known.values())
    assert min(known["till"].mean(), known["phone"].mean()) < unknown.mean() < known["web"].mean()


def test_new_values_do_not_move_the_scores_of_known_ones(model):
    mixed = pl.concat([X.with_columns(channel=pl.lit("kiosk")), X])
    np.testing.assert_allclose(scores(model, mixed)[900:], scores(model), atol=1e-6)


def test_columns_are_matched_by_name_and_ignored_ones_are_not_needed(model, from_file):
    reordered = X.select(X.columns[::-1])
    extended = reordered.with_columns(comment=pl.lit("hello"), label=Y)
    for frame in (reordered, extended, X.drop("ref"), X.rename({"age": " AGE "})):
        np.testing.assert_array_equal(scores(model, frame), scores(model))
        np.testing.assert_allclose(from_file(frame), scores(model), atol=1e-9)


def test_a_missing_column_is_named(model, cli):
    for rows in (X.drop("age"), X.drop("age").row(0, named=True)):
        with pytest.raises(rarefind.RarefindError, match="'age'"):
            model.predict(rows)
    model.save("model.rarefind")
    X.drop("age").write_csv("new.csv")
    ran = cli("predict", "model.rarefind", "new.csv")
    assert (ran.status, ran.out) == (1, "")
    assert "'age'" in ran.err


@pytest.mark.parametrize("width", [2, 4])
def test_an_array_of_the_wrong_width_is_told_both_widths(width):
    frame, y, _ = logistic_rows(400)
    for form in (frame, frame.to_numpy()):
        with pytest.raises(rarefind.RarefindError, match=f"{width}.*3"):
            rarefind.Classifier(epochs=3).fit(form, y).predict(np.zeros((5, width)))


@pytest.mark.parametrize("spelling", [12.0, "12", "12.0", " 12 ", np.float32(12)])
def test_a_code_scores_the_same_in_any_type(model, from_file, spelling):
    expected = scores(model, branch=12)
    assert expected.mean() > 1.2 * scores(model, branch=40).mean()
    np.testing.assert_array_equal(scores(model, branch=spelling), expected)
    np.testing.assert_allclose(from_file(X.with_columns(branch=pl.lit(spelling))), expected, atol=1e-9)
    assert scores(model, X[0], branch=spelling) == pytest.approx(expected[0], abs=1e-5)


def test_a_code_that_a_blank_made_float_in_pandas_scores_the_same(model):
    import pandas as pd

    frame = pd.DataFrame(X.to_dict(as_series=False) | {"branch": [None, *X["branch"][1:]]})
    assert frame["branch"].dtype == float
    np.testing.assert_allclose(model.predict_proba(frame)[1:, 1], scores(model)[1:], atol=1e-6)


def test_leading_zeros_count_even_in_a_file_where_every_code_looks_like_a_number(cli):
    X.with_columns(label=Y).write_csv("all.csv")
    assert cli("train", "all.csv", "--target", "label", "--set", "epochs=8").status == 0
    together = pl.read_csv(io.StringIO(cli("predict", "model.rarefind", "all.csv").out))["p_True"]
    means = {}
    for code in ("00420", "420"):
        X.filter(postcode=code).write_csv("one.csv")
        alone = pl.read_csv(io.StringIO(cli("predict", "model.rarefind", "one.csv").out))["p_True"]
        np.testing.assert_allclose(alone, together.filter(X["postcode"] == code), atol=1e-5)
        means[code] = alone.mean()
    assert means["00420"] > 2 * means["420"]
