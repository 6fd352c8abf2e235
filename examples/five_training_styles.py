"""The fraud network trained five ways: three through `fit`, and two by a hand-written loop.

Usage: python five_training_styles.py [PAYSIM.csv]
"""

import sys
from functools import partial

import numpy as np
from exercise_data import fraud_arrays, fraud_table

from rarefind import toolkit
from rarefind.toolkit import Dense, cross_entropy, focal_loss

train, validation = fraud_arrays(fraud_table(*sys.argv[1:]))
# The exercise's three epochs of PaySim are 15,000 steps. A small file needs more epochs to learn anything.
epochs = 3 if len(train[1]) > 1_000_000 else 30
rng = np.random.default_rng(0)
start = [Dense(*shape, seed=rng) for shape in [(6, 10, "relu"), (10, 20, "relu"), (20, 10, "relu"), (10, 2)]]


def by_fit(loss, **settings):
    return toolkit.fit(start, *train, loss=loss, epochs=epochs, batch_size=1000, validation=validation, **settings).last


def by_hand(loss):
    model, optimizer = start, toolkit.Optimizer("adam", 0.001)
    gradient_of = toolkit.value_and_gradient(lambda model, x, y: loss(toolkit.forward(model, x), y).mean())
    for epoch in range(1, epochs + 1):
        for x, y in toolkit.minibatches(*train, 1000, seed=epoch):
            _, gradient = gradient_of(model, x, y)
            model = optimizer.apply(model, gradient)
        figures = [toolkit.evaluate(model, *rows, loss=loss) for rows in (train, validation)]
        print(f"epoch {epoch}:", " | ".join("loss {loss:.4f} accuracy {accuracy:.4f}".format(**row) for row in figures))
    return model


models = {
    "fit, cross-entropy": by_fit(cross_entropy, patience=5, plateau_patience=5),
    "fit, weights 1 and 20": by_fit(partial(cross_entropy, class_weight=[1, 20])),
    "fit, focal": by_fit(focal_loss, patience=5, plateau_patience=5),
    "by hand, cross-entropy": by_hand(cross_entropy),
    "by hand, focal": by_hand(partial(focal_loss, scale=4)),
}

recalls, fraud = {}, validation[1] == 1
for name, model in models.items():
    flagged = toolkit.predict_logits(model, validation[0]).argmax(1) == 1
    recalls[name], precision = flagged[fraud].mean(), fraud[flagged].sum() / max(1, flagged.sum())
    print(f"{name:23} errors {(flagged != fraud).sum():5}  precision {precision:.3f}  recall {recalls[name]:.3f}")
