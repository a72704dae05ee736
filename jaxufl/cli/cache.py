"""Keeping compiled programs between runs of a command."""

import functools
import hashlib
import os
import platform
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

_CACHE_BYTES = 1 << 29
_UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '(.*?)'")


def use_compilation_cache() -> None:
    """Points JAX at a capped folder of jaxufl's own, unless the user has chosen one, which others may share.

    Whoever can write to the cache can run code, so it is private. Programs use the instructions of the
    CPU that compiled them, so a home folder shared between machines has one cache for each kind.
    """
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = platformdirs.user_cache_path("jaxufl") / f"compiled-{_cpu_name()}"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)
            _drop_half_written(folder)
        except OSError:  # Not ours, or read-only: compile afresh.
            return
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
        warnings.filterwarnings("always", _UNREADABLE.pattern)
        warnings.showwarning = functools.partial(_drop_unreadable, folder, warnings.showwarning)
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _drop_half_written(folder: Path) -> None:
    """An entry that was cut off before its time stamp was written would stop JAX from adding any other."""
    names = {path.name for path in folder.iterdir()}
    for name in names:
        if name.endswith("-cache") and f"{name.removesuffix('-cache')}-atime" not in names:
            (folder / name).unlink(missing_ok=True)


def _drop_unreadable(folder: Path, show: Callable[..., None], message: Warning | str, *details: Any) -> None:
    """JAX only warns of a damaged entry, and never writes over it. Once it is gone, the program takes its place."""
    if not (program := _UNREADABLE.match(str(message))):
        return show(message, *details)
    for entry in folder.iterdir():
        if entry.name.startswith(f"{program[1]}-") and entry.name.endswith("-cache"):
            entry.unlink(missing_ok=True)


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else [f"model name {platform.processor()}"]
    traits = sorted({line for line in lines if line.startswith(("model name", "flags", "Features"))})
    return f"{platform.machine()}-{hashlib.sha256(str(traits).encode()).hexdigest()[:12]}"
