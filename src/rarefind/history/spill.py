"""Batches put aside in buckets: in memory while they are small, and then in a temporary file."""

import pickle
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from tempfile import SpooledTemporaryFile, gettempdir
from threading import Lock

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.errors import RarefindError

BYTES_IN_MEMORY = 100_000_000
# A partition is worked on whole. A small one sorts within the processor's cache, but each costs a write per batch.
PARTITION_ROWS = 200_000
MOST_PARTITIONS = 128


class Spill:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115
        self._spans: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
        self._lock = Lock()
        weakref.finalize(self, self._file.close)

    def add(self, bucket: Hashable, batch: Batch) -> None:
        packed = pickle.dumps(batch, pickle.HIGHEST_PROTOCOL)
        with self._lock:
            self._spans[bucket].append((self._file.seek(0, 2), len(packed)))
            try:
                self._file.write(packed)
            except OSError as error:
                raise RarefindError(
                    f"Cannot keep the history's working files in {gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a folder with more room."
                ) from error

    def scatter(self, name: Hashable, batch: Batch, numbers: np.ndarray) -> None:
        """Each row goes to the bucket (name, its number), in order. Rows with a negative number go nowhere."""
        numbers = numbers.astype(np.int16)  # which NumPy sorts in linear time
        order = np.argsort(numbers, kind="stable")
        edges = np.cumsum(np.bincount(numbers + 1))
        for number in np.flatnonzero(np.diff(edges)).tolist():
            self.add((name, number), batch.take(order[edges[number] : edges[number + 1]]))

    def read(self, bucket: Hashable) -> Iterator[Batch]:
        for offset, size in self._spans.get(bucket, ()):
            with self._lock:
                self._file.seek(offset)
                packed = self._file.read(size)
            yield pickle.loads(packed)


def partitions_for(rows: int) -> int:
    return min(MOST_PARTITIONS, 1 + rows // PARTITION_ROWS)


def joined(batches: Sequence[Batch]) -> Batch:
    return Batch({name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]})
