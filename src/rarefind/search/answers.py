"""What a labels file says about a pool: each listed row's answer, and how the row came to be picked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from rarefind.columns.booleans import BOOLEANS
from rarefind.columns.cells import MISSING_MARKS, as_strings, categories, floats, fold, spelling
from rarefind.columns.labels import Label, LabelReader, Labels
from rarefind.errors import RarefindError
from rarefind.io.table import Table
from rarefind.notes import Note
from rarefind.sampling.labelling import CHANCE, KEY, LABEL, POSITION, ROUND, keys_of
from rarefind.task import Task

OPPOSITES = {"yes": "no", "y": "n", "1": "0", "true": "false"}
TICKS = {"x", "✓", "✔", "○", "〇", "はい"}
RARE, COMMON, BLANK = 1, 0, -1


@dataclass(frozen=True)
class Answers:
    """One entry for each listed row of the pool, in the file's order."""

    position: np.ndarray
    answer: np.ndarray  # RARE, COMMON, or BLANK if it was skipped or has not been looked at yet
    chance: np.ndarray  # of being drawn by its audit, or NaN
    stage: np.ndarray  # rises with each round
    rare: str
    common: str
    notes: list[Note]

    @property
    def labelled(self) -> np.ndarray:
        return self.position[self.answer != BLANK]

    @property
    def next_round(self) -> int:
        return int(self.stage.max(initial=0)) + 1

    @property
    def classes(self) -> tuple[Label, ...]:
        """The common label and the rare one, typed as a target column's would be."""
        reader = LabelReader()
        codes = reader.codes(pl.Series([self.common, self.rare]))
        labels, final = reader.finish(LABEL)
        return tuple(labels.values[k] for k in final[codes])


def lines_of(raw: pl.DataFrame, key: str, label: str) -> pl.DataFrame:
    """A labels file's key, label, chance and stage, under our own names."""
    labels = as_strings(raw[label]).str.strip_chars()
    labels = labels.set(categories(labels).is_in(list(MISSING_MARKS - {"none"})), None)
    chance, rounds = _numbers(raw, CHANCE), _numbers(raw, ROUND)
    if ((chance <= 0) | (chance > 1)).any():
        raise RarefindError(f"A value of {CHANCE} is above 0 and at most 1. Leave the column as it was written.")
    # A line with no round comes after those above it, and each run of audit lines is a stage of its own.
    runs = 1 + np.cumsum(np.diff(np.isnan(chance), prepend=True))
    stage = np.where(np.isnan(rounds), np.maximum.accumulate(np.nan_to_num(rounds)) + runs / (len(runs) + 2), rounds)
    lines = pl.DataFrame({KEY: keys_of(raw[key]), LABEL: labels, CHANCE: chance, ROUND: stage})
    return lines.filter(lines[KEY] != "")


def answers_of(
    name: str, lines: pl.DataFrame, locate: Callable[[pl.DataFrame], pl.DataFrame], positive: Label | None
) -> Answers:
    """`locate` gives the position of each row that a line's key names."""
    lines = lines.with_columns(unified(lines[LABEL], positive))
    rare, common = _classes(name, lines[LABEL].drop_nulls(), positive)
    codes = Labels((spelling(common), spelling(rare))).codes(lines[LABEL])
    lines = lines.with_columns(pl.Series(LABEL, np.maximum(codes, BLANK))).with_row_index("line")
    answered = lines.filter(pl.col(LABEL) != BLANK).unique([KEY, LABEL], maintain_order=True)[KEY]
    if len(clashes := answered.filter(answered.is_duplicated())):
        raise RarefindError(f"{name} gives {clashes[0]!r} different labels. Keep one for each.")
    # Of a row's lines, any may have the answer. An audit's says how it was picked, or else the answered one.
    ranked = lines.sort(pl.col(CHANCE).is_nan(), pl.col(LABEL) == BLANK, "line")
    merged = ranked.with_columns(pl.col(LABEL).max().over(KEY)).unique(KEY, keep="first")
    found = locate(merged).sort("line", POSITION)
    matched, count = found[KEY].n_unique(), merged.height
    if count and not matched:
        raise RarefindError(f"None of the rows that {name} lists is in the pool.")
    notes = [Note("labels-unmatched", missing=count - matched, count=count)] * (matched < count)
    position, answer, chance, stage = (found[column].to_numpy() for column in (POSITION, LABEL, CHANCE, ROUND))
    return Answers(position.astype(np.int64), answer, chance, stage, rare, common, notes)


def unified(labels: pl.Series, positive: Label | None) -> pl.Series:
    """With one spelling for yes, y, true and 1, and one for their opposites."""
    spellings = labels.drop_nulls().unique(maintain_order=True).to_list()
    meaning = {label: BOOLEANS[spelling(label)] for label in (str(positive), *spellings) if spelling(label) in BOOLEANS}
    first = {meaning[label]: label for label in reversed(meaning)}
    return labels.replace({label: first[meaning[label]] for label in meaning})


def classes_among(labels: pl.Series) -> list[str]:
    """The first spelling of each."""
    spellings = labels.drop_nulls().unique(maintain_order=True)
    first = np.unique(LabelReader().codes(spellings), return_index=True)[1]
    return spellings.gather(first).to_list()


def _classes(name: str, labels: pl.Series, positive: Label | None) -> tuple[str, str]:
    """The rare label is never told by its count, since a search soon finds more of it than of the other."""
    present = classes_among(labels)
    if positive is None:
        named = [label for label in present if spelling(label) in OPPOSITES or f"not {label}" in present]
        if len(present) > 1 and len(named) != 1:
            raise RarefindError(f"Say which of the labels in {name} to look for, such as --positive {present[0]}.")
        negatives = {no: yes for yes, no in OPPOSITES.items()}
        positive = (named or [negatives.get(spelling(label), label) for label in present] or ["yes"])[0]
    is_rare = Labels((spelling(positive),)).codes(pl.Series(present, dtype=pl.String)) == 0
    rare, others = ([label for label, flag in zip(present, is_rare, strict=True) if flag == side] for side in (1, 0))
    if len(others) > 1:
        raise RarefindError(
            f"A search has two labels, {str(positive)!r} and one other, but {name} has {others[0]!r} and {others[1]!r}."
        )
    sought = rare[0] if rare else str(positive)
    if others and (
        spelling(others[0]) in TICKS or spelling(others[0]) in OPPOSITES and spelling(sought) not in BOOLEANS
    ):
        raise RarefindError(f"{others[0]!r} in {name} would be the opposite of {sought!r}. Write {sought!r} instead.")
    return sought, others[0] if others else OPPOSITES.get(spelling(sought), f"not {sought}")


def _numbers(raw: pl.DataFrame, name: str) -> np.ndarray:
    """A spreadsheet may have given them a decimal comma."""
    if name not in raw.columns:
        return np.full(raw.height, np.nan)
    cells = categories(raw[name])
    numbers = floats(cells.str.replace(",", ".", literal=True))
    if len(bad := cells.filter(~np.isfinite(numbers) & (cells != "").to_numpy())):
        raise RarefindError(f"{bad[0]!r} in the labels' column {name} is not a number.")
    return numbers


def answer_columns(table: Table, task: Task) -> list[str]:
    """A pool's own columns of these names are no inputs: they would hold the answers."""
    return [name for name in table.columns if fold(name) in (fold(task.target), LABEL, ROUND, CHANCE)]
