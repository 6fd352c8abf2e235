"""The spellings of true and false. A model that met one pair in training reads them all."""

from collections import Counter

import polars as pl

from rarefind.columns.cells import categories

_PAIRS = (("true", "false"), ("1", "0"), ("t", "f"), ("yes", "no"), ("y", "n"))
BOOLEANS = {word: meaning for pair in _PAIRS for word, meaning in zip(pair, _PAIRS[0], strict=True)}


def are_booleans(cells: pl.Series) -> bool:
    """Whether most filled cells are true or false. Among letter codes such as f, n and t, the n is no "no"."""
    if cells.head(1_000).n_unique() > 20:
        return False
    counts = Counter(dict(categories(cells).alias("value").value_counts().iter_rows()))
    del counts[""]
    paired = sum(counts[yes] + counts[no] for yes, no in _PAIRS if counts[yes] and counts[no] or len(counts) == 1)
    return paired > counts.total() / 2 and paired >= 0.99 * sum(counts[word] for word in BOOLEANS)


def boolean_numbers(cells: pl.Series) -> pl.Series:
    """1 or 0, and null for other cells."""
    return categories(cells).replace_strict(BOOLEANS, default=None) == "true"
