"""The time and memory of `train` and `predict` with history, on a simulated log.

Usage: python benchmarks/history.py [ROWS ...]
"""

import sys
import tempfile
from pathlib import Path

from streaming import measure

from rarefind.simulate import simulated_log

ROLES = ["--target", "label", "--time", "time", "--entity", "card", "--entity", "shop", "--label-delay", "7d"]


def commands(folder, rows):
    log, cut = simulated_log(rows), rows * 7 // 10
    log[:cut].write_parquet(folder / "old.parquet")
    log[cut:].write_parquet(folder / "new.parquet")
    del log
    old, new, model = folder / "old.parquet", folder / "new.parquet", folder / "model.rarefind"
    print(f"\n{rows:,} rows\n| command | seconds | peak MB |\n| --- | --: | --: |")
    measure("train", old, *ROLES, "--out", model)
    measure("predict", model, new, "--history", old, "--out", folder / "scores.parquet")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for rows in sys.argv[1:] or [1_750_000]:
            commands(Path(scratch), int(rows))
