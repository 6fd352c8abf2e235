"""The encoding that all members share. It is learned without labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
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
from rarefind.features.ngrams import Ngrams
from rarefind.features.passages import Passages
from rarefind.features.tokens import Tokens, in_chunks
from rarefind.features.words import Words
from rarefind.parallel import in_threads
from rarefind.recipe import Features

# Far beyond any measurement, yet a product of two still fits in float32.
LARGEST = 1e18
MOST_FLAGS = 32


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
    ) -> "Encoding":
        """`rows` is a mask of the training rows."""

        def named(kind: str) -> list[str]:
            return [column.name for column in columns if column.kind == kind]

        numbers, dates = named("number"), named("date")
        has_missing = [np.isnan(typed[name]).any(where=rows) for name in numbers + dates]
        first_part = np.r_[np.arange(len(numbers)), len(numbers) + PARTS * np.arange(len(dates))]
        # With many classes, many values of one category may each point to a class of their own.
        flags = max(MOST_FLAGS, 4 * classes)
        vectorizer = Ngrams if settings.text == "ngrams" else Words
        size = settings.vocabulary
        texts = {name: vectorizer.fit(typed[name].filter(rows).to_list(), size) for name in named("text")}
        texts = {name: vocabulary for name, vocabulary in texts.items() if len(vocabulary)}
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
        )

    @cached_property
    def calendar(self) -> list[int]:
        """The encoded numbers that move on as weeks go by: each date itself, and its place in the year."""
        return [len(self.numbers) + PARTS * date + part for date in range(len(self.dates)) for part in (0, 1)]

    def encode(self, backend: Backend, typed: Batch) -> Encoded:
        xp = backend.xp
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
            [_tokens(backend, vocabulary, typed[name]) for name, vocabulary in self.texts.items()],
            self.encoder and np.hstack([self.encoder.embed(list(typed[name])) for name in self.texts]),
        )


def _tokens(backend: Backend, vocabulary: Ngrams | Words, texts: Any) -> Tokens:
    if backend is not NUMPY:
        return vocabulary.tokens(backend, texts)
    return Tokens.stacked(
        in_threads(lambda chunk: vocabulary.tokens(backend, chunk).as_int32(), in_chunks(list(texts)))
    )
