"""Released models keep their scores, and a bad file gets a message: no hang, no huge allocation, no code run."""

import json
import pickle
import shutil
import tracemalloc
import warnings
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import rarefind
from rarefind.model import file
from rarefind.model.schema import SCHEMA, keys_of
from rarefind.recipe import load_recipe

FORMATS = Path(__file__).with_name("formats")
CURRENT = FORMATS / str(file.FORMAT)
WHOLE = (CURRENT / "model.rarefind").read_bytes()
ROWS = pl.DataFrame(json.loads((CURRENT / "expected.json").read_text())["rows"])


def contents():
    with safe_open(CURRENT / "model.rarefind", "numpy") as stored:
        description = json.loads(stored.metadata()["rarefind"].split("\n", 2)[2])
        return description, {name: stored.get_tensor(name) for name in list(stored.keys())}


def signed(path, description, tensors, version=file.FORMAT):
    text = description if isinstance(description, str) else json.dumps(description)
    save_file(tensors, path, {"rarefind": f"{version}\n{file._digest(text, tensors)}\n{text}"})
    return path


def edited(path, place, change):
    """A copy with a good checksum. A function changes the array at `place`; anything else replaces the value."""
    description, tensors = contents()
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("/"))
    holder = description
    for step in steps:
        holder = holder[step]
    if callable(change):
        tensors[holder[last]] = np.ascontiguousarray(change(tensors[holder[last]]))
    else:
        holder[last] = change
    return signed(path, description, tensors)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "copy.rarefind"


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize("version", range(1, file.FORMAT + 1))
def test_a_released_model_gives_its_recorded_scores_from_any_folder(version, path):
    expected = json.loads((FORMATS / f"{version}/expected.json").read_text())
    model, rows = (
        rarefind.load(shutil.copy(FORMATS / f"{version}/model.rarefind", path)),
        pl.DataFrame(expected["rows"]),
    )
    assert set(expected["columns"].values()) == {"number", "category", "date", "text", "ignored"}
    assert (model.classes_.tolist(), model.threshold_) == (expected["labels"], expected["threshold"])
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-5)
    assert model.predict(rows).tolist() == expected["predictions"]
    assert set(expected["predictions"]) == set(expected["labels"])
    assert "<html" in model.report()
    assert len(model.explain(rows)) == len(rows)
    assert model.set_threshold("recall=0.9").threshold_ != expected["threshold"]


def test_saving_a_loaded_model_changes_nothing(payments_model, path, tmp_path):
    payments_model.save(path)
    rarefind.load(path).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("size", [0, 5, 8, 500, len(WHOLE) // 2, len(WHOLE) - 1], ids=range(6))
def test_a_cut_off_file_says_so(path, size):
    path.write_bytes(WHOLE[:size])
    with pytest.raises(rarefind.RarefindError, match="cut off"):
        rarefind.load(path)


def test_one_changed_bit_anywhere_is_noticed(path):
    for place in np.random.default_rng(0).integers(len(WHOLE), size=150):
        path.write_bytes(WHOLE[:place] + bytes([WHOLE[place] ^ 1]) + WHOLE[place + 1 :])
        with pytest.raises(rarefind.RarefindError, match="damaged|not a rarefind model"):
            rarefind.load(path)


def test_an_edit_in_a_text_editor_is_noticed(path):
    path.write_bytes(WHOLE.replace(b"fraud", b"theft"))
    with pytest.raises(rarefind.RarefindError, match="edited.*checksum"):
        rarefind.load(path)


def test_a_future_format_asks_for_an_upgrade(path):
    with pytest.raises(rarefind.RarefindError, match="format 99.*Upgrade"):
        rarefind.load(signed(path, "laid out in some new way", {}, version=99))


def test_a_header_past_the_limit_is_neither_read_nor_written(path, monkeypatch, little_memory):
    path.write_bytes((1 << 40).to_bytes(8, "little") + WHOLE[8:])
    with pytest.raises(rarefind.RarefindError, match="header is over 64 MB"):
        rarefind.load(path)
    model = rarefind.load(CURRENT / "model.rarefind")
    monkeypatch.setattr(file, "MOST_HEADER_BYTES", 1_000)
    with pytest.raises(rarefind.RarefindError, match="could not be opened again"):
        model.save(path)


@pytest.mark.parametrize(
    ("dtype", "shape", "size"),
    [("F32", [10**6, 10**6], 4), ("F32", [0, 2**63], 0), ("F32", [0, 2**62], 0), ("F32", [1] * 99, 4)]
    + [("BF16", [2], 4), ("F8_E4M3", [4], 4), ("object", [1], 8)],
)
def test_an_array_that_cannot_be_is_refused(path, dtype, shape, size, little_memory):
    array = {"dtype": dtype, "shape": shape, "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": {"rarefind": "1\n\n"}, "0": array}).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + bytes(size))
    with pytest.raises(rarefind.RarefindError, match="damaged"):
        rarefind.load(path)


def test_other_files_are_not_models_and_a_pickle_is_never_run(path, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for content in (pickle.dumps(Trap()), b"amount,label\n1,ok\n"):
        path.write_bytes(content)
        with pytest.raises(rarefind.RarefindError, match="not a rarefind model"):
            rarefind.load(path)
    assert not (tmp_path / "ran").exists()
    save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(rarefind.RarefindError, match="safetensors file, but not a rarefind model"):
        rarefind.load(path)
    for missing in (tmp_path, tmp_path / "none"):
        with pytest.raises(rarefind.RarefindError, match="Cannot open the model"):
            rarefind.load(missing)


EDITS = [
    ("decision/labels/values", ["ok"]),
    ("decision/labels/values", ["a", "b", "c"]),
    ("decision/rare", [7]),
    ("decision/rare", [0, 1]),
    ("decision/shares", []),
    ("scorer/columns", []),
    ("scorer/columns/3/kind", "text"),
    ("scorer/columns/3/decimal", "(a+)+$"),
    ("scorer/activation", "__import__('os').abort()"),
    ("provenance/settings/layers", [10**12]),
    ("scorer/members", []),
    ("decision/rule/positive", 10**30),
    ("decision/rule/thresholds", [float("nan")] * 2),
    ("provenance/report", {}),
    ("scorer/calibration/bias", "no such array"),
    ("scorer/calibration/bias", "0"),
    ("scorer/calibration/bias", lambda _: np.zeros((30_000, 1))),
    ("scorer/blend/bias", lambda _: np.zeros(1)),
    ("decision/held_out/y", lambda y: y.astype(int) + 10**12),
    ("decision/held_out/weight", lambda weight: weight[1:]),
    ("scorer/encoding/missing_flags", lambda _: np.array([10**15])),
    ("scorer/encoding/categories/0/values/keys", lambda keys: keys[::-1]),
    ("scorer/encoding/categories/0/alphabet/codes", lambda codes: codes[:40]),
    ("scorer/encoding/texts/memo/buckets/keys", lambda keys: -keys),
    ("scorer/encoding/texts/memo/idf", lambda idf: idf[:3]),
    ("scorer/members/1/numeric/centre", lambda _: np.zeros((30_000, 1))),
    ("scorer/members/1/numeric/target_encodings/0/categories", [10**9]),
    ("scorer/members/1/numeric/target_encodings/0/table", lambda table: table[1:]),
    ("scorer/members/1/weights/table.1.matrix", lambda matrix: matrix[1:]),
    ("scorer/members/1/weights/table.1.matrix", lambda matrix: matrix * np.nan),
    ("scorer/members/1/weights/table.1.matrix", lambda _: np.zeros((0, 10**12), np.float32)),
    ("scorer/members/1/weights/table.1.bias", lambda _: np.zeros((30_000, 1), np.float32)),
    ("scorer/members/1/weights/ramps.slope", lambda _: np.zeros((30_000, 1, 1, 1), np.float32)),
    ("scorer/members/1/weights/text.0.tokens0", lambda table: table[:5]),
]


@pytest.mark.parametrize(("place", "change"), EDITS, ids=[place for place, _ in EDITS])
def test_an_edit_under_a_new_checksum_is_refused(path, place, change, little_memory):
    with pytest.raises(rarefind.RarefindError, match="do not fit together"):
        rarefind.load(edited(path, place, change))


def test_a_sound_edit_under_a_new_checksum_loads(path):
    assert rarefind.load(edited(path, "decision/rule/thresholds", [0.25, 0.75])).threshold_ == 0.25


@pytest.mark.parametrize("description", ["[" * 100_000, "", "null"], ids=["nested", "empty", "null"])
def test_a_description_that_is_no_model_is_refused(path, description):
    with pytest.raises(rarefind.RarefindError, match="damaged"):
        rarefind.load(signed(path, description, {}))


def test_one_network_cannot_be_named_many_times(path):
    description, tensors = contents()
    description["scorer"]["members"] *= 1_000
    with pytest.raises(rarefind.RarefindError, match="do not fit together"):
        rarefind.load(signed(path, description, tensors))


def test_whichever_array_is_changed_the_model_is_refused_or_scores_every_row(path):
    description, tensors = contents()
    for name, array in tensors.items():
        for changed in (array[:-1], array[None], array.astype(np.int64 if array.dtype.kind == "f" else float)):
            try:
                model = rarefind.load(signed(path, description, tensors | {name: changed}))
            except rarefind.RarefindError:
                continue
            assert np.allclose(model.predict_proba(ROWS).sum(1), np.ones(len(ROWS))), name


def test_the_schema_names_every_attribute():
    for record in SCHEMA:
        assert set(keys_of(record)) == {attribute.name for attribute in fields(record)}, record


def test_a_model_saved_before_a_recipe_setting_existed_gets_its_default(path):
    description, tensors = contents()
    del description["provenance"]["settings"]["dropout"]
    assert rarefind.load(signed(path, description, tensors)).recipe.dropout == load_recipe().dropout


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (["memo"], {"recipe": "text-dropout"}),
        (["amount", "balance"], {"recipe": "fraud-focal"}),
        (["country"], {"threshold": "precision=1"}),
        (["time", "amount"], {"time": "time", "threshold": "cost=amount,5"}),
    ],
    ids=["words", "one-network", "no-numbers", "by-time"],
)
def test_sound_models_of_other_shapes_pass_the_checks(payments, path, columns, options):
    rows = payments.head(4_000)
    with warnings.catch_warnings(action="ignore"):  # Such small models miss their goals.
        model = rarefind.Classifier(epochs=1, **options).fit(rows.select(columns), rows["label"])
    model.save(path)
    np.testing.assert_array_equal(rarefind.load(path).predict_proba(rows), model.predict_proba(rows))


@pytest.mark.parametrize(("name", "history"), [("history", "none"), ("tags", None), ("towers", None)])
def test_saved_models_of_other_kinds_score_as_they_did(name, history):
    stem = FORMATS / "2" / "more" / name
    scores = rarefind.load(stem.with_suffix(".rarefind")).predict_proba(stem.with_suffix(".parquet"), history=history)
    np.testing.assert_allclose(scores, np.load(stem.with_suffix(".npy")), atol=1e-5)
