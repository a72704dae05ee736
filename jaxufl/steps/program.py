"""Running traced steps: those that follow one another become one program, which reads its rows in chunks."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxufl.compute import devices
from jaxufl.compute.blocks import Rows, subset
from jaxufl.compute.chunks import chunk_size, map_rows, map_rows_on_device
from jaxufl.compute.cost import Cost
from jaxufl.compute.devices import SPLIT, WHOLE, Profile
from jaxufl.compute.matrix import Matrix, may_stay_on_device
from jaxufl.compute.precision import pooled_type, rounding

if TYPE_CHECKING:
    from jaxufl.steps.base import Labels, Step

# Costly rows go in smaller chunks, so that threads share them evenly and little is spent on padding.
_FLOPS_PER_FLOAT = 8192
_ROWS_A_DEVICE = 64  # Fewer are not worth sharing out.


def deferred(step: Step, x: Rows) -> Deferred:
    """`x` after `step`, in the same program as any traced steps that `x` is waiting for."""
    return Deferred((*x.steps, step), x.source) if isinstance(x, Deferred) else Deferred((step,), x)


class Deferred:
    """Rows that go through `steps` when they are indexed."""

    def __init__(self, steps: tuple[Step, ...], source: Rows) -> None:
        self.steps, self.source = steps, source

    def __len__(self) -> int:
        return len(self.source)

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        row = jax.ShapeDtypeStruct((1, *self.source.shape[1:]), np.float32)
        return len(self), *jax.eval_shape(apply_in_turn, self.steps, row).shape[1:]

    @functools.cached_property
    def cost(self) -> Cost:
        return cost_in_turn(self.steps, (1, *self.source.shape[1:]))

    def __getitem__(self, index: Any) -> np.ndarray:
        is_all = isinstance(index, slice) and index == slice(None)
        return self._computed(self.source if is_all else subset(self.source, np.arange(len(self))[index]))

    def as_matrix(self) -> Matrix:
        """All rows, which must be vectors. Pooled codes are held at half size where they may be rounded."""
        dtype = pooled_type(self.cost.output[0]) if self.cost.window_floats else np.float32
        stays = may_stay_on_device(np.dtype(dtype).itemsize * len(self) * self.cost.output[0])
        return Matrix(self._computed(self.source, dtype, stays))

    def _computed(self, x: Rows, dtype: Any = np.float32, stays_on_device: bool = False) -> Any:
        *earlier, last = self.steps
        learner: Any = None if stays_on_device else last.last_learner
        if learner is not None:  # K is trimmed on the host, so that every K of one padded width shares the program.
            last = last.with_last_k_open()

        n_devices = len(devices.current()) if len(x) >= _ROWS_A_DEVICE * len(devices.current()) else 1
        steps, mesh, cost = (*earlier, last), devices.mesh(n_devices), self.cost
        profile = devices.profile()
        profile = profile._replace(row_by_row=profile.row_by_row and cost.window_floats > 0)

        def on_chunk(rows: np.ndarray) -> Any:
            features = run(steps, rows.astype(np.float32, copy=False), mesh, profile)
            if stays_on_device:
                return features
            return np.asarray(features) if learner is None else learner.trim(np.asarray(features))

        held = math.prod(x.shape[1:]) + math.prod(cost.output) + (0 if profile.row_by_row else cost.window_floats)
        floats = int(max(cost.row_flops / _FLOPS_PER_FLOAT, held))
        if len(x) > chunk_size(len(x), floats, n_devices) or mesh is not None:
            steps = devices.replicated(steps, mesh)
        if stays_on_device:
            return map_rows_on_device(on_chunk, x, floats, dtype)
        return map_rows(on_chunk, x, floats, n_devices, dtype)


@functools.partial(jax.jit, static_argnums=(2, 3))
def run(steps: tuple[Step, ...], x: jax.Array, mesh: Mesh | None, profile: Profile) -> jax.Array:
    def on_device(steps: tuple[Step, ...], x: jax.Array) -> jax.Array:
        if profile.row_by_row:
            return jax.lax.map(lambda row: apply_in_turn(steps, row[None])[0], x)
        return apply_in_turn(steps, x)

    with devices.using_profile(profile), rounding(False):
        return devices.sharded(on_device, mesh, WHOLE, SPLIT)(steps, x)


def apply_in_turn(steps: tuple[Step, ...], x: jax.Array) -> jax.Array:
    for step in steps:
        x = step.apply(x)
    return x


def cost_in_turn(steps: tuple[Step, ...], shape: tuple[int, ...], *labels: Labels) -> Cost:
    total = Cost(shape[1:])
    for step in steps:
        total = total.then(step.cost((shape[0], *total.output), *labels))
    return total
