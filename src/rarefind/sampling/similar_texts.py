"""Texts that share most of their words, found by MinHash with banding (Broder, 1997)."""

from zlib import crc32

import numpy as np
import polars as pl

from rarefind.columns.cells import distinct
from rarefind.sampling.duplicates import first_equal_row, merge_groups

BANDS, BAND_SIZE = 16, 3
LEAST_SHARED = 0.55  # Of the words in either text.
BOILERPLATE = 0.3  # A word in this share of the texts says nothing about which are alike.
MOST_CHARACTERS = 400
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|[\w--\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+"


def similar_texts(texts: pl.Series) -> np.ndarray:
    """Group ids. A text with no word of its own is alone."""
    words = texts.str.head(MOST_CHARACTERS).str.to_lowercase().str.extract_all(WORD).list.unique()
    vocabulary, codes = distinct(words.filter(words.list.len() > 0).explode())
    row = np.repeat(np.arange(len(texts)), words.list.len().to_numpy())
    telling = np.bincount(codes)[codes] < BOILERPLATE * len(texts)
    rows, starts = np.unique(row[telling], return_index=True)
    ids = np.arange(len(texts))
    if not len(rows):
        return ids
    # Not Polars' hashes, which change between versions and would change the folds.
    hashes = np.array([crc32(word.encode()) for word in vocabulary], np.uint32)[codes[telling]]
    multipliers = np.random.default_rng(0).integers(2**32, size=BANDS * BAND_SIZE, dtype=np.uint32) | 1
    signatures = np.array([np.minimum.reduceat(hashes * multiplier, starts) for multiplier in multipliers])
    links = []
    for band in np.split(signatures, BANDS):
        candidate = first_equal_row(list(band))
        shared = (signatures == signatures[:, candidate]).mean(0)
        links.append(np.where(shared >= LEAST_SHARED, candidate, np.arange(len(rows))))
    ids[rows] = rows[merge_groups(*links)]
    return ids
