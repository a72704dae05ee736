"""python -m experiments.single_layer [--study=whitening] [--ks=400 --n_train=10000]

Coates's single-layer networks on CIFAR-10. The default, triangle k-means at K = 1600, takes about four
minutes on two cores and scores about 78%."""

from typing import Any

from absl import flags

from jaxufl.cli import parsing, study

FLAGS = study.define_flags()
flags.DEFINE_string("data", "cifar10", "cifar10, norb, stl10, or any labelled images.", FLAGS)
flags.DEFINE_string("study", "headline", "headline, largest, table, whitening, k, stride or receptive_field.", FLAGS)
parsing.define_list("methods", None, "The learners; by default the study's.", FLAGS)
parsing.define_list("ks", None, "Numbers of features; by default the study's.", FLAGS)
flags.DEFINE_integer("n_train", None, "Use the first n training rows and the first n/5 test rows.", flag_values=FLAGS)
flags.DEFINE_multi_string("set", [], "[METHOD.]NAME=VALUE[,VALUE...]; validation chooses from a list.", FLAGS)


def main(**common: Any) -> Any:
    from jaxufl import data
    from jaxufl.studies import single_layer

    return single_layer.run(
        data.load(FLAGS.data),
        FLAGS.study,
        methods=FLAGS.methods,
        ks=parsing.whole_numbers(FLAGS.ks),
        n_train=FLAGS.n_train,
        settings=parsing.settings(FLAGS.set),
        **common,
    )


if __name__ == "__main__":
    study.run("single_layer", main, FLAGS, __doc__)
