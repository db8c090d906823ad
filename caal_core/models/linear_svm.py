"""A linear SVM with the plain hinge loss, as a classifier and as a method's model."""

import numpy as np

from caal_core.models.two_class import TwoClassClassifier
from caal_core.parts import Array, Matrix, Model, Rows, TrainingSet
from caal_core.solvers.hinge import Solution, minimise_hinge


class LinearSVM(TwoClassClassifier):
    """The model of `SVC(kernel="linear")`, in time linear in the rows. Dense or sparse; two classes.

    As a method's model it starts each fit from the last one.

    Parameters
    ----------
    C : weighs the hinge loss against ½‖w‖².
    tol : bounds the error in each row's margin condition.

    Attributes
    ----------
    coef_, intercept_, alpha_ : w, b, and each training row's multiplier.

    Examples
    --------
    >>> LinearSVM().fit([[0], [2]], ["no", "yes"]).coef_.round(3)
    array([[1.]])
    """

    def __init__(self, C: float = 1.0, tol: float = 1e-3) -> None:
        self.C = C
        self.tol = tol

    def fit(self, X: Matrix, y: Array) -> LinearSVM:
        """Fit on rows X with labels y, of two classes."""
        X, signs = self._validated(X, y)
        w, b, self.alpha_ = self._solve(X, signs, Solution(np.zeros(X.shape[1]), 0.0, np.zeros(len(signs))))
        self.coef_, self.intercept_ = w[None], np.array([b])
        return self

    def bind(self, pool: Rows) -> Model:
        """The model on one pool."""
        return _WarmLinearSVM(self, pool)

    def _solve(self, X: Matrix, signs: Array, start: Solution) -> Solution:
        if not (0 < self.C < np.inf and 0 < self.tol < 1):
            raise ValueError(f"C must be positive and finite and tol in (0, 1), not {self.C} and {self.tol}.")
        return minimise_hinge(X, signs, self.C, self.tol, start)

    def _decide(self, X: Matrix) -> Array:
        return X @ self.coef_[0] + self.intercept_[0]


class _WarmLinearSVM(Model):
    def __init__(self, svm: LinearSVM, pool: Rows) -> None:
        self._svm = svm
        self._w, self._b = np.zeros(pool.X.shape[1]), 0.0
        self._alpha = np.zeros(len(pool) + 1)  # by position; synthetic rows share the last, which stays 0

    def fit(self, train: TrainingSet) -> None:
        start = Solution(self._w, self._b, self._alpha[train.positions])
        self._w, self._b, alpha = self._svm._solve(train.X, 2.0 * train.y - 1, start)
        self._alpha[train.positions[: train.n_real]] = alpha[: train.n_real]

    def scores(self, rows: Rows) -> Array:
        return rows.X @ self._w + self._b
