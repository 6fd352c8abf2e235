"""Categories as integer slots. Unseen values share a slot, with no one-hot flag and the prior as its encoding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rarefind.arrays import Stored, Tensor
from rarefind.features.backend import NUMPY, Backend, Index
from rarefind.features.hashing import Alphabet, hash_values

MOST_CACHED = 10_000


@dataclass(frozen=True)
class Category:
    column: str
    alphabet: Alphabet
    values: Index  # hashes
    flagged: Stored  # slots of the commonest values, which each get a one-hot flag

    @classmethod
    def fit(cls, column: str, texts: Any, weight: np.ndarray, most_flags: int) -> "Category":
        alphabet = Alphabet.of(texts.unique())
        hashes, slots = np.unique(hash_values(NUMPY, alphabet, texts), return_inverse=True)
        commonest = np.argsort(-np.bincount(slots, weight), kind="stable")[:most_flags]
        return cls(column, alphabet, Index(hashes), np.sort(commonest))

    @cached_property
    def _cache(self) -> dict[str, np.ndarray]:
        return {}

    def slots(self, backend: Backend, texts: Any) -> Tensor:
        # Hashing costs more than the network does for one live row, and live rows repeat their values.
        single = texts[0] if isinstance(texts, list) and len(texts) == 1 else None
        if single in self._cache:
            return self._cache[single]
        slots = backend.find(self.values, hash_values(backend, self.alphabet, texts))
        if single is not None and len(self._cache) < MOST_CACHED and slots[0] < len(self.values):
            self._cache[single] = slots
        return slots

    def flags(self, xp: Any, slots: Tensor) -> Tensor:
        return slots[:, None] == xp.asarray(self.flagged)
