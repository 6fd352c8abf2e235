"""Parquet files, with the columns that a partitioned data set keeps in its folder names."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

import polars as pl

from rarefind.errors import RarefindError
from rarefind.io.frames import FramePart
from rarefind.io.part import Part
from rarefind.io.sources import Source


class ParquetPart(Part):
    def __init__(self, source: Source) -> None:
        self._source = source
        with self._scanned() as part:
            super().__init__(source.name, part.columns, dtypes=part.dtypes)

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        with self._scanned() as part:
            yield from part.batches(columns)

    @contextmanager
    def _scanned(self) -> Iterator[FramePart]:
        try:
            frame = pl.scan_parquet(self._source.whole(), glob=False, hive_partitioning=False)
            for name, equals, value in (unquote(folder).partition("=") for folder in self._source.folders):
                if equals and name not in frame.collect_schema():
                    cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
                    frame = frame.with_columns(pl.lit(cell, pl.String).alias(name))
            yield FramePart(frame, name=self._source.name)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).splitlines()[0]
            raise RarefindError(f"{self._source.name} is damaged or cut off: {reason}.") from error
