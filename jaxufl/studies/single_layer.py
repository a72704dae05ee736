"""Single-layer networks, after Coates, Lee and Ng (AISTATS 2011)."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jaxufl import data
from jaxufl.engine.candidate import Candidate
from jaxufl.probes.squared_hinge import SquaredHinge
from jaxufl.studies.protocol import Findings, first_rows, percentages, run_protocol
from jaxufl.studies.single_layer_published import published
from jaxufl.sweeps.candidates import at_each_k
from jaxufl.sweeps.run import Observer, Run
from jaxufl.sweeps.variants import named_methods, variants
from jaxufl.tasks.trial import Sizes

LEARNERS = ("kmeans", "kmeans_hard", "gmm", "sparse_ae", "rbm")
_PATCH = 6
_PATCHES_AN_IMAGE = 8
_MOST_PATCHES = 400_000
_MOST_K = {"gmm": 800}
# The weight of the SVM's mean loss: the demo's for the headline, and otherwise validated, as in the paper.
_DEMO_LOSS_WEIGHT = 100
_LOSS_WEIGHTS = (3, 15, 100, 500)


@dataclasses.dataclass(frozen=True)
class Study:
    """What is varied, and how it is drawn.

    Attributes:
        axis: the column along the figure's x axis.
        changes: each departs from the headline's settings.
        in_panels: whether each learner gets a panel of its own.
    """

    learners: Sequence[str]
    ks: Sequence[int] = (1600,)
    axis: str = "k"
    changes: Sequence[Mapping[str, Any]] = ({},)
    loss_weights: Sequence[float] = _LOSS_WEIGHTS
    in_panels: bool = False

    def ks_of(self, learner: str) -> Sequence[int]:
        """A curve over K ends where the paper's does."""
        return [k for k in self.ks if k <= _MOST_K.get(learner, k)] or self.ks


_KS = (100, 200, 400, 800, 1200, 1600)
_BUT_THE_MIXTURE = [name for name in LEARNERS if name != "gmm"]
# Nearest to the paper: every whitened direction, and 50 passes over all patches after those over a sample.
_EXACT = {"whitening": "zca", "tolerance": 0}
STUDIES = {
    "headline": Study(["kmeans"], loss_weights=[_DEMO_LOSS_WEIGHT]),
    "largest": Study(["kmeans"], [4000], changes=[_EXACT], loss_weights=[_DEMO_LOSS_WEIGHT]),
    "table": Study(["raw", "sparse_ae", "rbm", "kmeans_hard", "kmeans"]),
    "whitening": Study(LEARNERS, _KS, changes=[{}, {"whitening": "none"}], in_panels=True),
    "k": Study(LEARNERS, _KS),
    "stride": Study(_BUT_THE_MIXTURE, axis="stride", changes=[{}, {"stride": 2}, {"stride": 4}, {"stride": 8}]),
    "receptive_field": Study(_BUT_THE_MIXTURE, axis="patch", changes=[{}, {"patch": 8}, {"patch": 12}]),
}


def run(
    dataset: data.Dataset,
    study: str = "headline",
    *,
    methods: Sequence[str] | None = None,
    ks: Sequence[int] | None = None,
    n_train: int | None = None,
    settings: Mapping[str, Any] | None = None,
    repeats: int = 1,
    seed: int = 0,
    out: Path | None = None,
    observer: Observer | None = None,
) -> Findings:
    """The paper's table, or one of its studies. All but `headline` and `largest` can share an `out`, and so their rows.

    Args:
        n_train: shrinks the run to the first n training rows, 8n patches and the first n/5 test rows.
        settings: as in a sweep. Where there are lists, each point's variant is chosen on validation rows.
    """
    if study not in STUDIES:
        raise ValueError(f"study must be one of {', '.join(STUDIES)}, not {study!r}.")
    plan, settings = STUDIES[study], dict(settings or {})
    has_variants = any(isinstance(value, list) and len(value) > 1 for value in settings.values())
    validate = has_variants or len(plan.loss_weights) > 1
    points: dict[str, dict[str, Any]] = {}

    def design(sizes: Sizes) -> list[Candidate]:
        candidates, chosen = [], named_methods(methods or plan.learners)
        n_patches = min(_PATCHES_AN_IMAGE * sizes.n_learn, _MOST_PATCHES)
        probe = SquaredHinge("coates", cs=tuple(each / sizes.n_labeled for each in plan.loss_weights))
        for change in plan.changes:
            common = {"n_patches": n_patches} if any(method.has_k for method in chosen.values()) else {}
            for variant, method in variants(chosen, common | settings | dict(change), _PATCH):
                label = variant + "".join(f"[{name}={value}]" for name, value in change.items())
                learner = variant.partition("[")[0]
                curve = learner + (", not whitened" if change.get("whitening") == "none" else "")
                points[label] = {"learner": learner, "curve": curve}
                points[label] |= {name: getattr(method.steps[0], name, 1) for name in ("stride", "patch")}
                candidates += at_each_k(label, method, ks or plan.ks_of(learner), sizes, probe)[0]
        return candidates

    done = run_protocol(
        dataset,
        lambda repeat, seed: first_rows(dataset, n_train, validate, repeat, seed),
        design,
        identity={"study": "single_layer", "n_train": n_train, "validation": validate},
        repeats=repeats,
        seed=seed,
        out=out,
        observer=observer,
    )
    return _findings(done, study, points, dataset.name)


def _findings(done: Run, study: str, points: Mapping[str, Mapping[str, Any]], data_name: str) -> Findings:
    from jaxufl.report import figures  # Matplotlib is slow to import.

    axis = STUDIES[study].axis
    asked = pd.DataFrame([{"method": each.label, "k": each.k, **points[each.label]} for each in done.plan.candidates])
    rows = asked.merge(done.state.table, on=["method", "k"])
    by_validation = rows.sort_values("val_accuracy", ascending=False, kind="stable")
    rows = by_validation.drop_duplicates(["curve", "k", "stride", "patch", "repeat"]).sort_index()
    curves = rows.assign(method=rows["curve"])
    if axis != "k" and rows["k"].nunique() > 1:
        curves["method"] += ", K = " + rows["k"].astype(str)
    paper = {name: curve for name, curve in published(data_name, study).items() if name in set(curves["method"])}
    tables = {study: percentages(curves, "method", axis)}
    if paper:
        tables[f"{study}_published"] = 100 * pd.DataFrame(paper).T.sort_index(axis=1).rename_axis("method")
        ours = 100 * curves.pivot_table("test_accuracy", "method", axis, sort=False)
        tables[f"{study}_minus_published"] = (ours - tables[f"{study}_published"].reindex_like(ours)).round(1)

    widest = rows[(rows["status"] != "failed") & (rows["learner"] != "raw") & (rows["repeat"] == 0)]
    widest = widest.sort_values("k", kind="stable", ascending=False).drop_duplicates("curve").sort_index()
    panels = {
        row.curve: filters[:64]
        for row in widest.sort_values("learner", kind="stable").itertuples()
        if (filters := getattr(done.pipeline(row.method, row.k).steps[0], "components_", None)) is not None
    }
    xlabel = {"stride": "Stride", "patch": "Receptive field"}.get(axis)
    draw = figures.curves_in_panels if STUDIES[study].in_panels else figures.curves
    drawn = {study: draw(curves, x=axis, published=paper, xlabel=xlabel)}
    return Findings(rows, tables, drawn | ({f"{study}_filters": figures.image_grid(panels)} if panels else {}))
