"""The encoding that all members share. It is learned without labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rarefind.arrays import Stored, Tensor
from rarefind.atomic import cache_folder
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.columns.zones import wall_clock
from rarefind.features.backend import NUMPY, Backend
from rarefind.features.categories import Category
from rarefind.features.dates import PARTS, date_parts
from rarefind.features.encoder import Encoder
from rarefind.features.ngrams import MOST_PER_CHARACTER, Counts, Ngrams
from rarefind.features.passages import Passages
from rarefind.features.tokens import Tokens, in_chunks
from rarefind.features.words import Words
from rarefind.recipe import Features

# Far beyond any measurement, yet a product of two still fits in float32.
LARGEST = 1e18
MOST_FLAGS = 32
Counted = dict[str, list[Counts]]  # by text column


@dataclass(frozen=True)
class Encoded:
    numbers: Tensor  # (rows, numbers), float64, NaN for missing
    slots: list[Tensor]  # one per category
    flags: Tensor  # (rows, flags), boolean
    tokens: list[Tokens]  # one per text column
    embeddings: Tensor | None  # (rows, width), from a pretrained encoder

    def table(self, rows: np.ndarray) -> "Encoded":
        """These rows, without their text."""
        numbers = self.numbers.T.take(rows, 1).T  # Column-major, and kept so.
        return Encoded(numbers, [slots[rows] for slots in self.slots], self.flags[rows], [], None)

    def take(self, rows: np.ndarray) -> "Encoded":
        embeddings = None if self.embeddings is None else self.embeddings[rows]
        return replace(self.table(rows), tokens=[tokens.take(rows) for tokens in self.tokens], embeddings=embeddings)


@dataclass(frozen=True)
class Encoding:
    numbers: list[str]
    dates: list[str]
    categories: list[Category]
    texts: dict[str, Annotated[Ngrams | Words, Field(discriminator="kind")]]
    gaps: Stored  # the numbers that were ever missing, and so have a flag for it
    encoder: Encoder | None
    zones: dict[str, str] = field(default_factory=dict)  # of the dates whose hours and weekdays are not UTC's
    passages: dict[str, Passages] = field(default_factory=dict)  # by text column

    @classmethod
    def fit(
        cls,
        columns: Sequence[Column],
        typed: Batch,
        weight: np.ndarray,
        rows: np.ndarray,
        classes: int,
        settings: Features,
    ) -> tuple["Encoding", Counted]:
        """`rows` is a mask of the training rows. The counts spare `encode` from hashing these texts again."""

        def named(kind: str) -> list[str]:
            return [column.name for column in columns if column.kind == kind]

        numbers, dates = named("number"), named("date")
        has_missing = [np.isnan(typed[name]).any(where=rows) for name in numbers + dates]
        first_part = np.r_[np.arange(len(numbers)), len(numbers) + PARTS * np.arange(len(dates))]
        # With many classes, many values of one category may each point to a class of their own.
        flags = max(MOST_FLAGS, 4 * classes)
        texts, counted = _vocabularies({name: typed[name] for name in named("text")}, rows, settings)
        encoder = Encoder.named(settings.encoder, settings.prompt) if settings.encoder and texts else None
        lengths = {name: typed[name].filter(rows).str.len_chars().to_numpy() for name in texts}
        if encoder and cache_folder():
            encoder.embed([text for name in texts for text in typed[name]], keep=True)
        return cls(
            numbers,
            dates,
            [Category.fit(name, typed[name].filter(rows), weight[rows], flags) for name in named("category")],
            texts,
            first_part[np.array(has_missing, bool)],
            encoder,
            {column.name: column.zone for column in columns if column.zone},
            {name: Passages.fit(lengths[name]) for name in texts if settings.offsets_dilution},
        ), counted

    @cached_property
    def calendar(self) -> list[int]:
        """The encoded numbers that move on as weeks go by: each date itself, and its place in the year."""
        return [len(self.numbers) + PARTS * date + part for date in range(len(self.dates)) for part in (0, 1)]

    def encode(self, backend: Backend, typed: Batch, counted: Counted | None = None) -> Encoded:
        """Empties `counted`, to free its memory."""
        xp, texts = backend.xp, self.texts.items()
        tokens = [_tokens(backend, known, typed[name], (counted or {}).pop(name, None)) for name, known in texts]
        local = [wall_clock(xp, typed[name], self.zones.get(name, "")) for name in self.dates]
        columns = [backend.bounded(time + 0.0, LARGEST) for time in local]
        columns = [typed[name] for name in self.numbers] + [part for time in columns for part in date_parts(xp, time)]
        if columns:
            numbers = backend.bounded(xp.reshape(xp.concat(columns), (len(columns), -1)).T, LARGEST)
        else:
            numbers = backend.no_numbers(next(iter(typed.values())))
        slots = [category.slots(backend, typed[category.column]) for category in self.categories]
        flags = [category.flags(xp, found) for category, found in zip(self.categories, slots, strict=True)]
        return Encoded(
            numbers,
            slots,
            xp.concat([xp.isnan(xp.take(numbers, xp.asarray(self.gaps), axis=1)), *flags], axis=1),
            tokens,
            self.encoder and np.hstack([self.encoder.embed(list(typed[name])) for name in self.texts]),
        )


def _vocabularies(
    columns: dict[str, Any], rows: np.ndarray, settings: Features
) -> tuple[dict[str, Ngrams | Words], Counted]:
    """The columns share the room, by the square root of their sizes, which is about how a vocabulary grows."""
    sizes = {name: (1 + cells.filter(rows).str.len_bytes().mean()) ** 0.5 for name, cells in columns.items()}
    vocabularies, counted = dict[str, Ngrams | Words](), {}
    for name, cells in columns.items():
        most = round(settings.vocabulary * sizes[name] / sum(sizes.values()))
        if settings.text == "ngrams":
            vocabularies[name], counted[name] = Ngrams.fit(cells.to_list(), most, rows)
        else:
            vocabularies[name] = Words.fit(cells.filter(rows).to_list(), most)
    return {name: vocabulary for name, vocabulary in vocabularies.items() if len(vocabulary)}, counted


def _tokens(backend: Backend, vocabulary: Ngrams | Words, texts: Any, counts: list[Counts] | None) -> Tokens:
    if counts and isinstance(vocabulary, Ngrams):
        return vocabulary.of_counts(counts)
    if backend is not NUMPY:
        return vocabulary.tokens(backend, texts)
    most = MOST_PER_CHARACTER * int((backend.lengths(texts) + 2).sum())
    return Tokens.stacked(partial(vocabulary.tokens, backend), in_chunks(list(texts)), most)
