"""A folder of data sets with fixed folds: `catalog.json`, a Parquet file each, and the peers' AP in `peers.json`."""

import json
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl

from rarefind.metrics.scores import rare_ap


@dataclass(frozen=True)
class Result:
    ap: float
    log_loss: float
    seconds: float


@dataclass(frozen=True)
class DataSet:
    name: str
    folder: Path
    entry: dict

    def run(self, fit, fold):
        """Train on the other folds and score this one. `fit(X, y, texts)` returns a function of new rows."""
        frame = pl.read_parquet(self.folder / f"{self.name}.parquet")
        labels = frame[self.entry["target"]].cast(pl.String).to_numpy().astype(str)
        X, test = frame.drop(self.entry["target"], "fold"), (frame["fold"] == fold).to_numpy()
        start = perf_counter()
        predict = fit(X.filter(~test), labels[~test], self.entry["text_columns"])
        seconds = perf_counter() - start
        probabilities = predict(X.filter(test))
        classes, counts = np.unique(labels[~test], return_counts=True)
        y = np.searchsorted(classes, labels[test])
        weight = np.where(y == counts.argmax(), self.entry.get("majority_weight", 1.0), 1.0)
        ap = rare_ap(y, probabilities, weight, [k for k in range(len(classes)) if k != counts.argmax()])
        return Result(ap, -np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-15)).mean(), seconds)

    def best_peer(self, folds):
        recorded = json.loads((self.folder / "peers.json").read_text("utf-8"))[self.name]
        return max((np.mean([ap[fold] for fold in folds]), peer) for peer, ap in recorded.items())


def data_sets(folders, wanted=()):
    """`wanted` holds kinds, or the starts of names."""
    return [
        DataSet(name, folder, entry)
        for folder in folders
        for name, entry in json.loads((folder / "catalog.json").read_text("utf-8")).items()
        if not wanted or entry["kind"] in wanted or name.startswith(tuple(wanted))
    ]
