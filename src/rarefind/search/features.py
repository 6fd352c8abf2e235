"""A pool's rows as vectors, on which a linear model can rank them. They are made without labels, and so only once."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, hstack

from rarefind.columns.batch import Batch
from rarefind.features.backend import NUMPY
from rarefind.features.encoder import Encoder
from rarefind.features.encoding import Counted, Encoded, Encoding
from rarefind.features.ngrams import IDF_POWER, Ngrams

BINS = 8
MOST_BINS = 512
RANDOM_UNITS = 384
COLUMNS_PER_UNIT = 3
SAMPLE_ROWS = 20_000
# Each block's typical norm. A text's n-grams have a squared norm of 2: one for its characters, and one for its words.
TABLE_NORM = 2.5
TABLE_NORM_BESIDE_TEXT = 0.7
EMBEDDING_NORM = 1.3


@dataclass(frozen=True)
class Vectors:
    """Rows in two blocks, either of which may have no columns."""

    tokens: csr_array
    dense: np.ndarray  # the table's features, then the embeddings

    __array_ufunc__ = None  # so that NumPy leaves `array @ vectors` to this class

    def __len__(self) -> int:
        return len(self.dense)

    def take(self, rows: np.ndarray) -> "Vectors":
        return Vectors(self.tokens[rows], self.dense[rows])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.tokens.shape[1] + self.dense.shape[1]

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        """`weights` covers the tokens and then the dense columns."""
        width = self.tokens.shape[1]
        return self.tokens @ weights[:width] + self.dense @ weights[width:]

    def __rmatmul__(self, values: np.ndarray) -> np.ndarray:
        return np.hstack([values @ self.tokens, values @ self.dense])


@dataclass(frozen=True)
class Features:
    vectors: Vectors
    table_width: int
    vocabularies: dict[str, Ngrams]  # by text column
    encoder: Encoder | None

    @classmethod
    def of(cls, encoding: Encoding, typed: Batch, counted: Counted) -> "Features":
        # A few examples share common tokens by chance, so these get the full IDF, where training's is damped.
        vocabularies = {
            name: replace(ngrams, idf=ngrams.idf ** (1 / IDF_POWER))
            for name, ngrams in encoding.texts.items()
            if isinstance(ngrams, Ngrams)
        }
        encoded, rows = replace(encoding, texts=dict(vocabularies)).encode(NUMPY, typed, counted), typed.height
        tokens = [csr_array((t.weights, t.ids, t.layout.astype(t.ids.dtype)), (rows, t.size)) for t in encoded.tokens]
        table = _table_features(encoded) * (TABLE_NORM_BESIDE_TEXT if tokens else TABLE_NORM)
        dense = table if encoded.embeddings is None else np.hstack([table, EMBEDDING_NORM * encoded.embeddings])
        vectors = Vectors(_side_by_side(tokens, rows), dense)
        return cls(vectors, table.shape[1], vocabularies, encoding.encoder)

    def of_description(self, text: str) -> Vectors:
        """A row that has this text in every text column, and is average in the others."""
        tokens = [vocabulary.tokens(NUMPY, [text]).to_csr() for vocabulary in self.vocabularies.values()]
        dense = np.zeros((1, self.vectors.dense.shape[1]), np.float32)
        if self.encoder:
            embedding = self.encoder.embed([text], keep=True)
            dense[:, self.table_width :] = EMBEDDING_NORM * np.tile(embedding, len(self.vocabularies))
        return Vectors(_side_by_side(tokens, 1), dense)


def _side_by_side(blocks: list[csr_array], rows: int) -> csr_array:
    return hstack(blocks, "csr", np.float32) if blocks else csr_array((rows, 0), dtype=np.float32)


def _table_features(encoded: Encoded) -> np.ndarray:
    """A piecewise-linear encoding of each column, and random features (Rahimi and Recht, 2007) for interactions."""
    scaled = np.array([_unit_range(column) for column in encoded.numbers.T], np.float32).reshape(-1, len(encoded.flags))
    flags = encoded.flags.astype(np.float32)
    if not len(scaled) + flags.shape[1]:
        return flags
    bins = max(1, min(BINS, MOST_BINS // max(1, len(scaled))))
    encodings = [np.clip(bins * scaled.T - start, 0, 1) / bins**0.5 for start in range(bins)]
    blocks = [np.hstack([*encodings, 0.7 * flags]), _random_features(np.hstack([scaled.T, 0.5 * flags]))]
    return np.hstack([_normalised(block) for block in blocks]) * 0.5**0.5


def _unit_range(values: np.ndarray) -> np.ndarray:
    """Halfway between the ranks, which spread a skewed column, and the values, which keep its extremes apart."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return np.full(len(values), 0.5)
    ranks = (np.searchsorted(known, values) + np.searchsorted(known, values, "right")) / (2 * len(known))
    low, high = np.quantile(known, [0.001, 0.999])
    return np.nan_to_num((ranks + np.clip((values - low) / max(high - low, 1e-30), 0, 1)) / 2, nan=0.5)


def _random_features(columns: np.ndarray) -> np.ndarray:
    """Soft cuts along random mixes of a few columns."""
    rng, width = np.random.default_rng(0), columns.shape[1]
    sample = columns[:: 1 + len(columns) // SAMPLE_ROWS].astype(float)
    mixes = rng.normal(size=(width, RANDOM_UNITS)) * (rng.random((width, RANDOM_UNITS)) < COLUMNS_PER_UNIT / width)
    # Half are whitened, or the small difference of two correlated columns would never get a cut.
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T, bias=True)))
    mixes[:, ::2] = axes / np.sqrt(variances + 0.02 * variances.mean() + 1e-12) @ axes.T @ mixes[:, ::2]
    mixes /= (sample @ mixes).std(0) + 1e-6
    cuts = sample.mean(0) @ mixes + rng.uniform(-2.5, 2.5, RANDOM_UNITS)
    return np.tanh(2 * (columns @ mixes.astype(np.float32) - cuts.astype(np.float32)))


def _normalised(block: np.ndarray) -> np.ndarray:
    """Centred, with a mean squared norm of 1."""
    block -= block.mean(0)
    return block / max(1e-6, float(np.einsum("ij,ij->i", block, block).mean()) ** 0.5)
