import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from rarefind.decide.calibration import fit_calibration, undo_focus

gammas = st.sampled_from([0, 0.3, 1, 2, 5])


@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=4), gammas)
def test_undoing_the_focus_gives_the_mix_whose_focal_loss_was_minimised(amounts, gamma):
    mix = np.array(amounts) / sum(amounts)

    def focal_loss(logits):
        log_q = log_softmax(logits)
        return np.log(-mix @ ((1 - np.exp(log_q)) ** gamma * log_q))

    best = minimize(focal_loss, np.zeros(len(mix)), tol=1e-9).x
    np.testing.assert_allclose(softmax(undo_focus(np, best[None], gamma))[0], mix, rtol=1e-3)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.floats(-1e4, 1e4) | st.floats(-40, 40), min_size=2, max_size=4), gammas)
def test_undoing_the_focus_is_finite_at_any_logit_and_keeps_the_order_of_classes(logits, gamma):
    undone = undo_focus(np, np.sort([logits]), gamma)
    assert np.isfinite(undone).all()
    assert (np.diff(undone) > -1e-9).all()


@given(gammas)
def test_undoing_the_focus_keeps_the_order_of_rows(gamma):
    logits = np.c_[np.zeros(4_001), np.linspace(-200, 200, 4_001)]
    assert (np.diff(undo_focus(np, logits, gamma) @ [-1, 1]) > 0).all()


@given(st.floats(0.3, 3), st.lists(st.floats(-3, 3), min_size=2, max_size=4))
def test_a_known_slope_and_bias_are_recovered_from_weighted_labels(slope, bias):
    classes = len(bias)
    logits = np.random.default_rng(0).normal(size=(200, classes))
    truth = softmax(slope * logits + bias, axis=1)
    # Each row comes once with each label, weighted by its chance, so that there is no sampling error.
    rows, labels = np.repeat(logits, classes, axis=0), np.tile(np.arange(classes), 200)
    fitted = fit_calibration(rows, labels, 1e4 * truth.ravel(), np.zeros(classes))
    assert fitted.slope == pytest.approx(slope, rel=1e-2)
    np.testing.assert_allclose(fitted.bias - fitted.bias[0], np.subtract(bias, bias[0]), atol=1e-2)


@pytest.mark.parametrize("direction", [1, -1], ids=["separable", "backwards"])
def test_calibration_never_runs_away_or_reverses_a_ranking(direction):
    logits = np.c_[np.zeros(100), np.linspace(-3, 3, 100)]
    fitted = fit_calibration(logits, (direction * logits[:, 1] > 0).astype(int), np.ones(100), np.zeros(2))
    scores = fitted(np, logits)[:, 1]
    assert (np.diff(scores) > 0).all()
    assert 0 < scores[0] < scores[-1] < 1
