from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import log_softmax

from rarefind import RarefindError
from rarefind.toolkit import cross_entropy, focal_loss

gammas = st.floats(0, 5)


@st.composite
def rows(draw, classes=None):
    classes = classes or draw(st.integers(2, 5))
    logits = draw(arrays(np.float64, (4, classes), elements=st.floats(-30, 30)))
    return logits, draw(arrays(np.int64, 4, elements=st.integers(0, classes - 1)))


@given(rows(), gammas, st.floats(0.1, 10))
def test_focal_loss_is_its_formula(batch, gamma, scale):
    logits, y = batch
    alpha, log_p = np.arange(1.0, logits.shape[1] + 1), log_softmax(logits, axis=1)
    others = np.where(np.eye(logits.shape[1], dtype=bool)[y], 0, np.exp(log_p)).sum(1)
    expected = -scale * alpha[y] * others**gamma * log_p[np.arange(4), y]
    np.testing.assert_allclose(focal_loss(logits, y, gamma, alpha, scale), expected, rtol=1e-9, atol=1e-12)


@given(rows(), gammas, gammas)
def test_a_higher_gamma_never_costs_more(batch, gamma, more):
    loss = focal_loss(*batch, gamma + more)
    assert (loss >= 0).all() and (loss <= focal_loss(*batch, gamma) * (1 + 1e-12)).all()


@given(rows(), gammas, st.floats(-100, 100))
def test_only_differences_of_logits_matter_and_not_the_order_of_classes(batch, gamma, shift):
    logits, y = batch
    moved = focal_loss(logits[:, ::-1] + shift, logits.shape[1] - 1 - y, gamma)
    np.testing.assert_allclose(moved, focal_loss(logits, y, gamma), rtol=1e-9)


@given(rows(), gammas)
def test_raising_the_true_logit_lowers_the_loss(batch, gamma):
    logits, y = batch
    assert (focal_loss(logits + np.eye(logits.shape[1])[y], y, gamma) < focal_loss(logits, y, gamma)).all()


@given(rows(classes=2), gammas)
def test_one_logit_is_the_same_as_two(batch, gamma):
    logits, y = batch
    log_odds = logits[:, 1] - logits[:, 0]
    for form in (log_odds, log_odds[:, None]):
        np.testing.assert_allclose(focal_loss(form, y, gamma), focal_loss(logits, y, gamma))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("gamma", [0, 0.3, 1, 2])
def test_extreme_logits_keep_finite_losses_and_gradients(gamma, classes):
    logits = np.zeros((10, classes), np.float32)
    logits[:, 1], y = np.tile([-200, -30, 0, 30, 200], 2), np.repeat([0, 1], 5)

    def total(logits):
        return (losses := focal_loss(logits, y, gamma)).sum(), losses

    gradient, losses = map(np.asarray, jax.jit(jax.grad(total, has_aux=True))(logits))
    assert losses.dtype == np.float32 and np.isfinite(losses).all() and np.isfinite(gradient).all()
    confidently_wrong = [3, 4, 5, 6]
    assert (np.abs(gradient[confidently_wrong, 1]) > 0.99).all()
    if not gamma:
        expected = -log_softmax(logits.astype(float), axis=1)[np.arange(10), y]
        np.testing.assert_allclose(losses, expected, rtol=1e-6, atol=1e-15)


def test_a_row_that_is_wrong_by_any_margin_keeps_its_whole_gradient():
    gradient = jax.grad(lambda logits: focal_loss(logits, np.zeros(3, int)).sum())(np.float32([39, 1e8, 1e30]))
    np.testing.assert_allclose(gradient, 1, rtol=1e-4)


def test_each_class_gets_its_weight_once():
    common, rare = focal_loss(np.log([[0.6, 0.4], [0.4, 0.6]]), [0, 1], alpha=0.9)
    assert rare == pytest.approx(9 * common)
    for loss in (partial(focal_loss, alpha=[1, 2, 5]), partial(cross_entropy, class_weight=[1, 2, 5])):
        costs = loss(np.zeros((3, 3)), [0, 1, 2])
        assert costs / costs[0] == pytest.approx([1, 2, 5])


@pytest.mark.parametrize("alpha, classes", [(0, 2), (1, 2), (4.0, 2), (0.25, 3), ([1, 2], 3)])
def test_an_ambiguous_alpha_is_refused(alpha, classes):
    with pytest.raises(RarefindError, match="one value per class"):
        focal_loss(np.zeros((1, classes)), [0], alpha=alpha)
