"""Columns that are not features: the label, whatever gives it away, and ids."""

import re
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from caal_core.data.columns.leaks import copies, value_codes
from caal_core.data.names import as_classes, folded
from caal_core.parts import Array

MOST_CLASSES = 1_000
MANY_CLASSES = 100  # more than these must look like classes, not amounts or ids
FEW_VALUES = 20  # that a measurement with fractions, or an id that repeats, has more of
MOST_CODES = 64  # values of a column of codes, such as shops or postcodes
SOURCES = {"labelled", "audit", "predicted", "skipped", ""}  # of the labels in an export
EXPORTED = ("label", "source", "prediction", "confidence", "rank")

# These patterns match a name's words, in lower case with single spaces.
LABEL = re.compile(r"(.* )?(labels?|(ground)?truth|predict(ion|ed)|annotation)( .*)?|target|y (true|pred)")
CLASS = re.compile(r"(true |target )?(class|outcome)( name| id)?|y")
ENDS_IN_ID = "paid|acid|valid|solid|[ai]pid|hybrid|grid|humid|covid|fluid|liquid|pyramid|chlorid|oxid|[ir]oid"
ID = re.compile(
    r"(.* )?(id|uuid|guid|pmid)|id .*|index|idx|row( ?(n[or]|num|number|names?))?|unnamed 0.*|level 0"
    rf"|(?!.*({ENDS_IN_ID})$)(.* )?[a-z]{{3,}}id"
)
SERIAL = re.compile(r"(.* |order|invoice|ticket|case)?n[or]|.*(num|number|nbr| key| ref|reference|serial)|")
POSTCODE = re.compile(r"(.* )?(zip( ?code)?|post(al)? ?code|postal|plz|pin ?code)")


def words(name: Hashable) -> str:
    """A name as lower-case words.

    >>> words("InvoiceNo."), words("pubmedID"), words("Ticket #")
    ('invoice no', 'pubmed id', 'ticket no')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name).replace("#", " no"))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def read_labels(frame: pd.DataFrame, name: Hashable, trusted: bool = False) -> pd.Series:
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


def answer_columns(
    frame: pd.DataFrame, labels: pd.Series | None, declared: str | None
) -> dict[Hashable, str]:
    """The columns that give the answer away, each with the reason.

    `labels` are those of the label column, if one is named, and `declared` is what `read_table` was told.
    """
    exported = [name for export in exports(frame) for name in export.values()]
    label = None if labels is None else labels.name
    names = {name: words(name) for name in frame.columns if name != label and name not in exported}
    like = [name for name, said in names.items() if str(name) == declared or _is_label(said, frame, name)]
    if labels is None and not like:  # beside a label, a category is more likely to be a feature
        like = [name for name, said in names.items() if said == "category" and _has_few_values(frame[name])]
    sources = [frame[name] for name in like] + ([] if labels is None else [labels.reindex(range(len(frame)))])
    reasons = {name: f"a copy of {source.name!r}" for source in sources for name in copies(frame, source)}
    return reasons | dict.fromkeys(like, "looks like a label") | dict.fromkeys(exported, "added by an export")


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


def is_identifier(name: Hashable, values: Array) -> bool:
    """Whether known numbers only tell rows, or the people and things in them, apart."""
    head = values[:50]
    if len(values) < 2 or not _are_whole(head):
        return False
    said = words(name)
    is_named = ID.fullmatch(said) or SERIAL.fullmatch(said)
    if (not is_named and len(set(head.tolist())) < 0.7 * len(head)) or not _are_whole(values):
        return False
    n, n_distinct, steps = len(values), len(pd.unique(values)), np.diff(values)
    is_sorted = max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.98
    if names_ids(name, n_distinct, n, long=bool(is_sorted or values.min() >= 1000)):
        return True
    span = float(np.ptp(values)) + 1
    if n_distinct == span == n >= 5 and values.min() in (0, 1):
        return True
    # Measurements this crowded would repeat: n²/(2·span) pairs of them are expected to be equal.
    if span <= 50 * n and n - n_distinct <= min((n * n / (2 * span) - 10) / 4, max(1, n / 50)):
        return True
    if not is_sorted or n_distinct < max(FEW_VALUES, 0.9 * n):
        return False
    # A sorted measurement has tails, where ids rise at a steady rate, but for a few jumps.
    risen = np.cumsum(np.minimum(abs(steps), 10 * np.median(abs(steps))))
    return bool(np.abs(risen / risen[-1] - np.arange(1, n) / (n - 1)).max() < 1.6 / n**0.5)


def names_ids(name: Hashable, n_distinct: int, n_rows: int, long: bool = True) -> bool:
    """Whether a column is named as ids are, and has too many values for each to be learnt from.

    A name such as `order_no` may also be a count's, so there the values must be distinct or `long`.
    """
    if ID.fullmatch(said := words(name)):
        return n_distinct > MOST_CODES or n_distinct > max(n_rows / 20, min(5, n_rows / 2))
    is_many = n_distinct >= 0.9 * n_rows or (long and n_distinct > min(MOST_CODES, n_rows / 20))
    return bool(SERIAL.fullmatch(said)) and n_distinct >= min(FEW_VALUES, n_rows) and is_many


def is_code(name: Hashable, values: Array) -> bool:
    """Whether known numbers stand for categories, as postcodes do, so that their sizes mean nothing."""
    if not len(values) or not _are_whole(values[:50]):
        return False
    if POSTCODE.fullmatch(said := words(name)) or ID.fullmatch(said):
        return _are_whole(values)
    if values[:50].min() < 1000 or not _are_whole(values):
        return False
    codes = pd.unique(values)
    is_few = 8 <= len(codes) <= min(MOST_CODES, len(values) / 5)
    is_scattered = codes.min() >= 1000 and 10 * len(codes) < np.ptp(codes) and 2100 < codes.max() < 1e6
    is_round = np.isin(codes % 10, (0, 5, 9)).mean() > 0.7  # as prices are
    return bool(is_few and is_scattered and codes.max() < 100 * codes.min() and not is_round)


def _are_whole(values: Array) -> bool:
    return bool((np.isfinite(values) & (values == values.round())).all())


def _is_label(said: str, frame: pd.DataFrame, name: Hashable) -> bool:
    if LABEL.fullmatch(said):
        return frame[name].dtype.kind in "biuf" or _has_few_values(frame[name])
    is_coordinate = said == "y" and {"x", "X"} & set(frame.columns) and frame[name].dtype.kind in "iuf"
    return bool(CLASS.fullmatch(said)) and _has_few_values(
        frame[name], FEW_VALUES / 4 if is_coordinate else 0
    )


def _has_few_values(column: pd.Series, most: float = 0) -> bool:
    n_values = value_codes(column).max(initial=0)
    usual = (
        FEW_VALUES if column.dtype.kind == "f" and not _are_whole(column.dropna().to_numpy(float)) else np.inf
    )
    return bool(n_values <= (most or min(max(len(column) / 2, 5), MOST_CLASSES, usual)))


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
        is_amount = is_sparse or (len(counts) > FEW_VALUES and not _are_whole(numbers))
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
