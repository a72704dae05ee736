"""Many fits in few programs: those that share a width and their static settings are vmapped together."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np

from jaxufl.compute.chunks import Rows, working_floats
from jaxufl.compute.threads import thread_map
from jaxufl.compute.widths import padded_width, unit_mask
from jaxufl.models.base import Fit, Model, Params

Job = tuple[Model, int]


@jax.jit
def fit_batch(models: Model, key: jax.Array, data: Any, masks: jax.Array) -> Fit:
    """Fits models stacked along a first axis. They share the key, so noise is drawn once."""
    return jax.vmap(lambda model, mask: model.fit(key, data, mask))(models, masks)


@jax.jit
def refine_batch(
    models: Model, key: jax.Array, params: Params, x: jax.Array, targets: jax.Array, masks: jax.Array
) -> Fit:
    return jax.vmap(lambda model, start, mask: model.refine(key, start, x, targets, mask))(
        models, params, masks
    )


def fit_many(key: jax.Array, jobs: Sequence[Job], x: Rows, targets: np.ndarray | None = None) -> list[Fit]:
    """Fits each (model, K) to `x`, preparing the data once for all that can share it."""
    fits: dict[int, Fit] = {}
    for sharers in _groups(range(len(jobs)), lambda index: _preparation(jobs[index][0])):
        data = jobs[sharers[0]][0].prepare(key, x, targets)
        fits |= _run_in_batches(
            lambda models, masks, _, data=data: fit_batch(models, key, data, masks), jobs, sharers, x
        )
    return [fits[index] for index in range(len(jobs))]


def refine_many(
    key: jax.Array, jobs: Sequence[Job], starts: Sequence[Params], x: Rows, targets: np.ndarray
) -> list[Fit]:
    """Refines each (model, K) with labels, from its parameters in `starts`."""
    rows = jax.device_put(x[:])

    def refine(models: Model, masks: np.ndarray, batch: list[int]) -> Fit:
        return refine_batch(models, key, _stack([starts[index] for index in batch]), rows, targets, masks)

    fits = _run_in_batches(refine, jobs, range(len(jobs)), x)
    return [fits[index] for index in range(len(jobs))]


def _run_in_batches(
    program: Callable[..., Fit], jobs: Sequence[Job], indices: Sequence[int], x: Rows
) -> dict[int, Fit]:
    def run(batch: list[int]) -> dict[int, Fit]:
        masks = np.stack([unit_mask(jobs[index][1]) for index in batch])
        fits = jax.device_get(program(_stack([jobs[index][0] for index in batch]), masks, batch))
        return {index: jax.tree.map(lambda leaf, row=row: leaf[row], fits) for row, index in enumerate(batch)}

    batches = []
    for bucket in _groups(indices, lambda i: (jax.tree.structure(jobs[i][0]), padded_width(jobs[i][1]))):
        model, k = jobs[bucket[0]]
        size = max(1, int(64 * working_floats() / model.encode_flops(x.shape[1:], padded_width(k))))
        batches += [bucket[start : start + size] for start in range(0, len(bucket), size)]
    return {index: fit for fits in thread_map(run, batches) for index, fit in fits.items()}


def _preparation(model: Model) -> Hashable:
    return model if model.prepares_with_rates else jax.tree.structure(model)


def _groups(indices: Sequence[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for index in indices:
        groups[key(index)].append(index)
    return list(groups.values())


def _stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves, dtype=np.float32), *trees)
