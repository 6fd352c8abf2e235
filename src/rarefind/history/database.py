"""The store's SQLite file: its format, and the lock that keeps it to one server."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rarefind.errors import RarefindError

APPLICATION_ID = int.from_bytes(b"RFND")
FORMAT = 1
# A checkpoint holds up the request that sets it off, so they are kept to about one request in a thousand.
CHECKPOINT_PAGES = 10_000
TABLES = (
    "meta (key TEXT PRIMARY KEY, value)",
    "labels (id TEXT PRIMARY KEY, label TEXT, known_at REAL, received REAL)",
    "decisions (id TEXT, model TEXT, time REAL, cells TEXT, history TEXT, probabilities TEXT, prediction TEXT, "
    "UNIQUE (id, model))",
)
INDEXES = ("labels_by_age ON labels (received)", "decisions_by_age ON decisions (time)")


def is_store(path: str | os.PathLike[str]) -> bool:
    """By the application id in SQLite's header."""
    if not Path(path).is_file() or not os.access(path, os.R_OK):
        return False
    with Path(path).open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and int.from_bytes(header[68:]) == APPLICATION_ID


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise RarefindError(f"Cannot use the store {path}: {error}.") from error


def claim(path: Path) -> sqlite3.Connection:
    """A lock that lasts until this is closed or the process dies. It is on a second file, so readers can come in."""
    lock = sqlite3.connect(f"{path.resolve()}-lock", timeout=0, isolation_level=None, check_same_thread=False)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        lock.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise RarefindError(f"Another server is using the store {path}. Stop it, or name another store.") from None
        raise
    return lock


def prepare(db: sqlite3.Connection, path: Path) -> None:
    """Make an empty file a store. Any other must be one already."""
    if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        statements = [
            *(f"CREATE TABLE {table}" for table in TABLES),
            *(f"CREATE INDEX {index}" for index in INDEXES),
            f"PRAGMA application_id = {APPLICATION_ID}",
            f"PRAGMA user_version = {FORMAT}",
        ]
        db.executescript(f"BEGIN; {'; '.join(statements)}; COMMIT")
    check_format(db, path)
    db.execute("PRAGMA journal_mode = WAL")
    # A commit is then handed to the operating system, and outlives the process, with no wait for the disk.
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
    db.execute("PRAGMA cache_size = -64000")


def check_format(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise RarefindError(f"{path} is an SQLite file, but not a rarefind store.")
    if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise RarefindError(
            f"The store {path} has format {found}, and this version reads up to {FORMAT}. Upgrade rarefind."
        )


def read_meta(db: sqlite3.Connection, key: str, default: Any = None) -> Any:
    found = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return json.loads(found[0]) if found else default


def write_meta(db: sqlite3.Connection, key: str, value: object) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))
