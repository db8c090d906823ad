"""Any scikit-learn classifier as a method's model."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.metrics import pairwise_distances_argmin

from caal_core.parts import Array, Model, Rows, Table, TrainingSet

# Steps that read a table's own columns: by their class, or by a parameter that names columns.
TABLE_STEPS = {"ColumnTransformer", "FunctionTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
TEXT_STEPS = {"CountVectorizer", "HashingVectorizer"}
COLUMN_PARAMETERS = {"cols", "columns", "variables"}


@dataclass(frozen=True)
class Classifier:
    """Fits a fresh clone of `estimator` each cycle, on the method's prepared features.

    If the pool is a table and the estimator picks or encodes columns itself, it gets the table instead.
    """

    estimator: Any
    max_rows: ClassVar[int] = 50_000

    def __post_init__(self) -> None:
        if isinstance(self.estimator, type) or not all(
            hasattr(self.estimator, m) for m in ("fit", "predict")
        ):
            raise TypeError(
                f"Expected a scikit-learn classifier with fit and predict, not {self.estimator!r}."
            )

    @property
    def reads_table(self) -> bool:
        """Whether the estimator picks or encodes a table's columns itself."""
        names = {name.rpartition("__")[2] for name in self.estimator.get_params()}
        return bool(names & COLUMN_PARAMETERS or _steps(self.estimator) & (TABLE_STEPS | TEXT_STEPS))

    def bind(self, pool: Rows) -> Model:
        return _BoundClassifier(self.estimator, pool.table is not None and self.reads_table)


def _steps(estimator: Any) -> set[str]:
    return {kind.__name__ for value in estimator.get_params().values() for kind in type(value).__mro__}


class _BoundClassifier(Model):
    def __init__(self, estimator: Any, reads_table: bool) -> None:
        self._recipe, self._reads_table, steps = estimator, reads_table, _steps(estimator)
        parameters = estimator.get_params()
        self._unseeded = [k for k, v in parameters.items() if k.endswith("random_state") and v is None]
        # An SVC's "ovo" scores are for pairs of classes. Asking for one a class changes no prediction.
        self._pairwise = [k for k in parameters if k.endswith("decision_function_shape")]
        self._reads_text = bool(steps & TEXT_STEPS) and not steps & TABLE_STEPS

    def fit(self, train: TrainingSet) -> None:
        # Labels as taught, so that class_weight can name them, unless scikit-learn would refuse those.
        self._targets = train.classes if train.classes.dtype.kind in "Uib" else np.arange(len(train.classes))
        seed = int(train.rng.integers(2**31)) if self._unseeded else None
        changes = dict.fromkeys(self._unseeded, seed) | dict.fromkeys(self._pairwise, "ovr")
        self.estimator = clone(self._recipe).set_params(**changes)
        rows = Rows(train.X, _table_of(train) if self._reads_table else None)
        self.estimator.fit(self._input(rows), self._targets[train.y])

    def scores(self, rows: Rows) -> Array:
        n_classes = len(self._targets)
        if hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(self._input(rows))
            if scores.shape[1:] == (() if n_classes == 2 else (n_classes,)):
                return scores
        logs = np.log(np.maximum(self.probabilities(rows, squash=False), np.finfo(float).tiny, dtype=float))
        return logs[:, 1] - logs[:, 0] if n_classes == 2 else logs

    def predict(self, rows: Rows) -> Array:
        return self._targets.searchsorted(self.estimator.predict(self._input(rows)))

    def probabilities(self, rows: Rows, squash: bool = True) -> Array:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(self._input(rows))
        return super().probabilities(rows) if squash else np.eye(len(self._targets))[self.predict(rows)]

    def _input(self, rows: Rows) -> Any:
        if not self._reads_table:
            return rows.X
        if rows.table is None:
            raise ValueError("This classifier reads the pool's columns, so new rows must be a DataFrame too.")
        return rows.table.iloc[:, 0] if self._reads_text and rows.table.shape[1:] == (1,) else rows.table


def _table_of(train: TrainingSet) -> Table:
    """The training rows as given. A synthetic row has no such form: the nearest of its class stands in."""
    assert train.pool.table is not None
    positions = train.positions.copy()
    real = np.arange(len(train)) < train.n_real
    for code in np.unique(train.y[~real]):
        made, known = ~real & (train.y == code), real & (train.y == code)
        positions[made] = positions[known][pairwise_distances_argmin(train.X[made], train.X[known])]
    return train.pool.table.iloc[positions]
