"""Parquet files, with the columns that a partitioned data set keeps in its folder names."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import unquote

import polars as pl

from rarefind.errors import RarefindError
from rarefind.io.frame_part import FramePart, allow_offset_zones
from rarefind.io.sources import EmptyFileError, Source


class ParquetPart(FramePart):
    def __init__(self, source: Source, expect: Sequence[str]) -> None:
        self.source = source
        with self._scanned() as frame:
            if not (schema := frame.collect_schema()) or not frame.select(pl.len()).collect().item():
                raise EmptyFileError(f"{source.name} is empty.")
        super().__init__(pl.LazyFrame(schema=schema), name=source.name, expect=expect)

    def _slices(self, places: list[int], rows: int) -> Iterator[pl.DataFrame]:
        with self._scanned() as frame:
            yield from frame.select(pl.nth(places)).collect_batches(chunk_size=rows)

    @contextmanager
    def _scanned(self) -> Iterator[pl.LazyFrame]:
        try:
            content = self.source.whole()
            allow_offset_zones(b64decode(pl.read_parquet_metadata(content).get("ARROW:schema", "")).decode("latin-1"))
            frame = pl.scan_parquet(content, glob=False, hive_partitioning=False)
            for name, equals, value in (unquote(folder).partition("=") for folder in self.source.folders):
                if equals and name not in frame.collect_schema():
                    cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
                    frame = frame.with_columns(pl.lit(cell, pl.String).alias(name))
            yield frame
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).splitlines()[0]
            raise RarefindError(f"{self.source.name} is damaged or cut off: {reason}.") from error
