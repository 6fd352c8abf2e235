"""Routing when some traffic is of classes that training lacks, beside TF-IDF with logistic regression.

    python benchmarks/unknown.py FILE --target COL --text COL [--known 40] [--seeds 3]

FILE is Parquet, with a `fold` column. Training has the known classes' rows of folds 1 and 2. Fold 0 is the traffic,
weighted so that a fifth is of the other classes. The peer is given the threshold that reaches rarefind's precision on
that very traffic.
"""

import argparse

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import rarefind

SHARE, GOAL = 0.2, 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--target", required=True)
    parser.add_argument("--text", required=True)
    parser.add_argument("--known", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    frame = pl.read_parquet(arguments.file)
    labels, texts, live = frame[arguments.target].to_numpy(), frame[arguments.text], (frame["fold"] == 0).to_numpy()
    print("| Seed | Real precision | Known rows routed | TF-IDF's, at that precision |\n|---|--:|--:|--:|")
    for seed in range(arguments.seeds):
        known = np.isin(labels, np.random.default_rng(seed).permutation(np.unique(labels))[: arguments.known])
        rows, y, new, truth = (
            texts.filter(known & ~live).to_list(),
            labels[known & ~live],
            texts.filter(live).to_list(),
            labels[live],
        )
        known = known[live]
        weight = np.where(known, (1 - SHARE) / known.sum(), SHARE / (~known).sum())
        routed = rarefind.Classifier(threshold=f"precision={GOAL}", unknown=SHARE).fit(rows, y).predict(new)
        decided = np.not_equal(routed, None)
        precision = weight @ (routed == truth) / (weight @ decided)

        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
        peer = make_pipeline(make_union(words, letters), LogisticRegression(C=4)).fit(rows, y)
        chances = peer.predict_proba(new)
        order = np.argsort(-chances.max(1))
        precisions = np.cumsum((weight * (peer.classes_[chances.argmax(1)] == truth))[order]) / np.cumsum(weight[order])
        peers = known[order][: np.flatnonzero(precisions >= precision).max(initial=-1) + 1].sum() / known.sum()
        print(f"| {seed} | {precision:.3f} | {decided[known].mean():.1%} | {peers:.1%} |", flush=True)


if __name__ == "__main__":
    main()
