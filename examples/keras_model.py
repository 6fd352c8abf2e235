"""A Keras 3 model, on its JAX back end, trained by our `fit`. Needs `pip install keras`.

Usage: python keras_model.py [PAYSIM.csv]
"""

import os
import sys

os.environ["KERAS_BACKEND"] = "jax"

import keras
from exercise_data import fraud_arrays, fraud_table

from rarefind.toolkit import fit, focal_loss

(x, y), validation = fraud_arrays(fraud_table(*sys.argv[1:]))
keras.utils.set_random_seed(0)
hidden = [keras.layers.Dense(width, "relu") for width in (10, 20, 10)]
network = keras.Sequential([keras.Input((6,)), *hidden, keras.layers.Dense(2)])  # no softmax: our losses take logits


def logits(weights, x):
    return network.stateless_call(weights, [], x)[0]


weights = [variable.value for variable in network.trainable_variables]
result = fit(weights, x, y, apply=logits, loss=focal_loss, epochs=3, batch_size=1000, validation=validation)
network.set_weights(result.model)  # from here on it is an ordinary trained Keras model
print(*result.history, sep="\n")
