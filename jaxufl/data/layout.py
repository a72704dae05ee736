"""The role of each column of a table."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any


def made_up_name(position: int) -> str:
    """The name of a column that has none of its own."""
    return f"column{position + 1}"


def is_made_up(name: str) -> bool:
    return bool(re.fullmatch("column[0-9]+", name))


@dataclass(frozen=True)
class Column:
    """A feature: one number, or one indicator for each of its categories."""

    name: str
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """Which columns are features, and which say something else about a row.

    Attributes:
        header: Every column of the training table, by which a table without names is matched.
        has_names: False if the names in `header` were made up for a table without any.
    """

    header: tuple[str, ...]
    has_names: bool
    features: tuple[Column, ...]
    label: str | None = None
    group: str | None = None
    id: str | None = None

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """A name for each number in an encoded row."""
        return tuple(
            name
            for column in self.features
            for name in [f"{column.name}={category}" for category in column.categories] or [column.name]
        )

    @property
    def categorical(self) -> list[str]:
        return [column.name for column in self.features if column.categories]

    @property
    def source_names(self) -> tuple[str, ...]:
        """The column behind each number in an encoded row."""
        return tuple(column.name for column in self.features for _ in column.categories or [None])

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Layout:
        features = tuple(Column(column["name"], tuple(column["categories"])) for column in fields["features"])
        roles = (fields[role] for role in ("label", "group", "id"))
        return cls(tuple(fields["header"]), fields["has_names"], features, *roles)
