"""Scaling the input."""

from typing import Self

from jaxufl.compute.blocks import Rows
from jaxufl.compute.scaling import Scaling, fit_scaling, scaled
from jaxufl.models.base import ScalingKind, static
from jaxufl.steps.base import Inputs, Step
from jaxufl.steps.program import Deferred


class Scale(Step):
    """Centres and scales rows, on the host and before they are rounded to float32.

    Attributes:
        kind: "auto", "standard", "range", "center" or "none", as in docs/methods.md.
        scaling: what was learned.
    """

    kind: ScalingKind = static("auto")
    scaling: Scaling | None = None

    def fit(self, inputs: Inputs) -> Self:
        return self.replace(scaling=fit_scaling(inputs.x[:], self.kind))

    def transform(self, x: Rows) -> Rows:
        assert self.scaling is not None
        return scaled(x[:] if isinstance(x, Deferred) else x, self.scaling)
