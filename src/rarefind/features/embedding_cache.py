"""Embeddings kept on disk, by a hash of the encoder and the text. A cache that fails only costs time."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from hashlib import blake2b

import numpy as np

from rarefind.atomic import cache_folder

MOST_ROWS = 500_000
KEYS_AT_ONCE = 900  # SQLite bounds the parameters of a statement.


def cached(encoder: str, texts: Sequence[str]) -> dict[str, np.ndarray]:
    """The vectors of those texts that have been stored."""
    text_of, found = {_key(encoder, text): text for text in texts}, {}

    def read(database: sqlite3.Connection) -> None:
        keys = sorted(text_of)
        for start in range(0, len(keys), KEYS_AT_ONCE):
            batch = keys[start : start + KEYS_AT_ONCE]
            query = f"SELECT key, vector FROM embeddings WHERE key IN ({','.join('?' * len(batch))})"
            for key, vector in database.execute(query, batch):
                found[text_of[key]] = np.frombuffer(vector, np.float32)

    _attempt(read)
    return found


def store(encoder: str, vectors: Mapping[str, np.ndarray]) -> None:
    """The oldest rows make way."""

    def write(database: sqlite3.Connection) -> None:
        rows = ((_key(encoder, text), vector.tobytes()) for text, vector in vectors.items())
        database.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", rows)
        database.execute("DELETE FROM embeddings WHERE rowid <= (SELECT max(rowid) FROM embeddings) - ?", [MOST_ROWS])

    _attempt(write)


def _key(encoder: str, text: str) -> bytes:
    return blake2b(f"{encoder}\n{text}".encode(errors="surrogatepass"), digest_size=16).digest()


def _attempt(transaction: Callable[[sqlite3.Connection], None]) -> None:
    if not (folder := cache_folder()):
        return
    path = folder / "embeddings.sqlite"
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB UNIQUE, vector BLOB)")
            transaction(database)
    except sqlite3.OperationalError:  # Locked, or the disk is full.
        pass
    except sqlite3.DatabaseError:  # Damaged.
        path.unlink(missing_ok=True)
