"""python -m experiments.benchmarks.fisher

FDA beside scikit-learn's LDA with Ledoit-Wolf shrinkage, on ORL and MNIST: the seconds of a first fit and
transform, compilation included, and the accuracy of the nearest class mean on the features."""

import time

import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

import jaxufl
from jaxufl import data


def main() -> None:
    for name in ("orl", "mnist"):
        dataset = data.load(name)
        split = data.make_split(dataset, seed=0, validate=False)
        x, y = dataset.x.reshape(len(dataset.x), -1), dataset.y
        rows = {}
        sides = {"jaxufl": jaxufl.FDA(), "peer": LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto")}
        for side, model in sides.items():
            began = time.perf_counter()
            features = model.fit(x[split.labeled], y[split.labeled]).transform(x)
            seconds = time.perf_counter() - began
            classifier = NearestCentroid().fit(features[split.labeled], y[split.labeled])
            rows[side] = {
                "seconds": seconds,
                "accuracy": classifier.score(features[split.test], y[split.test]),
            }
        table = pd.DataFrame(rows).T.rename_axis(name)
        print(table.assign(speedup=table["seconds"]["peer"] / table["seconds"]).round(4), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
