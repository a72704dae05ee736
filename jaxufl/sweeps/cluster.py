"""Running a sweep's candidates on a Dask cluster. The process that starts the sweep plans it and writes its folder.

Dask runs a lost worker's tasks again, and a task needs nothing but the data, which each worker is given as it joins.
"""

import contextlib
import dataclasses
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

import jax

from jaxufl import __version__
from jaxufl.compute.executor import shared_executor
from jaxufl.compute.precision import Precision, using_precision
from jaxufl.data import Dataset, Split
from jaxufl.engine.candidate import Outcome
from jaxufl.engine.evaluate import Work, evaluate
from jaxufl.engine.graph import Graph
from jaxufl.models.base import Model
from jaxufl.steps import Step
from jaxufl.steps.frozen import networks
from jaxufl.sweeps.process import ONE_BLAS_THREAD, QUIET_SOLVERS
from jaxufl.tasks.base import Task
from jaxufl.tasks.trial import Trial

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise ImportError('--scheduler needs Dask: run pip install ".[cluster]" in the checkout.') from error

_SECONDS_TO_CONNECT = 10


class _Data(distributed.WorkerPlugin):
    """A sweep's data on one worker, with the rows and fitted steps of the repeat that it last worked on."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.version = dataset, __version__

    def setup(self, worker: Any) -> None:
        if self.version != __version__:
            raise ValueError(f"A worker has jaxufl {__version__}, and this sweep {self.version}: install one on all.")
        self._last: tuple[Trial, Graph] | None = None
        self._mutex = threading.Lock()

    def repeat(self, split: Split, repeat: int, seed: int) -> tuple[Trial, Graph]:
        with self._mutex:
            trial, graph = self._last or (None, None)
            if trial is None or (trial.repeat, len(trial.split.labeled)) != (repeat, len(split.labeled)):
                trial = Trial(self.dataset, split, repeat, seed)
            self._last = trial, graph if graph and graph.seed == seed else Graph(seed)
            return self._last


@dataclasses.dataclass(frozen=True)
class Cluster:
    """The engine's `Elsewhere`. `name` is that of this sweep's data on the workers."""

    client: distributed.Client
    name: str
    precision: Precision

    def takes(self, work: Work) -> bool:
        """Not a pretrained network, which reads the images' files, nor a class that a worker cannot import."""
        return not any(networks(each.step) or not _is_importable(each.step) for each in work.among)

    def submit(self, work: Work, task: Task) -> Future[list[Outcome]]:
        trial = work.trial
        candidates = [
            [dataclasses.replace(each, transformers=()) for each in part] for part in (work.candidates, work.among)
        ]
        # Dask would take the steps apart to look for its futures among them, so they travel as bytes.
        order = cloudpickle.dumps(((trial.split, trial.repeat, trial.seed), candidates, task, self.precision))
        return self.client.get_executor(pure=False).submit(_carry_out, self.name, order)


@contextlib.contextmanager
def joined(scheduler: Any, dataset: Dataset, precision: Precision) -> Iterator[Cluster]:
    """`scheduler` is an address, or a client, which is left open."""
    with contextlib.ExitStack() as stack:
        client, name = scheduler, f"jaxufl-{uuid.uuid4().hex}"
        if isinstance(scheduler, str):
            client = stack.enter_context(
                distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
            )
        stack.callback(lambda: client.status == "running" and client.unregister_worker_plugin(name))
        client.register_plugin(_Data(dataclasses.replace(dataset, pictures=None)), name)
        try:
            yield Cluster(client, name, precision)
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            cause = "its workers kept dying" if isinstance(error, distributed.KilledWorker) else "its scheduler is gone"
            raise OSError(f"The cluster cannot go on: {cause}. Run it again with the same --out.") from error


def _carry_out(name: str, order: bytes) -> list[Outcome]:
    repeat, candidates, task, precision = cloudpickle.loads(order)
    data: Any = distributed.get_worker().plugins[name]
    work = Work(*data.repeat(*repeat), *candidates)
    with ONE_BLAS_THREAD, QUIET_SOLVERS, using_precision(precision), shared_executor() as executor:
        outcomes = list(evaluate([work], task, executor))
    # Only the first repeat's models are kept.
    return [Outcome(each.row) if each.row.repeat else each._replace(features=()) for each in outcomes]


def _is_importable(step: Step) -> bool:
    """A class that is sent by value, as one from a script or a notebook would be, is no longer a JAX pytree."""
    kinds: list[type] = []

    def note(node: Any) -> bool:
        kinds.extend([type(node)] * isinstance(node, Step | Model))
        return False

    jax.tree.leaves(step, is_leaf=note)
    return not any(kind.__module__ == "__main__" or "<locals>" in kind.__qualname__ for kind in kinds)
