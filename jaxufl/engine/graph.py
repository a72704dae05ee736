"""Fitting steps under one rule for sharing.

A node's key is its step, its parent's key and the rows that it may read; a graph has one seed. Equal keys are fitted
once, and siblings are fitted together. A step that reads labels is keyed by its fold, so nothing can leak.
"""

import dataclasses
import math
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxufl.compute.blocks import Rows, flat, subset, take
from jaxufl.compute.groups import grouped
from jaxufl.compute.widths import first_units
from jaxufl.models.failures import Diverged
from jaxufl.steps import Step
from jaxufl.steps.combine import links
from jaxufl.steps.frozen import caching_features
from jaxufl.steps.program import Deferred

# Scaled rows of up to this many values are held, and not scaled again for each step that reads them.
_HELD_VALUES = 1 << 26
_MATRIX_VALUES = 1 << 24


class Fold(NamedTuple):
    """The positions among the labelled rows whose labels may be read, and those labels `as_targets`."""

    name: Hashable
    rows: np.ndarray
    targets: np.ndarray


class Node:
    """The output of a fitted step. It holds its features for as long as anything holds it.

    Attributes:
        seconds: its step's share of the time that fitting took.
    """

    def __init__(self, key: Hashable, parent: "Node | None", step: Step, seconds: float = 0.0) -> None:
        self.key, self.parent, self.step, self.seconds = key, parent, step, seconds
        self.wider: Node | None = None  # A sibling whose first units are this one's features.
        self.sample: Hashable = parent and parent.sample
        self._parts: dict[str, Rows] = {}
        self._mutex = threading.Lock()

    @classmethod
    def root(cls, key: Hashable, parts: Mapping[str, Rows], sample: Hashable = None) -> "Node":
        """The input itself. "learn" is what steps are fitted on; other parts have any names.

        Roots with one key share their fits. They differ in `sample` if their other parts differ.
        """
        node = cls(key, None, Step())
        node.sample = sample
        node._parts.update(parts)
        return node

    def path(self) -> list["Node"]:
        return [] if self.parent is None else [*self.parent.path(), self]

    def training_rows(self) -> Rows:
        """They are read once or twice, so they are computed as they are read."""
        return self._parts["learn"] if self.parent is None else self.step.transform(self.parent.training_rows())

    def features(self, part: str) -> Rows:
        with self._mutex:
            if part not in self._parts:
                self._parts[part] = self._computed(part)
            return self._parts[part]

    def vectors(self, part: str, may_be_matrix: bool) -> Any:
        """The part's features, each row's as a vector. A `Matrix` is not kept, since only a probe can read one."""
        if may_be_matrix and self.parent is not None and self.wider is None and part not in self._parts:
            x = self.step.transform(self.parent.features(part))
            if isinstance(x, Deferred) and len(x.cost.output) == 1 and is_matrix(len(x) * x.cost.output[0]):
                return x.as_matrix()
            self._parts.setdefault(part, _held(x))
        return flat(self.features(part)[:])[:]

    def _computed(self, part: str) -> Rows:
        assert self.parent is not None
        if self.wider is not None:
            return first_units(self.wider.features(part)[:], _k(self.step), _k(self.wider.step))
        return _held(self.step.transform(self.parent.features(part)))


def is_matrix(n_values: int) -> bool:
    """Whether features of this size are a `Matrix`, for a probe that takes one."""
    return n_values > _MATRIX_VALUES


def _held(x: Rows) -> Rows:
    """A map stays deferred, so that it and the next layer become one program."""
    is_held = len(x.cost.output) == 1 if isinstance(x, Deferred) else math.prod(x.shape) <= _HELD_VALUES
    return x[:] if is_held else x


class Graph:
    """Every step that has been fitted under one seed. Any thread may use it."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._fitted: dict[Hashable, tuple[Step, float]] = {}
        self._nodes: weakref.WeakValueDictionary[Hashable, Node] = weakref.WeakValueDictionary()
        self._mutexes: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def fit(self, steps: Sequence[Step], root: Node, fold: Fold | None = None) -> list[tuple[Step, Node]]:
        """Each step, fitted, and the node of its output. Chains are followed link by link."""
        chains, nodes = [links(step) for step in steps], [root] * len(steps)
        for depth in range(max(len(chain) for chain, _ in chains)):
            longer = {index: chain[depth] for index, (chain, _) in enumerate(chains) if depth < len(chain)}
            for group in grouped(longer.items(), lambda item: (nodes[item[0]].key, item[1].sibling_key)):
                indices, siblings = zip(*group, strict=True)
                for index, child in zip(indices, self._children(nodes[indices[0]], siblings, fold), strict=True):
                    nodes[index] = child
        return [
            (structure.unflatten([each.step for each in node.path()[len(root.path()) :]]), node)
            for (_, structure), node in zip(chains, nodes, strict=True)
        ]

    def adopt(self, step: Step, fitted: Step, root: Node) -> None:
        """Takes the links of `fitted` as those of `step`, up to the first that reads labels."""
        key = root.key
        for link, done in zip(links(step)[0], links(fitted)[0], strict=True):
            if link.reads_labels:
                return
            self._fitted.setdefault(key := (link, key, None), (done, 0.0))

    def _children(self, parent: Node, siblings: Sequence[Step], fold: Fold | None) -> list[Node]:
        keys = [(step, parent.key, fold.name if fold and step.reads_labels else None) for step in siblings]
        with self._mutexes[parent.key, siblings[0].sibling_key]:
            if missing := [key for key in dict.fromkeys(keys) if key not in self._fitted]:
                inputs, began = _Inputs(self, parent, fold), time.perf_counter()
                fitted = type(siblings[0]).fit_siblings([step for step, *_ in missing], inputs)
                share = (time.perf_counter() - began + inputs.seconds_saved) / len(missing)
                self._fitted |= {key: (step, share) for key, step in zip(missing, fitted, strict=True)}
            children = [
                self._nodes.setdefault((key, parent.sample), Node(key, parent, *self._fitted[key])) for key in keys
            ]
        if any(learner.has_diverged for child in children for learner in child.step.learners):
            raise Diverged("Training diverged: lower learning_rate, or let scaling='auto' scale the input.")
        _share_nested_features(siblings, children)
        return children


@dataclasses.dataclass
class _Inputs:
    """A node, as the steps that follow it see it."""

    graph: Graph
    node: Node
    fold: Fold | None
    seconds_saved: float = 0.0  # By finding inner steps fitted already. It still counts as a step's own time.

    @property
    def seed(self) -> int:
        return self.graph.seed

    @property
    def x(self) -> Rows:
        return self.node.training_rows()

    @property
    def labeled(self) -> tuple[Rows, np.ndarray]:
        if self.fold is None:
            raise ValueError("This step needs labels, and there are none.")
        x = self.node.features("labeled")
        return (take if isinstance(x, np.ndarray) else subset)(x, self.fold.rows), self.fold.targets  # type: ignore[arg-type]

    def fit(self, steps: Sequence[Step], on: tuple[Hashable, Rows] | None = None) -> list[Step]:
        root = self.node if on is None else Node.root((on[0], self.node.key), {"learn": on[1]})
        began = time.perf_counter()
        fitted, nodes = zip(*self.graph.fit(steps, root, self.fold), strict=True)
        inner = {each for node in nodes for each in node.path()[len(root.path()) :]}
        self.seconds_saved += sum(each.seconds for each in inner) - (time.perf_counter() - began)
        return list(fitted)


def fit_alone(
    steps: Sequence[Step], x: np.ndarray, y: np.ndarray | None = None, seed: int = 0
) -> list[tuple[Step, Node]]:
    """Fits steps outside a sweep, as a sweep's first repeat would. Each comes with its node, whose part "learn" is `x`.

    Args:
        steps: the steps, which share whatever work they can.
        x: the rows to learn from.
        y: each row's class, counted from 0, with -1 for none; or its quantity as a float, with NaN for none.
        seed: seeds every step.
    """
    rows = np.zeros(0, int) if y is None else np.flatnonzero(is_labeled(y))
    fold = None if y is None else Fold("all", np.arange(len(rows)), as_targets(y[rows]))
    root = Node.root("input", {"learn": x, "labeled": take(x, rows)})
    with caching_features():
        return Graph(seed).fit(steps, root, fold)


def is_labeled(y: np.ndarray) -> np.ndarray:
    return ~np.isnan(y) if y.dtype.kind == "f" else y >= 0


def as_targets(y: np.ndarray, n_classes: int | None = None) -> np.ndarray:
    """Class codes as one-hot rows, and a quantity as one column."""
    return y[:, None] if y.dtype.kind == "f" else one_hot(y, n_classes)


def one_hot(codes: np.ndarray, n_classes: int | None = None) -> np.ndarray:
    return (codes[:, None] == np.arange(n_classes or codes.max() + 1)).astype(np.float32)


def is_nested(step: Step) -> bool:
    """Whether the step's features at a smaller K are the first units of those at a larger one."""
    learner = step.last_learner
    return learner is not None and learner.is_nested


def _share_nested_features(steps: Sequence[Step], nodes: Sequence[Node]) -> None:
    nested = [(step.with_last_k_open(), node) for step, node in zip(steps, nodes, strict=True) if is_nested(step)]
    for group in grouped(nested, lambda pair: pair[0]):
        widest = max((node for _, node in group), key=lambda node: _k(node.step))
        for _, node in group:
            if _k(node.step) < _k(widest.step):
                node.wider = widest


def _k(step: Any) -> int:
    return step.last_learner.k
