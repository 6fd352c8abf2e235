"""A seed settles the model, and a row's score depends on nothing but the model and the row."""

import os
import pickle
import random
import subprocess
import sys

import numpy as np
import polars as pl
from made_up import logistic_rows

import rarefind

TRAIN = """
import sys
from rarefind.cli import app
for seed in sys.argv[2:]:
    name = sys.argv[1] + seed
    options = ["--seed", seed, "--out", name, "--held-out", name + ".csv"]
    options += ["--set", "epochs=2", "--set", "split.folds=2"]
    app(["train", "payments.csv", "--target", "label", *options], standalone_mode=False)
"""


def test_one_seed_gives_one_file_in_any_process_and_another_seed_does_not(payments, tmp_path):
    payments.head(3_000).write_csv(tmp_path / "payments.csv")
    for hashing, arguments in (("1", ["a", "7"]), ("2", ["b", "8", "7"])):
        environment = os.environ | {"PYTHONHASHSEED": hashing}
        subprocess.run([sys.executable, "-c", TRAIN, *arguments], cwd=tmp_path, env=environment, check=True)
    for suffix in ("", ".csv"):
        first, again, other = ((tmp_path / f"{name}{suffix}").read_bytes() for name in ("a7", "b7", "b8"))
        assert first == again != other


def test_fitting_leaves_the_callers_random_state_and_data_alone():
    X, y, _ = logistic_rows(400)
    X, weight = X.to_numpy().copy(), np.ones(400)
    X[::9, 0] = np.nan

    def state():
        return pickle.dumps((random.getstate(), np.random.get_state(), X, y, weight))

    before = state()
    for seed in (7, None):
        rarefind.Classifier(epochs=3, random_state=seed).fit(X, y, weight).predict(X)
    assert state() == before


def test_a_row_scores_the_same_alone_in_a_batch_and_after_loading(payments, payments_model, tmp_path):
    assert payments_model.model_.provenance.recipe.dropout > 0
    payments_model.save(tmp_path / "before")
    loaded = rarefind.load(tmp_path / "before")
    rows = pl.concat([payments.filter(label="fraud").head(10), payments.head(990)])
    together = payments_model.predict_proba(rows)
    for place in range(20):
        forms = (rows[place], rows[place], rows.row(place, named=True))
        for alone in (*map(payments_model.predict_proba, forms), loaded.predict_proba(rows[place])):
            np.testing.assert_allclose(alone[0], together[place], atol=1e-5)
    np.testing.assert_allclose(payments_model.predict_proba(pl.concat([rows] * 20))[-1_000:], together, atol=1e-5)
    np.testing.assert_allclose(payments_model.predict_proba(rows.reverse())[::-1], together, atol=1e-5)
    payments_model.save(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()
