"""What a run predicted for its test rows, as a metric receives it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from caal_core.parts import Array

UNSEEN = -1e30  # the decision value of a class that has no label yet


class Truth(NamedTuple):
    """The test rows of a run."""

    y: Array  # indices into `classes`
    classes: Array
    rare: int  # the index of the data set's smallest class
    weights: Array | None = None  # by class, how many held-out rows each test row stands for


@dataclass(eq=False)
class Predictions:
    """What a metric receives: one run's predictions at many cycles, which are the first axis.

    A metric returns a number for each cycle, or an array of (cycles, classes) for a column a class. One
    that reads `labels`, `scores` or `probabilities` is given a few cycles at a time, as the run goes on.

    Attributes
    ----------
    classes : (classes,)
        The labels, sorted. `rare` is the index of the data set's smallest.
    y, weights : (rows,)
        Each test row's true class, as an index, and its weight, which is 1 unless `max_test` sampled them.
    actual : (classes,)
        Test rows of each class.
    hits, predicted : (cycles, classes)
        Test rows rightly predicted as each class, and all that were predicted as it.
    found : (cycles, classes)
        Rows of the pool that have been given their true label so far.
    labels : (cycles, rows)
        The predicted classes, as indices.
    scores : (cycles, rows, classes)
        Each class against the rest, from the model's decision values, which do not round to ties.
    probabilities : (cycles, rows, classes)
        From `predict_proba`, and 0 for a class with no label yet.

    Examples
    --------
    >>> from caal_core import sweep
    >>> def confidence(predictions):
    ...     return predictions.probabilities.max(axis=2).mean(axis=1)
    >>> results = sweep("pima", "margin", cycles=3, runs=1, metrics={"confidence": confidence}, cache=False)
    >>> bool(results["confidence"].between(0.5, 1).all())
    True
    """

    truth: Truth
    hits: Array
    predicted: Array
    found: Array
    recorded: Mapping[str, Array] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.y, self.classes, self.rare, by_class = self.truth
        by_class = np.ones(len(self.classes), dtype=int) if by_class is None else by_class
        self.weights = by_class[self.y]
        self.actual = by_class * np.bincount(self.y, minlength=len(self.classes))

    @property
    def recalls(self) -> Array:
        """The recall of each class that the test rows hold."""
        present = self.actual > 0
        return self.hits[:, present] / self.actual[present]

    @property
    def labels(self) -> Array:
        """The predicted classes, as indices."""
        return self.recorded["labels"]

    @property
    def probabilities(self) -> Array:
        """Each class's probability."""
        return self.recorded["probabilities"]

    @cached_property
    def scores(self) -> Array:
        """Each class's log-odds against the rest, reading the decision values as logits."""
        return log_odds(self.recorded["decisions"])


type Metric = Callable[[Predictions], Array]


def log_odds(logits: Array) -> Array:
    """log(p / (1 − p)) for the softmax p along the last axis, exact even where p rounds to 1."""
    if logits.shape[-1] == 2:
        second = logits[..., 1] - logits[..., 0]
        return np.stack([-second, second], axis=-1)
    first = logits.argmax(axis=-1)[..., None]
    top, others = np.take_along_axis(logits, first, -1), logits.copy()
    np.put_along_axis(others, first, -np.inf, -1)
    second = others.max(axis=-1, keepdims=True)
    odds = np.exp(others - second)  # against the runner-up, so that their sum cannot vanish
    total = odds.sum(axis=-1, keepdims=True)
    result = logits - top - np.log1p((total - odds) * np.exp(second - top))
    np.put_along_axis(result, first, top - second - np.log(total), -1)
    return result


def by_column(name: str, values: Array, predictions: Predictions) -> dict[str, Array]:
    """A metric's values as columns of the table: one, or one for each class."""
    values, (cycles, classes) = np.asarray(values), predictions.hits.shape
    if values.shape == (cycles, classes):
        return {f"{name}_{label}": values[:, index] for index, label in enumerate(predictions.classes)}
    if values.shape != (cycles,):
        raise ValueError(
            f"The metric {name!r} must return a number for each cycle (the first axis of what it is given), "
            f"or for each cycle and class: {(cycles,)} or {(cycles, classes)} here, not {values.shape}."
        )
    return {name: values}


def needs(metric: Metric, truth: Truth) -> frozenset[str]:
    """Which of "labels", "decisions" and "probabilities" a metric reads when tried on made-up ones."""
    n_classes = len(truth.classes)
    right = np.eye(n_classes)[truth.y][None]
    made_up = {"labels": truth.y[None], "decisions": right, "probabilities": (right + 1 / n_classes) / 2}
    read: set[str] = set()

    class Watched(dict[str, Array]):
        def __getitem__(self, name: str) -> Array:
            read.add(name)
            return made_up[name]

    counts = np.bincount(truth.y, minlength=n_classes)[None]
    with np.errstate(all="ignore"):
        metric(Predictions(truth, counts, counts, counts, Watched()))
    return frozenset(read)
