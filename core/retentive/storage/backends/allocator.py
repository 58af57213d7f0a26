"""Giving memory that has been freed back to the operating system."""

import ctypes
import sys


def release_freed_memory() -> None:
    """Has Arrow's allocator, and glibc's where there is one, return the free pages that they keep for each thread."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))
