"""Running candidates: some threads learn features, family by family, while others train SVMs on them."""

import dataclasses
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from jaxufl.compute.groups import grouped
from jaxufl.compute.threads import core_count, thread_map
from jaxufl.estimators import together
from jaxufl.sweeps import costs
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.scoring import Learned, Outcome, failure, score_candidate, training_rows
from jaxufl.sweeps.trial import Trial

# Features that wait for an SVM may hold this much before learning pauses.
_WAITING_BYTES = 1 << 29


def run_candidates(
    trial: Trial,
    candidates: Sequence[Candidate],
    metric: str,
    record: Callable[[Outcome], None],
    overlap: bool,
) -> None:
    """Calls `record`, from any thread, with each candidate's outcome as it finishes.

    Without `overlap` one thing runs at a time, which is slower but times each row fairly.
    """

    def finish(candidate: Candidate, learned: Learned) -> None:
        try:
            outcome = score_candidate(trial, candidate, learned, metric)
        except ValueError as error:
            outcome = failure(trial, candidate, error)
        record(outcome)

    def start(family: list[Candidate]) -> None:
        for candidate, learned in _learn_or_fail(trial, family, record):
            size = 1 + sum(part.nbytes for part in learned.features or ())
            waiting.append((pool.submit(finish, candidate, learned), size))
            del learned
            _wait_until_within(waiting, _WAITING_BYTES if overlap else 0)

    families = grouped(candidates, lambda each: (together.family(each.steps[0]), each.learns_from_all))
    light = overlap and all(costs.peak_bytes(each, trial.sizes) < _WAITING_BYTES for each in candidates)
    waiting: list[tuple[Future, int]] = []
    pool = ThreadPoolExecutor(core_count())
    # The work is spread over the cores already; BLAS's own threads would only spin beside it.
    with warnings.catch_warnings(), threadpool_limits(1, "blas"):
        warnings.simplefilter("ignore", ConvergenceWarning)  # The row records it.
        try:
            list((thread_map if light else map)(start, families))
            for future, _ in waiting:
                future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _wait_until_within(waiting: list[tuple[Future, int]], most_bytes: int) -> None:
    while sum(size for future, size in waiting if not future.done()) > most_bytes:
        wait([future for future, _ in waiting if not future.done()], return_when=FIRST_COMPLETED)


def _learn_or_fail(
    trial: Trial, family: list[Candidate], record: Callable[[Outcome], None]
) -> Iterator[tuple[Candidate, Learned]]:
    unfinished = {id(candidate): candidate for candidate in family}
    try:
        for candidate, learned in _learn(trial, family):
            yield unfinished.pop(id(candidate)), learned
            del learned
    except ValueError as error:
        for candidate in unfinished.values():
            record(failure(trial, candidate, error))


def _learn(trial: Trial, family: list[Candidate]) -> Iterator[tuple[Candidate, Learned]]:
    """Fits the family's first steps together. Candidates with the same first step share its fit and features."""
    groups = grouped(family, lambda candidate: together.identity(candidate.steps[0]))
    firsts = [_seeded(group[0].steps[0], trial.seed) for group in groups]

    began = time.perf_counter()
    rows = trial.split.learn if family[0].learns_from_all else trial.split.labeled
    begun = together.fit_without_labels(firsts, trial.rows(rows))
    learning = (time.perf_counter() - began) / len(set(map(together.identity_before_labels, firsts)))
    subsets = training_rows(trial)

    plain = [index for index, first in enumerate(begun) if not together.uses_labels(first)]
    parts = (trial.x_labeled, trial.x_test) if len(trial.split.labeled) else ()
    streams = [together.transform_each([begun[index] for index in plain], x) for x in parts]
    for index in plain:
        began = time.perf_counter()
        learned = Learned([begun[index]] * len(subsets), tuple(map(next, streams)) or None, 0.0)  # type: ignore[arg-type]
        learned = dataclasses.replace(learned, seconds=learning + time.perf_counter() - began)
        yield from ((candidate, learned) for candidate in groups[index])
        del learned

    labeled = (index for index in range(len(begun)) if index not in plain)
    for supervised in grouped(labeled, lambda index: together.program(begun[index])):
        began = time.perf_counter()
        starts, n_classes = [begun[index] for index in supervised], len(trial.dataset.classes)
        by_subset = [
            together.fit_with_labels(starts, trial.x_labeled[rows], trial.y_labeled[rows], n_classes)
            for rows in subsets
        ]
        seconds = learning + (time.perf_counter() - began) / len(supervised)
        for index, versions in zip(supervised, zip(*by_subset, strict=True), strict=True):
            yield from ((candidate, Learned(versions, None, seconds)) for candidate in groups[index])


def _seeded(transformer: together.Transformer, seed: int) -> together.Transformer:
    return clone(transformer).set_params(random_state=seed) if hasattr(transformer, "random_state") else transformer
