"""What every script shares: its own flags, short errors, and a private compilation cache."""

import atexit
import gc
import hashlib
import itertools
import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

import platformdirs
from absl import flags

_CACHE_BYTES = 1 << 29
# Importing and tracing make many objects that live on. Scanning them often, and again at exit, costs a second.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def run(
    main: Callable[..., None],
    values: flags.FlagValues,
    usage: str | None,
    arguments: Sequence[str],
    most_words: int = 0,
) -> None:
    """Parses `arguments` into `values` and calls `main` with the words that are not flags."""
    if {"--help", "-h"} & set(arguments):
        print(f"{usage}\n\n{_describe(values)}".strip())
        return
    try:
        words = values(["", *arguments])[1:]
        if len(words) > most_words:
            raise ValueError(f"Unexpected argument {words[most_words]!r}. Flags are written --name=value; see --help.")
        use_compilation_cache()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        main(*words)
    except (ValueError, OSError, ImportError, flags.Error) as error:
        _stop(f"error: {error}", 2 if isinstance(error, flags.Error) else 1)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" not in str(error):  # XLA's word for it.
            raise
        _stop("error: Out of memory. Lower --ks or --n_labeled, or for images --image_size.", 1)
    except KeyboardInterrupt:
        print(
            "\nInterrupted. Finished rows are kept: run it again with the same --out.",
            file=sys.stderr,
            flush=True,
        )
        os._exit(130)  # Worker threads cannot be interrupted, and every file is written atomically.


def out_folder(out: str | None, name: str) -> Path:
    """`out`, or else a folder under runs/ that does not exist yet."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    fresh = (Path("runs", f"{stem}-{count}" if count else stem) for count in itertools.count())
    return Path(out) if out else next(path for path in fresh if not path.exists())


def use_compilation_cache() -> None:
    """Keeps compiled programs between runs, unless the user has chosen a folder for them.

    Whoever can write to the cache can run code, so it is private. Programs use the instructions of the
    CPU that compiled them, so a home folder shared between machines has one cache for each kind.
    """
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = platformdirs.user_cache_path("jaxufl") / f"compiled-{_cpu_name()}"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)
        except OSError:  # Not ours, or read-only: compile afresh.
            return
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else [f"model name {platform.processor()}"]
    traits = sorted({line for line in lines if line.startswith(("model name", "flags", "Features"))})
    return f"{platform.machine()}-{hashlib.sha256(str(traits).encode()).hexdigest()[:12]}"


def _describe(values: flags.FlagValues) -> str:
    entries = []
    for name in values:
        default = "" if values[name].default in (None, [], False) else f" Default: {values[name].default_as_str}."
        entries.append(flags.text_wrap(f"--{name}: {values[name].help}{default}", 100, "      ", "  "))
    return "\n".join(entries)


def _stop(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    if "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized():
        os._exit(status)  # A tidy exit would wait minutes for the other hosts, which are waiting for this one.
    sys.exit(status)
