"""A model as a step."""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any, Literal, Self, cast

import jax
import numpy as np

from jaxufl.compute import devices, noise
from jaxufl.compute.blocks import Rows, flat
from jaxufl.compute.cost import Cost
from jaxufl.compute.widths import padded_width, unit_mask
from jaxufl.models.base import Fit, Model, Params, Refinable, static
from jaxufl.models.batched import fit_many, refine_many
from jaxufl.models.failures import may_refuse
from jaxufl.steps.base import NO_LABELS, Inputs, Labels, Learning, Step
from jaxufl.steps.program import Deferred, run

_ROWS_FOR_MASK_CHECK = 8


class Learn(Learning):
    """Fits `model` to flattened rows, and gives its K features. Siblings in K or in traced settings are vmapped.

    Attributes:
        model: the settings; once fitted, with those that were "auto" settled.
        params, losses, mask: what was learned, at the padded width.
        verb: the model's method that gives the output.
    """

    model: Model
    params: Params | None = None
    losses: np.ndarray | None = None
    mask: np.ndarray | None = None
    verb: Literal["encode", "reconstruct", "objective", "assign"] = static("encode")

    @classmethod
    def fit_siblings(cls, steps: Sequence[Self], inputs: Inputs) -> list[Self]:
        first, key = steps[0].model, noise.key_from_seed(inputs.seed)
        x, targets = inputs.labeled if first.needs_labels else (inputs.x, None)
        x = flat(x[:] if isinstance(x, Deferred) else x)
        resolve = functools.cache(lambda model: model.resolve(x))
        with may_refuse():
            models = [resolve(step.model) for step in steps]
        limit = first.max_components(x.shape, 0 if targets is None else targets.shape[1])
        jobs = [(model, step.k or model.default_components(limit)) for model, step in zip(models, steps, strict=True)]
        if first.refines:
            starts: list[Any] = inputs.fit([step.before_labels() for step in steps])
            labeled, targets = inputs.labeled
            fits = refine_many(key, jobs, [start.params for start in starts], flat(labeled), targets)
        else:
            fits = fit_many(key, jobs, x, targets)
        fitted = [cls.fitted(model, k, fit) for (model, k), fit in zip(jobs, fits, strict=True)]
        if first.has_own_encode:
            for step in fitted:
                step._check_mask(x)
        return fitted

    @classmethod
    def fitted(cls, model: Model, k: int, fit: Fit) -> Self:
        return cls(model, fit.params, cast(Any, fit.losses), unit_mask(k), k=k)

    def apply(self, x: jax.Array) -> jax.Array:
        output = getattr(self.model, self.verb)(self.params, x.reshape(len(x), -1), self.mask)
        if self.verb != "encode" or self.k is None:
            return output.reshape(len(x), -1)
        columns = self.trim(np.arange(output.shape[1])[None])[0]
        return output if len(columns) == output.shape[1] else output[:, columns]

    def trim(self, features: np.ndarray) -> np.ndarray:
        """Drops the padded units."""
        assert self.k is not None
        return self.model.trim(features, self.k)

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        model = self.model
        table = (max(labels.n_rows, 1) if model.needs_labels else shape[0], math.prod(shape[1:]))
        limit = model.max_components(table, labels.n_classes)
        k = self.k or model.default_components(limit)
        padded = model.cost(table, padded_width(k))
        return model.cost(table, k)._replace(
            fit_flops=padded.fit_flops * (labels.n_fits if self.reads_labels else 1),
            fit_bytes=padded.fit_bytes,
            most_k=None if self.k else limit,
        )

    @property
    def sibling_key(self) -> Hashable:
        return jax.tree.structure(self.model)

    @property
    def last_learner(self) -> Self | None:
        return self if self.verb == "encode" else None

    @property
    def reads_labels(self) -> bool:
        return self.model.needs_labels or self.model.refines

    @property
    def needs_classes(self) -> bool:
        return self.model.needs_classes

    @property
    def is_nested(self) -> bool:
        return self.model.nested

    @property
    def has_diverged(self) -> bool:
        return not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((self.params, self.losses)))

    def before_labels(self) -> Self:
        return self.replace(model=cast(Refinable, self.model).before_labels()) if self.model.refines else self

    def _check_mask(self, x: Rows) -> None:
        """A model that used every unit of the padded width would be scored under the wrong K."""
        if type(self.model).trim is not Model.trim or self.has_diverged:
            return
        assert self.mask is not None
        rows = np.asarray(x[:_ROWS_FOR_MASK_CHECK], np.float32)
        features = np.asarray(run((self.replace(k=None),), rows, None, devices.profile()._replace(row_by_row=False)))
        is_padding = np.resize(self.mask == 0, features.shape[1])
        if features.shape[1] % len(self.mask) or (np.ptp(features[:, is_padding], axis=0) > 0).any():
            raise ValueError(
                f"{type(self.model).__name__} ignores its mask. K = {self.k} is given as a mask of {len(self.mask)} "
                "units: learn len(mask) of them, and multiply their features by the mask in fit and in encode."
            )


def as_step(part: Step | Model) -> Step:
    """A bare model stands for `Learn(model)`."""
    return Learn(part) if isinstance(part, Model) else part
