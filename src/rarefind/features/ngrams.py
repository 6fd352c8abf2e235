"""Text as TF-IDF-weighted hashes of word and character n-grams. It needs no tokenizer, so any script works."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rarefind.arrays import Stored, Tensor
from rarefind.features.backend import DIRECT_LOOKUP, NUMPY, Backend, Index
from rarefind.features.hashing import BASES, PRIME, SPACE, Alphabet, hash_spans
from rarefind.features.tokens import Tokens, in_chunks
from rarefind.parallel import in_threads

LONGEST_NGRAM = 4
# Character n-grams fill the lower half of the buckets and words the upper, so each kind can be normalised alone.
HALF = DIRECT_LOOKUP // 2
# The full IDF over-trains rare tokens and mutes common ones, such as the endings that carry Japanese grammar.
IDF_POWER = 0.3


@dataclass(frozen=True)
class Ngrams:
    alphabet: Alphabet
    buckets: Index
    idf: Stored
    kind: Literal["ngrams"] = "ngrams"

    def __len__(self) -> int:
        return len(self.buckets)

    @classmethod
    def fit(cls, texts: list[str], most: int) -> "Ngrams":
        alphabet = Alphabet.of(texts)

        def buckets_once_per_text(chunk: list[str]) -> np.ndarray:
            buckets, rows = _buckets(NUMPY, alphabet, chunk)
            return (np.unique_counts(rows * DIRECT_LOOKUP + buckets).values % DIRECT_LOOKUP).astype(np.int32)

        document_counts = np.zeros(DIRECT_LOOKUP, np.int64)
        for found in in_threads(buckets_once_per_text, in_chunks(texts)):
            np.add.at(document_counts, found, 1)
        repeated = np.flatnonzero(document_counts >= 2)
        kept = np.sort(repeated[np.argsort(-document_counts[repeated], kind="stable")[:most]])
        idf = (1 + np.log((1 + len(texts)) / (1 + document_counts[kept]))) ** IDF_POWER
        return cls(alphabet, Index(kept), idf.astype(np.float32))

    def tokens(self, backend: Backend, texts: Any) -> Tokens:
        xp, size, count = backend.xp, len(self), backend.count(texts)
        buckets, rows = _buckets(backend, self.alphabet, texts)
        ids = backend.find(self.buckets, buckets)
        found = xp.unique_counts((rows * size + ids)[ids < size])
        rows = found.values // size
        ids = found.values - rows * size
        weights = (1 + xp.log(xp.astype(found.counts, xp.float32))) * xp.take(xp.asarray(self.idf), ids)
        block = 2 * rows + xp.astype(ids >= int(np.searchsorted(self.buckets.keys, HALF)), xp.int64)
        norms = xp.sqrt(backend.sum_by_row(weights * weights, block, 2 * count))
        return Tokens(ids, weights / xp.take(norms, block), backend.layout(rows, count), count, size)


def _buckets(backend: Backend, alphabet: Alphabet, texts: Any) -> tuple[Tensor, Tensor]:
    """The bucket and row of every n-gram in the texts."""
    xp = backend.xp
    codes, rows = alphabet.encode(backend, texts)
    characters = _ngram_hashes(codes, rows, LONGEST_NGRAM)

    # A word is a run of letters, or one mark such as "?" or an emoji.
    letter = codes % 2 == 1
    first = ~(letter & xp.concat([xp.asarray([False]), letter])[:-1])
    visible = codes != SPACE
    words = _ngram_hashes(hash_spans(xp, codes[visible], first[visible]), rows[first & visible], 2)

    buckets = [hashes % HALF for hashes, _ in characters] + [HALF + hashes % HALF for hashes, _ in words]
    return xp.concat(buckets), xp.concat([rows for _, rows in characters + words])


def _ngram_hashes(codes: Tensor, rows: Tensor, longest: int) -> list[tuple[Tensor, Tensor]]:
    """The hashes and rows of all runs of 1 to `longest` codes that lie within one row."""
    hashes = codes * BASES[1] % PRIME
    runs = [(hashes, rows)]
    for extra in range(1, longest):
        hashes = (hashes[:-1] + codes[extra:]) * BASES[1] % PRIME
        inside = rows[:-extra] == rows[extra:]
        runs.append((hashes[inside], rows[extra:][inside]))
    return runs
