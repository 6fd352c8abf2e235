"""Wrote the model with two towers, deviations and a selection of categories, and its scores. Never write it again."""

import numpy as np
import polars as pl
from made_up import sales
from write_more import SMALL, write

import rarefind

if __name__ == "__main__":
    X, y = sales(1_500)
    codes = np.random.default_rng(0).integers(0, 25, (20, len(X)))
    X = X.hstack(pl.DataFrame({f"c{n}": [f"v{code}" for code in column] for n, column in enumerate(codes)}))
    model = rarefind.Classifier(**SMALL | {"settings": {"features.crosses": 0}}).fit(X, y)
    member = model.model_.scorer.members[0]
    assert member.numeric.deviations and member.numeric.flags is not None and "table1.0.smooth" in member.weights
    write("towers", model, X[:100])
