"""A sweep leaves the process as it found it, and shares a folder safely."""

import os
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from sklearn import decomposition
from threadpoolctl import threadpool_info, threadpool_limits

import jaxufl
from jaxufl import data
from jaxufl.sweeps.job import Sweep
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.run import Observer


def slow_pca(before_fit):
    class Slow(decomposition.PCA):
        def fit(self, X, y=None):
            before_fit(self.n_components)
            return super().fit(X)

    return Slow()


@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
def test_nothing_runs_after_a_sweep_has_raised(blobs, tmp_path, stop):
    if stop is KeyboardInterrupt and (os.name != "posix" or threading.current_thread() is not threading.main_thread()):
        pytest.skip("Ctrl-C is sent as a POSIX signal to the main thread.")

    def before_fit(k):
        time.sleep(0.1)
        if k == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT) if stop is KeyboardInterrupt else 1 / 0
        time.sleep(0.3)

    threads, handler = set(threading.enumerate()), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(stop):
            jaxufl.sweep(*blobs, methods=[slow_pca(before_fit), "pca"], ks=[1, 2, 3], repeats=1, out=tmp_path)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert set(threading.enumerate()) <= threads


def test_two_sweeps_planned_on_one_folder_keep_each_others_rows(blobs, tmp_path):
    dataset = data.from_arrays(*blobs)
    jobs = [Sweep(dataset, SweepOptions(methods=name, ks=[2], repeats=1), tmp_path) for name in ("pca", "fda")]
    for job in jobs:
        job.execute(Observer())
    assert pd.read_csv(tmp_path / "results.csv")["method"].tolist() == ["pca", "fda"]


def test_sweeps_that_overlap_in_threads_leave_blas_and_the_warnings_as_they_were(blobs):
    def settings():
        return [each["num_threads"] for each in threadpool_info()], list(warnings.filters)

    def sweep(before_fit):
        jaxufl.sweep(*blobs, methods=[slow_pca(before_fit)], ks=[2], repeats=1)

    sweep(lambda _: None)  # Libraries add filters as they are imported.
    first_began, second_began = threading.Event(), threading.Event()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        before = settings()
        first = pool.submit(sweep, lambda _: (first_began.set(), second_began.wait(60)))
        first_began.wait(60)
        pool.submit(sweep, lambda _: (second_began.set(), first.result(60))).result()
        assert settings() == before
