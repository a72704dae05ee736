"""Which SVM to train. Flags are checked against this before scikit-learn and JAX are imported."""

import dataclasses
from typing import Literal

Kind = Literal["svc", "rbf", "linear_svm", "ridge"]

# libsvm's model grows with the square of the classes.
LIBSVM_MOST_CLASSES = 100


@dataclasses.dataclass(frozen=True)
class SVMSettings:
    """Which SVM, and how features are scaled for it.

    Attributes:
        kind: scikit-learn's `SVC` with a linear ("svc") or an RBF kernel ("rbf"); `LinearSVM`; or "ridge",
            the least-squares SVM.
        scaling: "shared" divides all centred features by one number and "columns" each by its own
            deviation; both leave a total variance of 1, so that one range of C suits every K.
            "coates" is (f - mean) / sqrt(variance + 0.01).
        balanced: whether each class counts equally, whatever its size.
    """

    kind: Kind = "svc"
    scaling: Literal["shared", "columns", "coates", "none"] = "shared"
    balanced: bool = False
