"""What each row adds to the running totals, and what each column makes of them. Files and live rows share this."""

from collections.abc import Sequence

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.columns.zones import wall_clock
from rarefind.durations import DAY
from rarefind.history.events import CODE, LABEL_TIME
from rarefind.history.plan import OF_AMOUNTS, Feature, HistoryPlan, Stream
from rarefind.history.timeline import Past

# What a batch of events holds beside the plan's sources, under names that no column has.
KNOWN, RARE = "\0known", "\0rare"
STEPS = 4096  # Fractions are summed as whole numbers of these steps.
LARGEST_LEVEL = 50
PRIOR_ROWS = 2  # A rate starts from this many rows at the base rate.
LEAST_VARIANCE = 0.01


def with_known_labels(plan: HistoryPlan, events: Batch) -> Batch:
    """With whether each label is rare, and when it became known, or NaN for never."""
    time, code = events[plan.clock.name], events[CODE]
    known = time + (np.nan if plan.delay is None else plan.delay)
    if plan.label_time:
        # Often only the rare labels have a time. The others have waited as long as those may take.
        known = np.where(np.isnan(events[LABEL_TIME]), known, _surely_known(plan.label_time, events[LABEL_TIME]))
        # A label that comes after the horizon is not counted, so that its row need not be kept for ever.
        known = np.where(known - time > plan.horizon, np.nan, np.maximum(known, time))
    is_rare = np.zeros(len(plan.labels.values) + 2, bool)
    is_rare[plan.rare] = True
    return Batch(events | {KNOWN: np.where(code >= 0, known, np.nan), RARE: is_rare[code.astype(int)]})


def _surely_known(column: Column, times: np.ndarray) -> np.ndarray:
    """A label that has only a date may have come at the very end of that day."""
    if column.kind != "date":
        return times
    return np.where(wall_clock(np, times, column.zone) % DAY == 0, times + DAY - 1, times)


def entries(plan: HistoryPlan, stream: Stream, events: Batch) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each event's stamp, after which it is seen (NaN for never), and its share of each series."""
    time = events[plan.clock.name]
    if stream.of_labels:
        known = events[KNOWN]
        if not stream.by:
            known = np.maximum(known, np.ceil(known / plan.grain) * plan.grain)
        # A label counts from the very moment that it is known, though never for a row of its own time.
        return np.maximum(np.nextafter(known, -np.inf), time), {"rare": events[RARE], "common": ~events[RARE]}
    features = [feature for features in plan.streams[stream].values() for feature in features]
    series = {"rows": np.ones(len(time), bool)}
    for amount in sorted({feature.column for feature in features if feature.measure in OF_AMOUNTS}):
        level = _level(plan, amount, events)
        steps = _in_steps(level)
        series |= {f"n {amount}": ~np.isnan(level), f"sum {amount}": steps}
        if any(feature.measure == "z" and feature.column == amount for feature in features):
            series[f"squares {amount}"] = np.square(steps, dtype=np.int64)
    if any(feature.measure == "hour" for feature in features):
        series |= {"cos": _in_steps(np.cos(_angle(time))), "sin": _in_steps(np.sin(_angle(time)))}
    return time, series


def measured(plan: HistoryPlan, features: Sequence[Feature], past: Past, rows: Batch) -> np.ndarray:
    """A (features, rows) array. Rounding to float32 here makes a spilled or stored value the same as a fresh one."""
    values = np.empty((len(features), rows.height), np.float32)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for place, feature in enumerate(features):
            values[place] = _measure(plan, feature, past, rows)
    values[np.isinf(values)] = np.nan  # such as a multiple of nothing
    return values


def leads(plan: HistoryPlan, rows: Batch) -> dict[str, np.ndarray]:
    """The time from each of a row's other dates to the row itself."""
    time = rows[plan.clock.name]
    return {feature.name: time - rows[feature.column] for feature in plan.features if feature.measure == "lead"}


def _measure(plan: HistoryPlan, feature: Feature, past: Past, rows: Batch) -> np.ndarray:
    window, start = feature.window, past.start_of_last(feature.window, feature.last)
    match feature.measure:
        case "count":
            return past.total("rows", start)
        case "since":
            return past.age(past.end - feature.last, window, window)
        case "age":
            return past.age(start, window, 0)
        case "hour":
            angle = _angle(rows[plan.clock.name])
            agreement = past.total("cos", start) * np.cos(angle) + past.total("sin", start) * np.sin(angle)
            return agreement / STEPS / (past.total("rows", start) + PRIOR_ROWS)
        case "rare":
            return past.total("rare", start)
        case "rate" | "recent":
            rare = past.total("rare", start)
            return (rare + PRIOR_ROWS * plan.base_rate) / (rare + past.total("common", start) + PRIOR_ROWS)
        case "since_rare":
            return past.age(past.latest("rare"), window, window)
        case "run":
            return past.age(np.maximum(start, past.latest("common") + 1), window, 0)
    return _of_amount(plan, feature, past, rows)


def _of_amount(plan: HistoryPlan, feature: Feature, past: Past, rows: Batch) -> np.ndarray:
    amount, start = feature.column, past.start_of_last(feature.window, feature.last)

    def mean(series: str, start: np.ndarray) -> np.ndarray:
        return past.total(f"{series} {amount}", start) / past.total(f"n {amount}", start) / STEPS

    usual = mean("sum", start)
    match feature.measure:
        case "mean":
            return np.sinh(usual) * plan.units[amount]
        case "ratio":
            return rows[amount] / plan.units[amount] / np.sinh(usual)
        case "change":  # Both are rounded alike, so that the same amount again gives 0.
            return (np.sinh(np.rint(_level(plan, amount, rows) * STEPS) / STEPS) - np.sinh(usual)) * plan.units[amount]
        case "trend":
            return np.sinh(usual) / np.sinh(mean("sum", past.start(plan.horizon)))
    variance = mean("squares", start) / STEPS - usual**2
    # A few rows say little about the spread, so they count as widely spread.
    floor = LEAST_VARIANCE + 0.25 / past.total(f"n {amount}", start)
    return (_level(plan, amount, rows) - usual) / np.sqrt(variance + floor)


def _level(plan: HistoryPlan, amount: str, rows: Batch) -> np.ndarray:
    """Like a logarithm, so that one huge amount does not set what is usual, but defined for zero and refunds."""
    return np.minimum(np.maximum(np.arcsinh(rows[amount] / plan.units[amount]), -LARGEST_LEVEL), LARGEST_LEVEL)


def _angle(time: np.ndarray) -> np.ndarray:
    return time % DAY * (2 * np.pi / DAY)


def _in_steps(values: np.ndarray) -> np.ndarray:
    return np.rint(np.where(np.isnan(values), 0, values) * STEPS).astype(np.int32)
