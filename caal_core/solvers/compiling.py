"""The one way in which the package calls Numba."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import is_jitted

# Sums may be reordered, so that they vectorise, and NaN never occurs. Infinity keeps its meaning.
FAST_MATH = {"afn", "arcp", "contract", "nnan", "nsz", "reassoc"}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if there is a folder to write to.

    Numba's cache notices changes to the function's own file only. Naming the function after this file
    and those whose compiled code it can call makes it notice those too.
    """
    callees = [value.py_func for value in function.__globals__.values() if is_jitted(value)]
    stamp = zlib.crc32(Path(__file__).read_bytes())
    for callee in callees:
        if callee.__module__ != function.__module__:
            stamp = zlib.crc32(
                Path(callee.__code__.co_filename).read_bytes() + callee.__qualname__.encode(), stamp
            )
    function.__qualname__ += f"_{stamp:x}"
    options: dict[str, Any] = {"fastmath": FAST_MATH, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no writable folder
        return njit(**options)(function)
