"""The one pass over a table's parts, on this machine or on a cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from rarefind.io.part import Reading
from rarefind.io.table import Table
from rarefind.parallel import Mapper, mapper

Result = TypeVar("Result")


def scan(table: Table, function: Callable[[Table], Iterable[Result]]) -> Iterator[Result]:
    """What `function` yields for each of the table's pieces, in order. It must be picklable.

    Wherever a part is read, what reading it found comes back, so that the table's notes are complete afterwards.
    """
    parts = iter(table.parts)
    for results in _mapper_for(table)(partial(_with_readings, function), table.pieces()):
        for result in results:
            if isinstance(result, Reading):
                next(parts).reading = result
            else:
                yield result


def _with_readings(function: Callable[[Table], Iterable[Result]], piece: Table) -> Iterator[Result | Reading]:
    yield from function(piece)
    yield from (part.reading for part in piece.parts)


def _mapper_for(table: Table) -> Mapper:
    is_pipe = table.name in ("-", "/dev/stdin") or Path(table.name).is_fifo()
    if len(table.parts) > 1 and not is_pipe:
        return mapper.get()
    if mapper.get() is not map and not table.rows and not table.is_skimmed:  # Said once, before the first full pass.
        why = "it is one file. Split it into a folder of files"
        if len(table.parts) > 1:
            why = "other machines cannot read a pipe. Name the files"
        print(f"Note: Reading {table.name!r} here. It cannot be spread over the cluster, since {why}.", file=sys.stderr)
    return map
