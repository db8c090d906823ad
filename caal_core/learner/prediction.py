"""From rows as a user gives them to a fitted model's answers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from caal_core.data.columns.encoding import Encoder
from caal_core.parts import Array, Matrix, Model, Rows, TrainingSet, Transform

BLOCK = 20_000  # rows predicted at a time
type Answer = Callable[[Model, Array, Rows], Array]  # what a model with these classes says of rows


class Preparer:
    """Encodes and scales rows for a model, in blocks.

    The last rows asked for are kept, so that a model can update their scores and not compute them afresh.
    """

    def __init__(self, encoder: Encoder, transform: Transform, texts: Any = None) -> None:
        self._encoder, self._transform, self.texts = encoder, transform, texts
        self._pool_table: pd.DataFrame | None = None
        self.forget()

    def forget(self) -> None:
        """Drop the rows that are kept, and all that models have cached on them."""
        self._last_new: tuple[Any, Rows] | None = None
        self._last_at: tuple[Array, Rows] | None = None

    def without_pool(self) -> Preparer:
        """A preparer of new rows alone."""
        texts = None if self.texts is None else self.texts.like([])
        return Preparer(self._encoder.without_pool(), self._transform, texts)

    def pool(self, which: Array | slice) -> Rows:
        """Some rows of the pool."""
        if self._pool_table is None:
            self._pool_table = self._encoder.table(self._encoder.pool)
        return next(self._prepared(self._encoder.X, self._pool_table, self.texts, [which]))

    def at(self, positions: Array | None) -> Iterable[Rows]:
        """Blocks of the pool's rows at these positions, or of all."""
        if positions is None:
            return map(self.pool, gen_batches(self._encoder.X.shape[0], BLOCK))
        if len(positions) > BLOCK:
            return (self.pool(positions[block]) for block in gen_batches(len(positions), BLOCK))
        if self._last_at is None or not np.array_equal(positions, self._last_at[0]):
            self._last_at = (positions, self.pool(positions))
        return [self._last_at[1]]

    def new(self, rows: Any) -> Iterable[Rows]:
        """Blocks of rows like the pool's, or of a file's."""
        if self._last_new is not None and _same(rows, self._last_new[0]):
            return [self._last_new[1]]
        encoder, read = self._encoder, self._encoder.read(rows)
        X, texts = encoder.transform(read), self.texts
        texts = None if texts is None else texts.like(encoder.texts(read))
        blocks = self._prepared(X, encoder.table(read), texts, gen_batches(X.shape[0], BLOCK))
        if X.shape[0] > BLOCK or not hasattr(rows, "shape") or not hasattr(rows, "copy"):
            return blocks
        self._last_new = (rows.copy(), next(blocks))
        return [self._last_new[1]]

    def _prepared(self, X: Matrix, table: Any, texts: Any, blocks: Iterable[Any]) -> Iterator[Rows]:
        for block in blocks:
            yield Rows(
                self._transform(X[block]),
                None if table is None else table.iloc[block],
                None if texts is None else texts[block],
            )


class Predicting(ABC):
    """The ways to ask a model about rows, which a learner and its predictor share.

    `rows` are rows like the pool's, or the path of a file of them, which is read as the pool was. A learner
    also takes `at`, positions in its pool; given neither, it answers for its whole pool.
    """

    def predict(self, rows: Any = None, *, at: Any = None) -> Array:
        """A label, as taught, for each row. With one class known, it is that class.

        Parameters
        ----------
        rows : rows like the pool's, or the path of a file of them. By default, the pool.
        at : positions in the pool, in place of `rows`.
        """
        return self._over(rows, at, _labels)

    def predict_proba(self, rows: Any = None, *, at: Any = None) -> Array:
        """Each row's probability of each of `classes_`: calibrated if the method has a goal.

        Under a goal that favours rare classes, the predicted class need not be the likeliest.
        The parameters are `predict`'s.
        """
        return self._over(rows, at, _probabilities)

    def decision_function(self, rows: Any = None, *, at: Any = None) -> Array:
        """The model's scores, which rank rows even where probabilities round to 0 or 1.

        There is one a row for two classes (higher for the second), else a column for each of `classes_`.
        The parameters are `predict`'s.
        """
        return self._over(rows, at, _scores)

    def predict_with_confidence(self, rows: Any = None, *, at: Any = None) -> tuple[Array, Array]:
        """Each row's predicted label and that label's probability. The parameters are `predict`'s."""
        both = self._over(rows, at, _labels_and_confidence)
        return both["label"], both["confidence"]

    @abstractmethod
    def _over(self, rows: Any, at: Any, answer: Answer) -> Array: ...


class Predictor(Predicting):
    """A fitted model on its own, as `ActiveLearner.predictor` gives it. It can be pickled.

    It has no log and none of the ignored columns, and later labels do not change it. Like any kernel or
    neighbour model, it holds the features of rows that it was fitted on.

    Attributes
    ----------
    classes_ : the classes, sorted.

    Examples
    --------
    >>> import pickle
    >>> from caal_core import ActiveLearner
    >>> learner = ActiveLearner([[0.0], [0.1], [0.9], [1.0]], "margin")
    >>> learner.teach([0, 3], ["low", "high"])
    >>> pickle.loads(pickle.dumps(learner.predictor())).predict([[0.2], [0.8]]).tolist()
    ['low', 'high']
    """

    def __init__(self, preparer: Preparer, model: Model, classes: Array) -> None:
        self.classes_ = classes
        self._preparer, self._model, self._lock = preparer, model, threading.Lock()

    def __repr__(self) -> str:
        return f"Predictor(classes={self.classes_.tolist()})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self._preparer, self._model, self.classes_)

    def _over(self, rows: Any, at: Any, answer: Answer) -> Array:
        if rows is None or at is not None:
            raise ValueError("A predictor has no pool: give it rows, or the path of a file.")
        with self._lock:
            try:
                return answers(answer, self._model, self.classes_, self._preparer.new(rows))
            finally:
                self._preparer.forget()  # the model never changes, and a pickle should hold no one's rows


class OneClass(Model):
    """Stands in for a model while only one class is known."""

    def fit(self, train: TrainingSet) -> None:
        pass

    def scores(self, rows: Rows) -> Array:
        return np.zeros((len(rows), 1))


def answers(answer: Answer, model: Model, classes: Array, blocks: Iterable[Rows]) -> Array:
    """The model's answers for all the blocks of rows, joined."""
    results = [answer(model, classes, block) for block in blocks]
    return results[0] if len(results) == 1 else np.concatenate(results)


def _labels(model: Model, classes: Array, rows: Rows) -> Array:
    return classes.take(model.predict(rows))


def _probabilities(model: Model, classes: Array, rows: Rows) -> Array:
    return model.probabilities(rows)


def _scores(model: Model, classes: Array, rows: Rows) -> Array:
    return np.array(model.scores(rows))  # a copy, since a model may update its own in place


def _labels_and_confidence(model: Model, classes: Array, rows: Rows) -> Array:
    codes = model.predict(rows)
    both = np.empty(len(rows), [("label", classes.dtype), ("confidence", float)])
    both["label"], both["confidence"] = (
        classes.take(codes),
        model.probabilities(rows)[range(len(rows)), codes],
    )
    return both


def _same(rows: Any, before: Any) -> bool:
    if type(rows) is not type(before):
        return False
    if type(rows) is np.ndarray:
        return rows.dtype.kind in "biuf" and rows.shape == before.shape and bool((rows == before).all())
    if sparse.issparse(rows):
        return rows.shape == before.shape and not (rows != before).nnz
    return isinstance(rows, pd.DataFrame | pd.Series) and rows.equals(before)
