"""Full passes over the data, repeated for as long as they help: the loop behind Lloyd, EM and OMP."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxufl.models.base import Fit, Model, Params, static

# Early passes move the parameters far on coarse evidence, so this many rows a unit are enough for them.
_WARM_UP_ROWS_PER_UNIT = 48
# With more rows a unit than this, one pass over them all gains most of what any number would.
_AMPLE_ROWS_PER_UNIT = 256


class Iterated(Model):
    """A model improved by whole passes.

    Attributes:
        max_passes: the most passes over all rows.
        tolerance: passes stop once the loss falls by less than this share of itself.
    """

    max_passes: int = static(50)
    tolerance: float = 1e-3

    def max_components(self, shape: tuple[int, ...], n_classes: int) -> int:
        return shape[0]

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
        stride = len(x) // max(8192, _WARM_UP_ROWS_PER_UNIT * width)
        if stride <= 1:
            return self._converge(step, params, x)
        params = self._converge(step, params, x[::stride]).params
        if len(x) <= _AMPLE_ROWS_PER_UNIT * width:
            return self._converge(step, params, x)
        params, loss = step(params, x)
        return Fit(params, jnp.full(self.max_passes, loss))

    def _converge(self, step: Callable, params: Params, x: jax.Array) -> Fit:
        def improving(carry: tuple) -> jax.Array:
            count, _, losses = carry
            gain = losses[count - 2] - losses[count - 1]
            return (count < self.max_passes) & ((count < 2) | (gain > self.tolerance * jnp.abs(losses[count - 1])))

        def one_pass(carry: tuple) -> tuple:
            count, params, losses = carry
            params, loss = step(params, x)
            return count + 1, params, jnp.where(jnp.arange(self.max_passes) >= count, loss, losses)

        _, params, losses = jax.lax.while_loop(improving, one_pass, (0, params, jnp.zeros(self.max_passes)))
        return Fit(params, losses)
