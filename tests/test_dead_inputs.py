"""An input that the model relies on cannot die unnoticed."""

import re

import numpy as np
import polars as pl
import pytest

from rarefind import Classifier, RarefindError

RNG = np.random.default_rng(0)
Y = RNG.random(800) < 0.2
ROWS = pl.DataFrame(
    {"x": RNG.normal(size=800) + 1.5 * Y, "town": np.where(RNG.random(800) < 0.1 + 0.6 * Y, "Łódź", "Leeds"), "y": Y}
)
DEATHS = [
    ("x", "see attached", "unreadable.*see attached"),
    ("x", None, "blank"),
    ("x", "n/a", "blank"),
    ("x", "inf", "'inf' in 100%"),
    ("town", "Oslo", "new.*oslo"),
]


@pytest.fixture(scope="module")
def model():
    return Classifier(effort="quick").fit(ROWS, "y")


@pytest.mark.parametrize(("column", "value", "message"), DEATHS)
def test_commands_stop_unless_allowed_and_python_raises_or_warns(model, cli, column, value, message):
    dead = ROWS.with_columns(pl.lit(value, pl.String).alias(column))
    model.save("model")
    dead.write_csv("dead.csv")
    for command in ("predict", "evaluate"):
        done = cli(command, "model", "dead.csv")
        assert (done.status, done.out) == (1, "") and re.search(f"'{column}'.*{message}.*--allow {column}", done.err)
        assert cli(command, "model", "dead.csv", "--allow", column).status == 0
    with (
        pytest.raises(RarefindError, match=message) if value in ("see attached", "inf") else pytest.warns(match=message)
    ):
        model.predict(dead)


def test_a_few_dead_cells_or_a_few_rows_are_scored(model):
    assert model.queue(ROWS.with_columns(ROWS["x"].scatter(range(80), None))).height == 800
    assert model.queue(ROWS[:5].with_columns(x=None)).height == 5


def test_far_more_unseen_values_than_in_training_get_a_note(model, cli):
    renamed = ROWS.with_columns(ROWS["town"].scatter(range(160), "Lodz"))
    with pytest.warns(match="160 values in 'town'.*'lodz'"):
        model.predict(renamed)
    model.save("model")
    renamed.write_csv("new.csv")
    done = cli("predict", "model", "new.csv")
    assert done.status == 0 and "160 values in 'town'" in done.err


def test_a_text_that_is_one_placeholder_is_dead():
    words = ["the", "cheap", "prize", "win", "hello", "meeting", "lunch", "now"]
    texts = [" ".join(RNG.choice(words, 5)) for _ in range(300)]
    model = Classifier(effort="quick", epochs=2).fit(texts, ["prize" in text for text in texts])
    for placeholder in ("NULL", "[REDACTED]"):
        with pytest.raises(RarefindError, match=f"{re.escape(repr(placeholder))} in 100%"):
            model.queue([placeholder] * 40)
    assert model.queue(texts[:1] * 30 + texts[1:11]).height == 40
