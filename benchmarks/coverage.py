"""Whether training's intervals cover, and its goals hold, on simulated data where fresh rows give the truth.

Usage: python benchmarks/coverage.py [SEEDS]
"""

import sys
import warnings
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import average_precision_score

import rarefind

TRAITS = 8
FRESH_ROWS = 60_000
GOALS = ("top=2%", "recall=0.8", "precision=0.7", "precision=0.9")
# The log-odds of a customer's label, from their traits. About 4% are rare.
TRUTHS = {
    "linear": lambda x: 4.2 * x[0] - 3.6 * x[1] + 2.3 * x[2] - 11,
    "curved": lambda x: 3.4 * x[0] + 2.2 * x[1] * x[2] + 2.6 * np.abs(x[3]) + 1.6 * x[4] - 11,
}


def simulate(truth, rows, grouped, rng):
    """A row shows its customer's traits with noise. In groups a customer has three rows on average, or else one."""
    customer = np.repeat(np.arange(rows), 1 + grouped * rng.poisson(2, rows))[:rows]
    traits = rng.normal(size=(TRAITS, rows))
    y = rng.random(rows) < expit(TRUTHS[truth](traits))
    X = pl.DataFrame(traits[:, customer] + 0.25 * rng.normal(size=(TRAITS, rows)), orient="col")
    return X.with_columns(customer=customer) if grouped else X, y[customer].astype(int)


def trial(X, y, fresh_X, fresh_y, seed):
    """Coverage under the default goal, each other goal's fresh figure, and the last's warning."""
    model = rarefind.Classifier(group="customer" if "customer" in X else None, random_state=seed).fit(X, y)
    scores = model.predict_proba(fresh_X)[:, 1]

    def fresh_figures():
        alert = scores >= model.threshold_
        hits = fresh_y[alert].sum()
        return {"precision": hits / max(1, alert.sum()), "recall": hits / fresh_y.sum(), "top": alert.mean()}

    figures, intervals = fresh_figures() | {"ap": average_precision_score(fresh_y, scores)}, model.summary_["intervals"]
    covered = [
        intervals[name]["low"] <= figures[name] <= intervals[name]["high"] for name in ("ap", "precision", "recall")
    ]
    met = []
    for goal in GOALS:
        model.set_threshold(goal)
        met.append(fresh_figures()[goal.partition("=")[0]])
    warned = any(check["code"] == "goal-not-met" for check in model.checks_)
    return [*covered, model.metrics_["ap"], figures["ap"], *met, warned]


def main(seeds=50):
    warnings.simplefilter("ignore", UserWarning)  # A goal that is said to be out of reach still counts.
    heads = ["Truth", "Rare rows", "Groups", "AP", "Precision", "Recall", "Reported AP", "Fresh AP", *GOALS, "Warned"]
    print("| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")
    for truth, rare_rows, grouped in product(TRUTHS, (60, 300), (False, True)):
        fresh = simulate(truth, FRESH_ROWS, False, np.random.default_rng(0))
        rows = round(rare_rows / fresh[1].mean())
        samples = (simulate(truth, rows, grouped, np.random.default_rng([rare_rows, seed])) for seed in range(seeds))
        means = np.mean([trial(*sample, *fresh, seed) for seed, sample in enumerate(samples)], axis=0)
        cells = [f"{mean:.0%}" for mean in means[:3]] + [f"{mean:.3f}" for mean in means[3:-1]] + [f"{means[-1]:.0%}"]
        print("| " + " | ".join([truth, str(rare_rows), "yes" if grouped else "no", *cells]) + " |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
