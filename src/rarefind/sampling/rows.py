"""The labelled rows that training holds in memory: all of a small file, or a weighted sample of a large one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rarefind.errors import RarefindError


@dataclass(frozen=True)
class Rows:
    raw: pl.DataFrame
    y: np.ndarray  # class indices
    weight: np.ndarray  # how many rows of the population each stands for
    count: np.ndarray  # how many times it was observed: the user's weight, or 1
    position: np.ndarray  # in the file, from 0
    tags: np.ndarray | None = None  # (rows, tags); `y` is then only a stratum

    def __len__(self) -> int:
        return len(self.y)

    def where(self, wanted: np.ndarray) -> "Rows":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def take(self, rows: np.ndarray, stands_for: np.ndarray | float = 1) -> "Rows":
        weight, tags = self.weight[rows] * stands_for, None if self.tags is None else self.tags[rows]
        return Rows(self.raw[rows], self.y[rows], weight, self.count[rows], self.position[rows], tags)

    @classmethod
    def joined(cls, pieces: list["Rows"]) -> "Rows":
        return cls(
            pl.concat([piece.raw for piece in pieces], how="vertical_relaxed"),
            np.concatenate([piece.y for piece in pieces]),
            np.concatenate([piece.weight for piece in pieces]),
            np.concatenate([piece.count for piece in pieces]),
            np.concatenate([piece.position for piece in pieces]),
            None if pieces[0].tags is None else np.concatenate([piece.tags for piece in pieces]),
        )


def compact(raw: pl.DataFrame) -> pl.DataFrame:
    """A copy, since filtered strings would keep their whole batch's text alive."""
    return pl.DataFrame(
        [cells + "" if cells.dtype == pl.String else cells for cells in raw.get_columns()], height=raw.height
    )


def base_rate_factors(totals: np.ndarray, rare: list[int], base_rate: float) -> np.ndarray:
    """Per class, what to multiply weights by so that the rare classes together have this share."""
    if not 0 < base_rate < 1:
        raise RarefindError(f"The base rate is a share between 0 and 1, such as 0.002, not {base_rate}.")
    is_rare = np.isin(np.arange(len(totals)), rare)
    return np.where(is_rare, 1, totals[is_rare].sum() * (1 - base_rate) / base_rate / totals[~is_rare].sum())
