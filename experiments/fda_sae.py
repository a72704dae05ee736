"""python -m experiments.fda_sae [--datasets=A,C] [--study=depth]

FDA-SAE and its rivals on Pendigits (A), MNIST (B), ORL (C) and AR (D): accuracy, time and scatter
plots. All the sets take about six minutes on two cores."""

from typing import Any

from absl import flags

from jaxufl.cli import parsing, study

FLAGS = study.define_flags(repeats=3)
parsing.define_list("datasets", "A,A_published,A3,A4,B,B3,B4,C,D", "The paper's sets, or digits or digits3.", FLAGS)
flags.DEFINE_string("study", "tables", "tables, or depth for the effect of depth and activation.", FLAGS)


def main(**common: Any) -> Any:
    from jaxufl.studies import fda_sae

    return fda_sae.run(FLAGS.datasets, FLAGS.study, **common)


if __name__ == "__main__":
    study.run("fda_sae", main, FLAGS, __doc__)
