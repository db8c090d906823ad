"""What QBM's two classifiers share as scikit-learn estimators."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from caal_core.parts import Array, Matrix


class TwoClassClassifier(ClassifierMixin, BaseEstimator):
    """Validates dense or sparse input, and predicts by the sign of `_decide`."""

    max_classes: ClassVar[int] = 2

    def decision_function(self, X: Matrix) -> Array:
        """One value a row, positive for `classes_[1]`."""
        check_is_fitted(self)
        return self._decide(validate_data(self, X, accept_sparse="csr", dtype=float, reset=False))

    def predict(self, X: Matrix) -> Array:
        """The label of each row, by the sign of its decision value."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def _decide(self, X: Matrix) -> Array:
        raise NotImplementedError

    def _validated(self, X: Matrix, y: Array) -> tuple[Matrix, Array]:
        """The rows as floats, and the labels as ±1."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=float, order="C")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported. Found {len(self.classes_)} class(es)."
            )
        return X, 2.0 * codes - 1
