"""python -m experiments.benchmarks.interfaces [--models=pca,ae] [--inputs=large] [--interfaces=estimator,sweep]

Times each model's fit and transform through the pure function, the estimator and the command, and a sweep
over five K, beside the fastest peer whose features are as good. Each line runs in a process of its own.
All of it takes about an hour on two cores."""

import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from absl import flags

from experiments.benchmarks import processes
from experiments.benchmarks.cases import CASES, INPUTS, make_input
from experiments.benchmarks.peers import tensors
from experiments.benchmarks.peers.learners import PEERS
from experiments.benchmarks.timing import timed
from jaxufl.cli import script
from jaxufl.estimators.learner import step_of

INTERFACES = ("function", "estimator", "sweep", "command")
_EQUAL_MISFIT = 1.03, 0.005  # A peer is as good up to this factor, plus this much.

FLAGS = flags.FlagValues()
flags.DEFINE_list("models", list(CASES), "The models to time.", FLAGS)
flags.DEFINE_list("inputs", list(INPUTS), "The inputs to time them on.", FLAGS)
flags.DEFINE_list("interfaces", list(INTERFACES), "The interfaces to time.", FLAGS)
flags.DEFINE_bool("peers", True, "Whether to time the peers too.", FLAGS)
flags.DEFINE_string("out", "interfaces.csv", "Where every measurement is written.", FLAGS)


def in_process(model: str, name: str, side: str, sweep: bool, file: Path) -> dict[str, float]:
    import jax

    jax.config.update("jax_enable_compilation_cache", False)
    case, is_peer = CASES[model], side in PEERS[model]
    if is_peer:
        tensors.set_up()
    with np.load(file) as arrays:
        x, y, ks = case.shaped(arrays["X"]), arrays["y"][: case.most_rows], case.ks(name)
    rows = jax.device_put(x) if side == "function" else x  # JAX's functions take its arrays, as PyTorch's take tensors.
    fit = PEERS[model].get(side) or getattr(case, f"by_{side}")
    compiles, before = not is_peer or side in ("torch.compile", "aeon"), psutil.Process().memory_info().rss
    if sweep:
        run = (lambda: [fit(x, y, k)(x).shape for k in ks]) if is_peer else (lambda: case.by_sweep(x, y, ks))
        return dict(zip(("sweep_first", "sweep"), timed(run, compiles)[1:], strict=True))
    transform, *fits = timed(lambda: fit(rows, y, ks[len(ks) // 2]), compiles)
    features, *transforms = timed(lambda: transform(rows), compiles)
    added = processes.gigabytes(resource.getrusage(resource.RUSAGE_SELF)) - before / 1e9
    figures = [*fits, *transforms, added, case.judge(features, x, y)]
    return dict(zip(("fit_first", "fit", "transform_first", "transform", "GB", "misfit"), figures, strict=True))


def by_command(model: str, name: str, file: Path) -> dict[str, float]:
    """Whole processes. Only a model that needs labels gets them, and with them an SVM."""
    case, figures = CASES[model], {}
    with tempfile.TemporaryDirectory() as folder, np.load(file) as arrays:
        rows, cache = Path(folder, "rows.npz"), Path(folder, "cache")
        np.savez(
            rows, X=case.shaped(arrays["X"]), **({"y": arrays["y"]} if step_of(case.estimator).reads_labels else {})
        )
        for turn in ("_first", ""):
            commands = {
                "fit": f"sweep {case.flags} --ks={case.ks(name)[2]} --repeats=1 --out={folder}/run{turn}",
                "transform": f"transform --model={folder}/run{turn} --out={folder}/features.npy",
            }
            for verb, command in commands.items():
                # A child's peak memory starts from this large process's, so it is left out.
                _, figures[verb + turn], _ = processes.run(["jaxufl", *command.split(), f"--data={rows}"], cache)
    return figures


def compare(model: str, name: str, file: Path, apart: Callable[..., dict[str, float]]) -> pd.DataFrame:
    case, sweeps = CASES[model], "sweep" in FLAGS.interfaces and CASES[model].is_learner
    ours = ["function", "estimator"] if "function" in FLAGS.interfaces and case.is_learner else ["estimator"]
    lines = {side: apart(model, name, side, False, file) for side in [*ours, *(PEERS[model] if FLAGS.peers else ())]}
    if sweeps:
        lines["estimator"] |= apart(model, name, "sweep", True, file)
    if "command" in FLAGS.interfaces and case.flags:
        lines["command"] = by_command(model, name, file)
    table = pd.DataFrame(lines).T.rename_axis("side")
    if FLAGS.peers and PEERS[model]:
        peers, (factor, slack) = table.loc[list(PEERS[model])], _EQUAL_MISFIT
        peers = peers[peers["misfit"] <= max(factor * table["misfit"]["estimator"] + slack, peers["misfit"].min())]
        if sweeps:
            fastest = str((peers["fit"] + peers["transform"]).idxmin())
            loop = apart(model, name, fastest, True, file)
            table.loc[fastest, list(loop)] = list(loop.values())
        for verb in table.columns.intersection(["fit", "transform", "sweep"]):
            table.loc[ours, f"{verb}_speedup"] = table[verb][peers.index].min() / table[verb][ours]
    return table.reset_index().assign(model=model, input=name).set_index(["input", "model", "side"])


def main() -> None:
    for flag, known in {"models": list(CASES), "inputs": list(INPUTS), "interfaces": list(INTERFACES)}.items():
        if unknown := set(getattr(FLAGS, flag)) - set(known):
            raise ValueError(f"--{flag} takes {', '.join(known)}, not {unknown.pop()!r}.")
    # Each process is forked from one that has only imported the libraries, so a first call counts compiling alone.
    context, tables = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(["experiments.benchmarks.cases", "experiments.benchmarks.peers.learners"])

    def apart(*arguments: Any) -> dict[str, float]:
        with ProcessPoolExecutor(1, context) as process:
            return process.submit(in_process, *arguments).result()

    for name in FLAGS.inputs:
        with tempfile.TemporaryDirectory() as folder:
            x, y = make_input(*INPUTS[name][0])
            np.savez(file := Path(folder, "input.npz"), X=x, y=y)
            for model in FLAGS.models:
                tables.append(compare(model, name, file, apart))
                print(tables[-1].to_string(na_rep="", float_format="{:.3g}".format, index_names=False), flush=True)
                pd.concat(tables).to_csv(FLAGS.out)


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
