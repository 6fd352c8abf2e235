import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

import rarefind
from rarefind.engine.loop import Run
from rarefind.engine.towers import blended, is_hopeless
from rarefind.engine.whitening import Whitening
from rarefind.features.backend import NUMPY
from rarefind.features.numeric import FittedFeatures
from rarefind.network import Inputs, score


def network(rng, inputs):
    shapes = {"0.numeric": (inputs, 4), "0.bias": 4, "1.matrix": (4, 2), "1.bias": 2}
    return {f"table.{name}": rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def logits(weights, values):
    return score(NUMPY, weights, Inputs(values, np.zeros((len(values), 0)), [], None), "silu")


@given(st.integers(0, 99), st.integers(1, 6), st.integers(2, 50))
def test_whitening_folds_into_the_first_layer(seed, numbers, rows):
    rng = np.random.default_rng(seed)
    values = (rng.standard_cauchy((rows, numbers)) * (rng.random(numbers) < 0.8)).astype(np.float32)
    features = FittedFeatures(None, values, None, {})
    whitening = Whitening.fit(features)
    whitened = whitening.applied_to(features)
    trained = network(rng, numbers)
    expected = logits(trained, whitened.values)
    np.testing.assert_allclose(logits(whitening.folded_into(trained), values), expected, rtol=1e-3, atol=1e-2)


def run_of(weights, ap):
    return Run([weights], [weights], 1, [{"val_ap": ap}])


@pytest.mark.parametrize(("rare_rows", "least", "most"), [(5, 0.5, 0.6), (100, 0.75, 0.85), (3_000, 1, 1)])
def test_the_better_tower_weighs_more_as_rare_rows_grow(rare_rows, least, most):
    rng = np.random.default_rng(0)
    towers, values = [network(rng, 3), network(rng, 3)], rng.normal(size=(5, 3))
    worse, better = (logits(tower, values) for tower in towers)

    def share(members):
        shares = (logits(members[0], values) - worse) / (better - worse)
        assert shares == pytest.approx(shares[0, 0], abs=1e-3)
        return round(shares[0, 0], 3)

    first, second = run_of(towers[0], 0.45), run_of(towers[1], 0.5)
    run = blended(first, second, lambda members: {"val_ap": 0.45 + 0.05 * share(members)}, rare_rows)
    assert least <= share(run.best) <= most
    assert run.history == second.history


@pytest.mark.parametrize(("scores", "hopeless"), [([0.5, 0.5], False), ([0.5] * 3, True), ([0.3, 0.4, 0.5], False)])
def test_a_tower_is_given_up_only_when_far_behind_and_not_gaining(scores, hopeless):
    assert is_hopeless([{"val_ap": ap} for ap in scores], run_of({}, 0.9), 200) == hopeless


@pytest.mark.parametrize("rows", [300, 1_000], ids=["linear", "networks"])
def test_the_second_tower_finds_a_small_difference_among_correlated_measurements(rows):
    rng = np.random.default_rng(0)
    own = rng.normal(size=(6_000, 24))
    X = pl.DataFrame(4 * rng.normal(size=(6_000, 1)) + own)
    y = own @ np.resize([1, -1], 24) + rng.normal(size=6_000) > 7.5

    def ap(towers):
        model = rarefind.Classifier(settings={"towers": towers}, random_state=0).fit(X[:rows], y[:rows])
        return average_precision_score(y[1_000:], model.predict_proba(X[1_000:])[:, 1])

    assert ap("auto") > ap(1) + 0.1
