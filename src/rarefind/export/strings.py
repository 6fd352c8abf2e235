"""A string input, split into characters and tidied as `columns/cells.py` tidies a cell."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import ndonnx as ndx
import numpy as np
import spox
from ndonnx.extensions import static_map
from spox._attributes import AttrInt64, AttrString, AttrStrings
from spox._fields import BaseAttributes, BaseInputs, BaseOutputs
from spox._node import Node, OpType
from spox._var import _VarInfo
from spox.opset.ai.onnx import v21 as op

from rarefind.columns.booleans import BOOLEANS
from rarefind.columns.cells import NULL_MARKS, TYPED_FRACTION, WHOLE_WITH_POINT, fold, text_of
from rarefind.columns.column import Column
from rarefind.features.backend import Index

NOTHING, UNKNOWN_BLANK = -1, -2
LONGEST_SPELLING = 4
BASIC_PLANE = [chr(point) for point in range(0x10000) if not 0xD800 <= point < 0xE000]


@dataclass(frozen=True)
class Strings:
    values: ndx.Array
    is_category: bool

    @classmethod
    def of(cls, values: ndx.Array, column: Column) -> "Strings":
        for meaning in ("true", "false") if column.boolean else ():
            words = (word + "(?:\\.0+|,00?)?" * word.isdigit() for word in BOOLEANS if BOOLEANS[word] == meaning)
            values = ndx.where(_matches(values, "|".join(words)), ndx.asarray(meaning), values)
        return cls(values, column.kind == "category")

    def characters(self, known: Index) -> tuple[ndx.Array, ndx.Array]:
        """As `Backend.characters`."""
        spellings, blanks = _spellings(fold if self.is_category else text_of)
        slots = _slots(self.values, known, spellings, blanks)  # (rows, characters)

        def slots_of(characters: str) -> list[int]:
            found = known.find(np.array([ord(character) for character in characters]))
            return found[found < len(known)].tolist()

        kept = slots != NOTHING
        solid = ndx.astype(kept & ~_is_among(slots, [*slots_of(blanks), UNKNOWN_BLANK]), ndx.int64)
        so_far = ndx.cumulative_sum(solid, axis=1)
        kept = kept & (so_far > 0) & (so_far - solid < so_far[:, -1:])
        if self.is_category:
            kept = kept & ~_matches(self.values, "|".join(map(re.escape, sorted(NULL_MARKS))))[:, None]
            for pattern, cut_at in ((WHOLE_WITH_POINT, ".,"), (TYPED_FRACTION, "e")):
                is_tail = ndx.cumulative_sum(ndx.astype(_is_among(slots, slots_of(cut_at)), ndx.int64), axis=1) > 0
                kept = kept & ~(is_tail & _matches(self.values, pattern.pattern)[:, None])
        else:
            following = ndx.concat([slots[:, 1:], slots[:, :1]], axis=1)
            kept = kept & ~(_is_among(slots, slots_of("\r")) & _is_among(following, slots_of("\n")))

        space = ndx.full_like(slots[:, :1], slots_of(" ")[0])
        kept = ndx.concat([space == space, kept, space == space], axis=1)
        slots = ndx.concat([space, slots, space], axis=1)[kept]
        return ndx.where(slots == UNKNOWN_BLANK, len(known), slots), ndx.nonzero(kept)[0]


def _matches(values: ndx.Array, pattern: str) -> ndx.Array:
    padded = rf"(?i)[\s\p{{Z}}]*(?:{pattern})[\s\p{{Z}}]*"
    return ndx.asarray(op.regex_full_match(values.unwrap_spox(), pattern=padded))


@cache
def _spellings(tidy: Callable[[str], str]) -> tuple[dict[str, str], str]:
    """The characters that `tidy` spells otherwise, such as ß as ss, and those that it trims."""
    tidied = {character: tidy(f"|{character}|")[1:-1] for character in BASIC_PLANE}
    changed = {old: new for old, new in tidied.items() if new != old and 0 < len(new) <= LONGEST_SPELLING}
    return changed, "".join(character for character in BASIC_PLANE if not tidy(character))


def _slots(texts: ndx.Array, known: Index, spellings: dict[str, str], blanks: str) -> ndx.Array:
    """A row of slots for each text, with NOTHING in the gaps."""
    slot = {chr(point): place for place, point in enumerate(known.keys.tolist()) if not 0xD800 <= point < 0xE000}
    spelled = {blank: [UNKNOWN_BLANK] for blank in blanks} | {character: [place] for character, place in slot.items()}
    spelled |= {
        old: [slot[character] for character in new] for old, new in spellings.items() if set(new) <= slot.keys()
    }
    spelled[""] = []
    rows = [*spelled.values(), [len(known)]]
    table = np.full((len(rows), max(map(len, rows))), NOTHING)
    for row, spelling in zip(table, rows, strict=True):
        row[: len(spelling)] = spelling
    # The space keeps a batch of empty texts from having no characters at all.
    characters = _split(op.string_concat(texts.unwrap_spox(), op.const(" ")))
    places = static_map(characters, {character: row for row, character in enumerate(spelled)}, len(spelled))
    slots = ndx.take(ndx.asarray(table), ndx.reshape(places, (-1,)), axis=0)
    return ndx.reshape(slots, ndx.concat([texts.dynamic_shape, ndx.asarray([-1])]))


def _is_among(slots: ndx.Array, wanted: list[int]) -> ndx.Array:
    return static_map(slots, dict.fromkeys(wanted, 1), 0) == 1


class _Tokenizer(Node):
    """ONNX Runtime's own operator. Standard ONNX cannot split a string into code points."""

    @dataclass
    class Attributes(BaseAttributes):
        mark: AttrInt64
        mincharnum: AttrInt64
        pad_value: AttrString
        separators: AttrStrings

    @dataclass
    class Inputs(BaseInputs):
        X: _VarInfo

    @dataclass
    class Outputs(BaseOutputs):
        Y: _VarInfo

    op_type = OpType("Tokenizer", "com.microsoft", 1)

    def infer_output_types(self, input_prop_values: object) -> dict[str, spox.Type]:
        return {"Y": spox.Tensor(np.str_, (None, None))}


def _split(texts: spox.Var) -> ndx.Array:
    """(rows, characters), padded with empty strings."""
    settings = _Tokenizer.Attributes(
        AttrInt64(0, "mark"), AttrInt64(1, "mincharnum"), AttrString("", "pad_value"), AttrStrings([""], "separators")
    )
    outputs: Any = _Tokenizer(settings, _Tokenizer.Inputs(texts._var_info)).get_output_vars()
    return ndx.asarray(outputs.Y)
