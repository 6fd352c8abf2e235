"""An input that the model relies on, and that is unreadable, blank, unseen or stuck far more than in training."""

import shlex
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.columns.cells import fold
from rarefind.errors import RarefindError, did_you_mean
from rarefind.features.backend import NUMPY
from rarefind.io.table import Table
from rarefind.model.model import Histogram, Model
from rarefind.notes import Note

LEAST_IMPORTANCE = 0.01
FEWEST_ROWS = 20
# How much more of the rows may be dead. Blanks and new values do grow with time, but nothing excuses a misreading.
MOST_MISSING, MOST_MISREAD = 0.5, 0.2
MOST_UNSEEN_UNSAID = 0.1
LEAST_REPEATED = 0.9  # Of the rows, for one text to be a placeholder. A wave of one spam can be most of them.


@dataclass(frozen=True)
class DeadCells:
    """Counts by column. Those of separate batches add up."""

    rows: int = 0
    blank: Counter[str] = field(default_factory=Counter)  # unreadable ones too
    unseen: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # of an unseen value
    stuck: Counter[tuple[str, str]] = field(default_factory=Counter)  # infinity, or a batch's commonest text

    @classmethod
    def of(cls, model: Model, typed: Batch) -> "DeadCells":
        found, known = cls(typed.height), {category.column: category for category in model.scorer.encoding.categories}
        for name in _relied_on(model):
            values = typed[name]
            if not isinstance(values, pl.Series):
                found.blank[name], found.stuck[name, "inf"] = int(np.isnan(values).sum()), int(np.isinf(values).sum())
                continue
            counted = values.rename("value").value_counts()
            spellings, counts = counted.filter(counted["value"] != "").sort("count", "value")
            found.blank[name] = len(values) - int(counts.sum())
            if len(counts) and name not in known:
                found.stuck[name, spellings[-1]] = counts[-1]
            elif len(counts):
                new = known[name].slots(NUMPY, spellings) == len(known[name].values)
                if new.any():
                    found.unseen[name], found.examples[name] = int(counts.filter(new).sum()), spellings.filter(new)[-1]
        return found

    def __add__(self, other: "DeadCells") -> "DeadCells":
        return DeadCells(
            self.rows + other.rows,
            self.blank + other.blank,
            self.unseen + other.unseen,
            other.examples | self.examples,
            self.stuck + other.stuck,
        )


def check_inputs(model: Model, table: Table, cells: DeadCells, allow: Sequence[str] = (), strict: bool = True) -> None:
    """After a full pass. Unless `strict`, blank and unseen values only warn, since cross-validation can cause them."""
    names = [column.name for column in model.columns]
    for name in allow:
        if fold(name) not in map(fold, names):
            raise RarefindError(f"The model has no column {name!r} to allow. {did_you_mean(name, names)}")
    guessed = any("encoding" in part.reading.notes for part in table.parts)
    usual = {histogram.column: _dead_share(histogram) for histogram in model.reference.histograms}
    for name in _relied_on(model):
        if cells.rows < FEWEST_ROWS or fold(name) in map(fold, allow):
            continue
        if stuck := _stuck(model, table, cells, name):
            _report(stuck, name, strict or bool(cells.stuck[name, "inf"]))
            continue
        unreadable, before = table.unreadable[name], usual.get(name, 0)
        dead = (cells.blank[name] + cells.unseen[name]) / cells.rows
        misread = unreadable + cells.unseen[name] * (guessed and not cells.examples.get(name, "").isascii())
        is_gone = dead == 1 and (1 - before) * cells.rows >= FEWEST_ROWS / 2
        if not (is_gone or dead - before > MOST_MISSING or min(misread / cells.rows, dead - before) > MOST_MISREAD):
            if min(cells.unseen[name], (dead - before) * cells.rows) > max(
                MOST_UNSEEN_UNSAID * cells.rows, FEWEST_ROWS
            ):
                table.reading.notations[name] = Note(
                    "unseen-values", column=name, count=cells.unseen[name], example=cells.examples[name][:60]
                )
            continue
        counts = {
            "unreadable": unreadable,
            "new to the model": cells.unseen[name],
            "blank": cells.blank[name] - unreadable,
        }
        cause = max(counts, key=counts.__getitem__)
        example = {"unreadable": table.examples.get(name), "new to the model": cells.examples.get(name)}.get(cause)
        message = (
            f"The model relies on {name!r}, which is {cause} in {counts[cause] / cells.rows:.0%} of the rows of "
            f"{table.name}"
            + (f", such as {example[:60]!r}" if example else "")
            + f". In training, {before:.0%} were blank or new."
            + " The file's encoding was a guess: name it with --encoding." * guessed
        )
        _report(message, name, strict or cause == "unreadable")


def _stuck(model: Model, table: Table, cells: DeadCells, name: str) -> str | None:
    """What to say of a number that is infinite, or a text that is one placeholder, in too many rows."""
    count, value = max(((count, key[1]) for key, count in cells.stuck.items() if key[0] == name), default=(0, ""))
    histogram = next((histogram for histogram in model.reference.histograms if histogram.column == name), None)
    if not count or not histogram:
        return None
    # No value was commoner in training than all of its bin.
    share = count / cells.rows
    if histogram.aspect == "length":
        before = histogram.shares[np.searchsorted(histogram.cuts, len(value))]
        is_stuck = (count + cells.blank[name]) / cells.rows >= LEAST_REPEATED and share - before > MOST_MISREAD
    else:
        is_stuck = share - max(histogram.shares[0], histogram.shares[-2]) > MOST_MISREAD
    message = f"The model relies on {name!r}, which is {value[:60]!r} in {share:.0%} of the rows of {table.name}."
    return message if is_stuck else None


def _report(message: str, name: str, stops: bool) -> None:
    if stops:
        raise RarefindError(f"{message} Mend the column, or score without it: --allow {shlex.quote(name)}")
    warnings.warn(message, stacklevel=5)


def _relied_on(model: Model) -> list[str]:
    least = min(LEAST_IMPORTANCE, 0.5 / len(model.inputs))
    return [column.name for column in model.inputs if model.reference.importance.get(column.name, 0) >= least]


def _dead_share(histogram: Histogram) -> float:
    """In the latest training rows, for new values."""
    return histogram.shares[-1] + histogram.shares[-2] * histogram.novelty
