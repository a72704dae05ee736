"""Steps that prepare signals and spectra. They run on the host, in float64, since a derivative magnifies rounding.

Each takes rows of shape (length,) or (length, channels).
"""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxufl.compute.blocks import LazyRows, Rows, sample_rows
from jaxufl.compute.cost import Cost
from jaxufl.models.base import static
from jaxufl.steps.base import NO_LABELS, Inputs, Labels, Step

_SAMPLE_ROWS = 512


class ScaleChannels(Step):
    """Centres and scales each channel as a whole. It goes by the typical row, so a wild one changes nothing.

    Attributes:
        centre, spread: what was learned, for each channel.
    """

    centre: np.ndarray | None = None
    spread: np.ndarray | None = None

    def fit(self, inputs: Inputs) -> Self:
        sample = _with_channels(inputs.x[sample_rows(len(inputs.x), _SAMPLE_ROWS)])
        centre = np.median(sample.mean(1), axis=0)
        variances = np.square(sample - centre).mean(1)
        variance = np.where((typical := np.median(variances, axis=0)) > 0, typical, variances.mean(0))
        return self.replace(centre=centre, spread=np.where(variance > 0, np.sqrt(variance), np.inf))

    def transform(self, x: Rows) -> Rows:
        return _lazily(lambda rows: ((rows - self.centre) / self.spread).astype(np.float32), x)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        return _cost(shape, 0)


class StandardizeRows(Step):
    """Gives each row's channel a mean of 0 and a variance of 1. For spectra this is the standard normal variate."""

    def transform(self, x: Rows) -> Rows:
        def standardized(rows: np.ndarray) -> np.ndarray:
            spread = rows.std(1, keepdims=True)
            return (rows - rows.mean(1, keepdims=True)) / np.where(spread > 0, spread, np.inf)

        return _lazily(standardized, x)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        return _cost(shape, 0)


class Derivative(Step):
    """Savitzky and Golay's smoothed derivative, wherever the window fits. By default it is the plain difference.

    Attributes:
        order: which derivative.
        window: the points that each parabola is fitted to; a line, if they are two.
    """

    order: int = static(1)
    window: int = static(2)

    def transform(self, x: Rows) -> Rows:
        places = np.arange(self.window) - (self.window - 1) / 2
        degree = min(max(2, self.order), self.window - 1)
        taps = math.factorial(self.order) * np.linalg.pinv(places[:, None] ** np.arange(degree + 1))[self.order]
        return _lazily(lambda rows: np.einsum("rlcw,w->rlc", sliding_window_view(rows, self.window, 1), taps), x)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        if not self.order < self.window <= shape[1]:
            raise ValueError(f"window must lie between {self.order + 1} and the rows' length, not {self.window}.")
        return _cost(shape, self.window - 1)


def _with_channels(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows, np.float64).reshape(*rows.shape[:2], -1)


def _lazily(change: Callable[[np.ndarray], np.ndarray], x: Rows) -> Rows:
    shape = len(x), *change(_with_channels(np.zeros((1, *x.shape[1:])))).shape[1:]
    return LazyRows(shape, lambda index: change(_with_channels(x[index])))


def _cost(shape: tuple[int, ...], n_lost: int) -> Cost:
    if len(shape) > 3:
        raise ValueError("This method needs signals or spectra, and these rows are images.")
    return Cost((shape[1] - n_lost, math.prod(shape[2:])), 200.0 * math.prod(shape[1:]))
