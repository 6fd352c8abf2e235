"""Simulated searches, with known labels answering for the person: do an audit's intervals cover the truth?

    python benchmarks/search.py coverage [--searches 40] [--data FILE --target COL --positive LABEL...]
    python benchmarks/search.py speed

Without --data, the pools are made up. Two thirds of the rows are the pool, and the rest are new rows.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import polars as pl

import rarefind
from rarefind.io.open import table_of
from rarefind.search.train import train
from rarefind.task import Task
from rarefind.training.job import Job

EXAMPLES, BATCH, AUDIT = 5, 20, 200
WORDS = np.array(
    [a + b + c + d for a in "bdfgklmnprst" for b in "aeiou" for c in "lmnrstv" for d in ("", "a", "er", "ing")]
)


def made_up_texts(rows, rng):
    """A rare text has a word or two from one of several topics, or for one in ten, none. Common texts have some too."""
    truth = rng.random(rows) < 0.04
    frequency = 1 / np.arange(10, len(WORDS) + 10)
    words = rng.choice(WORDS, (rows, 12), p=frequency / frequency.sum())
    topic = rng.geometric(0.4, (rows, 1)) % 8
    telling = rng.random((rows, 3)) < np.where(truth, 0.55, 0.003)[:, None]
    words[:, :3] = np.where(telling, WORDS[-1 - 37 * (4 * topic + rng.integers(4, size=(rows, 3)))], words[:, :3])
    return pl.DataFrame({"text": [" ".join(row) for row in rng.permuted(words, axis=1)]}), truth


def made_up_table(rows, rng):
    """Rare rows come from two regions, and a few from anywhere."""
    x = rng.normal(size=(rows, 6))
    logit = np.maximum(4 * (x[:, 0] + x[:, 1]) - 13, 5 * (x[:, 2] - np.abs(x[:, 3])) - 10)
    return pl.DataFrame(x, list("abcdef")), rng.random(rows) < 0.003 + 1 / (1 + np.exp(-logit))


def search(pool, truth, rng, rounds, later_rounds):
    labels = pl.DataFrame({"row": rng.choice(np.flatnonzero(truth), EXAMPLES, replace=False) + 1, "label": "yes"})
    for audit in [False] * rounds + [True] + [False] * later_rounds:
        batch = rarefind.suggest(pool, labels, count=AUDIT if audit else BATCH, audit=audit, seed=rng.integers(1 << 30))
        answers = pl.Series("label", np.where(truth[batch["row"].to_numpy() - 1], "yes", "no"))
        labels = pl.concat([labels, batch.select("row", answers, "search_round", "audit_chance")], how="diagonal")
    return labels


def one_search(rows, truth, rng):
    """Each figure's truth, estimate and interval."""
    new = np.arange(len(truth)) % 3 == 0
    pool = rows.filter(~new)
    labels = search(pool, truth[~new], rng, rng.integers(2, 13), rng.integers(3))
    model = train(table_of(pool), Job(Task("label", "yes"), label_table=table_of(labels))).model
    report, found = model.provenance.report, (labels["label"] == "yes").sum()
    [(typed, _)] = table_of(rows.rechunk()).typed(model.inputs)
    alerts = model.decision.rule(model.predict_proba(typed)) == model.decision.rare[0]
    yield "left to find", truth[~new].sum() - found, report.search.left, report.search.left_interval
    yield "share found", found / truth[~new].sum(), report.search.share_found, report.search.share_found_interval
    for name, among in (("the pool", ~new), ("new rows", new)):
        yield f"recall on {name}", alerts[among & truth].mean(), report.metrics.recall, report.intervals.recall
        if (among & alerts).any() and report.intervals.precision:
            precision = truth[among & alerts].mean()
            yield f"precision on {name}", precision, report.metrics.precision, report.intervals.precision


def coverage(args):
    if args.data:
        frame = pl.concat(rarefind.open_table(args.data).batches())
        truth = frame[args.target].cast(pl.String).is_in(args.positive).to_numpy()
        sets = [(frame.drop(args.target, *args.drop), truth)]
    else:
        sets = [make(6_000, np.random.default_rng(0)) for make in (made_up_texts, made_up_table)]
    records = [
        {"figure": name, "covered": interval.low <= truth <= interval.high, "truth": truth, "estimate": estimate}
        | vars(interval)
        for seed in range(args.searches)
        for name, truth, estimate, interval in one_search(*sets[seed % len(sets)], np.random.default_rng(seed))
    ]
    with pl.Config(float_precision=2):
        print(pl.DataFrame(records).group_by("figure", maintain_order=True).agg(pl.len(), pl.all().mean()))


def speed(_):
    """Whole processes, on 100,000 short texts."""
    pool, truth = made_up_texts(100_000, np.random.default_rng(0))
    pool.with_columns(id=pl.format("m{}", pl.int_range(pl.len()))).write_csv("pool.csv")
    rows = np.r_[np.flatnonzero(truth)[:150], np.flatnonzero(~truth)[:150]]
    pl.DataFrame({"row": rows + 1, "label": np.where(truth[rows], "yes", "no")}).write_csv("labels.csv")
    os.environ["XDG_CACHE_HOME"] = str(Path.cwd())  # Or the first round might be cached too.
    command = [sys.executable, "-m", "rarefind"]
    for name in ("first", "cached", "cached", "cached"):
        start, before = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([*command, "suggest", "pool.csv", "--out=batch.csv"], check=True, capture_output=True)
        print(f"{name} round: {time.perf_counter() - start:.2f} s, {sum(os.times()[2:4]) - before:.2f} CPU s")
    with subprocess.Popen([*command, "label", "pool.csv", "--port=0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            connection = HTTPConnection("127.0.0.1", int(re.search(r"1:(\d+)", server.stderr.readline())[1]))
            connection.request("GET", "/row")
            row, seconds = json.load(connection.getresponse())["row"], []
            for _ in range(100):
                body, start = json.dumps({"row": row, "answer": "yes" if truth[row - 1] else "no"}), time.perf_counter()
                connection.request("POST", "/answer", body, {"Content-Type": "application/json"})
                row = json.load(connection.getresponse())["row"]
                seconds.append(time.perf_counter() - start)
                time.sleep(0.1)
            print("a key: median {:.0f} ms, slowest {:.0f} ms".format(*1000 * np.quantile(seconds, [0.5, 1])))
        finally:
            server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["coverage", "speed"])
    parser.add_argument("--searches", type=int, default=40)
    parser.add_argument("--data", type=lambda name: Path(name).resolve())
    parser.add_argument("--target")
    parser.add_argument("--positive", nargs="+")
    parser.add_argument("--drop", nargs="+", default=[])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        {"coverage": coverage, "speed": speed}[args.study](args)


if __name__ == "__main__":
    main()
