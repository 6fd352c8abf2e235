"""`fraud-focal` in Keras, tuned for speed: Polars reads, and one call runs 256 steps. Prints its figures as JSON.

Usage: KERAS_BACKEND=jax python keras_fraud.py TRAIN.csv TEST.csv BASE_RATE SEED COLUMN...
"""

import json
import sys

import keras
import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

train_path, test_path, base_rate, seed, *columns = sys.argv[1:]
train, test = (pl.read_csv(path, columns=[*columns, "isFraud"]) for path in (train_path, test_path))
# Keras validates on the last rows, and PaySim is in time order. A random fifth is what the exercise holds out.
train = train.sample(fraction=1, shuffle=True, seed=int(seed))
centre, spread = train[columns].mean().to_numpy(), train[columns].std().to_numpy()
x, x_test = (((rows[columns].to_numpy() - centre) / spread).astype(np.float32) for rows in (train, test))

keras.utils.set_random_seed(int(seed))
hidden = [keras.layers.Dense(width, "relu") for width in (10, 20, 10)]
network = keras.Sequential([keras.Input((len(columns),)), *hidden, keras.layers.Dense(2, "softmax")])
network.compile("adam", keras.losses.CategoricalFocalCrossentropy(alpha=1.0, gamma=2.0), steps_per_execution=256)
one_hot = np.eye(2, dtype=np.float32)[train["isFraud"].to_numpy()]
network.fit(x, one_hot, batch_size=1000, epochs=3, validation_split=0.2, verbose=0)

fraud = test["isFraud"].to_numpy() == 1
weights = np.where(fraud, float(base_rate) / fraud.mean(), (1 - float(base_rate)) / (1 - fraud.mean()))
print(json.dumps({"ap": average_precision_score(fraud, np.asarray(network(x_test))[:, 1], sample_weight=weights)}))
