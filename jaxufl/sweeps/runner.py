"""Running candidates: this thread learns the features of one family while others train the last one's SVMs."""

import dataclasses
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from jaxufl.compute.threads import core_count
from jaxufl.estimators import together
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.scoring import Learned, Outcome, failure, score_candidate, training_rows
from jaxufl.sweeps.trial import Trial

# Features that wait for an SVM may hold this much before learning pauses.
_WAITING_BYTES = 1 << 29


def run_candidates(
    trial: Trial, candidates: Sequence[Candidate], metric: str, record: Callable[[Outcome], None]
) -> None:
    """Calls `record`, from any thread, with each candidate's outcome as it finishes."""

    def finish(candidate: Candidate, learned: Learned) -> None:
        try:
            outcome = score_candidate(trial, candidate, learned, metric)
        except ValueError as error:
            outcome = failure(trial, candidate, error)
        record(outcome)

    waiting: dict[Future, int] = {}
    pool = ThreadPoolExecutor(core_count())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The row records it.
        try:
            for family in _families(candidates):
                for candidate, learned in _learn_or_fail(trial, family, record):
                    size = sum(part.nbytes for part in learned.features or ())
                    waiting[pool.submit(finish, candidate, learned)] = size
                    del learned
                    while sum(size for future, size in waiting.items() if not future.done()) > _WAITING_BYTES:
                        next(future for future in waiting if not future.done()).exception()
            for future in waiting:
                future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _families(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    families = defaultdict(list)
    for candidate in candidates:
        families[together.family(candidate.steps[0]), candidate.learns_from_all].append(candidate)
    return list(families.values())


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
    sharers = defaultdict(list)
    for candidate in family:
        sharers[together.identity(candidate.steps[0])].append(candidate)
    groups = list(sharers.values())
    firsts = [_seeded(group[0].steps[0], trial.seed) for group in groups]

    began = time.perf_counter()
    rows = trial.split.learn if family[0].learns_from_all else trial.split.labeled
    begun = together.fit_without_labels(firsts, trial.rows(rows))
    learning = (time.perf_counter() - began) / len(groups)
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

    if supervised := [index for index in range(len(begun)) if index not in plain]:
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
    return (
        clone(transformer).set_params(random_state=seed)
        if hasattr(transformer, "random_state")
        else transformer
    )
