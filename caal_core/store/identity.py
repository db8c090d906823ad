"""Finding recorded rows again after their pool has been sorted, edited, added to or resaved.

A row is known by its id, if the table has one, and the cells check the id. Otherwise it is known by its
cells. Where the evidence is unclear, the row counts as absent.
"""

import numpy as np

from caal_core.parts import Array
from caal_core.store.by_cells import by_cells
from caal_core.store.by_id import by_id
from caal_core.store.cells import ABSENT
from caal_core.store.comparison import SEVERAL, Comparison

MOST_CANDIDATES = 20_000  # rows that share one cell with an absent row, and are compared with it


def locate(both: Comparison) -> Array:
    """Where each record's row is now, or ABSENT."""
    key = [then for then, now in both.names.items() if now == both.cells.key]
    for name in dict.fromkeys([*key, *both.layout.ids]):
        if name in both.names and name not in both.layout.renumbered:
            if (found := by_id(both, name)) is not None:
                both.id = name
                return found
            both.renumbered.append(name)
    if both.layout.ids and not both.is_last and not both.tells_rows_apart(both.telling):
        return both.nowhere()  # a row that left under its own id must not return as a twin
    return by_cells(both)


def likely_matches(both: Comparison, is_new: Array) -> list[tuple[int, list[str]]]:
    """For each record, the row that is most like it, or ABSENT, and the columns in which they differ.

    `is_new` marks the rows that have come, or been edited, since the records were made.
    """
    columns = both.present("id", "feature", "name", "other")
    if not columns:
        return [(ABSENT, [])] * len(both.then)
    kinds = np.array([both.layout.kinds[name] for name in columns])
    is_id = np.isin(columns, [name for name in both.layout.ids if name not in both.layout.renumbered])
    coded = [both.coded(name) for name in columns]
    then, now, frequency = (np.column_stack(part) for part in zip(*coded, strict=True))
    likely, few = [], max(1, (kinds == "feature").sum() // 3)
    for cells, counts, was in zip(then, frequency, both.records.positions.tolist(), strict=True):
        rarest = [i for i in counts.argsort() if counts[i]][:SEVERAL]
        sharing = [np.flatnonzero(now[:, i] == cells[i])[:MOST_CANDIDATES] for i in rarest]
        rows = np.unique(np.concatenate([[min(was, len(now) - 1)], *sharing]))
        same = now[rows] == cells
        n_differ = (~same[:, kinds == "feature"]).sum(axis=1)
        if is_id.any():  # different ids are different rows, unless nothing else differs
            is_likely = same[:, is_id].any(axis=1) | (is_new[rows] & same[:, ~is_id].all(axis=1))
        else:
            is_likely = (n_differ == 0) | (is_new[rows] & (n_differ <= few))
        # The most cells in common win; then a row that is new; then the one in the old place.
        scores = is_likely * (1 + 4 * same.sum(axis=1) + 2 * is_new[rows] + (rows == was))
        best = scores.argmax()
        is_clear = scores[best] > 0 and (scores == scores[best]).sum() == 1
        differing = [both.names[name] for name, alike in zip(columns, same[best], strict=True) if not alike]
        likely.append((int(rows[best]), differing) if is_clear else (ABSENT, []))
    return likely
