"""Lengths of time: which ones suit a log, and how to write them."""

import math

import numpy as np

from rarefind.columns.column import Column
from rarefind.durations import DAY
from rarefind.notes import Note

MINUTE, HOUR = 60, 3_600
UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": 1}
DATED_WINDOWS = (1, 10, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 90 * DAY, 365 * DAY)
MOST_WINDOWS = 5


def windows_for(clock: Column, span: float, tick: float) -> list[float]:
    """The longest round windows that fill within a third of the log, and are no shorter than the clock's tick."""
    ladder = DATED_WINDOWS if clock.kind == "date" else [4.0**power for power in range(-20, 33)]
    windows = [float(window) for window in ladder if tick * 0.999 <= window <= span / 3][-MOST_WINDOWS:]
    # People act in bursts of an hour or so, however long the log.
    return [float(HOUR), *windows] if clock.kind == "date" and windows and tick <= HOUR < windows[0] else windows


def rounded_up(clock: Column, span: float) -> float:
    """To two digits, in the largest unit that fits."""
    unit = next((size for size in UNITS.values() if size <= span), 1) if clock.kind == "date" else 1
    step = 10.0 ** (math.floor(math.log10(span / unit)) - 1)
    step = max(step, 1) if span >= unit else step
    return float(f"{math.ceil(span / unit / step) * step:.3g}") * unit


def span_name(clock: Column, span: float) -> str:
    if clock.kind != "date":
        return f"{span:.12g}"
    unit = next((unit for unit, size in UNITS.items() if span % size == 0), "s")
    return f"{span / UNITS[unit]:.12g}{unit}"


def span_words(clock: Column, span: float) -> Note:
    if clock.kind != "date":
        return Note("span-steps", count=round(span) if span >= 1 else float(f"{span:.2g}"))
    unit = next((unit for unit, size in UNITS.items() if span >= 2 * size or span == size), "s")
    return Note(f"span-{unit}", count=round(span / UNITS[unit]))


def moment_words(clock: Column, moment: float) -> str:
    return str(np.datetime64(int(moment), "s")).replace("T", " ") if clock.kind == "date" else f"{moment:.12g}"
