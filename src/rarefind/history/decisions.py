"""A store's decisions as a table, with their labels. It can be read while the server runs."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from rarefind.columns.cells import fold
from rarefind.errors import RarefindError
from rarefind.history.database import check_format, explained, read_meta
from rarefind.io.part import Part, batch_rows
from rarefind.io.table import Table


def read_decisions(path: str | os.PathLike[str], target: str) -> Table:
    """Each row as it was posted, its history columns as they were scored, its label, and what was decided."""
    part = _DecisionPart(Path(path), target)
    return Table(part.name, [part])


class _DecisionPart(Part):
    def __init__(self, path: Path, target: str) -> None:
        self._path, self._target = path, target
        with self._connected() as db:
            check_format(db, path)
            self._label_time = read_meta(db, "roles", {}).get("label time")
            # Later decisions are left out, so that every pass reads the same rows.
            [self._last] = db.execute("SELECT max(rowid) FROM decisions").fetchone()
        found: dict[str, tuple[str, pl.DataType]] = {}
        for rows in self._rows(10_000):
            for cells, numbers in rows:
                found |= {fold(name): (name, pl.String()) for name in cells}
                found |= {fold(name): (name, pl.Float64()) for name in numbers}
        if not found:
            raise RarefindError(f"The store {path} has no decisions.")
        super().__init__(str(path), [name for name, _ in found.values()], dtypes=[kind for _, kind in found.values()])

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        dtypes = dict(zip(self.columns, self.dtypes, strict=True))
        for rows in self._rows(batch_rows(10 * len(self.columns))):
            folded = {name: fold(name) for name in {name for cells, numbers in rows for name in (*cells, *numbers)}}
            merged = [{folded[name]: cell for name, cell in (cells | numbers).items()} for cells, numbers in rows]
            keys = {name: fold(name) for name in columns}
            yield pl.DataFrame(
                [pl.Series(name, [row.get(keys[name]) for row in merged], dtypes[name]) for name in keys]
            )

    def _rows(self, size: int) -> Iterator[list[tuple[dict[str, str | None], dict[str, float]]]]:
        """Each decision's text cells and its numbers."""
        query = (
            "SELECT decisions.*, label, known_at FROM decisions LEFT JOIN labels USING (id) "
            "WHERE decisions.rowid <= ? ORDER BY decisions.rowid"
        )
        with self._connected() as db:
            cursor = db.execute(query, (self._last,))
            while rows := cursor.fetchmany(size):
                yield [self._row(*row) for row in rows]

    def _row(self, id: str, model: str, time: float, *stored: Any) -> tuple[dict[str, str | None], dict[str, float]]:
        posted, history, probabilities, prediction, label, known_at = stored
        cells = {name: None if cell is None else str(cell) for name, cell in json.loads(posted).items()}
        cells |= {self._target: label or None, "decision.id": id, "decision.model": model}
        cells["decision.prediction"] = prediction
        numbers = json.loads(history) | {"decision.time": time}
        numbers |= {f"decision.p_{name}": p for name, p in json.loads(probabilities).items()}
        return cells, numbers | ({self._label_time: known_at} if self._label_time else {})

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        address = f"{self._path.resolve().as_uri()}?mode=ro"
        with explained(self._path), closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as db:
            yield db
