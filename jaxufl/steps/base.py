"""What every step is: frozen, equal by value, and fitted into a new value."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import jax
import numpy as np
from flax import struct

from jaxufl.compute.blocks import Rows
from jaxufl.compute.cost import Cost
from jaxufl.steps.program import deferred


class Labels(NamedTuple):
    """The sizes that the cost of a step that reads labels depends on. `n_fits` counts the folds and the last fit."""

    n_rows: int = 0
    n_classes: int = 0
    n_fits: int = 1


NO_LABELS = Labels()


class Inputs(Protocol):
    """What the engine gives a step to be fitted on."""

    @property
    def seed(self) -> int: ...

    @property
    def x(self) -> Rows:
        """All training rows, as the steps before this one give them."""

    @property
    def labeled(self) -> tuple[Rows, np.ndarray]:
        """The rows whose labels this fold may read, and those labels: one-hot, or a quantity in one column."""

    def fit(self, steps: Sequence["Step"], on: tuple[Hashable, Rows] | None = None) -> list["Step"]:
        """Fits inner steps to these inputs or, if `on` is given, to other rows made from them, under a name."""


class Step(struct.PyTreeNode):
    """One stage on the way from rows to features.

    A step declares its settings as fields, and what it learns as fields that start as None. It defines `fit` if it
    learns anything, and either `apply`, which JAX traces, or `transform`, which runs on the host.
    """

    def fit(self, inputs: Inputs) -> Self:
        """A copy that has learned from `inputs`."""
        return self

    def apply(self, x: jax.Array) -> jax.Array:
        """The features of a batch, inside a program."""
        raise ValueError(f"{type(self).__name__} runs on the host, so it cannot be inside OnWindows or Mirror.")

    def transform(self, x: Rows) -> Rows:
        """The features of any number of rows. They are computed when they are indexed, as in `transform(x)[:]`."""
        return deferred(self, x)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        """What the step takes on data of this shape. Raises `ValueError` if it cannot run on such data."""
        return Cost(shape[1:])

    @property
    def sibling_key(self) -> Hashable:
        """Equal for the steps that `fit_siblings` takes at once."""
        return self

    @classmethod
    def fit_siblings(cls, steps: Sequence[Any], inputs: Inputs) -> Sequence["Step"]:
        """Fits steps with one `sibling_key`. A step overrides this where they can share work."""
        return [step.fit(inputs) for step in steps]

    @property
    def last_learner(self) -> "Learning | None":
        """The learner whose units are this step's output columns, in one or more runs, if there is one."""
        return None

    @property
    def learners(self) -> list["Learning"]:
        """The steps with a K inside this one, in order."""
        return [leaf for leaf in jax.tree.leaves(self, is_leaf=_is_learning) if _is_learning(leaf)]

    @property
    def reads_labels(self) -> bool:
        return any(learner.reads_labels for learner in self.learners)

    @property
    def needs_classes(self) -> bool:
        """Whether it reads labels, and a quantity will not do."""
        return any(learner.needs_classes for learner in self.learners)

    def map_learners(self, change: Callable[[Any], "Step"]) -> Self:
        """This step with each of its `learners` changed."""
        return jax.tree.map(lambda leaf: change(leaf) if _is_learning(leaf) else leaf, self, is_leaf=_is_learning)

    def with_k(self, k: int) -> Self:
        """This step with `k` wherever K was left open."""
        return self.map_learners(lambda learner: learner if learner.k else learner.replace(k=k))

    def with_last_k_open(self) -> Self:
        """This step without the K of its `last_learner`. Once fitted, it then gives the padded units too."""
        last: Any = self.last_learner
        return self.map_learners(lambda learner: last.replace(k=None) if learner is last else learner)


class Learning(Step):
    """A step with a number of features, K. None leaves it open: a sweep fills it in, and a lone fit takes a default."""

    k: int | None = struct.field(pytree_node=False, default=None, kw_only=True)

    @property
    def reads_labels(self) -> bool:
        return False

    @property
    def needs_classes(self) -> bool:
        return False

    @property
    def is_nested(self) -> bool:
        """Whether the features at a smaller K are the first units of those at a larger one."""
        return False

    @property
    def has_diverged(self) -> bool:
        return False

    def before_labels(self) -> Self:
        """The part of this step that needs no labels, where labels only refine it."""
        return self


def _is_learning(node: Any) -> bool:
    return isinstance(node, Learning)
