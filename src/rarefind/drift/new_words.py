"""Words that many new texts have, and that the model's vocabulary lacks. They tell of a topic that training missed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.columns.words import words_of
from rarefind.features.backend import NUMPY
from rarefind.features.ngrams import HALF, IDF_POWER, Ngrams
from rarefind.limits import FEWEST_ROWS_TO_NAME
from rarefind.model.model import Model

TEXTS = 3_000  # of each batch
OPENING = 1_000  # characters of a text
LEAST_RISE = 4  # times the share of the rarest token that the vocabulary kept
MOST_NAMED = 12
LEAST_SHARE = 0.03  # of the texts, for the words together to be drift


@dataclass(frozen=True)
class NewWords:
    texts: int
    counts: Counter[tuple[str, str]]  # the texts with each unknown word, by column and word

    @classmethod
    def of(cls, model: Model, typed: Batch, columns: Sequence[str]) -> "NewWords":
        rows, counts = np.random.default_rng(0).permutation(typed.height)[:TEXTS], Counter[tuple[str, str]]()
        for name in columns:
            if isinstance(vocabulary := model.scorer.encoding.texts.get(name), Ngrams):
                found = Counter(word for text in typed[name][rows].unique() for word in words_of(text[:OPENING]))
                words = [word for word, count in found.items() if count > 1 and word.isalpha() and len(word) > 2]
                counts.update({(name, word): found[word] for word in _unknown(vocabulary, words)})
        return cls(len(rows), counts)

    def __add__(self, other: "NewWords") -> "NewWords":
        return NewWords(self.texts + other.texts, self.counts + other.counts)

    def by_column(self, model: Model) -> dict[str, dict[str, float]]:
        """The commonest, each with the share of texts that have it."""
        found = defaultdict[str, dict[str, float]](dict)
        for (column, word), count in sorted(self.counts.items(), key=lambda item: (-item[1], item[0])):
            vocabulary = cast(Ngrams, model.scorer.encoding.texts[column])
            rarest = np.exp(1 - vocabulary.idf.max() ** (1 / IDF_POWER))
            if count >= max(FEWEST_ROWS_TO_NAME, LEAST_RISE * rarest * self.texts) and len(found[column]) < MOST_NAMED:
                found[column][word] = round(count / self.texts, 4)
        return dict(found)


def _unknown(vocabulary: Ngrams, words: list[str]) -> list[str]:
    """Those with no bucket as a word. A script without spaces has no such buckets, and is passed over."""
    if not words:
        return []
    tokens = vocabulary.tokens(NUMPY, words)
    as_words = np.bincount(
        np.repeat(np.arange(len(words)), np.diff(tokens.layout)),
        vocabulary.buckets.keys[tokens.ids] >= HALF,
        len(words),
    )
    return [word for word, known in zip(words, as_words.tolist(), strict=True) if not known and max(word) < "\u0e00"]
