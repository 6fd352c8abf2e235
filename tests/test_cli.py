"""The main commands, as a user runs them."""

import errno
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_up import logistic_rows

import rarefind

TRAIN = ("train", "rows.csv", "--target", "label")
QUICK = ("--set", "epochs=3")


@pytest.fixture
def rows(cli):
    X, y, _ = logistic_rows(400)
    frame = X.rename({"a": "amount"}).with_columns(label=y)
    frame.write_csv("rows.csv")
    return frame


@pytest.fixture
def trained(cli):
    def summary(frame, *options):
        frame.write_csv("rows.csv")
        ran = cli(*TRAIN, "--json", "--out", "model.rarefind", *options)
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    return summary


def scored(cli, data="rows.csv"):
    return pl.read_csv(io.StringIO(cli("predict", "model.rarefind", data).out))


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_the_demo_says_that_it_is_simulated_and_leaves_a_model_that_works(cli):
    ran = cli("demo", "--rows", 12_000)
    assert ran.status == 0
    assert "simulated" in ran.err
    assert "precision" in ran.out.lower()
    evaluated = cli(
        "evaluate",
        "rarefind-demo/model.rarefind",
        "rarefind-demo/simulated_later.csv",
        "--history=rarefind-demo/simulated_payments.csv",
        "--json",
    )
    assert json.loads(evaluated.out)["metrics"]["ap"] > 0.5


@pytest.mark.parametrize("command", [[], ["train"], ["predict"], ["evaluate"], ["demo"]])
def test_help_has_examples(cli, command):
    ran = cli(*command, "--help")
    assert ran.status == 0
    assert " ".join(["rarefind", *command]) in ran.out.partition("Example")[2]


def test_json_is_one_object_with_the_documented_keys(trained, rows):
    summary = trained(rows.with_columns(copy=pl.col("label")), *QUICK)
    assert (summary["rows"], summary["classes"]["1"]) == (400, rows["label"].sum())
    assert summary["columns"] == {"amount": "number", "b": "number", "c": "number", "copy": "ignored"}
    assert 0 < summary["threshold"] < 1
    figures = {"ap", "roc_auc", "log_loss", "accuracy", "precision", "recall", "f1", "errors", "confusion"}
    assert summary["metrics"].keys() >= figures
    assert [epoch.keys() >= {"loss", "accuracy", "val_loss", "val_accuracy"} for epoch in summary["history"]] == [
        True
    ] * 3
    assert {tuple(check) for check in summary["checks"]} == {("code", "column", "message")}


def test_python_and_the_command_line_train_the_same_model(cli, trained, rows):
    trained(rows, *QUICK, "--seed", 3)
    model = rarefind.Classifier(epochs=3, random_state=3).fit(rows.drop("label"), rows["label"])
    np.testing.assert_allclose(scored(cli)["p_1"], model.predict_proba(rows)[:, 1], atol=1e-9)


def test_a_model_is_replaced_only_when_it_is_named(cli, rows):
    cli(*TRAIN, *QUICK)
    first = files()
    cli(*TRAIN, *QUICK, "--seed", 1)
    assert files().items() > first.items()
    assert files().keys() - first.keys() == {"model-2.rarefind", "model-2.html"}
    cli(*TRAIN, *QUICK, "--seed", 1, "--out", "model.rarefind")
    assert files()["model.rarefind"] == files()["model-2.rarefind"] != first["model.rarefind"]


BAD = {
    "train row.csv --target label": "rows.csv",
    "train rows.csv": "--target",
    "train rows.csv --target lable": "Did you mean 'label'?",
    "train rows.csv --target label --drop amuont": "Did you mean 'amount'?",
    "train rows.csv --target label --use amuont": "Did you mean 'amount'?",
    "train rows.csv --target label --weight amuont": "Did you mean 'amount'?",
    "train rows.csv --target label --weight amount": "0 or more",
    "train rows.csv --target label --use label": "is the target",
    "train rows.csv --target label --type amount": "COLUMN=KIND",
    "train rows.csv --target label --type amount=numbr": "Did you mean 'number'?",
    "train rows.csv --target label --positive 2": "no class '2'",
    "train rows.csv --target label --base-rate 5": "between 0 and 1",
    "train rows.csv --target label --set epoch=3": "Did you mean 'epochs'?",
    "train rows.csv --target label --out rows.csv": "inputs",
    "train rows.csv --target label --out none/model": "folder does not exist",
    "train rows.csv --target amount": "looks like a measurement",
    "train ids.csv --target id": "looks like an id",
    "train ids.csv --target label": "'id': identifier",
    "train empty.csv --target label": "is empty",
    "train header.csv --target label": "no rows",
    "predict none.rarefind rows.csv": "Cannot open the model none.rarefind",
    "predict rows.csv whole.rarefind": "not a rarefind model",
    "predict half.rarefind rows.csv": "cut off",
    "predict whole.rarefind empty.csv": "is empty",
    "evaluate half.rarefind rows.csv --json": "cut off",
}


@pytest.mark.parametrize("command", BAD)
def test_bad_input_gets_one_message_and_a_failing_status_and_writes_nothing(cli, rows, command):
    model = (Path(__file__).parent / "formats/1/model.rarefind").read_bytes()
    Path("whole.rarefind").write_bytes(model)
    Path("half.rarefind").write_bytes(model[: len(model) // 2])
    Path("empty.csv").touch()
    rows.head(0).write_csv("header.csv")
    rows.select("label").with_row_index("id").write_csv("ids.csv")
    before = files()
    ran = cli(*command.split())
    assert (ran.status, ran.out, ran.err.count("Error: ")) == (1, "", 1)
    assert BAD[command] in ran.err
    assert files() == before


@pytest.mark.parametrize(
    ("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space left on device"), 1)]
)
@pytest.mark.parametrize(
    ("command", "owner", "write"),
    [
        ((*TRAIN, *QUICK, "--seed", 1, "--out", "model.rarefind"), Path, "write_bytes"),
        ((*TRAIN, *QUICK, "--seed", 1, "--out", "model.rarefind"), Path, "write_text"),
        (("predict", "model.rarefind", "rows.csv", "--out", "scores.csv"), pl.DataFrame, "write_csv"),
    ],
    ids=["model", "report", "scores"],
)
def test_ctrl_c_or_a_full_disk_leaves_earlier_files_whole(
    cli, rows, monkeypatch, command, owner, write, failure, status
):
    for name in ("model.rarefind", "model.html", "scores.csv"):
        Path(name).write_text("earlier")
    if command[0] == "predict":
        cli(*TRAIN, *QUICK, "--out", "model.rarefind")
    before, really_write = files(), getattr(owner, write)

    def write_then_fail(*arguments, **options):
        really_write(*arguments, **options)
        raise failure

    monkeypatch.setattr(owner, write, write_then_fail)
    ran = cli(*command)
    assert (ran.status, "No space left" in ran.err) == (status, status == 1)
    assert files() == before


def test_scoring_imports_neither_jax_nor_scikit_learn(cli, payments, payments_model):
    payments_model.save("m")
    payments[:500].write_csv("d.csv")
    script = """import sys
from rarefind.cli import app
for line in ("predict m d.csv", "predict m d.csv --top 3 --explain", "evaluate m d.csv", "threshold m recall=0.5"):
    app(line.split(), standalone_mode=False)
print([name for name in ("jax", "optax", "sklearn", "pandas", "numpy") if name in sys.modules])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("['numpy']\n")


def test_a_weight_counts_as_so_many_rows(cli, trained):
    counts = {("web", 1): 300, ("web", 0): 700, ("till", 1): 40, ("till", 0): 1_960}
    cells = [(channel, label, count / 20) for (channel, label), count in counts.items()] * 20
    summary = trained(pl.DataFrame(cells, ["channel", "label", "n"], orient="row"), "--weight", "n")
    assert summary["columns"]["n"] == "ignored"
    assert np.sum(summary["metrics"]["confusion"], axis=1) == pytest.approx([2_660, 340])
    assert scored(cli)["p_1"][[0, 2]].to_list() == pytest.approx([0.3, 0.02], rel=0.25)
    evaluated = json.loads(cli("evaluate", "model.rarefind", "rows.csv", "--weight", "n", "--json").out)
    assert evaluated["metrics"]["confusion"] == [[1_960, 700], [40, 300]]


def test_a_base_rate_undoes_the_down_sampling_of_an_extract(cli, trained):
    (X, y, _), (new, truth, _) = (logistic_rows(40_000, 0.01, seed, strength=2.5) for seed in (0, 1))
    extract = X.with_columns(label=y).filter((y == 1) | (np.arange(len(y)) % 10 == 0))
    summary = trained(extract, "--base-rate", 0.01)
    new.write_csv("new.csv")
    scores = scored(cli, "new.csv")
    assert scores["p_1"].mean() == pytest.approx(0.01, rel=0.2)
    assert summary["metrics"]["precision"] == pytest.approx(truth[scores["prediction"] == 1].mean(), abs=0.12)


def test_postcodes_are_learned_as_categories_and_type_overrides_that(trained):
    rng = np.random.default_rng(0)
    codes = rng.choice(np.arange(10_000, 99_999), 60, replace=False)
    frame = pl.DataFrame({"postcode": rng.choice(codes, 3_000), "amount": rng.normal(size=3_000)})
    frame = frame.with_columns(label=rng.random(3_000) < np.where(np.isin(frame["postcode"], codes[:6]), 0.7, 0.01))
    summary = trained(frame)
    assert summary["columns"]["postcode"] == "category"
    assert summary["metrics"]["ap"] > 0.55
    assert trained(frame, *QUICK, "--type", "postcode=number")["columns"]["postcode"] == "number"


def test_spreadsheet_days_can_be_typed_as_dates_and_then_match_written_ones(cli, trained, rows):
    days = pl.Series("day", 45_292 + np.random.default_rng(0).integers(365, size=400))
    assert trained(rows.with_columns(days), *QUICK, "--type", "day=date")["columns"]["day"] == "date"
    rows.with_columns((days - 25_569).cast(pl.Date)).write_csv("written.csv")
    assert scored(cli, "written.csv").equals(scored(cli))


@pytest.mark.parametrize("pattern", ["{}", "A-{:05}", "{:08x}-4e1b"])
def test_ids_beside_nothing_but_labels_are_no_input_unless_kept(cli, trained, rows, pattern):
    frame = rows.select("label", id=pl.Series([pattern.format(number) for number in range(400)]))
    frame.write_csv("rows.csv")
    assert "--keep" in cli(*TRAIN).err
    assert trained(frame, *QUICK, "--keep", "id")["columns"]["id"] != "ignored"


def test_words_that_never_repeat_are_text_when_they_are_the_only_input(trained, rows):
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (400, 9))
    frame = rows.with_columns(site=pl.Series(["".join(name) + ".com" for name in letters]))
    assert trained(frame.select("site", "label"), *QUICK)["columns"] == {"site": "text"}
    assert trained(frame, *QUICK, "--use", "site")["columns"]["site"] == "text"


def test_keep_brings_back_what_an_earlier_model_ignored_or_lacked(trained, rows):
    trained(rows, *QUICK, "--drop", "c")
    Path("model.rarefind").rename("earlier")
    later = rows.with_columns(d=pl.col("c").reverse())
    for options, kind in (((), "ignored"), (("--keep", "c", "--keep", "d"), "number")):
        columns = trained(later, "--like", "earlier", *options)["columns"]
        assert (columns["amount"], columns["c"], columns["d"]) == ("number", kind, kind)


def test_hundreds_of_classes(cli, trained):
    rng = np.random.default_rng(0)
    label = rng.permutation(3_000) % 200
    product = np.where(rng.random(3_000) < 0.9, label, rng.integers(200, size=3_000))
    frame = pl.DataFrame({"product": [f"P{k}" for k in product], "amount": rng.normal(size=3_000), "label": label})
    summary = trained(frame, "--set", "epochs=8", "--set", "split.folds=3")
    assert len(summary["classes"]) == len(summary["threshold"]) == 200
    assert summary["metrics"]["accuracy"] > 0.8
    scores = scored(cli)
    np.testing.assert_allclose(scores.select("^p_.*$").sum_horizontal(), np.ones(3_000))
    assert scores["correct"].mean() > 0.8


def test_loading_jax_in_the_background_adds_nothing_to_the_environment():
    script = """
import os, sys, threading
import rarefind.training.train
from rarefind.cli import inputs

before = set(os.environ)
inputs.load_jax_meanwhile()
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join()
assert "jax" in sys.modules
assert set(os.environ) - before <= set(inputs.SET_BY_JAX), set(os.environ) - before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
