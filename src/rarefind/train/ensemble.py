"""Training a recipe's networks, each on its own rows of a split."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rarefind.arrays import balanced, draw, log_softmax, thin
from rarefind.data.rows import Rows
from rarefind.data.split import Split
from rarefind.features.backend import NUMPY
from rarefind.features.columns import Encoded
from rarefind.features.signals import Learned
from rarefind.metrics.scores import rare_ap
from rarefind.nn.network import Inputs, score
from rarefind.parallel import in_threads
from rarefind.recipe import Recipe, Stopping
from rarefind.train.batches import TokenWindows, batches_of, bucket
from rarefind.train.epoch import Batches, Tree
from rarefind.train.loop import Record, Run, Trainee, train
from rarefind.train.losses import focal_loss
from rarefind.train.mix import Mix
from rarefind.train.program import program_for
from rarefind.train.weights import Sizes, initial_weights, kept, padded

# Held-out rows scored after every epoch, over all members. A full pass is long enough to afford more.
WATCHED_ROWS = 30_000
ROWS_AT_ONCE = 2048
SMALL_TABLE = 20_000


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    rows: Rows
    encoded: Encoded
    split: Split
    learned: list[Learned]  # one per member
    mix: Mix
    rare: list[int]


def train_members(task: Task, rng: np.random.Generator, callback: Callable[[Record], None], device: str) -> Run:
    """The run's weights are in NumPy, ready to score."""
    recipe, encoded = task.recipe, task.encoded
    vocabularies = tuple(tokens.size for tokens in encoded.tokens)
    embeddings = 0 if encoded.embeddings is None else encoded.embeddings.shape[1]
    sizes = [Sizes(one.values.shape[1], one.flags.shape[1], vocabularies, embeddings) for one in task.learned]
    room = Sizes.covering(sizes)
    windows = [TokenWindows(tokens, recipe.features.token_dropout, rng) for tokens in encoded.tokens]
    watch = _Watch(task, sizes, rng)
    generators = rng.spawn(len(sizes))

    def trainee(member: int) -> Trainee:
        own = generators[member]
        weights = initial_weights(own, recipe, task.learned[member], sizes[member], room, task.mix.share)
        return Trainee(weights, _batches(task, member, room, windows, own))

    run = train(
        program_for(recipe, len(vocabularies)),
        in_threads(trainee, range(len(sizes))),
        watch,
        rate=recipe.optimizer.rate,
        epochs=recipe.epochs,
        stopping=_stopping(recipe, len(task.rows), bool(windows)),
        plateau=recipe.plateau,
        callback=lambda record, _: callback(record),
        device=device,
    )
    best, last = ([kept(*pair) for pair in zip(weights, sizes, strict=True)] for weights in (run.best, run.last))
    return Run(best, last, run.best_epoch, run.history)


def _batches(
    task: Task, member: int, room: Sizes, windows: list[TokenWindows], rng: np.random.Generator
) -> Callable[[], Batches]:
    recipe, learned, embeddings = task.recipe, task.learned[member], task.encoded.embeddings
    rows = np.flatnonzero(task.split.train[member])
    y = task.rows.y[rows]
    signals, flags = padded(learned.values, room.signals), padded(learned.flags, room.flags)
    frequency = task.rows.weight[rows]
    frequency *= task.mix.boost.astype(np.float32)[y]
    weight = (recipe.loss.scale * task.mix.class_weight).astype(np.float32)[y]
    if recipe.steps_per_epoch == "all":
        frequency /= frequency.mean()
        weight *= frequency
    batch_size, steps = _epoch_shape(recipe, int(task.split.train[0].sum()), bool(windows))

    def gather(picked: np.ndarray) -> Inputs:
        among_all = rows[picked] if windows else picked
        tokens = [window.gather(rng, among_all) for window in windows]
        vectors = None if embeddings is None else embeddings[among_all]
        return Inputs(signals.take(picked, 0), flags.take(picked, 0).astype(np.float32), tokens, vectors)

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


class _Watch:
    """Each member's tuning rows, scored after every epoch by the code that will score new rows."""

    def __init__(self, task: Task, sizes: list[Sizes], rng: np.random.Generator) -> None:
        self._task, self._sizes = task, sizes
        y, weight = task.rows.y, task.rows.weight
        tuning = np.flatnonzero(task.split.tune.any(0))
        most = WATCHED_ROWS * (5 if task.recipe.steps_per_epoch == "all" else 1)
        # By row, not by weight: the common rows that a screen let through weigh little and matter most.
        few, stands_for = thin(rng, balanced(y[tuning], task.rows.count[tuning]), most)
        own = [holds[tuning[few]] for holds in task.split.tune]
        rows = [tuning[few][mine] for mine in own]
        self._inputs = [self._chunks(learned, its) for learned, its in zip(task.learned, rows, strict=True)]
        self._y = y[np.concatenate(rows)]
        self._weight = weight[np.concatenate(rows)] * np.concatenate([stands_for[mine] for mine in own])

    def _chunks(self, learned: Learned, rows: np.ndarray) -> list[Inputs]:
        size = ROWS_AT_ONCE if learned.ramps is not None else 8 * ROWS_AT_ONCE
        parts = [self._task.encoded.take(rows[start : start + size]) for start in range(0, len(rows), size)]
        return [Inputs(*learned.signals.apply(NUMPY, part), part.tokens, part.embeddings) for part in parts]

    def __call__(self, weights: list[Tree]) -> Record:
        if not len(self._y):
            return {"val_loss": None, "val_accuracy": None, "val_ap": None}
        recipe, mix, y = self._task.recipe, self._task.mix, self._y
        plain = [kept(*pair) for pair in zip(weights, self._sizes, strict=True)]
        work = [(own, inputs) for own, chunks in zip(plain, self._inputs, strict=True) for inputs in chunks]
        logits = np.concatenate(in_threads(lambda pair: score(NUMPY, *pair, recipe.activation), work))
        # Loss and accuracy are at the batches' class mix, so that they compare with the training figures.
        as_drawn = self._weight * mix.boost[y]
        loss = focal_loss(logits, y, recipe.loss.gamma, mix.class_weight, recipe.loss.scale)
        ranking = (logits - logits[:, ::-1]) if logits.shape[1] == 2 else log_softmax(np, logits.astype(float))
        return {
            "val_loss": float(np.average(loss, weights=as_drawn)),
            "val_accuracy": float(np.average(logits.argmax(1) == y, weights=as_drawn)),
            "val_ap": rare_ap(y, ranking, self._weight, self._task.rare),
        }
