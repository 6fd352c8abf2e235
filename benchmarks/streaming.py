"""Time and peak anonymous memory of each command on files larger than memory should have to be.

Usage: python benchmarks/streaming.py FILE.csv TARGET
       python benchmarks/streaming.py --texts Tweets.csv [ROWS]    (each text joins halves of two tweets of one class)

Memory is read from Linux's /proc.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl


def measure(*arguments):
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "rarefind", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) for line in status if line.startswith("RssAnon"))])
            time.sleep(0.05)
    failed = f" exit status {process.returncode}" if process.returncode else ""
    print(f"| {arguments[0]} | {time.perf_counter() - start:.0f} | {peak / 1024:,.0f} |{failed}", flush=True)


def many_texts(tweets, rows, path):
    table = pl.read_csv(tweets, columns=["text", "airline_sentiment"]).rename({"airline_sentiment": "label"})
    rng, parts = np.random.default_rng(0), []
    for alike in table.partition_by("label"):
        left, right = (alike[rng.integers(len(alike), size=rows * len(alike) // len(table))] for _ in range(2))
        parts.append(left.with_columns(text=left["text"].str.head(55) + right["text"].str.tail(55)))
    pl.concat(parts).sample(fraction=1, shuffle=True, seed=0).write_csv(path)


def main(folder):
    data, target = sys.argv[1:3]
    if data == "--texts":
        many_texts(target, int(sys.argv[3]) if sys.argv[3:] else 1_000_000, folder / "texts.csv")
        data, target = folder / "texts.csv", "label"
    model, page = folder / "model.rarefind", folder / "page.html"
    print("| command | seconds | peak MB |\n| --- | --: | --: |")
    measure("train", data, "--target", target, "--out", model)
    measure("predict", model, data, "--out", folder / "scores.parquet")
    measure("evaluate", model, data, "--report", page)
    measure("drift", model, data, "--report", page)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
