from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from rarefind.columns.column import Column
from rarefind.errors import RarefindError
from rarefind.io.frames import series_of
from rarefind.io.open import open_table, table_of


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return np.array([[1.5, "a"], [None, "b"]], dtype=object)


@pytest.mark.parametrize(
    ("X", "named"),
    [
        (pl.DataFrame({"n": [1.5, None], " c ": ["a", "b"]}), True),
        (pl.LazyFrame({"c": ["a", "b"], "n": [1.5, None]}), True),
        (pd.DataFrame({"n": pd.array([1.5, None], "Float64"), "c": pd.Categorical(["a", "b"])}), True),
        (pd.DataFrame([[1.5, "a"], [np.nan, "b"]]), False),
        ([{"n": 1.5, "c": "a"}, {"c": "b"}], True),
        ([[1.5, "a"], [None, "b"]], False),
        (np.array([["1.5", "a"], ["", "b"]]), False),
        (ArrayLike(), False),
    ],
)
def test_every_kind_of_frame_gives_the_same_typed_columns(X, named):
    table = table_of(X)
    [(parsed, extra)] = table.typed([Column("n", "number"), Column("c", "category")])
    np.testing.assert_array_equal(parsed["n"], [1.5, np.nan])
    assert (parsed["c"].to_list(), table.named, extra.height) == (["a", "b"], named, 2)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
def test_texts_are_one_column(wrap):
    assert next(table_of(wrap(["good day", None])).batches()).to_dict(as_series=False) == {"text": ["good day", None]}


def test_pandas_times_keep_their_instant():
    frame = pd.DataFrame({"t": pd.to_datetime(["2024-01-01 09:00", None]).tz_localize("Asia/Tokyo")})
    [(parsed, _)] = table_of(frame).typed([Column("t", "date")])
    np.testing.assert_array_equal(parsed["t"], [datetime(2024, 1, 1, tzinfo=UTC).timestamp(), np.nan])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.csr_array(np.eye(2)), "Sparse"),
        (np.eye(2) * 1j, "Complex data not supported"),
        (np.arange(3.0), "Reshape your data"),
        (np.zeros((2, 2, 2)), "3D array"),
        (np.empty((0, 3)), r"0 sample\(s\) \(shape=\(0, 3\)\)"),
        (np.empty((3, 0)), r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1 is required"),
        ([[1, 2], [3]], "differ in length"),
        ("data.csv", "must be a data frame"),
    ],
)
def test_what_is_not_a_table_is_refused(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        table_of(X)


def test_columns_are_matched_by_name_and_ignored_ones_are_not_required():
    columns = [Column("amount", "number"), Column("age", "number"), Column("ref", "ignored")]
    [(parsed, extra)] = table_of(pl.DataFrame({"note": ["x"], "AGE": [3], "amount": [7]})).typed(columns, ["note"])
    assert ({name: values[0] for name, values in parsed.items()}, extra.rows()) == ({"amount": 7, "age": 3}, [("x",)])
    with pytest.raises(RarefindError, match="no column 'age'"):
        list(table_of(pl.DataFrame({"amount": [7]})).typed(columns))
    with pytest.raises(RarefindError, match="has 2 features, but .* expecting 3"):
        list(table_of(np.eye(2)).typed(columns))


@pytest.mark.parametrize(
    "values",
    [
        pd.Series(pd.Categorical([0, 1, None])),
        pd.Series([0, 1, pd.NA], dtype="Int8"),
        np.ma.array([0, 1, -999], mask=[False, False, True]),
        pa.chunked_array([[0, 1], [None]]),
        [0, np.int8(1), np.ma.masked],
        [0, 1, pd.NaT],
        [0, 1, np.datetime64("NaT")],
        [Decimal(0), Decimal(1), Decimal("NaN")],
    ],
)
def test_integers_stay_integers_however_the_missing_one_is_marked(values):
    cells = series_of(values)
    assert (cells.to_list(), cells.dtype.is_integer()) == ([0, 1, None], True)


def test_a_masked_cell_is_missing_and_the_array_is_left_alone():
    array = np.ma.array([[1.0, -999.0]], mask=[[False, True]])
    assert next(table_of(array).batches()).rows() == [(1, None)]
    assert array.data.tolist() == [[1, -999]]


def test_integer_names_survive_reordering():
    frame = pd.DataFrame([[10, 11, 12]])
    assert next(table_of(frame[[2, 0, 1]]).batches()).rows() == [(10, 11, 12)]
    assert next(table_of(frame[[2, 1]]).batches(["1", "2"])).rows() == [(11, 12)]


def test_a_series_of_words_is_a_row_only_if_its_index_has_the_columns():
    words = pd.Series({"city": "Rome", "shop": "Esso"})
    assert (table_of(words).columns, table_of(words, ["shop"]).columns) == (["text"], ["city", "shop"])


def test_a_named_index_is_a_column_if_it_is_asked_for():
    frame = pd.DataFrame({"id": [7], "shop": ["a"], "n": [2]}).set_index(["id", "shop"])
    assert (table_of(frame).columns, next(table_of(frame, ["shop"]).batches()).rows()) == (["n"], [("a", 2)])


def test_rows_may_come_from_a_generator():
    assert next(table_of(pd.DataFrame({"a": [1], "b": [2]}).itertuples(index=False)).batches(["b"])).rows() == [(2,)]


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        (pa.array([[("a", 1), ("b", 2)], None], pa.map_(pa.string(), pa.int8())), ("a 1 b 2",)),
        (pa.array(["{}", None], pa.json_()), ("{}",)),
        (pa.array(pd.arrays.IntervalArray.from_tuples([(0, 5), None])), (0, 5)),
        (pa.array(pd.array(["2024-03", None], "period[M]")), (datetime(2024, 3, 1),)),
        (pa.array(pd.array(["2024-03-02", None], "period[D]")), (datetime(2024, 3, 2),)),
    ],
)
def test_arrows_rarer_types_become_plain_columns(tmp_path, cells, row):
    pq.write_table(X := pa.table({"v": cells}), tmp_path / "a.parquet")
    for table in (table_of(X), open_table(tmp_path / "a.parquet")):
        assert next(table.batches()).rows() == [row, (None,) * len(row)]


def test_a_very_wide_decimal_is_read_or_refused_by_name_and_only_if_used(tmp_path):
    X = pa.table({"wide": pa.array([Decimal("1.1")], pa.decimal256(76, 38)), "n": [2]})
    assert next(table_of(X).batches()).rows() == [(1.1, 2)]
    pq.write_table(X, tmp_path / "a.parquet")
    assert next(open_table(tmp_path / "a.parquet").batches(["n"])).rows() == [(2,)]
    with pytest.raises(RarefindError, match="'wide'.*38 digits"):
        list(open_table(tmp_path / "a.parquet").batches())


@pytest.mark.parametrize("form", ["frame", "parquet", "jsonl", "ragged.csv"])
def test_a_table_of_over_a_thousand_columns_is_read_whole(form, tmp_path):
    wide, path = pl.DataFrame(np.arange(3 * 1_200).reshape(3, -1)), tmp_path / f"wide.{form}"
    if form == "ragged.csv":  # An empty line calls for the lenient reader.
        path.write_text(wide.write_csv().replace("\n", "\n\n"))
    elif form != "frame":
        (wide.write_parquet if form == "parquet" else wide.write_ndjson)(path)
    table = table_of(wide) if form == "frame" else open_table(path)
    assert pl.concat(table.batches()).cast(pl.Int64).equals(wide)
