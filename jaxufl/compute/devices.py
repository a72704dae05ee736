"""This process's devices. Work is split over them without collectives, so any thread may use any of them."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxufl.compute import memory

SPLIT, WHOLE = PartitionSpec("split"), PartitionSpec()

_chosen: contextvars.ContextVar[tuple[Any, ...]] = contextvars.ContextVar("devices", default=())


def current() -> tuple[Any, ...]:
    """The devices that `using` chose, or else all that are local."""
    return _chosen.get() or tuple(jax.local_devices())


@contextlib.contextmanager
def using(devices: Sequence[Any]) -> Iterator[None]:
    token = _chosen.set(tuple(devices))
    try:
        yield
    finally:
        _chosen.reset(token)


def dealt(n_hands: int) -> list[tuple[Any, ...]]:
    """The current devices in `n_hands` even groups, or in as many as there are devices."""
    return [tuple(hand) for hand in np.array_split(np.array(current()), min(n_hands, len(current())))]


def mesh(n_devices: int, first: int = 0) -> Mesh | None:
    """A line of `n_devices` current devices from the `first` on, or None in a process with only one."""
    if jax.local_device_count() == 1:
        return None
    return Mesh(np.roll(np.array(current()), -first)[:n_devices], ("split",), axis_types=(AxisType.Auto,))


def sharded(function: Callable[..., Any], over: Mesh | None, *specs: Any) -> Callable[..., Any]:
    """`function` run on each device, on its part of the leading axis of the `SPLIT` arguments."""
    if over is None:
        return function
    return jax.shard_map(function, mesh=over, in_specs=specs, out_specs=SPLIT, check_vma=False)


def replicated(tree: Any, over: Mesh | None) -> Any:
    return jax.device_put(tree, None if over is None else NamedSharding(over, WHOLE))


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def working_floats() -> int:
    """How many floats a step should hold at once: what a CPU caches, or what fills an accelerator."""
    return 1 << 20 if on_cpu() else 1 << 27


def capacity_bytes() -> int:
    """The memory of one device. It is the whole and not what is free now, so that a run can be repeated."""
    return (current()[0].memory_stats() or {}).get("bytes_limit") or memory.limit()
