"""What history costs: each command on a simulated log of some size, and one live row beside a store of a million.

Usage: python benchmarks/history.py [ROWS ...]
       python benchmarks/history.py --live
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from streaming import measure

from rarefind.columns.parsing import parse_row
from rarefind.history.store import Store
from rarefind.io.open import table_of
from rarefind.simulate import simulated_log
from rarefind.task import Task
from rarefind.training.job import Job
from rarefind.training.prepare import prepare

ROLES = ["--target", "label", "--time", "time", "--entity", "card", "--entity", "shop", "--label-delay", "7d"]
STORED_ROWS, LIVE_ROWS = 1_000_000, 5_000


def commands(folder, rows):
    log, cut = simulated_log(rows), rows * 7 // 10
    log[:cut].write_parquet(folder / "old.parquet")
    log[cut:].write_parquet(folder / "new.parquet")
    del log
    old, new, model = folder / "old.parquet", folder / "new.parquet", folder / "model.rarefind"
    print(f"\n{rows:,} rows\n| command | seconds | peak MB |\n| --- | --: | --: |")
    measure("train", old, *ROLES, "--out", model)
    measure("predict", model, new, "--history", old, "--out", folder / "scores.parquet")


def live(folder):
    log = simulated_log(STORED_ROWS + LIVE_ROWS)
    stored, task = table_of(log[:STORED_ROWS]), Task("label", time="time", entities=("card", "shop"), label_delay="7d")
    plan, seconds = prepare(stored, Job(task))[0].history, []
    with Store(folder / "live.db", plan) as store:
        store.seed(stored)
        for row in log[STORED_ROWS:].cast({"time": pl.String}).iter_rows(named=True):
            start = time.perf_counter()
            store.record(row["payment_id"], parse_row(row, plan.sources))
            seconds.append(time.perf_counter() - start)
    median, slowest = np.quantile(seconds, (0.5, 0.99)) * 1000
    print(f"{len(plan.names)} columns, read and recorded in {median:.2f} ms; {slowest:.2f} ms at the 99th percentile")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:] == ["--live"]:
            live(Path(scratch))
        else:
            for rows in sys.argv[1:] or [1_750_000]:
                commands(Path(scratch), int(rows))
