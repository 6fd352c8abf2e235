"""Which history columns to keep, and which entities to keep as inputs beside them."""

from collections.abc import Mapping

import numpy as np

from rarefind.arrays import balanced, draw, priority_sample
from rarefind.columns.cells import categories, unnamed
from rarefind.durations import DAY
from rarefind.history.batch import compute
from rarefind.history.log import Log
from rarefind.history.plan import Feature, HistoryPlan
from rarefind.history.selection import FOLDS, Booster, binned
from rarefind.history.spill import joined
from rarefind.notes import Note
from rarefind.recipe import Split
from rarefind.sampling.splits import stretches, time_split
from rarefind.task import Task
from rarefind.training.dataset import Dataset
from rarefind.training.serials import as_serial, has_many_values

CHOOSING_ROWS = 24_000
MOST_INPUTS = 60
COMMONEST_VALUES = 60
MOST_COLUMNS = 24
LEAST_GAIN = 6


def held_out_gains(plan: HistoryPlan, log: Log, data: Dataset, split: Split) -> Mapping[str, float]:
    """Of the table's own inputs, and then of the history columns, which are credited only with what they add.

    The latest stretch of the rows is reported on, so it has no say.
    """
    rng = np.random.default_rng(0)
    reported = time_split(split, data.time, data.rows.y, data.rows.weight, Note.of("")).test.any(0)
    early = np.flatnonzero(~reported & ~np.isnan(data.time))
    y = np.isin(data.rows.y[early], data.rare).astype(int)
    if len(np.unique(y)) < 2:
        return {}
    picked, stands_for = priority_sample(rng, balanced(y, data.rows.weight[early]), CHOOSING_ROWS)
    rows, y = early[picked], y[picked]
    positions, true_weight = data.rows.position[rows], data.rows.weight[rows] * stands_for
    sample, weight = draw(rng, balanced(y, true_weight), 3_000), balanced(y, true_weight) * np.bincount(y)[y]
    booster = Booster(y, weight, stretches(data.time[rows], weight, np.arange(1, FOLDS) / FOLDS))
    keys = joined(list(log.queries(positions)))
    folds = {name: (keys[name] % FOLDS).astype(int) for name in plan.keys if has_many_values(keys[name])}
    by_row = np.arange(len(rows)) % FOLDS

    for column in [column for column in data.columns if column.kind in ("number", "date", "category")][:MOST_INPUTS]:
        values, group = data.typed[column.name][rows], folds.get(column.name, by_row)
        if column.kind != "category":
            booster.offer(column.name, binned(values % DAY if column.kind == "date" else values, sample), group)
        elif not has_many_values(places := unnamed(values).rank("dense").to_numpy()):
            commonest = np.argsort(-np.bincount(places, true_weight), kind="stable")
            booster.offer(column.name, np.minimum(np.argsort(commonest), COMMONEST_VALUES)[places], group)
    booster.fit()
    for feature, values in zip(plan.features, compute(plan, log, positions).whole(), strict=True):
        group = next((folds[name] for name in feature.key if name in folds), by_row)
        # Totals since the log began go on changing after training, so a window that does nearly as well is better.
        grows = feature.window == plan.horizon and feature.measure in ("count", "rate", "age")
        booster.offer(feature.name, binned(values, sample), group, trust=0.5 if grows else 1)
    booster.fit()
    return booster.gains


def best_features(tried: list[Feature], gains: Mapping[str, float]) -> list[Feature]:
    ranked = sorted(tried, key=lambda feature: -gains.get(feature.name, 0))
    best = [feature for feature in ranked[:MOST_COLUMNS] if gains.get(feature.name, 0) >= LEAST_GAIN]
    # Where an entity's labels matter much, a plain count of its rare rows comes along, for reasons to quote.
    for count in {feature.key: feature for feature in tried if feature.measure == "rare"}.values():
        family = [feature for feature in best if (feature.key, feature.stream) == (count.key, count.stream)]
        share = sum(gains[feature.name] for feature in family) / (sum(gains[feature.name] for feature in best) or 1)
        if share > 0.1 and not any(feature.measure == "rare" for feature in family):
            best.append(count)
    return [feature for feature in tried if feature in best]


def with_entity_inputs(data: Dataset, task: Task, plan: HistoryPlan, gains: Mapping[str, float]) -> Dataset:
    """As an input, a card's id only recalls which cards were hit in training, where its history stays up to date.

    But ids that are handed out in order tell how new an entity is, so they are read as numbers.
    """
    has_rates = plan.uses_labels and data.delay < plan.horizon / 10
    for name in task.entities:
        if name not in data.typed or name in (*task.keep, *task.types, *task.use):
            continue
        is_number, cells = isinstance(data.typed[name], np.ndarray), categories(unnamed(data.rows.raw[name]))
        if not has_many_values(cells.filter(cells != "").hash().to_numpy()):
            continue
        if serial := as_serial(data, name):
            data = serial
        elif plan.features and (gains.get(name, 0) < LEAST_GAIN if is_number else has_rates):
            data = data.without({name: Note("column-entity")})
    return data
