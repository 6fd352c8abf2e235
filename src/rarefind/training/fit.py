"""From rows and a split to a calibrated model with its rule, and the held-out scores that evaluate it."""

from dataclasses import dataclass

import numpy as np

from rarefind.arrays import balanced, priority_sample
from rarefind.decide.calibration import Calibration, by_tag, match_members, undo_focus
from rarefind.decide.choose import choose_rule
from rarefind.decide.costs import PooledCosts
from rarefind.evaluation.figures import RANKED_ROWS
from rarefind.features.backend import NUMPY
from rarefind.features.encoding import Encoded, Encoding
from rarefind.features.numeric import FittedFeatures, FoldTargets, fit_numeric_features
from rarefind.metrics.scores import Metrics, Outcomes, Scored, compute_metrics
from rarefind.model.model import Decision
from rarefind.model.scorer import Member, Scorer
from rarefind.notes import Note
from rarefind.parallel import in_threads
from rarefind.progress import progress
from rarefind.sampling.splits import Split
from rarefind.training.dataset import Dataset
from rarefind.training.job import Job
from rarefind.training.out_of_fold import OutOfFold
from rarefind.training.unknown import unknown_rows
from rarefind.training.validation import Validation, inner_folds, plan_validation

MATCHING_ROWS, MATCHING_CELLS = 6_000, 2_000_000
MANY_RARE = 5_000
STORED_CELLS = 40_000


@dataclass(frozen=True)
class Fitted:
    scorer: Scorer
    decision: Decision
    validation: Validation
    evaluated: np.ndarray  # the dataset's rows that `scored` holds
    scored: Scored
    history: list[dict[str, float | None]]
    best_epoch: int
    shortfall: Note | None  # why the goal was not met, if it was not
    exercise: Metrics | None  # if the recipe asks: its last epoch, at the arg-max of its raw output


def fit(data: Dataset, validation: Validation, job: Job) -> Fitted:
    recipe, rows, classes = job.recipe, data.rows, len(data.labels.values)
    rng = np.random.default_rng([job.seed, 2])
    progress("Learning features")
    trained = np.asarray(validation.split.train.any(0))
    encoding, counted = Encoding.fit(data.columns, data.typed, rows.count, trained, classes, recipe.features)
    encoded = encoding.encode(NUMPY, data.typed, counted)
    split, clock = validation.split, data.clock.name if data.clock else None
    fold_targets = FoldTargets(
        rows.y,
        rows.weight,
        rows.count,
        inner_folds(data, rng) if encoding.categories else np.zeros(len(rows), np.int64),
        rows.tags,
    )

    def learn(member: tuple[np.ndarray, np.random.Generator]) -> FittedFeatures:
        return fit_numeric_features(
            encoding, encoded, fold_targets, np.flatnonzero(member[0]), recipe.features, member[1], clock
        )

    features = in_threads(learn, zip(split.train, rng.spawn(len(split.train)), strict=True))

    # Imported late, so that JAX can load in the background while the file is read.
    from rarefind.engine.class_balance import ClassBalance
    from rarefind.engine.ensemble import train_members
    from rarefind.engine.training_data import TrainingData

    balance = ClassBalance.of(recipe, data.labels, data.rare, rows.y, rows.weight * trained, rows.count * trained)
    progress("Training", 0, recipe.epochs)
    training_data = TrainingData(recipe, rows, encoded, split, features, balance, data.rare)
    run = train_members(
        training_data, rng, lambda record: progress("Training", int(record["epoch"] or 0), recipe.epochs), job.device
    )
    members = [Member(fitted.numeric, weights) for fitted, weights in zip(features, run.best, strict=True)]

    progress("Calibrating")
    held = OutOfFold(data, encoded, split.tune | split.test, members, recipe)
    tuning = np.asarray(split.tune.any(0))
    calibration = held.calibrate(tuning, -np.log(balance.emphasis), rng)
    members_of = (members, recipe.activation, recipe.loss.gamma * (rows.tags is None), calibration)
    blend = _blend(*members_of, data, encoded, split, features, rng) if len(members) > 1 else None
    if clock:  # The rule is for the rows to come, which are most like the latest.
        tuning = np.asarray(split.test.any(0))
    tuned = held.scored(tuning, calibration)
    rows_per_day = data.rows_per_day(tuning)
    costs = (
        None
        if job.task.goal.cost_column is None
        else data.quantity(job.task.goal.cost_column, "the cost of a miss")[tuning]
    )
    unknown = unknown_rows(data, job, tuned, _fit_scorer) if job.task.unknown else None
    choice = choose_rule(
        job.task.goal,
        tuned,
        data.labels,
        data.rare,
        costs,
        ensemble=len(members) > 1 and not clock,
        rows_per_day=rows_per_day,
        unknown=unknown,
    )
    shares = (
        np.bincount(rows.y, rows.weight, classes) if rows.tags is None else rows.weight @ rows.tags
    ) / rows.weight.sum()
    # Rows far under the rarest class's rate hold few of its rows, and rank last anyway.
    # With thousands of rare rows the members agree, so the first can settle more.
    settled = (0.3 if data.census.rows.min() >= MANY_RARE else 0.05) if recipe.cascade == "auto" else recipe.cascade
    cascade = max(settled * max(shares.min(), 1e-12), 1e-100)
    scorer = Scorer(data.columns, data.named, encoding, *members_of, blend, int(shares.argmax()), cascade, data.history)
    testing, exercise = np.asarray(split.test.any(0)), None
    if recipe.raw_figures and len(members) == 1 and testing.any() and rows.tags is None:
        if run.best_epoch < len(run.history):
            last = OutOfFold(data, encoded, split.test, [Member(features[0].numeric, run.last[0])], recipe)
        else:
            last = held
        raw = last.scored(testing, None)
        exercise = compute_metrics(
            raw.thinned(RANKED_ROWS)[1], Outcomes.of(raw, raw.probabilities.argmax(1)), data.rare
        )
    scored = tuned if np.array_equal(testing, tuning) else held.scored(testing, calibration)
    evaluated, stored = np.flatnonzero(testing), tuned.thinned(max(2_000, STORED_CELLS // classes))[1]
    decision = Decision(
        data.labels,
        data.rare,
        shares.tolist(),
        choice.rule,
        stored,
        pooled_costs(data, scored, evaluated, job),
        rows_per_day,
        unknown,
    )
    return Fitted(
        scorer, decision, validation, evaluated, scored, run.history, run.best_epoch, choice.shortfall, exercise
    )


def _fit_scorer(data: Dataset, job: Job) -> Scorer:
    return fit(data, plan_validation(data, job), job).scorer


def pooled_costs(data: Dataset, scored: Scored, evaluated: np.ndarray, job: Job) -> PooledCosts:
    if not data.is_binary:
        return PooledCosts([], {})
    amounts = {column.name: data.typed[column.name] for column in data.columns if column.kind == "number"}
    if (name := job.task.goal.cost_column) and name not in amounts:
        amounts[name] = data.quantity(name, "the cost of a miss")
    is_rare = scored.y == data.rare[0]
    of_rare = {name: np.asarray(values)[evaluated[is_rare]] for name, values in amounts.items()}
    return PooledCosts.of(scored.take(is_rare), data.rare[0], of_rare)


def _blend(
    members: list[Member],
    activation: str,
    gamma: float,
    calibration: Calibration,
    data: Dataset,
    encoded: Encoded,
    split: Split,
    features: list[FittedFeatures],
    rng: np.random.Generator,
) -> Calibration:
    most = min(MATCHING_ROWS, MATCHING_CELLS // len(calibration.bias))
    rows, stands_for = priority_sample(rng, balanced(data.rows.y, data.rows.count), most)
    picked = encoded.take(rows)

    def probabilities(index: int) -> np.ndarray:
        member, trains = members[index], split.train[index]
        inputs = member.inputs(NUMPY, picked)
        # A training row's rates include its own label, unlike a new row's, so use its cross-fitted ones.
        inputs.numeric[trains[rows]] = features[index].values[(np.cumsum(trains) - 1)[rows[trains[rows]]]]
        logits = member.logits(NUMPY, inputs, activation)
        return calibration(np, undo_focus(np, logits, gamma))

    each = np.array(in_threads(probabilities, range(len(members))))
    weight = data.rows.weight[rows] * stands_for
    if data.rows.tags is None:
        return match_members(each, weight)
    return by_tag(
        match_members(np.stack([1 - chances, chances], axis=-1), weight) for chances in np.moveaxis(each, -1, 0)
    )
