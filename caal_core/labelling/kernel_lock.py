"""Keeping the widget's work apart from a running cell's.

JupyterLab can hand a widget's messages to a thread of their own, and an answer must not change the labels
while a cell is working with them.
"""

import threading
from contextlib import suppress
from functools import cache
from typing import Any

from IPython.core.getipython import get_ipython


@cache
def between_cells() -> threading.RLock:
    """A lock that each cell from now on holds while it runs."""
    lock = threading.RLock()

    def take(_cell: Any) -> None:
        lock.acquire()

    def give_back(_result: Any) -> None:
        with suppress(RuntimeError):  # the cell that made the lock never took it
            lock.release()

    if shell := get_ipython():
        shell.events.register("pre_run_cell", take)
        shell.events.register("post_run_cell", give_back)
    return lock
