"""The live store gives a file's values, and loses nothing."""

import pickle
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from history.logs import LABEL_RULES, full_plan, history_of, label, logs, random_log, record
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.columns.batch import Batch
from rarefind.columns.parsing import parse_row
from rarefind.errors import RarefindError
from rarefind.history import live
from rarefind.history import store as store_module
from rarefind.history.database import is_store
from rarefind.history.decisions import read_decisions
from rarefind.history.store import Store
from rarefind.io.open import table_of

PLAN = full_plan()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "live.db"


def replayed(store, plan, log):
    values = []
    for row in log.iter_rows(named=True):
        values.append(record(store, plan, row))
        label(store, row)
    return np.array(values)


@settings(max_examples=25)
@given(logs(), st.sampled_from(LABEL_RULES), st.sampled_from([0, 3, 100]), st.integers(0, 10))
def test_replaying_a_log_gives_the_files_values(tmp_path_factory, log, rule, busy_rows, seeded):
    plan, seeded = full_plan(**rule, gap=40.0), min(seeded, log.height - 1)
    log = log.sort("t").with_columns(pl.col("known").fill_null(7.0))
    with pytest.MonkeyPatch.context() as patch, Store(tmp_path_factory.mktemp("store") / "db", plan) as store:
        patch.setattr(live, "BUSY_ROWS", busy_rows)
        if seeded:
            assert store.seed(table_of(log[:seeded])) == seeded
        np.testing.assert_array_equal(replayed(store, plan, log[seeded:]), history_of(plan, log)[seeded:])


@pytest.mark.parametrize("rule", LABEL_RULES)
def test_a_late_row_sees_what_came_before_it_and_later_rows_see_it(path, monkeypatch, rule):
    monkeypatch.setattr(live, "BUSY_ROWS", 4)
    plan, log = full_plan(**rule), random_log(90, 40, people=3).sample(fraction=1, shuffle=True, seed=1)
    with Store(path, plan) as store:
        for row in log[::4].iter_rows(named=True):  # Labels before their rows, and wrong at first.
            label(store, row | {"y": 1 - row["y"], "known": 5.0})
        values = replayed(store, plan, log)
    for count in (20, 55, 90):
        np.testing.assert_array_equal(values[count - 1], history_of(plan, log[:count]).row(-1))


@pytest.mark.parametrize("busy_rows", [0, 25, 1000])
def test_rows_recorded_together_get_the_files_values(path, monkeypatch, busy_rows):
    monkeypatch.setattr(live, "BUSY_ROWS", busy_rows)
    monkeypatch.setattr(live, "MOST_POINTS_TO_COPY", 20)
    plan, log, values = full_plan(delay=9.0), random_log(300, 150, people=8), []
    with Store(path, plan) as store:
        store.seed(table_of(log[:200]))
        for lot in log[200:].iter_slices(10):
            rows = [*lot.reverse().to_dicts(), lot.row(0, named=True)]  # out of order, and with a retry
            found = store.record([str(row["id"]) for row in rows], [parse_row(row, plan.sources) for row in rows])
            values += [np.concatenate(list(each.values())) for each in found[-2::-1]]
            for row in rows:
                label(store, row)
    np.testing.assert_array_equal(values, history_of(plan, log)[200:])


def test_a_blank_entity_matches_nothing_however_many_rows_have_it(path):
    log = random_log(60, 30).with_columns(payee=pl.when(pl.col("id") % 5 == 0).then("payee"))
    with Store(path, PLAN) as store:
        store.seed(table_of(log[:45]))
        np.testing.assert_array_equal(replayed(store, PLAN, log[45:]), history_of(PLAN, log)[45:])


def test_a_retry_counts_once_and_gives_the_same_values(path):
    log = random_log(40, 30)
    row = log.row(30, named=True)
    with Store(path, PLAN) as store:
        first = record(store, PLAN, row)
        replayed(store, PLAN, log[:30])
        np.testing.assert_array_equal(record(store, PLAN, row), first)
        np.testing.assert_array_equal(replayed(store, PLAN, log[30:])[1:], history_of(PLAN, log)[31:])
        with pytest.raises(RarefindError, match="already names a row"):
            record(store, PLAN, row | {"amount": 1.0})
        with pytest.raises(RarefindError, match="needs its time"):
            record(store, PLAN, row | {"id": "new", "t": None})
        assert store.label("30", "1") and not store.label("unknown", "1")
        assert store.seed(table_of(log)) == 0


def test_a_seed_that_a_file_would_refuse_is_refused(path):
    log = random_log(200, 60)
    early, late = log.filter(pl.col("t") < 30), log.filter(pl.col("t") >= 30)
    with Store(path, PLAN) as store:
        for cells, message in (({"y": 7}, "none of the model's"), ({"t": None}, "no row with a time")):
            with pytest.raises(RarefindError, match=message):
                store.seed(table_of(early.with_columns(**cells)))
        store.seed(table_of(early))
    with Store(path, PLAN) as store:
        with pytest.raises(RarefindError, match="stops at 29, 30 steps before this row"):
            record(store, PLAN, late.row(-1, named=True))
        np.testing.assert_array_equal(replayed(store, PLAN, late), history_of(PLAN, log)[early.height :])
        record(store, PLAN, late.row(-1, named=True) | {"id": "after a holiday", "t": 99.0})


def test_an_undone_transaction_leaves_no_trace(path, monkeypatch):
    monkeypatch.setattr(live, "BUSY_ROWS", 5)
    log = random_log(60, 30, people=3)
    with Store(path, PLAN) as store:
        replayed(store, PLAN, log[:10])
        with suppress(KeyError), store.transaction():
            replayed(store, PLAN, log.with_columns(id=pl.col("id") + 100))
            store.label("3", str(1 - log["y"][3]))
            raise KeyError
        np.testing.assert_array_equal(replayed(store, PLAN, log[10:]), history_of(PLAN, log)[10:])


@pytest.mark.parametrize("rule", [LABEL_RULES[0], LABEL_RULES[-1]])
def test_pruning_changes_no_value(path, monkeypatch, rule):
    monkeypatch.setattr(store_module, "WRITES_PER_PRUNING", 20)
    monkeypatch.setattr(live, "RECENT_ROWS", 9)
    monkeypatch.setattr(live, "BUSY_ROWS", 10)
    plan, log = full_plan(**rule), random_log(250, 250, people=3)
    with Store(path, plan) as store:
        values = [replayed(store, plan, log[:150])]
        record(store, plan, log.row(0, named=True) | {"id": "misdated", "t": 1e9})
    with Store(path, plan) as store:
        values.append(replayed(store, plan, log[150:]))
        with pytest.raises(RarefindError, match="too late"):
            record(store, plan, log.row(0, named=True))
    np.testing.assert_array_equal(np.vstack(values), history_of(plan, log))
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM events").fetchone()[0] < 100
    with pytest.raises(RarefindError, match="looks further back"):
        Store(path, full_plan(**rule, horizon=200.0))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_nothing_acknowledged_is_lost_when_the_process_is_killed(path):
    log = random_log(40, 30)
    script = (
        "import os, pickle, sys\n"
        "from rarefind.history.store import Store\n"
        "from rarefind.columns.parsing import parse_row\n"
        "path, plan, rows = pickle.load(sys.stdin.buffer)\n"
        "store = Store(path, plan)\n"
        "for row in rows:\n"
        "    store.record([str(row['id'])], [parse_row(row, plan.sources)])\n"
        "    store.label(str(row['id']), str(row['y']))\n"
        "os.kill(os.getpid(), 9)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps((path, PLAN, log[:30].to_dicts())))
    assert done.returncode == -signal.SIGKILL
    with Store(path, PLAN) as store:
        np.testing.assert_array_equal(replayed(store, PLAN, log[30:]), history_of(PLAN, log)[30:])


def test_a_retrained_model_can_use_the_store(path):
    log, retrained = random_log(60, 30), full_plan([5.0], delay=1.0)
    with Store(path, replace(PLAN, features=PLAN.features[:1])) as store:
        replayed(store, PLAN, log[:40])
    with Store(path, retrained) as store:
        np.testing.assert_array_equal(replayed(store, retrained, log[35:]), history_of(retrained, log)[35:])


def test_a_store_of_format_1_still_works(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(Path(__file__).with_name("store_format_1.sql").read_text())
    assert pl.concat(read_decisions(path, "y").batches(["amount", "decision.p_1"])).rows() == [("1.5", 0.25)]
    log = random_log(12, 10, people=2)
    with Store(path, PLAN) as store:
        np.testing.assert_array_equal(replayed(store, PLAN, log[8:]), history_of(PLAN, log)[8:])


def test_stores_that_cannot_be_used_are_refused(path, tmp_path):
    with Store(path, PLAN), pytest.raises(RarefindError, match="Another server"):
        Store(path, PLAN)
    for plan in (None, replace(PLAN, keys=["payer"])):
        with pytest.raises(RarefindError, match="made for a model whose history differs"):
            Store(path, plan)
    for pragma, message in (("user_version = 2", "has format 2"), ("application_id = 0", "not a rarefind store")):
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"PRAGMA {pragma}")
        with pytest.raises(RarefindError, match=message):
            Store(path, PLAN)
    (text := tmp_path / "log.csv").write_text("a,b\n" * 100)
    for unusable in (text, tmp_path / "no folder" / "db"):
        with pytest.raises(RarefindError, match="Cannot use the store"):
            Store(unusable, PLAN)
    assert text.read_text() == "a,b\n" * 100 and not is_store(text)


def test_decisions_are_read_back_with_their_labels_until_they_expire(path, monkeypatch):
    with Store(path, None) as store:
        for id, model, amount in (("a", "old", 1.5), ("a", "old", 9), ("b", "old", None), ("c", "new", 7)):
            store.decide(id, model, {"amount": amount}, Batch(count=np.array([np.nan])), {"0": 0.75, "1": 0.25}, 0)
        assert store.label("a", "1") and is_store(path)
        found = pl.concat(read_decisions(path, "y").batches())
    assert found.select("decision.id", "amount", "y", "decision.p_1").rows() == [
        ("a", "1.5", "1", 0.25),
        ("b", None, None, 0.25),
        ("c", "7", None, 0.25),
    ]
    assert found["count"].is_nan().all()
    later = time.time() + 91 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    Store(path, None).close()
    with pytest.raises(RarefindError, match="has no decisions"):
        read_decisions(path, "y")
