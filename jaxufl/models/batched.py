"""Many fits in few programs: those that share a width and their static settings are vmapped together."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxufl.compute.chunks import Rows, row_slices, working_floats
from jaxufl.compute.groups import grouped
from jaxufl.compute.threads import thread_map
from jaxufl.compute.widths import padded_width, unit_mask
from jaxufl.models.base import Fit, Model, Params

Job = tuple[Model, int]


@jax.jit
def fit_batch(models: Model, key: jax.Array, data: Any, masks: jax.Array) -> Fit:
    """Fits a model for each mask. A traced setting is one number for all, or an array with one for each.

    The models share the key, so noise is drawn once.
    """
    return _vmap(lambda model, mask: model.fit(key, data, mask), models, masks)


@jax.jit
def refine_batch(
    models: Model, key: jax.Array, params: Params, x: jax.Array, targets: jax.Array, masks: jax.Array
) -> Fit:
    return _vmap(lambda model, start, mask: model.refine(key, start, x, targets, mask), models, params, masks)


def fit_many(key: jax.Array, jobs: Sequence[Job], x: Rows, targets: np.ndarray | None = None) -> list[Fit]:
    """Fits each (model, K) to `x`, preparing the data once for all that can share it."""
    fits: dict[int, Fit] = {}
    for sharers in grouped(range(len(jobs)), lambda index: _preparation(jobs[index][0])):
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
    def run(batch: tuple[Model, list[int]]) -> dict[int, Fit]:
        models, members = batch
        masks = np.stack([unit_mask(jobs[index][1]) for index in members])
        fits = jax.device_get(program(models, masks, members))
        return {index: jax.tree.map(lambda leaf, row=row: leaf[row], fits) for row, index in enumerate(members)}

    buckets = grouped(indices, lambda i: (jax.tree.structure(jobs[i][0]), padded_width(jobs[i][1])))
    # Taking the buckets in turn lets threads compile different programs at once.
    turns = itertools.zip_longest(*(_batches(jobs, bucket, x.shape[1:]) for bucket in buckets))
    results = thread_map(run, [batch for turn in turns for batch in turn if batch])
    return {index: fit for fits in results for index, fit in fits.items()}


def _batches(jobs: Sequence[Job], bucket: list[int], row_shape: tuple[int, ...]) -> Iterator[tuple[Model, list[int]]]:
    """Cuts a bucket into batches whose weights stay in the cache. All are alike, so one program serves them."""
    model, k = jobs[bucket[0]]
    most = max(1, working_floats() / 2 / model.encode_flops(row_shape, padded_width(k)))
    size = max(size for size in range(1, len(bucket) + 1) if len(bucket) % size == 0 and size <= most)
    merged = _merge([jobs[index][0] for index in bucket])
    for part in row_slices(len(bucket), size):
        yield (
            jax.tree.map(lambda values, part=part: values[part] if values.ndim else values, merged),
            bucket[part],
        )


def _preparation(model: Model) -> Hashable:
    return model if model.prepares_with_rates else jax.tree.structure(model)


def _merge(models: Sequence[Model]) -> Model:
    """Stacks only the settings that differ, so that work which depends on the others is done once."""
    return jax.tree.map(lambda *values: np.asarray(values if len(set(values)) > 1 else values[0], np.float32), *models)


def _vmap(function: Callable[..., Fit], models: Model, *batched: Any) -> Fit:
    if len(batched[-1]) > 1:
        axes = jax.tree.map(lambda setting: 0 if setting.ndim else None, models)
        return jax.vmap(function, (axes, *[0] * len(batched)))(models, *batched)
    # Batching nested loops doubles the time to trace them, and a batch of one gains nothing by it.
    alone = jax.tree.map(lambda leaf: leaf[0] if leaf.ndim else leaf, (models, *batched))
    return jax.tree.map(lambda leaf: leaf[None], function(*alone))


def _stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves, dtype=np.float32), *trees)
