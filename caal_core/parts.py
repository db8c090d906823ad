"""What the parts of a method receive and return.

    pool → prepare → start → [ labels → augment → balance → fit → query ] → more labels

`Prepare`, `Step`, `Model` and `Query` below are their signatures.
A part that keeps nothing between cycles is a plain callable. Any other is a `Recipe`, whose `bind(pool)`
returns the callable that owns the caches. While a part is bound, the real labels only grow, in the order
taught, and the classes stay the same: anything else binds it afresh. A part may declare `max_rows`, the
largest pool it can bear, and `max_classes`.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

if TYPE_CHECKING:
    from pandas import DataFrame

type Array = NDArray[Any]
type Matrix = Any  # a float array or a CSR matrix
type Table = DataFrame
type Transform = Callable[[Matrix], Matrix]
type Prepare = Callable[[Matrix], Transform]  # fitted on the whole pool, and applied to any rows
type Step = Callable[[TrainingSet], TrainingSet]  # `augment` and `balance`
type Query = Callable[[State, int], Array]  # `start` and `query`: n distinct available rows, the best first
type Part[T] = T | Recipe[T]

PACKAGE = (os.path.dirname(__file__) + os.sep,)  # warnings skip its frames, and point at the user's line
NO_ROWS = np.empty(0, np.intp)
SYNTHETIC = -1  # the position of a row that is not in the pool


@dataclass(eq=False)
class Rows:
    """Prepared rows: the pool that parts are bound to, or rows to predict."""

    X: Matrix
    table: Table | None = None  # the same rows as the user gave them, if as a table
    texts: Any = None  # their text columns, if they have any, to be embedded when a part asks
    embedding_width: int = 0  # so many first columns are an embedding: of length 1, and not rescaled
    _cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @property
    def is_embedding(self) -> bool:
        """Whether all of `X` is an embedding, so that distance ranks rows as the cosine does."""
        return self.embedding_width == self.X.shape[1]

    def take(self, positions: Array) -> Rows:
        """Some of these rows."""
        table = None if self.table is None else self.table.iloc[positions]
        texts = None if self.texts is None else self.texts[positions]
        return Rows(self.X[positions], table, texts, self.embedding_width)

    def cached[T](self, key: Hashable, compute: Callable[[], T], version: object = None) -> T:
        """Keep what depends on the rows alone, across parts and corrections, until `version` changes."""
        if key not in self._cache or self._cache[key][0] != version:
            self._cache.pop(key, None)  # first, to free its memory
            self._cache[key] = version, compute()
        return self._cache[key][1]


@dataclass(eq=False)
class TrainingSet:
    """Labelled rows of a pool, followed by any synthetic rows."""

    pool: Rows
    positions: Array  # in the pool, or SYNTHETIC
    y: Array  # indices into `classes`
    classes: Array  # the labels as taught, sorted
    seed: tuple[int, ...] = (0,)
    synthetic: Array | None = None  # the features of the rows at SYNTHETIC
    given: Array | None = None  # a mask of the real labels that came unasked, if any did

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_real(self) -> int:
        return len(self.y) - (0 if self.synthetic is None else len(self.synthetic))

    @cached_property
    def X(self) -> Matrix:
        X, positions = self.pool.X, self.positions[: self.n_real]
        real = (
            X.take(positions, axis=0) if isinstance(X, np.ndarray) and X.flags.c_contiguous else X[positions]
        )
        return real if self.synthetic is None else np.concatenate([real, self.synthetic])

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([*self.seed, len(self)])

    def plus(self, positions: Array, y: Array) -> TrainingSet:
        """This set with more rows of the pool."""
        n = self.n_real
        positions = np.concatenate([self.positions[:n], positions, self.positions[n:]])
        y = np.concatenate([self.y[:n], y, self.y[n:]])
        given = None if self.given is None else np.pad(self.given, (0, len(y) - len(self)))
        return TrainingSet(self.pool, positions, y, self.classes, self.seed, self.synthetic, given)

    def plus_synthetic(self, X: Array, y: Array) -> TrainingSet:
        """This set with more rows that are not in the pool."""
        positions = np.concatenate([self.positions, np.full(len(y), SYNTHETIC)])
        X = X if self.synthetic is None else np.concatenate([self.synthetic, X])
        return replace(self, positions=positions, y=np.concatenate([self.y, y]), synthetic=X)

    def take(self, which: Array) -> TrainingSet:
        """These of the real rows, by a mask or by indices that may repeat, and all the synthetic ones."""
        kept = np.append(np.arange(self.n_real)[which], np.arange(self.n_real, len(self)))
        given = None if self.given is None else self.given[which]
        return replace(self, positions=self.positions[kept], y=self.y[kept], given=given)

    def by_class(self) -> list[Array]:
        """The indices of each class's real rows."""
        return [np.flatnonzero(self.y[: self.n_real] == code) for code in range(len(self.classes))]


class Model(ABC):
    """A classifier bound to a pool. It is fitted only when two classes or more are known."""

    @abstractmethod
    def fit(self, train: TrainingSet) -> None: ...

    @abstractmethod
    def scores(self, rows: Rows) -> Array:
        """One decision value a row for two classes (positive for the second), else one column a class.

        The pool, and rows that are predicted repeatedly, arrive as the same `Rows` object each time.
        """

    def predict(self, rows: Rows) -> Array:
        """Indices into the training set's classes."""
        scores = self.scores(rows)
        return (scores > 0).view(np.int8) if scores.ndim == 1 else scores.argmax(axis=1)

    def probabilities(self, rows: Rows) -> Array:
        return as_probabilities(self.scores(rows))

    def held_out(self) -> Array | None:
        """Scores for the training rows, each as if its own label were unknown, if the model has a shortcut.

        A method with a goal calibrates on these. Without them it cross-validates.
        """
        return None

    def loss(self, margins: Array) -> Array:
        """The loss that the model minimises, as a function of y·f(x). The hinge loss by default."""
        return np.maximum(1 - margins, 0)


def as_probabilities(scores: Array) -> Array:
    """Read scores as log-odds (two classes) or logits (more)."""
    return np.column_stack([expit(-scores), expit(scores)]) if scores.ndim == 1 else softmax(scores, axis=1)


class NoModelError(ValueError):
    """A query asked for a model before two classes were known."""


@dataclass(eq=False)
class State:
    """What a query sees. The model is fitted when it is first asked for."""

    pool: Rows
    labels: TrainingSet  # the real labels alone, in the order taught
    available: Array  # a mask over the pool
    ranks: Array  # a seeded permutation of the pool that breaks ties
    fitted: Callable[[], Model]
    new_model: Callable[[], Model]  # an unfitted model of the same kind, for trial fits
    notes: dict[str, float] = field(default_factory=dict)  # what the query reports, a column each in a sweep
    pending: Array = field(default_factory=NO_ROWS.copy)  # rows that others are labelling now

    @property
    def model(self) -> Model:
        return self.fitted()

    @cached_property
    def scores(self) -> Array:
        """The model's scores for every row of the pool."""
        return self.model.scores(self.pool)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([*self.labels.seed, len(self.labels), 1])

    def lowest(self, values: Array, n: int) -> Array:
        """The `n` available rows with the lowest values, given a value for every row of the pool."""
        values = np.where(self.available, values, np.inf)
        cut = values[values.argmin()] if n == 1 else np.partition(values, n - 1)[n - 1]
        rows = (values <= cut if cut < np.inf else self.available).nonzero()[0]  # undefined values go last
        return rows if len(rows) == 1 else rows[np.lexsort((self.ranks[rows], values[rows]))[:n]]


@dataclass(frozen=True)
class KeepEmbeddings:
    """A `prepare` that gives `scale` only the features that are not an embedding."""

    scale: Prepare
    keeps_embeddings: ClassVar[bool] = True

    def __call__(self, X: Matrix) -> Transform:
        return self.scale(X)


class Recipe[T](Protocol):
    """A part that keeps something between cycles."""

    def bind(self, pool: Rows, /) -> T: ...


def bind[T](part: Part[T], pool: Rows) -> T:
    """Bind a recipe to a pool. A plain callable needs no binding."""
    return part.bind(pool) if hasattr(part, "bind") else cast(T, part)
