import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster, mixture

import jaxufl
from jaxufl.models.dictionary import Dictionary
from jaxufl.models.gmm import GaussianMixture
from jaxufl.models.kmeans import KMeans

MASK = jnp.ones(4)


@pytest.fixture(params=[6, 40], ids=["narrow", "wide"])
def x(request, rng):
    return (rng.normal(size=(300, request.param)) + 2 * np.eye(4, request.param)[np.arange(300) % 4]).astype("f4")


def test_lloyd_matches_scikit_learn_from_the_same_start(x, key):
    params = {"weights": jnp.asarray(x[:4])}
    for _ in range(5):
        params, _ = KMeans().step(key, params, jnp.asarray(x), MASK)
    theirs = cluster.KMeans(4, init=x[:4], max_iter=5, tol=0).fit(x.astype(float))
    np.testing.assert_allclose(params["weights"], theirs.cluster_centers_, atol=1e-4)


def test_codes_follow_their_definitions(x):
    params, z = {"weights": jnp.asarray(x[:4])}, cdist(x, x[:4])
    expected = {
        "distance": z,
        "hard": np.eye(4)[z.argmin(1)],
        "triangle": np.maximum(0, z.mean(1)[:, None] - z),
    }
    for code, features in expected.items():
        np.testing.assert_allclose(KMeans(code=code).encode(params, jnp.asarray(x), MASK), features, atol=1e-4)


def test_with_ample_rows_the_passes_converge(rng):
    x = rng.normal(size=(20_000, 3)) + 6 * rng.normal(size=(8, 3))[rng.integers(8, size=20_000)]
    fitted = jaxufl.KMeans(2, scaling="none").fit(x)
    theirs = cluster.KMeans(2, init=fitted.components_).fit(x)
    assert fitted.objective(x) * x.size == pytest.approx(theirs.inertia_, rel=1e-3)


@pytest.fixture
def two_sources(rng):
    """20,000 rows that alternate between two sources of eight clusters each."""
    cluster_of_row = 2 * rng.integers(8, size=20_000) + np.arange(20_000) % 2
    return 6 * rng.normal(size=(16, 8))[cluster_of_row] + 0.3 * rng.normal(size=(20_000, 8))


def test_rows_that_alternate_are_clustered_as_well_as_by_scikit_learn(two_sources):
    ours = jaxufl.KMeans(16, scaling="none").fit(two_sources).objective(two_sources) * two_sources.size
    assert ours < 1.1 * cluster.KMeans(16, random_state=0, n_init=3).fit(two_sources).inertia_


@pytest.mark.parametrize("estimator", [jaxufl.KMeans, jaxufl.GaussianMixture, jaxufl.Dictionary])
def test_the_order_of_the_rows_does_not_matter(two_sources, rng, estimator):
    orders = two_sources, rng.permutation(two_sources)
    ordered, shuffled = (estimator(48, scaling="none").fit(x).objective(two_sources) for x in orders)
    assert ordered == pytest.approx(shuffled, rel=0.25)


@pytest.mark.parametrize("estimator", [jaxufl.KMeans, jaxufl.GaussianMixture, jaxufl.Dictionary])
def test_tolerance_and_max_passes_are_honoured_on_many_rows(rng, estimator):
    x = rng.random((20_000, 8))
    strict, loose = (estimator(16, max_passes=6, tolerance=tolerance).fit(x).losses_ for tolerance in (0, 0.5))
    assert (len(set(strict)), len(set(loose))) == (6, 2)


def test_a_point_beside_a_distant_centre():
    params, x = {"weights": jnp.array([[30000.0, 0]])}, jnp.array([[30001.0, 0], [30000, 0]])
    assert KMeans(code="distance").encode(params, x, jnp.ones(1)).tolist() == [[1], [0]]


@pytest.mark.parametrize("estimator", [jaxufl.KMeans(5), jaxufl.GaussianMixture(5), jaxufl.Dictionary(5)], ids=repr)
def test_more_units_than_distinct_rows(estimator):
    x = np.repeat([[0.0, 0], [1, 5], [9, 2]], 20, axis=0)
    features = estimator.fit_transform(x)
    assert np.isfinite(features).all() and len(np.unique(features, axis=0)) == 3


def test_a_large_table_is_clustered_as_well_as_by_scikit_learn(rng):
    x = rng.normal(size=(20_000, 20)) + 4 * rng.normal(size=(30, 20))[rng.integers(30, size=20_000)]
    ours = jaxufl.KMeans(60, scaling="none").fit(x).objective(x) * x.size
    assert ours < 1.05 * cluster.KMeans(60, random_state=0).fit(x).inertia_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_matches_scikit_learn_from_the_same_start(x):
    start = {"weights_init": np.full(4, 0.25), "means_init": x[:4], "precisions_init": np.ones_like(x[:4])}
    theirs = mixture.GaussianMixture(4, covariance_type="diag", reg_covar=0.01, max_iter=6, tol=0, **start)
    theirs.fit(x.astype(float))
    model, losses = GaussianMixture(), []
    params = {"weights": jnp.asarray(x[:4]), "variances": jnp.ones_like(x[:4]), "proportions": MASK / 4}
    for _ in range(6):
        params, loss = model.step(params, jnp.asarray(x), MASK, 0.01)
        losses.append(loss)
    assert (np.diff(losses) < 0).all()
    np.testing.assert_allclose(params["variances"], theirs.covariances_, atol=2e-3)
    np.testing.assert_allclose(model.encode(params, x, MASK), theirs.predict_proba(x), atol=2e-3)
    np.testing.assert_allclose(model.objective(params, x, MASK), -theirs.score_samples(x), rtol=1e-3)


@pytest.mark.parametrize("k", [2, 4])
def test_a_mixture_of_two_distant_points(k):
    x = np.repeat([[-7001.0], [7001.0]], 10, axis=0)
    model = jaxufl.GaussianMixture(k).fit(x)
    np.testing.assert_allclose(
        model.params_["variances"][:k], model.variance_floor * model.scaling_.apply(x).var(), rtol=1e-3
    )
    np.testing.assert_allclose(model.transform(x).sum(1), 1, rtol=1e-5)


def test_an_omp_pass_and_the_soft_threshold_by_hand():
    params, x = {"weights": jnp.eye(2)}, jnp.array([[2.0, 1], [-1, 0], [0, 3]])
    better, residual = Dictionary().step(params, x, jnp.ones(2))
    np.testing.assert_allclose(better["weights"], [np.array([5, 2]) / 29**0.5, [0, 1]], rtol=1e-6)
    assert residual == pytest.approx(1 / 3)
    codes = Dictionary(threshold=0.5).encode(params, x, jnp.ones(2))
    assert codes.tolist() == [[1.5, 0.5, 0, 0], [0, 0, 0.5, 0], [0, 2.5, 0, 0]]
