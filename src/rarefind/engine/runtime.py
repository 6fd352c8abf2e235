"""Where JAX runs, and where it keeps what it has compiled."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from rarefind.atomic import cache_folder
from rarefind.errors import RarefindError
from rarefind.parallel import ProcessWide, default_variable

DAMAGED_ENTRY = r"Error reading persistent compilation cache entry for '(\w+)'"


@ProcessWide
@contextmanager
def compile_cache() -> Iterator[None]:
    """Compiling takes longer than training a small table, so keep programs on disk, unless the caller has a cache."""
    if jax.config.values["jax_compilation_cache_dir"] or not (folder := cache_folder()):
        yield
        return
    ours = {"jax_compilation_cache_dir": str(folder), "jax_persistent_cache_min_compile_time_secs": 0.02}
    theirs = {name: jax.config.values[name] for name in ours}
    _configure_cache(ours)
    try:
        with _repairing(folder):
            yield
    finally:
        _configure_cache(theirs)


def _configure_cache(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()  # JAX reads the folder's name only once.


@contextmanager
def _repairing(folder: Path) -> Iterator[None]:
    """JAX warns of a damaged entry and compiles again, but never overwrites a file. So remove it at the warning."""
    show = warnings.showwarning

    def repair(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (damaged := re.match(DAMAGED_ENTRY, str(message))):
            return show(message, *details, **more)
        for entry in folder.glob(f"{damaged[1]}-*"):
            entry.unlink(missing_ok=True)
        return None

    with warnings.catch_warnings():
        warnings.filterwarnings("always", DAMAGED_ENTRY)
        warnings.showwarning = repair
        yield


def find_device(name: str) -> jax.Device:
    """`auto` is the GPU when JAX has one."""
    try:
        # JAX would take three quarters of a GPU's memory as it starts, for networks that need a few megabytes.
        with default_variable("XLA_PYTHON_CLIENT_PREALLOCATE", "false"):
            return jax.devices(None if name == "auto" else name)[0]
    except RuntimeError:
        raise RarefindError(
            f"JAX has no {name!r} device here. Choose auto or cpu, or for an NVIDIA GPU install the 'cuda' extra."
        ) from None
