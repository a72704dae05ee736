"""Any step as a convolutional layer, after Coates, Lee and Ng (2011)."""

import math
from collections.abc import Hashable, Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute.cost import Cost
from jaxufl.compute.devices import profile
from jaxufl.compute.precision import rounding
from jaxufl.models.base import static
from jaxufl.steps.base import NO_LABELS, Inputs, Labels, Learning, Step
from jaxufl.steps.learn import as_step
from jaxufl.steps.pooling import Downsample, Pool
from jaxufl.steps.windows import dense_windows, dilated_windows, dilations_for, sample_windows, window_counts

_WINDOWS_A_ROW, _LEAST_WINDOWS, _MOST_WINDOWS = 8, 50_000, 400_000
# The element-wise work for each value of a window that is cut and normalised, and for each code that is pooled.
_FLOPS_A_VALUE, _FLOPS_A_CODE = 200, 30
_ENOUGH_PLACES = 320


class OnWindows(Step):
    """Fits `inner` to random windows, and then encodes every window of a row and pools the codes, as one program.

    Attributes:
        shape: a window's length along each axis, such as (6, 6) for images or (15,) for signals.
        inner: the step that encodes a window. It must be traced, and need no labels.
        pool: a `Pool`, which gives a vector, or a `Downsample`, which gives a map for another layer.
        stride: the step between windows. None takes the largest that leaves at least 320 along an axis.
        n_windows: how many to learn from; by default 8 a row, at least 50,000 and at most 400,000.
        least_a_row: how many to take from each row that is used. More makes a costly layer below run on fewer rows.
        n_dilations: how many spacings of a window's points to use. They share `inner`, and are pooled apart. With this,
            windows reach past a row's ends.
        rounds: whether it was fitted with bfloat16 products, and so may encode with them.
    """

    shape: tuple[int, ...] = static(())
    inner: Step = Step()
    pool: Pool | Downsample = Pool()
    stride: int | None = static(1)
    n_windows: int | None = static(None)
    least_a_row: int = static(1)
    n_dilations: int | None = static(None)
    rounds: bool = static(False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        object.__setattr__(self, "inner", as_step(self.inner))

    @property
    def sibling_key(self) -> Hashable:
        return OnWindows, self.shape, self.n_windows, self.least_a_row, self.n_dilations

    @classmethod
    def fit_siblings(cls, steps: Sequence[Self], inputs: Inputs) -> list[Self]:
        first, x = steps[0], inputs.x
        dilations = first._dilations(x.shape[1:])
        windows = sample_windows(inputs.seed, x, first.shape, first._count(len(x)), first.least_a_row, dilations)
        fitted = inputs.fit([step.inner for step in steps], on=(first.sibling_key, windows))
        return [step.replace(inner=inner, rounds=profile().rounds) for step, inner in zip(steps, fitted, strict=True)]

    def apply(self, x: jax.Array) -> jax.Array:
        stride = self._stride(x.shape[1:-1])

        def pooled(windows: jax.Array) -> jax.Array:
            with rounding(self.rounds):
                codes = self.inner.apply(windows.reshape(-1, windows.shape[-1]))
            return self.pool.pool(codes.reshape(*windows.shape[:-1], -1))

        def features(row: jax.Array) -> jax.Array:
            if (dilations := self._dilations(row.shape)) is None:
                return pooled(dense_windows(row, self.shape, stride))
            maps = jax.lax.map(lambda each: pooled(dilated_windows(row, self.shape, stride, each)), dilations)
            return jax.lax.collapse(jnp.moveaxis(maps, 0, -2), maps.ndim - 2)

        return features(x[0])[None] if len(x) == 1 else jax.vmap(features)(x)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        n_rows, *lengths, n_channels = shape
        if self.reads_labels:
            raise ValueError("Patches have no labels, so --patch works only with methods that need none.")
        if len(lengths) != len(self.shape):
            raise ValueError(
                "This method needs images or signals: give --image_shape or --input=signal if each row is one."
            )
        places = window_counts(shape[1:], self.shape, stride := self._stride(lengths))
        if min(places) < 1:
            window, row = ("x".join(map(str, sides)) for sides in (self.shape, lengths))
            raise ValueError(f"A patch of {window} is larger than its input, which is {row}: lower patch or stride.")
        dilations = self._dilations(shape[1:])
        places = places if dilations is None else tuple(-(-length // stride) for length in lengths)
        size, n_places = math.prod(self.shape) * n_channels, math.prod(places)
        inner = self.inner.cost((self._count(n_rows), size))
        n_codes = math.prod(inner.output)
        (*axes, width), n_maps = self.pool.output(places, n_codes), 1 if dilations is None else len(dilations)
        return inner._replace(
            output=(*axes, n_maps * width),
            row_flops=n_maps * n_places * (_FLOPS_A_VALUE * size + inner.row_flops + _FLOPS_A_CODE * n_codes),
            window_floats=n_places * max(size, n_codes),
        )

    @property
    def last_learner(self) -> Learning | None:
        return self.inner.last_learner if isinstance(self.pool, Pool) else None

    def _stride(self, lengths: Sequence[int]) -> int:
        return self.stride or max(1, max(lengths) // _ENOUGH_PLACES)

    def _dilations(self, row_shape: tuple[int, ...]) -> np.ndarray | None:
        return None if self.n_dilations is None else dilations_for(row_shape, self.shape, self.n_dilations)

    def _count(self, n_rows: int) -> int:
        return self.n_windows or min(max(_WINDOWS_A_ROW * n_rows, _LEAST_WINDOWS), _MOST_WINDOWS)
