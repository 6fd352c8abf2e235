"""Strings to integers, the same in every version, process and back end. A model holds hashes, never words."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor
from rarefind.features.backend import Backend, Index

PRIME = 2**31 - 1
BASES = (1_103_515_245, 1_664_525_003)
POWERS = np.array([[pow(base, exponent + 1, PRIME) for exponent in range(256)] for base in BASES])

# A character's code is twice its folded code point, plus one for a letter or digit.
SPACE = 2 * ord(" ")
UNSEEN = 1
# Phones and word processors curl quotes, and NFKC leaves them so.
_STRAIGHT_QUOTES = dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟", '"')
_ALWAYS_KNOWN = {chr(point) for point in (*range(9, 14), *range(32, 127), 0xA0, 0x3000, *range(0xFF01, 0xFFA0))}


@dataclass(frozen=True)
class Alphabet:
    """A stored table that folds case and width, since libraries and their versions disagree on both."""

    points: Index
    codes: Stored

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Alphabet":
        seen = set("".join(texts))
        cased = {form for character in seen for form in (character.upper(), character.lower()) if len(form) == 1}
        known = sorted(seen | cased | _ALWAYS_KNOWN | set(_STRAIGHT_QUOTES))
        return cls(Index(np.array([ord(character) for character in known])), np.array([*map(_code, known), UNSEEN]))

    def encode(self, backend: Backend, texts: Any) -> tuple[Tensor, Tensor]:
        """The code and row of each character, with a space either side of each text."""
        slots, rows = backend.characters(texts, self.points)
        return backend.xp.take(backend.xp.asarray(self.codes), slots), rows


def _code(character: str) -> int:
    if character.isspace():
        return SPACE
    folded = unicodedata.normalize("NFKC", _STRAIGHT_QUOTES.get(character, character)).casefold()
    folded = folded if len(folded) == 1 else character
    return 2 * ord(folded) + (unicodedata.category(folded)[0] in "LMN")


def hash_spans(xp: Any, codes: Tensor, first: Tensor, base: int = 0) -> Tensor:
    """A polynomial hash of each span of codes, where `first` marks the code that opens a span."""
    starts = xp.nonzero(first)[0]
    span = xp.cumulative_sum(xp.astype(first, xp.int64)) - 1
    offset = xp.cumulative_sum(xp.ones_like(codes)) - 1 - xp.take(starts, span)
    terms = codes * xp.take(xp.asarray(POWERS[base]), offset % POWERS.shape[1]) % PRIME
    totals = xp.concat([xp.zeros(1, dtype=xp.int64), xp.cumulative_sum(terms)])
    bounds = xp.concat([xp.take(totals, starts), totals[-1:]])
    return (bounds[1:] - bounds[:-1]) % PRIME


def hash_values(backend: Backend, alphabet: Alphabet, texts: Any) -> Tensor:
    """A 62-bit hash of each whole string: wide enough that a new value never takes a known one's slot."""
    xp = backend.xp
    distinct, inverse = backend.distinct(texts)
    codes, rows = alphabet.encode(backend, distinct)
    first = rows != xp.concat([xp.asarray([-1]), rows])[:-1]
    return xp.take(hash_spans(xp, codes, first, 0) * PRIME + hash_spans(xp, codes, first, 1), inverse)
