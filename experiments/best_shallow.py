"""python -m experiments.best_shallow [--recipes=medium,large]

Mirror-invariant OMP dictionaries in up to three layers, under a linear SVM, on CIFAR-10. Recipes run into
one --out share a figure of accuracy against time. On two cores, the default takes about 13
minutes and scores about 85%, and four_networks takes 45 minutes and 14 GB and scores about 87%."""

from typing import Any

from absl import flags

from jaxufl.cli import parsing, study

FLAGS = study.define_flags()
flags.DEFINE_string("data", "cifar10", "cifar10, or any labelled images.", FLAGS)
parsing.define_list("recipes", "medium", "Any of one_layer, medium, large and four_networks.", FLAGS)
flags.DEFINE_integer("n_train", None, "Use the first n training rows and the first n/5 test rows.", flag_values=FLAGS)


def main(**common: Any) -> Any:
    from jaxufl import data
    from jaxufl.studies import best_shallow

    return best_shallow.run(data.load(FLAGS.data), FLAGS.recipes, n_train=FLAGS.n_train, **common)


if __name__ == "__main__":
    study.run("best_shallow", main, FLAGS, __doc__)
