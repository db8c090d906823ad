"""Find columns that agree with the labels more closely than chance allows."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.special import gammaln

from caal_core.parts import Array

PER_CLASS = 100  # labels that are looked at
ROWS_PER_SLIP = 25  # one label in so many may disagree with a column of categories
# The chance of a false alarm, over all columns, if the labels had nothing to do with them. Honest
# measurements often part a few labels perfectly, so a threshold needs far stronger evidence.
COPY_CHANCE, VALUE_CHANCE, THRESHOLD_CHANCE = 1e-3, 1e-4, 1e-10


def copies(frame: pd.DataFrame, source: pd.Series) -> list[Hashable]:
    """The columns that are the source column under other names for its values, such as 0 and 1."""
    labels = value_codes(source)
    found = []
    for rows in (np.flatnonzero(labels > 0), np.arange(len(labels) * (labels == 0).any())):
        if len(np.unique(labels[rows])) < 2:  # first its known rows, then with a gap as one more class
            continue
        few = rows[sample_of(labels[rows])]
        for name, column in frame.iloc[few].items():
            if name != source.name and _is_one_to_one(codes := value_codes(column), labels[few]):
                is_unlikely = _log_chance(codes, labels[few]) < np.log(COPY_CHANCE / frame.shape[1])
                if is_unlikely and _is_one_to_one(value_codes(frame[name])[rows], labels[rows]):
                    found.append(name)
    return found


def sample_of(labels: Array) -> Array:
    """The positions of the last `PER_CLASS` labels of each class, in order of class."""
    order = np.argsort(labels, kind="stable")
    ends = np.searchsorted(labels[order], labels[order], side="right")
    return order[ends - np.arange(len(order)) <= PER_CLASS]


def reproducing(values: Array, labels: Array, is_ordered: Array) -> list[int]:
    """The columns of `values` whose values, or thresholds if they are ordered, give the labels.

    The labels are class numbers, sorted.
    """
    (n, width), sizes = values.shape, np.unique(labels, return_counts=True)[1]
    if len(sizes) < 2:
        return []
    order = np.argsort(values, axis=0, kind="stable")
    changes, ties = (
        np.diff(labels[order], axis=0) != 0,
        np.diff(np.take_along_axis(values, order, 0), axis=0) == 0,
    )
    clashes = (changes & ties).sum(axis=0)
    # Of all the orders of these labels, the share in which each class is one run.
    log_runs = gammaln(len(sizes) + 1) - _log_orders(sizes)
    found = is_ordered & (clashes == 0) & (changes.sum(axis=0) < len(sizes))
    found &= log_runs < np.log(THRESHOLD_CHANCE / width)
    for column in np.flatnonzero(ties.any(axis=0) & (clashes <= n // ROWS_PER_SLIP)):
        codes = np.unique(values[:, column], return_inverse=True, equal_nan=False)[1]
        found[column] |= _log_chance(codes, labels) < np.log(VALUE_CHANCE / width)
    return np.flatnonzero(found).tolist()


def _log_chance(codes: Array, labels: Array) -> float:
    """A bound on the log of the chance that shuffled labels would be as nearly constant within each value."""
    counts = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(counts, (codes, labels), 1)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    sizes, agreeing = counts.sum(axis=0), counts.max(axis=1)
    by_class = np.bincount(counts.argmax(axis=1), agreeing, len(sizes))
    slips = len(labels) - agreeing.sum()
    if slips > len(labels) // ROWS_PER_SLIP or (by_class < 0.75 * sizes).any():
        return 0.0
    choices = len(counts) * np.log(len(sizes)) + slips * np.log(
        len(labels)
    )  # of each value's class, and slips
    return float(choices - _log_orders(sizes))


def _log_orders(sizes: Array) -> float:
    """The log of the number of orders that labels in classes of these sizes can have."""
    return float(gammaln(sizes.sum() + 1) - gammaln(sizes + 1).sum())


def value_codes(column: pd.Series) -> Array:
    """A number for each value, and 0 for a gap or a blank."""
    if column.dtype.kind == "O":
        texts = (column.map(str) if column.dtype == object else column.astype(str)).str.strip().str.lower()
        column = texts.where(column.notna() & (texts != ""))
    return column.array.factorize()[0] + 1


def _is_one_to_one(codes: Array, labels: Array) -> bool:
    n_values = np.count_nonzero(np.bincount(codes))
    if n_values != np.count_nonzero(np.bincount(labels)):
        return False
    return bool(n_values == len(np.unique(codes * (labels.max() + 1) + labels)))
