"""The next rows to label."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pools import examples, filled, messages, readings, with_batch
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

import rarefind
from rarefind import RarefindError
from rarefind.engine.logistic import fit_logistic
from rarefind.search import cache
from rarefind.search.features import Vectors

POOL, TRUTH = messages()
COMMAND = ["suggest", "pool.csv", "--labels=labels.csv", "--positive=yes", "--out=batch.csv"]


def both():
    frame, truth = messages(3_000, rate=0.1)
    amount = np.random.default_rng(1).normal(size=3_000)
    return frame.with_columns(amount=amount), truth & (amount > 0)


@pytest.mark.parametrize("make", [messages, readings, both])
def test_five_examples_lead_to_the_rare_rows(make):
    pool, truth = make()
    labels = examples(truth)
    for _ in range(3):
        labels = with_batch(labels, rarefind.suggest(pool, labels), truth)
    assert labels["row"].n_unique() == 65
    assert truth.mean() < 0.06 and (labels["label"][5:] == "yes").mean() > 0.6


def test_a_batch_has_the_row_its_ids_a_blank_label_and_its_cells():
    batch = rarefind.suggest(POOL.with_columns(label=pl.Series(TRUTH)), examples(TRUTH), count=7)
    assert batch.columns == ["row", "id", "label", "text", "search_round", "audit_chance"]
    assert batch.select("id", "text").equals(POOL[batch["row"] - 1]) and batch["label"].null_count() == 7
    assert batch.equals(rarefind.suggest(POOL, POOL[examples(TRUTH)["row"] - 1].select("id"), count=7))


def test_near_copies_of_listed_rows_and_of_each_other_are_passed_over():
    rare = POOL.filter(TRUTH)["text"].to_list()
    texts = [*POOL["text"], *(f"{text}{end}" for text in rare for end in ("", "!", " ok"))]
    labels = pl.concat([examples(TRUTH), pl.DataFrame({"row": [np.flatnonzero(TRUTH)[5] + 1], "label": [None]})])
    stems = [text.removesuffix("!").removesuffix(" ok") for text in rarefind.suggest(texts, labels, count=40)[:, 2]]
    assert len(set(stems)) == 40 and not set(stems) & set(rare[:6]) and len(set(stems) & set(rare)) > 20


def test_equal_rows_of_a_table_are_suggested_once():
    pool, truth = readings(1_000)
    rows = rarefind.suggest(pl.concat([pool] * 3), examples(truth), count=50)["row"].to_numpy()
    assert len(set((rows - 1) % 1_000) - set(examples(truth)["row"] - 1)) == 50


def test_a_description_is_enough_to_start():
    assert TRUTH[rarefind.suggest(POOL, describe="a thief has stolen it")["row"] - 1].mean() > 0.8


def test_a_filled_batch_is_taken_into_the_labels_before_it_is_replaced(cli):
    POOL.write_csv("pool.csv")
    examples(TRUTH).with_columns(why=pl.lit("seen")).write_csv("labels.csv")
    cli(*COMMAND)
    first = filled(pl.read_csv("batch.csv"), TRUTH)
    first.write_csv("batch.csv", separator=";")
    assert json.loads(cli(*COMMAND, "--json").out)["added"] == 20
    labels = pl.read_csv("labels.csv")
    assert labels["why"][0] == "seen" and labels[5:].select("row", "label").equals(first.select("row", "label"))
    assert not set(pl.read_csv("batch.csv")["row"]) & set(labels["row"])

    pl.DataFrame({"row": [1_499], "label": "yes"}).write_csv("batch.csv")
    refused = cli(*COMMAND)
    assert refused.status == 1 and "lacks" in refused.err and pl.read_csv("batch.csv").height == 1


def test_a_batch_survives_a_spreadsheet_and_stays_with_its_own_search(cli):
    pool = POOL.with_columns(id=pl.Series([f"{n * 11:05}" for n in range(POOL.height)]))
    pool.write_csv("pool.csv")
    pool.filter(TRUTH)[:5].select("id", label=pl.lit("yes")).write_csv("labels.csv")
    cli(*COMMAND)
    batch = pl.read_csv("batch.csv").with_columns(label=pl.Series(["y", "Yes", "N", "no"] * 5), why=pl.lit("mine"))
    assert batch["id"].dtype.is_integer()
    batch.write_csv("batch.csv")
    examples(TRUTH).write_csv("other.csv")
    assert "not its latest batch" in cli(*COMMAND, "--labels=other.csv").err
    summary = json.loads(cli(*COMMAND, "--json").out)
    assert (summary["added"], summary["found"]) == (20, 15)
    saved = pl.read_csv("labels.csv", infer_schema=False)[5:]
    assert saved["id"].equals(pool["id"][batch["row"] - 1]) and set(saved["why"]) == {"mine"}

    batch.with_columns(id=pl.col("id").replace(batch["id"][0], 1)).write_csv("batch.csv")
    assert "not in the pool" in cli(*COMMAND).err


def test_a_batch_that_was_copied_over_by_hand_is_not_taken_twice(cli):
    POOL.write_csv("pool.csv")
    examples(TRUTH).write_csv("labels.csv")
    cli(*COMMAND)
    (batch := filled(pl.read_csv("batch.csv"), TRUTH)).write_csv("batch.csv")
    with_batch(examples(TRUTH), batch, TRUTH).write_csv("labels.csv")  # The examples have no id, only a row.
    summary = json.loads(cli(*COMMAND, "--json").out)
    assert (summary["added"], summary["labelled"]) == (0, 25)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("row,label\n1,no\n", [], "No row is labelled 'yes'"),
        ("row,label\n1,yes\n2,no\n3,ys\n", [], "two labels"),
        ("row,label\n1,yes\n2,x\n", [], "opposite of 'yes'"),
        ("row,label\n1,yes\n1,no\n", [], "different labels"),
        ("row,label\n99999,yes\n", [], "None of the rows"),
        ("row,verdict\n1,yes\n", [], "--target"),
        ("row,label,audit_chance\n1,yes,7\n", [], "at most 1"),
        ("row,label,audit_chance\n1,yes,half\n", [], "not a number"),
        ("row,label\n1,yes\n", ["--out=labels.csv"], "inputs"),
        ("row,label\n", ["--describe=日本語"], "shares no words"),
    ],
)
def test_labels_that_cannot_lead_a_search_say_why(cli, labels, options, message):
    POOL[:300].write_csv("pool.csv")
    Path("labels.csv").write_text(labels)
    run = cli(*COMMAND, *options)
    assert run.status == 1 and message in run.err and Path("labels.csv").read_text() == labels


def test_a_table_cannot_be_described():
    with pytest.raises(RarefindError, match="needs a column of text"):
        rarefind.suggest(readings(200)[0], describe="large")


def test_a_pool_runs_out():
    assert rarefind.suggest(POOL[:60], pl.DataFrame({"row": range(1, 58), "label": "yes"})).height == 3
    assert rarefind.suggest(POOL[:60], pl.DataFrame({"row": range(1, 61), "label": "yes"}), audit=True).height == 0


def test_the_cache_follows_the_contents_and_survives_damage(tmp_path, pools_folder, monkeypatch):
    path, labels = tmp_path / "pool.csv", examples(TRUTH)
    POOL.write_csv(path)
    first = rarefind.suggest(path, labels)
    [entry] = pools_folder.iterdir()
    assert sys.platform == "win32" or not entry.stat().st_mode & 0o077
    with monkeypatch.context() as patch:
        patch.setattr("rarefind.search.pool._read", lambda *_: pytest.fail("The pool was read again."))
        assert rarefind.suggest(path, labels).equals(first)
    (entry / "indices.npy").write_bytes(b"torn")
    assert rarefind.suggest(path, labels).equals(first)

    POOL.with_columns(pl.col("text").str.to_uppercase()).write_csv(path)
    monkeypatch.setattr(cache, "MOST_BYTES", 1.5 * sum(file.stat().st_size for file in entry.iterdir()))
    assert rarefind.suggest(path, labels)["text"][0].isupper()
    assert len(list(pools_folder.iterdir())) == 1 and not entry.exists()


def test_a_round_imports_no_heavy_library(tmp_path, monkeypatch):
    POOL.write_csv(tmp_path / "pool.csv")
    examples(TRUTH).write_csv(tmp_path / "labels.csv")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = [sys.executable, "-X", "importtime", "-m", "rarefind", *COMMAND]
    imported = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.split()
    assert "scipy.sparse" in imported and not {"jax", "sklearn", "scipy.optimize"} & set(imported)


@given(st.integers(0, 1_000))
def test_the_solver_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    inputs, weight = rng.normal(size=(80, 6)).astype(np.float32), rng.uniform(0.1, 3, 80)
    truth = inputs[:, 0] + inputs[:, 4] + rng.normal(size=80) > 1
    ours, _ = fit_logistic(Vectors(csr_array(inputs[:, :3]), inputs[:, 3:]), truth.astype(int), weight, 2, 1, 1 / 9)
    theirs = LogisticRegression(solver="liblinear", intercept_scaling=3, tol=1e-8)
    np.testing.assert_allclose(ours[:, 1], theirs.fit(inputs, truth, weight).coef_[0], atol=0.01)
