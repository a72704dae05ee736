"""What a user can ask of a sweep."""

import dataclasses
import numbers
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from jaxufl.probes import NAMES

SPLITS = ("random", "blocks", "rows")
PRECISIONS = ("auto", "float32")
_USUAL_BUDGET, _PATIENCE = 600.0, 2
_LEAST_MEMORY = 1_000_000


@dataclasses.dataclass(frozen=True)
class SweepOptions:
    """Each field is a flag of the same name (`settings` is `--set`), and a keyword that `jaxufl.sweep` describes."""

    methods: Sequence[Any] | Mapping[str, Any] | None = None
    ks: Sequence[int] | None = None
    patch: int | Sequence[int] | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    classifier: Any = None
    c: Sequence[float] | None = None
    metric: str | Callable | None = None
    n_labeled: int | Sequence[int] | None = None
    repeats: int | None = None
    seed: int = 0
    test_fraction: float = 0.3
    split: str = "random"
    time_budget: float | None = None
    memory_limit: int | str | None = None
    pretrained: bool = True
    n_clusters: int | None = None
    precision: Literal["auto", "float32"] = "auto"
    scheduler: Any = None

    def __post_init__(self) -> None:
        for name in ("ks", "patch", "c", "methods"):
            value = getattr(self, name)
            if value is not None and not isinstance(value, Mapping):
                is_many = isinstance(value, Iterable) and not isinstance(value, str)
                object.__setattr__(self, name, list(value) if is_many else [value])
            if value is not None and not len(getattr(self, name)):
                raise ValueError(f"{name} is empty.")
        if isinstance(self.n_labeled, Iterable):
            object.__setattr__(self, "n_labeled", list(self.n_labeled) or [0])
        for name, allowed in {"split": SPLITS, "precision": PRECISIONS}.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {getattr(self, name)!r}.")
        # Given no address, Dask would start a cluster of its own, and listen on ports.
        is_address = isinstance(self.scheduler, str) and self.scheduler.strip()
        if not (self.scheduler is None or is_address or hasattr(self.scheduler, "get_executor")):
            raise ValueError(f"scheduler takes a Dask scheduler's address, or a client, not {self.scheduler!r}.")
        self._check_classifier()
        counts = {"ks": self.ks or [], "n_labeled": self.label_counts, "repeats": [self.repeats]}
        counts["n_clusters"] = [self.n_clusters]
        for name, values in counts.items():
            if not all(value is None or (isinstance(value, numbers.Integral) and int(value) > 0) for value in values):
                raise ValueError(f"{name} takes whole numbers above 0, not {getattr(self, name)}.")
        if not all(0 < value < float("inf") for value in [self.budget, *(self.c or [])]):
            raise ValueError("c and time_budget take numbers above 0.")
        if not (isinstance(self.seed, numbers.Integral) and 0 <= self.seed < 2**32):
            raise ValueError(f"seed must be a whole number from 0 to 2^32 - 1, not {self.seed!r}.")
        if self.memory_bytes is not None and self.memory_bytes < _LEAST_MEMORY:
            raise ValueError(f"memory_limit takes a size of at least 1MB, such as 4GB, not {self.memory_limit!r}.")

    @property
    def budget(self) -> float:
        """The seconds that the default plan is sized for."""
        return _USUAL_BUDGET if self.time_budget is None else self.time_budget

    @property
    def deadline(self) -> float:
        """The seconds that the clock allows. Unless the user set a limit, a slow machine may finish its plan."""
        return _USUAL_BUDGET * _PATIENCE if self.time_budget is None else self.time_budget

    def _check_classifier(self) -> None:
        given = self.classifier
        is_estimator = hasattr(given, "fit") and hasattr(given, "predict") and not isinstance(given, type)
        if not (is_estimator or given in (None, *NAMES)):
            raise ValueError(f"classifier must be {', '.join(NAMES)} or a scikit-learn estimator, not {given!r}.")
        if is_estimator and self.c and "C" not in given.get_params():
            raise ValueError(f"c was given, but {type(given).__name__} has no parameter C.")

    @property
    def label_counts(self) -> list[Any]:
        """`n_labeled` as a list, in which None stands for all."""
        return list(self.n_labeled) if isinstance(self.n_labeled, Sequence) else [self.n_labeled]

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
