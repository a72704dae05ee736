"""python -m experiments.benchmarks.loading [--rows=1000000] [--tables=numbers,mixed] [--rounds=3]

Times `jaxufl.data.load` beside `pandas.read_csv` on a CSV file of 30 columns, and on one a tenth as long.
Each reading has a process of its own, and the best round is shown. `cpu` is the time in user code on all cores, since
pandas 3.1 reads on several. The peak is the memory above what the imports took, as a multiple of the float64 size."""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

from experiments.benchmarks.processes import gigabytes
from jaxufl import data
from jaxufl.cli import script

_N_COLUMNS = 30
_TABLES = ("numbers", "mixed")

FLAGS = flags.FlagValues()
flags.DEFINE_integer("rows", 1_000_000, "The rows of the longer file.", 1_000, flag_values=FLAGS)
flags.DEFINE_list("tables", ",".join(_TABLES), "numbers has only a label beside them; mixed has ids and gaps.", FLAGS)
flags.DEFINE_integer("rounds", 3, "How often to run each side.", 1, flag_values=FLAGS)


def write_table(path: Path, kind: str, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, _N_COLUMNS - 1)).round(6)).add_prefix("m")
    if kind == "mixed":
        frame = frame.rename(columns={"m0": "id"}).assign(
            id=np.arange(n_rows),
            m1=rng.choice(["north", "south", "west"], n_rows),
            m2=rng.integers(100, size=n_rows),
            m3=frame["m3"].mask(rng.random(n_rows) < 0.05),
        )
    frame.assign(label=rng.choice(["ash", "elm", "oak"], n_rows)).to_csv(path, index=False, na_rep="NA")


def measure(side: str, small: Path, path: Path) -> tuple[float, float, float]:
    """The seconds, the CPU seconds and the extra gigabytes of one reading. Reading `small` first does the imports."""
    read = data.load if side == "jaxufl" else pd.read_csv
    read(small)
    before, began = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
    read(path)
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF)
    return seconds, after.ru_utime - before.ru_utime, gigabytes(after) - gigabytes(before)


def in_new_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    if unknown := set(FLAGS.tables) - set(_TABLES):
        raise ValueError(f"There is no table {unknown.pop()!r}.")
    results = []
    for kind in FLAGS.tables:
        with tempfile.TemporaryDirectory() as folder:
            small, path = Path(folder, "small.csv"), Path(folder, "table.csv")
            write_table(small, kind, 100)
            for n_rows in (FLAGS.rows // 10, FLAGS.rows):
                in_new_process(write_table, path, kind, n_rows)
                for side in ("jaxufl", "pandas") * FLAGS.rounds:
                    seconds, cpu, size = in_new_process(measure, side, small, path)
                    figures = {"seconds": seconds, "cpu": cpu, "peak": size / (8e-9 * n_rows * _N_COLUMNS)}
                    results.append({"table": kind, "rows": n_rows, "side": side} | figures)
    best = pd.DataFrame(results).pivot_table(index=["table", "rows"], columns="side", aggfunc="min", sort=False)
    print(f"pandas {pd.__version__}\n{best.round(2)}")


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
