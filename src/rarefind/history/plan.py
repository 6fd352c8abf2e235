"""What training decided about history, which scoring replays. It holds no rows and no entity's value."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from rarefind.columns.column import Column
from rarefind.columns.labels import Labels

OfRows = Literal["count", "since", "age", "hour", "lead"]
OfAmounts = Literal["mean", "ratio", "z", "change", "trend"]
OfLabels = Literal["rare", "rate", "recent", "since_rare", "run"]
Measure = Literal[OfRows, OfAmounts, OfLabels]
OF_AMOUNTS, OF_LABELS = get_args(OfAmounts), get_args(OfLabels)


class Stream(NamedTuple):
    """Rows, or else their labels, grouped by the values of some columns. With no column, the whole log is one group."""

    by: tuple[str, ...]
    of_labels: bool


@dataclass(frozen=True)
class Feature:
    """One history column: a measure of the earlier rows whose `by` columns hold this row's values of `key`."""

    name: str
    measure: Measure
    key: tuple[str, ...]
    by: tuple[str, ...]  # differs from the key for an entity in another role, such as a payee who paid before
    window: float  # how far back it looks
    last: int = 0  # or, within the window, how many distinct times back
    column: str = ""  # the amount, or the date, that is measured
    usual: float = 0  # its median in training
    spread: float = 1

    @cached_property
    def stream(self) -> Stream:
        return Stream(self.by, self.measure in OF_LABELS)


@dataclass(frozen=True)
class HistoryPlan:
    """Times and spans are in seconds, or in steps where the clock is a number."""

    clock: Column
    keys: list[str]  # the entities, and the categories that may be paired with them
    cells: list[Column]  # the table's other inputs: amounts and dates are among them, and they tell rows apart
    units: dict[str, float]  # for each amount, the size above which it is averaged on a log scale
    dates: list[str]  # whose lead on the clock may be a column
    id: str | None
    target: str
    labels: Labels
    rare: list[int]
    blank: int  # the class of a row with no label, or BLANK for unknown
    delay: float | None  # with a label time, for the labels that lack one
    label_time: Column | None
    base_rate: float
    start: float  # of the training log
    gap: float  # the longest that history may end before the rows to score
    horizon: float  # nothing looks further back, so counts stop growing and old rows can be dropped
    grain: float  # the whole log's labels are pooled into steps this long
    features: list[Feature]

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def columns(self) -> list[Column]:
        return [Column(name, "number") for name in self.names]

    @cached_property
    def sources(self) -> list[Column]:
        """The columns of a row that its history is made from."""
        keys = [Column(name, "category") for name in self.keys]
        return [self.clock, *keys, *(column for column in self.cells if column.name in (*self.units, *self.dates))]

    @cached_property
    def streams(self) -> dict[Stream, dict[tuple[str, ...], list[Feature]]]:
        """The features that each stream gives, by the columns that they look it up with."""
        streams: dict[Stream, dict[tuple[str, ...], list[Feature]]] = {}
        for feature in self.features:
            if feature.measure != "lead":
                streams.setdefault(feature.stream, {}).setdefault(feature.key, []).append(feature)
        return streams

    @property
    def uses_labels(self) -> bool:
        return any(stream.of_labels for stream in self.streams)

    @cached_property
    def reach(self) -> float:
        """The age beyond which a row has no bearing on any column."""
        wait = max(self.delay or 0, self.horizon if self.label_time else 0) + self.grain
        spans = (
            (self.horizon if feature.measure == "trend" else feature.window) + wait * feature.stream.of_labels
            for feature in self.features
        )
        return max(spans, default=0)

    def narrowed(self) -> "HistoryPlan":
        """With only the sources that some column is made from."""
        used = {name for feature in self.features for name in (*feature.key, *feature.by, feature.column)}
        units = {name: unit for name, unit in self.units.items() if name in used}
        keys, dates = ([name for name in names if name in used] for names in (self.keys, self.dates))
        return replace(self, keys=keys, units=units, dates=dates)
