"""Writing result tables, batch by batch and all or nothing."""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from importlib import import_module
from itertools import chain, takewhile
from pathlib import Path
from typing import IO, Literal

import polars as pl
from polars.io.plugins import register_io_source

from rarefind.atomic import replacing
from rarefind.columns.cells import as_strings, unnamed
from rarefind.errors import RarefindError
from rarefind.notes import Note

_FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"
# Numbers, and ids such as -Nx3, which call no function.
_HARMLESS = r"^\s*[+-](?:\p{Sc}?[\d.,\s]*(?:[eE][+-]?\d+)?[%\p{Sc}]?|inf)$|^-[A-Za-z0-9_-]+$"
# A spreadsheet that splits at another separator than ours would find a formula inside the cell.
_INNER_FORMULA = r"[,;\t]\s*[=+\-@＝＋－＠]"
_PARQUET = (".parquet", ".pq")
_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".txt", "")  # A device or a pipe has no suffix.
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def write_table(
    batches: Iterable[pl.DataFrame], path: str | os.PathLike[str] | None, notes: list[Note] | None = None
) -> int:
    """Write CSV, TSV, Parquet or JSON Lines, by the suffix, and count the rows. None or "-" is standard output.

    `notes` gets a note for each column in which the guard against formulas changed cells.
    """
    guarded: Counter[str] = Counter()
    if path is None or os.fspath(path) == "-":
        try:
            sys.stdout.flush()
            rows = _write_text(batches, sys.stdout.buffer, ".csv", guarded)
        except BrokenPipeError:  # The reader, such as `head`, has had enough. That is no error to report.
            raise
        except OSError as error:
            raise RarefindError(f"Cannot write to standard output: {error.strerror or error}.") from error
    elif (suffix := check_format(path)) in _PARQUET:
        with replacing(path) as scratch, scratch.open("wb") as file:
            rows = _write_parquet(batches, file)
    else:
        opener = import_module(_COMPRESSORS.get(Path(path).suffix.lower(), "io")).open
        with replacing(path) as scratch, opener(scratch, "wb") as file:
            rows = _write_text(batches, file, suffix, guarded)
    if notes is not None:
        notes += [Note("formula-guard", count=count, column=name) for name, count in guarded.items() if count]
    return rows


def check_format(path: str | os.PathLike[str]) -> str:
    """The suffix that names the path's format, under any for compression. Other formats are refused."""
    name = Path(Path(path).name.lower())
    packed = name.suffix in _COMPRESSORS
    suffix = Path(name.stem).suffix if packed else name.suffix
    if suffix not in _DELIMITED + _JSON_LINES and (packed or suffix not in _PARQUET):
        raise RarefindError(
            f"Cannot write {os.fspath(path)}: name a .csv, .tsv, .parquet or .jsonl file. "
            "All but Parquet may add .gz, .bz2 or .xz."
        )
    return suffix


def _write_text(batches: Iterable[pl.DataFrame], file: IO[bytes], suffix: str, guarded: Counter[str]) -> int:
    rows = 0
    for number, batch in enumerate(batches):
        # Python writes the bytes, since Polars would hide a closed pipe or a full disk in an error of its own.
        text = io.BytesIO()
        if suffix in _JSON_LINES:
            batch.write_ndjson(text)
        else:
            _write_delimited(batch, text, "\t" if suffix == ".tsv" else ",", number == 0, guarded)
        file.write(text.getbuffer())
        rows += batch.height
    file.flush()
    return rows


def _write_delimited(batch: pl.DataFrame, file: IO[bytes], separator: str, header: bool, guarded: Counter[str]) -> None:
    names = _without_formulas(pl.Series(batch.columns, dtype=pl.String), Counter())
    columns = [_without_formulas(cells, guarded).alias(name) for cells, name in zip(batch, names, strict=True)]
    risky = any(
        unnamed(cells).str.contains(_INNER_FORMULA).any() for cells in [names, *columns] if cells.dtype == pl.String
    )
    quoting: Literal["non_numeric", "necessary"] = "non_numeric" if risky else "necessary"
    pl.DataFrame(columns).write_csv(file, include_header=header, separator=separator, quote_style=quoting)


def _without_formulas(cells: pl.Series, guarded: Counter[str]) -> pl.Series:
    """Put an apostrophe before the text that a spreadsheet would run."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime):
        return cells
    text = as_strings(unnamed(cells))
    if not (risky := text.str.contains(_FORMULA)).any():
        return text
    risky &= ~text.str.contains(_HARMLESS)
    guarded[cells.name] += int(risky.sum())
    return pl.select(pl.when(risky).then("'" + text).otherwise(text)).to_series()


def _write_parquet(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> int:
    remaining = iter(batches)
    first = next(remaining, pl.DataFrame())
    rows, stopped = 0, False
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        nonlocal rows
        try:
            for batch in takewhile(lambda _: not stopped, chain([first], remaining)):
                rows += batch.height
                yield batch
        except BaseException as failure:  # Polars would wrap it in an error of its own.
            failures.append(failure)

    with ThreadPoolExecutor(1) as writer:
        try:
            writing = writer.submit(
                register_io_source(source, schema=first.schema).sink_parquet, file, compression="lz4"
            )
            # A signal may reach any thread, but only this one handles it, and only when it next wakes.
            while wait([writing], timeout=0.05).not_done:
                pass
            writing.result()
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error).splitlines()[0]) from error
        finally:
            stopped = True
    if failures:
        raise failures[0]
    return rows
