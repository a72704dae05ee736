"""Another library's transformer as a step."""

import dataclasses
import numbers
from typing import Any, Self

import numpy as np

from jaxufl.compute.blocks import Rows, flat
from jaxufl.compute.cost import Cost
from jaxufl.models.base import static
from jaxufl.models.failures import may_refuse
from jaxufl.steps.base import NO_LABELS, Inputs, Labels, Learning


@dataclasses.dataclass(frozen=True)
class _Template:
    """An estimator that is equal to another of its class with the same plain settings and the very same objects."""

    estimator: Any = dataclasses.field(compare=False)
    settings: tuple


class Foreign(Learning):
    """Fits a copy of a scikit-learn transformer, with `n_components` set to K and `random_state` to the seed.

    Make one with `Foreign.of(transformer)`.

    Attributes:
        takes_images: whether rows keep their shape; otherwise they are flattened.
        transformer: the fitted copy.
    """

    template: _Template = static(None)
    takes_images: bool = static(False)
    transformer: Any = static(None)

    @classmethod
    def of(cls, transformer: Any, takes_images: bool = False) -> Self:
        settings = tuple(
            (name, value if isinstance(value, numbers.Number | str | None) else id(value))
            for name, value in transformer.get_params(deep=False).items()
        )
        return cls(_Template(transformer, (type(transformer), settings)), takes_images)

    def fit(self, inputs: Inputs) -> Self:
        from sklearn.base import clone  # It is slow to import, and a saved model does without it.

        transformer = clone(self.template.estimator)
        wanted = {"random_state": inputs.seed} | ({} if self.k is None else {"n_components": self.k})
        transformer.set_params(**{name: value for name, value in wanted.items() if name in transformer.get_params()})
        x, targets = inputs.labeled if self.reads_labels else (inputs.x, None)
        x = self._as_input(x)
        with may_refuse():
            y = [] if targets is None else [targets[:, 0] if targets.shape[1] == 1 else targets.argmax(1)]
            transformer.fit(x, *y)
        return self.replace(transformer=transformer)

    def transform(self, x: Rows) -> np.ndarray:
        features = self.transformer.transform(self._as_input(x))
        return np.asarray(features.toarray() if hasattr(features, "toarray") else features)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        n_values = int(np.prod(shape[1:]))
        return Cost((self.k or n_values,), fit_bytes=8.0 * shape[0] * n_values)

    @property
    def reads_labels(self) -> bool:
        from sklearn.utils import get_tags

        return bool(get_tags(self.template.estimator).target_tags.required)

    def _as_input(self, x: Rows) -> np.ndarray:
        return x[:] if self.takes_images else flat(x[:])[:]
