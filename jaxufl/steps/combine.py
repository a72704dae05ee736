"""Steps made of steps."""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.blocks import Rows, flat
from jaxufl.compute.cost import Cost
from jaxufl.models.base import Model
from jaxufl.steps.base import NO_LABELS, Inputs, Labels, Learning, Step
from jaxufl.steps.learn import as_step
from jaxufl.steps.program import apply_in_turn, cost_in_turn


class Chain(Step):
    """Each step takes the output of the one before it. A bare model stands for `Learn(model)`.

    The engine fits a chain link by link, so chains that begin alike share their beginning.
    """

    steps: tuple[Step, ...]

    def __init__(self, *parts: Step | Model, steps: Sequence[Step] = ()) -> None:
        object.__setattr__(self, "steps", (*map(as_step, parts), *steps))

    def apply(self, x: jax.Array) -> jax.Array:
        return apply_in_turn(self.steps, x)

    def transform(self, x: Rows) -> Rows:
        return functools.reduce(lambda x, step: step.transform(x), self.steps, x)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        return cost_in_turn(self.steps, shape, labels)

    @property
    def last_learner(self) -> Learning | None:
        return self.steps[-1].last_learner


def links(step: Step) -> tuple[list[Step], jax.tree_util.PyTreeDef]:
    """The steps of a chain in order, those of chains within it included, and the structure that rejoins them."""
    return jax.tree.flatten(step, is_leaf=lambda node: isinstance(node, Step) and not isinstance(node, Chain))


class Concat(Step):
    """Gives each step the same input, and puts their features side by side. Every open K in it is the sweep's."""

    steps: tuple[Step, ...]

    def __init__(self, *parts: Step | Model, steps: Sequence[Step] = ()) -> None:
        object.__setattr__(self, "steps", (*map(as_step, parts), *steps))

    @property
    def sibling_key(self) -> Hashable:
        return Concat, self.reads_labels

    @classmethod
    def fit_siblings(cls, steps: Sequence[Self], inputs: Inputs) -> list[Self]:
        fitted = iter(inputs.fit([part for step in steps for part in step.steps]))
        return [cls(*(next(fitted) for _ in step.steps)) for step in steps]

    def apply(self, x: jax.Array) -> jax.Array:
        return jnp.concatenate([step.apply(x).reshape(len(x), -1) for step in self.steps], axis=1)

    def transform(self, x: Rows) -> np.ndarray:
        parts = [flat(step.transform(x)[:])[:] for step in self.steps]
        return np.concatenate(parts, axis=1, out=memory.empty((len(x), sum(part.shape[1] for part in parts))))

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        costs = [step.cost(shape, labels) for step in self.steps]
        return functools.reduce(Cost.then, costs)._replace(output=(sum(math.prod(cost.output) for cost in costs),))


class Mirror(Step):
    """Adds a step's features of an image to those of its mirror image, so that a flip changes nothing.

    Attributes:
        inner: the step, which is fitted on the images as they are.
    """

    inner: Step

    @property
    def sibling_key(self) -> Hashable:
        return Mirror, self.reads_labels

    @classmethod
    def fit_siblings(cls, steps: Sequence[Self], inputs: Inputs) -> list[Self]:
        return [cls(inner) for inner in inputs.fit([step.inner for step in steps])]

    def apply(self, x: jax.Array) -> jax.Array:
        return jax.lax.map(self.inner.apply, jnp.stack([x, x[..., ::-1, :]])).sum(0)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        cost = self.inner.cost(shape, labels)
        return cost._replace(row_flops=2 * cost.row_flops)

    @property
    def last_learner(self) -> Learning | None:
        return self.inner.last_learner
