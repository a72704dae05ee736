"""Estimators for signals and spectra. They take (n, length), or (n, channels, length) as aeon does."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxufl.estimators.learner import Composite, Learner, RandomState, as_table
from jaxufl.estimators.linear import Raw
from jaxufl.models.base import Count, check_setting
from jaxufl.models.dictionary import Dictionary
from jaxufl.steps import (
    Chain,
    Concat,
    Contrast,
    Derivative,
    OnWindows,
    Pool,
    ScaleChannels,
    StandardizeRows,
    Step,
    Whiten,
)

# On the scale of a signal whose variance is 1.
_CONTRAST_FLOOR, _WHITENING_FLOOR = 0.06, 0.3
_N_WINDOWS = 20_000


class _OnSignals(Composite):
    def _shaped(self, table: np.ndarray, image_shape: tuple[int, ...] | None) -> np.ndarray:
        if image_shape is not None and image_shape[2] != 1:
            raise ValueError(f"{type(self).__name__} needs signals: pass (n, length) or (n, channels, length).")
        return table if image_shape is None else np.moveaxis(table.reshape(-1, *image_shape[:2]), 1, 2)

    def _validated(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table, shape = as_table(X)
        x = self._shaped(validate_data(self, table, reset=False, dtype="numeric"), shape)
        if x.shape[1] != self.input_shape_[0]:
            raise ValueError(
                f"X has signals of length {x.shape[1]}, but the model learned from {self.input_shape_[0]}."
            )
        return x


class SignalFeatures(_OnSignals):
    """`PatchFeatures` in one dimension: learns from windows at several dilations, and pools their codes.

    It does so three times: on the windows as they are, on their shapes alone, and on the shapes of the signal's
    differences.

    Args:
        n_components: K, the number of units in each of the three; by default the learner's.
        learner: one of jaxufl's estimators that needs no labels; by default OMP atoms. Its own `scaling` is not used.
        patch: the points in a window.
        n_dilations: how many spacings of those points to use, from 1 to where a window spans most of the signal.
        stride: the step between windows; by default the largest that leaves at least 320 of them.
        grid: the pooling cells along the signal. Each code's maximum is kept as well.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> waves = np.sin(np.arange(1, 21)[:, None] * np.linspace(0, 6, 100))
        >>> SignalFeatures(4, n_dilations=2).fit_transform(waves).shape
        (20, 144)
    """

    feature_scaling = "columns"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        learner: Learner | None = None,
        patch: int = 15,
        n_dilations: int = 10,
        stride: int | None = None,
        grid: int = 2,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())

    def to_step(self) -> Step:
        own, learner = self._settings, self._given_learner
        model = Dictionary(max_passes=1, threshold=0.5) if learner is None else learner.to_model()
        model.check()
        for name in ("patch", "n_dilations", "stride", "grid"):
            check_setting(name, getattr(own, name), Count | None if name == "stride" else Count)

        def layer(*first: Step) -> Step:
            inner = Chain(*first, Whiten("zca", _WHITENING_FLOOR), model)
            pool = Pool(own.grid, "triangular", root=True, peaks=True)
            return OnWindows((own.patch,), inner, pool, own.stride, _N_WINDOWS, n_dilations=own.n_dilations)

        shapes = layer(Contrast(_CONTRAST_FLOOR))
        return Chain(ScaleChannels(), Concat(layer(), shapes, Chain(Derivative(), ScaleChannels(), shapes)))

    @property
    def components_(self) -> np.ndarray:
        """The filters that were learned from the windows' shapes: (n_components, patch, channels)."""
        filters = self._learn.model.filters(self._learn.params)
        if filters is None:
            raise AttributeError("This learner has no components_.")
        return filters[: self.n_components_].reshape(self.n_components_, self._settings.patch, -1)

    @property
    def _learn(self) -> Any:
        return self.step_.learners[1]


class Spectra(_OnSignals):
    """The usual corrections of a spectrum, for the scatter and the baseline that differ from sample to sample.

    Args:
        n_components: the learner's K; by default its own.
        learner: one of jaxufl's estimators, which is fitted to the corrected spectra. By default they are the features.
        standardize: whether each row first gets a mean of 0 and a variance of 1, as a standard normal variate.
        derivative: which Savitzky-Golay derivative to take; 0 takes none.
        window: the points that it is smoothed over; the spectrum becomes shorter by one less than that.
        random_state: seeds the learner. None takes NumPy's global generator.

    Example:
        >>> Spectra(window=5).fit_transform(np.random.default_rng(0).random((6, 40))).shape
        (6, 36)

    Source:
        Barnes, Dhanoa and Lister, 1989, for the standard normal variate; Savitzky and Golay, 1964.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        learner: Learner | None = None,
        standardize: bool = True,
        derivative: int = 1,
        window: int = 11,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())

    def to_step(self) -> Step:
        own = self._settings
        check_setting("standardize", own.standardize, bool)
        check_setting("window", own.window, Count)
        if own.derivative not in (0, 1, 2):
            raise ValueError(f"derivative must be 0, 1 or 2, not {own.derivative!r}.")
        steps: list[Step] = [StandardizeRows()] if own.standardize else []
        steps += [Derivative(own.derivative, own.window)] if own.derivative else []
        return Chain(*steps, (self._given_learner or Raw(scaling="standard")).to_step())

    def _reads_labels(self) -> bool:
        return self.to_step().reads_labels
