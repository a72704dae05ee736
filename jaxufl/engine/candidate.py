"""What the engine is asked to run, and what it gives back."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from jaxufl.probes.base import Predictor, Probe
from jaxufl.steps import Chain
from jaxufl.tasks import heats
from jaxufl.tasks.rows import Row


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One row of results, before it is run. Two are equal if their label and K are.

    Attributes:
        label: the method's name, and in brackets whatever sets this variant apart.
        step: a chain with a link for each part of the method. K is the first part's.
        transformers: the estimators that the parts were made from. The engine does not read them.
        learns_from_all: False where a study lets this method learn from the labelled rows only.
        is_largest: whether this data allows no larger K.
        prior: what the sweep's own plan knows of it beforehand; see `Row`.
        is_heat: whether it is only validated, on a sample of the labels.
    """

    label: str
    k: int
    step: Chain = dataclasses.field(compare=False)
    probe: Probe = dataclasses.field(compare=False)
    transformers: tuple[Any, ...] = dataclasses.field(default=(), compare=False)
    learns_from_all: bool = dataclasses.field(default=True, compare=False)
    is_largest: bool = dataclasses.field(default=False, compare=False)
    prior: float | None = dataclasses.field(default=None, compare=False)
    is_heat: bool = dataclasses.field(default=False, compare=False)

    @property
    def name(self) -> str:
        """The label, or for a heat that of the candidate which it stands for."""
        return self.label.removesuffix(heats.SUFFIX)

    @property
    def key(self) -> tuple[str, int]:
        return self.label, self.k


class Outcome(NamedTuple):
    """A candidate's row and, unless it failed, its fitted steps, what `Scored` holds, and its `features`."""

    row: Row
    step: Chain | None = None
    classifier: Predictor | None = None
    predictions: np.ndarray | None = None
    validated: np.ndarray | None = None
    features: tuple[Any, ...] = ()  # Of the labelled rows, and of the test rows.
