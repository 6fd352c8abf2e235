"""Training a recipe's networks, each on its own rows of a split."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rarefind.arrays import balanced, draw, log_softmax, priority_sample
from rarefind.engine.batches import TokenWindows, batches_of, bucket
from rarefind.engine.class_balance import ClassBalance
from rarefind.engine.epoch import Batches, Tree
from rarefind.engine.loop import Learner, Record, Run, train
from rarefind.engine.losses import focal_loss
from rarefind.engine.program import program_for
from rarefind.engine.weights import Sizes, initial_weights, kept, padded
from rarefind.features.backend import NUMPY
from rarefind.features.encoding import Encoded
from rarefind.features.numeric import FittedFeatures
from rarefind.metrics.scores import rare_ap
from rarefind.network import Inputs, score
from rarefind.parallel import in_threads
from rarefind.recipe import Recipe, Stopping
from rarefind.sampling.rows import Rows
from rarefind.sampling.splits import Split

ROWS_AT_ONCE = 2048
SMALL_TABLE = 20_000


@dataclass(frozen=True)
class TrainingData:
    recipe: Recipe
    rows: Rows
    encoded: Encoded
    split: Split
    features: list[FittedFeatures]  # one per member
    balance: ClassBalance
    rare: list[int]


def train_members(data: TrainingData, rng: np.random.Generator, callback: Callable[[Record], None], device: str) -> Run:
    """The run's weights are in NumPy, ready to score."""
    recipe, encoded = data.recipe, data.encoded
    vocabularies = tuple(tokens.size for tokens in encoded.tokens)
    embeddings = 0 if encoded.embeddings is None else encoded.embeddings.shape[1]
    sizes = [Sizes(one.values.shape[1], one.flags.shape[1], vocabularies, embeddings) for one in data.features]
    room = Sizes.covering(sizes)
    windows = [TokenWindows(tokens, recipe.features.token_dropout, rng) for tokens in encoded.tokens]
    validation = _Validation(data, sizes, rng)
    generators = rng.spawn(len(sizes))

    def learner(member: int) -> Learner:
        own = generators[member]
        weights = initial_weights(own, recipe, data.features[member], sizes[member], room, data.balance.share)
        return Learner(weights, _batches(data, member, room, windows, own))

    run = train(
        program_for(recipe, len(vocabularies)),
        in_threads(learner, range(len(sizes))),
        validation,
        rate=recipe.optimizer.rate,
        epochs=recipe.epochs,
        stopping=_stopping(recipe, len(data.rows), bool(windows)),
        plateau=recipe.plateau,
        callback=lambda record, _: callback(record),
        device=device,
    )
    best, last = ([kept(*pair) for pair in zip(weights, sizes, strict=True)] for weights in (run.best, run.last))
    return Run(best, last, run.best_epoch, run.history)


def _batches(
    data: TrainingData, member: int, room: Sizes, windows: list[TokenWindows], rng: np.random.Generator
) -> Callable[[], Batches]:
    recipe, features, embeddings = data.recipe, data.features[member], data.encoded.embeddings
    rows = np.flatnonzero(data.split.train[member])
    y = data.rows.y[rows]
    numeric, flags = padded(features.values, room.numeric), padded(features.flags, room.flags)
    frequency = data.rows.weight[rows]
    frequency *= data.balance.boost.astype(np.float32)[y]
    weight = (recipe.loss.scale * data.balance.class_weight).astype(np.float32)[y]
    if recipe.steps_per_epoch == "all":
        frequency /= frequency.mean()
        weight *= frequency
    batch_size, steps = _epoch_shape(recipe, int(data.split.train[0].sum()), bool(windows))

    def gather(picked: np.ndarray) -> Inputs:
        among_all = rows[picked] if windows else picked
        tokens = [window.gather(rng, among_all) for window in windows]
        vectors = None if embeddings is None else embeddings[among_all]
        return Inputs(numeric.take(picked, 0), flags.take(picked, 0).astype(np.float32), tokens, vectors)

    def epoch() -> Batches:
        every = recipe.steps_per_epoch == "all"
        order = np.arange(len(rows), dtype=np.int32) if every else draw(rng, frequency, steps * batch_size)
        rng.shuffle(order)
        return batches_of(rng, order, batch_size, gather, y, weight)

    return epoch


def _epoch_shape(recipe: Recipe, rows: int, has_text: bool) -> tuple[int, int]:
    """The batch size, and the steps in an epoch of drawn batches: about one pass, within bounds."""
    batch_size = recipe.batch_size
    if batch_size == "auto":
        # The noise of small batches keeps a small table from being memorised; a large one is better off with speed.
        batch_size = 64 if has_text or rows < 1_000 else 128 if rows < SMALL_TABLE else 256
    if isinstance(recipe.steps_per_epoch, int):
        return batch_size, recipe.steps_per_epoch
    return batch_size, bucket(min(1 + rows // batch_size, 512 if has_text else 64), least=16)


def _stopping(recipe: Recipe, rows: int, has_text: bool) -> Stopping:
    """Text peaks once and then overfits. A small table is cheap, noisy, and often gains again after a lull."""
    if recipe.stopping.patience != "auto":
        return recipe.stopping
    return recipe.stopping.model_copy(update={"patience": 4 if has_text else 25 if rows < SMALL_TABLE else 8})


class _Validation:
    """Each member's tuning rows, scored after every epoch by the code that will score new rows."""

    def __init__(self, data: TrainingData, sizes: list[Sizes], rng: np.random.Generator) -> None:
        self._task, self._sizes = data, sizes
        y, weight = data.rows.y, data.rows.weight
        tuning = np.flatnonzero(data.split.tune.any(0))
        # By row, not by weight: the common rows that a screen let through weigh little and matter most.
        few, stands_for = priority_sample(rng, balanced(y[tuning], data.rows.count[tuning]), data.recipe.stopping.rows)
        own = [holds[tuning[few]] for holds in data.split.tune]
        rows = [tuning[few][mine] for mine in own]
        self._inputs = [self._chunks(features, its) for features, its in zip(data.features, rows, strict=True)]
        self._y = y[np.concatenate(rows)]
        self._weight = weight[np.concatenate(rows)] * np.concatenate([stands_for[mine] for mine in own])

    def _chunks(self, features: FittedFeatures, rows: np.ndarray) -> list[Inputs]:
        size = ROWS_AT_ONCE if features.ramps is not None else 8 * ROWS_AT_ONCE
        parts = [self._task.encoded.take(rows[start : start + size]) for start in range(0, len(rows), size)]
        return [Inputs(*features.numeric.apply(NUMPY, part), part.tokens, part.embeddings) for part in parts]

    def __call__(self, weights: list[Tree]) -> Record:
        if not len(self._y):
            return {"val_loss": None, "val_accuracy": None, "val_ap": None}
        recipe, balance, y = self._task.recipe, self._task.balance, self._y
        plain = [kept(*pair) for pair in zip(weights, self._sizes, strict=True)]
        work = [(own, inputs) for own, chunks in zip(plain, self._inputs, strict=True) for inputs in chunks]
        logits = np.concatenate(in_threads(lambda pair: score(NUMPY, *pair, recipe.activation), work))
        # Loss and accuracy are at the batches' class mix, so that they compare with the training figures.
        as_drawn = self._weight * balance.boost[y]
        loss = focal_loss(logits, y, recipe.loss.gamma, balance.class_weight, recipe.loss.scale)
        ranking = (logits - logits[:, ::-1]) if logits.shape[1] == 2 else log_softmax(np, logits.astype(float))
        return {
            "val_loss": float(np.average(loss, weights=as_drawn)),
            "val_accuracy": float(np.average(logits.argmax(1) == y, weights=as_drawn)),
            "val_ap": rare_ap(y, ranking, self._weight, self._task.rare),
        }
