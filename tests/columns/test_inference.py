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


def column_of(cells, **options):
    frame = pl.DataFrame({"v": cells, "other": ["a", "b"] * (len(cells) // 2)})
    return infer_columns(frame, **options)[0]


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
    "counter with a slip": ("identifier", lambda rng: np.r_[np.arange(0, 3 * N, 3), 7, -1]),
    "counter with a fraction": ("identifier", lambda rng: np.r_[np.arange(N + 1), 0.5]),
    "sorted sparse ids": ("identifier", lambda rng: 5_000_000 + rng.integers(1, 300, N).cumsum()),
    "ids in blocks": ("identifier", lambda rng: rng.choice([4e8, 4.6e8, 5.1e8], N) + rng.integers(0, 10**7, N)),
    "ids like nanoseconds": ("identifier", lambda rng: rng.integers(13 * 10**17, 14 * 10**17, N).astype(str)),
    "sorted amounts": ("number", lambda rng: np.sort(rng.choice(900_000, 400, replace=False))),
    "sorted long tail": ("number", lambda rng: np.sort(rng.lognormal(14, 1, N).round())[::-1]),
    "nine-digit measurements": ("number", lambda rng: rng.normal(5e8, 5e7, N).round()),
    "huge amounts": ("number", lambda rng: rng.lognormal(28, 2, N).round()),
    "one leading zero": ("number", lambda rng: ["07", *map(str, rng.integers(18, 90, N - 1))]),
    "ages or refused": (
        "number",
        lambda rng: np.where(rng.random(N) < 0.04, "refused", rng.integers(18, 90, N).astype(str)),
    ),
    "amounts or words": ("number", lambda rng: ["pending", "void"] * 50 + [f"{v:.2f}" for v in 90 * rng.random(N)]),
    "codes, some with letters": ("category", lambda rng: ["V45"] * 160 + [*map(str, rng.integers(400, 700, N))]),
    "codes, some words": ("category", lambda rng: ["XX", "other"] * 80 + [*map(str, rng.integers(400, 450, N))]),
    "long patient numbers": ("category", lambda rng: rng.choice(rng.lognormal(31, 2, N // 3).round(), N)),
    "rooms": ("category", lambda rng: [f"#{room}" for room in rng.integers(1, 40, N)]),
    "prose as a category": (
        "text",
        lambda rng: pl.Series(phrases(rng, ["the", "bag", "was", "lost"], " "), dtype=pl.Categorical),
    ),
    "digits as a category": (
        "category",
        lambda rng: pl.Series(rng.integers(1, 40, N).astype(str)).cast(pl.Categorical),
    ),
    "compact dates and a zero": ("date", lambda rng: np.r_[0, 20240100 + rng.integers(1, 29, N - 1)]),
    "epoch microseconds": ("date", lambda rng: 17 * 10**14 + rng.integers(0, 10**13, N)),
    "epoch microseconds in text": ("date", lambda rng: (17 * 10**14 + rng.integers(0, 10**13, N)).astype(str)),
    "epoch nanoseconds": ("date", lambda rng: (17 * 10**14 + rng.integers(0, 10**13, N)) * 1000),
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


def test_counts_stay_numbers_when_rows_are_copied():
    rng = np.random.default_rng(0)
    lines = rng.lognormal(3, 1, 1_500)
    counts = pl.DataFrame({f"count {size}": rng.poisson(size * lines) for size in (0.3, 0.5, 1, 2, 3, 5)})
    copied = counts[np.repeat(np.arange(1_500), np.minimum(rng.zipf(1.7, 1_500), 300))].with_row_index("id")
    assert [column.kind for column in infer_columns(copied)] == ["ignored"] + 6 * ["number"]


def test_the_ids_of_public_logs_are_no_numbers(shared):
    ids = {"handbook": ["CUSTOMER_ID", "TERMINAL_ID"], "no_shows": ["PatientId"], "talkingdata": ["ip", "app", "os"]}
    for name, columns in ids.items():
        frame = pl.read_parquet(shared / f"events/{name}.parquet", columns=columns)
        assert {column.kind for column in infer_columns(frame)} == {"category"}, name


def test_counts_with_a_comb_of_frequencies_are_numbers_and_nested_codes_are_not():
    rng = np.random.default_rng(0)
    size = rng.gamma(2, 10, 3_000)
    towns = rng.choice(90, 3_000, p=rng.dirichlet(np.linspace(3, 0.1, 90)))
    frame = pl.DataFrame(
        {
            "branches": 2 * size.astype(int) + (rng.random(3_000) < 0.95),
            "lines": np.round(5 * size * rng.lognormal(0, 0.3, 3_000)),
            "town": np.sort(rng.choice(np.arange(10_000, 99_999), 90, replace=False))[towns],
            "region": towns // 10,
        }
    )
    assert infer_columns(frame.select("branches", "region"))[0].kind == "category"  # by its frequencies alone
    assert [column.kind for column in infer_columns(frame)] == ["number", "number", "category", "number"]


def test_digits_stored_as_text_beside_typed_columns_are_codes():
    assert [column_of(["1200", "3400"] * 9, typed=typed).kind for typed in (True, False)] == ["category", "number"]
    assert column_of(["1200", "3400"] * 9 + ["-", "1200"], typed=True).kind == "number"


def test_a_lone_column_is_an_input():
    assert infer_columns(pl.DataFrame({"v": range(100)}))[0].kind == "number"
    assert infer_columns(pl.DataFrame({"v": ["good film", "bad film"] * 50}))[0].kind == "text"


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
        columns = infer_columns(raw.drop(entry["target"]))
        assert Counter(str(labels.values[index]) for index in final[codes]) == entry["classes"], entry["file"]
        assert set(entry["numeric"]) <= {column.name for column in columns if column.kind == "number"}, entry["file"]
        assert sum(extra.height for _, extra in table.typed(columns)) == entry["rows"], entry["file"]
        assert not table.unreadable, entry["file"]


def test_public_sets_keep_their_numbers_and_texts(shared):
    for name, entry in json.loads((shared / "data/catalog.json").read_text("utf-8")).items():
        frame = pl.read_parquet(shared / f"data/{name}.parquet").drop("fold")
        frame.drop_in_place(entry["target"])
        for column in infer_columns(frame):
            assert (column.kind == "number") == frame[column.name].dtype.is_numeric(), (name, column)
            assert (column.kind == "text") == (column.name in entry["text_columns"]), (name, column)


def test_real_codes_are_recognised_as_integers(shared):
    frame = pl.read_parquet(shared / "data/amazon_employee_access.parquet")
    codes = frame.select(pl.col(pl.String).str.slice(1).cast(pl.Int64))
    assert [column.kind for column in infer_columns(codes)] == ["category"] * 9
