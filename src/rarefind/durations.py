"""Lengths of time as users write them: 7d, 12h, or a bare number where time counts steps."""

import re

from rarefind.errors import RarefindError

DAY = 86_400
UNITS = {"s": 1, "min": 60, "m": 60, "h": 3_600, "d": DAY, "w": 7 * DAY}
_LONG_UNITS = {"second": "s", "minute": "min", "hour": "h", "day": "d", "week": "w"}
_DURATION = re.compile(r"(\d{1,12}(?:\.\d+)?)\s*(?:(second|minute|hour|day|week)s?|(s|min|m|h|d|w))?", re.IGNORECASE)


def parse_duration(text: str | float, dated: bool | None = None) -> float:
    """In seconds, or in steps. `dated` says which the time column has, if that is known."""
    # A capital M often stands for months, which have no one length.
    if not (found := _DURATION.fullmatch(str(text).strip())) or found[3] == "M":
        raise RarefindError(
            f"{text!r} is not a length of time. Write it like 30min, 12h, 7d or 2w, or as a number of steps."
        )
    amount, unit = float(found[1]), _LONG_UNITS[found[2].lower()] if found[2] else (found[3] or "").lower()
    if dated is not None and amount and bool(unit) != dated:
        needs = f"holds dates, so give a unit, as in {found[1]}d" if dated else "counts steps, so give a plain number"
        raise RarefindError(f"{text!r} does not suit the time column: it {needs}.")
    return amount * UNITS.get(unit, 1)
