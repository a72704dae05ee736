"""This process's devices. Work is split over them without collectives, so any thread may use any of them."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxufl.compute import memory

SPLIT, WHOLE = PartitionSpec("split"), PartitionSpec()

_CPU_INFO = Path("/proc/cpuinfo")


class Profile(NamedTuple):
    """How work is best laid out on a kind of device. A jitted function that reads it takes it as a static argument.

    Attributes:
        working_floats: how many floats a step should hold at once: what a CPU caches, or what fills an accelerator.
        has_own_memory: whether arrays must be copied to it.
        row_by_row: whether a row's windows are best encoded alone, so that their codes stay in the cache.
        batches_factorisations: whether vmapping them is safe. Two batched LAPACK calls at once can deadlock a CPU.
        scatters: whether to sum into bins by scattering. On a GPU that is slow, and its order is not fixed.
        rounds: whether large products may take bfloat16 inputs. Without units for that, a CPU is slower with them.
        halves: whether very wide features may be held in bfloat16 even so, to save memory.
    """

    working_floats: int
    has_own_memory: bool
    row_by_row: bool
    batches_factorisations: bool
    scatters: bool
    rounds: bool
    halves: bool = True


CPU = Profile(1 << 20, False, row_by_row=True, batches_factorisations=False, scatters=True, rounds=False)
ACCELERATOR = Profile(1 << 27, True, row_by_row=False, batches_factorisations=True, scatters=False, rounds=True)

_profile: contextvars.ContextVar[Profile | None] = contextvars.ContextVar("profile", default=None)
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


def profile() -> Profile:
    """The profile that `using_profile` chose, or else the default backend's."""
    return _profile.get() or _default_profile()


@functools.cache
def _default_profile() -> Profile:
    if jax.default_backend() == "cpu":
        return CPU._replace(rounds=_CPU_INFO.exists() and "avx512_bf16" in _CPU_INFO.read_text())
    # Older cards, such as Colab's T4, have no bfloat16 units.
    generation = str(getattr(jax.local_devices()[0], "compute_capability", "")).partition(".")[0]
    return ACCELERATOR._replace(rounds=generation not in ("5", "6", "7"))


@contextlib.contextmanager
def using_profile(chosen: Profile) -> Iterator[None]:
    """Lays work out as for another device. With `ACCELERATOR`, a CPU runs the branches that a GPU would take."""
    token = _profile.set(chosen)
    try:
        yield
    finally:
        _profile.reset(token)


def capacity_bytes() -> int:
    """The memory of one device. It is the whole and not what is free now, so that a run can be repeated."""
    return (current()[0].memory_stats() or {}).get("bytes_limit") or memory.limit()
