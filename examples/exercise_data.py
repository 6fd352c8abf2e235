"""The two exercises' data as arrays: from the file that you name, or else simulated."""

from collections import Counter

import numpy as np
import polars as pl

from rarefind.features.words import clean
from rarefind.simulate import simulated_payments

PAYSIM_NUMBERS = ["step", "amount", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"]


def fraud_table(path: str | None = None, rows: int = 20_000) -> pl.DataFrame:
    """Six numbers and `isFraud`."""
    if path:
        return pl.read_csv(path, columns=[*PAYSIM_NUMBERS, "isFraud"])
    return simulated_payments(rows).select(
        "amount",
        "balance",
        hour=pl.col("time").dt.hour(),
        share_spent=pl.col("amount") / pl.col("balance"),
        new_balance=pl.col("balance") - pl.col("amount"),
        account_age=pl.col("account_age_days").fill_null(strategy="mean"),
        isFraud=(pl.col("label") == "fraud").cast(int),
    )


def fraud_arrays(table: pl.DataFrame) -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Training and validation rows, 80 to 20, standardised by the training rows."""
    x, y = table.drop("isFraud").to_numpy(), table["isFraud"].to_numpy()
    held = np.random.default_rng(0).random(len(y)) < 0.2
    x = ((x - x[~held].mean(0)) / x[~held].std(0)).astype(np.float32)
    return (x[~held], y[~held]), (x[held], y[held])


def tweets_table(path: str | None = None, rows: int = 2_000) -> pl.DataFrame:
    """`text` and `airline_sentiment`. A simulated tweet has two words that hint at its mood, and ten that do not."""
    if path:
        return pl.read_csv(path, columns=["text", "airline_sentiment"])
    hints = {
        "negative": "late lost rude cancelled",
        "neutral": "gate seat route ticket",
        "positive": "thanks great kind",
    }
    rng, moods = np.random.default_rng(0), list(hints)

    def tweet(mood: str) -> str:
        hinted = [rng.choice(hints[mood if rng.random() < 0.7 else rng.choice(moods)].split()) for _ in range(2)]
        return " ".join([*hinted, *(f"word{number}" for number in rng.integers(1_500, size=10))])

    labels = rng.choice(moods, rows, p=(0.6, 0.25, 0.15)).tolist()
    return pl.DataFrame({"text": [tweet(mood) for mood in labels], "airline_sentiment": labels})


def tweets_arrays(table: pl.DataFrame) -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Training and validation rows, 90 to 10, as binary bags of the 10,000 commonest training words."""
    texts = [clean(text) for text in table["text"]]
    y = np.unique(table["airline_sentiment"].to_numpy(), return_inverse=True)[1]
    held = np.random.default_rng(0).random(len(y)) < 0.1
    counts = Counter(word for row in np.flatnonzero(~held) for word in texts[row])
    places = {word: place for place, (word, _) in enumerate(counts.most_common(10_000))}
    x = np.zeros((len(y), len(places)), np.float32)
    for bag, words in zip(x, texts, strict=True):
        bag[[places[word] for word in words if word in places]] = 1
    return (x[~held], y[~held]), (x[held], y[held])
