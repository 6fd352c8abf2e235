"""A server with a million rows in its store, beside SQL window queries and LightGBM behind the same web stack.

    python benchmarks/live.py [--rows 1000000] [--seconds 10] [--model FILE]

The log is simulated. Both servers keep it in SQLite, with the same durability, and record each row and decision. The
peer takes the usual hand-made features from one indexed query per entity. Every request is a new row. All traffic
stays on loopback, and the clients share the machine with the server. CPU time is read from Linux's /proc. The exit
status is 1 if a target is missed.
"""

import argparse
import json
import os
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from serving import CLIENTS, body_of, load, require_success, serving

import rarefind
from rarefind.history.store import Store
from rarefind.io.open import open_table
from rarefind.model.file import load_model
from rarefind.model.model import Model
from rarefind.serve.rows import PostedRow
from rarefind.serve.scorer import RowScorer
from rarefind.simulate import simulated_log

DAY = 86_400
DELAY = 7 * DAY
ENTITIES = ("card", "shop")
WINDOWS = (DAY, 7 * DAY, 30 * DAY)
WARM_UP, TIMED, LOADED = 200, 3_000, 30_000  # requests, at most
PEER_ROWS, PEER_TREES = 20_000, 200
MOST_MS = 5
SPEED_UP = 2

AGGREGATES = ", ".join(
    f"count(*) FILTER (WHERE time >= :time - {window}), avg(amount) FILTER (WHERE time >= :time - {window}), "
    f"avg(fraud) FILTER (WHERE time BETWEEN :time - {window + DELAY} AND :time - {DELAY})"
    for window in WINDOWS
)
QUERIES = [
    f"SELECT :time - max(time), {AGGREGATES} FROM payments "
    f"WHERE {entity} = :{entity} AND time >= :time - {max(WINDOWS) + DELAY} AND time < :time"
    for entity in ENTITIES
]


class Figures(NamedTuple):
    median_ms: float
    p99_ms: float
    per_second: float
    cpu_ms: float


def peer_database(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
    return db


def peer_features(db: sqlite3.Connection, row: dict[str, Any]) -> list[Any]:
    own = [row["amount"], row["channel"] == "online", row["time"] % DAY]
    return own + [value for query in QUERIES for value in db.execute(query, row).fetchone()]


def prepare_peer(log: pl.DataFrame, path: Path) -> Any:
    """Fills its database, and gives its booster."""
    import lightgbm

    rows = log.with_columns(pl.col("time").dt.epoch("s"), fraud=pl.col("label") == "fraud")
    with closing(peer_database(path)) as db, db:
        db.execute("CREATE TABLE payments (id TEXT PRIMARY KEY, time, card, shop, amount, fraud)")
        db.execute("CREATE TABLE decisions (id TEXT PRIMARY KEY, cells, features, score)")
        stored = rows.select("payment_id", "time", *ENTITIES, "amount", "fraud")
        db.executemany("INSERT INTO payments VALUES (?, ?, ?, ?, ?, ?)", stored.iter_rows())
        for entity in ENTITIES:
            db.execute(f"CREATE INDEX by_{entity} ON payments ({entity}, time, amount, fraud)")
        sample = rows.sample(min(PEER_ROWS, len(rows)), seed=0)
        x = np.array([peer_features(db, row) for row in sample.iter_rows(named=True)], float)
    settings = {"objective": "binary", "num_leaves": 24, "lambda_l2": 10, "verbose": -1, "num_threads": 1}
    return lightgbm.train(settings, lightgbm.Dataset(x, sample["fraud"].to_numpy()), PEER_TREES)


class PeerScorer(RowScorer):
    def __init__(self, model: Model, path: Path, booster: Any) -> None:
        super().__init__(replace(model, scorer=replace(model.scorer, history=None)))  # It keeps its own.
        self.db, self.booster = peer_database(path), booster

    def read(self, rows: list[tuple[int, Any]]) -> list[PostedRow]:
        return [PostedRow(place, cells) for place, cells in rows]

    def probabilities(self, rows: list[PostedRow]) -> np.ndarray:
        [cells] = (row.cells for row in rows)
        row = cells | {"time": datetime.fromisoformat(cells["time"]).replace(tzinfo=UTC).timestamp()}
        with self.db:
            features = peer_features(self.db, row)
            [score] = self.booster.predict(np.array([features], float), num_threads=1)
            self.db.execute("INSERT OR IGNORE INTO payments VALUES (:payment_id, :time, :card, :shop, :amount, 0)", row)
            decision = row["payment_id"], json.dumps(cells), json.dumps(features), score
            self.db.execute("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?)", decision)
        return np.array([[score, 1 - score]])


def cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(
    model: Path, scorer: Callable[[Model], RowScorer], bodies: list[bytes], seconds: float, **options: Any
) -> Figures:
    """One client for the latency, and then many for the rate."""
    times: list[float] = []

    def answered(place: int, status: int, answer: bytes) -> None:
        require_success(place, status, answer)
        times.append(time.perf_counter())

    with serving(model, scorer, **options) as (port, process):
        load(port, bodies[:WARM_UP], seconds, require_success, clients=1, repeat=False)
        load(port, bodies[WARM_UP:][:TIMED], seconds, answered, clients=1, repeat=False)
        median, p99 = 1000 * np.quantile(np.diff(times), [0.5, 0.99])
        began, alone = cpu_seconds(process), len(times)
        rate = load(port, bodies[WARM_UP + TIMED :], seconds, answered, repeat=False)
        return Figures(median, p99, rate, 1000 * (cpu_seconds(process) - began) / (len(times) - alone))


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the store at the start")
    parser.add_argument("--seconds", type=float, default=10, help="at most, for each measurement")
    parser.add_argument("--model", type=Path, help="is trained, unless it exists")
    arguments = parser.parse_args()

    whole = simulated_log(arguments.rows + WARM_UP + TIMED + LOADED)
    log, new = whole.head(arguments.rows), whole.slice(arguments.rows).drop("label")
    bodies = [*map(body_of, new.with_columns(pl.col("time").dt.to_string("%FT%T")).to_dicts())]
    model, store = arguments.model or scratch / "cards.rarefind", scratch / "live.db"
    if not model.exists():
        roles = {"time": "time", "id": "payment_id", "entities": ENTITIES, "label_delay": "7d"}
        rarefind.Classifier(**roles).fit(log.drop("label"), log["label"]).save(model)
    plan = load_model(model).scorer.history
    log.write_parquet(scratch / "log.parquet")
    with Store(store, plan) as opened:
        seeded = opened.seed(open_table(scratch / "log.parquet"))
    peer = partial(PeerScorer, path=scratch / "peer.db", booster=prepare_peer(log, scratch / "peer.db"))

    ours = measure(model, RowScorer, bodies, arguments.seconds, store=store)
    theirs = measure(model, peer, bodies, arguments.seconds)
    print(f"{seeded:,} rows in the store, and {len(plan.names)} history columns.\n")
    print(f"| Server | One row, median | 99th percentile | Requests per second, {CLIENTS} clients | CPU for each |")
    print("|---|--:|--:|--:|--:|")
    for name, figures in (("rarefind", ours), ("SQL and LightGBM", theirs)):
        print("| {} | {:.2f} ms | {:.2f} ms | {:,.0f} | {:.2f} ms |".format(name, *figures))
    gain = ours.per_second / theirs.per_second
    targets = {
        f"The 99th percentile is {ours.p99_ms:.1f} ms": ours.p99_ms < MOST_MS,
        f"The server handles {gain:.1f}x the requests": gain >= SPEED_UP,
    }
    print("", *(f"{target}: {'met' if met else 'MISSED'}" for target, met in targets.items()), sep="\n")
    return int(not all(targets.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
