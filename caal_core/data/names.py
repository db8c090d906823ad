"""Names of columns and classes, as people spell them."""

import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd


def folded(name: Any) -> str:
    """What the spellings of a name share, whatever their case, spacing and Unicode form.

    >>> folded(" Café  Noir") == folded("ＣＡＦＥ\u0301 noir")
    True
    """
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def distinct(names: Iterable[Hashable]) -> list[Hashable]:
    """The names, with repeats numbered as pandas numbers them: a, a.1, a.2."""
    names = list(names)
    taken, repeats = set(names), dict.fromkeys(names, 0)
    result = []
    for name in names:
        new = name
        while repeats[name] and new in taken:
            new = f"{name}.{repeats[name]}"
            repeats[name] += new in taken
        repeats[name] += 1
        taken.add(new)
        result.append(new)
    return result


def find_column(columns: pd.Index, name: Hashable) -> Hashable:
    """The column of this name or, failing that, the one spelt like it."""
    if name in columns:
        return columns[columns.get_loc(name)]
    alike = [column for column in columns if folded(column) == folded(name)]
    if len(alike) != 1:
        raise ValueError(f"There is no column {name!r}. The columns are {listed(columns)}.")
    return alike[0]


def find_columns(columns: pd.Index, names: Any) -> list[Hashable]:
    """The columns that one name, several names or None stand for."""
    names = names if pd.api.types.is_list_like(names) else [] if names is None else [names]
    return list(dict.fromkeys(find_column(columns, name) for name in names))


def listed(names: Iterable[Hashable], most: int = 30) -> str:
    """The first names, quoted, for a message."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def as_classes(column: pd.Series) -> pd.Series:
    """A label column with one spelling for each class, its commonest, and gaps for blanks.

    Whole numbers that gaps have turned into floats are whole again. Declared categories are kept apart.
    """
    if column.dtype.kind == "f":
        known = column.dropna()
        whole = len(known) < len(column) and ((known == known.round()) & (known.abs() < 2**53)).all()
        return column.astype("Int64") if whole else column
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories([name for name in column.cat.categories if not folded(name)])
    if column.dtype.kind != "O" or (
        column.dtype == object and not all(map(pd.api.types.is_hashable, column))
    ):
        return column
    spellings: dict[str, str | None] = {"": None}
    changes = {}
    for label in column.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        if isinstance(label, str):
            changes[label] = spellings.setdefault(folded(label), label.strip())
    if all(old == new for old, new in changes.items()):
        return column
    return column.mask(column.isin(list(changes)), column.map(changes))
