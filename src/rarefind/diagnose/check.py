"""A finding that bears on whether to trust a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    code: str  # stable, for scripts
    column: str | None
    message: str  # what was found, then the next step
