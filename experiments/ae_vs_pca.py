"""python -m experiments.ae_vs_pca [--repeats=5]

The autoencoder against PCA on MNIST at K = 10, 20, ..., 150. On two cores a repeat takes about ten
seconds; PCA levels off near 91% and the autoencoder passes 92%."""

from typing import Any

from absl import flags

from jaxufl.cli import parsing, study

FLAGS = study.define_flags()
flags.DEFINE_string("data", "mnist", "Any labelled images.", FLAGS)
parsing.define_list("ks", "10:150:10", "Numbers of features.", FLAGS)
flags.DEFINE_bool("fair_pca", False, "Give PCA the autoencoder's 20,000 rows, not only the labelled 5,000.", FLAGS)


def main(**common: Any) -> Any:
    from jaxufl import data
    from jaxufl.studies import ae_vs_pca

    ks = parsing.whole_numbers(FLAGS.ks) or ae_vs_pca.KS
    return ae_vs_pca.run(data.load(FLAGS.data), ks=ks, fair_pca=FLAGS.fair_pca, **common)


if __name__ == "__main__":
    study.run("ae_vs_pca", main, FLAGS, __doc__)
