"""Steps combine freely, and the engine fits equal work once."""

import re
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn import decomposition

import jaxufl
from jaxufl.compute.allowance import core_count
from jaxufl.compute.executor import parallel_map
from jaxufl.engine.graph import fit_alone
from jaxufl.models.dictionary import Dictionary
from jaxufl.models.fisher import FDA
from jaxufl.models.kmeans import KMeans
from jaxufl.models.pca import PCA
from jaxufl.steps import Chain, Concat, Contrast, Learn, Mirror, OnWindows, Pool, Scale, Whiten
from jaxufl.sweeps import run


def layer(shape, model, pool):
    return OnWindows(shape, Chain(Contrast(), Whiten(), model), pool, n_windows=500)


def test_steps_are_equal_by_value_and_fitting_leaves_them_as_they_were(blobs):
    step = Chain(Scale(), KMeans()).with_k(3)
    ((fitted, _),) = fit_alone([step], blobs[0])
    assert step == Chain(Scale(), Learn(KMeans(), k=3)) and len({step, Chain(Scale(), KMeans()).with_k(3)}) == 1
    assert step.learners[0].params is None and fitted.transform(blobs[0])[:].shape == (120, 3)


def test_a_chain_feeds_each_step_only_the_real_units_of_the_one_before(blobs):
    x = blobs[0]
    ((fitted, _),) = fit_alone([Chain(Learn(KMeans(), k=5), Learn(PCA(), k=2))], x)
    expected = decomposition.PCA(2).fit_transform(jaxufl.KMeans(5, scaling="none").fit_transform(x))
    np.testing.assert_allclose(np.abs(fitted.transform(x)[:]), np.abs(expected), atol=1e-3)


def test_a_concatenation_sweeps_saves_and_equals_its_parts(blobs, tmp_path):
    x, step = blobs[0], Chain(Scale(), Concat(PCA(), KMeans()))
    parts = [jaxufl.PCA(3, scaling="auto").fit_transform(x), jaxufl.KMeans(3).fit_transform(x)]
    np.testing.assert_allclose(jaxufl.Features(3, step=step).fit_transform(x), np.hstack(parts), atol=1e-4)
    result = jaxufl.sweep(*blobs, methods={"both": step}, ks=[2, 3], repeats=1, out=tmp_path)
    assert result.table["dimension"].tolist() == [4, 6]
    np.testing.assert_array_equal(jaxufl.load(tmp_path).transform(x), result.best.transform(x))


def test_a_step_that_reads_labels_inside_a_concatenation_is_fitted_for_each_fold(rng):
    x, y = rng.normal(size=(60, 300)), rng.permutation(60) % 2
    result = jaxufl.sweep(x, y, methods={"both": Chain(Scale(), Concat(PCA(), FDA()))}, ks=[1], repeats=4)
    assert result.summary["best"]["val_accuracy"] < 0.7


def test_windows_of_a_signal_match_a_loop(rng):
    signals = rng.normal(size=(10, 30, 2)).astype("f4")
    step = OnWindows((5,), Learn(Dictionary(threshold=0.0), k=3), Pool(1, "max"), stride=2, n_windows=200)
    ((fitted, _),) = fit_alone([step], signals)
    responses = np.stack([signals[:, at : at + 5].reshape(10, -1) for at in range(0, 26, 2)], 1)
    responses = responses @ fitted.inner.params["weights"][:3].T
    expected = np.maximum(np.concatenate([responses, -responses], axis=2), 0).max(1)
    np.testing.assert_allclose(fitted.transform(signals)[:], expected, atol=1e-4)


def test_equal_work_is_done_once_across_methods_folds_and_mirroring(digits, monkeypatch):
    fits = []
    for kind in (Scale, Whiten):
        monkeypatch.setattr(
            kind, "fit", lambda step, inputs, fit=kind.fit: fits.append(type(step)) or fit(step, inputs)
        )
    plain = layer((4, 4), KMeans(), Pool(2))
    methods = {
        "plain": Chain(Scale(), plain),
        "mirrored": Chain(Scale(), Mirror(plain)),
        "atoms, then FDA": Chain(Scale(), layer((4, 4), Dictionary(), Pool(1)), Learn(FDA(), k=9)),
    }
    result = jaxufl.sweep(digits[0].reshape(-1, 8, 8), digits[1], methods=methods, ks=[8, 16], repeats=1, c=10)
    assert fits == [Scale, Whiten] and (result.table["test_accuracy"] > 0.6).all()


def test_nested_maps_keep_their_order_on_a_few_threads():
    threads = set()

    def inner(value):
        threads.add(threading.get_ident())
        return value

    nested = parallel_map(lambda i: parallel_map(lambda j: parallel_map(inner, [(i, j)] * 9), range(9)), range(9))
    assert nested == [[[(i, j)] * 9 for j in range(9)] for i in range(9)] and len(threads) <= 3 * core_count() + 1


def test_only_the_calling_thread_writes(blobs, tmp_path, monkeypatch):
    writers, add = set(), run.Store.add
    monkeypatch.setattr(run.Store, "add", lambda *given: writers.add(threading.current_thread()) or add(*given))
    jaxufl.sweep(*blobs, methods=["pca", "fda"], ks=[1, 2], repeats=2, out=tmp_path)
    assert writers == {threading.current_thread()}


@pytest.mark.parametrize("path", sorted(Path(jaxufl.__file__).parent.iterdir()), ids=lambda path: path.name)
def test_only_the_executor_starts_threads(path):
    starters = [each.name for each in path.rglob("*.py") if re.search(r"ThreadPool|Thread\(", each.read_text())]
    assert starters == (["executor.py"] if path.name == "compute" else [])
