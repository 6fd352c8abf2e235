"""Polars frames as parts, with plain columns in place of the types that nothing after reading takes."""

import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import polars as pl

from rarefind.io.header import column_names
from rarefind.io.nested import flatten_series, missing_items
from rarefind.io.part import Part, batch_rows
from rarefind.io.values import typed_series

_OFFSET = r"[+-]\d\d:\d\d"


class FramePart(Part):
    def __init__(
        self, frame: pl.DataFrame | pl.LazyFrame, named: bool = True, name: str = "X", expect: Sequence[str] = ()
    ) -> None:
        self._frame, self._expected = frame, set(expect)
        # Each plain column, by the place of the frame's column that it comes from and by its own name.
        found: dict[tuple[int, str], pl.DataType] = {}
        for place, (given, dtype) in enumerate(frame.collect_schema().items()):
            if _is_plain(dtype):
                found[place, given] = dtype
                continue
            # Any row may hold the longest list, so finding the columns takes a pass of its own.
            for batch in self._slices([place], 10_000):
                found |= {(place, cells.name): cells.dtype for cells in self._plain(batch.to_series())}
        found |= {(0, given): pl.Float64() for given in missing_items({given for _, given in found}, expect)}
        names = column_names(given for _, given in found)
        self._origins = dict(zip(names, found.items(), strict=True))
        super().__init__(name, names, named, list(found.values()))

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        origins = {name: self._origins[name] for name in columns}
        places = sorted({place for (place, _), _ in origins.values()})
        for batch in self._slices(places, batch_rows(len(columns))):
            found = {
                (place, cells.name): cells
                for place, source in zip(places, batch, strict=True)
                for cells in self._plain(source)
            }
            yield pl.DataFrame(
                {
                    name: found[key] if key in found else pl.Series(dtype=dtype).clear(batch.height)
                    for name, (key, dtype) in origins.items()
                }
            )

    def _slices(self, places: list[int], rows: int) -> Iterator[pl.DataFrame]:
        if isinstance(self._frame, pl.DataFrame):
            return self._frame[:, places].iter_slices(rows)
        return iter(self._frame.select(pl.nth(places)).collect_batches(chunk_size=rows))

    def _plain(self, source: pl.Series) -> Iterator[pl.Series]:
        for name, cells in flatten_series(source.name, source, self._expected):
            yield (cells if _is_plain(cells.dtype) else _as_text(cells)).alias(name)


def allow_offset_zones(schema: str) -> None:
    """Arrow takes +05:30 as a time zone. Polars refuses all the data unless this setting says otherwise."""
    if re.search(_OFFSET, schema):
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def _is_plain(dtype: pl.DataType) -> bool:
    has_offset = re.match(_OFFSET, getattr(dtype, "time_zone", None) or "")
    return not (dtype.is_nested() or isinstance(dtype, pl.Binary | pl.BaseExtension) or has_offset)


def _as_text(cells: pl.Series) -> pl.Series:
    """Byte strings, or times in a zone such as +05:30."""
    if cells.dtype == pl.Binary:
        return typed_series(list(map(_decoded, cells.to_list())), pl.String())
    dtype: Any = cells.dtype
    zone = dtype.time_zone
    local = cells.to_physical().cast(pl.Datetime(dtype.time_unit)) + datetime.strptime(zone, "%z").utcoffset()
    return local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + zone)


def _decoded(value: bytes | None) -> str | None:
    """Bytes that are not text are an id such as a UUID if they are short, and else a blob such as an image."""
    try:
        return value.decode() if value else None
    except UnicodeDecodeError as error:
        return error.object.hex() if len(error.object) <= 32 else None
