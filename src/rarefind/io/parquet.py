"""Parquet files."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from rarefind.errors import RarefindError
from rarefind.io.frame_part import FramePart, allow_offset_zones
from rarefind.io.sources import EmptyFileError, Source

_MOST_DIGITS = 38  # Of a decimal that Polars can read.


class ParquetPart(FramePart):
    def __init__(self, source: Source, expect: Sequence[str]) -> None:
        self.source = source
        with self._scanned() as frame:
            if not (schema := frame.collect_schema()) or not frame.select(pl.len()).collect().item():
                raise EmptyFileError(f"{source.name} is empty.")
        self._too_wide = {
            place: name for place, name in enumerate(schema) if getattr(schema[name], "precision", 0) > _MOST_DIGITS
        }
        dtypes = dict(schema) | dict.fromkeys(self._too_wide.values(), pl.Float64())
        super().__init__(pl.LazyFrame(schema=dtypes), name=source.name, expect=expect)

    def _slices(self, places: list[int], rows: int) -> Iterator[pl.DataFrame]:
        if names := [self._too_wide[place] for place in places if place in self._too_wide]:
            raise RarefindError(
                f"Column {names[0]!r} of {self.source.name} holds decimals of over {_MOST_DIGITS} digits, which cannot "
                "be read. Save it as floats or as text."
            )
        with self._scanned() as frame:
            yield from frame.select(pl.nth(places)).collect_batches(chunk_size=rows)

    @contextmanager
    def _scanned(self) -> Iterator[pl.LazyFrame]:
        try:
            content = self.source.whole()
            allow_offset_zones(b64decode(pl.read_parquet_metadata(content).get("ARROW:schema", "")).decode("latin-1"))
            yield pl.scan_parquet(content, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).splitlines()[0]
            raise RarefindError(f"{self.source.name} is damaged or cut off: {reason}.") from error
