import gc
import os

import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits

jax.config.update("jax_numpy_rank_promotion", "raise")

# Most of the tests' time is compiling, and these flags save a third of it. `make test-colab` compiles as users do.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true")
gc.set_threshold(100_000)  # As the commands do: tracing makes many objects that live on.


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Commands under test keep their compiled programs out of the user's own cache."""
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "compiled"))


@pytest.fixture(scope="session")
def digits():
    """600 shuffled digits, as flat rows of 0..16."""
    x, y = load_digits(return_X_y=True)
    rows = np.random.default_rng(0).permutation(len(y))[:600]
    return x[rows], y[rows]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def blobs(rng):
    """120 rows of 6 columns in three classes that overlap a little."""
    y = np.arange(120) % 3
    return rng.normal(size=(120, 6)) + 2.5 * np.eye(3, 6)[y], y


@pytest.fixture
def key():
    return jax.random.key(0)
