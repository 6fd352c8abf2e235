import json
from dataclasses import asdict

import polars as pl
import pytest

from rarefind.columns.labels import LabelReader, Labels
from rarefind.errors import RarefindError


def read(*batches, exact=False):
    reader = LabelReader(exact)
    codes = [code for batch in batches for code in reader.codes(pl.Series("y", batch))]
    labels, final = reader.finish("y")
    return labels, [None if code < 0 else labels.values[final[code]] for code in codes], reader.notes


@pytest.mark.parametrize("pair", [(False, True), ("ok", "scam"), (-1, 1), (10, 70), (0.0, 1.0), ("A", "a")])
def test_exact_labels_keep_their_values_and_type(pair):
    labels, rows, _ = read([pair[1], None, pair[0]], exact=True)
    assert rows == [pair[1], None, pair[0]]
    assert repr(Labels(**json.loads(json.dumps(asdict(labels)))).values) == repr(pair)
    assert [labels.index(label) for label in (*pair, *map(str, pair))] == [0, 1, 0, 1]


def test_spellings_merge_across_batches_under_the_commonest():
    labels, rows, notes = read(["SCAM", "ok"], ["scam", "scam ", "scam", "ok."])
    assert rows == ["scam", "ok", "scam", "scam", "scam", "ok"]
    assert "Merged 'SCAM' (1 row), 'scam ' (1 row) into the class 'scam'." in notes
    assert labels.codes(pl.Series([" Scam", "ok", "", None, "spam"])).tolist() == [1, 0, -1, -1, -2]


@pytest.mark.parametrize("cells", [["10", "2.0", None, " ", "NA"], [10.0, 2.0, None, float("nan"), None]])
def test_numbered_classes_are_integers_and_blanks_are_no_class(cells):
    labels, rows, _ = read(cells)
    assert (repr(labels.values), rows) == ("(2, 10)", [10, 2, None, None, None])


def test_a_final_period_makes_no_new_class():
    labels, rows, _ = read([">50K", "<=50K", ">50K", "<=50K"], [">50K.", "<=50K."])
    assert labels.values == ("<=50K", ">50K") and rows[-2:] == [">50K", "<=50K"]
    assert labels.codes(pl.Series([">50K.", "n.a."])).tolist() == [1, -1]


def test_words_that_could_be_classes_are_kept():
    labels, _, notes = read(["None", "mild", "NA", "NULL"])
    assert labels.values == ("NA", "None", "mild")
    assert "Kept 'NA' as a class" in " ".join(notes) and "'null' as blank" in " ".join(notes)


def test_true_and_false_match_one_and_zero():
    assert Labels((0, 1)).codes(pl.Series(["TRUE", "false"])).tolist() == [1, 0]
    assert Labels((False, True)).codes(pl.Series(["1", "0"])).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["ok", "OK"], "'y' has only one class, 'OK'"),
        ([None, " "], "no labelled rows"),
        ([f"{n / 7:.3f}" for n in range(30)] * 9, "'y' looks like a measurement"),
        ([f"id{n}" for n in range(100)], "looks like an id"),
        (list(range(2_001)) * 3, "over 2,000"),
    ],
)
def test_targets_that_are_not_classes_are_refused(cells, message):
    with pytest.raises(RarefindError, match=message):
        read(cells)


def test_an_unknown_class_suggests_a_near_one():
    with pytest.raises(RarefindError, match="Did you mean 'scam'"):
        Labels(("ok", "scam")).index("scan")


@pytest.mark.parametrize(("more", "classes"), [(["0", "1"], "(0, 1)"), (["False", "True"], "(False, True)")])
def test_true_and_false_are_the_classes_one_and_zero(more, classes):
    reader, cells = LabelReader(), pl.Series(["0", "1", "False", "True", *more])
    reader.codes(cells)
    labels, _ = reader.finish("y")
    assert (repr(labels.values), labels.codes(cells).tolist()) == (classes, [0, 1] * 3)
