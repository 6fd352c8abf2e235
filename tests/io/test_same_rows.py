"""The same rows give the same typed batch, in every file format and frame library."""

import json
import subprocess
import sys
from dataclasses import make_dataclass
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rarefind.columns.column import Column
from rarefind.io.open import open_table, table_of
from rarefind.io.write import write_table

MOMENTS = [datetime(2024, 1, 31, 3, 10), None, datetime(2024, 7, 1)]
FRAME = pd.DataFrame(
    {
        "amount": [2.345, None, 3e-11],
        "items": [1, 20, 300],
        "code": ["00420", "x", None],
        "flag": [True, False, True],
        "at": MOMENTS,
        "note": ['Said "no", twice', None, "é\nx"],
    }
)
KINDS = {"note": "text", "at": "date", "flag": "category", "code": "category", "items": "number", "amount": "number"}
EXPECTED = {
    "amount": [2.345, np.nan, 3e-11],
    "items": [1, 20, 300],
    "code": ["00420", "x", ""],
    "flag": ["true", "false", "true"],
    "at": [1706670600, np.nan, 1719792000],
    "note": ['Said "no", twice', "", "é\nx"],
}
FILES = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso", double_precision=15
    ),
    "json": lambda frame, path: frame.to_json(path, orient="records", date_format="iso", double_precision=15),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}
FORMS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "integer name": lambda frame: frame.join(pd.Series(1, frame.index, name=0)),
    "arrow table": pa.table,
    "arrow batch": pa.record_batch,
    "arrow columns": lambda frame: {name: pa.array(cells) for name, cells in frame.items()},
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "dict of lists": lambda frame: frame.to_dict("list"),
    "dicts": lambda frame: frame.to_dict("records"),
    "namedtuples": lambda frame: list(frame.itertuples()),
    "dataclasses": lambda frame: [make_dataclass("Row", list(frame))(*row) for row in frame.itertuples(False)],
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "structured": lambda frame: frame.to_records(),
}


def assert_reads_as_expected(table, rows=slice(None)):
    [(parsed, _)] = table.typed([Column(name, kind) for name, kind in KINDS.items()])
    np.testing.assert_equal({name: list(parsed[name]) for name in KINDS}, {n: v[rows] for n, v in EXPECTED.items()})


@pytest.mark.parametrize("suffix", FILES)
def test_every_file_format(tmp_path, suffix):
    FILES[suffix](FRAME, path := tmp_path / f"data.{suffix}")
    assert_reads_as_expected(open_table(path, list(KINDS)))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [slice(None), slice(0, 1), slice(1, 2)])
def test_every_frame_is_matched_by_name(form, rows):
    assert_reads_as_expected(table_of(FORMS[form](FRAME[rows])), rows)


@pytest.mark.parametrize("row", [FRAME.iloc[0], dict(FRAME.iloc[0]), next(FRAME.itertuples()), FRAME.to_records()[0]])
def test_one_row_that_carries_names(row):
    assert_reads_as_expected(table_of(row), slice(0, 1))


@pytest.mark.parametrize("form", FORMS)
def test_durations_and_zones_keep_their_type(form):
    moment, length = datetime(2024, 1, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo")), timedelta(days=2, seconds=1.5)
    frame = pd.DataFrame({"moment": [moment, None], "length": [length, None]})
    batch = next(table_of(FORMS[form](frame)).batches(["moment", "length"]))
    assert batch.rows() == [(moment, length), (None, None)]
    assert batch["moment"].dtype.time_zone == "Asia/Tokyo"


@pytest.mark.parametrize("form", ["pandas", "arrow table", "dicts", "parquet"])
def test_a_zone_that_is_an_offset_is_kept(tmp_path, form):
    moment = datetime(2024, 1, 1, tzinfo=UTC).astimezone(timezone(timedelta(hours=5.5)))
    (frame := pd.DataFrame({"at": [moment, None]})).to_parquet(path := tmp_path / "data.parquet")
    table = table_of(FORMS[form](frame)) if form in FORMS else open_table(path)
    assert next(table.batches())["at"].to_list() == ["2024-01-01T05:30:00+05:30", None]


@pytest.mark.parametrize(
    "form", ["pandas", "arrow-backed", "arrow table", "polars", "lazy", "dicts", "parquet", "jsonl"]
)
def test_nested_values_become_the_same_columns(tmp_path, form):
    rows = [
        {"v": [0.5, 2.0], "user": {"age": 3, "home": {"city": "Rome"}}, "tags": ["a", "b"]},
        {"v": [1.5], "user": {"age": None, "home": {"city": "Oslo"}}, "tags": []},
    ]
    (frame := pd.DataFrame(rows)).to_parquet(tmp_path / "parquet")
    (tmp_path / "jsonl").write_text("\n".join(map(json.dumps, rows)))
    table = table_of(FORMS[form](frame), ["v.2"]) if form in FORMS else open_table(tmp_path / form, ["v.2"])
    assert next(table.batches()).to_dict(as_series=False) == {
        "v.0": [0.5, 1.5],
        "v.1": [2.0, None],
        "v.2": [None, None],
        "user.age": [3, None],
        "user.home.city": ["Rome", "Oslo"],
        "tags": ["a b", None],
    }


def test_byte_strings_are_text(tmp_path):
    pl.DataFrame({"country": [b"us", None, b"\xff\x01"]}).write_parquet(tmp_path / "data.parquet")
    assert next(open_table(tmp_path / "data.parquet").batches())["country"].to_list() == ["us", None, "ff01"]


def test_pandas_needs_no_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None; import pandas as pd; from rarefind.io.open import table_of;"
        "frame = pd.DataFrame({'a': ['x'], 'b': pd.Categorical([1]), 'c': pd.to_datetime([0], utc=True), 'd': [[1]]});"
        "print(table_of(frame).columns)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "['a', 'b', 'c', 'd.0']"


@pytest.mark.parametrize("suffix", [*FILES, "written.csv", "written.parquet"])
def test_names_that_polars_takes_for_patterns(tmp_path, suffix):
    frame, path = pd.DataFrame({"^a$": ["x", "y\nz"], "*": [1, 2], "^b$": [3.0, 4.5]}), tmp_path / f"data.{suffix}"
    FILES[suffix](frame, path) if suffix in FILES else write_table(table_of(frame).batches(), path)
    batch = next(open_table(path, ["^a$"]).batches(["*", "^a$"]))
    assert [(int(number), text) for number, text in batch.rows()] == [(1, "x"), (2, "y\nz")]
