"""History, evaluation, drift, tags and the search through each interface, on small and large simulated inputs.

Usage: python benchmarks/interfaces.py [ROWS ...]

The log has ROWS rows, and the texts are a tenth as many. A command is a whole process, and a Python call starts from
frames in memory. An HTTP figure is a median over one loopback connection.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from search import WORDS, made_up_texts
from speed import OURS, timed

import rarefind

ROLES = {"entities": ["card", "shop"], "label_delay": "7d"}
SINGLE_ROWS, BATCH_ROWS = 200, 500
ANY_VERDICT = ["sh", "-c", '"$@" || [ $? = 3 ]', "sh"]  # 3 is drift, and no failure.


def seconds(call, *arguments, **options):
    start = perf_counter()
    call(*arguments, **options)
    return perf_counter() - start


def both(name, line, call):
    """`timed` runs in another folder, so each of our files gets its full path."""
    cost = timed([*ANY_VERDICT, *OURS, *(Path(word).resolve() if "." in word else word for word in line.split())])
    print(f"| {name} | {cost} | {seconds(call):.2f} |", flush=True)


@contextmanager
def server(line):
    """A function that posts JSON to it, and gives the answer."""
    start = perf_counter()
    with subprocess.Popen([*OURS, *line.split(), "--port=0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(int(found[1]) for said in process.stderr if (found := re.search(r"0\.1:(\d+)", said)))
            print(f"| `{line.split()[0]} {line.split()[1]}`, until it listens | {perf_counter() - start:.2f} | | |")
            with closing(HTTPConnection("127.0.0.1", port)) as connection:

                def post(path, body):
                    connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
                    if (response := connection.getresponse()).status != 200:
                        sys.exit(response.read())
                    return json.load(response)

                yield post
        finally:
            process.terminate()


def over_http(name, times):
    print(f"| {name}: {1000 * np.median(times):.1f} ms over HTTP | | | |", flush=True)


def posting(post, path, frame):
    rows = json.loads(frame[: SINGLE_ROWS + 3 * BATCH_ROWS].write_json())
    over_http(f"`{path}`, one row", [seconds(post, path, {"rows": [row]}) for row in rows[:SINGLE_ROWS]])
    batches = (rows[start : start + BATCH_ROWS] for start in range(SINGLE_ROWS, len(rows) - BATCH_ROWS + 1, BATCH_ROWS))
    over_http(f"`{path}`, {BATCH_ROWS} rows", [seconds(post, path, {"rows": batch}) for batch in batches])


def history(rows):
    whole = rarefind.simulated_log(rows)
    log, new = whole[: rows * 7 // 10], whole[rows * 7 // 10 :]
    log.write_csv("log.csv")
    new.write_csv("new.csv")
    model, given = rarefind.Classifier(**ROLES), "log.rarefind new.csv --history log.csv"
    train = "train log.csv --target label --entity card --entity shop --label-delay 7d --out log.rarefind"
    both("train with history", train, lambda: model.fit(log, "label"))
    both("predict", f"predict {given} --out out.parquet", lambda: model.predict_proba(new, history=log))
    queue = f"predict {given} --top 20 --per day --explain --out out.parquet"
    both("a queue with reasons", queue, lambda: model.queue(new, 20, per="day", explain=True, history=log))
    both("features", f"features {given} --out out.parquet", lambda: model.features(new, history=log))
    evaluate = f"evaluate {given} --by time:week --out out.html"
    both("evaluate by week", evaluate, lambda: model.evaluate(new, by="time:week", history=log))
    both("drift", f"drift {given} --out out.html", lambda: model.drift(new, history=log))
    backtest = "backtest log.csv --like log.rarefind --every 30d --out out.html"
    both("backtest", backtest, lambda: rarefind.backtest(log, like=model, every="30d"))
    with server("serve log.rarefind --store live.db --history log.csv") as post:
        posting(post, "/predict", new.drop("label"))
        posting(post, "/labels", new.select("payment_id", "label"))


def texts(rows):
    pool, truth = made_up_texts(rows, np.random.default_rng(0))
    tagged = pool.with_columns(tags=pl.col("text").str.split(" ").list.filter(pl.element().is_in(WORDS[:20])))
    tagged.write_parquet("tagged.parquet")
    model, given = rarefind.Classifier(), "tags.rarefind tagged.parquet"
    both("train 20 tags", "train tagged.parquet --target tags --out tags.rarefind", lambda: model.fit(tagged, "tags"))
    both("predict tags", f"predict {given} --out out.parquet", lambda: model.predict(pool))
    both("evaluate tags", f"evaluate {given} --out out.html", lambda: model.evaluate(tagged))
    with server("serve tags.rarefind") as post:
        posting(post, "/predict", pool)

    labels = pl.DataFrame({"row": np.flatnonzero(truth)[:5] + 1, "label": "yes"})
    labels.write_csv("labels.csv")
    pool.write_csv("pool.csv")
    for name in ("suggest, first round", "suggest, later round"):
        both(name, "suggest pool.csv --labels labels.csv --out batch.csv", lambda: rarefind.suggest(pool, labels))
    with server("label pool.csv") as post:
        view, times = post("/undo", {}), []
        for _ in range(50):
            start = perf_counter()
            view = post("/answer", {"row": view["row"], "answer": "yes" if truth[view["row"] - 1] else "no"})
            times.append(perf_counter() - start)
        over_http("a key on the page", times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache  # Or a first round might be cached.
        for size in map(int, sys.argv[1:] or [10_000, 300_000]):
            print(f"\n| {size:,} rows | command, seconds | peak MB | Python, seconds |\n| --- | --: | --: | --: |")
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                history(size)
                texts(size // 10)
