"""The labels file of a search, which is read against the pool and added to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from rarefind.columns.cells import as_strings, fold
from rarefind.errors import RarefindError
from rarefind.io.open import open_table, table_of
from rarefind.io.table import Table
from rarefind.io.write import write_table
from rarefind.sampling.labelling import CHANCE, KEY, LABEL, POSITION, ROUND, ROW, key_columns, keys_of, label_column
from rarefind.search.answers import Answers, answers_of, lines_of
from rarefind.search.pool import Pool
from rarefind.task import Task


@dataclass(frozen=True)
class Keys:
    """The cells that name each of a pool's rows."""

    pool: Pool
    id: str | None  # None for row numbers

    @cached_property
    def cells(self) -> pl.Series:
        return as_strings(pl.Series(self.pool.numbers) if self.id is None else self.pool.cells[self.id])

    @cached_property
    def _keys(self) -> pl.Series:
        return keys_of(self.cells) if self.id else self.cells

    def locate(self, lines: pl.DataFrame) -> pl.DataFrame:
        positions = self._keys.is_in(lines[KEY].implode()).arg_true()
        return lines.join(pl.DataFrame({KEY: self._keys.gather(positions), POSITION: positions}), on=KEY)


@dataclass(frozen=True)
class LabelsFile:
    """Its cells are kept as they were, with any columns of the user's own."""

    name: str
    raw: pl.DataFrame
    keys: Keys
    key: str  # its columns for the key and for the label
    label: str
    task: Task

    @classmethod
    def of(cls, labels: Table, pool: Pool, task: Task) -> "LabelsFile":
        empty = pl.DataFrame(schema=dict.fromkeys(labels.columns, pl.String))
        raw = pl.concat([empty, *(pl.DataFrame(list(map(as_strings, batch))) for batch in labels.batches())])
        header = Table(pool.name, table_of(pool.cells.head(1)).parts)
        id_column, key = key_columns(header, pool.ids, task, labels, raw)
        if (label := label_column(task, labels)) is None:
            if others := [name for name in raw.columns if fold(name) not in (fold(key), ROW) and not header.has(name)]:
                raise RarefindError(
                    f"{labels.name} has no column {task.target!r}. If {others[0]!r} holds the labels, name it with "
                    "--target. If every listed row is rare, remove it."
                )
            label = task.target
            raw = raw.with_columns(pl.lit(str("yes" if task.positive is None else task.positive)).alias(label))
        return cls(labels.name, raw, Keys(pool, id_column), key, label, task)

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None, pool: Pool, task: Task) -> "LabelsFile":
        """With no lines, if there is no such file yet."""
        if path is not None and Path(path).exists() and Path(path).stat().st_size:
            return cls.of(open_table(path, [task.target, LABEL, ROW]), pool, task)
        unique = [name for name in pool.ids if as_strings(pool.cells[name]).drop_nulls().n_unique() == len(pool)]
        keys = Keys(pool, next(iter(unique), None))
        raw = pl.DataFrame(schema=dict.fromkeys([ROW, keys.id or ROW, task.target], pl.String))
        return cls(os.fspath(path or "the labels"), raw, keys, keys.id or ROW, task.target, task)

    @cached_property
    def answers(self) -> Answers:
        lines = lines_of(self.raw, self.key, self.label)
        return answers_of(self.name, lines, self.keys.locate, self.task.positive)

    def adding(
        self,
        positions: np.ndarray,
        labels: list[str | None],
        rounds: np.ndarray,
        chances: np.ndarray,
        others: Sequence[pl.Series] = (),
    ) -> "LabelsFile":
        """These rows' lines go at the end, and replace any that they had."""
        pool = self.keys.pool
        columns = {name: pl.Series(pool.numbers[positions]) for name in self.raw.columns if fold(name) == ROW}
        columns |= {name: pool.cells[name][positions] for name in pool.ids if name in self.raw.columns}
        columns |= {self.key: self.keys.cells[positions], self.label: pl.Series(labels, dtype=pl.String)}
        columns |= {ROUND: pl.Series(rounds.astype(int)), CHANCE: pl.Series(chances).fill_nan(None)}
        columns |= {cells.name: cells for cells in others}
        lines = pl.DataFrame({name: as_strings(cells) for name, cells in columns.items()})
        return replace(self, raw=pl.concat([self.without(positions).raw, lines], how="diagonal"))

    def answering(self, position: int, label: str | None) -> "LabelsFile":
        """With another label on the lines that this row has already."""
        return replace(self, raw=self.raw.with_columns(self.raw[self.label].set(self._lines_of([position]), label)))

    def without(self, positions: np.ndarray | list[int]) -> "LabelsFile":
        return replace(self, raw=self.raw.filter(~self._lines_of(positions)))

    def save(self) -> None:
        """All or nothing, and on the disk before it returns."""
        write_table([self.raw], self.name)
        with Path(self.name).open("rb+") as file:
            os.fsync(file.fileno())

    def _lines_of(self, positions: np.ndarray | list[int]) -> pl.Series:
        return keys_of(self.raw[self.key]).is_in(keys_of(self.keys.cells[positions]).implode())
