"""Host threads. XLA, BLAS and libsvm all release the GIL, so threads keep every core busy."""

import contextvars
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool(ThreadPoolExecutor):
    """Threads that inherit the submitter's context, and with it its choice of devices."""

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return super().submit(contextvars.copy_context().run, function, *args, **kwargs)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on one thread a core. An error or Ctrl-C cancels the items that have not started."""
    items = list(items)
    if len(items) <= 1:
        return [function(item) for item in items]
    pool = Pool(min(core_count(), len(items)))
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
