"""Texts as an array, for a model of your own."""

from collections.abc import Iterable
from math import isnan

import numpy as np

from rarefind.errors import RarefindError
from rarefind.features.words import clean, commonest_words


class BagOfWords:
    """A column for each of the `size` commonest words of the training texts, cleaned as the text presets clean them."""

    def __init__(self, texts: Iterable[str | None], size: int = 10_000) -> None:
        self.words = commonest_words(_checked(texts), size)

    def __call__(self, texts: Iterable[str | None]) -> np.ndarray:
        """A float32 (texts, words) array: 1 where the text has the word, and else 0."""
        columns, rows = {word: column for column, word in enumerate(self.words)}, _checked(texts)
        bags = np.zeros((len(rows), len(columns)), np.float32)
        for bag, text in zip(bags, rows, strict=True):
            bag[[columns[word] for word in clean(text) if word in columns]] = 1
        return bags


def _checked(texts: Iterable[str | None]) -> list[str]:
    rows = ["" if text is None or isinstance(text, float) and isnan(text) else text for text in texts]
    if isinstance(texts, str) or hasattr(texts, "columns") or not all(isinstance(text, str) for text in rows):
        raise RarefindError("BagOfWords takes a list or a column of strings.")
    return rows
