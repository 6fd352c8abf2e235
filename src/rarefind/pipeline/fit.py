"""From rows and a split to a calibrated model with its rule, and the held-out scores that judge it."""

from dataclasses import dataclass, replace

import numpy as np

from rarefind.arrays import balanced, thin
from rarefind.data.split import Split, spread
from rarefind.decide.calibration import Calibration, match_members, undo_focus
from rarefind.decide.choose import choose_rule
from rarefind.features.backend import NUMPY
from rarefind.features.columns import Encoded, Encoding
from rarefind.features.signals import Learned, Lesson, learn_signals
from rarefind.metrics.scores import Metrics, Scored, measure
from rarefind.model.model import Member, Model
from rarefind.parallel import in_threads
from rarefind.pipeline.dataset import Dataset
from rarefind.pipeline.job import Job
from rarefind.pipeline.out_of_fold import OutOfFold

INNER_FOLDS = 10
MATCHING_ROWS = 6_000
STORED_CELLS = 40_000


@dataclass(frozen=True)
class Fitted:
    model: Model
    split: Split
    judged: np.ndarray  # the dataset's rows that `scored` holds
    scored: Scored
    history: list[dict[str, float | None]]
    best_epoch: int
    shortfall: str  # why the goal was not met, if it was not
    exercise: Metrics | None  # of a single network: its last epoch, at the arg-max of its raw output


def fit(data: Dataset, split: Split, ties: np.ndarray, job: Job, calibrate_on: np.ndarray | None = None) -> Fitted:
    """`calibrate_on` narrows the tuning rows that set the calibration and the rule."""
    recipe, rows, classes = job.recipe, data.rows, len(data.labels.values)
    rng = np.random.default_rng([job.seed, 2])
    job.progress("Learning features", 0, None)
    trained = np.asarray(split.train.any(0))
    encoding = Encoding.fit(data.columns, data.typed, rows.count, trained, classes, recipe.features)
    encoded = encoding.encode(NUMPY, data.typed)
    inner = np.zeros(len(rows), np.int64)
    if encoding.categories:
        inner = (spread(rows.y, ties, rng) * INNER_FOLDS).astype(np.int64)
    lesson = Lesson(rows.y, rows.weight, rows.count, inner)

    def learn(member: tuple[np.ndarray, np.random.Generator]) -> Learned:
        return learn_signals(encoding, encoded, lesson, np.flatnonzero(member[0]), recipe.features, member[1])

    learned = in_threads(learn, zip(split.train, rng.spawn(len(split.train)), strict=True))

    # Imported late, so that JAX can load in the background while the file is read.
    from rarefind.train.ensemble import Task, train_members
    from rarefind.train.mix import Mix

    mix = Mix.of(recipe, data.labels, data.rare, rows.y, rows.weight * trained, rows.count * trained)
    job.progress("Training", 0, recipe.epochs)
    task = Task(recipe, rows, encoded, split, learned, mix, data.rare)
    run = train_members(
        task, rng, lambda record: job.progress("Training", int(record["epoch"] or 0), recipe.epochs), job.device
    )
    members = [Member(one.signals, weights) for one, weights in zip(learned, run.best, strict=True)]

    job.progress("Calibrating", 0, None)
    held = OutOfFold(data, encoded, split.tune | split.judge, members, recipe)
    tuning = np.asarray(split.tune.any(0) & (True if calibrate_on is None else calibrate_on))
    calibration = held.calibrate(tuning, -np.log(mix.emphasis), rng)
    tuned = held.scored(tuning, calibration)
    costs = None if job.goal.cost_column is None else data.quantity(job.goal.cost_column, "the cost of a miss")[tuning]
    choice = choose_rule(job.goal, tuned, data.rare, costs)
    model = Model(
        target=data.target,
        labels=data.labels,
        rare=data.rare,
        columns=data.columns,
        recipe=recipe,
        encoding=encoding,
        members=members,
        calibration=calibration,
        blend=None,
        shares=(np.bincount(rows.y, rows.weight, classes) / rows.weight.sum()).tolist(),
        goal=job.goal,
        rule=choice.rule.without(mix.switched_off),
        held_out=tuned.thinned(max(2_000, STORED_CELLS // classes))[1],
    )
    judging, exercise = np.asarray(split.judge.any(0)), None
    if len(members) > 1:
        model = replace(model, blend=_blend(model, data, encoded, split, learned, rng))
    elif judging.any():
        if run.best_epoch < len(run.history):
            last = OutOfFold(data, encoded, split.judge, [Member(learned[0].signals, run.last[0])], recipe)
        else:
            last = held
        raw = last.scored(judging, None)
        exercise = measure(raw, raw.probabilities.argmax(1), data.rare)
    scored = tuned if np.array_equal(judging, tuning) else held.scored(judging, calibration)
    return Fitted(
        model, split, np.flatnonzero(judging), scored, run.history, run.best_epoch, choice.shortfall, exercise
    )


def _blend(
    model: Model, data: Dataset, encoded: Encoded, split: Split, learned: list[Learned], rng: np.random.Generator
) -> Calibration:
    rows, stands_for = thin(rng, balanced(data.rows.y, data.rows.count), MATCHING_ROWS)
    few = encoded.take(rows)

    def probabilities(index: int) -> np.ndarray:
        member, trains = model.members[index], split.train[index]
        inputs = member.inputs(NUMPY, few)
        # A training row's rates include its own label, unlike a new row's, so use its cross-fitted ones.
        inputs.signals[trains[rows]] = learned[index].values[(np.cumsum(trains) - 1)[rows[trains[rows]]]]
        logits = member.logits(NUMPY, inputs, model.recipe.activation)
        return model.calibration(np, undo_focus(np, logits, model.recipe.loss.gamma))

    each = np.array(in_threads(probabilities, range(len(model.members))))
    return match_members(each, data.rows.weight[rows] * stands_for)
