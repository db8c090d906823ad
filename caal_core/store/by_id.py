"""Knowing a row by its id. The cells check the id, row by row."""

import numpy as np

from caal_core.parts import Array
from caal_core.store.cells import ABSENT, Groups
from caal_core.store.comparison import NEARLY_ALL, SEVERAL, Comparison

EDITS, COUNTER_EDITS = 1 / 2, 1 / 3  # of a row's features: under an id, and under one that counts the rows
FEWEST_COMPARED = 5  # rows on which a column's agreement can be told from chance


def by_id(both: Comparison, name: str) -> Array | None:
    """The rows with the recorded ids, where the cells bear them out. None if the ids were renumbered."""
    telling = [other for other in both.telling if other != name]
    if not telling and both.layout.columns("feature") != [name]:
        return both.nowhere()  # nothing is left to check the ids
    ids, whole = both.groups([name]), both.groups([name], *both.split(telling))
    found = whole.nth(both.key([name, *telling]), 0)
    if (same := found != ABSENT).all():
        return found
    n_with_id, positions = ids.count(both.key([name])), both.records.positions
    is_here = both.groups(*both.split(telling)).count(both.key(telling)) >= both.records.counts[:, 0]
    # The cells are all still in the pool, though not under their id, which is on another row or cut off.
    displaced = ~same & is_here & ((n_with_id > 0) | (positions >= both.cells.n_rows))
    is_replaced = (is_here & (n_with_id == 0)).mean() >= NEARLY_ALL and both.tells_rows_apart(telling)
    if both.is_last and (is_replaced or _have_shifted(displaced, n_with_id > 0, positions)):
        return None

    edited = ~same & (n_with_id == 1)
    is_counter = edited.any() and both.cells.is_counter(both.names[name])
    if is_counter and (not both.is_last or displaced.any() or both.cells.n_rows < both.layout.n_rows):
        return found  # what looks like an edit may be the next row under a number that was given out again
    rows = np.where(edited, ids.nth(both.key([name]), 0), found)
    return _checked(both, rows, telling, COUNTER_EDITS if is_counter else EDITS) if edited.any() else found


def _checked(both: Comparison, rows: Array, telling: list[str], share: float) -> Array:
    """These rows, but for those that differ from their records in more than a share of their features."""
    paired = rows != ABSENT
    then, now = (
        both.then[paired][:, both.at(telling)],
        both.cells.at(rows[paired], both.pairs(telling)),
    )
    is_checked = np.array([both.layout.kinds[column] == "feature" for column in telling], bool)
    if both.is_last and (then == now).all(axis=1).mean() < NEARLY_ALL:
        if (agrees := _agreeing(then, now)) is None:
            return both.nowhere()  # other rows under the same ids, as when two files both count from 1
        is_checked &= agrees  # a column that was rewritten checks nothing
    few = max(1, int(is_checked.sum() * share))
    rows[paired] = np.where((then != now)[:, is_checked].sum(axis=1) <= few, rows[paired], ABSENT)
    return rows


def _have_shifted(displaced: Array, has_id: Array, positions: Array) -> bool:
    """Whether several rows have given their ids to others, and most rows have from the first of them on."""
    if displaced.sum() < SEVERAL or not has_id[displaced].any():
        return False
    return bool(displaced[positions >= positions[displaced].min()].mean() > 1 / 2)


def _agreeing(then: Array, now: Array) -> Array | None:
    """Which columns of these pairs of rows agree halfway better than chance. None unless half of them do."""
    if len(then) < FEWEST_COMPARED:
        return np.ones(then.shape[1], bool) if (then == now).all(axis=1).any() else None
    agreed = (then == now).mean(axis=0)
    chance = np.array([Groups(ours).count(theirs).mean() for ours, theirs in zip(now.T, then.T, strict=True)])
    chance /= len(then)
    agrees, varies = agreed >= (1 + chance) / 2, chance < 1
    return agrees if 2 * (agrees & varies).sum() >= varies.sum() else None
