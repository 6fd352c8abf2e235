"""The two exercises' data as arrays: from the file that you name, or else simulated.

PaySim: https://www.kaggle.com/datasets/ealaxi/paysim1
Tweets.csv: https://www.kaggle.com/datasets/crowdflower/twitter-airline-sentiment
"""

import numpy as np
import polars as pl

from rarefind.toolkit import BagOfWords

PAYSIM_NUMBERS = ["step", "amount", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"]


def fraud_table(path: str | None = None, rows: int = 20_000) -> pl.DataFrame:
    """Six numbers and `isFraud`. A simulated fraud tends to come at night, and to take most of the balance."""
    if path:
        return pl.read_csv(path, columns=[*PAYSIM_NUMBERS, "isFraud"])
    rng = np.random.default_rng(1)
    fraud = rng.random(rows) < 0.02
    hour = np.where(fraud, rng.normal(5, 4, rows), rng.normal(14, 4, rows)).round() % 24
    sender, receiver = rng.lognormal(8, 0.7, (2, rows))
    amount = sender * np.where(fraud, rng.beta(5, 1.5, rows), rng.beta(1.2, 4, rows))
    numbers = [hour, amount, sender, sender - amount, receiver, receiver + amount]
    return pl.DataFrame(dict(zip(PAYSIM_NUMBERS, numbers, strict=True))).with_columns(isFraud=fraud.astype(int))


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
    y = np.unique(table["airline_sentiment"].to_numpy(), return_inverse=True)[1]
    held = np.random.default_rng(0).random(len(y)) < 0.1
    x = BagOfWords(table["text"].filter(~held))(table["text"])
    return (x[~held], y[~held]), (x[held], y[held])
