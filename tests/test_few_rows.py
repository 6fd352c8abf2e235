"""A few rows go through all the members at once, and many go through each in turn. The scores must agree."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made_up import sales

import rarefind
from rarefind.columns.parsing import parse
from rarefind.features.backend import NUMPY, Index
from rarefind.features.encoding import Encoded
from rarefind.features.numeric import NumericFeatures
from rarefind.features.relations import Relations
from rarefind.features.stacked import StackedFeatures
from rarefind.features.target_encoding import TargetEncoding


def crossed(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = (rng.integers(0, size + seed, rows) for size in (8, 8, 60))
    x = np.where(rng.random((120, rows)) < 0.02, np.nan, rng.normal(size=(120, rows)))
    names = {name: np.char.add("v", codes.astype(str)) for name, codes in {"a": a, "b": b, "c": c}.items()}
    y = np.where(((a + b) % 4 == 0) & (c < 30), 1, 2 * (x[0] * x[1] > 1))
    return pl.DataFrame(names | {f"x{place}": values for place, values in enumerate(x)}), y


def payments(rows, seed=0):
    table = rarefind.simulated_payments(rows, seed=seed)
    return table.drop("label"), table["label"]


@pytest.mark.parametrize(
    ("make", "settings"),
    [(sales, {}), (crossed, {}), (payments, {}), (payments, {"layers": []}), (sales, {"features.numbers": "standard"})],
)
def test_a_row_scores_the_same_among_few_and_among_many(make, settings):
    model = rarefind.Classifier(effort="quick", epochs=3, settings=settings, random_state=0).fit(*make(3_000)).model_
    typed = parse(make(200, seed=1)[0], model.inputs)
    for scorer in (model.scorer, replace(model.scorer, cascade=1e-100)):
        few = [scorer.predict_proba(typed.take(slice(start, start + 8))) for start in range(0, 200, 8)]
        assert np.vstack(few) == pytest.approx(scorer.predict_proba(typed), abs=1e-5)


def test_the_keys_of_many_huge_crosses_do_not_overflow():
    size, slots = 1_000_000, [np.array([999_998, 999_999, 0])] * 3
    key = np.array([999_998 * (size**2 + size + 1)])
    tables = [TargetEncoding((0, 1, 2), (size,) * 3, Index(key), np.float32([[n], [-n]])) for n in range(1, 21)]
    members = [NumericFeatures(Relations({}), own, np.zeros(10), np.ones(10)) for own in (tables[:10], tables[10:])]
    encoded = Encoded(np.zeros((3, 0)), slots, np.zeros((3, 0), bool), [], None)
    together, _ = StackedFeatures(members, 0, 0).apply(encoded)
    assert np.array_equal(together, [member.apply(NUMPY, encoded)[0] for member in members])
