"""The columns that a partitioned data set keeps in the names of its folders, such as city=Rome."""

import copy
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

import polars as pl

from rarefind.io.part import Part


def with_partitions(part: Part, folders: Sequence[str]) -> Part:
    pairs = (unquote(folder).partition("=") for folder in folders)
    values = {name: value for name, equals, value in pairs if name and equals and not part.has(name)}
    return _Partition(part, values) if values else part


class _Partition(Part):
    def __init__(self, part: Part, values: dict[str, str]) -> None:
        super().__init__(part.name, [*part.columns, *values], dtypes=[*part.dtypes, *[pl.String()] * len(values)])
        self.source, self.reading, self.hint = part.source, part.reading, part.hint  # type: ignore[attr-defined]
        self._part = part
        self._values = {name: None if cell == "__HIVE_DEFAULT_PARTITION__" else cell for name, cell in values.items()}

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        part = copy.copy(self._part)
        part.reading = self.reading
        for batch in part.batches([name for name in columns if name not in self._values]):
            constants = (
                pl.repeat(cell, batch.height, dtype=pl.String, eager=True).alias(name)
                for name, cell in self._values.items()
            )
            yield pl.DataFrame([*batch, *constants])
