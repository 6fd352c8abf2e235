"""Text as TF-IDF-weighted hashes of word and character n-grams. It needs no tokenizer, so any script works."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np

from rarefind.arrays import Stored, Tensor
from rarefind.features.backend import DIRECT_LOOKUP, NUMPY, Backend, Index
from rarefind.features.hashing import BASES, PRIME, SPACE, Alphabet, hash_spans
from rarefind.features.tokens import Tokens, in_chunks
from rarefind.parallel import in_threads

LONGEST_NGRAM, LONGEST_PHRASE = 4, 2  # in characters, and in words
MOST_PER_CHARACTER = LONGEST_NGRAM + LONGEST_PHRASE
# Character n-grams fill the lower half of the buckets and words the upper, so each kind can be normalised alone.
HALF = DIRECT_LOOKUP // 2
# The full IDF over-trains rare tokens and mutes common ones, such as the endings that carry Japanese grammar.
IDF_POWER = 0.3


class Counts(NamedTuple):
    """How often each of some texts has each of its buckets."""

    cells: Tensor  # the row times the number of buckets, plus the bucket; sorted
    counts: Tensor
    texts: Tensor

    @classmethod
    def of(cls, backend: Backend, alphabet: Alphabet, texts: Any) -> "Counts":
        found = backend.xp.unique_counts(_cells(backend, alphabet, texts))
        return cls(found.values, found.counts, backend.count(texts))

    def narrowed(self) -> "Counts":
        cells, counts = (array.astype(np.min_scalar_type(array.max(initial=0))) for array in self[:2])
        return Counts(cells, counts, self.texts)


@dataclass(frozen=True)
class Ngrams:
    alphabet: Alphabet
    buckets: Index
    idf: Stored
    kind: Literal["ngrams"] = "ngrams"

    def __len__(self) -> int:
        return len(self.buckets)

    @classmethod
    def fit(cls, texts: list[str], most: int, rows: np.ndarray | None = None) -> tuple["Ngrams", list[Counts]]:
        """From the rows marked. The counts are of all the texts, by chunk, so that none need be hashed again."""
        rows = np.ones(len(texts), bool) if rows is None else rows
        alphabet = Alphabet.of(compress(texts, rows))
        chunks = in_threads(lambda chunk: Counts.of(NUMPY, alphabet, chunk).narrowed(), in_chunks(texts))
        document_counts, start = np.zeros(DIRECT_LOOKUP, np.int32), 0
        for chunk in chunks:
            row, bucket = _divided(chunk.cells.astype(np.int64), DIRECT_LOOKUP)
            np.add.at(document_counts, bucket, rows[start:].take(row).astype(np.int32))
            start += chunk.texts
        repeated = np.flatnonzero(document_counts >= 2)
        kept = np.sort(repeated[np.argsort(-document_counts[repeated], kind="stable")[:most]])
        idf = (1 + np.log((1 + rows.sum()) / (1 + document_counts[kept]))) ** IDF_POWER
        return cls(alphabet, Index(kept), idf.astype(np.float32)), chunks

    def tokens(self, backend: Backend, texts: Any) -> Tokens:
        return self._weighted(backend, Counts.of(backend, self.alphabet, texts), partial(backend.find, self.buckets))

    def of_counts(self, chunks: list[Counts]) -> Tokens:
        """As `tokens`. For so many, a table of every bucket repays its making."""
        slots = self.buckets.table()

        def weighted(chunk: Counts) -> Tokens:
            return self._weighted(NUMPY, chunk, partial(slots.take, mode="clip"))

        return Tokens.stacked(weighted, chunks, sum(len(chunk.cells) for chunk in chunks))

    def _weighted(self, backend: Backend, found: Counts, find: Callable[[Tensor], Tensor]) -> Tokens:
        xp, size, count = backend.xp, len(self), found.texts
        rows, buckets = _divided(xp.astype(found.cells, xp.int64), DIRECT_LOOKUP)
        known = (ids := find(buckets)) < size
        rows, ids, counts = rows[known], ids[known], found.counts[known]
        weights = (1 + xp.log(xp.astype(counts, xp.float32))) * xp.take(xp.asarray(self.idf), ids)
        block = 2 * rows + xp.astype(ids >= int(np.searchsorted(self.buckets.keys, HALF)), xp.int64)
        norms = xp.sqrt(backend.sum_by_row(weights * weights, block, 2 * count))
        return Tokens(ids, weights / xp.take(norms, block), backend.layout(rows, count), count, size)


def _cells(backend: Backend, alphabet: Alphabet, texts: Any) -> Tensor:
    """The row and bucket of every n-gram in the texts, as one number."""
    xp = backend.xp
    codes, rows = alphabet.encode(backend, texts)
    characters = _ngram_hashes(codes, rows, LONGEST_NGRAM)

    # A word is a run of letters, or one mark such as "?" or an emoji.
    letter = codes % 2 == 1
    first = ~(letter & xp.concat([xp.asarray([False]), letter])[:-1])
    visible = codes != SPACE
    words = _ngram_hashes(hash_spans(xp, codes[visible], first[visible]), rows[first & visible], LONGEST_PHRASE)

    halves = [(0, characters), (HALF, words)]
    return xp.concat([at * DIRECT_LOOKUP + half + _divided(run, HALF)[1] for half, runs in halves for run, at in runs])


def _ngram_hashes(codes: Tensor, rows: Tensor, longest: int) -> list[tuple[Tensor, Tensor]]:
    """The hashes and rows of all runs of 1 to `longest` codes that lie within one row."""
    hashes = _divided(codes * BASES[1], PRIME)[1]
    runs = [(hashes, rows)]
    for extra in range(1, longest):
        hashes = _divided((hashes[:-1] + codes[extra:]) * BASES[1], PRIME)[1]
        inside = rows[:-extra] == rows[extra:]
        runs.append((hashes[inside], rows[extra:][inside]))
    return runs


def _divided(values: Tensor, divisor: int) -> tuple[Tensor, Tensor]:
    """The quotient and the remainder. NumPy vectorises `//`, but not `%`."""
    quotient = values // divisor
    return quotient, values - quotient * divisor
