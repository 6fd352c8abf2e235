"""Times rarefind beside its peers, each as a whole process, with peak memory and average precision (AP).

Usage: python benchmarks/speed.py [--paysim FOLDER] [--tweets Tweets.csv] [--only small paysim] [--repeats 1]
           [--beside LightGBM CatBoost TF-IDF] [--commands predict explain] [--limit 20]
           [--tensorflow PYTHON] [--plot docs/images/speed.svg]

--beside chooses the contenders beside the default, and --commands what is timed besides training. Both take `all`.
A peer is stopped after --limit seconds.
--tensorflow names a Python that has TensorFlow, for Keras as it is usually written. It needs an environment of its
own: where TensorFlow is installed, Keras on JAX starts more slowly too.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from workloads import workloads

import rarefind
from rarefind.metrics.scores import rare_ap

HERE = Path(__file__).resolve().parent
OURS = [sys.executable, "-m", "rarefind"]
PEER = ["-m", "peers.job"]
EXPLAINED_ROWS = 2_000
VARIANTS = ["rarefind, quick", "rarefind, Python"]
FOR_TABLES = ["LightGBM", "LightGBM, tuned", "CatBoost", "Keras, tuned", "Keras"]
FOR_TEXTS = ["TF-IDF", "fastText"]
COMMANDS = ["predict", "predict, Python", "explain", "evaluate", "compare"]
# A small go-between reads the usage, since a child's peak starts at its parent's.
MEASURE = """
import resource, subprocess, sys
try:
    subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL, timeout=float(sys.argv[1]) or None)
except subprocess.TimeoutExpired:
    pass
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    stopped: bool

    def __str__(self):
        return f"{'over ' * self.stopped}{self.seconds:.2f} | {self.megabytes:,.0f}"


def timed(command, repeats=1, limit=0, **environment):
    """The median run. One that reaches the limit is stopped, and not repeated."""
    costs = []
    while len(costs) < repeats and not any(cost.stopped for cost in costs):
        start = perf_counter()
        whole = [sys.executable, "-S", "-c", MEASURE, *map(str, [limit, *command])]
        done = subprocess.run(whole, cwd=HERE, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        seconds = perf_counter() - start
        costs.append(Cost(seconds, *map(float, done.stdout.split()), 0 < limit <= seconds))
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def average_precision(work, probabilities):
    y = np.unique(pl.read_csv(work.test)[work.target].to_numpy(), return_inverse=True)[1]
    common = np.bincount(y).argmax()
    weight = np.where(y == common, work.common_weight, 1.0)
    return rare_ap(y, probabilities, weight, [k for k in range(y.max() + 1) if k != common])


def training(work, folder, args):
    model, scores = folder / "model.rarefind", folder / "scores.npy"
    train = [*OURS, "train", work.train, "--target", work.target, "--out", model]

    def ours(*options, repeats=args.repeats, **environment):
        cost = timed([*train, *options], repeats, **environment)
        return cost, average_precision(work, rarefind.load(model).predict_proba(pl.read_csv(work.test)))

    head = pl.read_csv(work.test, n_rows=100)
    peers = FOR_TEXTS if work.texts else FOR_TABLES
    if head[work.target].n_unique() > 2 or not any(dtype.is_float() for dtype in head.dtypes):
        peers = [name for name in peers if not name.startswith("Keras")]  # The classic network is for these alone.
    with tempfile.TemporaryDirectory() as cache:
        yield "rarefind, cold cache", *ours(repeats=1, XDG_CACHE_HOME=cache)
        if "rarefind, quick" in args.beside:
            timed([*train, "--effort", "quick"], XDG_CACHE_HOME=cache)
            yield "rarefind, quick", *ours("--effort", "quick", XDG_CACHE_HOME=cache)
        yield "rarefind", *ours(XDG_CACHE_HOME=cache)
        for name in ["rarefind, Python", *peers]:
            python, backend = (args.tensorflow, "tensorflow") if name == "Keras" else (sys.executable, "jax")
            if name not in args.beside or not python:
                continue
            job = [python, *PEER, "train", name, work.train, work.test, work.target, scores, *work.texts]
            run = partial(timed, job, limit=args.limit, KERAS_BACKEND=backend, XDG_CACHE_HOME=cache)
            if (cost := run()).seconds < 5 and args.repeats > 1:
                cost = run(args.repeats)
            yield name, cost, np.nan if cost.stopped else average_precision(work, np.load(scores))


def using(work, folder, args):
    """The other commands, on the training file and the default model that `training` left."""
    model, trees, few, out = (folder / name for name in ("model.rarefind", "trees.txt", "few.csv", "out.parquet"))
    (head := pl.read_csv(work.test, n_rows=EXPLAINED_ROWS)).write_csv(few)
    in_python = "import sys, polars, rarefind; rarefind.load(sys.argv[1]).predict_proba(polars.read_csv(sys.argv[2]))"
    page, two_recipes = ["--report", folder / "page.html"], ["--vary", "dropout=0.1,0.3", "--seeds", 1]
    commands = {
        "predict": [*OURS, "predict", model, work.train, "--out", out],
        "predict, Python": [sys.executable, "-c", in_python, model, work.train],
        "explain": [*OURS, "predict", model, few, "--explain", "--out", out],
        "evaluate": [*OURS, "evaluate", model, work.train, *page],
        "compare": [*OURS, "compare", work.train, "--target", work.target, *two_recipes, *page],
    }
    costs = {name: timed(commands[name], args.repeats) for name in args.commands}
    shared = {name: rows for name, rows in {"predict": work.train, "explain": few}.items() if name in costs}
    if shared and "LightGBM" in args.beside and not work.texts and head[work.target].n_unique() == 2:
        timed([sys.executable, *PEER, "save", work.train, work.target, trees])
        for name, rows in shared.items():
            costs[f"LightGBM {name}"] = timed([sys.executable, *PEER, name, trees, rows, out], args.repeats, args.limit)
    return costs


def plot(results, path):
    import matplotlib
    from matplotlib.figure import Figure

    lines = -(-len(results) // 3)
    figure = Figure(figsize=(10, 0.5 + 2.5 * lines), layout="constrained")
    names = list(dict.fromkeys(name for rows in results.values() for name, *_ in rows))
    marks = {}
    for axes, (title, rows) in zip(figure.subplots(lines, 3).ravel(), results.items(), strict=False):
        for name, cost, ap in rows:
            style = {"marker": "o" if name.startswith("rarefind") else "^", "color": f"C{names.index(name) % 10}"}
            marks[name] = axes.scatter(cost.seconds, ap, **style)
        axes.set(title=title, xscale="log", xlim=(0.5, 200), xlabel="seconds, whole process", ylabel="AP")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=6, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--paysim", "--tweets", "--plot"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--tensorflow")
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--limit", type=float, default=20)
    choices = {"beside": [*VARIANTS, *FOR_TABLES, *FOR_TEXTS], "commands": COMMANDS}
    for name, default in {"beside": ["LightGBM", "CatBoost", "TF-IDF"], "commands": ["predict"]}.items():
        parser.add_argument(f"--{name}", nargs="*", choices=[*choices[name], "all"], default=default)
    args = parser.parse_args()
    vars(args).update({name: every for name, every in choices.items() if "all" in vars(args)[name]})
    for package in (Path(rarefind.__file__).parent, HERE / "peers"):
        compileall.compile_dir(package, quiet=1)

    results, uses = {}, {}
    print("| data | trained by | seconds | peak MB | CPU seconds | AP |\n| --- | --- | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        for work in workloads(Path(folder), args.paysim, args.tweets, lambda name: name.startswith(tuple(args.only))):
            results[work.name] = []
            for name, cost, ap in training(work, Path(folder), args):
                title, figure = "" if results[work.name] else work.name, "" if cost.stopped else f"{ap:.3f}"
                print(f"| {title} | {name} | {cost} | {cost.cpu_seconds:.1f} | {figure} |", flush=True)
                results[work.name].append((name, cost, ap))
            uses[work.name] = using(work, Path(folder), args)
    commands = list(dict.fromkeys(command for costs in uses.values() for command in costs))
    print(f"\n| seconds (peak MB) | {' | '.join(commands)} |\n| --- |{' --: |' * len(commands)}")
    for name, costs in uses.items():
        cells = map(costs.get, commands)
        shown = (f"{'over ' * c.stopped}{c.seconds:.2f} ({c.megabytes:,.0f}) |" if c else "|" for c in cells)
        print(f"| {name.split(':')[0]} |", *shown)
    helps, bare = timed([*OURS, "--help"], 9), timed([sys.executable, "-c", "import typer"], 9)
    print(f"\n`rarefind --help` takes {helps.seconds:.3f} s, and a bare `import typer` {bare.seconds:.3f} s.")
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
