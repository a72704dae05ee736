"""A scheduler in this process and two worker processes, all on the loopback interface."""

import json
import socket

import pandas as pd
import psutil
import pytest

import jaxufl
from jaxufl.models.pca import PCA
from jaxufl.sweeps.run import Run

distributed = pytest.importorskip("distributed")

SWEEP = {"methods": ["pca", "dae"], "ks": [8, 16, 80], "settings": {"epochs": 4}, "c": [10], "repeats": 4}
SCORES = ["method", "k", "repeat", "val_score", "test_score"]
WORKER = "-m distributed.cli.dask_worker --no-nanny --no-dashboard --nthreads=1 --host=127.0.0.1".split()  # noqa: SIM905


@pytest.fixture
def client():
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=0, **settings) as cluster, cluster.get_client() as client:
        yield client


def test_two_workers_give_one_processes_rows_even_if_one_is_killed(client, start, digits, tmp_path, monkeypatch):
    address = client.scheduler.address
    workers = [start(*WORKER, address) for _ in range(2)]
    alone = jaxufl.sweep(*digits, **SWEEP)
    client.wait_for_workers(2, timeout=120)

    together = jaxufl.sweep(*digits, **SWEEP, scheduler=address, out=tmp_path / "two")
    pd.testing.assert_frame_equal(together.table[SCORES], alone.table[SCORES])
    assert (together.best.predict(digits[0]) == alone.best.predict(digits[0])).all()
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert address not in json.dumps(together.summary, default=str)

    record = Run._record

    def record_and_kill(run, outcome, trial):
        """The worker is frozen first, so that it dies holding a task of the next repeat."""
        record(run, outcome, trial)
        if len(run.state.listed_rows) == 12:
            psutil.Process(workers[0].pid).suspend()
            client.loop.add_callback(client.loop.call_later, 1, workers[0].kill)

    monkeypatch.setattr(Run, "_record", record_and_kill)
    survived = jaxufl.sweep(*digits, **SWEEP, scheduler=client)
    assert workers[0].wait(10) != 0
    pd.testing.assert_frame_equal(survived.table[SCORES], alone.table[SCORES])
    # The client is still open, and the data is gone from the worker that is left.
    (plugins,) = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    assert not any(name.startswith("jaxufl") for name in plugins)


def test_a_model_that_no_worker_could_import_runs_here(client, blobs):
    class Local(PCA): ...

    # The cluster has no workers, so this ends only if nothing is sent.
    result = jaxufl.sweep(blobs[0], methods={"local": Local()}, ks=[3], scheduler=client)
    assert result.summary["best"]["method"] == "local"


def test_a_scheduler_that_does_not_answer_is_named_and_nothing_is_written(blobs, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxufl.sweeps.cluster._SECONDS_TO_CONNECT", 1)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(OSError, match=address):
            jaxufl.sweep(*blobs, methods="pca", scheduler=address, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
