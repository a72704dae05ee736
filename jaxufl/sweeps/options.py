"""What a user can ask of a sweep."""

import dataclasses
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from jaxufl.estimators.svm_settings import Kind

CLASSIFIERS = get_args(Kind)
METRICS = ("accuracy", "balanced_accuracy", "f1_macro")
SPLITS = ("random", "blocks", "rows")
_LEAST_MEMORY = 1_000_000


@dataclasses.dataclass(frozen=True)
class SweepOptions:
    """Each field is a keyword of `jaxufl.sweep` and a flag of the same name (`settings` is `--set`).

    Attributes:
        methods: method names, (name, transformer) pairs, or a dict of names to transformers.
        ks: the numbers of features to try. Without `methods` and `ks` the sweep makes its own plan.
        patch: the side of a patch, or a list of them; makes the methods convolutional.
        settings: estimator settings, as "name", "method.name" or "patch.name". A list makes a variant of each value.
        classifier: one of `CLASSIFIERS`; by default "svc" up to a size, and "linear_svm" beyond it.
        c: the values of the SVM's C to choose among.
        metric: one of `METRICS`; by default accuracy, or balanced accuracy where classes are uneven.
        n_labeled: how many training labels to use, those for validation included.
        repeats: how often to draw seeds and splits anew; by default 1, or 3 with few test rows.
        split: "blocks" keeps neighbours in time on one side of every split. "rows" keeps only groups together, and
            looks for neither copies nor an order in time.
        time_budget: the estimated seconds on two cores that the sweep's own plan may spend on a repeat.
        memory_limit: bytes, or a size such as "4GB"; by default most of what is free. Larger arrays go to disk.
    """

    methods: Sequence[Any] | Mapping[str, Any] | None = None
    ks: Sequence[int] | None = None
    patch: int | Sequence[int] | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    classifier: Kind | None = None
    c: Sequence[float] | None = None
    metric: str | None = None
    n_labeled: int | None = None
    repeats: int | None = None
    seed: int = 0
    test_fraction: float = 0.3
    split: str = "random"
    time_budget: float = 600.0
    memory_limit: int | str | None = None

    def __post_init__(self) -> None:
        for name in ("ks", "patch", "c", "methods"):
            value = getattr(self, name)
            if value is not None and not isinstance(value, Mapping):
                object.__setattr__(
                    self, name, list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
                )
            if value is not None and not len(getattr(self, name)):
                raise ValueError(f"{name} is empty.")
        for name, choices in {"classifier": CLASSIFIERS, "metric": METRICS, "split": SPLITS}.items():
            if getattr(self, name) not in (None, *choices):
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        counts = {"ks": self.ks or [], "n_labeled": [self.n_labeled], "repeats": [self.repeats]}
        for name, values in counts.items():
            if not all(value is None or (isinstance(value, numbers.Integral) and value > 0) for value in values):
                raise ValueError(f"{name} takes whole numbers above 0, not {getattr(self, name)}.")
        if not all(0 < value < float("inf") for value in [self.time_budget, *(self.c or [])]):
            raise ValueError("c and time_budget take numbers above 0.")
        if not (isinstance(self.seed, numbers.Integral) and 0 <= self.seed < 2**32):
            raise ValueError(f"seed must be a whole number from 0 to 2^32 - 1, not {self.seed!r}.")
        if self.memory_bytes is not None and self.memory_bytes < _LEAST_MEMORY:
            raise ValueError(f"memory_limit takes a size of at least 1MB, such as 4GB, not {self.memory_limit!r}.")

    @property
    def memory_bytes(self) -> int | None:
        """`memory_limit` as a number, which is 0 if it makes no sense.

        >>> [SweepOptions(memory_limit=size).memory_bytes for size in ("1.5 GB", "2MiB", 3e6)]
        [1500000000, 2097152, 3000000]
        """
        if self.memory_limit is None:
            return None
        size = re.fullmatch(r"(\d+\.?\d*(?:e\d\d?)?) ?(?:([kmgt])(i?))?b?", str(self.memory_limit).lower())
        return int(float(size[1]) * (1024 if size[3] else 1000) ** " kmgt".index(size[2] or " ")) if size else 0

    def seed_of(self, repeat: int) -> int:
        """The first repeat uses `seed` itself, so that its rows equal lone fits with that `random_state`."""
        return (int(self.seed) + repeat * 1_000_003) % 2**32
