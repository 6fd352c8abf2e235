from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarefind.columns.column import Column
from rarefind.columns.inference import infer_columns
from rarefind.columns.parsing import parse, parse_row
from rarefind.errors import RarefindError
from rarefind.io import decoding
from rarefind.io.open import open_table

NUMBER, DATE, CATEGORY, TEXT = (Column("v", kind) for kind in ("number", "date", "category", "text"))


def read(cells, column, unreadable=None):
    return parse(pl.DataFrame({"v": cells}), [column], unreadable)["v"]


def inferred_and_read(cells):
    [column] = infer_columns(pl.DataFrame({"v": cells}))
    return read(cells, column)


def seconds(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cell", "value"),
    {
        " 12 ": 12, "1,234.5": 1234.5, "1.234,5": 1234.5, "1\u00a0234,5": 1234.5, "1'234.5": 1234.5, "12,5": 12.5,
        "12,34,567": 1234567, "$67,349.00 ": 67349, "-$5": -5, "$-5": -5, "($1,200.50)": -1200.5, "12,50 €": 12.5,
        "USD 3": 3, "40-": -40, "−4": -4, "１２": 12, "7%": 0.07, "1,5E3": 1500, "-inf": -np.inf, "1e300": 1e300,
        "n/a": np.nan, " ": np.nan, "#DIV/0!": np.nan, "?": np.nan,
    }.items(),
)  # fmt: skip
def test_numbers_as_people_write_them(cell, value):
    unreadable = Counter()
    np.testing.assert_allclose(read([cell], NUMBER, unreadable), [value])
    assert not unreadable


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (NUMBER, ["2-8", "<8", "21+", "1.2.3", "about 5", "1,23,4", "5 kg", "$"]),
        (DATE, ["soon", "31/02/2024", "2024-13-01", "1.2.3", "12", "2024-01-01 25:00"]),
        *((DATE, [cell]) for cell in ("2024020721", "2402072124", "240207212400", "1.70734E+12")),
    ],
)
def test_unreadable_cells_are_counted_and_blanks_are_not(column, cells):
    unreadable = Counter()
    assert np.isnan(read([*cells, *cells, None, "NA"], column, unreadable)).all()
    assert unreadable == {"v": 2 * len(cells)}


@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=20, unique=True),
    marks=st.sampled_from([(",", "."), (".", ","), (" ", ","), ("", ","), ("'", ".")]),
    form=st.sampled_from(["{}", "${} ", "{} €", "{} kg"]),
)
def test_random_amounts_read_back(cents, marks, form):
    table = str.maketrans(dict(zip(",.", marks, strict=True)))
    cells = [form.format(f"{amount / 100:,.2f}".translate(table)) for amount in cents]
    np.testing.assert_allclose(inferred_and_read(cells), np.array(cents) / 100)


def test_points_that_appear_only_from_a_thousand_up_mark_thousands():
    values = list(range(700, 4_000, 97))
    cells = [f"{value:,}".replace(",", ".") for value in values]
    assert inferred_and_read(cells).tolist() == read(cells, NUMBER).tolist() == values


def test_a_cell_that_reads_two_ways_follows_its_file_then_training_or_is_unreadable():
    assert read(["1,234", "2,5", "3,5"], NUMBER).tolist() == [1.234, 2.5, 3.5]
    assert read(["1.234", "2.5", "3.5"], Column("v", "number", decimal=",", thousands="."))[0] == 1.234
    for cell, siblings in [("1.234", ["2,5", "3,5"]), ("1,234", ["2.5", "3.5"])]:
        assert parse(pl.DataFrame({"v": [cell, "7"], "w": siblings}), [NUMBER, Column("w", "number")])["v"][0] == 1234
    assert read(["1,234"], Column("v", "number", thousands=",")) == [1234]
    with pytest.raises(RarefindError, match="'v' takes a number, but got '1,234'"):
        parse_row({"v": "1,234"}, [NUMBER])


def test_evidence_late_in_a_file_settles_its_first_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 100)
    (tmp_path / "a.csv").write_text("v;day\n" + "1,234;01/02/2024\n" * 30 + "2,5;13/02/2024\n" * 30)
    columns = [Column("v", "number", thousands=","), Column("day", "date", day_first=False)]
    first, *later = (parsed for parsed, _ in open_table(tmp_path / "a.csv", ["v"]).typed(columns))
    assert later and (first["v"][0], first["day"][0]) == (1.234, seconds(2024, 2, 1))


@given(
    moments=st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2030, 1, 1)), min_size=1, max_size=10),
    day=st.sampled_from(
        [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%d-%b-%y",
            "%a, %d %b %Y",
            "%B %d, %Y",
            "%d%b%Y",
        ]
    ),
    time=st.sampled_from([" %H:%M", "T%H:%M:00Z", " %I:%M %p", " %H:%M:00.000 +0000"]),
)
def test_random_dates_read_back(moments, day, time):
    moments = [*moments, datetime(2031, 1, 31, 12, 5)]
    cells = [moment.strftime(day + time) for moment in moments]
    assert inferred_and_read(cells).tolist() == [seconds(*moment.timetuple()[:5]) for moment in moments]


@pytest.mark.parametrize(
    "cell",
    [
        date(2024, 3, 1),
        "2024-03-01T05:30:00+05:30",
        "2024年3月1日",
        "March 1st, 2024",
        "Mar 2024",
        "2024-03",
        45352,
        20240301,
    ]
    + [1709251200, "1709251200000", 1709251200 * 10**6, 1709251200 * 10**9, 202403010000, 20240301000000]
    + ["2024-02-29 16:00 PST", "2024-02-29 8:00 PM EDT", "2024-03-01 09:00:00 UTC+9", "2024-03-01 00:00 WAT"]
    + ["01MAR2024:00:00:00", "01MAR24", "01-MAR-24 12.00.00.000000 AM", "2024-03-01-00.00.00", "20240301T000000Z"]
    + ["20240301T0000", "12:00 AM March 1, 2024", "00:00 1 Mar 2024", "Fri Mar  1 01:00:00 CET 2024"]
    + ["Fri Mar 01 2024 09:00:00 GMT+0900 (Japan Standard Time)", "2024-03-01T01:00+01:00[Europe/Paris]"]
    + ["2024-03-01 00:00:00,000", "2024-02-29 19:00:00 -0500 EST", "1 Mar. 2024", "2024년 3월 1일", "1. 3. 2024"],
)
def test_other_spellings_of_one_day(cell):
    assert read([cell], DATE) == [seconds(2024, 3, 1)]


@pytest.mark.parametrize(
    ("cell", "value"),
    {
        "03:10:00": 11_400, "3:10": 11_400, "3:10 PM": 54_600, "12:00:30.5 am": 30.5, "27:10:00": 97_800,
        "1 day, 3:10:00": 97_800, "1 days 03:10:00": 97_800, "-1 day, 23:00:00": -3_600, "-01:00:00": -3_600,
        "PT3H10M": 11_400, "P1DT3H10M0.5S": 97_800.5, "3h 10m": 11_400, "2 hours, 5 min": 7_500, "90": 90,
    }.items(),
)  # fmt: skip
def test_times_of_day_and_lengths_of_time_are_seconds(cell, value):
    assert inferred_and_read([cell, *["01:00:00", "02:30:00"] * 9])[0] == value


@pytest.mark.parametrize("symbol", ["Â£", "Ł", "\ufffd", "?", "₹", "¤ ", "｣", "Rs. ", "R", "RM"])
def test_amounts_with_one_symbol_in_front_are_numbers(symbol):
    amounts = np.random.default_rng(0).lognormal(6, 1, 60).round(2 if symbol[0] == "R" else 0)
    cells = [f"{symbol}{amount:,.{2 if symbol[0] == 'R' else 0}f}" for amount in amounts]
    np.testing.assert_allclose(inferred_and_read([*cells, f"-{symbol}5", "ask"]), [*amounts, -5, np.nan])


@pytest.mark.parametrize("value", [True, "true", float("inf"), "Infinity", "-inf", "1e999", "9" * 400, 10**400])
def test_what_is_no_amount_is_refused_in_a_row(value):
    [column] = infer_columns(pl.DataFrame({"v": [2.5, 3.0]}))
    with pytest.raises(RarefindError, match="'v' takes a number"):
        parse_row({"v": value}, [column])


PIECES = [*"0123456789.,:-+/ ()%$eTZ'年\0٣", "2024", "31", "000", "Jan", "pm", "EST", "days", "h", "inf", "9" * 30]
FUZZED = [
    *(NUMBER, DATE, Column("v", "date", day_first=True, zone="Europe/Berlin"), Column("v", "number", boolean=True)),
    *(Column("v", "number", time_form=form) for form in ("duration", "spreadsheet")),
    Column("v", "number", decimal=",", thousands=".", unit="(*"),
]


@pytest.mark.filterwarnings("error")
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | st.text(max_size=9), min_size=1))
def test_any_cells_are_read_or_refused_with_a_message(cells):
    frame = pl.DataFrame({"v": cells})
    for column in [*FUZZED, *infer_columns(frame)]:
        with suppress(RarefindError):
            assert all(len(values) == len(cells) for values in parse(frame, [column]).values())
        with suppress(RarefindError):
            parse_row({"v": cells[0]}, [column])


def test_an_unclear_date_follows_training_or_is_refused():
    assert read(["01/02/2024"], Column("v", "date", day_first=False)) == [seconds(2024, 1, 2)]
    with pytest.raises(RarefindError, match="day or the month comes first in column 'v'"):
        read(["01/02/2024"], DATE)


def test_categories_agree_across_types_and_keep_their_zeros():
    for cells in ([12, None], [12.0, np.nan], [" 12", "NULL"], ["12.0", ""]):
        assert read(cells, CATEGORY).to_list() == ["12", ""]
    assert read(["2.345e0", "2.345"], CATEGORY).to_list() == ["2.345"] * 2
    assert read(["00420", "420", "Ａ17 ", "NA"], CATEGORY).to_list() == ["00420", "420", "a17", "na"]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (NUMBER, [3, 2.5, True, None, "$1,200.5", ""]),
        (CATEGORY, [12, 12.0, 0.5, 1e-7, datetime(2024, 1, 31), True, None, np.nan, " Straße", "e\u0301"]),
        (TEXT, [" two\r\nlines ", None, 7, "e\u0301"]),
        (DATE, ["2024-01-31", datetime(2024, 1, 31, 8), date(2024, 1, 31), None]),
    ],
)
def test_one_row_parses_as_it_would_in_a_batch(column, values):
    for value in values:
        np.testing.assert_array_equal(parse_row({"V": value}, [column])["v"], list(read([value], column)))


@pytest.mark.parametrize("row", [{}, {"v": "lots"}, {"v": [1]}])
def test_a_bad_row_names_the_column(row):
    with pytest.raises(RarefindError, match="'v'"):
        parse_row(row, [Column("id", "ignored"), NUMBER])


@pytest.mark.parametrize(
    "column, text",
    [(Column("x", "number", decimal=mark), text) for mark in ".," for text in ("12", "-0.5", "007", "1234.5678")]
    + [(Column("x", "number", decimal=",", thousands="."), "1.234")]
    + [
        (Column("x", "date"), f"2026-01-31{time}")
        for time in ("", " 09:30", "T09:30:15", "T09:30:15.25Z", " 09:30:15+09:00", "T23:59:59-05:30")
    ],
)
def test_a_single_row_reads_plain_spellings_as_a_table_does(column, text):
    assert parse_row({"x": text}, [column])["x"] == parse(pl.DataFrame({"x": [text]}), [column])["x"]


def test_epoch_times_are_read_though_a_few_look_like_compact_ones():
    times = list(range(2_024_010_000, 2_030_010_000, 2_003))
    assert read(times, DATE).tolist() == times


@pytest.mark.parametrize(("form", "zero"), [(" $ {:,.2f} ", " $ -   "), ("{:,.2f} €", " -   € ")])
def test_an_accountants_dash_is_zero(form, zero):
    amounts = [0, 1234.5, 0, 20.25, 3] * 20
    assert inferred_and_read([form.format(amount) if amount else zero for amount in amounts]).tolist() == amounts


def test_zero_dates_are_blank():
    values = inferred_and_read(["2024-03-01", "0000-00-00", "0000-00-00 00:00:00"] * 20)
    np.testing.assert_array_equal(values[:3], [seconds(2024, 3, 1), np.nan, np.nan])


def test_ip_addresses_are_no_numbers_though_billions_are():
    addresses = [f"192.168.101.{100 + n % 4}" for n in range(40)]
    assert inferred_and_read(addresses).to_list() == addresses
    assert inferred_and_read(["192.168.101.300", "1.500.000.000"] * 20)[:2].tolist() == [192_168_101_300, 1.5e9]
