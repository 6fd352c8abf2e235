"""Every history column worth trying on a log. Training keeps the few that help."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from rarefind.columns.cells import fold
from rarefind.durations import DAY
from rarefind.history.plan import Feature, HistoryPlan, Measure
from rarefind.history.spans import span_name

MOST_PAIRS = 6


def candidates(
    plan: HistoryPlan,
    entities: Sequence[str],
    roles: Sequence[tuple[str, str]],
    windows: Sequence[float],
    taken: Sequence[str],
) -> list[Feature]:
    """`roles` are the pairs of entities that share values. No name is among those `taken`."""
    maker = _Maker(plan, windows)
    features = [feature for entity in entities for feature in maker.of_entity(entity)]
    for pair in list(combinations(entities, 2))[:MOST_PAIRS]:
        features += maker.of_pair(pair, pair)
    for first, second in roles:
        features += [*maker.of_role(first, second), *maker.of_role(second, first)]
        features += maker.of_pair((first, second), (second, first))
    pairs = [(entity, category) for entity in entities for category in plan.keys if category not in entities]
    features += [Feature("", "count", pair, pair, plan.horizon) for pair in pairs[:MOST_PAIRS]]
    features += [Feature("", "rate", (), (), window) for window in windows[:4]]
    features += [Feature("", "lead", (), (), 0, column=name) for name in plan.dates]
    if plan.delay is None and plan.label_time is None:
        features = [feature for feature in features if not feature.stream.of_labels]
    return _named(plan, features, taken)


class _Maker:
    def __init__(self, plan: HistoryPlan, windows: Sequence[float]) -> None:
        self._plan, self._windows, self._horizon = plan, list(windows), plan.horizon

    def of_entity(self, entity: str) -> Iterator[Feature]:
        def feature(measure: Measure, window: float = self._horizon, last: int = 0, column: str = "") -> Feature:
            return Feature("", measure, (entity,), (entity,), window, last, column)

        for window in self._windows:
            yield from (feature("count", window), feature("rate", window), feature("rare", window))
        yield feature("rate")
        yield from (feature("since", last=last) for last in (1, 4))
        yield from (feature("recent", last=last) for last in (1, 4, 16))
        yield from (feature("age"), feature("since_rare"), feature("run"))
        if self._plan.clock.kind == "date" and self._horizon > 7 * DAY:
            yield feature("hour")
        for amount in self._plan.units:
            yield from (feature(measure, column=amount) for measure in ("mean", "ratio", "z"))
            yield from (feature("change", last=1, column=amount), feature("mean", last=4, column=amount))
            yield from (feature("ratio", window, column=amount) for window in self._windows[-1:])
            yield from (feature("trend", window, column=amount) for window in self._windows[-3:-1])

    def of_role(self, entity: str, role: str) -> Iterator[Feature]:
        for window in dict.fromkeys([*self._windows[-3::2], self._horizon]):
            yield from (Feature("", measure, (entity,), (role,), window) for measure in ("count", "rate"))
        yield Feature("", "since", (entity,), (role,), self._horizon, 1)
        yield Feature("", "since_rare", (entity,), (role,), self._horizon)

    def of_pair(self, key: tuple[str, str], by: tuple[str, str]) -> Iterator[Feature]:
        yield from (Feature("", measure, key, by, self._horizon) for measure in ("count", "rate"))
        yield from (Feature("", measure, key, by, self._horizon, 1) for measure in ("since", "recent"))


def _named(plan: HistoryPlan, features: list[Feature], taken: Sequence[str]) -> list[Feature]:
    prefix = "past"
    while any(fold(name).startswith(f"{prefix}.") for name in taken):
        prefix += "_"
    named: dict[str, Feature] = {}
    for feature in features:
        who = "+".join(feature.key) + ("" if feature.by == feature.key else f"_as_{'+'.join(feature.by)}") or "all"
        span = span_name(plan.clock, feature.window) if 0 < feature.window < plan.horizon else ""
        what = "_".join(filter(None, (feature.column, feature.measure, str(feature.last or ""), span)))
        name = f"{prefix}.{what}" if feature.measure == "lead" else f"{prefix}.{who}.{what}"
        while fold(name) in named:
            name += "_"
        named[fold(name)] = replace(feature, name=name)
    return list(named.values())
