"""Labels that come apart from their rows: in a file of their own, or as blanks that stand for a class."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.cells import as_strings, categories, category_of, fold
from rarefind.columns.inference import infer_columns
from rarefind.errors import RarefindError
from rarefind.io.part import Part
from rarefind.io.scan import scan
from rarefind.io.table import Table
from rarefind.notes import Note
from rarefind.sampling.rows import compact
from rarefind.task import Task

ROW, LABEL = "row", "label"
# A search writes these beside each label: when the row was picked, and for an audit, its chance of being drawn.
ROUND, CHANCE = "search_round", "audit_chance"
# Working columns, under names that no user's column has.
KEY, POSITION, FOLDED = " key", " position", " label"


def with_labels(table: Table, task: Task, labels: Table | None, is_history: bool = False) -> Table:
    """The table with the target as an ordinary column. In a bare list of ids, the listed rows are the rare ones."""
    if labels is None:
        if task.blank_is is None or not table.has(task.target):
            return table
        return _relabelled(table, table.find(task.target), task.blank_is, None)
    key, listed, is_bare = _read_labels(table, task, labels)
    if is_history and key is None:  # Row numbers count the rows of DATA.
        return with_labels(table, task, None)
    matches, blank_is = match_rows(table, key, listed), blank_label(task, labels)
    if is_bare:
        matches = matches.with_columns(pl.lit(str(1 if task.positive is None else task.positive)).alias(task.target))
    joined = _relabelled(table, task.target, blank_is, matches.drop(KEY), keeps_own=is_history)
    if labels.has(ROUND):
        joined.reading.add(Note("labels-searched"))
    matched = matches[KEY].n_unique()
    joined.reading.add(
        Note("labels-matched", matched=matched, count=listed.height, share=matched / listed.height, column=key or ROW)
    )
    return joined


def blank_label(task: Task, labels: Table | None) -> bool | int | float | str | None:
    """What a row with no label counts as. A bare list of ids says that it is common."""
    if task.blank_is is not None or labels is None or label_column(task, labels):
        return task.blank_is
    return 0 if task.positive is None or str(task.positive) == "1" else f"not {task.positive}"


def with_label_values(table: Table, task: Task, labels: pl.Series) -> Table:
    """The table with these labels, one for each row, as its target."""
    matches = labels.alias(task.target).to_frame().with_columns(pl.Series(POSITION, np.arange(len(labels))))
    return _relabelled(table, task.target, task.blank_is, matches)


def check_matched(table: Table) -> None:
    if (note := table.reading.notes.get("labels-matched")) and not note.values["matched"]:
        raise RarefindError(f"None of the labels' values of {note.values['column']!r} is in {table.name}.")


def _read_labels(table: Table, task: Task, labels: Table) -> tuple[str | None, pl.DataFrame, bool]:
    """The table's key column (None for row numbers), each listed key with its cells, and whether it is a bare list."""
    if not (batches := list(labels.batches())):
        raise RarefindError(f"{labels.name} has no rows.")
    raw = pl.concat(batches, how="vertical_relaxed")
    key, source = key_columns(table, id_columns(table, task), task, labels, raw)
    label = label_column(task, labels)
    sources = {KEY: source, task.target: label}
    if task.label_time and labels.has(task.label_time):
        sources[task.label_time] = labels.find(task.label_time)
    if label is None:
        # Reading a list of verdicts as a list of rare rows would mislabel all its common ones.
        for name in raw.columns:
            if name not in sources.values() and not table.has(name) and categories(raw[name]).n_unique() == 2:
                names = " or ".join(map(repr, dict.fromkeys((task.target, LABEL))))
                raise RarefindError(
                    f"{labels.name} has no column {names}. If {name!r} holds the labels, rename "
                    "it. If every listed row is rare, remove it."
                )
    listed = pl.DataFrame({name: raw[column] for name, column in sources.items() if column})
    listed = listed.with_columns(keys_of(listed[KEY]))
    if key and source != key and not table.has(source) and re.search(r"\d", source) and listed.width == 1:  # No header.
        listed = pl.concat([pl.DataFrame({KEY: [category_of(source)]}), listed])
    listed = listed.filter(listed[KEY] != "")
    if label:
        verdicts = listed.with_columns(categories(listed[task.target]).alias(FOLDED)).filter(pl.col(FOLDED) != "")
        keys = verdicts.unique([KEY, FOLDED], maintain_order=True)[KEY]
        if len(clashes := keys.filter(keys.is_duplicated())):
            raise RarefindError(f"{labels.name} gives {source} {clashes[0]!r} different labels. Keep one for each.")
        listed = verdicts.drop(FOLDED)
    if listed.is_empty():
        raise RarefindError(f"{labels.name} has no labels: every cell is blank.")
    return key, listed.unique(KEY, keep="first", maintain_order=True), label is None


def keys_of(cells: pl.Series) -> pl.Series:
    """Without the apostrophe that a written CSV puts before an id such as @ann."""
    return categories(cells).str.replace(r"^'([=+\-@])", "$1")


def label_column(task: Task, labels: Table) -> str | None:
    return next((labels.find(name) for name in (task.target, LABEL) if labels.has(name)), None)


def id_columns(table: Table, task: Task) -> list[str]:
    if task.id:
        return [table.find(task.id)]
    head = next(table.batches(), pl.DataFrame()).head(20_000)
    return [column.name for column in infer_columns(head, alone=False) if column.identifier]


def key_columns(table: Table, ids: list[str], task: Task, labels: Table, raw: pl.DataFrame) -> tuple[str | None, str]:
    """The column to join by, in the table (None for row numbers) and among the labels, whose cells are `raw`.

    An id outlives a new order of the rows, so it comes first, unless more lines have a row number.
    """

    def filled(name: str) -> int:
        return int((categories(raw[labels.find(name)]) != "").sum()) if labels.has(name) else 0

    shared = [name for name in table.columns if labels.has(name) and fold(name) not in (fold(task.target), LABEL)]
    if named := [name for name in ids if name in shared and filled(name) >= filled(ROW)]:
        return named[0], labels.find(named[0])
    if labels.has(ROW):
        return None, labels.find(ROW)
    roles = [fold(name) for name in (task.target, LABEL, task.label_time or "", ROUND, CHANCE)]
    others = [name for name in labels.columns if fold(name) not in roles]
    if len(shared) == 1 and not task.id:
        return shared[0], labels.find(shared[0])
    if len(ids) == len(others) == 1:
        return ids[0], others[0]
    raise RarefindError(
        f"Cannot tell which rows of {table.name} the labels in {labels.name} belong to. Give both an id column of the "
        "same name, and name it with --id, or give the labels a column 'row'."
    )


def match_rows(table: Table, key: str | None, listed: pl.DataFrame) -> pl.DataFrame:
    """The listed cells beside the position of each row that they belong to, in order."""
    found = list(scan(table, partial(_listed_rows, key, listed[KEY])))
    if key is None:
        numbers = listed[KEY].cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        positions = table.position_of(numbers)
        exists = (positions >= 0) & (positions < table.rows) & (table.row_numbers(positions) == numbers)
        return listed.with_columns(pl.Series(POSITION, positions)).filter(exists).sort(POSITION)
    offsets = table.offsets
    rows = pl.concat(rows.with_columns(pl.col(POSITION) + offsets[number]) for number, rows in found)
    return rows.join(listed, on=KEY).sort(POSITION)


def _listed_rows(key: str | None, keys: pl.Series, piece: Table) -> Iterator[tuple[int, pl.DataFrame]]:
    start = 0
    for batch in piece.batches([key] if key else []):
        if key:
            rows = (
                keys_of(batch[key])
                .to_frame(KEY)
                .with_columns(pl.Series(POSITION, np.arange(start, start + batch.height)))
            )
            yield piece.number, compact(rows.filter(rows[KEY].is_in(keys.implode())))
        start += batch.height


def _relabelled(
    table: Table, target: str, blank_is: Any, matches: pl.DataFrame | None, keeps_own: bool = False
) -> Table:
    """With `keeps_own`, a row that is not listed keeps the label that it has."""

    def own(part: Part, offset: int) -> pl.DataFrame | None:
        if matches is None:
            return None
        shifted = matches.with_columns(pl.col(POSITION) - offset)
        return shifted.filter(pl.col(POSITION).is_between(0, part.reading.rows - 1))

    pairs = zip(table.parts, table.offsets, strict=True)
    relabelled = Table(
        table.name, [_LabelledPart(part, target, blank_is, own(part, at), keeps_own) for part, at in pairs]
    )
    relabelled.reading.notes |= table.reading.notes
    return relabelled


class _LabelledPart(Part):
    def __init__(self, part: Part, target: str, blank_is: Any, matches: pl.DataFrame | None, keeps_own: bool) -> None:
        joined = {} if matches is None else matches.drop(POSITION).schema
        self._kept = [name for name in joined if keeps_own and part.has(name)]
        own = {
            name: dtype
            for name, dtype in zip(part.columns, part.dtypes, strict=True)
            if fold(name) not in map(fold, joined)
        }
        dtypes = (
            own
            | dict(joined)
            | dict.fromkeys(self._kept, pl.String())
            | {target if joined else part.find(target): pl.String()}
        )
        super().__init__(part.name, list(dtypes), part.named, list(dtypes.values()))
        self.part, self.reading = part, part.reading
        if hasattr(part, "source"):
            self.source = part.source
        self._target, self._blank_is, self._matches, self._joined = self.find(target), blank_is, matches, list(joined)

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        self.part.reading, start = self.reading, 0
        for batch in self.part.batches([name for name in columns if name not in self._joined] + self._kept):
            if self._matches is not None:
                positions = pl.DataFrame({POSITION: np.arange(start, start + batch.height)})
                listed = positions.join(self._matches, POSITION, "left", maintain_order="left")
                cells = {column.name: column for column in (*batch, *listed)}
                for name in self._kept:
                    cells[name] = as_strings(listed[name]).fill_null(as_strings(batch[name]))
                batch = pl.DataFrame(list(cells.values()))
            if self._target in columns:
                labels = as_strings(batch[self._target])
                if self._blank_is is not None:
                    labels = labels.set(categories(labels) == "", str(self._blank_is))
                batch = batch.with_columns(labels)
            start += batch.height
            yield batch
