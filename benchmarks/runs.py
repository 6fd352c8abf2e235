"""Running rarefind and its Keras peers on the classic exercises, each as a whole process."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

PEERS = Path(__file__).with_name("peers")
NUMBERS = ["step", "amount", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"]
FRAUD_RATE = 8_213 / 6_362_620


def python(*arguments: object, backend: str = "jax") -> dict:
    environment = os.environ | {"KERAS_BACKEND": backend}
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def rarefind(*arguments: object) -> dict:
    return python("-m", "rarefind", *arguments, "--json")


def tweets(path: Path, recipe: str, seed: int) -> dict:
    with TemporaryDirectory() as folder:
        options = ["--recipe", recipe, "--seed", seed, "--out", Path(folder, "model.rarefind")]
        return rarefind("train", path, "--target", "airline_sentiment", "--use", "text", *options)


def fraud(data: Path, recipe: str, seed: int, *, at_true_rate: bool) -> dict:
    """The summary's `test` is of test.csv. Weighting that to the true rate takes a second process."""
    with TemporaryDirectory() as folder:
        model, test = Path(folder, "model.rarefind"), data / "test.csv"
        options = ["--recipe", recipe, "--seed", seed, "--out", model, *(f"--use={name}" for name in NUMBERS)]
        summary = rarefind("train", data / "train.csv", "--target", "isFraud", "--test", test, *options)
        if at_true_rate:
            summary["test"] = rarefind("evaluate", model, test, "--base-rate", FRAUD_RATE)
        return summary


def keras_tweets(path: Path, seed: int, backend: str = "jax") -> dict:
    return python(PEERS / "keras_tweets.py", path, seed, backend=backend)


def keras_fraud(data: Path, seed: int, backend: str = "jax") -> dict:
    files = data / "train.csv", data / "test.csv"
    return python(PEERS / "keras_fraud.py", *files, FRAUD_RATE, seed, *NUMBERS, backend=backend)
