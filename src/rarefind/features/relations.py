"""Differences, ratios and products of two numbers, which a network is slow to find by itself."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor

OPERATIONS = ("-", "/", "*")
Relation = tuple[str, int, int]


def combine(xp: Any, operation: str, left: Tensor, right: Tensor) -> Tensor:
    if operation == "/":
        # A zero below sends the ratio to the far end of its range, and leaves 0/0 at 0.
        return left / xp.where(xp.abs(right) < 1e-18, 1e-18, right)
    return left - right if operation == "-" else left * right


def candidates(numbers: list[int]) -> list[Relation]:
    return [(operation, left, right) for operation in OPERATIONS for left, right in combinations(sorted(numbers), 2)]


@dataclass(frozen=True)
class Relations:
    pairs: dict[str, Stored]  # operation to a (2, relations) array of the numbers that it joins

    @classmethod
    def of(cls, chosen: list[Relation]) -> "Relations":
        pairs = {operation: [pair for kind, *pair in chosen if kind == operation] for operation in OPERATIONS}
        return cls({operation: np.array(found).T for operation, found in pairs.items() if found})

    def apply(self, xp: Any, numbers: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Blocks of values, and of flags for the differences that are exactly zero: books that balance."""
        values = {
            operation: combine(xp, operation, *(xp.take(numbers, xp.asarray(side), axis=1) for side in pairs))
            for operation, pairs in self.pairs.items()
        }
        return list(values.values()), [values["-"] == 0] if "-" in values else []
