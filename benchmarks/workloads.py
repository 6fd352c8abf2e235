"""The files that the speed benchmark runs on. The simulated ones were never used to tune a default's accuracy.

Usage, to keep them: python benchmarks/workloads.py FOLDER
"""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

# PaySim's test file holds a sample of the normal rows; this weight restores the true fraud rate.
PAYSIM_NORMAL_WEIGHT = 82.0114
TEST_ROWS = 5_000


@dataclass(frozen=True)
class Workload:
    name: str
    train: Path  # a file, or a folder of them
    test: Path
    target: str = "label"
    texts: tuple[str, ...] = ()
    common_weight: float = 1


def _labelled(rng, columns, evidence, offset=-5.5):
    evidence = 2.5 * (evidence - evidence.mean()) / evidence.std() + offset
    return pl.DataFrame(columns | {"label": (rng.random(len(evidence)) < 1 / (1 + np.exp(-evidence))).astype(int)})


def _named(prefix, columns):
    return {f"{prefix}{place}": column for place, column in enumerate(columns)}


def _spelled(codes, prefix="v"):
    return prefix + pl.Series(codes).cast(pl.String)


def numbers(rng, rows, width, offset=-5.5):
    x = rng.normal(size=(width, rows)).round(3)
    evidence = x[0] + np.abs(x[1]) + 0.7 * x[2] * x[3] + (x[4] > 1) + 0.3 * x[5:10].sum(0)
    return _labelled(rng, _named("x", x), evidence, offset)


def categories(rng, rows, sizes=(5, 20, 100, 500, 2_000, 10_000, 30_000, 50)):
    codes = [rng.zipf(1.2, rows) % size for size in sizes]
    evidence = sum(rng.normal(size=size)[code] for size, code in zip(sizes[:6], codes, strict=False))
    evidence = evidence + rng.normal(size=sizes[:2])[codes[0], codes[1]]
    return _labelled(rng, _named("c", map(_spelled, codes)), evidence)


def flags(rng, rows, width):
    x = (rng.random((width, rows)) < rng.uniform(0.01, 0.2, (width, 1))).astype(int)
    return _labelled(rng, _named("f", x), rng.normal(size=20) @ x[:20], -4.5)


def classes(rng, rows, count, width=20):
    y = np.arange(rows) % count
    x = rng.normal(size=(width, count))[:, y] + 0.5 * rng.normal(size=(width, rows))
    return pl.DataFrame(_named("x", x.round(3)) | {"label": _spelled(y, "k")})


def texts(rng, rows, width, words):
    """Made-up words at Zipf's frequencies. Some of those in the first three columns move the label."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    vocabulary = np.array(["".join(rng.choice(letters, rng.integers(3, 9))) for _ in range(20_000)], object)
    effects = np.r_[np.zeros(10), rng.normal(size=90), np.zeros(len(vocabulary) - 100)]
    codes = rng.zipf(1.2, (width, rows, words)) % len(vocabulary)
    columns = ([" ".join(text) for text in vocabulary[column]] for column in codes)
    return _labelled(rng, _named("t", columns), effects[codes[:3]].sum((0, 2)), -3)


def orders(rng, rows):
    """As a business exports them: an id, a time, amounts with a currency sign, gaps, and categories."""
    amount, hours = rng.lognormal(4, 1, rows), rng.integers(0, 24 * 365, rows)
    age, (shop, city) = rng.integers(18, 90, rows), rng.zipf(1.3, (2, rows)) % 300
    columns = {
        "order": _spelled(rng.permutation(rows) + 10**6, "A"),
        "placed": pl.Series(np.datetime64("2024-01-01", "ms") + hours * 3_600_000).dt.to_string("%d/%m/%Y %H:%M"),
        "amount": [f"${value:,.2f}" for value in amount],
        "age": pl.Series(age).scatter(np.flatnonzero(rng.random(rows) < 0.1), None),
        "shop": _spelled(shop, "shop "),
        "city": _spelled(city, "city "),
        "gift": np.where(rng.random(rows) < 0.1, "yes", "no"),
    }
    return _labelled(rng, columns, np.log(amount) + (hours % 24 < 6) - age / 40 + rng.normal(size=300)[shop])


# By name: what makes the rows, how many to train on, and in how many files.
SIMULATED = {
    "small: 1,000 x 12": (partial(numbers, width=12), 1_000, 1),
    "narrow: 100,000 x 12": (partial(numbers, width=12), 100_000, 1),
    "wide: 20,000 x 500": (partial(numbers, width=500), 20_000, 1),
    "short: 500 x 200": (partial(numbers, width=200, offset=-3.5), 500, 1),
    "flat: 500 x 2,000": (partial(numbers, width=2_000, offset=-3.5), 500, 1),
    "flags: 2,600 x 1,617": (partial(flags, width=1_617), 2_600, 1),
    "categories: 100,000 x 8": (categories, 100_000, 1),
    "survey: 5,000 x 200 categories": (partial(categories, sizes=(5, 20, 100, 500, 8) * 40), 5_000, 1),
    "classes: 20,000 in 2,000": (partial(classes, count=2_000), 20_000, 1),
    "files: 2,000 of 10 rows": (partial(numbers, width=12), 20_000, 2_000),
    "orders: 50,000 of mixed kinds": (orders, 50_000, 1),
    "forms: 2,000 x 20 texts": (partial(texts, width=20, words=12), 2_000, 1),
    "documents: 2,000 of 1,000 words": (partial(texts, width=1, words=1_000), 2_000, 1),
}


def workloads(folder, paysim=None, tweets=None, wanted=lambda name: True):
    """Each is written to a folder of its own when its turn comes."""

    def split(name, table, rows, files=1, target="label"):
        (home := folder / name.split(":")[0]).mkdir(parents=True, exist_ok=True)
        train, test = home / ("train" if files > 1 else "train.csv"), home / "test.csv"
        if files > 1:
            train.mkdir(exist_ok=True)
        for number, part in enumerate(table[:rows].iter_slices(rows // files)):
            part.write_csv(train / f"{number:05}.csv" if files > 1 else train)
        table[rows:].write_csv(test)
        prose = (cells.name for cells in table if cells.dtype == pl.String and cells.str.len_chars().mean() > 24)
        return Workload(name, train, test, target, tuple(prose))

    for name, (make, rows, files) in SIMULATED.items():
        if wanted(name):
            yield split(name, make(np.random.default_rng(0), rows + max(TEST_ROWS, rows // 5)), rows, files)
    if tweets and wanted(name := "tweets: 11,000"):
        table = pl.read_csv(tweets, columns=["text", "airline_sentiment"]).sample(fraction=1, shuffle=True, seed=0)
        yield split(name, table, 11_000, target="airline_sentiment")
    if paysim and wanted(name := "paysim: 6.4M x 10"):
        yield Workload(name, paysim / "train.csv", paysim / "test.csv", "isFraud", (), PAYSIM_NORMAL_WEIGHT)


if __name__ == "__main__":
    for work in workloads(Path(sys.argv[1])):
        print(work.train)
