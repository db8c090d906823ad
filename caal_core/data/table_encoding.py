"""Encode a table column by column, and match new rows' columns to the pool's."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.data.column_encoding import Column, Identifier, Number, Text, numbers_rows, recognise
from caal_core.data.names import as_classes, distinct, find_column, folded, listed
from caal_core.parts import Matrix

# Categories and texts share a budget of features, which falls as the rows grow.
MOST_FEATURES, LEAST_FEATURES, CELLS = 1_000, 64, 64_000_000


class TableEncoder:
    """The part of `Encoder` that handles DataFrames and lists of texts. Gaps in numbers stay NaN."""

    def __init__(self, pool: Any, label: Hashable | None, ignore: Any) -> None:
        given = _as_pandas(pool)
        self._is_series = isinstance(given, pd.Series)
        self._frame = frame = _as_frame(given).copy()
        if frame.empty:
            raise ValueError(f"The pool is empty: its shape is {frame.shape}.")
        self.pool = frame.iloc[:, 0] if self._is_series else frame
        self.label = None if label is None else find_column(frame.columns, label)
        self.labels = pd.Series([], index=np.arange(0), dtype=object)
        if self.label is not None:
            self.labels = as_classes(frame[self.label].reset_index(drop=True)).dropna()
        ignore = ignore if pd.api.types.is_list_like(ignore) else [] if ignore is None else [ignore]
        self._ignored = {find_column(frame.columns, name) for name in ignore}
        self._encodings = self._choose([n for n in frame if n != self.label and n not in self._ignored])
        self._names = [name for name, how in self._encodings.items() if not isinstance(how, Identifier)]
        self._used = {name: how for name, how in self._encodings.items() if how.width}
        self._is_text = all(isinstance(how, Text) for how in self._used.values())
        most = None if self._is_text else _share(self._used.values(), len(frame))
        for name, how in self._used.items():
            if how.shrinks:
                how.fit(frame[name], most)
        self._is_numeric = all(isinstance(how, Number) for how in self._used.values())

    @cached_property
    def columns(self) -> pd.DataFrame:
        report = []
        for name, n_gaps in self._frame.isna().sum().items():
            if name == self.label:
                report.append(("label", 0, f"{len(self.labels):,} labels, {self.labels.nunique():,} classes"))
            elif name in self._ignored:
                report.append(("ignored", 0, ""))
            else:
                how = self._encodings[name]
                gaps = f"{n_gaps:,} missing" if n_gaps and how.width else ""
                report.append((how.treatment, how.width, "; ".join(filter(None, [how.note, gaps]))))
        return pd.DataFrame(report, self._frame.columns.rename("column"), ["treatment", "features", "note"])

    def features(self, rows: Any) -> Any:
        """The rows under the pool's names and in its order, less the label, ids and what is ignored."""
        frame = self._matched(rows)
        return frame.iloc[:, 0] if self._is_series else frame

    def encode_pool(self) -> Matrix:
        return self.encode(self._frame)

    def encode(self, rows: Any) -> Matrix:
        frame = self._matched(rows)
        frame = frame if len(self._used) == frame.shape[1] else frame[list(self._used)]
        if self._is_text:
            parts = [how.encode(frame[name]) for name, how in self._used.items()]
            return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr") / np.sqrt(len(parts))
        dtypes = set(frame.dtypes)
        if self._is_numeric and all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in dtypes):
            return frame.sparse.to_coo()
        if self._is_numeric and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in dtypes):
            X = frame.to_numpy(dtype=np.result_type(*dtypes))
            X = np.array(X, order="C")
        else:
            X, start = np.empty((len(frame), sum(how.width for how in self._used.values()))), 0
            for name, how in self._used.items():
                X[:, start : start + how.width] = how.encode(frame[name])
                start += how.width
        if np.isinf(X).any():
            row, feature = np.argwhere(np.isinf(X))[0]
            name = [name for name, how in self._used.items() for _ in range(how.width)][feature]
            raise ValueError(
                f"Column {name!r} has an infinite value in row {row}. Replace it with a number, or with NaN "
                "for a gap."
            )
        return X

    def _choose(self, names: list[Hashable]) -> dict[Hashable, Column]:
        frame, number = self._frame, Number()
        numeric = {name for name, dtype in frame.dtypes.items() if dtype.kind in "biuf"}
        chosen: dict[Hashable, Column] = {}
        for name in names:
            if name not in numeric:
                chosen[name] = recognise(frame[name])
            else:
                is_id = numbers_rows(name, frame[name].to_numpy(dtype=float, na_value=np.nan))
                chosen[name] = Identifier() if is_id else number
        left = [name for name, how in chosen.items() if not isinstance(how, Identifier)]
        if len(left) == 1 and pd.api.types.infer_dtype(frame[left[0]]) == "string":
            how = chosen[left[0]]  # texts on their own are read as such, however short
            if (not how.width or (self._is_series and how.shrinks)) and how.note != "empty":
                chosen[left[0]] = Text()
        if not any(how.width for how in chosen.values()):
            reasons = "".join(
                f" {name!r}: {how.note or how.treatment}." for name, how in [*chosen.items()][:10]
            )
            raise ValueError(f"No column of the pool is left to be a feature.{reasons}")
        return chosen

    def _matched(self, rows: Any) -> pd.DataFrame:
        if isinstance(rows, pd.Series) and not self._is_series and next(iter(self._used)) in rows.index:
            rows = [rows.to_dict()]  # one row of a table
        elif isinstance(rows, dict) and not any(map(pd.api.types.is_list_like, rows.values())):
            rows = [rows]
        given = _as_pandas([rows] if isinstance(rows, str) and self._is_text else rows)
        frame = _as_frame(given)
        if not len(frame):
            raise ValueError("The input is empty: it has no rows.")
        if isinstance(given, pd.Series) and len(self._used) == 1:
            return frame.set_axis(list(self._used), axis=1)
        if not isinstance(rows, pd.DataFrame) and isinstance(frame.columns, pd.RangeIndex):
            frame = frame.set_axis(self._names_by_position(frame.shape[1]), axis=1)
        if missing := [name for name in self._names if name not in frame.columns]:
            alike = {folded(name): name for name in frame.columns if name not in self._frame.columns}
            frame = frame.rename(columns={alike[folded(n)]: n for n in missing if folded(n) in alike})
            if missing := [name for name in self._used if name not in frame.columns]:
                raise ValueError(f"The input lacks columns that the pool has: {listed(missing)}.")
        return frame[[name for name in self._names if name in frame.columns]]

    def _names_by_position(self, width: int) -> list[Hashable]:
        everything = list(self._frame.columns)
        unlabelled = [name for name in everything if name != self.label]
        for names in (self._names, list(self._encodings), unlabelled, everything):
            if len(names) == width:
                return names
        raise ValueError(
            f"The input has {width} columns, but the pool has {len(self._names)}: {listed(self._names)}."
        )


def _as_pandas(rows: Any) -> pd.DataFrame | pd.Series:
    if isinstance(rows, pd.DataFrame | pd.Series):
        return rows
    if hasattr(rows, "to_pandas"):
        return rows.to_pandas()
    if sparse.issparse(rows):
        return pd.DataFrame(rows.toarray())
    if not pd.api.types.is_list_like(rows):
        raise TypeError(f"Expected rows like the pool's, such as a DataFrame, not {type(rows).__name__}.")
    if (
        isinstance(rows, dict)
        or getattr(rows, "ndim", 1) > 1
        or getattr(getattr(rows, "dtype", 0), "names", 0)
    ):
        return pd.DataFrame(rows)
    if all(map(pd.api.types.is_scalar, rows)):
        return pd.Series(rows, name="text")
    if len({len(row) if np.ndim(row) else -1 for row in rows}) > 1:
        raise ValueError("The rows have different lengths.")
    return pd.DataFrame(list(rows))


def _as_frame(rows: pd.DataFrame | pd.Series) -> pd.DataFrame:
    frame = rows.to_frame() if isinstance(rows, pd.Series) else rows
    if frame.columns.is_unique and frame.columns.nlevels == 1:
        return frame
    return frame.set_axis(pd.Index(distinct(frame.columns), tupleize_cols=False), axis=1)


def _share(columns: Iterable[Column], n_rows: int) -> int:
    """The most features that a category or text may have, for all of them to fit the budget."""
    widths = np.array([column.width for column in columns if column.shrinks], dtype=int)
    budget = np.clip(CELLS // n_rows, LEAST_FEATURES, MOST_FEATURES)
    fitting = (most for most in range(widths.max(initial=0), 4, -1) if widths.clip(max=most).sum() <= budget)
    return next(fitting, 4)
