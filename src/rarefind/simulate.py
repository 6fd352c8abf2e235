"""Made-up payments, for the demo, the examples and the tests."""

import numpy as np
import polars as pl

KINDS = ("purchase", "transfer", "cash_out", "bill")
COUNTRIES = ("GB", "DE", "FR", "US", "JP", "BR", "IN")
MEMOS = ("rent for the flat", "thanks for dinner", "monthly gym fee", "invoice for repairs", "birthday present", "")
PRESSING_MEMOS = ("urgent please release today", "gift cards for the boss", "fee to claim your prize")


def simulated_payments(rows: int = 40_000, seed: int = 0) -> pl.DataFrame:
    """About 1% are fraud: emptied accounts, new accounts at night, a few bad merchants, pressing memos, and chance."""
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.integers(0, 90 * 86_400, rows))
    kind = rng.choice(KINDS, rows, p=(0.55, 0.2, 0.1, 0.15))
    balance = rng.lognormal(7.5, 1.1, rows).round(2)
    emptied = (rng.random(rows) < 0.02) & np.isin(kind, ("transfer", "cash_out"))
    amount = np.where(emptied, balance, np.minimum(rng.lognormal(4, 1.2, rows), 0.95 * balance).round(2))
    age = rng.exponential(700, rows).round()
    merchant = rng.zipf(1.3, rows) % 400
    pressing = rng.random(rows) < 0.005
    memo = np.where(pressing, rng.choice(PRESSING_MEMOS, rows), rng.choice(MEMOS, rows))
    new_at_night = (age < 30) & (seconds % 86_400 < 4 * 3_600)

    log_odds = (
        -7.5
        + 9 * emptied
        + 7 * new_at_night
        + 8 * pressing
        + 5 * np.isin(merchant, (23, 41))
        + 0.4 * (np.log(amount + 1) - 4)
    )
    return pl.DataFrame(
        {
            "payment_id": [f"P{number:07d}" for number in range(rows)],
            "time": np.datetime64("2026-01-01", "ms") + seconds * 1000,
            "kind": kind,
            "amount": amount,
            "balance": balance,
            "account_age_days": pl.Series(np.where(rng.random(rows) < 0.03, np.nan, age)).fill_nan(None),
            "country": rng.choice(COUNTRIES, rows),
            "merchant": [f"M{number:03d}" for number in merchant],
            "memo": [
                text and f"{text} ref {ref}"
                for text, ref in zip(memo.tolist(), rng.integers(9999, size=rows), strict=True)
            ],
            "label": np.where(rng.random(rows) < 1 / (1 + np.exp(-log_odds)), "fraud", "ok"),
        }
    )


def simulated_log(rows: int = 40_000, seed: int = 0, days: int = 120, head: int | None = None) -> pl.DataFrame:
    """Card payments, as exported after the first `head` of them or else at the end.

    A stolen card spends above its own habit for a few days, a skimmed shop leaks for weeks, and a chargeback takes
    up to a week, so the latest frauds are still labelled ok.
    """
    rng = np.random.default_rng(seed)
    cards, shops = max(20, rows // 50), max(20, rows // 130)
    day = np.sort(rng.uniform(0, days, rows))
    card, shop = rng.integers(cards, size=rows), rng.integers(shops, size=rows)

    def during_incident(owner: np.ndarray, owners: int, share: float, length: float) -> np.ndarray:
        start = np.where(rng.random(owners) < share, rng.uniform(-length, days, owners), np.inf)[owner]
        return (start <= day) & (day < start + length)

    stolen = during_incident(card, cards, 0.3, 5) & (rng.random(rows) < 0.9)
    skimmed = during_incident(shop, shops, 0.06, 35) & (rng.random(rows) < 0.8)
    amount = rng.lognormal(3.5, 0.9, cards)[card] * rng.lognormal(0, 0.35, rows) * np.where(stolen, 5, 1)
    is_reported = (stolen | skimmed) & (day + rng.uniform(1, 7, rows) < day[:head][-1])
    return pl.DataFrame(
        {
            "payment_id": [f"P{number:07d}" for number in range(rows)],
            "time": np.datetime64("2026-01-01", "ms") + (day * 86_400).astype(int) * 1000,
            "card": [f"C{number:04d}" for number in card],
            "shop": [f"S{number:03d}" for number in shop],
            "channel": np.where(rng.random(rows) < np.where(stolen, 0.7, 0.3), "online", "in person"),
            "amount": amount.round(2),
            "label": np.where(is_reported, "fraud", "ok"),
        }
    )[:head]
