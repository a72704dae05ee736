"""A probe that is trained on a quantity, as plain arrays, and its prediction intervals."""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jaxufl.compute.scaling import Scaling
from jaxufl.probes.classifier import Rule, scores_in_blocks

if TYPE_CHECKING:
    from jaxufl.probes.base import Probe


@dataclasses.dataclass(frozen=True)
class Regressor:
    """A rule whose last score is the standardised target, with the scaling before it.

    Attributes:
        mean, deviation: those of the training targets.
        probe, setting: how it was trained, so that it can be trained again.
        residuals: the sizes of its errors on validation rows, sorted.
    """

    scaling: Scaling
    rule: Rule
    mean: float
    deviation: float
    probe: "Probe"
    setting: Mapping[str, Any]
    residuals: np.ndarray | None = None

    def scores(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The predictions, by default for all rows."""
        blocks = [scores[:, -1] for _, scores in scores_in_blocks(self.rule, self.scaling, features, rows)]
        return self.mean + self.deviation * np.concatenate([np.zeros(0), *blocks])

    predict = calibrated = scores  # A classifier's three differ.

    def with_rule_of(self, refitted: Self) -> Self:
        """`refitted`, with what validation found for this one."""
        return dataclasses.replace(refitted, residuals=self.residuals)

    def half_width(self, coverage: float) -> float:
        """Of the conformal interval that holds this share of new targets."""
        if not 0 < coverage < 1:
            raise ValueError(f"An interval's coverage must lie between 0 and 1, such as 0.9, not {coverage}.")
        count = 0 if self.residuals is None else len(self.residuals)
        rank = math.ceil(round(coverage * (count + 1), 9))
        if self.residuals is None or rank > count:
            raise ValueError(f"The model was validated on {count:,} rows, too few for a {coverage:.4g} interval.")
        return float(self.residuals[rank - 1])
