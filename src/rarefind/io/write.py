"""Writing result tables, batch by batch and all or nothing."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from rarefind.atomic import replacing
from rarefind.columns.cells import as_strings
from rarefind.errors import RarefindError

_FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"
_HARMLESS = r"^\s*[+-](?:\p{Sc}?[\d.,\s]*(?:[eE][+-]?\d+)?[%\p{Sc}]?|inf)$"
_NOT_WRITTEN = {".xlsx", ".xls", ".ods", ".gz", ".zip", ".json"}


def write_table(batches: Iterable[pl.DataFrame], path: str | os.PathLike[str] | None) -> int:
    """Write CSV, TSV, Parquet or JSON Lines, by the suffix, and count the rows. None or "-" is standard output."""
    if path is None or os.fspath(path) == "-":
        sys.stdout.flush()
        rows = _write_text(batches, sys.stdout.buffer, ".csv")
        sys.stdout.buffer.flush()
        return rows
    suffix = check_format(path)
    with replacing(path) as scratch, scratch.open("wb") as file:
        return _write_parquet(batches, file) if suffix in (".parquet", ".pq") else _write_text(batches, file, suffix)


def check_format(path: str | os.PathLike[str]) -> str:
    """The path's suffix, unless it names a format that is not written."""
    if (suffix := Path(path).suffix.lower()) in _NOT_WRITTEN:
        raise RarefindError(f"Cannot write {os.fspath(path)}: name a .csv, .tsv, .parquet or .jsonl file.")
    return suffix


def _write_text(batches: Iterable[pl.DataFrame], file: IO[bytes], suffix: str) -> int:
    rows = 0
    for number, batch in enumerate(batches):
        if suffix in (".jsonl", ".ndjson"):
            batch.write_ndjson(file)
        else:
            _inert(batch).write_csv(file, include_header=number == 0, separator="\t" if suffix == ".tsv" else ",")
        rows += batch.height
    return rows


def _inert(batch: pl.DataFrame) -> pl.DataFrame:
    names = _without_formulas(pl.Series(batch.columns, dtype=pl.String))
    return pl.DataFrame(
        _without_formulas(cells).alias(name) for cells, name in zip(batch.get_columns(), names, strict=True)
    )


def _without_formulas(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before the text that a spreadsheet would run."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime):
        return cells
    text = as_strings(cells)
    if not (risky := text.str.contains(_FORMULA)).any():
        return text
    return pl.select(pl.when(risky & ~text.str.contains(_HARMLESS)).then("'" + text).otherwise(text)).to_series()


def _write_parquet(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> int:
    remaining = iter(batches)
    first = next(remaining, pl.DataFrame())
    rows = 0
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        nonlocal rows
        try:
            for batch in chain([first], remaining):
                rows += batch.height
                yield batch
        except BaseException as failure:  # Polars would wrap it in an error of its own.
            failures.append(failure)

    register_io_source(source, schema=first.schema).sink_parquet(file, compression="lz4")
    if failures:
        raise failures[0]
    return rows
