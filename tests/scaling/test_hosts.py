"""Two processes on the loopback interface, each standing for a host."""

import json
import socket
import time

import jax
import pandas as pd
import pytest

from jaxufl.cli.main import main
from jaxufl.compute import hosts

SCORES = ["method", "k", "repeat", "val_accuracy", "test_accuracy"]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture
def start_two(start):
    def start_two(*arguments, second=()):
        team = [*arguments, f"--coordinator={free_address()}", "--n_hosts=2"]
        return start(*team, "--host_id=0", "--out=two"), start(*team, "--host_id=1", "--out=unused", *second)

    return start_two


def test_two_hosts_are_killed_resume_and_give_one_hosts_scores(start, start_two, finish, digits_file, tmp_path):
    sweep = ["-m", "jaxufl", "sweep", f"--data={digits_file}", "--methods=pca,dae", "--ks=8:24:4", "--repeats=6"]
    sweep += ["--set=epochs=8", "--c=10"]
    finish(start(*sweep, "--out=one"))

    def finished():
        state = tmp_path / "two/run.json"
        return json.loads(state.read_text())["rows"] if state.exists() else []

    team = start_two(*sweep)
    while not finished() and team[0].poll() is None:
        time.sleep(0.005)
    for process in team:
        process.kill()
        process.wait()
    before = finished()
    assert 0 < len(before) < 66

    first, second = map(finish, start_two(*sweep))
    assert "Best:" in first and "Best:" not in second and not (tmp_path / "unused").exists()
    assert finished()[: len(before)] == before
    one, two = (pd.read_csv(tmp_path / out / "results.csv")[SCORES] for out in ("one", "two"))
    pd.testing.assert_frame_equal(one, two, atol=0.012)


PROGRAM = """
import sys, numpy as np, jaxufl
from jaxufl.compute import hosts
from jaxufl.sweeps import many_hosts

hosts.join(sys.argv[1], 2, int(sys.argv[2]))
scored, evaluate = [], many_hosts.evaluate
many_hosts.evaluate = lambda works, *rest: scored.extend(works[0].candidates) or evaluate(works, *rest)
result = jaxufl.sweep("digits.npz", methods=["pca"], ks=[4, 8, 16], repeats=1)
print(len(scored), len(result.table), result.best.predict(np.load("digits.npz")["X"][:20]))
"""


def test_in_python_the_hosts_share_the_rows_and_each_gets_the_result(start, finish, digits_file):
    address = free_address()
    team = [start("-c", PROGRAM, address, str(host)) for host in (0, 1)]
    first, second = (finish(process).splitlines()[-1].split(maxsplit=1) for process in team)
    assert first[1] == second[1] and first[1].startswith("3 [")
    assert int(first[0]) + int(second[0]) == 4 and "0" not in (first[0], second[0])


def test_hosts_with_different_commands_stop(start_two, digits_file):
    for process in start_two("-m", "jaxufl", "sweep", f"--data={digits_file}", "--ks=4", second=["--seed=1"]):
        assert "hosts were given different" in process.communicate(timeout=120)[0] and process.returncode


def test_only_the_distributed_flag_asks_jax_to_detect_a_cluster(monkeypatch):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *words, **named: calls.append((words, named)))
    monkeypatch.setattr(hosts, "exchange", lambda message: [message])
    for flags in ([], ["--distributed"], ["--coordinator=127.0.0.1:1", "--n_hosts=1", "--host_id=0"]):
        main(["sweep", "--dry_run", *flags])
    explicit = {"cluster_detection_method": "deactivate", "coordinator_bind_address": "127.0.0.1:1"}
    assert calls == [((), {}), (("127.0.0.1:1", 1, 0), explicit)]
