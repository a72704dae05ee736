"""Running candidates: some threads fit steps, family by family, while others score the features."""

import contextlib
import functools
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from jaxufl.compute import devices, memory
from jaxufl.compute.allowance import core_count
from jaxufl.compute.blocks import concatenate
from jaxufl.compute.executor import OutOfTime, giving_up_when
from jaxufl.compute.groups import grouped
from jaxufl.compute.widths import padded_width
from jaxufl.engine import costs
from jaxufl.engine.candidate import Candidate, Outcome
from jaxufl.engine.graph import Fold, Graph, Node, as_targets, is_nested
from jaxufl.models.failures import Diverged, Refused
from jaxufl.probes.base import Probe
from jaxufl.steps import Chain
from jaxufl.tasks.base import Features, Task, finite_vectors
from jaxufl.tasks.rows import Row
from jaxufl.tasks.trial import Trial

# Jobs that run side by side may take this much memory together. A larger one runs alone.
_OVERLAPPING_BYTES = 1 << 30
_SECONDS_BETWEEN_LOOKS = 0.25  # At the clock, while other processes work.
# These fail a row. Any other error is a bug or a full memory, and a winner chosen past it could be the wrong one.
_FAILURES = (Diverged, Refused, np.linalg.LinAlgError)


class Work(NamedTuple):
    """Candidates to run on one repeat.

    Attributes:
        among: these and any that are done already. Rounding depends on which fits share a program, so `candidates`
            are fitted beside those that they would be if all were run, and a resumed run repeats a whole one exactly.
        devices: the devices to use; by default all.
        fitted_before: gives a candidate's steps as an earlier run fitted them to the same rows, if one did.
        is_late: whether to give up the candidates that are not finished. They then have no outcome.
    """

    trial: Trial
    graph: Graph
    candidates: Sequence[Candidate]
    among: Sequence[Candidate]
    devices: Sequence[Any] = ()
    fitted_before: Callable[[Candidate], Chain | None] = lambda _: None
    is_late: Callable[[], bool] = lambda: False


class Elsewhere(Protocol):
    """Other processes that can run candidates."""

    def takes(self, work: Work) -> bool: ...

    def submit(self, work: Work, task: Task) -> Future[list[Outcome]]: ...


class _Job(NamedTuple):
    """`run` gives outcomes and further jobs."""

    run: Callable[[], Sequence["Outcome | _Job"]]
    work: Work
    n_bytes: float
    is_fit: bool


def evaluate(
    works: Sequence[Work], task: Task, executor: Executor, overlap: bool = True, elsewhere: Elsewhere | None = None
) -> Iterator[Outcome]:
    """Yields each candidate's outcome, on the calling thread, as it finishes.

    Without `overlap` one job runs at a time, which is slower but times each row fairly.
    """
    waiting, running, sent = list[_Job](), dict[Future, _Job](), dict[Future, Work]()
    for work in works:
        for part in _batches(work) if elsewhere else [work]:
            if elsewhere and elsewhere.takes(part):
                sent[elsewhere.submit(part, task)] = part
            else:
                waiting += _fitting_jobs(part, task)
    most_bytes = min(_OVERLAPPING_BYTES, memory.limit() / 2) if overlap else 0
    finished: list[Outcome] = []
    while waiting or running or sent or finished:
        waiting = [job for job in waiting if not job.work.is_late()]
        while (job := _next_job(waiting, list(running.values()), most_bytes)) is not None:
            with devices.using(job.work.devices), giving_up_when(job.work.is_late):
                running[executor.submit(job.run)] = job
        while finished:  # An outcome holds features, which must not be kept while the next are computed.
            yield finished.pop(0)
        sent = {future: work for future, work in sent.items() if not (work.is_late() and future.cancel())}
        finished = _collect(running, sent, waiting)


def _collect(running: dict[Future, _Job], sent: dict[Future, Work], waiting: list[_Job]) -> list[Outcome]:
    """Waits for a job. The jobs that it gives go first, so that rows end early and features do not pile up."""
    outcomes = []
    for future in wait([*running, *sent], _SECONDS_BETWEEN_LOOKS if sent else None, FIRST_COMPLETED).done:
        (running if future in running else sent).pop(future)
        with contextlib.suppress(OutOfTime):
            outcomes += [each for each in future.result() if isinstance(each, Outcome)]
            waiting[:0] = [each for each in future.result() if isinstance(each, _Job)]
    return outcomes


def _batches(work: Work) -> list[Work]:
    """The work in parts that give the same rows wherever each is run."""
    parts = [
        work._replace(candidates=[each for each in among if each in work.candidates], among=among)
        for among in grouped(work.among, _batch)
    ]
    return [part for part in parts if part.candidates]


def _next_job(waiting: list[_Job], running: Sequence[_Job], most_bytes: float) -> _Job | None:
    """Takes the first job that a core is free for, unless it must wait for memory."""
    for index, job in enumerate(waiting):
        if sum(each.is_fit == job.is_fit for each in running) < core_count():
            fits = not running or job.n_bytes + sum(each.n_bytes for each in running) < most_bytes
            return waiting.pop(index) if fits else None
    return None


def _fitting_jobs(work: Work, task: Task) -> Iterator[_Job]:
    batches = set(map(_batch, work.candidates))
    for family in grouped((each for each in work.among if _batch(each) in batches), _family):
        n_bytes = max(costs.estimate(each, work.trial.sizes).peak_bytes for each in family)
        yield _Job(functools.partial(_fit, work, task, family), work, n_bytes, is_fit=True)


def _family(candidate: Candidate) -> Hashable:
    """Equal for candidates whose first parts differ only in K, in traced settings and in how labels refine them."""
    outline = candidate.step.steps[0].map_learners(lambda learner: learner.before_labels().replace(k=None))
    return jax.tree.structure(outline), candidate.learns_from_all


def _batch(candidate: Candidate) -> Hashable:
    """Equal for candidates that may share a program, or one set of features."""
    return _family(candidate), None if is_nested(candidate.step.steps[0]) else padded_width(candidate.k)


def _fit(work: Work, task: Task, family: Sequence[Candidate]) -> list[Outcome | _Job]:
    """Fits the family's steps for every fold, and gives a job that scores each candidate."""
    trial, steps, wanted = work.trial.seen_by(family[0].step), [each.step for each in family], set(work.candidates)
    trial = trial.in_heat() if family[0].is_heat else trial
    root = _root(trial, family[0])
    folds = _folds(trial, root.sample, family[0].is_heat) if any(step.reads_labels for step in steps) else [None]
    for candidate in family:
        if (earlier := work.fitted_before(candidate)) is not None:
            work.graph.adopt(candidate.step, earlier, root)
    try:
        by_fold = [work.graph.fit(steps, root, fold) for fold in folds]
    except _FAILURES as error:
        if len(family) == 1:
            return [_failure(trial, family[0], error)]
        # Alone, each shows whether it was the one. The graph has kept whatever did not fail.
        return [result for each in family if each in wanted for result in _fit(work, task, [each])]
    return [
        _Job(
            functools.partial(_score, trial, task, candidate, *zip(*versions, strict=True)),
            work,
            costs.estimate(candidate, work.trial.sizes).peak_bytes,
            is_fit=False,
        )
        for candidate, versions in zip(family, zip(*by_fold, strict=True), strict=True)
        if candidate in wanted
    ]


def _root(trial: Trial, candidate: Candidate) -> Node:
    learn = trial.x_learn if candidate.learns_from_all else trial.x_labeled
    parts = {"learn": learn, "labeled": trial.x_labeled, "test": trial.x_test}
    return Node.root((candidate.learns_from_all, trial.image_size), parts, (candidate.is_heat, len(trial.x_labeled)))


def _folds(trial: Trial, sample: Hashable, is_heat: bool) -> Sequence[Fold | None]:
    """Each validation fold's training rows and then, unless it is a heat, all the labelled rows."""
    y, n_classes = trial.y_labeled, len(trial.dataset.classes)
    subsets = [train for train, _ in trial.split.folds] + [np.arange(len(y))] * (not is_heat)
    return [Fold((index, sample), rows, as_targets(y[rows], n_classes)) for index, rows in enumerate(subsets)]


def _score(
    trial: Trial, task: Task, candidate: Candidate, steps: Sequence[Chain], nodes: Sequence[Node]
) -> list[Outcome]:
    """`steps` and their `nodes` are those of each fold and then the last, or the last alone if none reads labels."""
    began, step = time.perf_counter(), steps[-1]
    try:
        features = Features(step, [], None)
        if task.uses_probe:
            training = {
                node: _training_features(trial, candidate.probe, own, node)
                for node, own in dict(zip(nodes, steps, strict=True)).items()
            }
            ordered = [training[node] for node in nodes]
            test = nodes[-1].vectors("test", candidate.probe.takes_matrix) if len(trial.x_test) else ordered[-1][:0]
            features = Features(step, ordered, test)
        encoded = time.perf_counter()
        scored = (task.score_heat if candidate.is_heat else task.score)(features, candidate.probe, trial)
    except _FAILURES as error:
        return [_failure(trial, candidate, error)]
    fitting = sum(each.seconds for each in {each for node in nodes for each in node.path()})
    times: dict[str, Any] = {"feature_seconds": fitting + encoded - began}
    times |= {"classify_seconds": time.perf_counter() - encoded} if task.uses_probe else {}
    row = Row(candidate.label, candidate.k, trial.repeat, prior=candidate.prior, **times, **scored.columns)
    kept = (features.training[-1], features.test) if task.uses_probe else ()
    return [Outcome(row) if candidate.is_heat else Outcome(row, step, *scored[1:], kept)]


def _training_features(trial: Trial, probe: Probe, step: Chain, node: Node) -> np.ndarray:
    """Those of the labelled rows, and then of as many others as the probe learns from."""
    features = finite_vectors(node.vectors("labeled", probe.takes_matrix))
    if len(others := trial.unlabeled(probe.most_unlabeled(features.shape[1]))):
        return concatenate([features, finite_vectors(step.transform(others)[:])])
    return features


def _failure(trial: Trial, candidate: Candidate, error: Exception) -> Outcome:
    return Outcome(Row(*candidate.key, trial.repeat, status="failed", note=str(error)))
