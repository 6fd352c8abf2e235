"""How far a search for rare rows has come."""

from dataclasses import dataclass

from rarefind.metrics.intervals import Interval
from rarefind.notes import Note


@dataclass(frozen=True)
class Search:
    """What is left, and so the share found, are None without an audit."""

    labelled: int
    found: int  # rare rows among the labelled ones
    unlabelled: int
    audited: int
    left: float | None  # rare rows among the unlabelled ones
    left_interval: Interval | None
    share_found: float | None
    share_found_interval: Interval | None
    audit_needed: int | None  # how many rows to audit, if none were
    message: Note
