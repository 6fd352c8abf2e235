"""The target column: which classes there are, and which one each row has."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.cells import MISSING_MARKS, NULL_MARKS, as_strings, distinct, spelling, trim, unnamed
from rarefind.errors import RarefindError, did_you_mean
from rarefind.limits import MAX_CLASSES
from rarefind.notes import Note

Label = bool | int | float | str

BLANK = -1
UNSEEN = -2

_TRUTH = {"false": "0", "true": "1"}
_INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,17})")
_FRACTION = re.compile(r"[+-]?[0-9]*[.,][0-9]+(?:e[+-]?[0-9]+)?")


@dataclass(frozen=True)
class Labels:
    """The classes in sorted order. A class's index is its place in `values`."""

    values: tuple[Label, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(self.values))  # JSON brings a list.

    def codes(self, raw: pl.Series) -> np.ndarray:
        """Each row's class index, or BLANK, or UNSEEN."""
        values, places = _distinct_labels(raw)
        index = self._by_spelling()
        return np.array([_look_up(index, value) for value in values], dtype=np.int32)[places]

    def index(self, label: object) -> int:
        """The index of a class that the user names, perhaps as a string or in another letter case."""
        if (found := _look_up(self._by_spelling(), label)) >= 0:
            return found
        choices = [str(value) for value in self.values]
        raise RarefindError(f"There is no class {label!r}. {did_you_mean(str(label), choices)}")

    def _by_spelling(self) -> dict[object, int]:
        loose: dict[object, int] = {label_key(value): index for index, value in enumerate(self.values)}
        return loose | {value: index for index, value in enumerate(self.values)}


class LabelReader:
    """Reads a target batch by batch, handing out provisional codes until `finish` knows all the classes.

    Spellings that differ only in padding, letter case or a ".0" are one class, as are 1 and true. With `exact`, values
    are kept as they are, type included.
    """

    def __init__(self, exact: bool = False) -> None:
        self.notes: list[Note] = []
        self._exact = exact
        self._codes: dict[object, int] = {}
        self._spellings: list[Counter[Any]] = []  # By provisional code.
        self._blanks: Counter[str] = Counter()

    def codes(self, raw: pl.Series, rows: np.ndarray | None = None) -> np.ndarray:
        """A provisional code for each cell, or BLANK. `rows` says how many rows each cell stands for."""
        values, places = _distinct_labels(raw)
        counts = np.bincount(places, rows, len(values)).astype(np.int64).tolist()
        keys = [value if self._exact else label_key(value) for value in values]
        # Beside classes that are words, "NA" or "None" may be a class too. Beside 0 and 1 it is a gap.
        others = [key for key in (*self._codes, *keys) if key not in MISSING_MARKS]
        gaps = MISSING_MARKS if others and all(_INTEGER.fullmatch(str(key)) for key in others) else NULL_MARKS

        codes = np.full(len(values), BLANK, dtype=np.int32)
        for place, (value, key, count) in enumerate(zip(values, keys, counts, strict=True)):
            if value is None:
                continue
            if not self._exact and key not in self._codes and (key in gaps or key in self._blanks):
                self._blanks[str(key)] += count
                continue
            codes[place] = self._codes.setdefault(key, len(self._codes))
            if codes[place] == len(self._spellings):
                self._spellings.append(Counter())
            self._spellings[codes[place]][value] += count
            if len(self._codes) > MAX_CLASSES:
                raise self._not_classes(raw.name, f"over {MAX_CLASSES:,}")
        return codes[places]

    def finish(self, name: str) -> tuple[Labels, np.ndarray]:
        """The classes, and the final index of each provisional code."""
        values = self._class_values()
        rows = sum(spellings.total() for spellings in self._spellings)
        if not values:
            raise RarefindError(f"The target {name!r} has no labelled rows: every cell is blank.")
        if len(values) == 1:
            raise RarefindError(f"The target {name!r} has only one class, {values[0]!r}. Training needs two or more.")
        if self._has_fractions() and (self._exact or len(values) > 20) or len(values) > max(20, rows / 2):
            raise self._not_classes(name, f"{len(values):,}")
        self.notes = self._merge_notes(values)
        order = sorted(range(len(values)), key=lambda code: (isinstance(values[code], str), values[code]))
        return Labels(tuple(values[code] for code in order)), np.argsort(order).astype(np.int32)

    def _class_values(self) -> list[Any]:
        commonest = [min(counts, key=lambda value: (-counts[value], str(value))) for counts in self._spellings]
        if self._exact or not all(isinstance(value, str) for value in commonest):
            whole = not self._exact and all(isinstance(value, float) and value.is_integer() for value in commonest)
            return [int(value) for value in commonest] if whole else commonest
        keys = [str(key) for key in self._codes]
        if set(keys) <= {"0", "1"} and all(trim(value)[0].isalpha() for value in commonest):
            return [key == "1" for key in keys]
        if all(_INTEGER.fullmatch(key) for key in keys):
            return [int(key) for key in keys]
        return [trim(value) for value in commonest]

    def _has_fractions(self) -> bool:
        if self._exact:
            return any(isinstance(key, float) and not key.is_integer() for key in self._codes)
        return sum(bool(_FRACTION.fullmatch(str(key))) for key in self._codes) > len(self._codes) / 2

    def _not_classes(self, name: str, count: str) -> RarefindError:
        if self._has_fractions():
            # The first words are the ones that scikit-learn's users and checks know.
            return RarefindError(
                f"Unknown label type: continuous. The target {name!r} looks like a measurement, with {count} different "
                "numbers. Name a column of classes, or cut this one into ranges first."
            )
        return RarefindError(
            f"The target {name!r} has {count} different values, so it looks like an id or a measurement. Name a "
            f"column of classes: at most {MAX_CLASSES:,}, with several rows each."
        )

    def _merge_notes(self, values: list[Label]) -> list[Note]:
        notes = [Note("label-blank", label=mark, count=count) for mark, count in self._blanks.items() if mark]
        for value, spellings in zip(values, self._spellings, strict=True):
            if len(spellings) > 1:
                others = (
                    f"{other!r} ({count:,} row{'s' * (count != 1)})"
                    for other, count in spellings.items()
                    if other != str(value)
                )
                notes.append(Note("labels-merged", spellings=", ".join(others), label=value))
            if not self._exact and label_key(value) in MISSING_MARKS - {"none", "unknown"}:
                notes.append(Note("label-kept", label=value, count=spellings.total()))
        return notes


def _distinct_labels(raw: pl.Series) -> tuple[list[Any], np.ndarray]:
    """The distinct values (None for null or NaN), and each row's place among them."""
    values: list[Any]
    raw = unnamed(raw)
    if raw.dtype.is_numeric() or raw.dtype == pl.Boolean:
        raw = raw.cast(pl.Float64) if raw.dtype.is_decimal() else raw
        raw = raw.fill_nan(None) if raw.dtype.is_float() else raw
        known = raw.drop_nulls().unique().sort()
        values = [*known.to_list(), None]
        places = np.full(len(raw), len(known))
        places[raw.is_not_null().to_numpy()] = np.searchsorted(known.to_numpy(), raw.drop_nulls().to_numpy())
    else:
        runs = as_strings(raw).rle().struct  # Where one class is most of the rows, its runs are long.
        strings, places = distinct(runs["value"])
        values, places = [value or None for value in strings.to_list()], np.repeat(places, runs["len"].to_numpy())
    return values, places


def label_key(value: object) -> str:
    key = spelling(value)
    if key.endswith(".") and key[-2:-1].isalnum() and key not in MISSING_MARKS:  # Typed as a sentence.
        key = key[:-1]
    return key[1:] if key[:1] == "+" and _INTEGER.fullmatch(key) else _TRUTH.get(key, key)


def _look_up(index: dict[object, int], value: object) -> int:
    if value is None or isinstance(value, float) and math.isnan(value):
        return BLANK
    key = label_key(value)
    for candidate in (value, key):
        if candidate in index:
            return index[candidate]
    return BLANK if key in MISSING_MARKS else UNSEEN
