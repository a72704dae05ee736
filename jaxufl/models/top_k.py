"""The k-sparse code (Makhzani and Frey, 2014), and two ways to keep its units from dying."""

import jax
import jax.numpy as jnp

_MOST_REVIVALS = 500
_OFF = -1e30


def is_among_top(drive: jax.Array, mask: jax.Array, k: int) -> jax.Array:
    """Whether each unit is one of the k most driven real units of its row."""
    rows = jnp.arange(len(drive))[:, None]
    return jnp.zeros(drive.shape, bool).at[rows, _winners(drive, mask, k)[1]].set(True) & (mask[None] > 0)


def is_best_row(drive: jax.Array) -> jax.Array:
    """Marks each unit's most driven row. A unit that is trained on that row goes on learning though it never wins."""
    return drive >= drive.max(0, keepdims=True)


def reviving_bias(drive: jax.Array, mask: jax.Array, k: int) -> jax.Array:
    """What to add to the drives so that every unit wins in some row, as far as the rows allow.

    A unit that is raised can displace another, so this is repeated, as in an auction.
    """
    # Each unit has a margin of its own, or two would end in a tie.
    margin = 0.02 * jnp.sqrt(drive.var(0) @ mask / mask.sum()) * (1.5 + jnp.cos(jnp.arange(len(mask))) / 2)

    def revive(carry: tuple) -> tuple:
        count, extra, _ = carry
        raised = drive + extra[None]
        shortfall = (_winners(raised, mask, k)[0][:, -1:] - raised).min(0) * mask
        return count + 1, extra + jnp.where(shortfall > 0, shortfall + margin, 0), (shortfall > 0).any()

    start = 0, jnp.zeros_like(mask), True
    return jax.lax.while_loop(lambda carry: carry[2] & (carry[0] < _MOST_REVIVALS), revive, start)[1]


def _winners(drive: jax.Array, mask: jax.Array, k: int) -> tuple[jax.Array, jax.Array]:
    """Their drives and their numbers."""
    real = jnp.where(mask[None] > 0, jax.lax.stop_gradient(drive), _OFF)
    return jax.lax.top_k(real, min(k, len(mask)))
