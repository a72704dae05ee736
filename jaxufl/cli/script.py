"""What every script shares: its own flags, short errors, and a quick end at Ctrl-C."""

import atexit
import contextlib
import gc
import io
import itertools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from absl import flags

from jaxufl.cli.cache import use_compilation_cache
from jaxufl.compute.allowance import core_count
from jaxufl.models.failures import is_out_of_memory

# Importing and tracing make many objects that live on. Scanning them often, and again at exit, costs a second.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# Given twice, one of these would silently drop a file or a column.
_ONCE_ONLY = ("data", "test", "group")


class _Interrupted(SystemExit):
    """Ctrl-C in a command. It is an exit, so that pools do not wait for their threads."""


def run(
    main: Callable[..., None],
    values: flags.FlagValues,
    usage: str | None,
    arguments: Sequence[str],
    most_words: int = 0,
) -> None:
    """Parses `arguments` into `values` and calls `main` with the words that are not flags."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A user's name that the encoding lacks must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    if {"--help", "-h"} & set(arguments):
        print(f"{usage}\n\n{_describe(values)}".strip())
        return
    try:
        words = values(["", *arguments])[1:]
        if len(words) > most_words:
            raise ValueError(f"Unexpected argument {words[most_words]!r}. Flags are written --name=value; see --help.")
        for name in _ONCE_ONLY:
            if len({word for word in arguments if word.startswith(f"--{name}=")}) > 1:
                raise ValueError(f"--{name} is given more than once, and takes one value.")
        use_compilation_cache()
        os.environ.setdefault("PJRT_NPROC", str(core_count()))  # XLA would start a thread for every core that it sees.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        with _exiting_at_ctrl_c():
            main(*words)
    except _Interrupted:
        print("\nInterrupted. Finished rows are kept: run it again with the same --out.", file=sys.stderr, flush=True)
        os._exit(130)  # Worker threads cannot be interrupted, and every file is written atomically.
    except (ValueError, OSError, ImportError, flags.Error, MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            _stop("error: Out of memory. Lower --ks or --n_labeled, or for images --image_size.", 1)
        if isinstance(error, RuntimeError):
            raise
        _stop(f"error: {error}", 2 if isinstance(error, flags.Error) else 1)


def out_folder(out: str | None, name: str) -> Path:
    """`out`, or else a folder under runs/ that does not exist yet."""
    from jaxufl.data.text import expanded

    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    fresh = (Path("runs", f"{stem}-{count}" if count else stem) for count in itertools.count())
    return expanded(out) if out else next(path for path in fresh if not path.exists())


@contextlib.contextmanager
def _exiting_at_ctrl_c() -> Iterator[None]:
    def interrupt(*_: object) -> NoReturn:
        raise _Interrupted

    is_main = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        yield


def _describe(values: flags.FlagValues) -> str:
    entries = []
    for name in values:
        default = "" if values[name].default in (None, [], False) else f" Default: {values[name].default_as_str}."
        entries.append(flags.text_wrap(f"--{name}: {values[name].help}{default}", 100, "      ", "  "))
    return "\n".join(entries)


def _stop(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    sys.exit(status)
