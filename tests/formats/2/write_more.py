"""Wrote the models with history and with tags, and their scores. Never write them again."""

from pathlib import Path

import numpy as np
import polars as pl

import rarefind

HERE = Path(__file__).with_name("more")
SMALL = {"layers": [8], "folds": 2, "epochs": 10, "settings": {"features.vocabulary": 300}}


def write(name, model, rows, **history):
    model.save(HERE / f"{name}.rarefind")
    rows.write_parquet(HERE / f"{name}.parquet")
    np.save(HERE / f"{name}.npy", model.predict_proba(rows, **history).astype(np.float32))


if __name__ == "__main__":
    HERE.mkdir()
    log = rarefind.simulated_log(6_000, days=60)
    model = rarefind.Classifier(entities=["card", "shop"], label_delay="2d", **SMALL).fit(log, "label")
    write("history", model, log[:1_500], history="none")

    rng = np.random.default_rng(0)
    tags = [[tag for tag in ("late", "billing", "rude") if rng.random() < 0.2] for _ in range(600)]
    texts = [" ".join([*(f"w{n}" for n in rng.integers(50, size=8)), *own]) for own in tags]
    model = rarefind.Classifier(**SMALL).fit(pl.DataFrame({"text": texts}), tags)
    write("tags", model, pl.DataFrame({"text": [*texts[:20], " ".join(texts[:20])]}))
