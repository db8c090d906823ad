"""What lets CAAL's two steps stand alone, as imbalanced-learn samplers. Nothing here is from the paper."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from caal_core.parts import Array, Rows, TrainingSet
from caal_core.solvers.scaling import dense


class Sampler(OneToOneFeatureMixin, BaseEstimator):
    """Turns X and y into a training set, applies `_resample` to it, and gives it back in their form."""

    _sampling_type = "bypass"  # imbalanced-learn's ensembles then set no sampling strategy

    def fit(self, X: Any, y: Any) -> Self:
        """Resample for the fitted attributes alone. The parameters are those of `fit_resample`."""
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The labelled rows in their order, then the rows added.

        Parameters
        ----------
        X : an array, sparse matrix or DataFrame of numbers. Distances are measured on it as it is.
        y : a label for each row, NaN or None where there is none; or one-hot rows.

        Returns
        -------
        X and y, each in the form in which it came. A list becomes an array.
        """
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        rows = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32])
        given = np.asarray(y, dtype=None if hasattr(y, "shape") else object)
        codes, classes = pd.factorize(_one_column(given), sort=True)
        classes = pd.Series(classes).infer_objects().to_numpy()
        check_consistent_length(rows, codes)
        if classes.dtype.kind == "f":
            check_classification_targets(classes.repeat(2))
        known = np.flatnonzero(codes >= 0)
        train = self._resample(TrainingSet(Rows(dense(rows).astype(float)), known, codes[known], classes))

        labels = classes[train.y]
        if given.ndim == 2 and given.shape[1] > 1:
            labels = np.eye(given.shape[1], dtype=int)[labels]
        elif given.dtype != object:
            labels = labels.astype(given.dtype)
        return _like(X, train.X.astype(rows.dtype, copy=False)), _like(y, labels)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required, tags.input_tags.sparse = "sampler", True, True
        return tags

    def _resample(self, train: TrainingSet) -> TrainingSet:
        raise NotImplementedError


def rows_wanted(strategy: Any, train: TrainingSet) -> Array:
    """How many more rows each class needs, under one of imbalanced-learn's strategies for oversampling."""
    counts = np.bincount(train.y, minlength=len(train.classes))
    gaps = counts.max() - counts
    if callable(strategy):
        strategy = strategy(train.classes[train.y])
    if isinstance(strategy, Mapping) and set(strategy) <= set(train.classes):
        return np.maximum([strategy.get(label, 0) for label in train.classes] - counts, 0).astype(int)
    if isinstance(strategy, Real) and 0 < float(strategy) <= 1:
        return np.maximum(int(float(strategy) * counts.max()) - counts, 0)
    if strategy in ("auto", "all", "not majority"):
        return gaps
    if strategy in ("minority", "not minority"):
        return gaps * ((np.arange(len(counts)) == counts.argmin()) == (strategy == "minority"))
    raise ValueError(
        "sampling_strategy must be 'auto', 'minority', 'not minority', a ratio in (0, 1], or a number of "
        f"rows for some of the classes {train.classes.tolist()}, not {strategy!r}."
    )


def _one_column(y: Array) -> Array:
    if y.ndim == 1 or y.shape[1:] == (1,):
        return y.ravel()
    if y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        return y.argmax(axis=1)
    raise ValueError(f"y needs one label a row, but has shape {y.shape}.")


def _like(given: Any, values: Array) -> Any:
    if isinstance(given, pd.DataFrame):
        return pd.DataFrame(values, columns=given.columns)
    if isinstance(given, pd.Series):
        return pd.Series(values, name=given.name)
    return type(given)(values) if sparse.issparse(given) else values
