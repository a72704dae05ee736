"""The profile is injected, so these run on any CPU."""

import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

import jaxufl
from jaxufl.compute import devices, matrix, precision
from jaxufl.compute.matrix import Matrix
from jaxufl.engine import graph
from jaxufl.models import svm
from jaxufl.models.kmeans import squared_distances

ROUNDING = devices.CPU._replace(rounds=True)


def error(values, exact):
    return np.linalg.norm(values - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("profile", "asked", "n_outputs", "is_rounded"),
    [
        (ROUNDING, "auto", 128, True),
        (ROUNDING, "float32", 128, False),
        (ROUNDING, "auto", 8, False),
        (devices.CPU, "auto", 128, False),
    ],
)
def test_only_large_products_are_rounded_and_only_where_allowed(rng, profile, asked, n_outputs, is_rounded):
    x, weights, slopes = (rng.normal(size=shape) for shape in ((50, 100), (n_outputs, 100), (50, n_outputs)))
    with devices.using_profile(profile), jaxufl.using_precision(asked), precision.rounding(True):
        values, backward = jax.vjp(precision.product, jnp.float32(x), jnp.float32(weights))
        found = values, *backward(jnp.float32(slopes))
    for each, exact in zip(found, (x @ weights.T, slopes @ weights, slopes.T @ x), strict=True):
        assert each.dtype == np.float32 and (
            1e-4 < error(each, exact) < 5e-3 if is_rounded else error(each, exact) < 1e-6
        )


def test_rounded_distances_keep_their_norms_and_their_padding(rng):
    x, centres, mask = rng.normal(size=(200, 80)), rng.normal(size=(128, 80)), np.arange(128) < 100
    with devices.using_profile(ROUNDING), precision.rounding(True):
        squares = squared_distances(jnp.float32(x), jnp.float32(centres), jnp.float32(mask))
    assert 1e-5 < error(squares[:, :100], np.square(x[:, None] - centres[:100]).sum(2)) < 5e-4
    assert not squares[:, 100:].any()


def test_patches_classify_as_well_when_rounded_and_an_exact_model_stays_exact(digits):
    x, y = digits[0].reshape(-1, 8, 8), digits[1]
    scores, layer = [], jaxufl.PatchFeatures(384, patch=5, n_patches=4000, whitening="zca")
    for profile in (ROUNDING, devices.CPU):
        with devices.using_profile(profile):
            features = layer.fit_transform(x)
        scores.append(RidgeClassifier(100).fit(features[:400], y[:400]).score(features[400:], y[400:]))
    assert scores[0] > scores[1] - 0.011 > 0.95
    with devices.using_profile(ROUNDING):
        np.testing.assert_allclose(layer.transform(x), features, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("profile", [devices.CPU._replace(working_floats=500), devices.ACCELERATOR])
@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
def test_a_matrix_multiplies_as_float64_does(rng, profile, dtype):
    values, right, left = (
        (100 + rng.normal(size=(300, 20))).astype(dtype),
        rng.normal(size=(3, 20)),
        rng.random((3, 300)),
    )
    with devices.using_profile(profile):
        matrix, exact = Matrix(values), values.astype(float)
    assert matrix.is_on_device == profile.has_own_memory and (matrix[5:9] == exact[5:9]).all()
    assert error(matrix.times(right), right @ exact.T) < 5e-5
    assert error(matrix.weighted_sums(np.float32(left)), left @ exact) < 5e-5
    np.testing.assert_allclose(matrix.column_moments, [exact.mean(0), exact.var(0)], rtol=1e-4)


def test_sums_with_many_outputs_are_not_held_for_every_block_at_once(rng, monkeypatch):
    alive, most, product = weakref.WeakValueDictionary(), [], matrix.weighted_sums

    def counted(block, weights):
        alive[len(most)] = sums = np.array(product(block, weights))
        most.append(len(alive))
        return sums

    monkeypatch.setattr(matrix, "weighted_sums", counted)
    with devices.using_profile(devices.CPU._replace(working_floats=1)):
        sums = Matrix(np.ones((1600, 3), "f4")).weighted_sums(np.ones((40, 1600), "f4"))
    assert (sums == 1600).all() and len(most) == 100 and max(most) < 50


def test_the_svms_loop_on_a_device_finds_the_hosts_solutions_in_one_program(digits, monkeypatch):
    x, signs = digits[0].astype("f4"), svm.one_against_rest(digits[1], np.arange(10))
    costs = np.array([c * (np.arange(len(x)) % 3 != fold) for c in (0.01, 1) for fold in range(2)])
    with devices.using_profile(devices.CPU):
        on_host = svm.solve_many(svm.Design(x, x.mean(0), x.std(0) + 1), signs, costs, [None] * 4)
    calls, program = [], svm._solve_on_device
    monkeypatch.setattr(svm, "_solve_on_device", lambda *given: calls.append(given) or program(*given))
    with devices.using_profile(devices.ACCELERATOR):
        on_device = svm.solve_many(svm.Design(x, x.mean(0), x.std(0) + 1), signs, costs, [None] * 4)
    np.testing.assert_allclose(*([each.objective for each in side] for side in (on_device, on_host)), rtol=1e-3)
    (given,) = calls
    for platform in ("cuda", "tpu"):
        text = program.trace(*given).lower(lowering_platforms=(platform,)).as_text()
        assert "while" in text and "callback" not in text and "f64" not in text


def test_half_size_features_on_the_host_or_a_device_score_as_whole_ones(digits, monkeypatch):
    monkeypatch.setattr(graph, "_MATRIX_VALUES", 1000)
    held, build, scores = [], Matrix.__init__, []
    monkeypatch.setattr(
        Matrix, "__init__", lambda self, values, **named: held.append(values) or build(self, values, **named)
    )
    for profile in (devices.CPU, ROUNDING, devices.ACCELERATOR):
        held.clear()
        with devices.using_profile(profile):
            result = jaxufl.sweep(
                digits[0].reshape(-1, 8, 8),
                digits[1],
                methods="omp",
                patch=4,
                ks=[6],
                classifier="linear_svm",
                c=[7.5],
                settings={"n_patches": 2000},
                repeats=1,
            )
        scores.append(result.table.loc[0, ["val_score", "test_score"]].to_numpy(float))
        (labeled,) = (each for each in held if each.shape == (result.summary["data"]["n_labeled"], 192))
        assert labeled.dtype.itemsize == (2 if profile.rounds else 4)
        assert isinstance(labeled, jax.Array) == profile.has_own_memory
    np.testing.assert_allclose(scores[1:], [scores[0]] * 2, atol=0.012)


def test_very_wide_pooled_codes_are_halved_on_any_device_unless_float32_is_asked_for():
    with devices.using_profile(devices.CPU):
        assert [precision.pooled_type(width) for width in (16_000, 100_000)] == [jnp.float32, jnp.bfloat16]
        with jaxufl.using_precision("float32"):
            assert precision.pooled_type(100_000) == jnp.float32
