"""Batches put aside in buckets: in memory while they are small, and then in a temporary file."""

import os
import pickle
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import IO

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.errors import RarefindError

BYTES_IN_MEMORY = 150_000_000
ROWS_IN_MEMORY = 3_000_000
# A partition is worked on whole. A small one sorts within the processor's cache, but each costs a write per batch.
PARTITION_ROWS = 200_000
MOST_PARTITIONS = 128


class Spill:
    def __init__(self, rows: int = 0) -> None:
        """`rows` is the size of the log, if known. Memory for many small batches is seldom handed back, so a large log
        goes straight to the file.
        """
        self._buckets: dict[Hashable, list[Batch | int]] = defaultdict(list)  # a batch, or its offset in the file
        self._room, self._lock = BYTES_IN_MEMORY if rows <= ROWS_IN_MEMORY else 0, Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def add(self, bucket: Hashable, batch: Batch) -> None:
        with self._lock:
            self._room -= sum(values.nbytes for values in batch.values())
            self._buckets[bucket].append(batch if self._room >= 0 else self._written(batch))

    def scatter(self, name: Hashable, batch: Batch, numbers: np.ndarray) -> None:
        """Each row goes to the bucket (name, its number), in order. Rows with a negative number go nowhere."""
        numbers = numbers.astype(np.int16)  # which NumPy sorts in linear time
        order = np.argsort(numbers, kind="stable")
        edges = np.cumsum(np.bincount(numbers + 1))
        for number in np.flatnonzero(np.diff(edges)).tolist():
            self.add((name, number), batch.take(order[edges[number] : edges[number + 1]]))

    def read(self, bucket: Hashable) -> Iterator[Batch]:
        for kept in self._buckets.get(bucket, ()):
            if isinstance(kept, int):
                with self._lock:
                    self._file.seek(kept)
                    kept = pickle.load(self._file)
            yield Batch(kept)

    def _written(self, batch: Batch) -> int:
        try:
            offset = self._file.seek(0, os.SEEK_END)
            pickle.dump(batch, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise RarefindError(
                f"Cannot keep the history's working files in {gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        return offset


def partitions_for(rows: int) -> int:
    return min(MOST_PARTITIONS, 1 + rows // PARTITION_ROWS)


def joined(batches: Sequence[Batch]) -> Batch:
    return Batch({name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]})
