"""Many fits in few programs: those that share a width and their static settings are vmapped together."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from jaxufl.compute import devices
from jaxufl.compute.blocks import Rows, row_slices
from jaxufl.compute.devices import SPLIT, WHOLE, Profile
from jaxufl.compute.executor import parallel_map
from jaxufl.compute.groups import grouped
from jaxufl.compute.precision import rounding
from jaxufl.compute.widths import padded_width, unit_mask
from jaxufl.models.base import Fit, Model, Params, Refinable
from jaxufl.models.failures import may_refuse

Job = tuple[Model, int]


class _Batch(NamedTuple):
    models: Model
    members: list[int]
    mesh: Mesh | None


@functools.partial(jax.jit, static_argnames=("mesh", "profile"))
def fit_batch(models: Model, key: jax.Array, data: Any, masks: jax.Array, mesh: Mesh | None, profile: Profile) -> Fit:
    """Fits a model for each mask. A traced setting is one number for all, or an array with one for each.

    The models share the key, so noise is drawn once. Each device of `mesh` fits its part of them. `profile`
    must be the current one: the models read that, and as an argument it keeps each profile's program apart.
    """
    return _spread(lambda model, key, data, mask: model.fit(key, data, mask), mesh, models, (key, data), (masks,))


@functools.partial(jax.jit, static_argnames=("mesh", "profile"))
def refine_batch(
    models: Model,
    key: jax.Array,
    params: Params,
    x: jax.Array,
    targets: jax.Array,
    masks: jax.Array,
    mesh: Mesh | None,
    profile: Profile,
) -> Fit:
    def refine(
        model: Refinable, key: jax.Array, x: jax.Array, targets: jax.Array, start: Params, mask: jax.Array
    ) -> Fit:
        return model.refine(key, start, x, targets, mask)

    return _spread(refine, mesh, models, (key, x, targets), (params, masks))


def fit_many(key: jax.Array, jobs: Sequence[Job], x: Rows, targets: np.ndarray | None = None) -> list[Fit]:
    """Fits each (model, K) to `x`, preparing the data once for all that can share it."""
    fits: dict[int, Fit] = {}
    for sharers in grouped(range(len(jobs)), lambda index: _preparation(jobs[index][0])):
        with jax.default_device(devices.current()[0]), may_refuse():
            data = jobs[sharers[0]][0].prepare(key, x, targets)
        fits |= _run_in_batches(
            lambda batch, masks, data=data: fit_batch(
                batch.models, key, data, masks, mesh=batch.mesh, profile=devices.profile()
            ),
            jobs,
            sharers,
            x,
        )
    return [fits[index] for index in range(len(jobs))]


def refine_many(
    key: jax.Array, jobs: Sequence[Job], starts: Sequence[Params], x: Rows, targets: np.ndarray
) -> list[Fit]:
    """Refines each (model, K) with labels, from its parameters in `starts`."""
    with jax.default_device(devices.current()[0]):
        rows = jax.device_put(x[:])

    def refine(batch: _Batch, masks: np.ndarray) -> Fit:
        params = _stack([starts[index] for index in batch.members])
        return refine_batch(batch.models, key, params, rows, targets, masks, mesh=batch.mesh, profile=devices.profile())

    fits = _run_in_batches(refine, jobs, range(len(jobs)), x)
    return [fits[index] for index in range(len(jobs))]


def _run_in_batches(
    program: Callable[..., Fit], jobs: Sequence[Job], indices: Sequence[int], x: Rows
) -> dict[int, Fit]:
    def run(batch: _Batch) -> dict[int, Fit]:
        fits = jax.device_get(program(batch, np.stack([unit_mask(jobs[index][1]) for index in batch.members])))
        return {index: jax.tree.map(lambda leaf, row=row: leaf[row], fits) for row, index in enumerate(batch.members)}

    buckets = grouped(indices, lambda i: (jax.tree.structure(jobs[i][0]), padded_width(jobs[i][1])))
    # Each bucket starts at the device after the last one's, so that small buckets run side by side.
    firsts = itertools.accumulate(map(len, buckets), initial=0)
    batches = [_batches(jobs, bucket, x.shape[1:], first) for bucket, first in zip(buckets, firsts, strict=False)]
    # Taking the buckets in turn lets threads compile different programs at once.
    results = parallel_map(run, [batch for turn in itertools.zip_longest(*batches) for batch in turn if batch])
    return {index: fit for fits in results for index, fit in fits.items()}


def _batches(jobs: Sequence[Job], bucket: list[int], row_shape: tuple[int, ...], first_device: int) -> Iterator[_Batch]:
    """Cuts a bucket into batches whose weights suit a device. All are alike, so one program serves them."""
    model, k = jobs[bucket[0]]
    n_devices = min(len(devices.current()), len(bucket))
    bucket = bucket + bucket[-1:] * (-len(bucket) % n_devices)
    share = len(bucket) // n_devices
    most = devices.profile().working_floats / 2 / model.cost((1, *row_shape), padded_width(k)).row_flops
    size = n_devices * max(size for size in range(1, share + 1) if share % size == 0 and size <= max(1, most))
    merged = _merge([jobs[index][0] for index in bucket])
    for part in row_slices(len(bucket), size):
        models = jax.tree.map(lambda values, part=part: values[part] if values.ndim else values, merged)
        yield _Batch(models, bucket[part], devices.mesh(n_devices, first_device))


def _preparation(model: Model) -> Hashable:
    return model if model.prepares_with_rates else jax.tree.structure(model)


def _merge(models: Sequence[Model]) -> Model:
    """Stacks only the settings that differ, so that work which depends on the others is done once."""
    return jax.tree.map(lambda *values: np.asarray(values if len(set(values)) > 1 else values[0], np.float32), *models)


def _spread(function: Callable[..., Fit], mesh: Mesh | None, models: Model, shared: tuple, batched: tuple) -> Fit:
    """`function(model, *shared, *batched)` for each model, sharded over the devices and vmapped on each."""

    def on_device(models: Model, shared: tuple, batched: tuple) -> Fit:
        return _vmap(lambda model, *own: function(model, *shared, *own), models, *batched)

    settings = jax.tree.map(lambda setting: SPLIT if setting.ndim else WHOLE, models)
    # The fits on a device share its working space, or 64 of them would each fill it.
    profile, n_fits = devices.profile(), len(batched[-1]) // (mesh.size if mesh else 1)
    shared_out = profile._replace(working_floats=max(devices.CPU.working_floats, profile.working_floats // n_fits))
    with devices.using_profile(shared_out), rounding(models.trains_rounded):
        return devices.sharded(on_device, mesh, settings, WHOLE, SPLIT)(models, shared, batched)


def _vmap(function: Callable[..., Fit], models: Model, *batched: Any) -> Fit:
    arguments = (models, *batched)

    def member(index: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf[index] if leaf.ndim else leaf, arguments)

    if len(batched[-1]) == 1:  # Batching nested loops doubles the time to trace them, and one fit gains nothing by it.
        return jax.tree.map(lambda leaf: leaf[None], function(*member(0)))
    if models.factorises and not devices.profile().batches_factorisations:
        return jax.lax.map(lambda index: function(*member(index)), np.arange(len(batched[-1])))
    return jax.vmap(function, jax.tree.map(lambda leaf: 0 if leaf.ndim else None, arguments))(*arguments)


def _stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves, dtype=np.float32), *trees)
