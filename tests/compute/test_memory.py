import mmap
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

from jaxufl.compute import allowance, blocks, memory

MB = 1 << 20


def is_on_disk(x):
    while isinstance(x, np.ndarray):
        x = x.base
    return isinstance(getattr(x, "obj", x), mmap.mmap)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def test_arrays_go_to_disk_while_memory_is_full_and_leave_no_file(tmp_path):
    with memory.limited(memory.held_bytes() * 2 + 100 * MB):
        held = []
        while not is_on_disk(x := memory.empty((20 * MB,), np.uint8)):
            held.append(x)
        assert held and not list(tmp_path.iterdir())
        held.clear()
        assert not is_on_disk(memory.empty((20 * MB,), np.uint8))


def test_a_full_disk_is_named(monkeypatch):
    monkeypatch.setattr(memory.shutil, "disk_usage", lambda folder: SimpleNamespace(free=10 * MB))
    with memory.limited(MB), pytest.raises(OSError, match=r"do not fit in memory, nor in .*TMPDIR"):
        memory.empty((20 * MB,), np.uint8)


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """A machine of 64 cores, on which this process is in the control group job/step."""
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(allowance, "_GROUPS", tmp_path)
    monkeypatch.setattr(allowance, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(allowance.os, "sched_getaffinity", lambda _: range(64), raising=False)
    return tmp_path


def test_a_containers_or_a_jobs_memory_counts(groups, monkeypatch):
    (groups / "job/step/memory.max").write_text("max\n")
    free = allowance.available_bytes()
    (groups / "job/memory.max").write_text(f"{free // 2}\n")
    assert free // 4 < allowance.available_bytes() < free // 2
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(free // 4 >> 20))
    assert allowance.available_bytes() < free // 4


def test_a_containers_or_a_jobs_cores_count(groups, monkeypatch):
    count = allowance.core_count.__wrapped__
    (groups / "job/step/cpu.max").write_text("max 100000\n")
    assert count() == 64
    (groups / "cpu.max").write_text("550000 100000\n")
    assert count() == 6
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert count() == 3


@pytest.mark.skipif(sys.platform != "linux", reason="Pages are handed back on Linux only.")
@pytest.mark.parametrize("mode", ["r+", "c"])
def test_unsaved_changes_to_a_users_map_survive(tmp_path, mode):
    np.save(tmp_path / "x.npy", np.zeros(64 * MB, np.uint8))
    x = np.load(tmp_path / "x.npy", mmap_mode=mode)
    with memory.limited(8 * MB):
        memory.watch(np.asarray(x)[1:])
        x[:] = 7
        time.sleep(0.05)
    assert x.min() == 7


@pytest.mark.parametrize("limit", [None, MB])
def test_blockwise_operations_equal_numpys(rng, limit):
    x = rng.normal(size=(3000, 500))
    rows, kept = rng.permutation(3000), rng.random(3000) < 0.9
    with memory.limited(limit):
        pairs = [
            (blocks.take(x, rows), x[rows]),
            (blocks.take(x, kept), x[kept]),
            (blocks.mapped(np.abs, x), np.abs(x)),
            (blocks.concatenate([x, x.astype("f4")]), np.concatenate([x, x.astype("f4")])),
            (blocks.contiguous(x.T, "f4"), x.T.astype("f4")),
        ]
    for ours, theirs in pairs:
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert is_on_disk(ours) == bool(limit)
    np.testing.assert_array_equal(blocks.any_rows(lambda part: part > 3.5, x), (x > 3.5).any(1))
