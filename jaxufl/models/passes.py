"""Full passes over the data, repeated for as long as they help: the loop behind Lloyd, EM and OMP."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxufl.compute.blocks import sample_rows
from jaxufl.models.base import Count, Fit, Model, NonNegative, Params, static

# Early passes move the parameters far on coarse evidence, so this many rows a unit are enough for them.
_WARM_UP_ROWS_PER_UNIT = 48


class Iterated(Model):
    """A model improved by whole passes.

    Attributes:
        max_passes: the most passes over all rows.
        tolerance: passes stop once the loss falls by less than this share of itself.
    """

    max_passes: Count = static(50)
    tolerance: NonNegative = 1e-3

    def max_components(self, shape: tuple[int, ...], n_classes: int) -> int:
        return shape[0]

    def size_of_loss(self, loss: jax.Array, n_columns: int) -> jax.Array:
        """What `tolerance` is a share of."""
        return jnp.abs(loss)

    def iterate(
        self,
        step: Callable[[Params, jax.Array], tuple[Params, jax.Array]],
        params: Params,
        x: jax.Array,
        width: int,
    ) -> Fit:
        """Repeats `step(params, x) -> (better params, loss of the given ones)`, on a sample first if x is large.

        Entries of `losses` past the last pass repeat its loss.
        """
        n_sampled = max(8192, _WARM_UP_ROWS_PER_UNIT * width)
        if len(x) >= 2 * n_sampled:
            params = self._converge(step, params, x[sample_rows(len(x), n_sampled)]).params
        return self._converge(step, params, x)

    def _converge(self, step: Callable, params: Params, x: jax.Array) -> Fit:
        def improving(carry: tuple) -> jax.Array:
            count, _, losses = carry
            gain = losses[count - 2] - losses[count - 1]
            least_gain = self.tolerance * self.size_of_loss(losses[count - 1], x.shape[1])
            return (count < self.max_passes) & ((count < 2) | (gain > least_gain))

        def one_pass(carry: tuple) -> tuple:
            count, params, losses = carry
            params, loss = step(params, x)
            return count + 1, params, jnp.where(jnp.arange(self.max_passes) >= count, loss, losses)

        _, params, losses = jax.lax.while_loop(improving, one_pass, (0, params, jnp.zeros(self.max_passes)))
        return Fit(params, losses)
