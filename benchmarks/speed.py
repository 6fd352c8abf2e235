"""Times rarefind beside its peers, each as a whole process, with peak memory and average precision (AP).

Usage: python benchmarks/speed.py [--paysim FOLDER] [--tweets Tweets.csv] [--only small paysim] [--repeats 1]
           [--tensorflow PYTHON] [--plot docs/images/speed.svg]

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


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} | {self.megabytes:,.0f}"


def timed(command, repeats=1, **environment):
    """The median run. The peak is read by a small go-between, since a child's own starts at its parent's."""
    peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL)"
    peak += "; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    costs = []
    for _ in range(repeats):
        start = perf_counter()
        whole = [sys.executable, "-S", "-c", peak, *map(str, command)]
        done = subprocess.run(whole, cwd=HERE, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        costs.append(Cost(perf_counter() - start, int(done.stdout) / 1024))
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def average_precision(work, probabilities):
    y = np.unique(pl.read_csv(work.test)[work.target].to_numpy(), return_inverse=True)[1]
    common = np.bincount(y).argmax()
    weight = np.where(y == common, work.common_weight, 1.0)
    return rare_ap(y, probabilities, weight, [k for k in range(y.max() + 1) if k != common])


def training(work, folder, repeats, tensorflow):
    model, scores = folder / "model.rarefind", folder / "scores.npy"
    train = [*OURS, "train", work.train, "--target", work.target, "--out", model]

    def ours(*options, repeats=repeats, **environment):
        cost = timed([*train, *options], repeats, **environment)
        return cost, average_precision(work, rarefind.load(model).predict_proba(pl.read_csv(work.test)))

    with tempfile.TemporaryDirectory() as cache:
        yield "rarefind, cold cache", *ours(repeats=1, XDG_CACHE_HOME=cache)
        timed([*train, "--effort", "quick"], XDG_CACHE_HOME=cache)
        yield "rarefind, quick", *ours("--effort", "quick", XDG_CACHE_HOME=cache)
        yield "rarefind", *ours(XDG_CACHE_HOME=cache)
        peers = ["TF-IDF", "fastText"] if work.text else ["LightGBM", "LightGBM, tuned", "CatBoost"]
        if not work.text and not work.name.startswith("categories"):
            peers += ["Keras, tuned", *["Keras"] * bool(tensorflow)]
        for name in ["rarefind, Python", *peers]:
            python, backend = (tensorflow, "tensorflow") if name == "Keras" else (sys.executable, "jax")
            job = [python, *PEER, "train", name, work.train, work.test, work.target, work.text, scores]
            cost = timed(job, KERAS_BACKEND=backend, XDG_CACHE_HOME=cache)
            if cost.seconds < 5 and repeats > 1:
                cost = timed(job, repeats, KERAS_BACKEND=backend, XDG_CACHE_HOME=cache)
            yield name, cost, average_precision(work, np.load(scores))


def using(work, folder):
    """The other commands, on the training file and the default model that `training` left."""
    model, trees, few, out = (folder / name for name in ("model.rarefind", "trees.txt", "few.csv", "out.parquet"))
    pl.read_csv(work.test, n_rows=EXPLAINED_ROWS).write_csv(few)
    in_python = "import sys, polars, rarefind; rarefind.load(sys.argv[1]).predict_proba(polars.read_csv(sys.argv[2]))"
    page = ["--report", folder / "page.html"]
    costs = {
        "predict": timed([*OURS, "predict", model, work.train, "--out", out]),
        "predict, Python": timed([sys.executable, "-c", in_python, model, work.train]),
        "explain": timed([*OURS, "predict", model, few, "--explain", "--out", out]),
        "evaluate": timed([*OURS, "evaluate", model, work.train, *page]),
        "compare": timed(
            [*OURS, "compare", work.train, "--target", work.target, "--vary", "dropout=0.1,0.3", "--seeds", 1, *page]
        ),
    }
    if not work.text:
        timed([sys.executable, *PEER, "save", work.train, work.target, trees])
        costs["LightGBM predict"] = timed([sys.executable, *PEER, "predict", trees, work.train, out])
        costs["LightGBM explain"] = timed([sys.executable, *PEER, "explain", trees, few, out])
    return costs


def plot(results, path):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6), layout="constrained")
    names = list(dict.fromkeys(name for rows in results.values() for name, *_ in rows))
    marks = {}
    for axes, (title, rows) in zip(figure.subplots(2, 3).ravel(), results.items(), strict=False):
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
    args = parser.parse_args()
    for package in (Path(rarefind.__file__).parent, HERE / "peers"):
        compileall.compile_dir(package, quiet=1)

    results, uses = {}, {}
    print("| data | trained by | seconds | peak MB | AP |\n| --- | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        for work in workloads(Path(folder), args.paysim, args.tweets):
            if not work.name.startswith(tuple(args.only)):
                continue
            results[work.name] = []
            for name, cost, ap in training(work, Path(folder), args.repeats, args.tensorflow):
                print(f"| {'' if results[work.name] else work.name} | {name} | {cost} | {ap:.3f} |", flush=True)
                results[work.name].append((name, cost, ap))
            uses[work.name] = using(work, Path(folder))
    print(f"\n| seconds (peak MB) | {' | '.join(name.split(':')[0] for name in uses)} |\n| --- |{' --: |' * len(uses)}")
    for command in dict.fromkeys(command for costs in uses.values() for command in costs):
        cells = (costs.get(command) for costs in uses.values())
        print(f"| {command} |", *(f"{c.seconds:.1f} ({c.megabytes:,.0f}) |" if c else "|" for c in cells))
    helps, bare = timed([*OURS, "--help"], 9), timed([sys.executable, "-c", "import typer"], 9)
    print(f"\n`rarefind --help` takes {helps.seconds:.3f} s, and a bare `import typer` {bare.seconds:.3f} s.")
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
