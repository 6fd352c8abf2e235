import subprocess
import sys
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.sparse
from made_up import logistic_rows

from rarefind import RarefindError
from rarefind.toolkit import (
    BagOfWords,
    Dense,
    Dropout,
    Optimizer,
    cross_entropy,
    evaluate,
    fit,
    focal_loss,
    forward,
    minibatches,
    predict_logits,
    value_and_gradient,
)

frame, Y, _ = logistic_rows(600, rate=0.3, strength=3)
X = frame.to_numpy()
LINEAR = {"matrix": np.zeros((3, 2), np.float32), "bias": np.zeros(2, np.float32)}


def linear(weights, x):
    return x @ weights["matrix"] + weights["bias"]


def layers():
    return [Dense(3, 8, "relu"), Dropout(0.25), Dense(8, 2)]


class Network(eqx.Module):
    hidden: eqx.nn.Linear
    dropout: eqx.nn.Dropout
    output: eqx.nn.Linear

    def __init__(self):
        first, second = jax.random.split(jax.random.key(0))
        self.hidden, self.output = eqx.nn.Linear(3, 8, key=first), eqx.nn.Linear(8, "scalar", key=second)
        self.dropout = eqx.nn.Dropout(0.25)

    def __call__(self, row, *, key=None):
        return self.output(self.dropout(jax.nn.relu(self.hidden(row)), key=key))


def assert_same_weights(first, second):
    for mine, theirs in zip(
        *(jax.tree.leaves(eqx.filter(tree, eqx.is_array)) for tree in (first, second)), strict=True
    ):
        np.testing.assert_allclose(mine, theirs, atol=1e-5)


@pytest.mark.parametrize(
    "model, apply",
    [
        (LINEAR, linear),
        (Network(), None),
        (layers(), None),
        ([Network().hidden, jax.nn.gelu, eqx.nn.Dropout(0.1), Dense(8, 1)], None),
    ],
    ids=["bare", "class", "list", "list of Equinox layers"],
)
def test_every_style_learns_and_comes_back_in_its_own_form(model, apply):
    result = fit(model, X[:400], Y[:400], apply=apply, rate=0.03, epochs=6, validation=(X[400:], Y[400:]))
    assert type(result.model) is type(model)
    best = result.history[result.best_epoch - 1]
    assert best["val_accuracy"] > 0.8
    assert evaluate(result.model, X[400:], Y[400:], apply=apply)["loss"] == pytest.approx(best["val_loss"])


def test_dropout_acts_only_in_training_and_follows_the_seed():
    model = layers()
    np.testing.assert_allclose(predict_logits(model, X), predict_logits([model[0], model[2]], X), atol=1e-6)
    losses = [fit(model, X, Y, epochs=1, shuffle=False, seed=seed).history[0]["loss"] for seed in (0, 0, 1)]
    assert losses[0] == losses[1] != losses[2]


def test_eager_mode_shows_real_values_and_matches_the_compiled_run(capsys):
    def network(weights, x, key, watch):
        units = jax.nn.relu(linear(weights, x))  # exactly 0 at first, where only ReLU's own gradient rule is right
        watch(weights["matrix"], units)
        units = jnp.array(units) + jnp.asarray([weights["bias"][1], weights["bias"][0]]).astype(jnp.float32)
        return Dropout(0.5)(units + linear(weights, x) * jax.lax.stop_gradient(1 + weights["bias"]), key=key)

    def watch(matrix, units):
        assert not isinstance(matrix, jax.core.Tracer) and not isinstance(units, jax.core.Tracer)
        print(f"{float(units.mean()):.3f}", np.asarray(matrix).shape)

    run = partial(fit, LINEAR, X[:40], Y[:40], loss=focal_loss, rate=0.1, epochs=2, batch_size=16)
    eager = run(apply=partial(network, watch=watch), eager=True)
    compiled = run(apply=partial(network, watch=lambda *_: None))
    printed = capsys.readouterr().out.splitlines()
    assert len(printed) == 6 and printed[0] == "0.000 (3, 2)" != printed[-1]
    assert_same_weights(eager.model, compiled.model)
    assert eager.history == [pytest.approx(record, abs=1e-5) for record in compiled.history]


def test_eager_mode_shows_an_equinox_class_its_real_rows():
    seen = []

    class Watched(Network):
        def __call__(self, row, *, key=None):
            seen.append(np.asarray(row))
            return super().__call__(row, key=key)

    settings = {"rate": 0.1, "epochs": 1, "batch_size": 3, "shuffle": False, "validation": (X[6:8], Y[6:8])}
    eager = fit(Watched(), X[:6], Y[:6], eager=True, **settings)
    np.testing.assert_allclose(seen, X[:8], atol=1e-6)
    assert_same_weights(eager.model, fit(Network(), X[:6], Y[:6], **settings).model)


def test_the_callback_sees_each_epoch_and_only_a_boolean_stops_it():
    seen = []

    def callback(record, model):
        seen.append(model)
        return np.bool_(True) if record["epoch"] == 3 else 1

    result = fit(LINEAR, X, Y, apply=linear, callback=callback)
    assert len(result.history) == len(seen) == result.best_epoch == 3
    assert_same_weights(seen[-1], result.model)


def test_nan_inputs_are_found_even_behind_a_relu():
    x = X.copy()
    x[250, 1] = np.nan
    with pytest.raises(RarefindError, match="NaN at step 3.*inputs"):
        fit(layers(), x, Y, batch_size=100, shuffle=False)
    with pytest.raises(RarefindError, match="after step 6.*validation rows"):
        fit(LINEAR, X, Y, apply=linear, batch_size=100, validation=(x, Y))


def test_other_nans_name_their_likely_cause():
    with pytest.raises(RarefindError, match="NaN at step 2.*learning rate"):
        fit([Dense(3, 8), Dense(8, 2)], X, Y, optimizer="sgd", rate=1e30)
    with pytest.raises(RarefindError, match="NaN at step 1.*square root"):
        fit(LINEAR, X, Y, apply=lambda weights, x: jnp.sqrt(linear(weights, x)))


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"model": LINEAR}, "apply="),
        ({"model": [jax.nn.relu]}, "no weights"),
        ({"model": [Dense(4, 2)]}, "4 inputs was given 3"),
        ({"x": X.astype(str)}, "array of numbers"),
        ({"y": Y[:5]}, "each of 600 rows"),
        ({"y": 2 * Y - 1}, "class numbers from 0"),
        ({"y": 2 * Y}, "class 2, but .* only 2 classes"),
        ({"loss": lambda logits, y: focal_loss(logits, y).mean()}, "one value per row"),
        ({"optimizer": "adan"}, "'adam'"),
        ({"loss": "mse"}, "no loss 'mse'.*'cross_entropy'"),
        ({"class_weight": {"fraud": 5}}, "class numbers from 0 to 1"),
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"patience": 2}, "validation="),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(RarefindError, match=message):
        fit(**{"model": layers(), "x": X, "y": Y} | changes)


def test_bad_layers_are_named():
    with pytest.raises(RarefindError, match="'relu'"):
        Dense(3, 2, "rellu")
    with pytest.raises(RarefindError, match="'glorot'"):
        Dense(3, 2, initializer="glorott")
    with pytest.raises(RarefindError, match="less than 1"):
        Dropout(1)
    for as_in_keras in (lambda: Dense(16, "relu"), lambda: Dense(16, activation="relu")):
        with pytest.raises(RarefindError, match=r"write Dense\(INPUTS, 16, 'relu'\)"):
            as_in_keras()
    with pytest.raises(RarefindError, match="Leave out 'softmax'"):
        Dense(16, 2, "softmax")


def test_what_a_keras_user_writes_is_accepted():
    run = partial(fit, LINEAR, apply=linear, epochs=1)
    expected = run(X, Y, loss=partial(cross_entropy, class_weight=[1, 20]), validation=(X, Y)).history
    rows = scipy.sparse.csr_matrix(X), np.eye(2)[Y.astype(int)]
    found = run(*rows, loss="categorical_crossentropy", class_weight={1: 20}, validation=rows).history
    assert found == [pytest.approx(record) for record in expected]


def test_a_bag_of_words_has_the_commonest_training_words():
    bag = BagOfWords(["Late, late flight", "late bag", "the flight", None], size=2)
    assert bag.words == ["late", "flight"]
    assert bag(["FLIGHT to Rome", "", "late late"]).tolist() == [[0, 1], [0, 0], [1, 0]]
    for wrong in ("one text", [1, 2], frame):
        with pytest.raises(RarefindError, match="column of strings"):
            bag(wrong)


def test_an_optax_optimizer_goes_downhill_like_a_named_one():
    ours, theirs = (fit(LINEAR, X, Y, apply=linear, optimizer=rule, rate=0.1) for rule in ("sgd", optax.sgd(1)))
    assert_same_weights(ours.model, theirs.model)


@pytest.mark.parametrize("eager", [False, True])
def test_a_hand_written_loop_matches_fit(eager):
    model = start = [Dense(3, 8, "tanh"), Dense(8, 2)]
    gradient_of = value_and_gradient(lambda model, x, y: focal_loss(forward(model, x), y).mean(), eager=eager)
    optimizer = Optimizer("adam", 0.01)
    for x, y in minibatches(X, Y, 250, seed=4):
        model = optimizer.apply(model, gradient_of(model, x, y)[1])
    assert_same_weights(model, fit(start, X, Y, loss=focal_loss, rate=0.01, epochs=1, batch_size=250, seed=4).model)


def test_the_product_trains_without_equinox():
    code = "import sys, rarefind.training.train, rarefind.engine.ensemble; sys.exit('equinox' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_muon_trains_weights_of_any_number_of_axes():
    def apply(weights, x):
        return jnp.einsum("ri,aic->rc", x, weights["stack"]) + weights["bias"]

    start = {"stack": np.zeros((2, 3, 2), np.float32), "bias": np.zeros(2, np.float32)}
    assert fit(start, X, Y, apply=apply, optimizer="muon", rate=0.05, epochs=4).history[-1]["accuracy"] > 0.8
