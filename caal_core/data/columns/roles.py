"""Columns that are not features: ids, and whatever gives the label away."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from caal_core.data.columns.labels import FEW_VALUES, MOST_CLASSES, are_whole, exports
from caal_core.data.columns.leaks import copies, value_codes
from caal_core.parts import Array

LONG_NUMBER = 100_000  # whole numbers from here up that seldom repeat may be ids
MOST_CODES = 64  # values of a column of codes, such as shops or postcodes

# These patterns match a name's words, in lower case with single spaces.
LABEL = re.compile(r"(.* )?(labels?|(ground)?truth|predict(ion|ed)|annotations?)( .*)?|target|y (true|pred)")
CLASS = re.compile(r"(true |target )?(class|outcome)( name| id)?|y|(final )?(included?|decision)|relevant")
ID = re.compile(r"(.* )?(id|uuid|guid|pmid|doi|mrn)|id .*|index|idx|row( names?)?|unnamed 0.*|level 0")
SERIAL = re.compile(r"(.* )?(no|nr|nbr|num|number|key|ref|reference|serial)|")
POSTCODE = re.compile(r"(.* )?(zip( ?code)?|post(al)? ?code|postal|plz|pin ?code)")


class LeftOutWarning(UserWarning):
    """Says which columns are not features, though the user did not set them aside."""


def words(name: Hashable) -> str:
    """A name as lower-case words.

    >>> words("InvoiceNo."), words("pubmedID"), words("Ticket #")
    ('invoice no', 'pubmed id', 'ticket no')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name).replace("#", " no"))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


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


def is_identifier(name: Hashable, values: Array) -> bool:
    """Whether known numbers are ids: whole numbers that are named as ids are, or that number the rows."""
    head = values[:50]
    is_named = ID.fullmatch(said := words(name)) or SERIAL.fullmatch(said)
    if len(values) < 2 or not are_whole(head) or not (is_named or len(set(head.tolist())) >= 0.7 * len(head)):
        return False
    if not are_whole(values):
        return False
    n_distinct, steps = len(pd.unique(values)), np.diff(values)
    is_sorted = bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.98)
    return (
        names_ids(name, n_distinct, len(values), long=is_sorted or values.min() >= 1000)
        or _are_crowded(values, n_distinct)
        or (is_sorted and n_distinct >= max(FEW_VALUES, 0.9 * len(values)) and _are_steady(abs(steps)))
    )


def may_be_ids(values: Array) -> bool:
    """Whether known numbers are long, whole and nearly all different, as scattered ids are."""
    is_long = len(values) >= FEW_VALUES and np.median(values[:1000]) >= LONG_NUMBER
    return bool(is_long and are_whole(values) and len(pd.unique(values)) >= 0.9 * len(values))


def id_columns(frame: pd.DataFrame, names: Iterable[Hashable]) -> list[Hashable]:
    """Those columns that give each row a whole number or a one-word code of its own, named ids first."""

    def tells_rows(column: pd.Series) -> bool:
        if column.dtype.kind not in "iufO" or column.hasnans:
            return False
        if column.dtype.kind != "O":
            return are_whole(column.to_numpy(float)) and column.is_unique
        is_code = column[:100].map(lambda cell: isinstance(cell, str | int) and len(str(cell).split()) == 1)
        return bool(is_code.all()) and column.astype(str).is_unique

    def rank(name: Hashable) -> tuple[bool, bool]:
        return not ID.fullmatch(words(name)), not SERIAL.fullmatch(words(name))

    return sorted((name for name in names if tells_rows(frame[name])), key=rank)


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
    if not len(values) or not are_whole(values[:50]):
        return False
    if POSTCODE.fullmatch(said := words(name)) or ID.fullmatch(said):
        return are_whole(values)
    if values[:50].min() < 1000 or not are_whole(values):
        return False
    codes = pd.unique(values)
    is_few = 8 <= len(codes) <= min(MOST_CODES, len(values) / 5)
    is_scattered = codes.min() >= 1000 and 10 * len(codes) < np.ptp(codes) and 2100 < codes.max() < 1e6
    is_round = np.isin(codes % 10, (0, 5, 9)).mean() > 0.7  # as prices are
    return bool(is_few and is_scattered and codes.max() < 100 * codes.min() and not is_round)


def _are_crowded(values: Array, n_distinct: int) -> bool:
    """Whether measurements so close together would repeat more: n²/(2·span) pairs of them would be equal."""
    n, span = len(values), float(np.ptp(values)) + 1
    is_count = n_distinct == span == n >= 5 and values.min() in (0, 1)
    return is_count or (
        span <= 50 * n and n - n_distinct <= min((n * n / (2 * span) - 10) / 4, max(1, n / 50))
    )


def _are_steady(steps: Array) -> bool:
    """Whether values rise at one rate, but for a few jumps. A sorted measurement has tails."""
    risen, n = np.cumsum(np.minimum(steps, 10 * np.median(steps))), len(steps)
    return bool(np.abs(risen / risen[-1] - np.arange(1, n + 1) / n).max() < 1.6 / n**0.5)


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
        FEW_VALUES if column.dtype.kind == "f" and not are_whole(column.dropna().to_numpy(float)) else np.inf
    )
    return bool(n_values <= (most or min(max(len(column) / 2, 5), MOST_CLASSES, usual)))
