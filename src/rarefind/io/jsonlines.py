"""JSON Lines, and JSON files that hold one list of objects."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import polars as pl

from rarefind.columns.cells import fold
from rarefind.errors import RarefindError
from rarefind.io.decoding import BLOCK_BYTES, TextFile
from rarefind.io.header import column_names
from rarefind.io.nested import flatten_record, missing_items
from rarefind.io.part import Part, batch_rows, check_width
from rarefind.io.sources import EmptyFileError, Source
from rarefind.io.values import common_dtype, typed_series
from rarefind.limits import MAX_CELL_BYTES, MAX_JSON_DEPTH

# An integer that a float could not hold stays as written, so that a long id keeps its digits in any column.
_decode = json.JSONDecoder(parse_int=lambda digits: int(digits) if len(digits) < 16 else digits, strict=False).decode
_ONE_OBJECT = (
    "One object is one row. Give a list of objects, or an object on each line, as "
    "pandas' to_json(orient='records') does."
)


class JsonPart(Part):
    def __init__(self, source: Source, expect: Sequence[str], is_list: bool) -> None:
        self.name = source.name
        self.source, self._text = source, TextFile(source)
        self._expected = set(expect)
        self._is_list = is_list
        # Any row may bring a new key or type, so finding the columns takes a pass of its own.
        types: dict[str, set[type]] = {}
        rows = 0
        for rows, row in enumerate(self._rows(), 1):
            for key, value in row.items():
                types.setdefault(key, set()).add(type(value))
            check_width(source.name, len(types), _ONE_OBJECT * (rows == 1))
        if not types:
            raise EmptyFileError(f"{source.name} is empty.")
        types |= {name: {float} for name in missing_items(types, expect)}
        spellings = self._spellings(list(types))
        dtypes = [common_dtype({kind for key in keys for kind in types[key]}) for keys in spellings]
        names = column_names(keys[0] for keys in spellings)
        self._keys = dict(zip(names, zip(spellings, dtypes, strict=True), strict=True))
        super().__init__(source.name, names, dtypes=dtypes)
        self.reading.notes |= self._text.notes
        self.hint = _ONE_OBJECT if rows == 1 and not is_list else self._text.hint

    def _spellings(self, keys: list[str]) -> list[list[str]]:
        """Each column's keys. Those that differ only in letter case are one column, unless some row has both."""
        groups: dict[str, list[str]] = {}
        for key in keys:
            groups.setdefault(fold(key), []).append(key)
        unsure = [group for group in groups.values() if len(group) > 1]
        rows = self._rows() if unsure else ()
        apart = {group[0] for row in rows for group in unsure if sum(key in row for key in group) > 1}
        return [
            keys for group in groups.values() for keys in ([[key] for key in group] if group[0] in apart else [group])
        ]

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        found = self._rows()
        while rows := list(islice(found, batch_rows(len(self.columns)) // 4)):
            yield pl.DataFrame([self._column(rows, name) for name in columns])

    def _column(self, rows: list[dict[str, Any]], name: str) -> pl.Series:
        keys, dtype = self._keys[name]
        cells = pl.select(pl.coalesce(typed_series([row.get(key) for row in rows], dtype) for key in keys)).to_series()
        if dtype == pl.String and (cells.str.len_bytes() > MAX_CELL_BYTES).any():
            raise RarefindError(f"{self.name} has a value of {name!r} over the limit of {MAX_CELL_BYTES // 10**6} MB.")
        return cells.alias(name)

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
                    yield flatten_record(row, self._expected) if {list, dict} & set(map(type, row.values())) else row
            except json.JSONDecodeError as error:
                line = number + error.lineno - 1
                raise RarefindError(
                    f"Line {line:,} of {self.name} is not valid JSON ({error.msg}). Each row is one object on one line."
                ) from error
            except RecursionError as error:
                raise RarefindError(
                    f"Line {number:,} of {self.name} is nested deeper than the limit of {MAX_JSON_DEPTH} levels."
                ) from error
