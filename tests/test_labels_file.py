"""Labels in a file of their own, and blanks that stand for a class."""

import json

import numpy as np
import polars as pl
import pytest

from rarefind import RarefindError
from rarefind.io.open import open_table
from rarefind.task import Task
from rarefind.training.job import Job

DATA = pl.DataFrame({"id": [f"t{n:03}" for n in range(60)], "x": np.arange(60) % 7})


def joined(tmp_path, text, **task):
    (tmp_path / "labels.csv").write_text(text)
    for number, part in enumerate(DATA.iter_slices(25)):
        part.write_csv(tmp_path / f"part-{number}.csv")
    job = Job(Task("y", **task), label_table=open_table(tmp_path / "labels.csv"))
    table, _ = job.applied_to(open_table(tmp_path / "part-*.csv"))
    return pl.concat(table.batches(["y"]))["y"].to_list(), table.notes[-1]


@pytest.mark.parametrize(
    "text",
    [
        "id,y\nT030,a\nt002,b\nt002,B\nt999,a\n",
        "row,label\n31,a\n3,b\n999,a\n",
        "row,id,label\n1,t030,a\n2,t002,b\n5,t005,\n3,t999,a\n",
    ],
)
def test_labels_join_by_id_or_row_and_unlisted_rows_are_unlabelled(tmp_path, text):
    labels, note = joined(tmp_path, text)
    assert {place: label for place, label in enumerate(labels) if label} == {2: "b", 30: "a"}
    assert note.startswith("Matched 2 of 3 labels (66.7%)")


@pytest.mark.parametrize(
    "text", ["id\nt030\nt002\n", "t030\nt002\n", "payment\nt030\nt002\n", "id,on\nt030,x\nt002,x\n"]
)
def test_a_bare_list_marks_the_rare_rows(tmp_path, text):
    assert joined(tmp_path, text)[0] == ["1" if n in (2, 30) else "0" for n in range(60)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,y\nt001,a\nT001,b\n", "different labels"),
        ("id,y\nq1,a\n", "None of"),
        ("a,b,y\n1,2,3\n", "--id"),
        ("id,verdict\nt001,a\nt002,b\n", "rename it"),
    ],
)
def test_labels_that_cannot_be_joined_say_why(tmp_path, text, message):
    with pytest.raises(RarefindError, match=message):
        joined(tmp_path, text)


def test_chargebacks_and_blanks_train_and_evaluate_as_a_full_column_does(cli, payments):
    rows = payments[:4_000].select("payment_id", "amount", "balance", "label")
    rows.write_csv("full.csv")
    rows.with_columns(pl.col("label").replace("ok", None)).write_csv("blanks.csv")
    rows.drop("label").write_csv("bare.csv")
    rows.filter(label="fraud").select("payment_id").write_csv("chargebacks.csv")
    ways = [["full.csv"], ["blanks.csv", "--blank-is=ok"], ["bare.csv", "--labels=chargebacks.csv", "--positive=fraud"]]
    runs = [json.loads(cli("train", *way, "--target=label", "--set=epochs=2", "--json").out) for way in ways]
    assert runs[0]["metrics"] == runs[1]["metrics"] == runs[2]["metrics"]
    tests = [json.loads(cli("evaluate", "model.rarefind", *way[:2], "--json").out) for way in ways]
    assert tests[0]["metrics"] == tests[1]["metrics"] == tests[2]["metrics"]


def test_evaluate_refuses_the_labels_of_a_search(payments, payments_model):
    labels = payments.select("label").with_row_index("row", 1).with_columns(search_round=1)
    with pytest.raises(RarefindError, match="audit"):
        payments_model.evaluate(payments.drop("label"), labels=labels)
