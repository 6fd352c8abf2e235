"""The tweets network before and after adding dropout.

Usage: python dropout.py [Tweets.csv]
"""

import sys

import numpy as np
from exercise_data import tweets_arrays, tweets_table

from rarefind.toolkit import Dense, Dropout, fit

(x, y), validation = tweets_arrays(tweets_table(*sys.argv[1:]))
rng = np.random.default_rng(0)
first, second, output = Dense(x.shape[1], 64, "relu", seed=rng), Dense(64, 64, "relu", seed=rng), Dense(64, 3, seed=rng)
networks = {"plain": [first, second, output], "dropout": [first, Dropout(0.5), second, Dropout(0.5), output]}

# 512 rows a step, as in the exercise, or fewer on a small file, which would otherwise get too few steps.
batch_size = min(512, len(y) // 20)
results = {}
for name, layers in networks.items():
    results[name] = fit(layers, x, y, optimizer="rmsprop", epochs=20, batch_size=batch_size, validation=validation)
    figures = ", ".join(f"{key} {value:.3f}" for key, value in results[name].history[-1].items() if key != "epoch")
    print(f"{name}: the least validation loss is at epoch {results[name].best_epoch}. At epoch 20: {figures}")
