"""How much memory a job may count on."""

from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    """Free memory, or what this process has left of its container's limit if that is less."""
    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return min(free, int(limit) - psutil.Process().memory_info().rss) if limit.isdigit() else free
