"""The labels that a table holds already, in a column of its own or in those that an export added."""

import re
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from caal_core.data.names import as_classes, folded
from caal_core.parts import Array

MOST_CLASSES = 1_000
MANY_CLASSES = 100  # more than these must look like classes, not amounts or ids
FEW_VALUES = 20  # that a measurement with fractions, or an id that repeats, has more of
SOURCES = {"labelled", "audit", "predicted", "skipped", ""}  # of the labels in an export
EXPORTED = ("label", "source", "prediction", "confidence", "rank")


def read_labels(
    frame: pd.DataFrame, name: Hashable, trusted: bool = False, written: pd.Series | None = None
) -> pd.Series:
    """A column's labels by position. Unless it is `trusted`, one that hardly holds classes is refused."""
    column = frame[name].reset_index(drop=True)
    for export in exports(frame):
        if name == export.get("label"):
            column = column.where(_is_given(frame, export))
        elif name in export.values():
            raise ValueError(f"Column {name!r} was added by an export, and holds no labels of yours.")
    labels = as_classes(_unlisted(column)).dropna()
    if not trusted and len(labels):
        _check_classes(labels, len(frame))
    return labels


def exports(frame: pd.DataFrame) -> Iterator[dict[str, Hashable]]:
    """The columns that each export added to this table, by their names without a prefix."""
    names = {folded(name): name for name in frame.columns}
    for source in (name for name in names if re.fullmatch("(caal_)*source", name)):
        prefix = source.removesuffix("source")
        added = {name: names[prefix + name] for name in EXPORTED if prefix + name in names}
        if {"label", "prediction"} & set(added):
            sources = _spellings(frame[added["source"]])
            if sources.isin(SOURCES).mean() > 0.9 and ("confidence" in added or (sources != "").any()):
                yield added


def are_whole(values: Array) -> bool:
    """Whether all the values are whole numbers."""
    return bool((np.isfinite(values) & (values == values.round())).all())


def _spellings(column: pd.Series) -> pd.Series:
    """The cells as folded text, blank for a gap. 1 and 1.0 are alike."""
    codes, cells = pd.factorize(column.astype(object).map(str).where(column.notna(), ""))
    return pd.Series(np.array([re.sub(r"(?<=\d)\.0+$", "", folded(cell)) for cell in cells])[codes])


def _is_given(frame: pd.DataFrame, export: dict[str, Hashable]) -> pd.Series:
    """Which of an export's labels a person gave: those marked so, and those typed over a prediction."""
    given = _spellings(frame[export["source"]]) != "predicted"
    if "prediction" in export:
        given |= _spellings(frame[export["label"]]) != _spellings(frame[export["prediction"]])
    return given


def _unlisted(column: pd.Series) -> pd.Series:
    """Labels from the lists that labelling tools write, such as ['spam'], where [] means none."""

    def only(cell: Any) -> Any:
        if isinstance(cell, str) and re.fullmatch(r"""\[\s*((['"]).*\2\s*)?\]""", cell.strip()):
            cell = [text for _, text in re.findall(r"""(['"])(.*?)\1\s*[,\]]""", cell)]
        if not isinstance(cell, list | tuple | np.ndarray):
            return cell
        if len(cell) > 1:
            raise ValueError(
                f"Column {column.name!r} gives a row several labels, {list(cell)[:5]}. Keep one."
            )
        return cell[0] if len(cell) else None

    known = column.dropna() if column.dtype.kind == "O" else column[:0]
    if known.dtype != object and not known.astype(str).str.startswith(("[", "(")).any():
        return column
    return pd.Series([only(cell) for cell in column], dtype=object, name=column.name).infer_objects()


def _check_classes(labels: pd.Series, n_rows: int) -> None:
    name, counts = labels.name, labels.value_counts()
    counts = counts[counts > 0]
    trust = f"pass keep=[{name!r}] if"
    is_amount = False
    if labels.dtype.kind in "iuf":
        numbers = counts.index.to_numpy(float)
        is_sparse = len(counts) > MANY_CLASSES and np.ptp(numbers) > 2 * len(counts)
        is_amount = is_sparse or (len(counts) > FEW_VALUES and not are_whole(numbers))
    if is_amount or len(counts) > min(MOST_CLASSES, max(MANY_CLASSES, 0.9 * len(labels))):
        raise ValueError(
            f"Column {name!r} has {len(counts):,} different values in {len(labels):,} rows, so it seems to "
            f"hold amounts or ids, not classes. Name another column, or {trust} these are the classes."
        )
    # -1 and 1 are a usual pair of classes. Beside any others, -1 is scikit-learn's mark for no label.
    others = {*map(str, counts.index)} - {"-1", "-1.0", "1", "1.0"}
    if (
        str(counts.index[0]) in ("-1", "-1.0")
        and counts.iloc[0] > n_rows / 2
        and (others or len(counts) == 1)
    ):
        raise ValueError(
            f"Column {name!r} is -1 in {counts.iloc[0]:,} of {n_rows:,} rows. If that means no label, make "
            f"those cells gaps, as na_values={{{name!r}: ['-1']}} does for a file, or {trust} -1 is a class."
        )
