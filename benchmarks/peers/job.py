"""One contender's whole job, to be timed as a process.

python -m peers.job train NAME TRAIN.csv TEST.csv TARGET SCORES.npy [TEXT_COLUMN...]
python -m peers.job save TRAIN.csv TARGET MODEL.txt                (LightGBM)
python -m peers.job predict|explain MODEL.txt DATA.csv OUT.parquet  (LightGBM)
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from peers import models

# CatBoost at its defaults does not finish millions of rows in half an hour.
CATBOOST_ROWS = 200_000


def keras(X, y, _texts, steps_per_call):
    """The classic fraud network, on the numbers alone."""
    import keras

    names = [name for name, dtype in X.schema.items() if dtype.is_numeric() and X[name].std()]
    centre, spread = X[names].mean().to_numpy(), X[names].std().to_numpy()

    def inputs(rows):
        return ((rows[names].to_numpy() - centre) / spread).astype("f4")

    layers = [keras.layers.Dense(width, "relu") for width in (10, 20, 10)]
    network = keras.Sequential([keras.Input((len(names),)), *layers, keras.layers.Dense(2, "softmax")])
    network.compile("adam", keras.losses.CategoricalFocalCrossentropy(alpha=1.0), steps_per_execution=steps_per_call)
    # Three epochs, as in the exercise, would be a handful of steps on a small file.
    epochs = int(np.clip(3e6 // len(y), 3, 100))
    network.fit(inputs(X), np.eye(2, dtype="f4")[y], batch_size=1000, epochs=epochs, validation_split=0.2, verbose=0)
    return lambda rows: np.asarray(network(inputs(rows)))


def thinned(fit, most_common_rows):
    def fit_on_fewer(X, y, texts):
        kept = (y != 0) | (np.arange(len(y)) % max(1, len(y) // most_common_rows) == 0)
        return fit(X.filter(kept), y[kept], texts)

    return fit_on_fewer


def ours(X, y, _texts):
    import rarefind

    return rarefind.Classifier().fit(X, y).predict_proba


TUNED_LIGHTGBM = partial(models.lightgbm, reg_lambda=10.0)
FITS = {
    "rarefind, Python": ours,
    "LightGBM": models.lightgbm,
    "LightGBM, tuned": thinned(TUNED_LIGHTGBM, 125_000),
    "CatBoost": thinned(models.catboost, CATBOOST_ROWS),
    "Keras": partial(keras, steps_per_call=1),
    "Keras, tuned": partial(keras, steps_per_call=256),
    "TF-IDF": models.tfidf_logistic,
    "fastText": models.fasttext,
}


def files_in(path):
    return Path(path, "*.csv") if Path(path).is_dir() else path


def read(path):
    """Without the identifiers, which a careful user would not load."""
    head = pl.read_csv(path := files_in(path), n_rows=5_000)
    short = [cells for cells in head if cells.dtype == pl.String and cells.str.len_chars().max() < 24]
    ids = [cells.name for cells in short if cells.n_unique() > 0.8 * len(head)]
    return pl.read_csv(path, columns=[name for name in head.columns if name not in ids])


def train(name, train_path, test_path, target, out, *texts):
    table = read(train_path)
    predict = FITS[name](table.drop(target), table[target].to_numpy(), list(texts))
    np.save(out, predict(pl.read_csv(test_path).drop(target)))


def as_numbers(table):
    return table.with_columns(pl.col(pl.String).hash() % 1009).to_numpy().astype(np.float64, copy=False)


def save(path, target, out):
    import lightgbm

    table = read(path)
    table = table.filter((pl.col(target) == 1) | (pl.int_range(pl.len()) % max(1, len(table) // 125_000) == 0))
    rows = lightgbm.Dataset(as_numbers(table.drop(target)), table[target], feature_name=table.drop(target).columns)
    lightgbm.train({"objective": "binary", "lambda_l2": 10, "verbose": -1}, rows).save_model(out)


def predict(model, path, out, explain=False):
    import lightgbm

    booster = lightgbm.Booster(model_file=model)
    rows = as_numbers(pl.read_csv(files_in(path), columns=booster.feature_name()))
    pl.DataFrame(booster.predict(rows, pred_contrib=explain)).write_parquet(out)


if __name__ == "__main__":
    {"train": train, "save": save, "predict": predict, "explain": partial(predict, explain=True)}[sys.argv[1]](
        *sys.argv[2:]
    )
