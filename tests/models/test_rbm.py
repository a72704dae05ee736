import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import jaxufl
from jaxufl.compute import noise
from jaxufl.models.rbm import RBM

VISIBLE, HIDDEN = (np.float32(list(itertools.product([0, 1], repeat=n))) for n in (4, 3))
MASK = jnp.ones(3)


@pytest.fixture
def params(rng):
    shapes = {"weights": (3, 4), "bias": (3,), "visible_bias": (4,)}
    return {name: rng.normal(size=shape).astype("f4") for name, shape in shapes.items()}


def energies(p):
    """Of every binary (v, h): (16, 8)."""
    return -(VISIBLE @ p["visible_bias"])[:, None] - HIDDEN @ p["bias"] - VISIBLE @ p["weights"].T @ HIDDEN.T


def log_probabilities(p):
    return logsumexp(-energies(p), axis=1) - logsumexp(-energies(p))


@pytest.mark.parametrize("visible", ["binary", "gaussian"])
def test_free_energy_and_features_match_enumeration(params, visible):
    model = RBM(visible=visible, sigma=0.7)
    table = np.stack([model.energy(params, VISIBLE, np.tile(h, (16, 1))) for h in HIDDEN], axis=1)
    if visible == "binary":
        np.testing.assert_allclose(table, energies(params), atol=1e-5)
    np.testing.assert_allclose(model.free_energy(params, VISIBLE, MASK), -logsumexp(-table, axis=1), atol=1e-4)
    np.testing.assert_allclose(model.encode(params, VISIBLE, MASK), softmax(-table, axis=1) @ HIDDEN, atol=1e-5)


def run_chains(model, params, key):
    def sweep(v, key):
        return model.gibbs(key, params, v, MASK), None

    return np.asarray(jax.lax.scan(sweep, jnp.zeros((40_000, 4)), noise.split(key, 60))[0])


def test_binary_chains_reach_the_models_distribution(params, key):
    states = run_chains(RBM(visible="binary"), params, key) @ [8, 4, 2, 1]
    shares = np.bincount(states.astype(int), minlength=16) / len(states)
    np.testing.assert_allclose(shares, np.exp(log_probabilities(params)), atol=0.008)


def test_gaussian_chains_reach_the_models_mean(params, key):
    params["weights"] *= 0.4
    centres = params["visible_bias"] + HIDDEN @ params["weights"]
    expected = softmax(HIDDEN @ params["bias"] + np.square(centres).sum(1) / (2 * 0.8**2)) @ centres
    np.testing.assert_allclose(run_chains(RBM(visible="gaussian", sigma=0.8), params, key).mean(0), expected, atol=0.03)


def test_long_chains_give_the_exact_likelihood_gradient(params, key):
    model, x = RBM(visible="binary", gibbs_steps=25, weight_decay=0.0), np.tile(VISIBLE[[3, 12]], (20_000, 1))
    gradient, _ = jax.grad(model.batch_loss, has_aux=True)(params, x, key, x, MASK)
    features = softmax(-energies(params), axis=1) @ HIDDEN
    excess = np.exp(log_probabilities(params)) - np.isin(range(16), [3, 12]) / 2
    np.testing.assert_allclose(gradient["weights"], (features * excess[:, None]).T @ VISIBLE, atol=0.01)


@pytest.mark.parametrize("persistent", [False, True])
def test_training_raises_the_exact_likelihood(persistent):
    x = np.tile(VISIBLE[[3, 12]], (64, 1))
    fitted = jaxufl.RBM(3, persistent=persistent, epochs=400, learning_rate=0.05).fit(x).params_
    fitted = fitted | {"weights": fitted["weights"][:3], "bias": fitted["bias"][:3]}
    assert np.exp(log_probabilities(fitted))[[3, 12]].sum() > 0.8  # Independent bits would give 1/8.
