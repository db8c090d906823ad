"""Turn a pool, and later rows like it, into a finite matrix of floats."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.parts import Array, Matrix


class Encoder:
    """Encode a pool once, and new rows the same way.

    The pool is an array, a sparse matrix, a DataFrame or a list of texts. An array keeps its columns and
    their order, and float32 stays float32. A gap (NaN) takes the median of its column in the pool.

    Attributes:
        pool: a private copy of the pool.
        X: the encoded pool, a C-ordered float array or a CSR matrix.
        label: the label column's name as the pool spells it, or None.
        labels: the labels found in that column, indexed by position.
    """

    def __init__(self, pool: Any, label: Hashable | None = None, ignore: Iterable[Hashable] = ()) -> None:
        self.label, self._table = None, None
        numbers = None if _is_table(pool) else _as_numbers(pool, "The pool")
        if numbers is None:
            from caal_core.data.table_encoding import TableEncoder

            self._table = TableEncoder(pool, label, ignore)
            self.pool, self.label, self.labels = self._table.pool, self._table.label, self._table.labels
            X = self._table.encode_pool()
        else:
            if label is not None or list(ignore):
                raise ValueError("label= and ignore= name columns, so the pool must be a DataFrame.")
            X = self.pool = numbers.copy()
            self.labels = pd.Series([], index=np.arange(0), dtype=object)
        self.X = _as_floats(X, np.float32 if X.dtype in (np.float16, np.float32) else np.float64)
        self._medians = np.full(X.shape[1], np.nan)  # each is found when a gap first needs it
        self.X = self._filled(self.X, "The pool")

    @cached_property
    def columns(self) -> pd.DataFrame:
        """How each column was treated, and how many features it became."""
        if self._table is not None:
            return self._table.columns
        names = pd.RangeIndex(self.X.shape[1], name="column")
        return pd.DataFrame({"treatment": "number", "features": 1, "note": ""}, index=names)

    def transform(self, rows: Any) -> Matrix:
        """Encode rows like the pool's. Rows that need no change are returned uncopied."""
        X = _as_numbers(rows, "The input") if self._table is None else self._table.encode(rows)
        if X is None:
            raise ValueError("The input holds values that are not numbers, but the pool holds only numbers.")
        if X.shape[1] != self.X.shape[1]:
            raise ValueError(f"The input has {X.shape[1]} columns, but the pool has {self.X.shape[1]}.")
        if isinstance(X, np.ndarray) != isinstance(self.X, np.ndarray):
            X = X.toarray() if sparse.issparse(X) else sparse.csr_matrix(X, dtype=self.X.dtype)
        return self._filled(_as_floats(X, self.X.dtype), "The input")

    def table(self, rows: Any) -> pd.DataFrame | None:
        """The rows' feature columns before encoding, or None if the pool is not a table."""
        return None if self._table is None else self._table.features(rows)

    def _filled(self, X: Matrix, subject: str) -> Matrix:
        dense = isinstance(X, np.ndarray)
        values = X if dense else X.data
        if np.isfinite(values).all():
            return X
        if np.isinf(values).any():
            first = np.isinf(values).argmax()
            row = first // X.shape[1] if dense else X.indptr.searchsorted(first, side="right") - 1
            column = first % X.shape[1] if dense else X.indices[first]
            raise ValueError(
                f"{subject} has an infinite value, or one too large for {X.dtype}, in row {row}, "
                f"column {column}. Replace it with a number, or with NaN for a gap."
            )
        X, gaps = X.copy(), np.isnan(values)
        if dense:
            np.copyto(X, self._medians_for(gaps.any(axis=0).nonzero()[0]), where=gaps)
        else:
            X.data[gaps] = self._medians_for(np.unique(X.indices[gaps]))[X.indices[gaps]]
        return X

    def _medians_for(self, columns: Array) -> Array:
        """The pool's medians, known at least for these columns. A column with no values gets 0."""
        unknown = columns[np.isnan(self._medians[columns])]
        pool = self.X.tocsc() if len(unknown) and sparse.issparse(self.X) else self.X
        for column in unknown:
            values = pool[:, column].toarray() if sparse.issparse(pool) else pool[:, column].copy()
            values = values[~np.isnan(values)]
            self._medians[column] = np.median(values) if len(values) else 0
        return self._medians


def _is_table(pool: Any) -> bool:
    if isinstance(pool, list | tuple):
        return any(isinstance(row, str | dict) for row in pool)
    if isinstance(pool, np.ndarray):
        return pool.dtype.names is not None or (pool.ndim == 1 and pool.dtype.kind in "OUT")
    return isinstance(pool, pd.DataFrame | pd.Series | dict) or hasattr(pool, "to_pandas")


def _as_numbers(rows: Any, subject: str) -> Matrix | None:
    """The rows as a matrix of real numbers, or None if they hold anything else."""
    if isinstance(rows, np.ma.MaskedArray):
        rows = np.ma.filled(rows.astype(float), np.nan)
    try:
        X = rows if type(rows) is np.ndarray or sparse.issparse(rows) else np.asarray(rows)
    except ValueError as error:
        raise ValueError(f"{subject} has rows of different lengths.") from error
    if X.ndim == 0:
        raise TypeError(
            f"{subject} must be an array, a DataFrame, a sparse matrix or a list of texts, "
            f"not {type(rows).__name__}. For a file, use read_table(path)."
        )
    if 0 in X.shape:
        raise ValueError(f"{subject} is empty: its shape is {X.shape}.")
    if X.ndim != 2:
        raise ValueError(
            f"{subject} must have two dimensions, rows and columns, but its shape is {X.shape}. "
            "Use reshape(n_rows, -1)."
        )
    if X.dtype.kind == "c":
        raise ValueError(f"{subject} holds complex numbers. Give their parts as separate columns.")
    if X.dtype.kind in "biuf":
        return X
    try:
        return np.where(pd.isna(X), np.nan, X.astype(object)).astype(float)
    except (TypeError, ValueError):
        return None


def _as_floats(X: Matrix, dtype: Any) -> Matrix:
    if not isinstance(X, np.ndarray):
        X = X if isinstance(X, sparse.csr_matrix) else sparse.csr_matrix(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return X.astype(dtype, copy=False)
    if X.dtype == dtype and X.flags.c_contiguous:
        return X
    with np.errstate(over="ignore"):  # an overflow is reported as an infinite value
        return np.ascontiguousarray(X, dtype=dtype)
