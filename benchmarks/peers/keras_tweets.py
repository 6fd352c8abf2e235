"""`text-dropout` in Keras, with a whole epoch in each call. Prints its history and test accuracy as JSON.

Usage: KERAS_BACKEND=jax python keras_tweets.py Tweets.csv SEED
"""

import json
import sys
from collections import Counter

import keras
import numpy as np
import polars as pl

from rarefind.features.words import clean

path, seed = sys.argv[1], int(sys.argv[2])
tweets = pl.read_csv(path, columns=["text", "airline_sentiment"]).sample(fraction=1, shuffle=True, seed=seed)
texts = [clean(text) for text in tweets["text"]]
y = np.unique(tweets["airline_sentiment"].to_numpy(), return_inverse=True)[1]
trained, validated = int(0.81 * len(y)), int(0.9 * len(y))

commonest = Counter(word for words in texts[:trained] for word in words).most_common(10_000)
places = {word: place for place, (word, _) in enumerate(commonest)}
x = np.zeros((len(y), len(places)), np.float32)
for row, words in zip(x, texts, strict=True):
    row[[places[word] for word in words if word in places]] = 1

keras.utils.set_random_seed(seed)
hidden = [layer for _ in range(2) for layer in (keras.layers.Dense(64, "relu"), keras.layers.Dropout(0.5))]
network = keras.Sequential([keras.Input((len(places),)), *hidden, keras.layers.Dense(3, "softmax")])
network.compile("rmsprop", "sparse_categorical_crossentropy", metrics=["accuracy"], steps_per_execution=32)
validation = x[trained:validated], y[trained:validated]
history = network.fit(
    x[:trained], y[:trained], batch_size=512, epochs=20, validation_data=validation, verbose=0
).history
accuracy = np.mean(np.asarray(network(x[validated:])).argmax(1) == y[validated:])
epochs = [dict(zip(history, figures, strict=True)) for figures in zip(*history.values(), strict=True)]
print(json.dumps({"history": epochs, "accuracy": accuracy}))
