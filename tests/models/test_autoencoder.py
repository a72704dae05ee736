import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.special import expit

import jaxufl
from jaxufl.models.autoencoder import Autoencoder
from jaxufl.models.spectrum import unit_rows
from jaxufl.models.training import train
from jaxufl.studies.ae_vs_pca import POST_AUTOENCODER
from jaxufl.sweeps.methods import METHODS

MASK = jnp.ones(3)


def in_float64(params):
    return {name: np.asarray(value, float) for name, value in params.items()}


@pytest.mark.parametrize("tied", [False, True])
def test_the_loss_is_the_documented_sum(rng, key, tied):
    model = Autoencoder(output="sigmoid", tied=tied, sparsity=0.7, contraction=0.3, weight_decay=0.2, random_bias=True)
    x, params = rng.random((9, 5)).astype("f4"), model.init(key, 5, MASK)
    p = in_float64(params)
    decoder = p["weights"] if tied else p["decoder"]
    h = expit(x @ p["weights"].T + p["bias"])
    r, mean = expit(h @ decoder + p["decoder_bias"]), h.mean(0)
    jacobians = (h * (1 - h))[:, :, None] * p["weights"]
    expected = (
        -(x * np.log(r) + (1 - x) * np.log(1 - r)).sum(1).mean()
        + 0.7 * (0.05 * np.log(0.05 / mean) + 0.95 * np.log(0.95 / (1 - mean))).sum()
        + 0.3 * np.square(jacobians).sum((1, 2)).mean()
        + 0.1 * (np.square(p["weights"]).sum() + (not tied) * np.square(decoder).sum())
    )
    assert model.batch_loss(params, 0 * MASK, key, x, MASK)[0] == pytest.approx(expected, rel=1e-5)


def test_the_posts_recipe_has_the_toolboxs_gradient(rng, key):
    model = POST_AUTOENCODER.to_model().replace(noise="none")
    x, params, before = rng.random((9, 5)).astype("f4"), model.init(key, 5, MASK), np.float32([0.1, 0.2, 0.3])
    gradient, after = jax.grad(model.batch_loss, has_aux=True)(params, before, key, x, MASK)
    p = in_float64(params)
    h = expit(x @ p["weights"].T + p["bias"])
    r, mean = expit(h @ p["decoder"] + p["decoder_bias"]), 0.99 * before + 0.01 * h.mean(0)
    output_delta = (r - x) * r * (1 - r)
    hidden_delta = (output_delta @ p["decoder"].T + 0.05 * (0.95 / (1 - mean) - 0.05 / mean)) * h * (1 - h)
    np.testing.assert_allclose(after, mean, rtol=1e-5)
    np.testing.assert_allclose(gradient["weights"], hidden_delta.T @ x / 9, atol=1e-6)
    np.testing.assert_allclose(gradient["decoder"], h.T @ output_delta / 9, atol=1e-6)


def test_saturated_units_keep_the_sparsity_penalty_finite(rng, key):
    model = Autoencoder(output="linear", sparsity=1.0)
    params = model.init(key, 5, MASK) | {"bias": jnp.array([100.0, -100.0, 0.0])}
    x = rng.random((9, 5)).astype("f4")
    (loss, _), gradient = jax.value_and_grad(model.batch_loss, has_aux=True)(params, 0 * MASK, key, x, MASK)
    assert all(np.isfinite(leaf).all() for leaf in [loss, *gradient.values()])


@pytest.mark.parametrize(("n_rows", "batch_size"), [(101, 32), (7, 128)])
def test_every_row_trains_in_every_epoch(key, n_rows, batch_size):
    def loss(params, state, key, rows):
        return -params["seen"][rows].sum(), state

    fit = train(key, loss, {"seen": jnp.zeros(n_rows)}, None, jnp.arange(n_rows), optax.sgd(1.0), 1, batch_size)
    assert fit.params["seen"].min() == 1


def test_a_linear_autoencoder_comes_close_to_pca(digits):
    x = digits[0]
    linear = jaxufl.Autoencoder(8, activation="linear", output="linear", scaling="range", epochs=600).fit(x)
    best = jaxufl.PCA(8, scaling="range").fit(x).objective(x)
    assert best <= linear.objective(x) < 1.05 * best


@pytest.mark.usefixtures("optimised")
def test_sparsity_brings_activations_to_their_target(digits):
    features = jaxufl.Autoencoder(30, sparsity=20.0, sparsity_target=0.1, epochs=600).fit_transform(digits[0])
    np.testing.assert_allclose(features.mean(0), 0.1, atol=0.02)


def test_the_settings_for_patches_give_filters_of_one_or_two_sparse_sources(rng):
    atoms = np.linalg.qr(rng.normal(size=(36, 36)))[0]
    sources = 3 * rng.normal(size=(30_000, 36)) * (rng.random((30_000, 36)) < 0.1)
    model = jaxufl.Autoencoder(72, scaling="none", **METHODS["sparse_ae"].on_patches).fit(sources @ atoms)
    cosines = np.abs(unit_rows(model.components_) @ atoms.T).max(1)
    assert cosines.mean() > 0.75 and (cosines > 0.9).mean() > 0.3  # A filter of noise has about 0.4, and a pair 0.7.


@pytest.mark.usefixtures("optimised")
def test_wide_bright_images_do_not_saturate_the_units(rng):
    images = 0.6 + 0.04 * (rng.normal(size=(100, 5)) @ rng.normal(size=(5, 3000))).reshape(100, 50, 60)
    model = jaxufl.Autoencoder(16, epochs=600).fit(images)
    assert np.square(model.reconstruct(images) - images).mean() < 0.15 * images.var()


def test_the_output_unit_suits_the_data(digits, blobs):
    assert jaxufl.Autoencoder(2, epochs=1).fit(digits[0]).model_.output == "sigmoid"
    assert jaxufl.Autoencoder(2, epochs=1).fit(blobs[0]).model_.output == "linear"


@pytest.mark.parametrize(
    "optimizer", ["rmsprop", optax.adamw, optax.polyak_sgd(0.05)], ids=["name", "factory", "built"]
)
def test_any_optax_optimizer_trains_and_the_model_saves(blobs, optimizer, tmp_path):
    model = jaxufl.Autoencoder(4, optimizer=optimizer, noise="gaussian", epochs=60).fit(blobs[0])
    assert model.losses_[-1] < 0.8 * model.losses_[0]
    jaxufl.save(model, tmp_path / "model.npz")
    np.testing.assert_array_equal(jaxufl.load(tmp_path / "model.npz").transform(blobs[0]), model.transform(blobs[0]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activation": "swish"}, "activation must be one of"),
        ({"epochs": 0}, "epochs must be a whole number"),
        ({"learning_rate": -1}, "learning_rate must be a number"),
        ({"noise": "masking", "noise_level": 1}, "noise_level must be below 1"),
        ({"optimizer": "adamant"}, "Optax optimizer"),
        ({"output": "sigmoid"}, "scaling='range'"),
        ({"learning_rate": 1e4, "optimizer": "sgd"}, "diverged"),
    ],
)
def test_bad_settings_are_named(blobs, settings, message):
    with pytest.raises(ValueError, match=message):
        jaxufl.Autoencoder(2, **settings).fit(blobs[0])


@pytest.mark.parametrize("k", [20, 200])
def test_a_k_sparse_code_has_top_k_units_on_and_none_dead(digits, k):
    fitted = jaxufl.Autoencoder(k, activation="linear", top_k=3, epochs=40).fit(digits[0])
    is_on = fitted.transform(digits[0]) != 0
    assert (is_on.sum(1) == 3).all() and is_on.any(0).all()
    three_components = jaxufl.PCA(3).fit(digits[0])
    errors = [np.square(each.reconstruct(digits[0]) - digits[0]).mean() for each in (fitted, three_components)]
    assert errors[0] < 0.8 * errors[1]
