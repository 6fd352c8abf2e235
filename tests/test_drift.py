import json
import pickle
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import rarefind
from rarefind.columns.column import Column
from rarefind.drift.check import check_drift
from rarefind.drift.profile import bin_counts, profile_of
from rarefind.io.open import table_of
from rarefind.parallel import mapping_with
from rarefind.simulate import simulated_payments

WEEK = 168


def orders(rows, first_hour=0, hours=4 * WEEK, seed=0):
    """An hour counter, a shop column that keeps bringing new values, and one column of noise."""
    rng = np.random.default_rng(seed)
    amount, channel = rng.lognormal(4, 1, rows), rng.choice(["web", "till", "phone"], rows, p=[0.6, 0.3, 0.1])
    shop = rng.zipf(1.15, rows)
    log_odds = -4.5 + 1.5 * (np.log(amount) - 4) + 2.5 * (channel == "phone") + 3 * (shop == 2)
    return pl.DataFrame(
        {
            "order_id": [f"O{seed}-{number}" for number in range(rows)],
            "hour": np.sort(rng.integers(first_hour, first_hour + hours, rows)),
            "amount": amount,
            "channel": channel,
            "shop": [f"shop{number}" for number in shop],
            "noise": rng.normal(size=rows),
            "bad": rng.random(rows) < 1 / (1 + np.exp(-log_odds)),
        }
    )


def later(rows, seed=1):
    return orders(rows, 4 * WEEK, WEEK, seed).drop("bad")


def fitted(frame):
    return rarefind.Classifier(folds=3, types={"hour": "number"}).fit(frame.drop("bad"), frame["bad"])


@pytest.fixture(scope="module")
def classifier():
    return fitted(orders(12_000))


def drift(classifier, frame, **options):
    return check_drift(classifier.model_, table_of(frame), **options)


@pytest.mark.parametrize("rows", [1, 10, 100, 2_000, 100_000])
def test_a_later_week_is_quiet_at_any_size(classifier, rows):
    for seed in range(1, 11 if rows < 100_000 else 2):
        found = drift(classifier, later(rows, seed))
        assert (found.drifted, found.moved, found.rows) == (False, [], rows)
        assert not any(shift.moved for shift in found.columns)
    assert found.skipped == {"hour": "a counter", "order_id": "an id"}


@pytest.mark.parametrize(
    "column, change, values",
    [
        ("amount", pl.col("amount") * 3, "> "),
        ("amount", pl.when(pl.int_range(pl.len()) % 5 > 0).then("amount"), "(blank)"),
        ("channel", pl.col("channel").replace("till", "kiosk"), "(new)"),
        ("channel", pl.col("channel").replace({"web": "till", "till": "web"}), "till"),
        ("shop", pl.col("shop") + "-b", "(new)"),
    ],
)
def test_a_change_is_named(classifier, column, change, values):
    found = drift(classifier, later(1_000).with_columns(change.alias(column)))
    [moved] = [shift for shift in found.columns if shift.moved]
    assert (found.drifted, found.moved[0], moved.column) == (True, column, column)
    assert moved.widest[0].startswith(values)
    assert moved.widest[2] > moved.widest[1]


def test_a_slight_change_is_quiet_however_sure_it_is(classifier):
    assert not drift(classifier, later(100_000).with_columns(pl.col("amount") * 1.05)).drifted


def test_a_column_that_the_model_hardly_uses_is_listed_but_not_counted(classifier):
    model = classifier.model_
    model = replace(model, reference=replace(model.reference, importance=model.reference.importance | {"noise": 0.001}))
    found = check_drift(model, table_of(later(2_000).with_columns(pl.col("noise") + 0.7)))
    assert [(shift.column, shift.relied_on) for shift in found.columns if shift.moved] == [("noise", False)]
    assert not found.drifted


def test_the_alert_rate_moves_even_when_the_column_is_ignored(classifier):
    found = drift(classifier, later(3_000).with_columns(pl.col("amount") * 10), ignore=["Amount"])
    assert set(found.moved) == {"scores", "alert_rate", "mean_score"}
    assert found.skipped["amount"] == "on request"
    with pytest.raises(rarefind.RarefindError, match="Did you mean 'amount'"):
        drift(classifier, later(10), ignore=["amont"])


def test_scores_that_move_only_with_a_shuffled_counter_get_a_note():
    frame = orders(4_000)
    frame = frame.with_columns(bad=pl.col("bad") | (pl.col("hour") > 3.6 * WEEK)).sample(
        fraction=1, shuffle=True, seed=0
    )
    found = drift(fitted(frame), later(2_000))
    assert (found.drifted, found.skipped["hour"]) == (False, "a counter")
    assert found.rates[0].after > 3 * found.rates[0].before
    assert "'hour' advanced" in found.notes[-1]


def test_dates_are_skipped_and_new_wording_is_found(payments_model):
    week = simulated_payments(3_000, seed=5).with_columns(pl.col("time") + timedelta(days=91))
    found = drift(payments_model, week)
    assert (found.drifted, found.skipped["time"]) == (False, "a date")
    translated = week.with_columns(pl.col("memo").str.replace_many({"for the": "por la", "monthly gym": "cuota del"}))
    moved = [shift for shift in drift(payments_model, translated).columns if shift.moved]
    assert {shift.column for shift in moved} == {"memo"}
    assert "words" in [shift.aspect for shift in moved]


def test_a_new_mix_of_many_classes_is_found():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=4_000)
    x = pl.DataFrame({"x": y + rng.normal(0, 0.3, 4_000)})
    model = rarefind.Classifier(folds=2).fit(x.head(2_000), y[:2_000])
    assert not drift(model, x.tail(2_000)).drifted
    assert "predictions" in drift(model, x.filter(y != 2)).moved


def test_parts_go_through_a_mapper_by_pickle_and_add_up(classifier, tmp_path):
    week = later(3_000)
    for number, part in enumerate([week.head(700), week.head(0), week.tail(2_300)]):
        part.write_parquet(tmp_path / f"{number}.parquet")

    def elsewhere(function, parts):
        for part in parts:
            copied, copied_part = pickle.loads(pickle.dumps((function, part)))
            yield pickle.loads(pickle.dumps(list(copied(copied_part))))

    whole = drift(classifier, week)
    with mapping_with(elsewhere):
        parted = classifier.drift(tmp_path)
    assert parted.columns == whole.columns
    assert [rate.after for rate in parted.rates] == pytest.approx([rate.after for rate in whole.rates])


def test_the_profile_follows_the_weights_and_spells_out_nothing_rare():
    rng = np.random.default_rng(0)
    y = np.arange(2_000) % 2
    typed = {
        "pay": rng.lognormal(8, 1, 2_000),
        "team": pl.Series(np.where(np.arange(2_000) < 6, "skunkworks", np.where(y, "rare", "usual"))),
        "note": pl.Series(["call mallory"] * 6 + ["all fine"] * 1_994),
    }
    columns = [Column("pay", "number"), Column("team", "category"), Column("note", "text")]
    profile = profile_of(columns, typed, y, np.where(y, 1.0, 9.0))
    assert profile == profile_of(columns, typed, y, np.where(y, 1.0, 9.0))
    pay, team, _, words = profile
    assert dict(zip(team.names, team.shares, strict=False)) == pytest.approx({"usual": 0.9, "rare": 0.1}, abs=0.03)
    assert words.names == ["all", "fine"]
    assert "skunkworks" not in repr(profile)
    assert len(pay.cuts) == 9
    assert all(cut % 10 == 0 for cut in pay.cuts)


def test_a_common_value_keeps_its_bin_in_either_float_width():
    fees = np.where(np.arange(1_000) % 2, 0.1, np.random.default_rng(0).random(1_000))
    typed = {"fee": fees.astype(np.float32).astype(float)}
    [fee] = profile_of([Column("fee", "number")], typed, np.zeros(1_000, int), np.ones(1_000))
    assert max(fee.shares) == 0.5
    assert bin_counts(fee, fees) / 1_000 == pytest.approx(fee.shares)


def test_the_command_sets_its_status_and_writes_a_page(classifier, cli):
    classifier.save("orders.rarefind")
    later(500).write_csv("quiet.csv")
    later(500).with_columns(pl.col("amount") * 100).write_csv("cents.csv")
    later(500).drop("amount").write_csv("narrow.csv")
    later(500).head(0).write_csv("empty.csv")

    quiet = cli("drift", "orders.rarefind", "quiet.csv")
    assert (quiet.status, "No drift" in quiet.out) == (0, True)
    moved = cli("drift", "orders.rarefind", "cents.csv", "--json")
    assert (moved.status, json.loads(moved.out)["moved"][0]) == (3, "amount")
    assert sorted(path.name for path in Path().glob("*.html")) == ["orders-drift-2.html", "orders-drift.html"]
    for arguments, cause in [
        (["narrow.csv"], "'amount'"),
        (["empty.csv"], "no rows"),
        (["quiet.csv", "--report", "quiet.csv"], "inputs"),
        (["quiet.csv", "--lang", "xx"], "language"),
    ]:
        failed = cli("drift", "orders.rarefind", *arguments)
        assert (failed.status, cause in failed.err) == (1, True)


@pytest.mark.parametrize("lang, verdict", [("en", "Drift:"), ("ja", "ドリフトあり")])
def test_the_page_names_what_moved_as_text(classifier, cli, browser, lang, verdict):
    classifier.save("orders.rarefind")
    later(500).with_columns(pl.col("amount") * 100).write_csv("<img src=x>.csv")
    assert cli("drift", "orders.rarefind", "<img src=x>.csv", "--report", "page.html", "--lang", lang).status == 3
    browser.get(Path("page.html").resolve().as_uri())
    assert browser.find_element("id", "verdict").text.startswith(verdict)
    assert any(finding.text.startswith("amount") for finding in browser.find_elements("css selector", ".check"))
    assert "<img src=x>.csv" in browser.find_element("tag name", "header").text
    assert not browser.find_elements("tag name", "img")
