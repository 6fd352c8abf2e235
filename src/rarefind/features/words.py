"""The classic binary bag of cleaned English words."""

import re
import string
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Literal

import numpy as np

from rarefind.features.backend import Backend, Index
from rarefind.features.tokens import Tokens

# NLTK's English stop words, less "no" and "not", which carry sentiment, and less those of one letter.
_CONTRACTED = "aren couldn didn doesn don hadn hasn haven isn mightn mustn needn shan shouldn wasn weren won wouldn"
_PLAIN = """about above after again against ain all am an and any are as at be because been before being below between
both but by can did do does doing down during each few for from further had has have having he her here hers herself
him himself his how if in into is it it's its itself just ll ma me more most my myself nor now of off on once only or
other our ours ourselves out over own re same she she's should should've so some such than that that'll the their
theirs them themselves then there these they this those through to too under until up ve very was we were what when
where which while who whom why will with you you'd you'll you're you've your yours yourself yourselves"""
STOP_WORDS = frozenset(_PLAIN.split()) | {stem + end for stem in _CONTRACTED.split() for end in ("", "'t")}
_MENTION = re.compile(r"@\w+")
_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation.replace("'", ""), " "))


def clean(text: str) -> list[str]:
    kept = " ".join(word for word in text.split() if len(word) > 1 and word not in STOP_WORDS)
    return _MENTION.sub("", kept).lower().translate(_PUNCTUATION).split()


def commonest_words(texts: list[str], most: int) -> list[str]:
    return [word for word, _ in Counter(word for text in texts for word in clean(text)).most_common(most)]


@lru_cache(maxsize=100_000)
def _hash(word: str) -> int:
    return int.from_bytes(blake2b(word.encode(errors="replace"), digest_size=7).digest())


@dataclass(frozen=True)
class Words:
    hashes: Index
    kind: Literal["words"] = "words"

    def __len__(self) -> int:
        return len(self.hashes)

    @classmethod
    def fit(cls, texts: list[str], most: int) -> "Words":
        return cls(Index(np.unique(np.array([_hash(word) for word in commonest_words(texts, most)], np.int64))))

    def tokens(self, backend: Backend, texts: Any) -> Tokens:
        words = [dict.fromkeys(clean(text)) for text in texts]
        ids = self.hashes.find(np.array([_hash(word) for row in words for word in row], np.int64))
        rows = np.repeat(np.arange(len(words)), [len(row) for row in words])
        known = ids < len(self)
        layout = backend.layout(rows[known], len(words))
        return Tokens(ids[known], np.ones(known.sum(), np.float32), layout, len(words), len(self))
