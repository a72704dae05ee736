"""Turning the many ways in which libraries fail on a bad file into one message."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


@contextmanager
def reading(subject: object, remedy: str = "") -> Iterator[None]:
    """Report any failure in the block as a ValueError about `subject`.

    Decoders raise nearly every kind of exception on damaged bytes, so none is singled out.
    """
    try:
        yield
    except MemoryError as error:
        raise ValueError(f"{subject} does not fit in memory. Use a part of it.") from error
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split()).rstrip(".")
        raise ValueError(f"{subject} cannot be read: {cause}. {remedy}".strip()) from error


def import_extra(module: str) -> ModuleType:
    """Import a reader that belongs to the `formats` extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ValueError(f'This format needs {module}: run pip install ".[formats]" in the checkout.') from error
