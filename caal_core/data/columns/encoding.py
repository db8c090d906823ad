"""Turn a pool, and later rows like it, into a finite matrix of floats."""

import copy
import os
import re
from collections.abc import Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.data.columns.leaks import sample_of
from caal_core.data.tables.options import READING_OPTIONS
from caal_core.data.tables.reading import FILE_NAME, TableFile, are_paths, read_file, read_table
from caal_core.parts import Array, Matrix


class Encoder:
    """Encode a pool once, and new rows the same way.

    An array keeps its columns and their order, and float32 stays float32. A gap takes the median of its
    column in the pool, and each column with gaps there gets one more feature, at the end, to mark them.

    Parameters
    ----------
    pool : array, sparse matrix, DataFrame, list of texts, path, list of paths or TableFile
        The rows.
    label, key : column names, optional
        The columns that hold known labels and that identify the rows. Neither is a feature.
    ignore : list of column names
        Other columns that are not features.
    keep : list of column names
        Columns to take as they are, though they look like ids, codes or labels.
    **options
        The options of `read_table`, if the pool is a path.

    Attributes
    ----------
    X : C-ordered float array or CSR matrix
        The encoded pool.
    pool, cells
        A private copy of the pool, and its cells as written. They differ only if it is a file.
    paths, path, options
        The files, the first of them or None, and the reading options that were given.
    label, key, ignored, kept
        The arguments, with the names as the pool spells them.
    labels : Series
        The labels found in the label column, indexed by position.
    roles : dict
        For each column of a table: "feature", "label", "key", "ignored", "answer" if it was left out for
        giving the answer away, or else "unused".
    ids, text_columns : lists
        The columns taken for ids, and for free text.
    words : boolean array
        Which features come from free text.
    is_text : bool
        Whether all of them do.
    vectors : dict
        The features of each column of vectors, as a slice. A dense pool of numbers alone is one, under None.

    Examples
    --------
    >>> encoder = Encoder(pd.DataFrame({"id": [7, 8, 9], "price": ["$1.50", "?", "$2.50"]}))
    >>> encoder.X.tolist()
    [[1.5, 0.0], [2.0, 1.0], [2.5, 0.0]]
    >>> encoder.transform({"price": 4}).tolist()
    [[4.0, 0.0]]
    """

    def __init__(
        self,
        pool: Any,
        label: Hashable | None = None,
        ignore: Iterable[Hashable] = (),
        *,
        key: Hashable | None = None,
        keep: Iterable[Hashable] = (),
        **options: Any,
    ) -> None:
        if unknown := [name for name in options if name not in READING_OPTIONS]:
            raise TypeError(f"There is no argument {unknown[0]!r}.")
        if are_paths(pool):
            pool = read_file(pool, **options)
        elif options:
            raise ValueError(f"{next(iter(options))}= says how to read a file, so the pool must be a path.")
        file = pool if isinstance(pool, TableFile) else None
        self.path: Path | None = file.path if file else None
        self.paths: tuple[Path, ...] = file.paths if file else ()
        self.options = file.options.given() if file else {}
        numbers = None if file or _is_table(pool) else _as_numbers(pool, "The pool")
        self._table = table = None
        if numbers is None:
            from caal_core.data.columns.table_encoding import TableEncoder

            self._table = table = TableEncoder(pool, label, ignore, key, keep)
            self.pool: Any = table.pool
            self.labels, X = table.labels, table.encode(table.pool)
        else:
            if label is not None or key is not None or list(ignore) or list(keep):
                raise ValueError(
                    "label=, key=, ignore= and keep= name columns, so the pool must be a DataFrame."
                )
            X = self.pool = numbers.copy()
            self.labels = pd.Series([], index=np.arange(0), dtype=object)
        self.cells = file.cells if file and file.is_text else self.pool
        self.label, self.key = (table.label, table.key) if table else (None, None)
        self.ignored, self.kept, self.ids = (table.ignored, table.kept, table.ids) if table else ([], [], [])
        self.roles, self.text_columns = (table.roles, table.text_columns) if table else ({}, [])

        self.X = _as_floats(X, np.float32 if X.dtype in (np.float16, np.float32) else np.float64)
        self._medians = np.full(X.shape[1], np.nan)  # each is found when a gap first needs it
        self._gapped = np.arange(0)
        if not np.isfinite(self.X if isinstance(self.X, np.ndarray) else self.X.data).all():
            self._find_gaps(table.starts if table else np.arange(X.shape[1]))
            self.X = self._filled(self.X, "The pool")
        self.words = np.zeros(self.X.shape[1], dtype=bool)
        if table:
            self.words[: len(table.words)] = table.words

        self.is_text = bool(self.words.all())
        self.vectors: dict[Hashable, slice] = table.vectors if table else {}
        if isinstance(self.X, np.ndarray) and not len(self._gapped) and (not table or table.is_numeric):
            self.vectors = {None: slice(None)}

    @cached_property
    def columns(self) -> pd.DataFrame:
        """How each column was treated, and how many features it became."""
        if self._table is not None:
            return self._table.report(self._gapped)
        names = pd.RangeIndex(len(self._medians), name="column")
        return pd.DataFrame(
            {"treatment": "number", "features": 1 + names.isin(self._gapped), "note": ""}, names
        )

    @property
    def id_columns(self) -> list[Hashable]:
        """The columns that can name each row, the best first.

        That is the key or else, of the columns that were taken for ids or are ignored, those with a whole
        number or a one-word code for each row, all different.
        """
        return [] if self._table is None else self._table.id_columns

    def read(self, rows: Any) -> Any:
        """The table of a path, or of several, read as the pool was. Other rows are returned as they are."""
        if not are_paths(rows):
            return rows
        is_text = (
            isinstance(rows, str) and list(self.roles.values()).count("feature") == len(self.text_columns) > 0
        )
        if is_text and not (os.path.isfile(rows) or re.fullmatch(FILE_NAME, str(rows))):
            return [rows]
        return read_table(rows) if self._table is None else self._table.read(rows)

    def transform(self, rows: Any) -> Matrix:
        """Encode rows, or a file, like the pool. Rows that need no change are returned uncopied."""
        rows = self.read(rows)
        X = _as_numbers(rows, "The input") if self._table is None else self._table.encode(rows)
        if X is None:
            raise ValueError("The input holds values that are not numbers, but the pool holds only numbers.")
        if X.shape[1] != len(self._medians):
            raise ValueError(f"The input has {X.shape[1]} columns, but the pool has {len(self._medians)}.")
        if isinstance(X, np.ndarray) != isinstance(self.X, np.ndarray):
            X = X.toarray() if sparse.issparse(X) else sparse.csr_matrix(X, dtype=self.X.dtype)
        return self._filled(_as_floats(X, self.X.dtype), "The input")

    def table(self, rows: Any) -> pd.DataFrame | None:
        """The rows' feature columns before encoding, or None if the pool is not a table."""
        return None if self._table is None else self._table.features(self.read(rows))

    def quantities(self) -> dict[Hashable, pd.Series]:
        """What a spreadsheet would hold for the pool's numbers and dates in text, and for 6%: 0.06."""
        return {} if self._table is None else self._table.quantities()

    def texts(self, rows: Any = None) -> pd.Series | None:
        """The free text of each of the rows, by default of the pool; or None if the pool has none."""
        if self._table is None or not self.text_columns:
            return None
        return self._table.texts(self.pool if rows is None else self.read(rows))

    def leaks(self, rows: Any, labels: Any) -> list[Hashable]:
        """The columns of a table that alone reproduce the labels of these positions, beyond chance."""
        if self._table is None or sparse.issparse(self.X) or not len(rows):
            return []
        classes = pd.factorize(pd.Series(list(labels), dtype=object))[0]
        some = sample_of(classes)
        return self._table.leaks(self.X[np.asarray(rows)[some]], classes[some], self._gapped)

    def without_pool(self) -> Encoder:
        """A copy that encodes new rows as this one does, but holds no rows, labels or path."""
        self._medians_for(np.arange(len(self._medians)))
        light = copy.copy(self)
        light.columns, light.X, light.labels = self.columns.copy(), self.X[:0].copy(), self.labels[:0].copy()
        light.pool = light.cells = light.path = None
        light.paths = ()
        light._table = self._table and self._table.without_pool()
        return light

    def _find_gaps(self, features: Array) -> None:
        """Settle which of these features get another to mark their gaps."""
        pool = self.X if isinstance(self.X, np.ndarray) else self.X.tocsc()
        gapped = []
        for feature in features[np.isnan(np.asarray(pool.sum(axis=0)).ravel()[features])]:
            known = _known(pool, feature)
            if (known == 1).all():  # a tick box, whose blanks are its zeros
                self._medians[feature] = 0
            else:
                gapped.append(feature)
        self._gapped = np.array(gapped, dtype=int)

    def _filled(self, X: Matrix, subject: str) -> Matrix:
        """The rows with their gaps filled, and marked."""
        dense = isinstance(X, np.ndarray)
        values = X if dense else X.data
        if not len(self._gapped) and np.isfinite(values).all():
            return X
        if np.isinf(values).any():
            first = np.isinf(values).argmax()
            row = first // X.shape[1] if dense else X.indptr.searchsorted(first, side="right") - 1
            column = first % X.shape[1] if dense else X.indices[first]
            raise ValueError(
                f"{subject} has an infinite value, or one too large for {X.dtype}, in row {row}, "
                f"column {column}. Replace it with a number, or with NaN for a gap."
            )
        gaps, marks = np.isnan(values), X[:, self._gapped]
        if dense:
            X = np.hstack([X, np.isnan(marks)], dtype=X.dtype)
            medians = self._medians_for(gaps.any(axis=0).nonzero()[0])
            np.copyto(X[:, : len(medians)], medians, where=gaps)
            return np.ascontiguousarray(X)
        X, marks.data = X.copy(), np.isnan(marks.data).astype(X.dtype)
        X.data[gaps] = self._medians_for(np.unique(X.indices[gaps]))[X.indices[gaps]]
        marks.eliminate_zeros()
        return sparse.hstack([X, marks], format="csr")

    def _medians_for(self, columns: Array) -> Array:
        """The pool's medians, known at least for these columns. A column with no values gets 0."""
        unknown = columns[np.isnan(self._medians[columns])]
        pool = self.X
        if len(unknown) and sparse.issparse(pool):
            pool = pool.tocsc()
            self._medians[unknown] = 0  # as it is wherever most cells are zero
            sums = np.asarray(pool.sum(axis=0)).ravel()
            unknown = unknown[(2 * pool.getnnz(axis=0) >= pool.shape[0])[unknown] | np.isnan(sums[unknown])]
        for column in unknown:
            known = _known(pool, column)
            self._medians[column] = np.median(known) if len(known) else 0
        return self._medians


def _known(pool: Matrix, column: int) -> Array:
    values = pool[:, column].toarray() if sparse.issparse(pool) else pool[:, column].copy()
    return values[~np.isnan(values)]


def _is_table(pool: Any) -> bool:
    if isinstance(pool, list | tuple):
        return any(isinstance(row, str | dict | os.PathLike) for row in pool)
    if isinstance(pool, np.ndarray):
        return pool.dtype.names is not None or (pool.ndim == 1 and pool.dtype.kind in "OUT")
    if isinstance(pool, pd.api.extensions.ExtensionArray | pd.Index):  # such as a column's `values`
        return pool.dtype.kind == "O"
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
            f"{subject} must be a path, an array, a DataFrame, a sparse matrix or a list of texts, "
            f"not {type(rows).__name__}."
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
    except TypeError, ValueError:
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
