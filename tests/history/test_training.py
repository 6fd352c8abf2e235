"""Choosing history columns from a log, and wording them."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from history.logs import full_plan, history_of, random_log

from rarefind.columns.column import Column
from rarefind.errors import RarefindError
from rarefind.history.reasons import families, reason
from rarefind.history.spans import windows_for
from rarefind.io.open import table_of
from rarefind.notes import LANGUAGES
from rarefind.recipe import load_recipe
from rarefind.simulate import simulated_log
from rarefind.task import Task
from rarefind.training.history import repeating_ids
from rarefind.training.job import Job
from rarefind.training.prepare import prepare

TASK = Task("label", time="time", entities=("card", "shop"), label_delay="7d")
HOUR, DAY = 3_600, 86_400


@pytest.fixture(scope="module")
def log():
    return simulated_log(15_000)


def prepared(log, settings=(), history=None, **task):
    recipe = load_recipe().with_settings(dict(settings))
    return prepare(table_of(log), Job(replace(TASK, **task), recipe, history=history))[0]


@pytest.fixture(scope="module")
def data(log):
    return prepared(log)


def test_the_columns_that_carry_the_signal_are_found(data):
    assert {"past amount of card", "past label of shop"} <= set(families(data.history))
    assert data.history.id == "payment_id"
    assert "card" not in data.typed and "C0001" not in repr(data.history)


def test_training_sees_what_scoring_replays(log, data):
    replayed = history_of(data.history, log)[data.rows.position]
    for name in data.history.names:
        np.testing.assert_array_equal(data.typed[name], replayed[name])


def test_older_rows_give_history_to_the_first_rows_trained_on(log, data):
    names = {"history.columns": ["past.card.count_1d"]}
    whole, later = prepared(log, names), prepared(log[5_000:], names, table_of(log[:6_000]))
    np.testing.assert_array_equal(later.typed["past.card.count_1d"], whole.typed["past.card.count_1d"][5_000:])
    with pytest.raises(RarefindError, match="stops .* before"):
        prepared(log[5_000:], names, table_of(log[:2_000]))


@pytest.mark.parametrize("seed", range(3))
def test_labels_that_owe_nothing_to_history_keep_no_column(log, seed):
    assert prepared(log.with_columns(log["label"].shuffle(seed))).history.names == []


def test_the_latest_fifth_has_no_say(log, data):
    labels = pl.concat([log["label"][:12_000], log["label"][12_000:].shuffle(0)])
    assert prepared(log.with_columns(labels)).history.names == data.history.names


def test_labels_are_not_used_unless_it_is_known_when_they_come(log):
    data = prepared(log, label_delay=None)
    assert data.history.names and not data.history.uses_labels
    assert "history-no-labels" in [note.code for note in data.notes]


def test_common_labels_with_no_label_time_become_known_too(log):
    timed = log.with_columns(known=pl.when(pl.col("label") == "fraud").then(pl.col("time").dt.offset_by("3d")))
    data = prepared(timed, {"history.columns": ["past.shop.rate_30d"]}, label_delay=None, label_time="known")
    assert data.history.delay == 3 * DAY
    assert data.typed["past.shop.rate_30d"].mean() == pytest.approx((log["label"] == "fraud").mean(), abs=0.01)


def test_a_recipe_sets_windows_and_columns(log):
    settings = {"history.windows": ["36h"], "history.columns": ["past.shop.rate_36h"]}
    assert prepared(log, settings).history.features[0].window == 36 * HOUR
    for key, value, message in (
        ("columns", ["past.shop.rate_35h"], "Did you mean 'past.shop.rate_36h'"),
        ("windows", [], "at least one window"),
        ("windows", [5], "give a unit"),
    ):
        with pytest.raises(RarefindError, match=message):
            prepared(log, settings | {f"history.{key}": value})


def test_names_never_clash_with_the_users(log):
    awkward = log.rename({"channel": "Past.card.amount_ratio", "amount": "^a$", "card": "^c$", "payment_id": "*"})
    names = prepared(awkward, entities=("^c$", "shop")).history.names
    assert "past_.^c$.^a$_ratio" in names


def test_a_few_absurd_dates_do_not_set_the_windows(log, data):
    misdated = pl.concat(
        [log[:3].with_columns(pl.col("time").dt.offset_by("-100y"), payment_id=None), log], how="vertical_relaxed"
    )
    plan = prepared(misdated).history
    assert plan.horizon == data.history.horizon and plan.gap < DAY


@pytest.mark.parametrize(
    ("kind", "span", "tick", "windows"),
    [
        ("date", 120 * DAY, 1, [HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY]),
        ("date", 40 * DAY, DAY, [DAY, 7 * DAY]),
        ("number", 744, 1, [1, 4, 16, 64]),
    ],
)
def test_windows_follow_the_log(kind, span, tick, windows):
    assert windows_for(Column("t", kind), span, tick) == windows


def test_roles_that_cannot_be_entities_are_refused(log):
    with pytest.raises(RarefindError, match="'time' is the time"):
        prepared(log, entities=("time",))


def test_ids_that_come_back_are_named(log):
    rng = np.random.default_rng(0)
    numbers = {"terminal": rng.integers(900, size=log.height), "cents": (log["amount"] * 3).cast(int)}
    found = repeating_ids(prepared(log.with_columns(**numbers), entities=()))
    assert found == ["terminal", "card", "shop"]


def test_reasons_speak_the_users_terms():
    plan = full_plan([7 * DAY], clock=Column("t", "date"), horizon=90 * DAY)
    plan = replace(
        plan, features=[replace(feature, usual=float(feature.measure == "ratio")) for feature in plan.features]
    )
    by_name = {str(family): family for family in families(plan)}
    row = dict.fromkeys(plan.names, 0.0) | {"payer": "C7", "payee": 2924.0, "past.payee.rare_7d": 4.0}
    row |= {"past.payer.amount_ratio": 6.2}
    assert (
        reason(plan, by_name["past y of payee"], row) == "payee 2924: 4 rows with y = 1 in the last 7 days (usually 0)"
    )
    assert reason(plan, by_name["past amount of payer"], row) == "payer C7: amount is 6.2 times its usual"


def test_every_column_can_be_worded_in_every_language():
    cells = [Column("amount", "number"), Column("known", "date")]
    plan = full_plan([DAY, 7 * DAY], clock=Column("t", "date"), horizon=90 * DAY, cells=cells, dates=["known"])
    log = random_log(60, 40).with_columns(pl.from_epoch((pl.col("t", "known") * DAY + 1.7e9).cast(int)))
    rows = history_of(plan, log).hstack(log).to_dicts()[::6]
    for feature in plan.features:
        alone = replace(plan, features=[feature])
        [family] = families(alone)
        for text in (reason(alone, family, row).worded(lang) for row in rows for lang in LANGUAGES):
            assert "nan" not in text and "past." not in text
