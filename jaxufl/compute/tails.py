"""Taming wild cells and skewed columns, either of which would leave most of a scaled column at one value.

Everything here is judged by quantiles, which such values cannot move. Ordinary columns are left exactly as they are.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from jaxufl.compute.blocks import blocks, sample_rows
from jaxufl.compute.executor import parallel_map

_SAMPLE_ROWS = 1024
# A column's reach is the distance from its median that holds this share of the values that differ from the median.
_REACH = 0.97
# In reaches, of which one is 2.2 deviations of a normal column: where a cell is wild, and where it is then put.
_WILD, _CLIPPED = 6, 3
# A column is skewed if its reach is this many times the distance that holds three quarters. A normal one has 1.9.
_SKEWED = 3.5
_LEAST_VALUES_FOR_SKEW = 12
_LEVELS = (np.arange(33) + 0.5) / 33
_NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in _LEVELS])
_WIDTHS = (1, 4, 1 / 4, 1 / 16, 1 / 64)


class Tails(NamedTuple):
    """Clips x to [low, high], and then replaces the `skewed` columns by asinh((x - centre) / width).

    That function is straight within a width of the centre, and a logarithm beyond it.

    Attributes:
        low, high: a limit for each column, or one for all pixels; infinite where nothing is wild.
        centre, width: a value for each of the `skewed` columns.
    """

    low: np.ndarray
    high: np.ndarray
    skewed: np.ndarray = np.zeros(0, int)
    centre: np.ndarray = np.zeros(0)
    width: np.ndarray = np.zeros(0)

    @property
    def is_clipped(self) -> np.ndarray:
        return np.isfinite(self.low) | np.isfinite(self.high)

    @property
    def is_tamed(self) -> np.ndarray:
        """For each column, whether anything is done to it."""
        return self.is_clipped | np.isin(np.arange(self.low.size), self.skewed)

    def apply(self, x: np.ndarray) -> np.ndarray:
        tamed = np.clip(x, self.low, self.high, dtype=np.float64)
        tamed[..., self.skewed] = np.arcsinh((tamed[..., self.skewed] - self.centre) / self.width)
        return tamed

    def invert(self, tamed: np.ndarray) -> np.ndarray:
        x = tamed.astype(np.float64)
        x[..., self.skewed] = self.centre + self.width * np.sinh(np.clip(x[..., self.skewed], -100, 100))
        return x

    def only(self, is_kept: np.ndarray) -> "Tails":
        """These tails for the columns marked in `is_kept`, leaving the others as they are."""
        limits = np.where(is_kept, self.low, -np.inf), np.where(is_kept, self.high, np.inf)
        return Tails(*limits, *(values[is_kept[self.skewed]] for values in (self.skewed, self.centre, self.width)))


def fit_tails(table: np.ndarray, low: np.ndarray, high: np.ndarray) -> Tails:
    """Finds the skewed columns of a table, and then the wild cells. `low` and `high` are each column's extremes.

    NaN is ignored.
    """
    rows = sample_rows(len(table), _SAMPLE_ROWS)
    parts = blocks((table.shape[1], len(rows)))

    def fit(part: slice) -> Tails:
        columns = np.sort(np.ascontiguousarray(table[rows, part].T))
        odd = np.flatnonzero(~_is_plainly_ordinary(columns, low[part], high[part]))
        limits = np.full((2, len(columns)), np.inf) * [[-1], [1]]
        if not len(odd):
            return Tails(limits[0], limits[1])
        tails = _fit_columns(columns[odd].astype(np.float64), low[part][odd], high[part][odd])
        limits[:, odd] = tails.low, tails.high
        return Tails(limits[0], limits[1], odd[tails.skewed] + part.start, tails.centre, tails.width)

    return Tails(*map(np.concatenate, zip(*parallel_map(fit, parts), strict=True)))


def fit_pixel_tails(lows: np.ndarray, highs: np.ndarray) -> Tails:
    """One pair of limits for all pixels, from each image's extremes. Only a few images can be wild."""
    floor, ceiling = np.quantile(lows, 1 - _REACH, method="higher"), np.quantile(highs, _REACH, method="lower")
    margin = _WILD * (ceiling - floor) if ceiling > floor else np.inf
    is_low, is_high = lows < floor - margin, highs > ceiling + margin
    return Tails(
        np.array(lows[~is_low].min() if is_low.any() else -np.inf),
        np.array(highs[~is_high].max() if is_high.any() else np.inf),
    )


def _is_plainly_ordinary(columns: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Which sorted columns are surely neither skewed nor wild, by a test that needs no second sort.

    If over a quarter of the values lie beyond some distance from the median, so does the distance that holds 75%.
    """
    n_values = columns.shape[1]
    median, tail = columns[:, (n_values - 1) // 2].astype(np.float64), n_values // 8 + 1
    if 2 * tail >= n_values:
        return np.zeros(len(columns), bool)
    least_bulk = np.minimum(median - columns[:, tail], columns[:, -tail - 1] - median)
    return ~np.isnan(columns[:, -1]) & (np.maximum(median - low, high - median) < _SKEWED * least_bulk)


def _fit_columns(columns: np.ndarray, low: np.ndarray, high: np.ndarray) -> Tails:
    median, (typical, bulk, reach), n_values = _spread(columns, 0.5, 0.75, _REACH)
    skewed = np.flatnonzero((reach > _SKEWED * bulk) & (n_values >= _LEAST_VALUES_FOR_SKEW))
    centre, width = _most_normal(columns[skewed], typical[skewed]) if len(skewed) else np.zeros((2, 0))
    unlimited = np.full(len(columns), np.inf)
    tails = Tails(-unlimited, unlimited, skewed, centre, width)

    median[skewed], (reach[skewed],), _ = _spread(np.arcsinh((columns[skewed].T - centre) / width).T, _REACH)
    limits = []
    for sign, extreme in ((-1, low), (1, high)):
        is_wild = (reach > 0) & (sign * (tails.apply(extreme) - median) > _WILD * reach)
        limits.append(np.where(is_wild, tails.invert(median + sign * _CLIPPED * reach), sign * unlimited))
    return tails._replace(low=limits[0], high=limits[1])


def _spread(columns: np.ndarray, *shares: float) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Each sorted column's median, the distances from it that hold `shares` of the other values, and their number.

    Values equal to the median do not count, so that a column that is mostly zero is judged by the rest of it.
    """
    n_present = np.count_nonzero(~np.isnan(columns), axis=1)
    median = _at(columns, (n_present - 1) // 2)
    distances = np.sort(np.abs(columns - median[:, None]))
    n_values = np.count_nonzero(distances > 0, axis=1)
    ranks = (n_present - n_values + np.floor(share * (n_values - 1)) for share in shares)
    return median, [_at(distances, rank) for rank in ranks], n_values


def _most_normal(columns: np.ndarray, typical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and width under which each sorted column's quantiles correlate best with a normal column's."""
    n_present = np.count_nonzero(~np.isnan(columns), axis=1)
    quantiles = np.take_along_axis(columns, (n_present[:, None] * _LEVELS).astype(int), axis=1)
    choices = np.array([(quantiles[:, at], width * typical) for at in (len(_LEVELS) // 2, 0, -1) for width in _WIDTHS])

    def normality(centre: np.ndarray, width: np.ndarray) -> np.ndarray:
        bent = np.arcsinh((quantiles - centre[:, None]) / width[:, None])
        return bent @ _NORMAL_SCORES / (bent.std(axis=1) + 1e-12)

    # Rounding keeps the choice among equals from depending on the column's units.
    best = np.round([normality(*choice) for choice in choices], 3).argmax(axis=0)
    centre, width = choices[best, :, np.arange(len(columns))].T
    return centre, width


def _at(columns: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    return columns[np.arange(len(columns)), np.maximum(ranks, 0).astype(int)]
