"""Training a recipe's members, each on its own rows of a split."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rarefind.arrays import draw
from rarefind.engine.batches import TokenDropout, padded_size, stack_batches
from rarefind.engine.class_balance import ClassBalance
from rarefind.engine.epoch import Batches, Tree
from rarefind.engine.epoch_scores import EpochScores
from rarefind.engine.linear import PENALTY, linear_design, linear_weights
from rarefind.engine.logistic import fit_logistic
from rarefind.engine.loop import Learner, Record, Run, train
from rarefind.engine.losses import is_correct, label_loss
from rarefind.engine.program import program_for
from rarefind.engine.towers import BINNED, WHITENED, Tower, blended, is_hopeless, needs_second_tower
from rarefind.engine.training_data import TrainingData
from rarefind.engine.weights import TABLE_LAYERS, Sizes, for_scoring, initial_weights, padded
from rarefind.features.keywords import keyword_scales
from rarefind.features.numeric import FittedFeatures
from rarefind.network import Inputs, Weights
from rarefind.parallel import in_threads
from rarefind.recipe import Recipe, Stopping

SMALL_TABLE = 20_000
FEW_TEXTS = 5_000


def train_members(data: TrainingData, rng: np.random.Generator, callback: Callable[[Record], None], device: str) -> Run:
    """The run's weights are in NumPy, ready to score."""
    if data.rows.tags is not None:
        data = replace(data, balance=ClassBalance.of_tags(data.rows.tags, data.rows.weight * data.split.train.any(0)))
    validation = EpochScores(data, rng)
    if data.recipe.is_linear(len(data.rows)):
        train_tower = partial(_train_linear, data, validation)
    else:
        train_tower = partial(_train_networks, data, validation, rng, callback, device)
    first = train_tower(BINNED, None)
    if not needs_second_tower(data, first):
        return first
    return blended(first, train_tower(WHITENED, first), validation, data.tuning_rare_rows)


def _train_linear(data: TrainingData, validation: EpochScores, tower: Tower, _first: Run | None) -> Run:
    """Solved outright, which the history shows as a single epoch."""
    balance, classes = data.balance, len(data.balance.emphasis)

    def solve(member: int) -> tuple[Weights, float, float]:
        rows, (features, unwhitened) = np.flatnonzero(data.split.train[member]), tower.view(data.features[member])
        texts, y, labels = data.encoded.take(rows), data.rows.y[rows], data.labels[rows]
        drawn = data.rows.weight[rows] * balance.oversampling[y]
        drawn /= drawn.mean()
        weight = drawn * balance.class_weight[y] * data.recipe.loss.scale
        inputs = Inputs(features.values, features.flags, texts.tokens, texts.embeddings)
        design, scales = linear_design(inputs, features.bins)
        matrix, bias = fit_logistic(design, labels, weight, classes, PENALTY)
        logits = design @ matrix + bias
        loss, accuracy = np.mean(weight * label_loss(logits, labels)), np.mean(drawn * is_correct(logits, labels))
        return unwhitened(linear_weights(matrix, bias, scales, features.bins)), loss, accuracy

    weights, losses, accuracies = map(list, zip(*in_threads(solve, range(len(data.features))), strict=True))
    record = {"epoch": 1, "rate": None, "loss": float(np.mean(losses)), "accuracy": float(np.mean(accuracies))}
    return Run(weights, weights, 1, [record | validation(weights)])


def _train_networks(
    data: TrainingData,
    validation: EpochScores,
    rng: np.random.Generator,
    callback: Callable[[Record], None],
    device: str,
    tower: Tower,
    first: Run | None,
) -> Run:
    """`first` is the run of the tower before this one, if any."""
    recipe, encoded = data.recipe, data.encoded
    vocabularies = tuple(tokens.size for tokens in encoded.tokens)
    embeddings = 0 if encoded.embeddings is None else encoded.embeddings.shape[1]
    sizes = [Sizes(fitted.values.shape[1], fitted.flags.shape[1], vocabularies, embeddings) for fitted in data.features]
    texts = [TokenDropout(tokens, recipe.features.token_dropout, rng) for tokens in encoded.tokens]
    scales, views = _token_scales(data), in_threads(tower.view, data.features)
    # Without bins, padding costs little, and lets most tables share one program.
    shared = Sizes.covering(sizes, least=32 * tower.whitened)
    generators, history = rng.spawn(len(sizes)), list[Record]()

    def learner(member: int) -> Learner:
        rng, (features, _) = generators[member], views[member]
        weights = initial_weights(rng, recipe, features, sizes[member], shared, data.balance.prior_logits)
        return Learner(weights, _batches(data, member, features, shared, texts, scales[member], tower.noise, rng))

    def finished(weights: list[Tree]) -> list[Weights]:
        plain = map(for_scoring, weights, sizes, scales)
        return [unwhitened(own) for own, (_, unwhitened) in zip(plain, views, strict=True)]

    def gives_up(record: Record, _: object) -> bool:
        callback(record)
        history.append(record)
        return first is not None and is_hopeless(history, first, data.tuning_rare_rows)

    run = train(
        program_for(recipe, len(vocabularies)),
        in_threads(learner, range(len(sizes))),
        lambda weights: validation(finished(weights)),
        rate=recipe.optimizer.rate * tower.rate,
        epochs=int(min(recipe.epochs, tower.most_epochs)),
        stopping=_stopping(data, tower),
        plateau=recipe.plateau,
        callback=gives_up,
        device=device,
    )
    return replace(run, best=finished(run.best), last=finished(run.last))


def _token_scales(data: TrainingData) -> list[list[np.ndarray | None]]:
    """By member and text column. The classic bag of words has none."""
    members, texts = data.split.train, data.encoded.tokens
    if data.recipe.features.text == "words" or not texts:
        return [[None] * len(texts) for _ in members]
    return list(map(list, zip(*(keyword_scales(tokens, data.labels, members) for tokens in texts), strict=True)))


def _batches(
    data: TrainingData,
    member: int,
    features: FittedFeatures,
    shared: Sizes,
    texts: list[TokenDropout],
    scales: list[np.ndarray | None],
    noise: float,
    rng: np.random.Generator,
) -> Callable[[], Batches]:
    recipe, embeddings = data.recipe, data.encoded.embeddings
    rows = np.flatnonzero(data.split.train[member])
    y, labels = data.rows.y[rows], data.labels[rows]
    frequency = data.rows.weight[rows]
    frequency *= data.balance.oversampling.astype(np.float32)[y]
    weight = (recipe.loss.scale * data.balance.class_weight).astype(np.float32)[y]
    if every_row := recipe.steps_per_epoch == "all":
        frequency /= frequency.mean()
        weight *= frequency
    batch_size, steps = epoch_shape(recipe, int(data.split.train[0].sum()), bool(texts))

    def gather(picked: np.ndarray) -> Inputs:
        among_all = rows[picked] if texts else picked
        tokens = [text.gather(rng, among_all, scale) for text, scale in zip(texts, scales, strict=True)]
        vectors = None if embeddings is None else embeddings[among_all]
        numeric, flags = features.values.take(picked, 0), features.flags.take(picked, 0)
        if noise:
            numeric += noise * rng.standard_normal(numeric.shape, np.float32)
        return Inputs(padded(numeric, shared.numeric), padded(flags, shared.flags), tokens, vectors)

    def epoch() -> Batches:
        order = np.arange(len(rows), dtype=np.int32) if every_row else draw(rng, frequency, steps * batch_size)
        rng.shuffle(order)
        return stack_batches(rng, order, batch_size, gather, labels, weight)

    return epoch


def epoch_shape(recipe: Recipe, rows: int, has_text: bool) -> tuple[int, int]:
    """The batch size, and the steps in an epoch of drawn batches: about one pass, within bounds."""
    batch_size = recipe.batch_size
    if batch_size == "auto":
        # The noise of small batches keeps a small table from being memorised; a large one is better off with speed.
        batch_size = 64 if has_text or rows < 1_000 else 128 if rows < SMALL_TABLE else 256
    if isinstance(recipe.steps_per_epoch, int):
        return batch_size, recipe.steps_per_epoch
    return batch_size, padded_size(min(1 + rows // batch_size, 512 if has_text else 64), minimum=16)


def _stopping(data: TrainingData, tower: Tower) -> Stopping:
    """Text peaks once and then overfits. A small table is cheap, and its bins often gain again after a lull."""
    stopping = data.recipe.stopping
    if stopping.patience != "auto":
        return stopping
    if not data.encoded.tokens:
        is_small = len(data.rows) * max(1, len(data.rare) / TABLE_LAYERS[-1]) < SMALL_TABLE
        return stopping.model_copy(update={"patience": 25 if is_small and not tower.whitened else 8})
    # A mean over tags moves smoothly, so a short lull is its peak.
    patience = 3 if data.rows.tags is None else 2
    return stopping.model_copy(update={"patience": patience * (2 if len(data.rows) < FEW_TEXTS else 1)})
