"""Encode a table column by column, and match new rows' columns to the pool's."""

import copy
import os
import warnings
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.data.columns import leaks, roles
from caal_core.data.columns.kinds import (
    Category,
    Column,
    Date,
    Details,
    Identifier,
    Number,
    Text,
    Vector,
    plain_texts,
    sample_cells,
)
from caal_core.data.columns.labels import read_labels
from caal_core.data.columns.recognition import ALL_DIFFERENT, MAY_BE_ID, SEEMS_ID, declared, recognise
from caal_core.data.names import distinct, find_column, find_columns, folded, listed
from caal_core.data.tables.contents import with_gaps
from caal_core.data.tables.options import Layout, Metadata, Options
from caal_core.data.tables.reading import Paths, TableFile
from caal_core.parts import PACKAGE, Array, Matrix

# Categories and texts share a budget of features, which falls as the rows grow.
MOST_FEATURES, LEAST_FEATURES, CELLS = 1_000, 64, 64_000_000
ANSWERS = (
    "Left out, so as not to give the answer away: {}. Name a column in label= to learn its labels, in keep= "
    "to make it a feature, or in ignore= to agree."
)
IDS = "Left out as ids: {}. Name a column in keep= to make it a feature, or in ignore= to agree."
DOUBTFUL = (
    "Kept as features, but may be ids: {}. Name a column in ignore= to leave it out, or in keep= to agree."
)


class TableEncoder:
    """The part of `Encoder` that handles files, DataFrames and lists of texts. Gaps in numbers stay NaN.

    The arguments, and the public attributes that it shares with `Encoder`, are described there.
    """

    def __init__(self, pool: Any, label: Hashable | None, ignore: Any, key: Any, keep: Any) -> None:
        file = pool if isinstance(pool, TableFile) else None
        self._options, self._layout = (file.options, file.layout) if file else (Options(), Layout())
        if file:
            given = file.table(
                label, unused=[*find_columns(file.columns, ignore), *find_columns(file.columns, key)]
            )
        else:
            given = _as_pandas(pool).copy()
        self._is_series, frame = isinstance(given, pd.Series), _as_frame(given)
        if frame.empty:
            raise ValueError(f"The pool is empty: its shape is {frame.shape}.")
        self.pool: Any = frame.iloc[:, 0] if self._is_series else frame
        self._about, self._dtypes = Metadata.of(frame), {name: t.kind for name, t in frame.dtypes.items()}
        self.label, self.key = (None if n is None else find_column(frame.columns, n) for n in (label, key))
        self.ignored, self.kept = find_columns(frame.columns, ignore), find_columns(frame.columns, keep)
        if both := [name for name in self.kept if name in self.ignored]:
            raise ValueError(f"Both ignore= and keep= name {listed(both)}.")
        self.labels = pd.Series([], index=np.arange(0), dtype=object)
        if self.label is not None:
            written = (
                with_gaps(file.cells[[self.label]], file.options)[self.label]
                if file and file.is_text
                else None
            )
            self.labels = read_labels(frame, self.label, self.label in self.kept, written)
        self._choose(frame)
        self._used = {name: how for name, how in self._encodings.items() if how.width}
        self.text_columns = [name for name, how in self._used.items() if isinstance(how, Text)]
        # The shortest are read first, or a long one would push them past the embedding's limit.
        self._reading_order = sorted(self.text_columns, key=lambda name: _mean_length(frame[name]))
        self._is_text = len(self.text_columns) == len(self._used)
        self.is_numeric = all(isinstance(how, Number) and how.width == 1 for how in self._used.values())
        most = None if self._is_text else _most_features(self._used.values(), len(frame))
        for name, how in self._used.items():
            if how.shrinks:
                how.fit(frame[name], most)
        widths = [how.width for how in self._used.values()]
        self.starts = np.cumsum([0, *widths[:-1]])  # each used column's first feature
        self.words = np.repeat([isinstance(how, Text) for how in self._used.values()], widths)
        self.vectors = {
            name: slice(start, start + how.width)
            for (name, how), start in zip(self._used.items(), self.starts.tolist(), strict=True)
            if isinstance(how, Vector)
        }

    def _choose(self, frame: pd.DataFrame) -> None:
        """Give each column its role and, unless it is set aside, its encoding."""
        about = self._about
        keep = {*self.kept, *(name for name in frame.columns if str(name) in about.keep)}
        named = dict.fromkeys(self.ignored, "ignored") | {self.key: "key", self.label: "label"}
        answers = roles.answer_columns(frame, None if self.label is None else self.labels, about.label)
        if about.decisions in frame.columns and frame[about.decisions].notna().any():
            answers[about.decisions] = "another tool's decisions"
        self._answers = {name: why for name, why in answers.items() if name not in keep and name not in named}
        self._encodings = chosen = {
            name: declared(values, about, name in keep)
            or recognise(values, about, name in keep, self._options.kind(name) == "float")
            for name, values in frame.items()
            if name not in named and name not in self._answers
        }
        self.ids = [name for name, how in chosen.items() if isinstance(how, Identifier)]
        self._names = [name for name, how in chosen.items() if not isinstance(how, Identifier | Details)]
        left = [name for name in self._names if chosen[name].note != "empty"]
        if len(left) == 1 and pd.api.types.infer_dtype(frame[left[0]]) == "string":
            how = chosen[left[0]]  # texts on their own are read as such, however short
            if how.note == ALL_DIFFERENT or (self._is_series and how.shrinks):
                chosen[left[0]] = Text()
        self.roles = {
            name: named.get(name)
            or ("answer" if name not in chosen else "feature" if chosen[name].width else "unused")
            for name in frame.columns
        }
        if "feature" not in self.roles.values():
            why = {name: how.note or how.treatment for name, how in chosen.items()} | self._answers
            reasons = "".join(f" {name!r}: {reason}." for name, reason in [*why.items()][:10])
            raise ValueError(f"No column of the pool is left to be a feature.{reasons}")
        self._warn()
        # A learner that is given `features` alone would otherwise judge these columns afresh.
        accepted = [str(name) for name in self._names if name in keep or roles.words(name) == "category"]
        self._accepted = replace(about, label=None, keep=accepted)

    def _warn(self) -> None:
        """Say what was left out, or kept, on a judgement that may be wrong."""

        def noted(*notes: str) -> dict[Hashable, str]:
            return {name: how.note for name, how in self._encodings.items() if how.note in notes}

        for reasons, category, message in [
            (self._answers, roles.LeftOutWarning, ANSWERS),
            (noted(SEEMS_ID, ALL_DIFFERENT), roles.LeftOutWarning, IDS),
            (noted(MAY_BE_ID), UserWarning, DOUBTFUL),
        ]:
            if reasons:
                columns = ", ".join(f"{name!r} ({why})" for name, why in [*reasons.items()][:10])
                warnings.warn(message.format(columns), category, skip_file_prefixes=PACKAGE)

    @cached_property
    def id_columns(self) -> list[Hashable]:
        """See `Encoder.id_columns`."""
        if self.key is not None:
            return [self.key]
        codes = [name for name, how in self._encodings.items() if how.note == ALL_DIFFERENT]
        return roles.id_columns(_as_frame(self.pool), [*self.ids, *self.ignored, *codes])

    def report(self, gapped: Array) -> pd.DataFrame:
        """How each column was treated. `gapped` are the features that have another to mark their gaps."""
        marked = {name for name, is_in in zip(self._used, np.isin(self.starts, gapped), strict=True) if is_in}
        report = []
        for name, n_gaps in _as_frame(self.pool).isna().sum().items():
            if name == self.label:
                report.append(("label", 0, f"{len(self.labels):,} labels, {self.labels.nunique():,} classes"))
            elif name in self._answers:
                report.append(("left out", 0, self._answers[name]))
            elif (how := self._encodings.get(name)) is None:
                report.append((self.roles[name], 0, ""))
            else:
                notes = [how.note, f"{n_gaps:,} missing" if n_gaps and how.width else ""]
                report.append((how.treatment, how.width + (name in marked), "; ".join(filter(None, notes))))
        return pd.DataFrame(
            report, _as_frame(self.pool).columns.rename("column"), ["treatment", "features", "note"]
        )

    def without_pool(self) -> TableEncoder:
        """A copy that holds no rows."""
        light = copy.copy(self)
        light.pool = light.labels = None
        return light

    def read(self, path: Paths) -> pd.DataFrame:
        """A later file, whose columns are typed as the pool's were, and not by their own cells."""
        pool, about = self._options, self._about
        has_names = list(self.roles) != list(range(len(self.roles)))
        names = frozenset(map(folded, self.roles)) if has_names else frozenset()
        options = replace(pool, decimal=None)
        if has_names or not isinstance(pool.skiprows, int):  # the names and the layout show what to skip
            options = replace(options, header="infer" if has_names else pool.header, skiprows=0)
        file = TableFile(path, options, Layout(names, self._layout.skipped, about.sep, about.decimal, True))
        ours = list(file.columns)
        is_unnamed = not has_names and ours == list(range(len(ours)))
        if is_unnamed or (self._is_series and len(ours) == 1):
            ours = self._names_by_position(len(ours))
        numbers = {folded(name) for name in self._used if self._dtypes[name] in "biuf"}
        typed = [theirs for theirs, name in zip(file.columns, ours, strict=True) if folded(name) in numbers]
        try:
            return file.with_numbers(typed).set_axis(ours, axis=1)
        except ValueError as error:
            raise ValueError(
                f"{error} Such options go to read_table(), whose table can then be predicted."
            ) from None

    def features(self, rows: Any) -> Any:
        """The rows under the pool's names and in its order, less all that is set aside and the ids."""
        frame = self._matched(rows)
        for name, dtype in frame.dtypes.items():
            if name in self._used and dtype.kind == "O" and self._dtypes[name] != "O":
                frame[name] = self._used[name].read(frame[name])
        return frame.iloc[:, 0] if self._is_series else self._accepted.attach(frame)

    def quantities(self) -> dict[Hashable, pd.Series]:
        """See `Encoder.quantities`."""
        frame, found = _as_frame(self.pool), {}
        for name, how in self._used.items():
            if isinstance(how, Number) and how.unit == "%":
                found[name] = how.read(frame[name]) / 100
            elif isinstance(how, Number | Date) and self._dtypes[name] == "O":
                found[name] = how.read(frame[name])
        return found

    def texts(self, rows: Any) -> pd.Series:
        """Each row's text cells, one to a line, the shortest column first."""
        frame = self._matched(rows)
        first, *others = (plain_texts(frame[name]).reset_index(drop=True) for name in self._reading_order)
        for texts in others:
            first = (first + "\n" + texts).str.strip()
        return first.rename("text")

    def leaks(self, X: Matrix, labels: Array, gapped: Array) -> list[Hashable]:
        """The columns that reproduce sorted class numbers, from their rows of the encoded pool."""
        names, values, is_ordered = [], [], []
        marks = dict(zip(gapped.tolist(), X.T[len(self.words) :], strict=True))
        for (name, how), start in zip(self._used.items(), self.starts.tolist(), strict=True):
            if isinstance(how, Category):
                block = X[:, start : start + how.width]
                found = [np.where(block.any(axis=1), block.argmax(axis=1), np.nan)]
            else:
                found = [X[:, start]] if isinstance(how, Number | Date) else []
                found += [marks[start]] if start in marks else []
            names += [name] * len(found)
            values += found
            is_ordered += [not isinstance(how, Category)] * len(found)
        hits = leaks.reproducing(np.array(values).T, labels, np.array(is_ordered)) if names else []
        return [name for name in dict.fromkeys(names[i] for i in hits) if name not in self.kept]

    def encode(self, rows: Any) -> Matrix:
        """The rows' features."""
        frame = self._matched(rows)
        frame = frame if len(self._used) == frame.shape[1] else frame[list(self._used)]
        if self._is_text:
            parts = [how.encode(frame[name]) for name, how in self._used.items()]
            return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr") / np.sqrt(len(parts))
        dtypes = set(frame.dtypes)
        if self.is_numeric and all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in dtypes):
            return frame.sparse.to_coo()
        if self.is_numeric and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in dtypes):
            X = frame.to_numpy(dtype=np.result_type(*dtypes))
            X = np.array(X, order="C")
        else:
            X = np.empty((len(frame), len(self.words)))
            for (name, how), start in zip(self._used.items(), self.starts, strict=True):
                X[:, start : start + how.width] = how.encode(frame[name])
        if np.isinf(X).any():
            row, feature = np.argwhere(np.isinf(X))[0]
            name = list(self._used)[self.starts.searchsorted(feature, side="right") - 1]
            raise ValueError(
                f"Column {name!r} has an infinite value in row {row}. Replace it with a number, or with NaN "
                "for a gap."
            )
        return X

    def _matched(self, rows: Any) -> pd.DataFrame:
        """The rows as a DataFrame of the pool's columns, with the pool's gaps and in its units."""
        if isinstance(rows, pd.Series) and not self._is_series and next(iter(self._used)) in rows.index:
            rows = [rows.to_dict()]  # one row of a table
        elif isinstance(rows, dict) and not any(map(pd.api.types.is_list_like, rows.values())):
            rows = [rows]
        given = _as_pandas(rows)
        frame = _as_frame(given)
        if not len(frame):
            raise ValueError("The input is empty: it has no rows.")
        if isinstance(given, pd.Series) and len(self._used) == 1:
            return frame.set_axis(list(self._used), axis=1)
        if not isinstance(rows, pd.DataFrame) and isinstance(frame.columns, pd.RangeIndex):
            frame = frame.set_axis(self._names_by_position(frame.shape[1]), axis=1)
        if missing := [name for name in self._names if name not in frame.columns]:
            alike = {folded(name): name for name in frame.columns if name not in self.roles}
            frame = frame.rename(columns={alike[folded(n)]: n for n in missing if folded(n) in alike})
            if missing := [name for name in self._used if name not in frame.columns]:
                raise ValueError(f"The input lacks columns that the pool has: {listed(missing)}.")
        units = {folded(name): unit for name, unit in Metadata.of(frame).units.items()}
        frame = frame[[name for name in self._names if name in frame.columns]].copy(deep=False)
        frame = with_gaps(frame, self._options)
        for name, how in self._used.items():
            if isinstance(how, Number) and (units or how.unit) and frame[name].dtype.kind in "iuf":
                how.check_unit(frame[name], units.get(folded(name), ""))
        return frame

    def _names_by_position(self, width: int) -> list[Hashable]:
        everything = list(self.roles)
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
    if all(pd.api.types.is_scalar(row) or isinstance(row, os.PathLike) for row in rows):
        return pd.Series(rows, name="text")
    if len({len(row) if np.ndim(row) else -1 for row in rows}) > 1:
        raise ValueError("The rows have different lengths.")
    return pd.DataFrame(list(rows))


def _as_frame(rows: pd.DataFrame | pd.Series) -> pd.DataFrame:
    frame = rows.to_frame() if isinstance(rows, pd.Series) else rows
    if frame.columns.is_unique and frame.columns.nlevels == 1:
        return frame
    return frame.set_axis(pd.Index(distinct(frame.columns), tupleize_cols=False), axis=1)


def _mean_length(texts: pd.Series) -> float:
    lengths = plain_texts(sample_cells(texts, 1000)).str.len()
    return float(lengths.sum() / max((lengths > 0).sum(), 1))


def _most_features(columns: Iterable[Column], n_rows: int) -> int:
    """The most features that a category or text may have, for all of them to fit the budget."""
    widths = np.array([column.width for column in columns if column.shrinks], dtype=int)
    budget = np.clip(CELLS // n_rows, LEAST_FEATURES, MOST_FEATURES)
    fitting = (most for most in range(widths.max(initial=0), 4, -1) if widths.clip(max=most).sum() <= budget)
    return next(fitting, 4)
