"""JSON Lines, and JSON files that hold one list of objects. Nested objects become columns such as user.age."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import polars as pl

from rarefind.columns.cells import fold
from rarefind.errors import RarefindError
from rarefind.io.decoding import BLOCK_BYTES, TextFile
from rarefind.io.header import column_names
from rarefind.io.part import Part, batch_rows, check_width
from rarefind.io.sources import Source
from rarefind.limits import MAX_CELL_BYTES, MAX_JSON_DEPTH

# Numbers stay as written, so that long ids keep their digits.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False).decode


class JsonPart(Part):
    def __init__(self, source: Source, is_list: bool) -> None:
        self.name = source.name
        self._text = TextFile(source)
        self._is_list = is_list
        # Any row may bring a new key, so finding the columns takes a pass of its own.
        keys: dict[str, object] = {}
        for row in self._rows():
            keys |= row
            check_width(source.name, len(keys))
        if not keys:
            raise RarefindError(f"{source.name} is empty.")
        spellings: dict[str, list[str]] = {}
        for key in keys:
            spellings.setdefault(fold(key), []).append(key)
        names = column_names(same[0] for same in spellings.values())
        self._keys = dict(zip(names, spellings.values(), strict=True))
        super().__init__(source.name, names)
        self.reading.notes |= self._text.notes

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        found = self._rows()
        while rows := list(islice(found, batch_rows(len(self.columns)) // 4)):
            yield pl.DataFrame(self._column(rows, name) for name in columns)

    def _column(self, rows: list[dict[str, Any]], name: str) -> pl.Series:
        spellings = [pl.Series(name, [row.get(key) for row in rows], pl.String) for key in self._keys[name]]
        cells = pl.select(pl.coalesce(spellings)).to_series()
        if (cells.str.len_bytes() > MAX_CELL_BYTES).any():
            raise RarefindError(f"{self.name} has a value of {name!r} over the limit of {MAX_CELL_BYTES // 10**6} MB.")
        return cells

    def _rows(self) -> Iterator[dict[str, Any]]:
        blocks = self._text.blocks(BLOCK_BYTES)
        documents = [b"".join(blocks)] if self._is_list else (line for block in blocks for line in block.splitlines())
        for number, document in enumerate(documents, 1):
            if not document.strip():
                continue
            try:
                value = _decode(document.decode())
                for row in value if self._is_list else [value]:
                    if not isinstance(row, dict):
                        raise RarefindError(f"Line {number:,} of {self.name} is not an object of names and values.")
                    yield row if set(map(type, row.values())) <= {str, type(None)} else dict(_cells(row))
            except json.JSONDecodeError as error:
                line = number + error.lineno - 1
                raise RarefindError(
                    f"Line {line:,} of {self.name} is not valid JSON ({error.msg}). Each row is one object on one line."
                ) from error
            except RecursionError as error:
                raise RarefindError(
                    f"Line {number:,} of {self.name} is nested deeper than the limit of {MAX_JSON_DEPTH} levels."
                ) from error


def _cells(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, str | None]]:
    if depth > MAX_JSON_DEPTH:
        raise RecursionError
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}.", depth + 1)
        elif isinstance(value, list):
            yield (
                prefix + key,
                " ".join(cell or "" for _, cell in _cells({str(n): v for n, v in enumerate(value)}, "", depth + 1)),
            )
        else:
            yield prefix + key, str(value).lower() if isinstance(value, bool) else value
