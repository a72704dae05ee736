"""python -m experiments.benchmarks.sweeps [--inputs=pendigits,mixed] [--release=FOLDER] [--budget=30]

Times the default sweep as a whole process with an empty compilation cache, beside the time that it estimated. FOLDER is
a checkout of another version, which is timed too. With --budget, the sweep also gets a memory limit of 2 GB."""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import flags

from experiments.benchmarks.processes import run
from experiments.benchmarks.tables import TABLES
from jaxufl import data
from jaxufl.cli import script

FLAGS = flags.FlagValues()
flags.DEFINE_list("inputs", "pendigits,mixed", f"Any of mnist_5000, {', '.join(TABLES)}, named sets or files.", FLAGS)
flags.DEFINE_string("release", None, "A checkout of another version.", FLAGS)
flags.DEFINE_float("budget", None, "The sweep's --time_budget.", flag_values=FLAGS)


def source_of(name: str, folder: Path) -> str:
    if name == "mnist_5000":
        mnist, rows = data.load("mnist"), np.random.default_rng(0).permutation(60_000)[:5000]
        x, y = mnist.x[..., 0], mnist.y
        np.savez(path := folder / "input.npz", X=x[rows], y=y[rows], X_test=x[60_000:], y_test=y[60_000:])
        return str(path)
    if name in TABLES:
        TABLES[name]().to_csv(path := folder / "input.csv", index=False)
        return str(path)
    return name


def measure(source: str, checkout: str | None) -> dict[str, Any]:
    limits = [f"--time_budget={FLAGS.budget}", "--memory_limit=2GB", "--repeats=1"] if FLAGS.budget else []
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        printed, seconds, size = run(
            ["jaxufl", "sweep", f"--data={source}", *limits, f"--out={out}"], Path(folder, "cache"), checkout
        )
        summary, model = json.loads((out / "summary.json").read_bytes()), (out / "model.npz").stat().st_size
    estimate, best = re.search(r"Estimated time.*?([\d,]+) s", printed), summary["best"]
    return {
        "seconds": seconds,
        "estimate": estimate and int(estimate[1].replace(",", "")),
        "GB": size,
        "model, MB": model / 1e6,
        "winner": f"{best['method']} {best['k']}",
        "score": best.get("test_score") or best["test_accuracy"],
        "stopped": summary.get("stopped_by_clock"),
    }


def main() -> None:
    for name in FLAGS.inputs:
        with tempfile.TemporaryDirectory() as folder:
            source = source_of(name, Path(folder))
            sides = {name: None} | ({"release": FLAGS.release} if FLAGS.release else {})
            table = pd.DataFrame([measure(source, checkout) for checkout in sides.values()], list(sides))
        print(table.assign(ratio=table["seconds"] / table["seconds"][name]).round(4).to_string(), flush=True)


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
