"""The one place that starts threads. XLA, BLAS and libsvm all release the GIL, so threads keep every core busy."""

import collections
import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

from jaxufl.compute import memory
from jaxufl.compute.allowance import core_count

# One to learn features, one to train a probe, and one to help either with its parts.
_THREADS_A_CORE = 3


class OutOfTime(Exception):
    """The work was given up, since its time had run out."""


_is_late: contextvars.ContextVar[Callable[[], bool]] = contextvars.ContextVar("is_late", default=lambda: False)


@contextlib.contextmanager
def giving_up_when(is_late: Callable[[], bool]) -> Iterator[None]:
    """Work that is begun within the block raises `OutOfTime` at its next item once `is_late` says so."""
    token = _is_late.set(is_late)
    try:
        yield
    finally:
        _is_late.reset(token)


class Executor(ThreadPoolExecutor):
    """Threads that inherit the submitter's context: its devices, its memory limit, and this executor."""

    def __init__(self) -> None:
        super().__init__(_THREADS_A_CORE * core_count(), "jaxufl")
        self.is_cancelled = False

    def submit[Result](self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return super().submit(contextvars.copy_context().run, function, *args, **kwargs)


_current: contextvars.ContextVar[Executor | None] = contextvars.ContextVar("executor", default=None)


@contextlib.contextmanager
def shared_executor() -> Iterator[Executor]:
    """The executor that this call runs under, or else a new one whose threads end with the block.

    An error or Ctrl-C cancels its tasks, and waits for any library call that they are in. Only `SystemExit` does not
    wait, since the process is ending.
    """
    if (executor := _current.get()) is not None:
        yield executor
        return
    token, is_exiting = _current.set(executor := Executor()), False
    try:
        yield executor
    except SystemExit:
        is_exiting = True
        raise
    finally:
        _current.reset(token)
        executor.is_cancelled = True
        executor.shutdown(wait=not is_exiting, cancel_futures=True)


def parallel_map[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, on the calling thread and on any of the executor's that are free, up to one a core.

    The caller never waits for work that has not started, so calls can nest without a deadlock or more threads.
    """
    items = list(items)
    pending, results = enumerate(items), dict[int, Result]()

    def work() -> None:
        try:
            for index, item in pending:
                if executor.is_cancelled:
                    raise CancelledError
                if _is_late.get()():
                    raise OutOfTime
                results[index] = function(item)
                memory.release_mapped_pages()
        finally:
            collections.deque(pending, maxlen=0)  # After an error, the other threads find nothing left.

    if len(items) <= 1 and _current.get() is None:
        return [function(item) for item in items]
    with shared_executor() as executor:
        helpers = [executor.submit(work) for _ in range(min(core_count(), len(items)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(len(items))]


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
