"""Opening a pool as its log remembers it."""

import contextlib
import os
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from caal_core.data.columns.encoding import Encoder
from caal_core.data.columns.roles import names_ids
from caal_core.data.names import folded, listed
from caal_core.data.tables.options import READING_OPTIONS, Metadata
from caal_core.data.tables.reading import are_paths, read_file
from caal_core.learner.typed import LabelColumn
from caal_core.parts import PACKAGE
from caal_core.store.database import FORMAT
from caal_core.store.log import LabelLog

ONE_COLUMN = ("label", "key")
OVERRULED_BY = {"label": "ignore", "ignore": "keep", "keep": "ignore"}  # a remembered role, by a given one
DIALECT = ("sep", "quote", "decimal", "encoding")  # the reading options that a spreadsheet chooses anew
CONTEXTLIB = os.path.splitext(contextlib.__file__)[0]  # whose frame stands between `noting` and its caller
type Roles = dict[str, list[Any]]


def open_pool(
    pool: Any, roles: Mapping[str, Any], reading: Mapping[str, Any], log: LabelLog | None
) -> tuple[Encoder, dict[str, Any]]:
    """Encode the pool and attach the log to it. Returns it with the settings that are new to the log.

    Parameters
    ----------
    pool : the rows, or the path of a file.
    roles : `label`, `key`, `ignore` and `keep`. None stands for what is remembered, and False for none.
    reading : options of `read_table`, which are added to those remembered.
    log : remembers the settings from the last time.
    """
    remembered = {} if log is None else log.settings()

    def attempt(earlier: dict[str, Any]) -> tuple[Encoder, dict[str, Any]]:
        encoder, settings = _encode(pool, roles, reading, remembered | {"reading": earlier})
        if log is not None:
            log.attach(encoder, LabelColumn(encoder).seen_earlier, settings)
        return encoder, {name: value for name, value in settings.items() if remembered.get(name) != value}

    earlier = remembered.get("reading", {})
    if log is not None and 0 < log.format < FORMAT and _are_references(pool, earlier | dict(reading)):
        earlier = earlier | {"references": False}  # as the release that made the log read them
    try:
        return attempt(earlier)
    except ValueError as error:
        recalled = {name: value for name, value in earlier.items() if name not in reading}
        if not recalled or not are_paths(pool):
            raise
        if not recalled.keys().isdisjoint(DIALECT):
            with suppress(ValueError):  # if the file was resaved in another, the log will know its rows
                return attempt({name: value for name, value in earlier.items() if name not in DIALECT})
        options = ", ".join(f"{name}={value!r}" for name, value in recalled.items())
        raise ValueError(f"{error} The log remembers {options}, unless you give another.") from None


def file_marks(pool: Any) -> dict[Path, tuple[int, int] | None]:
    """For each of a pool's files, the size and time by which a change is noticed."""
    names = [] if not are_paths(pool) else [pool] if isinstance(pool, str | os.PathLike) else pool
    paths = [Path(name).expanduser().resolve() for name in names]
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None for path in paths}


@contextmanager
def noting(messages: list[str], but: tuple[type[Warning], ...]) -> Iterator[None]:
    """Add the block's warnings to a list, each once and but for some kinds, and give them when it ends."""
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            yield
    finally:
        for text, category in dict.fromkeys((str(warning.message), warning.category) for warning in caught):
            if issubclass(category, UserWarning) and not issubclass(category, but):
                messages.append(text)
            warnings.warn(text, category, skip_file_prefixes=(*PACKAGE, CONTEXTLIB))


def _encode(
    pool: Any, roles: Mapping[str, Any], reading: Mapping[str, Any], remembered: Mapping[str, Any]
) -> tuple[Encoder, dict[str, Any]]:
    if unknown := [name for name in reading if name not in READING_OPTIONS]:
        raise TypeError(f"ActiveLearner has no argument {unknown[0]!r}.")
    earlier = remembered.get("reading", {})
    if is_file := are_paths(pool):
        pool, reading = read_file(pool, **{**earlier, **reading}), {}
    given = {role: _as_names(role, names) for role, names in roles.items() if names is not None}
    then = remembered.get("roles", {})
    if remembered.get("ignores_ids"):
        then = then | {"ignore": [name for name in then["ignore"] if not _is_id(name, pool)]}
    here, away = _recalled(then, given, _column_names(pool), remembered.get("columns", []))
    arguments: dict[str, Any] = {
        role: next(iter(names), None) if role in ONE_COLUMN else names for role, names in here.items()
    }
    encoder = Encoder(pool, **arguments, **reading)
    if encoder.key is not None:
        _check_key(encoder.pool[encoder.key])

    used = {"label": [encoder.label], "key": [encoder.key], "ignore": encoder.ignored, "keep": encoder.kept}
    return encoder, {
        "roles": {
            role: [str(n) for n in names if n is not None] + away[role] for role, names in used.items()
        },
        "columns": [str(name) for name in encoder.roles],
        "reading": encoder.options if is_file else earlier,
    }


def _are_references(pool: Any, reading: Mapping[str, Any]) -> bool:
    if not isinstance(pool, str | os.PathLike):
        return False
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, TypeError):
        file = read_file(pool, **reading)
        return Metadata.of(file.table(unused=list(file.columns))).references
    return False


def _as_names(role: str, names: Any) -> list[Hashable]:
    if names is False:
        return []
    return list(names) if role not in ONE_COLUMN and pd.api.types.is_list_like(names) else [names]


def _is_id(name: str, pool: Any) -> bool:
    cells = getattr(pool, "cells", pool)
    is_here = isinstance(cells, pd.DataFrame) and name in cells
    return is_here and names_ids(name, cells[name].astype(str).nunique(), len(cells))


def _column_names(pool: Any) -> list[Hashable]:
    if isinstance(pool, list | tuple) and len(pool) and isinstance(pool[0], dict):
        return list(dict.fromkeys(name for row in pool for name in row))
    if isinstance(pool, dict):
        return list(pool)
    fields = getattr(getattr(pool, "dtype", None), "names", None)
    return list(fields or getattr(pool, "column_names", getattr(pool, "columns", [])))


def _recalled(then: Roles, given: Roles, columns: list[Hashable], earlier: list[str]) -> tuple[Roles, Roles]:
    """The roles of the columns that are here, and of those that are away and keep theirs for their return."""
    spelt = {folded(name): name for name in columns} | {str(name): name for name in columns}
    if "label" in given:  # what held the labels before still gives them away
        former = [name for name in then.get("label", []) if folded(name) not in map(folded, given["label"])]
        then = {**then, "ignore": list(dict.fromkeys([*then.get("ignore", []), *former]))}
    here, away = defaultdict(list, given), defaultdict(list)
    for role in then.keys() - given.keys():
        overruled = {folded(name) for name in given.get(OVERRULED_BY.get(role, ""), [])}
        for name in then[role]:
            if (column := spelt.get(name, spelt.get(folded(name)))) is None:
                away[role].append(name)
            elif folded(name) not in overruled:
                here[role].append(column)
    if away["key"]:
        raise ValueError(f"The log knows rows by the column {away['key'][0]!r}, which this pool lacks.")

    # A new column may be one that was left out, under another name. Of many, suspect the one in its place.
    lost = [name for name in away["label"] + away["ignore"] if name in earlier]
    known = {folded(name) for names in (earlier, *here.values()) for name in names}
    new = {place: name for place, name in enumerate(columns) if folded(name) not in known}
    suspects = [
        name for place, name in new.items() if len(new) <= len(lost) or place in map(earlier.index, lost)
    ]
    if suspects and "ignore" not in given:
        here["ignore"] += suspects
        warnings.warn(
            f"The log leaves out {listed(lost)}, which this pool lacks. In case it was renamed, "
            f"{listed(suspects)} is left out too. Give label=, ignore= or keep= to settle it.",
            skip_file_prefixes=PACKAGE,
        )
    return here, away


def _check_key(keys: pd.Series) -> None:
    if (gaps := keys.isna().to_numpy()).any():
        raise ValueError(
            f"The key column {keys.name!r} is blank in row {gaps.argmax()}: each row needs a key."
        )
    if (repeats := keys.duplicated().to_numpy()).any():
        raise ValueError(
            f"The key column {keys.name!r} repeats {str(keys.iloc[repeats.argmax()])!r} in row "
            f"{repeats.argmax()}: each row needs a key of its own."
        )
