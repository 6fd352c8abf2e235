import os
from functools import partial

import jax
import numpy as np
import pytest

from rarefind.toolkit import cross_entropy, fit, focal_loss, value_and_gradient

RNG = np.random.default_rng(0)
# One input is tiny, and so are its gradients: that is where the place of an optimizer's epsilon shows.
X = (RNG.normal(size=(310, 6)) * [1, 1, 1, 1, 1, 1e-4]).astype(np.float32)
Y = np.digitize(X[:, 0] + RNG.normal(size=310), [0.5, 1.5])
ONE_HOT = np.eye(3, dtype=np.float32)[Y]


@pytest.fixture(scope="module")
def keras():
    os.environ["KERAS_BACKEND"] = "jax"
    import keras

    return keras


@pytest.fixture
def theirs(keras):
    dense = partial(keras.layers.Dense, kernel_initializer=keras.initializers.GlorotUniform(seed=1))
    return keras.Sequential([keras.Input((6,)), dense(10, "relu"), dense(3)])


def ours(weights, x):
    return jax.nn.relu(x @ weights[0] + weights[1]) @ weights[2] + weights[3]


@pytest.mark.parametrize("gamma, alpha", [(0, None), (0, [1, 2, 5]), (2, None), (0.5, [0.2, 0.3, 0.5])])
def test_losses_and_gradients_agree(keras, theirs, gamma, alpha):
    if gamma:
        loss = keras.losses.CategoricalFocalCrossentropy(alpha or 1.0, gamma, from_logits=True)
    else:
        weights = None if alpha is None else np.float32(alpha)[Y]
        loss = partial(keras.losses.CategoricalCrossentropy(from_logits=True), sample_weight=weights)
    mine = partial(focal_loss, gamma=gamma, alpha=alpha) if gamma else partial(cross_entropy, class_weight=alpha)
    start = theirs.get_weights()
    expected = value_and_gradient(lambda weights: loss(ONE_HOT, theirs.stateless_call(weights, [], X)[0]))(start)
    found = value_and_gradient(lambda weights: mine(ours(weights, X), Y).mean())(start)
    for first, second in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(first, second, rtol=1e-4, atol=1e-6)


def test_binary_focal_loss_agrees(keras):
    logits, y = 3 * X[:, :1], Y > 0
    expected = keras.losses.binary_focal_crossentropy(y[:, None], logits, True, alpha=0.75, gamma=2, from_logits=True)
    np.testing.assert_allclose(focal_loss(logits, y, alpha=0.75), expected, atol=1e-4)


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])
def test_twenty_steps_agree(keras, theirs, optimizer):
    # Ten batches an epoch, of which the last is short.
    settings = {"epochs": 2, "batch_size": 32, "shuffle": False}
    result = fit(theirs.get_weights(), X, Y, apply=ours, loss=focal_loss, optimizer=optimizer, **settings)
    theirs.compile(optimizer, keras.losses.CategoricalFocalCrossentropy(1.0, from_logits=True), metrics=["accuracy"])
    history = theirs.fit(X, ONE_HOT, verbose=0, **settings).history
    assert int(theirs.optimizer.iterations.numpy()) == 20
    for mine, expected in zip(result.model, theirs.get_weights(), strict=True):
        np.testing.assert_allclose(mine, expected, atol=1e-4)
    for figure in ("loss", "accuracy"):
        assert [record[figure] for record in result.history] == pytest.approx(history[figure], abs=1e-4)


def test_plateau_and_stopping_fire_on_the_same_epochs(keras, theirs):
    settings = {"epochs": 60, "batch_size": 10, "shuffle": False}
    rules = {"patience": 7, "plateau_patience": 2, "plateau_factor": 0.5, "plateau_floor": 0.01}
    held_out = X[40:], Y[40:]
    result = fit(theirs.get_weights(), X[:40], Y[:40], apply=ours, rate=0.03, validation=held_out, **rules, **settings)

    stopping = keras.callbacks.EarlyStopping(patience=7, restore_best_weights=True)
    callbacks = [keras.callbacks.ReduceLROnPlateau(patience=2, factor=0.5, min_lr=0.01), stopping]
    theirs.compile(keras.optimizers.Adam(0.03), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    history = theirs.fit(X[:40], Y[:40], validation_data=held_out, callbacks=callbacks, verbose=0, **settings).history

    rates = [record["rate"] for record in result.history]
    assert rates == pytest.approx(history["learning_rate"])
    assert len(rates) < 60 and set(rates) == {0.03, 0.015, 0.01}
    assert result.best_epoch == stopping.best_epoch + 1
    np.testing.assert_allclose(result.model[0], theirs.get_weights()[0], atol=1e-4)
