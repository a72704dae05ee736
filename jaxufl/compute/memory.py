"""Large arrays under a memory limit. Those that do not fit lie in unnamed files, and are read through the page cache.

A mapped file is an ordinary array to NumPy and, on a CPU, to XLA, so nothing above this module streams by hand.
"""

import contextlib
import contextvars
import ctypes
import math
import mmap
import os
import platform
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import platformdirs
import psutil

from jaxufl.compute.allowance import available_bytes

_ALIGNMENT = 64  # A CPU device shares a NumPy array's memory only at this alignment.
_SMALL_BYTES = 1 << 22  # Smaller arrays are not counted.
_CODE_BYTES = 1 << 28  # The libraries' own mapped pages.
_DEFAULT_SHARE = 0.8
# Of the limit: the arrays that stay in memory, and the pages of those that do not. The rest is working space.
_HELD_SHARE, _PAGES_SHARE = 0.6, 0.1

_limit: contextvars.ContextVar[int | None] = contextvars.ContextVar("memory_limit", default=None)
_held: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_mutex = threading.RLock()


@contextlib.contextmanager
def limited(n_bytes: int | None) -> Iterator[None]:
    """Sets the limit for this thread and the pools that it starts. None leaves it as it is."""
    token = _limit.set(n_bytes or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def limit() -> int:
    """The bytes that data, features and training may take; by default most of what is free."""
    return _limit.get() or int(_DEFAULT_SHARE * (available_bytes() + held_bytes()))


def fits(n_bytes: int) -> bool:
    """Whether one more array of this size may be held in memory."""
    return n_bytes < _SMALL_BYTES or held_bytes() + n_bytes <= _HELD_SHARE * limit()


def empty(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """An uninitialised array, in memory if it fits, that JAX can read on a CPU without copying it."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    with _mutex:
        if not fits(size):
            return _on_disk(size).view(dtype).reshape(shape)
        buffer = np.empty(size + _ALIGNMENT, np.uint8)
        if size >= _SMALL_BYTES:
            _held[id(buffer)] = buffer
    start = -buffer.ctypes.data % _ALIGNMENT
    return buffer[start : start + size].view(dtype).reshape(shape)


def watch(x: Any) -> None:
    """Keeps the pages of a memory-mapped array that does not fit within the limit too."""
    while isinstance(x, np.ndarray) and not isinstance(x.base, mmap.mmap):
        x = x.base
    # Changes to a copy-on-write map live only in its pages, and would be lost with them.
    if isinstance(x, np.memmap) and isinstance(x.base, mmap.mmap) and x.mode != "c" and not fits(x.nbytes):
        with _mutex:
            _mappings.add(x.base)


def release_mapped_pages() -> None:
    """Hands the pages of arrays on disk back to the page cache, once they pass their share of the limit.

    Linux would do so only when memory runs out, and until then counts them against the process.
    """
    if not _mappings or sys.platform != "linux":
        return
    if psutil.Process().memory_info().shared > _CODE_BYTES + _PAGES_SHARE * limit():
        with _mutex:
            mappings = list(_mappings)
        for mapping in mappings:
            with contextlib.suppress(ValueError):  # Its owner has closed it.
                mapping.madvise(mmap.MADV_DONTNEED)


def release_freed_memory() -> None:
    """Where arrays have had to go to disk, hands back what glibc keeps of freed ones, in a heap for each thread."""
    if _mappings and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def held_bytes() -> int:
    with _mutex:
        return sum(buffer.nbytes for buffer in _held.values())


def _on_disk(size: int) -> np.ndarray:
    # The system's temporary folder is often itself in memory.
    folder = os.environ.get("TMPDIR") or platformdirs.user_cache_dir("jaxufl", ensure_exists=True)
    # Asked for more than it has, a file system fills up before it refuses.
    if size > _DEFAULT_SHARE * shutil.disk_usage(folder).free:
        raise OSError(
            f"{size / 1e9:,.2f} GB do not fit in memory, nor in {folder}. Set TMPDIR to a folder with more room."
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        # Without its blocks reserved, a mapped file kills the process when the disk fills.
        os.posix_fallocate(file.fileno(), 0, size) if sys.platform == "linux" else file.truncate(size)
        mapping = mmap.mmap(file.fileno(), size)
    _mappings.add(mapping)
    return np.frombuffer(mapping, np.uint8)
