"""Timing one call within a process."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

_SECONDS_OF_REPEATS = 0.6


def timed(call: Callable[[], Any], compiles: bool = True) -> tuple[Any, float, float]:
    """The result, the seconds of the first call, and the median of later ones, unless they are slow and alike."""
    times: list[float] = []
    while not times or ((compiles or times[0] < 2) and sum(times[1:]) < _SECONDS_OF_REPEATS):
        began, result = time.perf_counter(), None
        result = call()
        times.append(time.perf_counter() - began)
    return result, times[0], float(np.median(times[1:] or times))
