"""The calendar's parts of a time, by arithmetic alone so that they export."""

from typing import Any

from rarefind.arrays import Tensor

DAY = 86_400.0
YEAR = 365.2425 * DAY
PARTS = 5


def date_parts(xp: Any, seconds: Tensor) -> list[Tensor]:
    """The time itself, then its place in the year, month, week and day. A month is a twelfth of a year."""

    def cycle(length: float, start: float = 0.0) -> Tensor:
        turns = (seconds - start) / length
        return turns - xp.floor(turns)

    first_monday = 4 * DAY
    return [seconds, cycle(YEAR), cycle(YEAR / 12), xp.floor(7 * cycle(7 * DAY, first_monday) + 1e-7), cycle(DAY)]
