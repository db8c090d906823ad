"""CPU time in this process, which other work on the machine disturbs less than it does the clock."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from caal_core.parts import Array


def step_seconds(steps: Iterable[Any]) -> Array:
    """The CPU seconds that each item of a generator takes to produce.

    >>> len(step_seconds(sum(range(n)) for n in (10, 100)))
    2
    """
    start = time.process_time()
    return np.diff([start, *(time.process_time() for _ in steps)])


def cpu_seconds(call: Callable[..., Any], /, *arguments: Any, **options: Any) -> float:
    """The CPU seconds that one call takes."""
    return float(step_seconds(call(*arguments, **options) for _ in range(1))[0])
