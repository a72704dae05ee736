"""Host threads. XLA, BLAS and libsvm all release the GIL, so threads keep every core busy."""

import contextlib
import contextvars
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# One for each pool that the running task is inside.
_cancellations: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar("cancel", default=())


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def raise_if_cancelled() -> None:
    """Ends a task whose pool, or any pool around that, has been left by an error or by Ctrl-C."""
    if any(cancellation.is_set() for cancellation in _cancellations.get()):
        raise CancelledError


class Pool(ThreadPoolExecutor):
    """Threads that inherit the submitter's context, and that do not outlive the `with` block.

    An error or Ctrl-C cancels the tasks, those of inner pools included, and waits for any library call that they are
    in. Only `SystemExit` does not wait, since the process is ending.
    """

    def __init__(self, n_threads: int) -> None:
        super().__init__(n_threads)
        self._cancellation = threading.Event()

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        def task() -> Result:
            _cancellations.set((*_cancellations.get(), self._cancellation))
            raise_if_cancelled()
            return function(*args, **kwargs)

        return super().submit(contextvars.copy_context().run, task)

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if error is not None:
            self._cancellation.set()
        self.shutdown(wait=not isinstance(error, SystemExit), cancel_futures=error is not None)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on one thread a core."""
    raise_if_cancelled()
    items = list(items)
    if len(items) <= 1:
        return [function(item) for item in items]
    with Pool(min(core_count(), len(items))) as pool:
        return list(pool.map(function, items))


class SharedSetting:
    """A setting of the whole process that holds while any thread is inside it.

    If each thread saved and restored the setting itself, the last one out would restore another thread's change.
    """

    def __init__(self, change: Callable[[], contextlib.AbstractContextManager]) -> None:
        self._change, self._undo = change, contextlib.ExitStack()
        self._mutex, self._n_users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._mutex:
            if not self._n_users:
                self._undo.enter_context(self._change())
            self._n_users += 1

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            self._n_users -= 1
            if not self._n_users:
                self._undo.close()
