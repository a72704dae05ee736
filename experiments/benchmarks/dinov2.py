"""python -m experiments.benchmarks.dinov2 --zip=PHOTOGRAPHS.zip [--rounds=3]

Times whole processes from a zip of photographs to DINOv2's features, beside transformers, and compares the features."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from absl import flags

from experiments.benchmarks.processes import run
from jaxufl.cli import script

_OURS, _THEIRS = "experiments.benchmarks.dinov2_job", "experiments.benchmarks.peers.dinov2"
SIDES = {
    "jaxufl": (_OURS, "auto"),
    "jaxufl, float32": (_OURS, "float32"),
    "transformers": (_THEIRS, "float32"),
    "transformers, bfloat16": (_THEIRS, "bfloat16"),
}

FLAGS = flags.FlagValues()
flags.DEFINE_string("zip", None, "A zip of photographs.", FLAGS, required=True)
flags.DEFINE_integer("rounds", 3, "How often to run each side.", 1, flag_values=FLAGS)


def features_and_seconds(module: str, mode: str) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        _, seconds, _ = run([module, mode, FLAGS.zip, f"{folder}/features.npy"], Path(folder))
        features = np.load(f"{folder}/features.npy")
    return features / np.linalg.norm(features, axis=1, keepdims=True), seconds


def main() -> None:
    reference, _ = features_and_seconds(_THEIRS, "pixels")
    runs = []
    for side, command in list(SIDES.items()) * FLAGS.rounds:
        features, seconds = features_and_seconds(*command)
        cosine = (features * reference).sum(1).min() if command[0] == _OURS else np.nan
        runs.append({"side": side, "seconds": seconds, "least cosine": cosine})
    table = pd.DataFrame(runs).groupby("side", sort=False).median()
    print(table.assign(ratio=table["seconds"] / table["seconds"]["jaxufl"]).round(6))


if __name__ == "__main__":
    script.run(main, FLAGS, __doc__, sys.argv[1:])
