import gc
import os

import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits

jax.config.update("jax_numpy_rank_promotion", "raise")

# Most of the tests' time is compiling, and this halves it. `make test-colab` compiles as users do.
UNOPTIMISED = "jax_disable_most_optimizations"
jax.config.update(UNOPTIMISED, os.environ.setdefault(UNOPTIMISED.upper(), "1") == "1")
gc.set_threshold(100_000)  # As the commands do: tracing makes many objects that live on.


@pytest.fixture(autouse=True, scope="session")
def shared_cache(tmp_path_factory):
    """All workers, and the processes that they start, compile a program once, and not into the user's own cache."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "compiled"
    for name, value in {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


@pytest.fixture
def optimised(monkeypatch):
    """For a test that computes for longer than it compiles, in this process or in those that it starts."""
    before = jax.config.read(UNOPTIMISED)
    monkeypatch.setenv(UNOPTIMISED.upper(), "0")
    jax.config.update(UNOPTIMISED, False)
    yield
    jax.config.update(UNOPTIMISED, before)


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
