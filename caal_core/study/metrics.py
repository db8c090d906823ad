"""Scores on the test rows, for any number of classes and for all of a run's cycles at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from caal_core.parts import Array


class Counts(NamedTuple):
    """Numbers of test rows, a column for each class."""

    hits: Array  # rightly predicted, a row for each cycle
    predicted: Array  # a row for each cycle
    actual: Array

    @property
    def recalls(self) -> Array:
        """The recall of each class that the test rows hold."""
        present = self.actual > 0
        return self.hits[:, present] / self.actual[present]


Metric: TypeAlias = Callable[[Counts], Array]


def gmean(counts: Counts) -> Array:
    """The geometric mean of the classes' recalls."""
    recalls = counts.recalls
    return (recalls ** (1 / recalls.shape[1])).prod(axis=1)


def f_measure(counts: Counts) -> Array:
    """The mean F1 score of the classes that occur or are predicted."""
    sizes = counts.predicted + counts.actual
    return (2 * counts.hits / np.maximum(sizes, 1)).sum(axis=1) / (sizes > 0).sum(axis=1)


def accuracy(counts: Counts) -> Array:
    return counts.hits.sum(axis=1) / counts.actual.sum()


def balanced_accuracy(counts: Counts) -> Array:
    """The mean of the classes' recalls."""
    return counts.recalls.mean(axis=1)


METRICS: dict[str, Metric] = {f.__name__: f for f in (gmean, f_measure, accuracy, balanced_accuracy)}
