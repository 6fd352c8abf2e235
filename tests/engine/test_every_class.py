import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from rarefind import Classifier
from rarefind.features.targets import class_targets


@given(st.integers(3, 300))
def test_every_class_has_targets_of_its_own_and_they_grow_slowly(classes):
    y = np.r_[np.arange(classes), np.random.default_rng(classes).integers(classes, size=500)]
    codes = class_targets(y)[:, :classes].T
    assert len(np.unique(codes, axis=0)) == classes and codes.any(1).all() and codes.any(0).all()
    assert codes.shape[1] <= min(classes + 1, 17 + 1.2 * classes**0.5)


def test_two_classes_have_the_smaller_as_their_target():
    assert class_targets(np.array([1, 1, 0])).tolist() == [[False, False, True]]


@pytest.mark.parametrize("signal, classes", [("category", 12), ("equal amounts", 12), ("category", 30)])
def test_the_rarest_classes_get_features(signal, classes):
    rng, shares = np.random.default_rng(0), np.r_[classes / 4, np.linspace(1, 0.4, classes - 1)]
    y = rng.choice(classes, rows := 500 * classes, p=shares / shares.sum())
    if signal == "category":
        columns = {
            "shop": [f"shop-{label}-{number}" for label, number in zip(y, rng.integers(12, size=rows), strict=True)]
        }
    else:
        total = rng.lognormal(3, 1, rows).round(2)
        columns = {"total": total} | {
            f"x{k}": np.where(y == k, total, rng.permutation(total)) for k in range(1, classes)
        }
    table, new = pl.DataFrame(columns), np.arange(rows) % 3 == 0
    model = Classifier(folds=1, epochs=12, keep=table.columns).fit(table.filter(~new), y[~new])
    scores = model.predict_proba(table.filter(new))
    assert np.mean([average_precision_score(y[new] == k, scores[:, k]) for k in range(classes - 4, classes)]) > 0.9
