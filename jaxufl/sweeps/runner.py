"""Running candidates: some threads learn features, family by family, while others train SVMs on them."""

import dataclasses
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.blocks import take
from jaxufl.compute.groups import grouped
from jaxufl.compute.threads import Pool, core_count, raise_if_cancelled, thread_map
from jaxufl.compute.widths import padded_width
from jaxufl.estimators import together
from jaxufl.models.failures import Diverged, Refused
from jaxufl.sweeps import costs
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.scoring import Learned, Outcome, failure, score_candidate, training_rows
from jaxufl.sweeps.trial import Trial

# Features that wait for an SVM may hold this much before learning pauses.
_WAITING_BYTES = 1 << 29
# These fail a row. Any other error is a bug or a full memory, and a winner chosen past it could be the wrong one.
_FAILURES = (Diverged, Refused, np.linalg.LinAlgError)


def run_candidates(
    trial: Trial,
    candidates: Sequence[Candidate],
    among: Sequence[Candidate],
    metric: str,
    record: Callable[[Outcome], None],
    overlap: bool,
) -> None:
    """Calls `record`, from any thread, with each candidate's outcome as it finishes.

    Rounding depends on which fits share a program, so the candidates are learned beside those of `among`
    that they would be if all of those were run. A resumed run then repeats a whole one to the last bit.
    Without `overlap` one thing runs at a time, which is slower but times each row fairly.
    """

    def finish(candidate: Candidate, learned: Learned) -> None:
        try:
            outcome = score_candidate(trial, candidate, learned, metric)
        except _FAILURES as error:
            outcome = failure(trial, candidate, error)
        record(outcome)

    def start(family: list[Candidate]) -> None:
        for candidate, learned in _learn_or_fail(trial, family, wanted, record):
            raise_if_cancelled()
            size = 1 + sum(part.nbytes for part in learned.features or ())
            waiting.append((pool.submit(finish, candidate, learned), size))
            del learned
            _wait_until_within(waiting, most_waiting)

    wanted, cohorts = set(map(id, candidates)), set(map(_cohort, candidates))
    families = grouped((each for each in among if _cohort(each) in cohorts), _family)
    most_waiting = min(_WAITING_BYTES, memory.limit() // 4) if overlap else 0
    light = all(costs.peak_bytes(each, trial.sizes) < most_waiting for each in candidates)
    waiting: list[tuple[Future, int]] = []
    with Pool(core_count()) as pool:
        list((thread_map if light else map)(start, families))
        for future, _ in waiting:
            future.result()


def _family(candidate: Candidate) -> Hashable:
    return together.family(candidate.steps[0]), candidate.learns_from_all


def _cohort(candidate: Candidate) -> Hashable:
    """Equal for candidates that may share a program, or one set of features."""
    return _family(candidate), None if together.is_nested(candidate.steps[0]) else padded_width(candidate.k)


def _wait_until_within(waiting: list[tuple[Future, int]], most_bytes: int) -> None:
    while sum(size for future, size in waiting if not future.done()) > most_bytes:
        wait([future for future, _ in waiting if not future.done()], return_when=FIRST_COMPLETED)
    for future, _ in waiting:
        if future.done():
            future.result()  # An error ends the sweep now, and not after every other row.


def _learn_or_fail(
    trial: Trial, family: list[Candidate], wanted: set[int], record: Callable[[Outcome], None]
) -> Iterator[tuple[Candidate, Learned]]:
    unfinished = {id(candidate): candidate for candidate in family if id(candidate) in wanted}
    try:
        for candidate, learned in _learn(trial, family, wanted):
            yield unfinished.pop(id(candidate)), learned
            del learned
    except _FAILURES as error:
        for candidate in unfinished.values():
            record(failure(trial, candidate, error))


def _learn(trial: Trial, family: list[Candidate], wanted: set[int]) -> Iterator[tuple[Candidate, Learned]]:
    """Fits the family's first steps together. Candidates with the same first step share its fit and features."""
    groups = grouped(family, lambda candidate: together.identity(candidate.steps[0]))
    firsts = [together.seeded(group[0].steps[0], trial.seed) for group in groups]
    groups = [[candidate for candidate in group if id(candidate) in wanted] for group in groups]

    began = time.perf_counter()
    rows = trial.split.learn if family[0].learns_from_all else trial.split.labeled
    begun = together.fit_without_labels(firsts, trial.rows(rows))
    learning = (time.perf_counter() - began) / len(set(map(together.identity_before_labels, firsts)))
    subsets = training_rows(trial)

    plain = [index for index, first in enumerate(begun) if not together.uses_labels(first)]
    parts = (trial.x_labeled, trial.x_test) if len(trial.split.labeled) else ()
    encoded = [index for index in plain if groups[index] or together.is_nested(begun[index])]
    streams = [together.transform_each([begun[index] for index in encoded], x) for x in parts]
    for index in encoded:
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
            together.fit_with_labels(starts, take(trial.x_labeled, rows), trial.y_labeled[rows], n_classes)
            for rows in subsets
        ]
        seconds = learning + (time.perf_counter() - began) / len(supervised)
        for index, versions in zip(supervised, zip(*by_subset, strict=True), strict=True):
            yield from ((candidate, Learned(versions, None, seconds)) for candidate in groups[index])
