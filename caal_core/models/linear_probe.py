"""The model that a new method gets: a linear probe on an embedding, and the fair SVM on any other pool."""

from dataclasses import dataclass
from typing import ClassVar

from sklearn.linear_model import LogisticRegression

from caal_core.models.classifier import Classifier
from caal_core.models.svm import FAIR_SVM
from caal_core.parts import Model, Rows

LINEAR_PROBE = Classifier(LogisticRegression(alpha=0.01, class_weight="balanced", max_iter=1000))


@dataclass(frozen=True)
class DefaultModel:
    """Class-balanced logistic regression if the pool is an embedding, and else a class-balanced SVM."""

    max_rows: ClassVar[int] = FAIR_SVM.max_rows

    def bind(self, pool: Rows) -> Model:
        """An unfitted model for the pool."""
        return (LINEAR_PROBE if pool.is_embedding else FAIR_SVM).bind(pool)
