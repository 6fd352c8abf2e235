"""History columns of a file: their values, and which rows count."""

import pickle
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from history.logs import LABEL_RULES, full_plan, history_of, logs, random_log
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from rarefind.columns.column import Column
from rarefind.errors import RarefindError
from rarefind.history import batch, spill, timeline
from rarefind.history.ids import row_id, row_ids
from rarefind.history.join import with_history
from rarefind.io.open import open_table, table_of
from rarefind.io.scan import scan
from rarefind.parallel import mapping_with
from rarefind.sampling.labelling import with_labels
from rarefind.task import Task


def by_definition(plan, feature, row, rows):
    """One value, the slow way."""
    now, window = row["t"], feature.window
    key = [row[name] for name in feature.key]
    past = [r for r in rows if r["t"] < now and [r[name] for name in feature.by] == key and None not in key]
    if feature.stream.of_labels:
        labels = []
        for r in past:
            known = r["known"] if plan.label_time and r["known"] is not None else r["t"] + plan.delay
            y = plan.blank if r["y"] is None else r["y"]
            if y >= 0 and known is not None and known - r["t"] <= plan.horizon:
                known = max(known, r["t"])
                known = known if key else np.ceil(known / plan.grain) * plan.grain
                if known <= now and (now - window < known or now - window == r["t"]):
                    labels.append(((known, known == r["t"]), y))
        latest = sorted({moment for moment, _ in labels})[-feature.last :]
        ys = [y for moment, y in labels if moment in latest]
        last_common = max((moment for moment, y in labels if not y), default=(-1,))
        return {
            "rare": sum(ys),
            "since_rare": min((now - moment[0] for moment, y in labels if y), default=window),
            "run": max((now - moment[0] for moment, _ in labels if moment > last_common), default=0),
        }.get(feature.measure, (sum(ys) + 2 * plan.base_rate) / (len(ys) + 2))
    past = [r for r in past if r["t"] >= now - window]
    ages = sorted({now - r["t"] for r in past})
    past = [r for r in past if now - r["t"] in ages[: feature.last or None]]
    levels = np.arcsinh([r["amount"] for r in past if r["amount"] is not None])
    usual = levels.mean() if len(levels) else np.nan
    level = np.nan if row["amount"] is None else np.arcsinh(row["amount"])
    match feature.measure:
        case "count":
            return len(past)
        case "since":
            return ages[feature.last - 1] if len(ages) >= feature.last else window
        case "age":
            return max(ages, default=0)
        case "mean":
            return np.sinh(usual)
        case "ratio":
            return np.float64(row["amount"]) / np.sinh(usual)
        case "change":
            return (
                np.sinh(np.rint(level * 4096) / 4096) - np.sinh(np.mean(np.rint(levels * 4096)) / 4096)
                if len(levels)
                else np.nan
            )
        case "z":
            return (level - usual) / np.sqrt(levels.var() + 0.01 + 0.25 / len(levels)) if len(levels) else np.nan
    return np.sinh(usual) / by_definition(plan, replace(feature, measure="mean", window=plan.horizon), row, rows)


@given(logs(), st.sampled_from(LABEL_RULES))
def test_every_column_is_what_its_definition_says(log, rule):
    plan, rows = full_plan(**rule), log.to_dicts()
    found = history_of(plan, log)
    for feature in plan.features:
        with np.errstate(all="ignore"):
            expected = np.array([by_definition(plan, feature, row, rows) for row in rows], float)
        expected[np.isinf(expected)] = np.nan
        np.testing.assert_allclose(found[feature.name], expected, 1e-2, 1e-3, err_msg=feature.name)


@given(logs(), st.integers(0, 40))
def test_later_rows_unripe_labels_and_file_order_change_nothing(log, now):
    plan, is_past = full_plan(), pl.col("t") <= now
    if (past := log.filter(is_past)).height:
        flipped = past.with_columns(y=pl.when(pl.col("t") > now - plan.delay).then(1 - pl.col("y")).otherwise("y"))
        expected = history_of(plan, log).filter(log["t"] <= now)
        assert_frame_equal(history_of(plan, flipped.reverse()).reverse(), expected, check_exact=True)


def test_with_no_rule_for_labels_none_is_used():
    assert not any(stream.of_labels for stream in full_plan(delay=None).streams)


@pytest.mark.parametrize("id", ["id", None])
def test_a_row_in_both_files_counts_once_with_its_label(id):
    plan, log = full_plan(id=id), random_log(200, 60)
    twins = pl.concat([log, log[120:125].with_columns(id=pl.col("id") + 1000)]).sort("t")  # equal, but two events
    late = twins["t"] >= 30
    expected = history_of(plan, twins).filter(late)
    assert_frame_equal(history_of(plan, twins.filter(late), twins.filter(pl.col("t") < 45)), expected)
    assert_frame_equal(history_of(plan, twins.filter(late).drop("y"), twins.cast(pl.String)), expected)


@pytest.mark.parametrize("unit", ["1s", "1m", "1h", "1d"])
@pytest.mark.parametrize("shorten", [pl.col("t").dt.truncate, pl.col("t").dt.round], ids=["cut", "rounded"])
def test_a_row_counts_once_and_never_sees_itself_though_one_file_has_a_coarser_time(unit, shorten):
    day = 86_400.0
    plan = full_plan([60 * day], clock=Column("t", "date"), horizon=90 * day, gap=9 * day, delay=0.0)
    milliseconds = pl.col("id").cast(int) * 200_012_345 + 1_767_300_000_678
    log = random_log(12, 9, people=1).with_columns(t=pl.from_epoch(milliseconds, "ms"), y=1)
    coarse = log.with_columns(shorten(unit))
    for rows, earlier in ((log, coarse), (log.drop("y"), coarse), (coarse.drop("y"), log)):
        found = history_of(plan, rows[6:], earlier[:10])
        assert found["past.payer.count_60d"].to_list() == list(range(6, 12))
        assert found["past.payer.rate"][:4].to_list() == pytest.approx([(n + 0.2) / (n + 2) for n in range(6, 10)])


def test_ids_that_start_again_in_each_file_name_different_rows():
    plan, log = full_plan(), random_log(200, 60)
    late = log["t"] >= 30
    renumbered = log.filter(late).drop("id").with_row_index("id")
    assert_frame_equal(history_of(plan, renumbered, log.filter(~late)), history_of(plan, log).filter(late))


def test_an_id_written_twice_counts_once():
    plan, log = full_plan(), random_log(50, 20)
    assert_frame_equal(history_of(plan, pl.concat([log, log]))[:50], history_of(plan, log))


def test_ids_keep_their_case_and_lose_their_notation():
    cells = ["aB3", "Ab3", " 12", "12.0", "007", "NULL", None]
    assert row_ids(pl.Series(cells)).to_list() == [*map(row_id, cells)] == ["aB3", "Ab3", "12", "12", "007", "", ""]
    assert row_ids(pl.Series([12.0, None])).to_list() == row_ids(pl.Series([12, None])).to_list() == [row_id(12.0), ""]


def test_entities_match_as_categories_do():
    log = random_log(3, 9).with_columns(t=np.arange(3.0), payer=pl.Series(["12", " 12", "12.0"]))
    assert history_of(full_plan(), log)["past.payer.count_8"].to_list() == [0, 1, 2]


def test_a_row_with_no_time_has_no_history_and_gives_none():
    plan, log = full_plan(), random_log(30, 10)
    found = history_of(plan, pl.concat([log[:1].with_columns(t=None), log], how="vertical_relaxed"))
    assert np.isnan(found.row(0)).all()
    assert_frame_equal(found[1:], history_of(plan, log))


def test_dates_give_the_usual_hour_and_leads():
    day, start = 86_400.0, datetime(2026, 1, 1, 9)
    cells = [Column("amount", "number"), Column("booked", "date")]
    plan = full_plan([day], clock=Column("t", "date"), cells=cells, dates=["booked"], horizon=30 * day)
    times = pl.Series([start + timedelta(days=n) for n in range(7)] + [start + timedelta(days=6.5)])
    found = history_of(plan, random_log(8, 9).with_columns(t=times, payer=pl.lit("a"), booked=start))
    np.testing.assert_allclose(found["past.payer.hour"][-2:], [6 / 8, -7 / 9], 1e-3)
    assert found["past.booked_lead"][-1] == 6.5 * day


def test_partitions_spilled_to_disk_and_other_machines_give_the_same(tmp_path, monkeypatch):
    plan, log = full_plan(), random_log(900, 200, people=30).sample(fraction=1, shuffle=True, seed=0)
    expected = history_of(plan, log)
    for number, part in enumerate(log.iter_slices(250)):
        part.write_csv(tmp_path / f"{number}.csv")
    monkeypatch.setattr(spill, "BYTES_IN_MEMORY", 100)
    monkeypatch.setattr(spill, "PARTITION_ROWS", 100)
    monkeypatch.setattr(batch, "PARTITION_ROWS", 30)
    monkeypatch.setattr(timeline, "FEW_POINTS", 0)
    monkeypatch.setattr(batch, "BLOCK_ROWS", 70)
    table = with_history(plan, open_table(tmp_path), None, cold=True)

    def typed(piece):
        return (columns.to_frame() for columns, _ in piece.typed(plan.columns))

    with mapping_with(lambda function, pieces: (function(pickle.loads(pickle.dumps(piece))) for piece in pieces)):
        assert_frame_equal(pl.concat(scan(table, typed)), expected, check_exact=True)
    assert table.rows == 900


def test_two_plans_share_a_table():
    first, second, log = full_plan(), full_plan(delay=9.0), random_log(60, 40)
    table = with_history(second, with_history(first, table_of(log), None, True), None, True, prefix="new ")
    both = pl.concat(table.batches())
    assert_frame_equal(both.select(first.names), history_of(first, log))
    assert both["new past.payer.rate"].equals(history_of(second, log)["past.payer.rate"])


def test_history_that_is_missing_is_never_read_as_zeros():
    plan, log = full_plan(), random_log(400, 100)
    new = log.filter(pl.col("t") >= 80)
    with pytest.raises(RarefindError, match="--history LOG.*--history none"):
        with_history(plan, table_of(new), None)
    for earlier, message in (
        (log.filter(pl.col("t") < 50), r"stops 31 steps before"),
        (new, "has no row before"),
        (log.drop("y"), "has no column 'y'"),
        (log.with_columns(y=pl.lit("fraud")), "none of the model's: 0, 1"),
        (log.drop("payee"), "has no column 'payee'"),
    ):
        with pytest.raises(RarefindError, match=message):
            history_of(plan, new, earlier)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log.with_columns(payer="#" + pl.col("payer")), "Hardly any value of 'payer'"),
        (lambda log: log.with_columns(payee=None), "'payee' is blank or unreadable in 100%"),
        (lambda log: log.with_columns(amount=None), "'amount' is blank"),
        (lambda log: log.with_columns(t=pl.when(pl.col("id") % 2 == 0).then("t")), "'t' is blank"),
        (lambda log: log.with_columns(pl.col("y").cast(pl.String).replace("1", "chargeback")), "none of the model's"),
        (lambda log: log.filter(~pl.col("t").is_between(55, 77)), "has no row in the 2. steps before"),
    ],
)
def test_a_history_that_does_not_fit_stops(spoil, message):
    plan, log = full_plan(horizon=80.0), random_log(1_000, 100, people=40)
    new, earlier = log.filter(pl.col("t") >= 80), log.filter(pl.col("t") < 80)
    history_of(plan, new, earlier)
    with pytest.raises(RarefindError, match=message):
        history_of(plan, new, spoil(earlier))


def test_of_two_copies_the_rare_label_wins():
    plan, log = full_plan(), random_log(200, 60)
    stale = log.with_columns(y=0)
    for rows, earlier in ((stale, log), (log, stale)):
        assert_frame_equal(history_of(plan, rows, earlier), history_of(plan, log))


def test_history_rows_that_a_labels_file_does_not_list_keep_their_own():
    log, listed = random_log(30, 9), pl.DataFrame({"id": [3], "y": ["1"]})
    table = with_labels(table_of(log), Task("y", id="id"), table_of(listed), is_history=True)
    assert pl.concat(table.batches())["y"].cast(int).to_list() == log["y"].clone().scatter(3, 1).to_list()


def test_short_history_and_missing_labels_are_noted():
    plan, log = full_plan(), random_log(400, 100)
    new = log.filter(pl.col("t") >= 80)

    def codes(rows, earlier):
        return [note.code for note in with_history(plan, table_of(rows), table_of(earlier)).notes]

    assert codes(new, log) == []
    assert codes(new, log.filter(pl.col("t") >= 75)) == ["history-short"]
    assert codes(new.drop("y"), log.filter(pl.col("t") < 80)) == ["history-unlabelled"]
    assert codes(new.drop("y"), log) == []
