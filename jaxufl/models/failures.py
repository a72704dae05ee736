"""The two ways in which a fit can fail without anything being broken. A sweep records these, and raises all else."""

import contextlib
import dis
from collections.abc import Iterator

# A ValueError from these means a bug or a full memory, and not a judgement on the data.
_NUMERICAL_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy")


class Diverged(ValueError):
    """Training or its features left the finite numbers."""


class Refused(ValueError):
    """A model says that it cannot learn from this data."""


def is_out_of_memory(error: BaseException) -> bool:
    """XLA reports it as a RuntimeError on a function's first call, and as a ValueError on later ones."""
    return isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)


@contextlib.contextmanager
def may_refuse() -> Iterator[None]:
    """Turns a ValueError into `Refused`, if it comes from a `raise` statement of the model's own."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, Diverged | Refused) or is_out_of_memory(error) or not _is_deliberate(error):
            raise
        raise Refused(str(error)) from error


def _is_deliberate(error: Exception) -> bool:
    origin = error.__traceback__
    assert origin is not None
    while origin.tb_next is not None:
        origin = origin.tb_next
    package = origin.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    is_raise = origin.tb_frame.f_code.co_code[origin.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return is_raise and package not in _NUMERICAL_LIBRARIES
