"""A fitted model's answers about rows."""

import pickle
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from caal_core import sources
from caal_core.learner.preparing import Preparer
from caal_core.parts import Array, Model, Rows, TrainingSet

type Answer = Callable[[Model, Array, Rows], Array]  # what a model with these classes says of rows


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


class Predictor(Predicting, ClassifierMixin, BaseEstimator):
    """A fitted model on its own, as `ActiveLearner.predictor` gives it. It can be pickled.

    It has no log and none of the ignored columns, and later labels do not change it. Like any kernel or
    neighbour model, it holds the features of rows that it was fitted on. scikit-learn's tools take it as a
    fitted classifier. A pickle opens only under the code that made it.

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
        """The code's digest is checked before anything else is loaded."""
        return _empty_predictor, (_code(),), (self._preparer, self._model, self.classes_)

    def __setstate__(self, state: tuple[Preparer, Model, Array]) -> None:
        Predictor.__init__(self, *state)

    def __sklearn_clone__(self) -> Predictor:
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """None: a predictor has nothing left to set."""
        return {}

    def fit(self, X: Any, y: Any = None) -> Predictor:
        """Change nothing, as scikit-learn's `FrozenEstimator` does. Only a learner learns."""
        return self

    def _over(self, rows: Any, at: Any, answer: Answer) -> Array:
        if rows is None or at is not None:
            raise ValueError("A predictor has no pool: give it rows, or the path of a file.")
        with self._lock:
            try:
                return answers(answer, self._model, self.classes_, self._preparer.new(rows))
            finally:
                self._preparer.forget()  # the model never changes, and a pickle should hold no one's rows


def _code() -> str:
    return sources.TRACKED["caal_core"].digest


def _empty_predictor(made_by: str) -> Predictor:
    if made_by != _code():
        raise pickle.UnpicklingError(
            "This predictor was made by another version of caal. Make it again from its labels: "
            "ActiveLearner(pool, log=...).predictor()."
        )
    return Predictor.__new__(Predictor)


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
