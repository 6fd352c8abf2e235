"""Pools that have been read, kept on disk so that the next round only maps them into memory."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

from rarefind.atomic import cache_folder

MOST_BYTES = 4 << 30
Value = TypeVar("Value")


def cached(
    key: str, make: Callable[[], Value], save: Callable[[Value, Path], None], load: Callable[[Path], Value]
) -> Value:
    """An entry is a folder. One that is missing, damaged or cannot be written only costs time."""
    if not (root := cache_folder()):
        return make()
    entry = root / "pools" / key
    with suppress(Exception):  # Each library has its own errors for a damaged file.
        os.utime(entry)
        return load(entry)
    value = make()
    with suppress(OSError):
        entry.parent.mkdir(mode=0o700, exist_ok=True)
        scratch = Path(mkdtemp(dir=entry.parent))
        try:
            save(value, scratch)
            shutil.rmtree(entry, ignore_errors=True)
            scratch.rename(entry)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        _evict(entry.parent)
    return value


def _evict(folder: Path) -> None:
    """The least recently used go first."""
    total = 0
    for entry in sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime):
        size = sum(file.stat().st_size for file in entry.iterdir())
        if total + size > MOST_BYTES:
            shutil.rmtree(entry, ignore_errors=True)
        else:
            total += size
