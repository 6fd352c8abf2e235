"""What the threshold is for."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from math import isfinite
from typing import Literal

from rarefind.errors import RarefindError

FORMS = (
    "f1, argmax, a probability, precision=0.9, recall=0.8, top=0.1%, top=20/day, cost=MISS,ALARM, cost=COLUMN,ALARM "
    "or LABEL:GOAL"
)
# Goals for several classes are separated by semicolons, or by commas.
_NEXT_CLASS = re.compile(r"[;,](?=[^;,=]+:)|;")
_OF_CLASS = re.compile(r"(?!\s*cost\s*=)(.+?):((?:cost\s*=.*)|[^:]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Goal:
    kind: Literal["f1", "argmax", "fixed", "precision", "recall", "top", "cost"] = "f1"
    value: float = 0.0  # for costs, that of a false alarm
    miss: float | str = 0.0  # the cost of a miss, or the column that holds it
    per_day: bool = False  # then a `top` goal's value counts alerts, and is no share
    per_class: tuple[tuple[str, str], ...] = ()  # labels with goals of their own

    @classmethod
    def parse(cls, text: str | float) -> "Goal":
        parts = [(part, _OF_CLASS.fullmatch(part)) for part in _NEXT_CLASS.split(str(text))]
        per_class = tuple((found[1].strip(), str(cls._parse_one(found[2]))) for _, found in parts if found)
        general = ";".join(part for part, found in parts if not found)
        return replace(cls._parse_one(general or "f1" * bool(per_class)), per_class=per_class)

    @classmethod
    def _parse_one(cls, text: str) -> "Goal":
        name, equals, value = (part.strip() for part in str(text).partition("="))
        kind = name.lower()
        with suppress(ValueError):
            if not equals:
                return cls(kind) if kind in ("f1", "argmax") else cls("fixed", share(name))  # type: ignore[arg-type]
            if kind == "top" and (count := re.fullmatch(r"(.+?)\s*/\s*day", value, re.IGNORECASE)):
                return cls("top", _positive(count[1]), per_day=True)
            if kind in ("precision", "recall", "top"):
                return cls(kind, share(value))  # type: ignore[arg-type]
            if kind == "cost" and "," in value:
                miss, _, alarm = (part.strip() for part in value.rpartition(","))
                return cls("cost", _positive(alarm), _positive(miss) if _is_number(miss) else miss)
        raise RarefindError(f"{text!r} is not a threshold goal. Write {FORMS}.")

    @property
    def cost_column(self) -> str | None:
        return self.miss if isinstance(self.miss, str) else None

    def as_share(self, rows_per_day: float | None) -> "Goal":
        """A daily budget as the share of rows that it comes to."""
        if not self.per_day:
            return self
        if not rows_per_day:
            raise RarefindError(f"The goal {self} needs the date of each row. Train with --time and a column of dates.")
        return Goal("top", min(1.0, self.value / rows_per_day))

    def __str__(self) -> str:
        if self.per_class:
            general = str(replace(self, per_class=()))
            return "; ".join([general] * (general != "f1") + [f"{label}:{goal}" for label, goal in self.per_class])
        if self.kind == "cost":
            return f"cost={self.cost_column or format(self.miss, '.15g')},{self.value:.15g}"
        if self.kind in ("f1", "argmax"):
            return self.kind
        return f"{self.value:.15g}" if self.kind == "fixed" else f"{self.kind}={self.value:.15g}{'/day' * self.per_day}"


def share(text: str) -> float:
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 < value <= 1:
        raise ValueError(text)
    return value


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[+-]?[\d.,]*(?:\d[eE][+-]?\d+)?", text))


def _positive(text: str) -> float:
    if not (isfinite(value := float(text)) and value > 0):
        raise ValueError(text)
    return value


def parse_share(text: str | float | None) -> float | None:
    try:
        return None if text is None else share(str(text).strip())
    except ValueError:
        raise RarefindError(f"{text!r} is not a share. Write it like 20% or 0.2.") from None
