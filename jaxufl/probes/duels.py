"""What libsvm learns, as arrays that predict without it."""

import dataclasses
import itertools

import numpy as np

from jaxufl.probes.classifier import Rule, lifted, rbf_kernel


@dataclasses.dataclass(frozen=True)
class Duels(Rule):
    """A decision weights @ basis(z) + intercepts for each pair of classes, positive for the first, as in libsvm.

    Attributes:
        support: the support vectors of an RBF kernel exp(-gamma |z - s|^2). Without them, the basis is z itself.
        counts: how many of the support vectors each class has. With these, `weights` are packed as libsvm packs them,
            in a row for each other class, since a row for each pair would be nearly all zeros.
    """

    weights: np.ndarray
    intercepts: np.ndarray
    support: np.ndarray | None = None
    gamma: float = 0.0
    counts: np.ndarray | None = None

    @property
    def holds_rows(self) -> bool:
        return self.support is not None

    @property
    def floats_a_row(self) -> int:
        return max(self.weights.shape[1], 5 * len(self.intercepts))

    def scores(self, z: np.ndarray) -> np.ndarray:
        """Each class's worst margin against another, with the winner of libsvm's vote lifted to the top."""
        basis = z if self.support is None else rbf_kernel(z, self.support, self.gamma)
        # Rows run along the last axis, where NumPy reduces over the few classes fastest.
        sums = self.weights @ basis.T if self.counts is None else by_pair(self.weights, self.counts, basis.T)
        decisions = sums + self.intercepts[:, None]
        n_classes = round((1 + np.sqrt(1 + 8 * len(decisions))) / 2)
        first, second = np.triu_indices(n_classes, 1)
        margins = np.full((n_classes, n_classes, len(z)), np.inf)
        margins[first, second], margins[second, first] = decisions, -decisions
        return lifted(margins.min(1).T, (margins > 0).sum(1, dtype=np.int16).argmax(0))


def by_pair(duals: np.ndarray, counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each pair of classes, the sum of their support vectors' rows of `values`, weighted by libsvm's duals."""
    edges: list[int] = [0, *np.cumsum(counts).tolist()]
    parts: list[np.ndarray] = [duals[:, start:stop] @ values[start:stop] for start, stop in itertools.pairwise(edges)]
    by_class = np.stack(parts)
    first, second = np.triu_indices(len(counts), 1)
    return by_class[first, second - 1] + by_class[second, first]
