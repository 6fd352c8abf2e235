"""How far ONNX Runtime's probabilities are from `predict_proba`, on each set of a suite.

    python benchmarks/export_parity.py FOLDER [NAME ...] [--epochs N] [--rows N]

FOLDER holds NAME.parquet files with a `fold` column, and a catalog.json that names each one's target. A model trains
on two folds and both score the third. The graph gets the strings as the file has them, and an unseen value in every
category of some rows. The exit status is 1 if any difference is over 1e-4.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl

import rarefind
from rarefind.columns.parsing import parse
from rarefind.export.graph import to_onnx

TOLERANCE = 1e-4
UNSEEN_ROWS = 50


def compare(frame: pl.DataFrame, target: str, epochs: int | None, most_rows: int) -> tuple[int, float, int, int]:
    """The rows scored, the largest difference, how many predictions differ, and the file's size."""
    train, test = (frame.filter((pl.col("fold") == 0) == held).drop("fold") for held in (False, True))
    classifier = rarefind.Classifier(epochs=epochs).fit(train.drop(target), train[target])
    inputs = classifier.model_.inputs
    strings = [column.name for column in inputs if column.kind in ("category", "text")]
    test = test.head(most_rows).with_columns(test[name].head(most_rows).cast(pl.String) for name in strings)
    unseen = (pl.lit("never seen").alias(column.name) for column in inputs if column.kind == "category")
    test = pl.concat([test, test.head(UNSEEN_ROWS).with_columns(unseen)])

    graph = to_onnx(classifier.model_).SerializeToString()
    feed = parse(test, inputs) | {name: test[name].fill_null("").to_numpy() for name in strings}
    probabilities, prediction = onnxruntime.InferenceSession(graph).run(None, feed)
    difference = np.abs(probabilities - classifier.predict_proba(test)).max()
    return test.height, difference, int((prediction != classifier.predict(test)).sum()), len(graph)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--epochs", type=int, help="default: the recipe's")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the most rows to score per set")
    arguments = parser.parse_args()
    catalog = json.loads((arguments.folder / "catalog.json").read_text("utf-8"))

    print("| Set | Rows | Largest difference | Predictions that differ | MB |\n|---|--:|--:|--:|--:|")
    agree = True
    for name in arguments.names or catalog:
        frame = pl.read_parquet(arguments.folder / f"{name}.parquet")
        rows, difference, changed, size = compare(frame, catalog[name]["target"], arguments.epochs, arguments.rows)
        print(f"| {name} | {rows:,} | {difference:.1e} | {changed} | {size / 1e6:.1f} |", flush=True)
        agree &= difference <= TOLERANCE
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
