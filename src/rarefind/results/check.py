"""A finding that bears on whether to trust a result."""

from dataclasses import dataclass

from rarefind.notes import Note


@dataclass(frozen=True)
class Check:
    code: str  # stable, for scripts
    column: str | None
    message: Note  # what was found, then the next step
