"""The labels that a table holds already, in a column of its own or in those that an export added."""

import re
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from caal_core.data.formulas import unescaped
from caal_core.data.names import as_classes, folded, listed
from caal_core.parts import PACKAGE, Array

MOST_CLASSES = 1_000
MANY_CLASSES = 100  # more than these must look like classes, not amounts or ids
FEW_VALUES = 20  # that a measurement with fractions, or an id that repeats, has more of
SOURCES = {"labelled", "audit", "predicted", "skipped", "conflict", "unread", ""}  # of an export's labels
EXPORTED = ("label", "source", "prediction", "confidence", "rank")
SIGNED = re.compile("(?:caal_)*(annotator|note|answered)")  # the columns that may follow those
JOINERS = "#|;"  # that labelling tools put between a row's labels


def read_labels(
    frame: pd.DataFrame, name: Hashable, trusted: bool = False, written: pd.Series | None = None
) -> pd.Series:
    """A column's labels by position. Unless it is `trusted`, one that hardly holds classes is refused.

    `written` are its cells as a file has them, in which a word that was read as a gap may be a class.
    """
    column, added = frame[name].reset_index(drop=True), list(exports(frame))
    words = _gap_words(column, written)
    if export := next((export for export in added if export.get("label") == name), None):
        is_given = _is_given(frame, export)
        column = _unescaped(_with(column, words[is_given[words.index]])).where(is_given)
    elif any(name in export.values() for export in added):
        raise ValueError(f"Column {name!r} was added by an export, and holds no labels of yours.")
    elif trusted:
        column = _with(column, words)
    elif len(words) and column.dtype.kind == "O" and column.notna().any():
        warnings.warn(
            f"Column {name!r} says {listed(words.unique())} in {len(words):,} rows, which was taken to mean "
            f"no label. If it is a class, pass keep=[{name!r}].",
            skip_file_prefixes=PACKAGE,
        )
    labels = as_classes(_unlisted(column)).dropna()
    if not trusted and len(labels):
        _check_classes(labels, len(frame))
        if not export:
            _check_not_joined(labels)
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
                yield added | _signed(frame, max(map(frame.columns.get_loc, added.values())) + 1)


def are_whole(values: Array) -> bool:
    """Whether all the values are whole numbers."""
    return bool((np.isfinite(values) & (values == values.round())).all())


def _signed(frame: pd.DataFrame, start: int) -> dict[str, Hashable]:
    """The columns of annotators, notes and times that stand in a row from this place on."""
    matches = ((SIGNED.fullmatch(folded(name)), name) for name in frame.columns[start:])
    return {match[1]: name for match, name in takewhile(lambda pair: pair[0], matches) if match}


def _gap_words(column: pd.Series, written: pd.Series | None) -> pd.Series:
    """The cells, such as NA or ?, that were read as gaps though they are not blank."""
    if written is None:
        return pd.Series([], index=np.arange(0), dtype=object)
    words = written.reset_index(drop=True)[column.isna()].dropna().astype(str).str.strip()
    return words[words != ""]


def _with(column: pd.Series, words: pd.Series) -> pd.Series:
    """The column with these words in its gaps."""
    return as_classes(column).astype(object).fillna(words) if len(words) else column


def _unescaped(column: pd.Series) -> pd.Series:
    texts = [cell for cell in column.unique() if isinstance(cell, str)] if column.dtype.kind == "O" else []
    changes = {text: unescaped(text) for text in texts if unescaped(text) != text}
    return column.astype(object).replace(changes) if changes else column


def _check_not_joined(labels: pd.Series) -> None:
    """Refuse a text such as wet#dry, if a part of it is also a class or a part of another."""
    texts = [label for label in labels.unique() if isinstance(label, str)]
    parts = {text: [*map(folded, re.split(f"[{JOINERS}]", text))] for text in texts}
    uses = Counter(part for some in parts.values() for part in set(some))
    for text, some in parts.items():
        if len(some) < 2 or not all(some):
            continue
        if all(uses[part] > 1 for part in some) or any([part] in parts.values() for part in some):
            raise ValueError(
                f"Column {labels.name!r} gives a row several labels, {text!r}. Keep one, or pass "
                f"keep=[{labels.name!r}] if that is one class."
            )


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
