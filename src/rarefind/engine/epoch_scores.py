"""The held-out figures of each epoch, which decide when to stop."""

import numpy as np

from rarefind.arrays import balanced, log_softmax, priority_sample
from rarefind.engine.loop import Record
from rarefind.engine.losses import is_correct, label_loss
from rarefind.engine.training_data import TrainingData
from rarefind.features.backend import NUMPY
from rarefind.features.numeric import FittedFeatures
from rarefind.metrics.curves import average_precision
from rarefind.metrics.scores import mean, rare_ap
from rarefind.network import Inputs, Weights, score
from rarefind.parallel import in_threads

ROWS_AT_ONCE = 2048
MOST_LOGITS = 5_000_000  # With hundreds of classes, a mean over them is steady on a few rows of each.


class EpochScores:
    """Each member's tuning rows, scored after every epoch by the code that will score new rows."""

    def __init__(self, data: TrainingData, rng: np.random.Generator) -> None:
        self._data = data
        y, weight = data.rows.y, data.rows.weight
        tuning = np.flatnonzero(data.split.tune.any(0))
        # By row, not by weight: hard negatives weigh little and matter most.
        priority = balanced(y[tuning], data.rows.count[tuning])
        most = min(data.recipe.stopping.rows, MOST_LOGITS // len(data.balance.emphasis))
        sample, stands_for = priority_sample(rng, priority, most)
        masks = data.split.tune[:, tuning[sample]]
        rows = [tuning[sample][mask] for mask in masks]
        self._inputs = list(map(self._chunks, data.features, rows))
        self._y, self._labels = y[np.concatenate(rows)], data.labels[np.concatenate(rows)]
        self._weight = weight[np.concatenate(rows)] * np.concatenate([stands_for[mask] for mask in masks])

    def _chunks(self, features: FittedFeatures, rows: np.ndarray) -> list[tuple[Inputs, np.ndarray]]:
        """The inputs of a few rows at a time, but for their tokens, which are too many to keep a copy of."""
        encoded, size = self._data.encoded, ROWS_AT_ONCE if features.bins else 8 * ROWS_AT_ONCE
        parts = [rows[start : start + size] for start in range(0, len(rows), size)]
        return [(Inputs(*features.numeric.apply(NUMPY, encoded.table(part)), (), None), part) for part in parts]

    def _logits(self, weights: Weights, table: Inputs, rows: np.ndarray) -> np.ndarray:
        encoded = self._data.encoded
        tokens, embeddings = [column.take(rows) for column in encoded.tokens], encoded.embeddings
        inputs = table._replace(tokens=tokens, embeddings=None if embeddings is None else embeddings[rows])
        return score(NUMPY, weights, inputs, self._data.recipe.activation)

    def __call__(self, weights: list[Weights]) -> Record:
        if not len(self._y):
            return {"val_loss": None, "val_accuracy": None, "val_ap": None}
        recipe, balance, y = self._data.recipe, self._data.balance, self._y
        members = zip(weights, self._inputs, strict=True)
        work = [(member, *chunk) for member, chunks in members for chunk in chunks]
        logits = np.concatenate(in_threads(lambda job: self._logits(*job), work))
        # Loss and accuracy are at the batches' class mix, so that they compare with the training figures.
        as_drawn = self._weight * balance.oversampling[y]
        loss = recipe.loss.scale * balance.class_weight[y] * label_loss(logits, self._labels, recipe.loss.gamma)
        return {
            "val_loss": float(np.average(loss, weights=as_drawn)),
            "val_accuracy": float(np.average(is_correct(logits, self._labels), weights=as_drawn)),
            "val_ap": self._average_precision(logits),
        }

    def _average_precision(self, logits: np.ndarray) -> float | None:
        if self._labels.ndim > 1:
            pairs = zip(self._labels.T, logits.T, strict=True)
            return mean(average_precision(truth, scores, self._weight) for truth, scores in pairs)
        ranking = (logits - logits[:, ::-1]) if logits.shape[1] == 2 else log_softmax(np, logits.astype(float))
        return rare_ap(self._y, ranking, self._weight, self._data.rare)
