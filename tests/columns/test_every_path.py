"""For every type of column, a row scores the same alone, in a batch, beside strays, when served and in ONNX."""

from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import rarefind
from rarefind.columns.parsing import parse, parse_row
from rarefind.serve.scorer import RowScorer

ROWS = 400
rng = np.random.default_rng(0)


def amounts():
    return rng.lognormal(7, 1, ROWS)


def moments():
    return [datetime(2024, 1, 1) + timedelta(seconds=int(seconds)) for seconds in rng.integers(0, 3e7, ROWS)]


def lengths():
    return [timedelta(seconds=int(seconds)) for seconds in rng.integers(0, 2e5, ROWS)]


# Some names would be patterns to Polars.
COLUMNS = {
    "^amount$": ("number", amounts()),
    "*": ("number", rng.integers(0, 90, ROWS)),
    "decimal": ("number", [Decimal(f"{amount:.2f}") for amount in amounts()]),
    "thousands": ("number", [f"{amount:,.0f}" for amount in amounts()]),
    "decimal comma": ("number", [f"{amount / 1000:.3f}".replace(".", ",") for amount in amounts()]),
    "symbol": ("number", [f"Rs {amount:.2f}" for amount in amounts()]),
    "duration": ("number", lengths()),
    "written duration": ("number", [str(length) for length in lengths()]),
    "time of day": ("number", [moment.time() for moment in moments()]),
    "zero or one": ("number", rng.integers(0, 2, ROWS)),
    "boolean": ("category", rng.random(ROWS) < 0.5),
    "yes or no": ("category", rng.choice(["Yes", "No"], ROWS)),
    "^code.*$": ("category", rng.choice(["007", "7", "V45", "2.5"], ROWS)),
    "^day$": ("date", [moment.date() for moment in moments()]),
    "naive": ("date", moments()),
    "zoned": ("date", pl.Series(moments()).dt.replace_time_zone("UTC").dt.convert_time_zone("America/New_York")),
    "offset": ("date", [f"{moment.isoformat()}+05:30" for moment in moments()]),
    "^month first$": ("date", [f"{moment:%m/%d/%Y %I:%M %p}" for moment in moments()]),
    "^text$": ("text", [" ".join(rng.choice(["bag", "was", "late", "lost", "fine"], 6)) for _ in range(ROWS)]),
}
X = pl.DataFrame({name: cells for name, (_, cells) in COLUMNS.items()})
Y = (X["boolean"].to_numpy() & (X["zoned"].dt.hour().to_numpy() < 12)) | (rng.random(ROWS) < 0.05)
SOME = X.head(12)
RESPELLED = {
    "boolean": SOME["boolean"].cast(pl.Float64).cast(pl.String),
    "yes or no": SOME["yes or no"].replace({"Yes": " T", "No": "0"}),
    "^code.*$": pl.Series([code.replace("2.5", "2.5e0") for code in SOME["^code.*$"].to_list()]),
}


@pytest.fixture(scope="module")
def classifier():
    return rarefind.Classifier(epochs=3, folds=2).fit(X, pl.Series("^y$", Y))


@pytest.fixture(scope="module")
def expected(classifier):
    return classifier.predict_proba(X)[: len(SOME)]


def test_each_column_has_its_kind(classifier):
    assert classifier.columns_ == {name: kind for name, (kind, _) in COLUMNS.items()}


def test_a_row_parses_alone_as_in_a_batch(classifier):
    inputs = classifier.model_.inputs
    together = parse(X, inputs)
    for place, row in enumerate(SOME.iter_rows(named=True)):
        for alone in (parse_row(row, inputs), parse(X[place], inputs)):
            assert {name: alone[name][0] for name in X.columns} == {name: together[name][place] for name in X.columns}


def test_a_row_scores_the_same_alone_and_respelled(classifier, expected):
    for rows in (SOME[0], SOME.row(0, named=True), SOME, pl.DataFrame(SOME.to_dict() | RESPELLED)):
        scores = classifier.predict_proba(rows)
        np.testing.assert_allclose(scores, expected[: len(scores)], atol=1e-5)


def test_stray_cells_in_a_file_move_no_other_row(classifier, expected, cli):
    strays = ["12,50", "2.5", "13/04/2024", "soon"]
    written = {name: [*map(str, X[name].to_list()), *strays] for name in X.columns}
    pl.DataFrame(written | {"^y$": [*map(str, Y), *["True"] * 4]}).write_csv("new.csv")
    classifier.save("model.rarefind")
    for command in (["predict", "--out", "scores.csv"], ["evaluate", "--by", "^code.*$"], ["drift"]):
        ran = cli(command[0], "model.rarefind", "new.csv", *command[1:])
        assert ran.status == 0, ran.err
    np.testing.assert_allclose(pl.read_csv("scores.csv")["p_True"][: len(SOME)], expected[:, 1], atol=1e-5)


def test_the_server_gives_the_same_scores(classifier, expected):
    rows = [
        {name: cell if isinstance(cell, int | float) else str(cell) for name, cell in row.items()}
        for row in SOME.iter_rows(named=True)
    ]
    scorer = RowScorer(classifier.model_)
    scores = [result["probabilities"]["True"] for result in scorer.score(scorer.read(list(enumerate(rows))))]
    np.testing.assert_allclose(scores, expected[:, 1], atol=1e-5)


def test_onnx_gives_the_same_scores(classifier):
    onnxruntime = pytest.importorskip("onnxruntime")
    from rarefind.export.graph import to_onnx

    session = onnxruntime.InferenceSession(to_onnx(classifier.model_).SerializeToString())
    rows = pl.DataFrame(SOME.to_dict() | RESPELLED | {"zoned": SOME["zoned"].scatter(3, None)})
    feed = parse(rows, classifier.model_.inputs) | {name: rows[name].to_numpy() for name in (*RESPELLED, "^text$")}
    np.testing.assert_allclose(session.run(None, feed)[0], classifier.predict_proba(rows), atol=1e-5)


def test_hours_and_weekdays_are_those_of_trainings_zone(classifier):
    from rarefind.features.backend import NUMPY

    encoding = classifier.model_.scorer.encoding
    numbers = encoding.encode(NUMPY, parse(X, classifier.model_.inputs)).numbers
    *_, weekday, time_of_day = numbers[:, len(encoding.numbers) + 5 * encoding.dates.index("zoned") :][:, :5].T
    np.testing.assert_array_equal(weekday + 1, X["zoned"].dt.weekday())
    np.testing.assert_array_equal(np.floor(24 * time_of_day + 1e-6), X["zoned"].dt.hour())
