"""Where a plot's lines and ticks go. The `line_plot` macro draws them, with every label as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10

# The plotting area, in the units of the macro's view box.
LEFT, RIGHT, TOP, BOTTOM = 58, 426, 12, 236


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float
    end: float
    log: bool
    ticks: list[tuple[float, str]]

    @classmethod
    def covering(cls, values: Sequence[float | None], scale: str, vertical: bool) -> "Axis":
        """`scale` is "linear", "whole" for counts, "share" for 0 to 100%, or "rate" or "log" for small shares."""
        known = [value for value in values if _plottable(value, scale == "log") and value is not None] or [1.0]
        start, end = (BOTTOM, TOP) if vertical else (LEFT, RIGHT)
        if scale == "log":
            low = min(-1, floor(log10(min(known))))
            powers = range(0, low - 1, -1 if low > -6 else -2)
            return cls(low, 0, start, end, True, [(10.0**n, f"{10.0**n:.{max(0, -n - 2)}%}") for n in powers])
        if scale == "share":
            return cls(0, 1, start, end, False, [(n / 4, f"{n / 4:.0%}") for n in range(5)])
        known += [0.0] * (scale == "rate")
        rough = (max(known) - min(known) or abs(known[0]) or 1) / 5
        sizes = (size * 10.0 ** floor(log10(rough)) for size in (1, 2, 5, 10))
        step = max(next(size for size in sizes if size >= rough), scale == "whole")
        first = floor(min(known) / step)
        ticks = [n * step for n in range(first, max(first + 1, ceil(max(known) / step)) + 1)]
        labels = [f"{100 * tick:.6g}%" if scale == "rate" else f"{tick:,.6g}" for tick in ticks]
        return cls(ticks[0], ticks[-1], start, end, False, list(zip(ticks, labels, strict=True)))

    def at(self, value: float) -> float:
        share = ((log10(value) if self.log else value) - self.low) / (self.high - self.low)
        return round(self.start + min(1, max(0, share)) * (self.end - self.start), 1)


def points(x_axis: Axis, y_axis: Axis, x: Sequence[float], y: Sequence[float]) -> list[tuple[float, float]]:
    """The places of the pairs that can be drawn."""
    pairs = [(a, b) for a, b in zip(x, y, strict=True) if _plottable(a, x_axis.log) and _plottable(b, y_axis.log)]
    return [(x_axis.at(a), y_axis.at(b)) for a, b in pairs]


def _plottable(value: float | None, log: bool) -> bool:
    return value is not None and isfinite(value) and (value > 0 or not log)
