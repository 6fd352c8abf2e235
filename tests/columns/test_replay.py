"""What training settled about a column holds for later rows, however they are spelled and whatever stands by them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarefind.columns.column import Column
from rarefind.columns.inference import infer_columns
from rarefind.columns.parsing import parse, parse_row
from rarefind.columns.zones import from_wall_clock, wall_clock
from rarefind.io.open import open_table

AMOUNTS = [f"{amount:,}" for amount in range(1_000, 9_000, 25)]
UNCLEAR_DATES = [f"{month:02}/{day:02}/2024" for month in range(1, 13) for day in range(1, 13)]
NEW_YORK = ZoneInfo("America/New_York")
MOMENTS = [datetime(2024, 1, 1, 9) + timedelta(days=day) for day in range(0, 360, 3)]


def trained_on(cells):
    return infer_columns(pl.DataFrame({"v": cells, "other": np.arange(len(cells)) % 2}))[0]


def read(cells, column):
    together = list(parse(pl.DataFrame({"v": cells}), [column])["v"])
    assert [parse_row({"v": cell}, [column])["v"][0] for cell in cells] == together
    return together


def read_parts(folder, columns, *parts):
    for number, part in enumerate(parts):
        pl.DataFrame(part).write_csv(folder / f"{number}.csv")
    table = open_table(folder, ["v"])
    values = [batch["v"] for piece in table.pieces() for batch, _ in piece.typed(columns)]
    return np.concatenate(values), table


def test_a_stray_decimal_comma_is_one_unreadable_cell(tmp_path):
    columns = [trained_on([*AMOUNTS, "12,50"]), Column("w", "number")]
    part = {"v": [*AMOUNTS, "12,50"], "w": ["2,5"] + ["3"] * len(AMOUNTS)}
    values, table = read_parts(tmp_path, columns, part)
    np.testing.assert_array_equal(values, [*range(1_000, 9_000, 25), np.nan])
    assert (table.unreadable, table.examples) == ({"v": 1}, {"v": "12,50"})


def test_a_stray_date_swaps_no_other_even_in_a_part_of_its_own(tmp_path):
    column = trained_on([*UNCLEAR_DATES, "04/13/2024"])
    values, table = read_parts(tmp_path, [column], {"v": ["13/04/2024", "01/02/2024"]}, {"v": UNCLEAR_DATES})
    np.testing.assert_array_equal(values[:2], [np.nan, datetime(2024, 1, 2, tzinfo=UTC).timestamp()])
    assert values[2:].tolist() == [datetime.strptime(f"{day}Z", "%m/%d/%Y%z").timestamp() for day in UNCLEAR_DATES]
    assert table.examples == {"v": "13/04/2024"}


@pytest.mark.parametrize(
    ("column", "first", "later", "value", "note"),
    [
        (Column("v", "number", thousands=","), "1.250", "12,50", 1250, "other-decimal-mark"),
        (Column("v", "date", day_first=False), "01/02/1970", "13/02/1970", 31 * 86_400, "day-first"),
    ],
)
def test_a_table_in_another_notation_is_read_in_it_from_its_first_part(tmp_path, column, first, later, value, note):
    values, table = read_parts(tmp_path, [column], {"v": [first] * 20}, {"v": [later] * 20})
    assert values[0] == value and table.rows == 40
    assert [found.code for found in table.notes] == ["parts", note]


def test_a_typed_number_is_never_read_as_text():
    column = trained_on(["1.250,5", "2,345", "7,25"])
    assert read([2.345], column) == read(["2.345e0"], column) == read(["2,345"], column) == [2.345]
    assert parse_row({"v": np.float32(2.125)}, [column])["v"] == [2.125]
    assert read(["2.345e0"] * 9 + ["1.250"], column)[-1] == 1250


def test_lengths_of_time_keep_trainings_unit():
    column = trained_on([f"{days} days" for days in range(2, 40)])
    assert read([timedelta(hours=36)], column) == read(["1 days 12:00:00"], column) == read(["1.5"], column) == [1.5]


PAIRS = [[True, False], ["True", "False"], [1, 0], [1.0, 0.0], ["1.0", "0.0"], ["t", "f"], ["Yes", "no"], ["Y", "N"]]


@pytest.mark.parametrize("trained", PAIRS)
def test_true_and_false_match_in_every_spelling(trained):
    column = trained_on(trained * 30)
    true, false = read(trained, column)
    assert true != false
    assert all(read(pair, column) == [true, false] for pair in PAIRS)


def test_letter_codes_are_no_booleans():
    assert read(list("tfn"), trained_on(list("tfn") * 30)) == list("tfn")


@pytest.mark.parametrize(
    ("trained", "zone"),
    [
        ([f"{moment:%Y-%m-%dT%H:%M:%S}+09:00" for moment in MOMENTS], "+09:00"),
        ([f"{moment:%d/%m/%Y %H:%M} -0330" for moment in MOMENTS], "-03:30"),
        ([moment.replace(tzinfo=NEW_YORK).isoformat() for moment in MOMENTS], "America/New_York"),
        ([f"{moment.replace(tzinfo=NEW_YORK):%Y-%m-%d %H:%M %Z}" for moment in MOMENTS], "America/New_York"),
        (pl.Series(MOMENTS).dt.replace_time_zone("Europe/Madrid"), "Europe/Madrid"),
        ([f"{moment}Z" for moment in MOMENTS], ""),
    ],
)
def test_times_without_a_zone_are_in_trainings(trained, zone):
    column = trained_on(trained)
    expected = parse(pl.DataFrame({"v": trained}), [column])["v"]
    assert column.zone == zone
    assert (wall_clock(np, expected, zone) % 86_400 == 9 * 3_600).all()
    for form in (MOMENTS[::20], [f"{moment:%d %b %Y %H:%M}" for moment in MOMENTS[::20]]):
        assert read(form, column) == expected[::20].tolist()


@given(st.integers(0, 4 * 10**9), st.sampled_from(["America/New_York", "Australia/Adelaide", "Asia/Tokyo"]))
def test_wall_clocks_agree_with_the_standard_library(seconds, zone):
    local = wall_clock(np, np.array([float(seconds)]), zone)
    assert local[0] == datetime.fromtimestamp(seconds, ZoneInfo(zone)).replace(tzinfo=UTC).timestamp()
    assert wall_clock(np, from_wall_clock(local, zone), zone) == local


@pytest.mark.parametrize(("first", "per_day"), [(45_292.375, 1), (1_704_099_600, 86_400)])
def test_dates_that_training_had_as_numbers_may_be_spelled_out(first, per_day):
    numbers = [first + per_day * day for day in range(0, 360, 3)]
    column = trained_on(numbers)
    assert read(MOMENTS[:3], column) == read([str(moment) for moment in MOMENTS[:3]], column) == numbers[:3]


@pytest.mark.parametrize("strays", [1, 20, 100])
@pytest.mark.parametrize(
    ("trained", "cells", "stray"),
    [
        (AMOUNTS, [f"{amount:,}" for amount in range(100, 2_400, 7)], "1.250"),
        (AMOUNTS, [f"{amount:,}" for amount in range(100, 2_400, 7)], "12,50"),
        (["1.25", "2.5"], [f"{amount / 1000:.3f}" for amount in range(1_000, 2_400, 7)], "999"),
        ([*UNCLEAR_DATES[:9], "04/13/2024"], UNCLEAR_DATES, "13/04/2024"),
    ],
)
def test_a_minority_of_strays_changes_no_other_cell(trained, cells, stray, strays):
    columns = [trained_on(trained), Column("w", "number")]
    clean, beside = (parse(pl.DataFrame({"v": v, "w": "3"}), columns)["v"] for v in (cells, cells + [stray] * strays))
    assert beside[:-strays].tolist() == clean.tolist()
    elsewhere = pl.DataFrame({"v": cells, "w": ["2,5"] * strays + ["3"] * (len(cells) - strays)})
    assert parse(elsewhere, columns)["v"].tolist() == clean.tolist()


@pytest.mark.parametrize("trained", [MOMENTS, [f"{moment}+09:00" for moment in MOMENTS]])
def test_dates_that_lost_their_time_of_day_get_a_note(tmp_path, trained):
    days = [moment.date() for moment in MOMENTS]
    for before, now, notes in [(trained, days, ["no-time-of-day"]), (trained, trained, []), (days, days, [])]:
        assert [note.code for note in read_parts(tmp_path, [trained_on(before)], {"v": now})[1].notes] == notes
