"""History columns in the user's terms. Columns that tell one story form a family, which gets one line."""

import math
from collections.abc import Mapping
from typing import Any

from rarefind.columns.cells import spelling
from rarefind.history.plan import OF_AMOUNTS, Feature, HistoryPlan
from rarefind.history.spans import span_words
from rarefind.notes import Note

# Labels that name no thing, so that the target's own name says more.
CODES = ("0", "1", "true", "false", "yes", "no", "y", "n", "t", "f")


def families(plan: HistoryPlan) -> dict[Note, list[str]]:
    """Each family's name, and its columns."""
    found: dict[Note, list[str]] = {}
    for feature in plan.features:
        found.setdefault(_family(plan, feature), []).append(feature.name)
    return found


def reason(plan: HistoryPlan, family: Note, values: Mapping[str, Any]) -> Note:
    """What is most unusual in a family, for a row with these history columns and entities."""
    features = [feature for feature in plan.features if _family(plan, feature) == family]
    known = [feature for feature in features if math.isfinite(values[feature.name])]
    if not known:
        return _about(features[0], values, Note("past-none"))

    def oddness(feature: Feature) -> tuple[bool, float]:
        distance = (values[feature.name] - feature.usual) / feature.spread
        # A count of rare rows, and a multiple of the usual amount, are the easiest to check by hand.
        plain = feature.measure == "rare" and distance > 0 or feature.measure == "ratio" and abs(distance) > 1
        return plain, abs(distance)

    feature = max(known, key=oddness)
    return _about(feature, values, _fact(plan, feature, float(values[feature.name])))


def _family(plan: HistoryPlan, feature: Feature) -> Note:
    if feature.measure == "lead":
        return Note("family-lead", column=feature.column, time=plan.clock.name)
    if not feature.key:
        return Note("family-log", target=plan.target)
    who = _in_role(feature, " + ".join(feature.key))
    if feature.measure in OF_AMOUNTS:
        return Note("family-past", who=who, column=feature.column)
    if feature.stream.of_labels:
        return Note("family-past", who=who, column=plan.target)
    return Note("family-activity", who=who)


def _in_role(feature: Feature, who: str) -> str:
    if feature.by == feature.key:
        return who
    return Note("past-reversed", who=who) if len(feature.key) > 1 else Note("past-role", who=who, role=feature.by[0])


def _about(feature: Feature, values: Mapping[str, Any], fact: Note) -> Note:
    if feature.measure == "lead":
        return fact
    cells = (values.get(name) for name in feature.key)
    who = ", ".join(f"{name} {_shown(cell)}".strip() for name, cell in zip(feature.key, cells, strict=True))
    return Note("past-about", who=_in_role(feature, who) if who else Note("past-all"), fact=fact)


def _shown(cell: Any) -> str:
    return "" if cell is None else cell.strip() if isinstance(cell, str) else spelling(cell)


def _fact(plan: HistoryPlan, feature: Feature, value: float) -> Note:
    window, rare = span_words(plan.clock, feature.window), _rare_name(plan)
    code, usual = f"past-{feature.measure}", feature.usual
    match feature.measure:
        case "count" | "rare":
            return Note(code, count=round(value), rare=rare, window=window, usual=round(usual))
        case "rate":
            return Note(code, share=value, rare=rare, window=window, usual=plan.base_rate)
        case "recent":
            had = value > plan.base_rate * 1.001
            return Note(code if had else "past-recent-few", rare=rare, count=feature.last, share=value)
        case "since" | "since_rare" if value >= feature.window * 0.9999:
            return Note(
                f"{code}-never" if feature.last < 2 else "past-since-few", rare=rare, window=window, count=feature.last
            )
        case "since" if feature.last > 1:
            return Note("past-since-several", count=feature.last, span=span_words(plan.clock, value))
        case "age" | "run" if value == 0:
            return Note("past-none") if feature.measure == "age" else Note("past-no-run", rare=rare)
        case "hour":
            return Note("past-hour-usual" if value > usual else "past-hour-odd")
        case "since" | "since_rare" | "age" | "run":
            return Note(code, rare=rare, span=span_words(plan.clock, value))
        case "mean" if feature.last:
            return Note("past-mean-lately", column=feature.column, value=_figure(value), usual=_figure(usual))
        case "lead":
            code = "past-lead" if value >= 0 else "past-lag"
            return Note(code, column=feature.column, time=plan.clock.name, span=span_words(plan.clock, abs(value)))
    return Note(code, column=feature.column, value=_figure(value), window=window, usual=_figure(usual))


def _rare_name(plan: HistoryPlan) -> str:
    labels = [str(plan.labels.values[code]) for code in plan.rare]
    if len(labels) > 1:
        return Note("past-any-rare", target=plan.target)
    return f"{plan.target} = {labels[0]}" if labels[0].lower() in CODES else repr(labels[0])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"
