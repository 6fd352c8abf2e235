"""The default beside each set's best peer, or an ablation: one change at a time against the default.

Usage: python benchmarks/accuracy.py FOLDER... [--sets table text paysim] [--folds 0 1 2] [--seeds 0]
           [--live] [--vary "features.relations=0" "effort=best dropout=0.1" ...]

--live also runs CatBoost on tables and TF-IDF with logistic regression on text, for their time and log loss.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from peers import models
from suite import data_sets

import rarefind
from rarefind.recipe import parse_setting


def ours(data, variant, folds, seeds):
    """Mean test AP, log loss and seconds, and the mean AP that training reported."""
    settings = dict(map(parse_setting, variant.split()))
    effort, reported, results = settings.pop("effort", "normal"), [], []
    for fold, seed in product(folds, seeds):

        def fit(X, y, _texts, seed=seed):
            model = rarefind.Classifier(effort=effort, settings=settings, random_state=seed).fit(X, y)
            reported.append(model.metrics_["ap"])
            return model.predict_proba

        results.append(data.run(fit, fold))
    return *means(results), np.mean(reported)


def means(results):
    return np.mean([(result.ap, result.log_loss, result.seconds) for result in results], axis=0)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def against_peers(sets, folds, seeds, live):
    header = ["set", "AP", "best peer", "its AP", "gap", "reported AP", "log loss", "s/fit"]
    header += ["peer's log loss", "peer's s/fit"] * live
    row(*header)
    row(*["---"] * len(header))
    gaps = []
    for data in sets:
        ap, log_loss, seconds, reported = ours(data, "", folds, seeds)
        best, peer = data.best_peer(folds)
        gaps.append(ap - best)
        cells = [data.name, f"{ap:.4f}", peer, f"{best:.4f}", f"{ap - best:+.4f}", f"{reported:.4f}"]
        cells += [f"{log_loss:.4f}", f"{seconds:.1f}"]
        if live:
            rival = models.catboost if data.entry["kind"] == "table" else models.tfidf_logistic
            _, its_loss, its_seconds = means([data.run(rival, fold) for fold in folds])
            cells += [f"{its_loss:.4f}", f"{its_seconds:.1f}"]
        row(*cells)
    print(
        f"\nMean gap {np.mean(gaps):+.4f}, worst {min(gaps):+.4f}, ahead on {sum(g >= 0 for g in gaps)} of {len(gaps)}."
    )


def ablate(sets, folds, seeds, variants):
    row("gap to the best peer, x 1000", "mean", "seconds", *(data.name[:8] for data in sets))
    row(*["---"] * (len(sets) + 3))
    for variant in variants:
        results = np.array([ours(data, variant, folds, seeds) for data in sets])
        gaps = 1000 * (results[:, 0] - [data.best_peer(folds)[0] for data in sets])
        row(variant or "default", f"{gaps.mean():+.1f}", f"{results[:, 2].sum():.0f}", *(f"{gap:+.0f}" for gap in gaps))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--sets", nargs="+", default=[], help="kinds, or the starts of names")
    parser.add_argument("--folds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--vary", nargs="+", help='settings to try; "" is the default')
    parser.add_argument("--live", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = data_sets(args.folders, args.sets)
    if args.vary:
        ablate(sets, args.folds, args.seeds, args.vary)
    else:
        against_peers(sets, args.folds, args.seeds, args.live)


if __name__ == "__main__":
    main()
