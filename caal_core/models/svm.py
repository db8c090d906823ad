"""The Gaussian support vector machine: a scikit-learn classifier, and the model of the SVM methods."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, check_scalar, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from caal_core.parts import Array, Model, Rows, TrainingSet
from caal_core.solvers.binary_svm import BinarySVM, Space
from caal_core.solvers.kernel import kernel_sums

TOL = 2.5e-4  # a quarter of LibSVM's, since a warm start tends to stop just inside it


class SVM(ClassifierMixin, BaseEstimator):
    """Solves the same problem as `sklearn.svm.SVC` with the RBF kernel; many classes go one against the rest.

    As a method's model it starts each fit from the last, and updates scores rather than recomputing them.

    Parameters
    ----------
    C : the cost of a margin violation.
    gamma : the kernel's γ. "auto" is LibSVM's 1/features; "scale" also divides by the variance of X
        (of the pool, in a method).
    class_weight : None, a weight for each label, or "balanced" to give both sides of a binary equal weight.
    tol : the optimality gap at which to stop.

    Attributes
    ----------
    classes_, gamma_ : the sorted labels, and the γ used.
    support_vectors_, dual_coef_, intercept_ : as in `SVC`, with a row for each class if there are over two.

    Examples
    --------
    >>> SVM(C=10).fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]).predict([[1.5], [2.5]]).tolist()
    ['a', 'b']
    """

    max_rows = 100_000

    def __init__(
        self, C: float = 1.0, gamma: float | str = "auto", class_weight: Any = None, tol: float = TOL
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.class_weight = class_weight
        self.tol = tol

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> SVM:
        """Fit on dense rows X with labels y. A row's `sample_weight` multiplies its C."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        weights = _checked_weights(sample_weight, y)
        self.classes_, y = np.unique(y[weights > 0], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("An SVM needs two classes of non-zero weight, but there is at most one class.")
        self.gamma_ = self._gamma(X)

        # Repeated rows become one, of their summed weight.
        distinct, copy_of = np.unique(np.column_stack([X[weights > 0], y]), axis=0, return_inverse=True)
        weights = np.bincount(copy_of.ravel(), weights[weights > 0])
        pool, y = Rows(distinct[:, :-1]), distinct[:, -1].astype(np.intp)
        counts = np.bincount(y, weights)
        model = BoundSVM(self, pool, self.gamma_, weights.max() * self._heaviest(counts))
        model.fit(TrainingSet(pool, np.arange(len(y)), y, self.classes_), weights)

        beta = np.array([binary.beta for binary in model.binaries])
        support = beta.any(axis=0)
        self.support_vectors_, self.dual_coef_ = pool.X[support], beta[:, support]
        self.intercept_ = np.array([binary.intercept for binary in model.binaries])
        self._space = Space(model.space.centre, model.space.scale, model.space.dtype)
        return self

    def decision_function(self, X: Any) -> Array:
        """One value a row, positive for `classes_[1]`; with more classes, a column for each."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        points, centres = self._space.points(X), self._space.points(self.support_vectors_)
        values = (
            np.column_stack([kernel_sums(points, centres, beta) for beta in self.dual_coef_])
            + self.intercept_
        )
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        values = self.decision_function(X)
        return self.classes_.take(values > 0 if values.ndim == 1 else values.argmax(axis=1))

    def bind(self, pool: Rows) -> BoundSVM:
        """The model on one pool, from which it takes γ."""
        return BoundSVM(self, pool, self._gamma(pool.X), self._heaviest(np.ones(1)))

    def _gamma(self, X: Array) -> float:
        if not isinstance(X, np.ndarray):
            raise TypeError(
                "This SVM needs dense features. Use it in a method that makes them, such as 'margin'."
            )
        if self.gamma in ("auto", "scale"):
            variance = X.var() if self.gamma == "scale" else 1.0
            return 1 / (X.shape[1] * variance) if variance else 1.0
        return _positive(self.gamma, "gamma")

    def _heaviest(self, counts: Array) -> float:
        """The largest weight that a class with one of these counts can get."""
        if isinstance(self.class_weight, dict):
            return max([1, *self.class_weight.values()])
        return counts.sum() / counts.min() if self.class_weight else 1.0


class BoundSVM(Model):
    """The SVM on one pool: its `binaries` are one `BinarySVM` for two classes, else one for each class."""

    def __init__(self, svm: SVM, pool: Rows, gamma: float, heaviest: float) -> None:
        self._svm, self._pool = svm, pool
        cost = _positive(svm.C, "C") * heaviest * TOL / _positive(svm.tol, "tol")
        self.space = pool.cached(("space", gamma, cost), lambda: Space.around(pool.X, gamma, cost))
        self.binaries: list[BinarySVM] = []

    def fit(self, train: TrainingSet, weights: Array | None = None) -> None:
        svm, n_classes = self._svm, len(train.classes)
        if np.bincount(real := train.positions[: train.n_real]).max() > 1:  # repeats become one heavier row
            _, first, counts = np.unique(real, return_index=True, return_counts=True)
            train, weights = train.take(first), np.append(counts, np.ones(len(train) - train.n_real))
        targets = [1] if n_classes == 2 else range(n_classes)
        self.binaries = self.binaries or [BinarySVM(self._pool, self.space, svm.tol) for _ in targets]
        if svm.class_weight not in (None, "balanced"):
            weights = (1 if weights is None else weights) * self.class_weights(train.classes)[train.y]
        for target, binary in zip(targets, self.binaries, strict=True):
            positive = train.y == target
            share = (
                np.count_nonzero(positive) / len(train)
                if weights is None
                else weights @ positive / weights.sum()
            )
            costs = self.costs(float(share))
            binary.fit(train.positions, positive, costs, 1.0 if weights is None else weights, train.synthetic)

    def costs(self, share: float) -> tuple[float, float]:
        """The C of a negative and of a positive row, when this share of the rows' weight is positive."""
        C = float(self._svm.C)
        return (C / 2 / (1 - share), C / 2 / share) if self._svm.class_weight == "balanced" else (C, C)

    def class_weights(self, classes: Array) -> Array:
        """The weight that the user gave each class, or 1."""
        if self._svm.class_weight in (None, "balanced"):
            return np.ones(len(classes))
        return compute_class_weight(self._svm.class_weight, classes=classes, y=classes).clip(1e-12)

    def scores(self, rows: Rows) -> Array:
        values = [binary.decide(rows) for binary in self.binaries]
        return values[0] if len(values) == 1 else np.column_stack(values)


def _positive(value: Any, name: str) -> float:
    return float(check_scalar(value, name, Real, min_val=0, max_val=1e300, include_boundaries="neither"))


def _checked_weights(sample_weight: Any, y: Array) -> Array:
    if sample_weight is None:
        return np.ones(len(y))
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight needs one number a row, but has shape {weights.shape}.")
    check_consistent_length(weights, y)
    return weights


PAPER_SVM = SVM()  # LibSVM's defaults
FAIR_SVM = SVM(gamma="scale", class_weight="balanced")
