"""The cores and memory that this process may use, inside a container or a Slurm job too."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_MEGABYTE = 1 << 20


@functools.cache
def core_count() -> int:
    """The fewest that the affinity, a container's quota or Slurm allows. Slurm does not always enforce its number."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_group_numbers("cpu.max", "")]
    version_1 = (_group_numbers(f"cpu.cfs_{name}_us", "cpu") for name in ("quota", "period"))
    quotas += [quota + period for quota, period in zip(*version_1, strict=False)]
    granted = [-(-each[0] // each[1]) for each in quotas if len(each) == 2]
    return min(own, *granted, _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or own)


def available_bytes() -> int:
    """Free memory, or what this process has left of its container's or job's limit if that is less."""
    files = [*_group_numbers("memory.max", ""), *_group_numbers("memory.limit_in_bytes", "memory")]
    limits = [number for numbers in files for number in numbers]
    limits += filter(None, [_MEGABYTE * (_slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * core_count())])
    used = psutil.Process().memory_info().rss if limits else 0
    return max(1, min([psutil.virtual_memory().available, *(limit - used for limit in limits)]))


def _slurm(name: str) -> int:
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdigit() else 0


def _group_numbers(name: str, controller: str) -> Iterator[list[int]]:
    """The positive numbers in this file of the process's control group, and of each group that holds that one.

    `controller` is empty for cgroup 2.
    """
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            for group in (own := Path(path.lstrip("/")), *own.parents):
                if (file := _GROUPS / controller / group / name).exists():
                    yield [int(word) for word in file.read_text().split() if word.isdigit()]
