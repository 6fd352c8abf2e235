"""The usual alternatives at their defaults, behind one interface: `fit(X, y)` gives a function of new rows.

The function returns probabilities, a column per class in sorted order.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl


def _strings(X, but=()):
    return [name for name, dtype in X.schema.items() if dtype == pl.String and name not in but]


def _without_ids(X):
    return X.drop([name for name in _strings(X) if X[name].n_unique() > 0.9 * len(X)])


def catboost(X, y, texts=()):
    from catboost import CatBoostClassifier

    columns = _without_ids(X.drop(texts)).columns
    categories = _strings(X[columns])

    def frame(rows):
        return rows[columns].with_columns(pl.col(categories).fill_null("")).to_pandas()

    model = CatBoostClassifier(verbose=0, cat_features=categories, allow_writing_files=False).fit(frame(X), y)
    return lambda rows: model.predict_proba(frame(rows))


def lightgbm(X, y, texts=(), **settings):
    from lightgbm import LGBMClassifier

    columns = _without_ids(X.drop(texts)).columns
    kinds = {name: pl.Enum(X[name].drop_nulls().unique().sort()) for name in _strings(X[columns])}

    def frame(rows):
        plain = rows[columns].cast(kinds, strict=False)
        return plain.rename({name: f"x{place}" for place, name in enumerate(columns)}).to_pandas()

    model = LGBMClassifier(verbose=-1, **settings).fit(frame(X), y)
    return lambda rows: model.predict_proba(frame(rows))


def _joined(X, texts):
    return X.select(pl.concat_str(pl.col(texts).fill_null(""), separator=" ")).to_series().to_list()


def tfidf_logistic(X, y, texts):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    model = make_pipeline(make_union(words, characters), LogisticRegression(C=4, max_iter=1000))
    model.fit(_joined(X, texts), y)
    return lambda rows: model.predict_proba(_joined(rows, texts))


def fasttext(X, y, texts):
    from fasttext import train_supervised

    def lines(rows):
        return [" ".join(text.lower().split()) for text in _joined(rows, texts)]

    classes, codes = np.unique(y, return_inverse=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        path.write_text("".join(f"__label__{k} {line}\n" for k, line in zip(codes, lines(X), strict=True)), "utf-8")
        model = train_supervised(str(path), epoch=25, wordNgrams=2, minn=2, maxn=5, verbose=0)

    def predict(rows):
        probabilities = np.zeros((len(rows), len(classes)))
        for row, labels, scores in zip(probabilities, *model.predict(lines(rows), k=-1), strict=True):
            row[[int(label.removeprefix("__label__")) for label in labels]] = scores
        return probabilities

    return predict
