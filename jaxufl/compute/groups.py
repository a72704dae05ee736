"""Sorting work into the groups that can share something."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable


def grouped[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """The items with equal keys, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
