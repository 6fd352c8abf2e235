"""One network written three ways. From the same weights they give the same outputs, before training and after.

Usage: python three_model_styles.py [PAYSIM.csv]
"""

import sys

import equinox as eqx
import jax
import numpy as np
from exercise_data import fraud_arrays, fraud_table

from rarefind.toolkit import Dense, fit, predict_logits

(x, y), (x_held, _) = fraud_arrays(fraud_table(*sys.argv[1:]))

# A sequential list.
rng = np.random.default_rng(0)
shapes = [(6, 10, "relu"), (10, 20, "relu"), (20, 10, "relu"), (10, 2, None)]
sequence = [Dense(*shape, initializer="truncated_normal", seed=rng) for shape in shapes]

# Bare weights, and a function of a batch.
weights = [(layer.matrix, layer.bias) for layer in sequence]


def network(weights, x):
    *hidden, (last_matrix, last_bias) = weights
    for matrix, bias in hidden:
        x = jax.nn.relu(x @ matrix + bias)
    return x @ last_matrix + last_bias


# A class that owns its layers. As usual in Equinox, it is written for one row.
class Network(eqx.Module):
    hidden: list[Dense]
    output: Dense

    def __call__(self, row):
        for layer in self.hidden:
            row = layer(row)
        return self.output(row)


styles = {
    "bare weights": (weights, network),
    "class": (Network(sequence[:-1], sequence[-1]), None),
    "list": (sequence, None),
}
before, after = {}, {}
for name, (model, apply) in styles.items():
    trained = fit(model, x, y, apply=apply, epochs=3, batch_size=1000).model
    before[name], after[name] = (predict_logits(version, x_held, apply=apply) for version in (model, trained))
    print(f"{name:13} the first row's logits: {before[name][0]} before training, {after[name][0]} after")
