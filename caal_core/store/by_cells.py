"""Knowing a row by its cells."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from caal_core.parts import Array
from caal_core.store.cells import ABSENT, Kind, contents
from caal_core.store.comparison import Comparison

type Match = tuple[Array | bool, Array]  # for which records a rule holds, and the rows that it gives them


def by_cells(both: Comparison) -> Array:
    """The rows with the recorded cells, by rules from the surest down. No row is given out twice."""
    found = both.nowhere()
    dropped = [name for name in both.layout.columns("feature", "name") if name not in both.names]

    def take(holds: Array | bool, rows: Array) -> None:
        np.copyto(found, rows, where=holds & (found == ABSENT) & ~np.isin(rows, found))

    if not dropped:
        for match in (_edited_in_place(both), *_in_order(both), _alone(both, both.telling)):
            take(*match)
    if both.is_last and (found == ABSENT).any():
        take(*_without_rewritten_columns(both, found == ABSENT, dropped))
    return found


def _edited_in_place(both: Comparison) -> Match:
    """While no row moves, the cells that are not features may be edited freely."""
    features = both.present("feature")
    if not (both.is_last and _stand_still(both, features) and _was_edited(both)):
        return False, both.nowhere()
    return _same_in_place(both, features).all(axis=1), both.records.positions


def _in_order(both: Comparison) -> Iterator[Match]:
    """Rows that nothing tells apart are matched in order: first where as many are left as there were."""
    kinds: tuple[Kind, ...] = ("feature", "name", "other", "label")
    _, alike, identical = both.cells.grouped(*(both.pairs(both.present(kind)) for kind in kinds))
    (_, n_alike, n_identical), (nth_alike, nth_identical) = both.records.counts.T, both.records.nth.T
    values = both.key(both.present("feature", "name", "other"))
    written = values + both.records.spelling
    yield identical.count(written) == n_identical, identical.nth(written, nth_identical)
    yield alike.count(values) == n_alike, alike.nth(values, nth_alike)
    yield both.has_all("label"), identical.nth(written, nth_identical)
    yield (
        both.has_all("other") & ((n_alike == n_identical) | (not both.has_all("label"))),
        alike.nth(values, nth_alike),
    )


def _without_rewritten_columns(both: Comparison, is_lost: Array, dropped: list[str]) -> Match:
    """Leave out a few columns that were dropped or rewritten, if what is left still tells the rows.

    A column was rewritten if most of its recorded values are gone, or one that several rows shared.
    """
    gone = {name: both.coded(name)[2] == 0 for name in both.telling}
    changed = [
        name
        for name, is_gone in gone.items()
        if is_gone.mean() > 1 / 2 or pd.Index(both.then[is_gone, both.places[name]]).has_duplicates
    ]
    rest = [name for name in both.telling if name not in changed]
    features = both.layout.columns("feature")
    needed = [name for name in features if both.cells.kinds.get(both.names.get(name, name)) == "feature"]
    n_changed = sum(name in needed or (name in features and name in dropped) for name in changed + dropped)
    if not rest or not changed + dropped or n_changed > max(1, len(features) // 3):
        return False, both.nowhere()
    is_unmoved = n_changed <= len(features) // 3 and _stand_still(both, rest)
    if is_unmoved:
        is_sure, rows = _same_in_place(both, rest).all(axis=1), both.records.positions
    else:
        is_sure, rows = _alone(both, rest)
    is_sure &= rows != ABSENT
    differs = both.then[:, both.at(changed)] != both.cells.at(rows * is_sure, both.pairs(changed))
    is_touched = np.full(len(rows), bool(dropped))
    for name, is_other in zip(changed, differs.T, strict=True):
        is_touched |= gone[name]
        if gone[name].mean() <= 1 / 2:  # a value that is still in use was not rewritten, but edited
            is_sure &= gone[name] | ~is_other
    if not (is_lost & is_touched).any() or is_sure[is_lost & is_touched].mean() <= 1 / 2:
        return False, rows  # those rows have left, and taken their values along
    both.rewritten = [both.names[name] for name in changed] + dropped
    both.is_unmoved = is_unmoved
    return is_sure, rows


def _alone(both: Comparison, columns: list[str]) -> tuple[Array, Array]:
    """The rows that these columns single out, if nearly all rows differ in them."""
    groups, keys, counts = both.groups(*both.split(columns)), both.key(columns), both.records.counts
    is_sure = (groups.count(keys) == counts[:, 0]) & (counts[:, 0] == counts[:, 1])
    return is_sure & both.tells_rows_apart(columns), groups.nth(keys, both.records.nth[:, 0])


def _stand_still(both: Comparison, columns: list[str]) -> bool:
    """Whether most rows are where they were, by these columns, and none is seen to be elsewhere."""
    if both.cells.n_rows < both.layout.n_rows:
        return False
    counts, in_place = both.records.counts.T, _same_in_place(both, columns).all(axis=1)
    moved = ~in_place & (both.groups(*both.split(columns)).count(both.key(columns)) >= counts[0])
    everything = both.present("feature", "name", "other")
    is_here = both.groups(*both.split(everything)).count(both.key(everything)) > 0
    swapped = (counts[1] == 1) & is_here & ~_same_in_place(both, everything).all(axis=1)
    return bool(in_place.mean() > 1 / 2 and not moved.any() and not swapped.any())


def _was_edited(both: Comparison) -> bool:
    """Whether the rows in the old positions are more than the old rows in another order."""
    keys = both.groups(*both.split(both.present("feature", "name", "other"))).keys
    return contents(keys[: both.layout.n_rows]) != both.layout.contents


def _same_in_place(both: Comparison, columns: list[str]) -> Array:
    return both.then[:, both.at(columns)] == both.cells.at(both.records.positions, both.pairs(columns))
