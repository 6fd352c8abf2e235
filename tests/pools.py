"""Made-up pools to search, with the truth about each row."""

import numpy as np
import polars as pl

TELLING = ["stolen", "fraud", "thief", "robbed", "scam", "hacked"]
PLAIN = [f"{a}{b}{c}" for a in "bdkmprvw" for b in ("a", "ei", "o", "u") for c in ("n", "sh", "lt", "x", "mp")]


def messages(rows=1_500, rate=0.05, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < rate
    texts = [
        " ".join(rng.permutation([*rng.choice(PLAIN, 7), *rng.choice(TELLING if rare else PLAIN, 2, replace=False)]))
        for rare in truth
    ]
    return pl.DataFrame({"id": [f"m{n:05}" for n in range(rows)], "text": texts}), truth


def readings(rows=3_000, seed=0, noise=0.3):
    """Rare where two correlated columns part."""
    rng = np.random.default_rng(seed)
    inside, gap, other = rng.normal(size=(3, rows))
    frame = pl.DataFrame({"inside": inside, "outside": inside + 0.3 * gap, "other": other})
    return frame.with_columns(kind=pl.Series(rng.choice(["a", "b", "c"], rows))), gap + rng.normal(0, noise, rows) > 1.9


def examples(truth, count=5):
    return pl.DataFrame({"row": np.flatnonzero(truth)[:count] + 1, "label": "yes"})


def filled(batch, truth):
    return batch.with_columns(label=pl.Series(np.where(truth[batch["row"].to_numpy() - 1], "yes", "no")))


def with_batch(labels, batch, truth):
    return pl.concat([labels, filled(batch, truth)], how="diagonal_relaxed")
