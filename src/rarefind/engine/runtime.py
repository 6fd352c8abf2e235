"""Where JAX runs, and where it keeps what it has compiled."""

import jax

from rarefind.atomic import cache_folder
from rarefind.errors import RarefindError


def keep_compiled_programs() -> None:
    """Compiling takes longer than training a small table, so keep programs on disk, unless the caller chose."""
    if jax.config.values["jax_compilation_cache_dir"] is None and (folder := cache_folder()):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)


def find_device(name: str) -> jax.Device:
    """`auto` is the GPU when JAX has one."""
    try:
        return jax.devices(None if name == "auto" else name)[0]
    except RuntimeError:
        raise RarefindError(
            f"JAX has no {name!r} device here. Choose auto or cpu, or for an NVIDIA GPU install the 'cuda' extra."
        ) from None
