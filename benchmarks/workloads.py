"""The files that the speed benchmark runs on. The simulated ones were never used to tune a default."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

# PaySim's test file holds a sample of the normal rows; this weight restores the true fraud rate.
PAYSIM_NORMAL_WEIGHT = 82.0114


@dataclass(frozen=True)
class Workload:
    name: str
    train: Path
    test: Path
    target: str
    text: str = ""
    common_weight: float = 1


def _labelled(rng, columns, evidence):
    evidence = 2.5 * (evidence - evidence.mean()) / evidence.std() - 5.5
    return pl.DataFrame(columns | {"label": (rng.random(len(evidence)) < 1 / (1 + np.exp(-evidence))).astype(int)})


def numbers(rng, rows, width):
    x = rng.normal(size=(width, rows)).round(3)
    evidence = x[0] + np.abs(x[1]) + 0.7 * x[2] * x[3] + (x[4] > 1) + 0.3 * x[5:10].sum(0)
    return _labelled(rng, {f"x{place}": column for place, column in enumerate(x)}, evidence)


def categories(rng, rows):
    sizes = (5, 20, 100, 500, 2_000, 10_000, 30_000, 50)
    codes = [rng.zipf(1.2, rows) % size for size in sizes]
    evidence = sum(rng.normal(size=size)[code] for size, code in zip(sizes[:6], codes, strict=False))
    evidence = evidence + rng.normal(size=(5, 20))[codes[0], codes[1]]
    return _labelled(
        rng, {f"c{place}": "v" + pl.Series(code).cast(pl.String) for place, code in enumerate(codes)}, evidence
    )


def workloads(folder, paysim=None, tweets=None):
    """Each is written to `folder` when its turn comes."""

    def split(name, table, rows, target="label", text=""):
        train, test = folder / "train.csv", folder / "test.csv"
        table[:rows].write_csv(train)
        table[rows:].write_csv(test)
        return Workload(name, train, test, target, text)

    rng = np.random.default_rng(0)
    yield split("small: 1,000 x 12", numbers(rng, 6_000, 12), 1_000)
    yield split("narrow: 100,000 x 12", numbers(rng, 120_000, 12), 100_000)
    yield split("wide: 20,000 x 500", numbers(rng, 26_000, 500), 20_000)
    yield split("categories: 100,000 x 8", categories(rng, 120_000), 100_000)
    if tweets:
        table = pl.read_csv(tweets, columns=["text", "airline_sentiment"]).sample(fraction=1, shuffle=True, seed=0)
        yield split("text: 11,000 tweets", table, 11_000, "airline_sentiment", "text")
    if paysim:
        yield Workload(
            "paysim: 6.4M x 10", paysim / "train.csv", paysim / "test.csv", "isFraud", "", PAYSIM_NORMAL_WEIGHT
        )
