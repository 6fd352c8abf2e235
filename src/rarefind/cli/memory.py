"""How the process manages its memory. These settings are the command line's to make, and not a library's."""

import atexit
import ctypes
import gc
import os
import sys

# From glibc's malloc.h.
TRIM_THRESHOLD, MMAP_THRESHOLD, ARENA_MAX = -1, -3, -8


def tune_memory() -> None:
    """Call it before any thread starts."""
    # Imports make millions of objects that live for ever, and looking them over for cycles takes a tenth of a run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    is_set = any(name.startswith("MALLOC_") for name in os.environ)
    if sys.platform == "linux" and not is_set and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # With an arena for each thread, the blocks that one has freed are of no use to the next: a third of the peak.
        mallopt(ARENA_MAX, max(1, (os.cpu_count() or 1) // 4))
        # A batch's arrays then take the place of the last batch's, and not fresh pages.
        mallopt(MMAP_THRESHOLD, 1 << 25)
        mallopt(TRIM_THRESHOLD, 1 << 26)
