"""Writing files so that a failure or Ctrl-C never leaves half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from rarefind.errors import RarefindError


def cache_folder() -> Path | None:
    """Where compiled programs and pages are kept. Without a writable home there is none, which only costs time."""
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rarefind"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder if os.access(folder, os.W_OK) else None
    return None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path to write, which replaces `path` only if the block ends well."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid4().hex}.part")
    try:
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)  # A device or a pipe is written to, never replaced.
            return
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise RarefindError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
