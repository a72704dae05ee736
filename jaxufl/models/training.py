"""The one minibatch trainer, and the settings of every model that uses it."""

import inspect
import math
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import optax

from jaxufl.compute import noise
from jaxufl.compute.cost import Cost
from jaxufl.models.base import Count, Fit, Model, NonNegative, Params, check_below_one, static

type Optimizer = str | Callable[..., optax.GradientTransformation] | optax.GradientTransformation
# (params, state, key, batch) -> (loss, state). The state is whatever a loss carries between steps.
Loss = Callable[[Params, Any, jax.Array, Any], tuple[jax.Array, Any]]

_DIVERGED = 20
_AUTO_STEPS = 1500
_AUTO_EPOCHS = range(4, 150)


def default_rate(n_features: int) -> float:
    """Adam moves every weight by about the rate, so a unit's input moves by the rate times its number of weights."""
    return min(0.01, 3 / n_features)


def train(
    key: jax.Array,
    loss: Loss,
    params: Params,
    state: Any,
    data: Any,
    optimizer: optax.GradientTransformation,
    epochs: int,
    batch_size: int,
) -> Fit:
    """Minimises `loss` over shuffled batches of `data`, a pytree of arrays with equally many rows.

    An epoch's last batch is filled with rows from its first, so every row trains and none is padding.
    """
    data = jax.tree.map(jnp.asarray, data)
    n_rows = len(jax.tree.leaves(data)[0])
    batch_size = min(batch_size, n_rows)
    n_batches = math.ceil(n_rows / batch_size)

    def step(carry: tuple, inputs: tuple[jax.Array, jax.Array]) -> tuple[tuple, jax.Array]:
        params, state, optimizer_state = carry
        key, rows = inputs
        batch = jax.tree.map(lambda array: array.at[rows].get(mode="promise_in_bounds"), data)
        (value, state), gradient = jax.value_and_grad(loss, has_aux=True)(params, state, key, batch)
        updates, optimizer_state = optax.with_extra_args_support(optimizer).update(
            gradient,
            optimizer_state,
            params,
            value=value,  # These three are for line searches.
            grad=gradient,
            value_fn=lambda params: loss(params, carry[1], key, batch)[0],
        )
        return (optax.apply_updates(params, updates), state, optimizer_state), value

    def epoch(carry: tuple, key: jax.Array) -> tuple[tuple, jax.Array]:
        keys = noise.split(key, n_batches + 1)
        order = jnp.resize(noise.permutation(keys[0], n_rows), (n_batches, batch_size))
        carry, values = jax.lax.scan(step, carry, (keys[1:], order))
        return carry, jnp.stack([values[0], values.mean()])

    start: tuple = (params, state, optimizer.init(params))
    carry, history = jax.lax.scan(epoch, start, noise.split(key, epochs))
    opening, losses = history[0, 0], history[:, 1]
    # Saturating units can keep a diverged run finite, so it is also judged against where it began.
    return Fit(carry[0], jnp.where(losses[-1] > _DIVERGED * (jnp.abs(opening) + 1), jnp.nan, losses))


class Trained(Model):
    """A model learned by minibatch gradient descent.

    Attributes:
        optimizer: the name of an Optax optimizer, a function from a learning rate to one, or a finished
            one, which then ignores the rate and the schedule.
        learning_rate: the rate at the start; by default 0.01, and less for rows of over 300 columns.
        schedule: "cosine" lowers the rate to zero over the run.
        momentum: for optimizers that have an argument of this name.
        epochs: by default enough for 1,500 steps, but from 4 to 150.
        batch_size: rows a step.
    """

    optimizer: Optimizer = static("adam")
    learning_rate: NonNegative | None = None
    schedule: Literal["cosine", "constant"] = static("cosine")
    momentum: NonNegative = 0.9
    epochs: Count | None = static(None)
    batch_size: Count = static(128)

    @property
    def trains_rounded(self) -> bool:
        """A batch's own noise is far larger, unless the rows lie far from the origin."""
        return self.scaling != "none"

    def check(self) -> None:
        super().check()
        check_below_one(self, "momentum")
        build = getattr(optax, self.optimizer, None) if isinstance(self.optimizer, str) else None
        named = callable(build) and "learning_rate" in inspect.signature(build).parameters
        if not (named or callable(self.optimizer) or isinstance(self.optimizer, optax.GradientTransformation)):
            raise ValueError(f"optimizer must be an Optax optimizer such as 'adam', not {self.optimizer!r}.")

    def n_epochs(self, n_rows: int) -> int:
        wanted = math.ceil(_AUTO_STEPS / math.ceil(n_rows / self.batch_size))
        return self.epochs or min(max(wanted, _AUTO_EPOCHS.start), _AUTO_EPOCHS.stop)

    def descend(self, key: jax.Array, loss: Loss, params: Params, state: Any, data: Any) -> Fit:
        """`train` with this model's settings."""
        n_rows = len(jax.tree.leaves(data)[0])
        epochs = self.n_epochs(n_rows)
        rate = default_rate(jax.tree.leaves(data)[0].shape[1]) if self.learning_rate is None else self.learning_rate
        optimizer = self._build_optimizer(rate, epochs * math.ceil(n_rows / self.batch_size))
        return train(key, loss, params, state, data, optimizer, epochs, self.batch_size)

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        cost = super().cost(shape, k)
        return cost._replace(fit_flops=10 * self.n_epochs(shape[0]) * shape[0] * cost.row_flops)

    def _build_optimizer(self, rate: float, n_steps: int) -> optax.GradientTransformation:
        if isinstance(self.optimizer, optax.GradientTransformation):
            return self.optimizer
        build = getattr(optax, self.optimizer) if isinstance(self.optimizer, str) else self.optimizer
        schedule = optax.cosine_decay_schedule(rate, n_steps) if self.schedule == "cosine" else rate
        if isinstance(self.optimizer, str) and "momentum" in inspect.signature(build).parameters:
            return build(schedule, momentum=self.momentum)
        return build(schedule)
