"""Checks of what users pass to a learner."""

import math
from numbers import Integral
from typing import Any

import numpy as np


def as_count(value: Any, what: str) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{what} must be a whole number, not {value!r}.")
    if value < 0:
        raise ValueError(f"{what} cannot be negative, but is {value}.")
    return int(value)


def as_positions(rows: Any, n_rows: int) -> list[int]:
    positions = _as_list(rows)
    for row in positions:
        if type(row) is not int:
            raise TypeError(f"Rows are positions in the pool, so whole numbers, not {row!r}.")
        if not 0 <= row < n_rows:
            raise ValueError(f"Row {row} does not exist: the pool's positions run from 0 to {n_rows - 1}.")
    return positions


def as_labels(labels: Any) -> list[Any]:
    values = _as_list(labels)
    for label in values:
        if not isinstance(label, str | int) and not (isinstance(label, float) and math.isfinite(label)):
            raise ValueError(f"A label is a string, a finite number or a boolean, not {label!r}.")
    return values


def _as_list(values: Any) -> list[Any]:
    """One value or several, as a list of plain Python values."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object:
        return values.tolist()
    several = hasattr(values, "__iter__") and not isinstance(values, str | bytes)
    if not several or getattr(values, "ndim", 1) == 0:
        values = [values]
    elif getattr(values, "ndim", 1) > 1:
        raise ValueError(f"Expected one value or a flat list of them, not something of shape {values.shape}.")
    return [v.item() if isinstance(v, np.generic | np.ndarray) and v.ndim == 0 else v for v in values]
