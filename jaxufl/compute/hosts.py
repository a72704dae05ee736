"""The processes of one `jax.distributed` job, and the messages between them."""

import jax
import numpy as np
from jax.experimental import multihost_utils


def join(coordinator: str | None = None, n_hosts: int | None = None, host_id: int | None = None) -> None:
    """Joins the job at `coordinator`, or with no arguments the cluster that JAX detects."""
    if coordinator is None:
        jax.distributed.initialize()
    else:
        jax.distributed.initialize(
            coordinator,
            n_hosts,
            host_id,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator,  # Or it would listen on every interface.
        )
    exchange(b"")  # The hosts connect at their first message, and wait only half a minute for each other.


def count() -> int:
    return jax.process_count()


def index() -> int:
    return jax.process_index()


def exchange(message: bytes) -> list[bytes]:
    """Every host's message, in the hosts' order. All must call this equally often, each from one thread."""
    lengths = multihost_utils.process_allgather(np.array([len(message)], np.uint32)).ravel()
    padded = message.ljust(1 << max(10, int(lengths.max()).bit_length()))  # Few sizes, so few compilations.
    gathered = multihost_utils.process_allgather(np.frombuffer(padded, np.uint8))
    return [row[:length].tobytes() for row, length in zip(gathered, lengths, strict=True)]


def from_first(message: bytes) -> bytes:
    """The first host's message, on every host."""
    return exchange(b"" if index() else message)[0]
