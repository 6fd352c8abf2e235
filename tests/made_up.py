"""Tables with a known truth."""

import numpy as np
import polars as pl


def logistic_rows(rows, rate=0.1, seed=0, strength=1.5):
    """Three numbers, of which `a` and `b` matter; labels 0 and 1; and each row's true probability."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    evidence = strength * (0.8 * x[:, 0] - 0.6 * x[:, 1])
    # The intercept that gives this rate, found on a fixed grid so that every seed shares one formula.
    grid, shifts = np.random.default_rng(99).normal(size=20_000) * strength, np.linspace(-14, 4, 400)
    rates = [np.mean(1 / (1 + np.exp(-grid - shift))) for shift in shifts]
    truth = 1 / (1 + np.exp(-evidence - np.interp(rate, rates, shifts)))
    return pl.DataFrame(x, schema=["a", "b", "c"], orient="row"), (rng.random(rows) < truth).astype(int), truth


def sales(rows, seed=0):
    """Sales of 150 products. The rare ones are at a price that is wrong for their product, and ordinary for others."""
    rng = np.random.default_rng(seed)
    product, is_wrong = rng.integers(0, 150, rows), rng.random(rows) < 0.06
    price = np.random.default_rng(99).lognormal(3, 1.5, 150)[product] * rng.lognormal(0, 0.1, rows)
    quantity = rng.lognormal(3, 1, rows).round() + 1
    value = quantity * price * np.where(is_wrong, rng.choice([0.5, 2], rows), 1)
    return pl.DataFrame({"product": [f"p{n}" for n in product], "quantity": quantity, "value": value}), is_wrong
