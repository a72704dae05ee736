"""python -m experiments.benchmarks.processes [--jobs=ae_vs_pca,stack_sweep] [--rounds=3]

Times whole processes, start-up and compilation included: jaxufl with an empty compilation cache, jaxufl
with the cache that this left, and the peer. Rounds alternate between them, and the median is shown."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from absl import flags

from jaxufl.cli import script

_PEERS, _STACK = "experiments.benchmarks.peers", "experiments.benchmarks.stack_job"
# Each job's command for jaxufl, and for the peer.
JOBS = {
    "ae_vs_pca": ("experiments.ae_vs_pca --out={out}", f"{_PEERS}.ae_vs_pca tuned"),
    "ae_vs_pca_plain": ("experiments.ae_vs_pca --out={out}", f"{_PEERS}.ae_vs_pca plain"),
    "single_layer_small": (
        "experiments.single_layer --ks=400 --n_train=10000 --out={out}",
        f"{_PEERS}.single_layer 400 10000 cifar10",
    ),
    "single_layer": ("experiments.single_layer --out={out}", f"{_PEERS}.single_layer 1600 50000 cifar10"),
    "single_layer_mnist": (
        "experiments.single_layer --data=mnist --out={out}",
        f"{_PEERS}.single_layer 1600 60000 mnist",
    ),
    "stack_sweep": (f"{_STACK} 25 50 75 100 125", f"{_PEERS}.stack 25 50 75 100 125"),
    "stack": (f"{_STACK} 100", f"{_PEERS}.stack 100"),
}

FLAGS = flags.FlagValues()
flags.DEFINE_list("jobs", "ae_vs_pca,single_layer_small", f"Any of {', '.join(JOBS)}.", FLAGS)
flags.DEFINE_integer("rounds", 3, "How often to run each side.", 1, flag_values=FLAGS)
flags.DEFINE_bool("warm", True, "Whether to run jaxufl a second time, with its cache filled.", FLAGS)
flags.DEFINE_string("release", None, "A checkout of another version, which is timed in place of the peer.", FLAGS)


def gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def run(words: Sequence[str], cache: Path, checkout: str | None = None) -> tuple[str, float, float]:
    """What `python -m *words` prints, its seconds, and its peak memory in GB. `checkout` is where it runs."""
    began, variables = time.perf_counter(), os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables, cwd=checkout) as process:
        printed = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise ValueError(f"`python -m {' '.join(words)}` failed.")
    return printed, time.perf_counter() - began, gigabytes(usage)


def measure(command: str, cache: Path, checkout: str | None) -> dict[str, float]:
    """Seconds, peak memory and the best test accuracy of one process."""
    with tempfile.TemporaryDirectory() as out:
        printed, seconds, size = run([word.format(out=out) for word in command.split()], cache, checkout)
        results = Path(out, "results.csv")
        accuracy = pd.read_csv(results)["test_accuracy"].max() if results.exists() else float(printed.split()[-1])
    return {"seconds": seconds, "GB": size, "accuracy": accuracy}


def main() -> None:
    if unknown := set(FLAGS.jobs) - set(JOBS):
        raise ValueError(f"There is no job {unknown.pop()!r}.")
    for job in FLAGS.jobs:
        ours, theirs = JOBS[job]
        sides = {"jaxufl, cold": ours} | ({"jaxufl, warm": ours} if FLAGS.warm else {})
        sides |= {"release": ours} if FLAGS.release else {"peer": theirs}
        runs = []
        for _ in range(FLAGS.rounds):
            with tempfile.TemporaryDirectory() as cache:
                runs += [
                    {job: side} | measure(command, Path(cache), FLAGS.release if side == "release" else None)
                    for side, command in sides.items()
                ]
        table = pd.DataFrame(runs).groupby(job, sort=False).median()
        print(table.assign(speedup=table["seconds"].iloc[-1] / table["seconds"]).round(4), end="\n\n", flush=True)


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
