"""Measures the two classic exercises against Keras, and draws the plots of docs/classics.md.

Usage: python benchmarks/classics.py --tweets Tweets.csv --paysim FOLDER [--only quality|speed] [--images docs/images]

FOLDER holds PaySim as train.csv and test.csv. It exits with 1 if a target is missed.
"""

import argparse
import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import mean, median
from time import perf_counter

import runs
from plots import draw

TEXT, FRAUD = ("text-plain", "text-dropout"), ("fraud-plain", "fraud-weighted", "fraud-focal")
Target = tuple[str, bool]


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    header = list(header)
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row), "|")
    print()


def measure_quality(tweets: Path, paysim: Path) -> dict[str, list[dict]]:
    """Each recipe's summaries, by seed."""
    return {
        **{recipe: [runs.tweets(tweets, recipe, seed) for seed in range(3)] for recipe in TEXT},
        **{recipe: [runs.fraud(paysim, recipe, seed, at_true_rate=True) for seed in range(5)] for recipe in FRAUD},
        "keras-tweets": [runs.keras_tweets(tweets, seed) for seed in range(3)],
        "keras-fraud": [runs.keras_fraud(paysim, seed) for seed in range(5)],
    }


def tweets_quality(results: dict[str, list[dict]]) -> Iterator[Target]:
    keys, figures = ("loss", "accuracy", "val_loss", "val_accuracy"), {}
    for name in (*TEXT, "keras-tweets"):
        histories = [run["history"] for run in results[name]]
        losses = [[record["val_loss"] for record in history] for history in histories]
        figures[name] = {key: mean(history[19][key] for history in histories) for key in keys}
        figures[name]["least val_loss"] = mean(map(min, losses))
        figures[name]["at epochs"] = ", ".join(str(1 + each.index(min(each))) for each in losses)
    plain, dropout = (figures[name] for name in TEXT)
    table(["epoch 20", *plain], ([name, *its.values()] for name, its in figures.items()))
    yield "text-plain overfits", plain["accuracy"] > 0.98 and plain["val_loss"] > 0.9
    yield "dropout lowers the validation loss by 20%", dropout["val_loss"] <= 0.8 * plain["val_loss"]
    yield "dropout raises the validation accuracy", dropout["val_accuracy"] > plain["val_accuracy"]


def fraud_quality(results: dict[str, list[dict]]) -> Iterator[Target]:
    def of(name: str, view: str, key: str) -> float:
        return mean(run[view][key] or 0.0 for run in results[name])

    aps = {name: [run["test"]["metrics"]["ap"] for run in results[name]] for name in FRAUD}
    aps["keras-fraud"] = [run["ap"] for run in results["keras-fraud"]]
    table(["test AP", "mean", "least", "most"], ([name, mean(its), min(its), max(its)] for name, its in aps.items()))
    keys = ("precision", "recall", "f1", "errors")
    rows = ([name, *(of(name, "exercise", key) for key in keys), of(name, "metrics", "f1")] for name in FRAUD)
    table(["as in the exercise", *keys, "tuned f1"], rows)
    plain_recall, weighted_recall, _ = (of(name, "exercise", "recall") for name in FRAUD)
    yield "the fraud presets run 3 epochs", all(len(run["history"]) == 3 for name in FRAUD for run in results[name])
    yield "fraud-focal is within 0.03 AP of Keras", mean(aps["fraud-focal"]) >= mean(aps["keras-fraud"]) - 0.03
    yield "the class weight raises recall", weighted_recall > plain_recall


def speed(recipe: str, ours: Callable[[], object], peers: dict[str, Callable[[], object]], repeats: int) -> Target:
    """The contenders take turns, so that a slow spell falls on all of them. The first round fills the caches."""
    seconds: dict[str, list[float]] = {name: [] for name in (recipe, *peers)}
    for _ in range(1 + repeats):
        for name, run in {recipe: ours, **peers}.items():
            start = perf_counter()
            run()
            seconds[name].append(perf_counter() - start)
    typical = {name: median(each[1:]) for name, each in seconds.items()}
    rows = ([name, each[0], typical[name], typical[name] / typical[recipe]] for name, each in seconds.items())
    table(["whole process", "first run, s", "median after it, s", "times ours"], rows)
    return f"{recipe} is 2x as fast as its fastest peer", min(typical[name] for name in peers) >= 2 * typical[recipe]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tweets", type=Path, required=True)
    parser.add_argument("--paysim", type=Path, required=True)
    parser.add_argument("--only", choices=["quality", "speed"])
    parser.add_argument("--images", type=Path, help="a folder for the plots")
    parser.add_argument("--results", type=Path, help="a JSON file of the quality runs: read if it exists, else written")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each contender")
    parser.add_argument("--fraud-peer", metavar="COMMAND", help="one more command to time beside fraud-focal")
    given = parser.parse_args()
    tweets, paysim, targets = given.tweets, given.paysim, []

    if given.only != "speed":
        saved = given.results and given.results.exists()
        results = json.loads(given.results.read_text()) if saved else measure_quality(tweets, paysim)
        if given.results and not saved:
            given.results.write_text(json.dumps(results))
        targets += [*tweets_quality(results), *fraud_quality(results)]
        if given.images:
            draw({name: results[name] for name in TEXT}, {name: results[name] for name in FRAUD}, given.images)
    if given.only != "quality":
        backends = [name for name in ("jax", "tensorflow", "torch") if find_spec(name)]
        peers = {f"Keras on {name}": partial(runs.keras_tweets, tweets, 0, name) for name in backends}
        targets.append(speed("text-dropout", partial(runs.tweets, tweets, "text-dropout", 0), peers, given.repeats))
        peers = {"Keras on jax": partial(runs.keras_fraud, paysim, 0)}
        if given.fraud_peer:
            peers["--fraud-peer"] = partial(
                subprocess.run, shlex.split(given.fraud_peer), check=True, capture_output=True
            )
        ours = partial(runs.fraud, paysim, "fraud-focal", 0, at_true_rate=False)
        targets.append(speed("fraud-focal", ours, peers, given.repeats))

    for target, met in targets:
        print("met:   " if met else "MISSED:", target)
    sys.exit(not all(met for _, met in targets))


if __name__ == "__main__":
    main()
