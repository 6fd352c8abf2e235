import json
from collections import Counter
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

from rarefind.columns.column import Column
from rarefind.columns.inference import infer_columns
from rarefind.columns.labels import LabelReader
from rarefind.errors import RarefindError
from rarefind.io.open import open_table

N = 4_000


def phrases(rng, alphabet, space):
    return [space.join(rng.choice(alphabet, 8)) for _ in range(N)]


def column_of(cells, y=None, **options):
    frame = pl.DataFrame({"v": cells, "other": ["a", "b"] * (len(cells) // 2)})
    y = (np.random.default_rng(1).random(len(cells)) < 0.1).astype(int) if y is None else y
    return infer_columns(frame, y, **options)[0]


CASES = {
    "age": ("number", lambda rng: rng.integers(18, 90, N)),
    "round incomes": ("number", lambda rng: rng.lognormal(10, 0.6, N).round(-2)),
    "prices ending in 99": ("number", lambda rng: rng.integers(1, 90, N) * 100 + 99),
    "days in hours": ("number", lambda rng: rng.integers(0, 60, N) * 24),
    "meter": ("number", lambda rng: 1.9e9 + rng.integers(0, 50, N)),
    "sorted timestamps": ("number", lambda rng: 1.7e9 + rng.integers(1, 900, N).cumsum()),
    "a few integers": ("number", lambda rng: np.arange(20)),
    "one value or blank": ("number", lambda rng: ["2.5", None] * 50),
    "numbers with a slip": ("number", lambda rng: ["about 5", *map(str, rng.random(99))]),
    "levels": ("category", lambda rng: rng.choice(["0", "1", "2", "3+"], N, p=[0.5, 0.3, 0.15, 0.05])),
    "postcodes": ("category", lambda rng: rng.choice(rng.integers(10_000, 99_999, 100), N)),
    "leading zeros": ("category", lambda rng: rng.choice(["00420", "420", "17"], N)),
    "many shops": ("category", lambda rng: [f"s{shop}" for shop in rng.integers(0, N // 4, N)]),
    "long options": ("category", lambda rng: rng.choice(["Bank transfer (automatic)", "No phone service"], N)),
    "unclear dates": ("category", lambda rng: ["01/02/2024", "03/04/2024"] * 9),
    "compact dates": ("date", lambda rng: 20240100 + rng.integers(1, 29, N)),
    "English": ("text", lambda rng: phrases(rng, ["the", "bag", "was", "late", "lost"], " ")),
    "Japanese": ("text", lambda rng: phrases(rng, list("荷物が遅れて届いた"), "")),
    "blank": ("ignored", lambda rng: [None, " "] * 9),
    "constant": ("ignored", lambda rng: ["basic", "Basic "] * 9),
    "references": ("identifier", lambda rng: [f"C{number}" for number in rng.integers(0, 10**9, N)]),
    "counter": ("identifier", lambda rng: np.arange(0, 3 * N, 3)),
    "shuffled counter": ("identifier", lambda rng: rng.permutation(N)),
    "random ids": ("identifier", lambda rng: rng.integers(0, 10**9, N)),
}


@pytest.mark.parametrize("case", CASES)
def test_kinds(case):
    kind, make = CASES[case]
    column = column_of(make(np.random.default_rng(0)))
    assert ("identifier" if column.identifier else column.kind) == kind
    assert column.reason or column.kind != "ignored"
    assert Column(**json.loads(json.dumps(asdict(column)))) == column


def test_dense_integers_are_codes_only_if_their_frequencies_ignore_their_order():
    rng = np.random.default_rng(0)
    shares = np.linspace(1, 9, 500) / 2_500
    assert column_of(rng.choice(500, 5 * N, p=rng.permutation(shares))).kind == "category"
    assert column_of(rng.choice(500, 5 * N, p=shares)).kind == "number"


def test_digits_stored_as_text_beside_typed_columns_are_codes():
    assert [column_of(["1200", "3400"] * 9, typed=typed).kind for typed in (True, False)] == ["category", "number"]


def test_a_lone_column_is_an_input():
    y = np.arange(100) % 2
    assert infer_columns(pl.DataFrame({"v": range(100)}), y)[0].kind == "number"
    assert infer_columns(pl.DataFrame({"v": ["good film", "bad film"] * 50}), y)[0].kind == "text"


def test_the_user_overrides_a_guess():
    assert column_of(range(100), types={"v": "category"}).kind == "category"
    assert column_of(["1,5", "x"], types={"v": "number"}).decimal == ","
    for types, message in [
        ({"v": "numbr"}, "'number'"),
        ({"w": "text"}, "no column 'w'"),
        ({"v": "number"}, "like 'a'"),
    ]:
        with pytest.raises(RarefindError, match=message):
            column_of(["a", "b"], types=types)


def test_real_files_read_as_their_catalog_says(shared):
    for entry in json.loads((shared / "files/catalog.json").read_text("utf-8")):
        table = open_table(shared / "files" / entry["file"], [entry["target"]])
        raw, reader = pl.concat(table.batches()), LabelReader()
        codes = reader.codes(raw[entry["target"]])
        labels, final = reader.finish(entry["target"])
        columns = infer_columns(raw.drop(entry["target"]), final[codes])
        assert Counter(str(labels.values[index]) for index in final[codes]) == entry["classes"], entry["file"]
        assert set(entry["numeric"]) <= {column.name for column in columns if column.kind == "number"}, entry["file"]
        assert sum(extra.height for _, extra in table.typed(columns)) == entry["rows"], entry["file"]
        assert not table.unreadable, entry["file"]


def test_public_sets_keep_their_numbers_and_texts(shared):
    for name, entry in json.loads((shared / "data/catalog.json").read_text("utf-8")).items():
        frame = pl.read_parquet(shared / f"data/{name}.parquet").drop("fold")
        y = frame.drop_in_place(entry["target"]).rank("dense").to_numpy().astype(int) - 1
        for column in infer_columns(frame, y):
            assert (column.kind == "number") == frame[column.name].dtype.is_numeric(), (name, column)
            assert (column.kind == "text") == (column.name in entry["text_columns"]), (name, column)


def test_real_codes_are_recognised_as_integers(shared):
    frame = pl.read_parquet(shared / "data/amazon_employee_access.parquet")
    codes = frame.select(pl.col(pl.String).str.slice(1).cast(pl.Int64))
    assert [column.kind for column in infer_columns(codes, frame["ACTION"].to_numpy())] == ["category"] * 9
