"""Finding recorded rows again after their pool has been sorted, edited, added to or resaved.

A row is known by its id, if the table has one, and the cells check the id. Otherwise it is known by its
cells. Where the evidence is unclear, the row counts as absent.
"""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from caal_core.parts import Array
from caal_core.store.cells import ABSENT, Cells, Groups, Kind, Layout, Pairs, Records, contents

NEARLY_ALL = 0.9
SEVERAL = 3  # rows that must tell the same story before it is believed of a whole column
FEWEST_COMPARED = 5  # rows on which a column's agreement can be told from chance
MOST_CANDIDATES = 20_000  # rows that share one cell with an absent row, and are compared with it


class Comparison:
    """Records from one version of a pool, beside the pool as it is now.

    Parameters
    ----------
    cells : the pool now.
    layout, records : the version then, and some of its rows.
    is_last : whether that was the last version, whose records include a sample of all its rows. Only then
        is there evidence of what has happened to whole columns, or to the order of the rows.

    Attributes
    ----------
    names : the present name of each recorded column that is still there.
    id : the recorded column that served as the id, if one did.
    renumbered, rewritten : the ids that gave way to the cells, and the columns that had to be left out.
    is_unmoved : whether the rows were known by standing where they stood.
    """

    def __init__(self, cells: Cells, layout: Layout, records: Records, is_last: bool) -> None:
        self._cells, self._layout, self._records, self._is_last = cells, layout, records, is_last
        self._places = {name: place for place, name in enumerate(layout.kinds)}
        self._then = records.cells[:, 0].copy()
        self.id: str | None = None
        self.renumbered: list[str] = []
        self.rewritten: list[str] = []
        self._rounded: list[str] = []
        self.is_unmoved = False
        later = {name: name if name in cells.columns else layout.renamed.get(name) for name in layout.kinds}
        self.names = {then: now for then, now in later.items() if now is not None and now in cells.columns}
        if is_last:
            self._follow_renamed_columns()
        if records.cells.shape[1] > 1 and not self._twins.count(self._key(self._telling)).all():
            self._follow_rounding()

    def positions(self) -> Array:
        """Where each record's row is now, or ABSENT."""
        key = [then for then, now in self.names.items() if now == self._cells.key]
        for name in dict.fromkeys([*key, *self._layout.ids]):
            if name in self.names and name not in self._layout.renumbered:
                if (found := self._by_id(name)) is not None:
                    self.id = name
                    return found
                self.renumbered.append(name)
        if self._layout.ids and not self._is_last and not self._tells_rows_apart(self._telling):
            return self._nowhere()  # a row that left under its own id must not return as a twin
        return self._by_cells()

    def earlier_positions(self, keys: Array) -> Array:
        """Where each of the pool's rows stood then, or ABSENT, given the `Cells.keys` of that version."""
        if self.id is not None and self.id in self._layout.ids[:1]:
            return pd.Index(keys[1]).get_indexer(self._groups([self.id]).distinct_keys)
        if self.is_unmoved and self.rewritten:
            return np.append(
                np.arange(self._layout.n_rows), np.full(self._cells.n_rows - self._layout.n_rows, ABSENT)
            )
        return pd.Index(keys[0]).get_indexer(self._twins.distinct_keys)

    def unrounded(self) -> dict[str, Array]:
        """For each column that a spreadsheet has rounded since, the records' digests from before that."""
        return {
            name: self._records.cells[:, 0, self._places[name]]
            for name in self._rounded
            if self.names[name] == name
        }

    def likely(self, is_new: Array) -> list[tuple[int, list[str]]]:
        """For each record, the row that is most like it, or ABSENT, and the columns in which they differ.

        `is_new` marks the rows that have come, or been edited, since the records were made.
        """
        columns = self._present("id", "feature", "name", "other")
        if not columns:
            return [(ABSENT, [])] * len(self._then)
        kinds = np.array([self._layout.kinds[name] for name in columns])
        is_id = np.isin(columns, [name for name in self._layout.ids if name not in self._layout.renumbered])
        coded = [self._coded(name) for name in columns]
        then, now, frequency = (np.column_stack(part) for part in zip(*coded, strict=True))
        likely = []
        for cells, counts, was in zip(then, frequency, self._records.positions.tolist(), strict=True):
            rarest = [i for i in counts.argsort() if counts[i]][:SEVERAL]
            sharing = [np.flatnonzero(now[:, i] == cells[i])[:MOST_CANDIDATES] for i in rarest]
            rows = np.unique(np.concatenate([[min(was, len(now) - 1)], *sharing]))
            same = now[rows] == cells
            n_differ = (~same[:, kinds == "feature"]).sum(axis=1)
            is_near = is_new[rows] & (n_differ <= max(1, (kinds == "feature").sum() // 2))
            is_near &= (rows == was) | same.any(axis=1)
            is_likely = is_near | (n_differ == 0) & (is_new[rows] | ~is_id.any()) | same[:, is_id].any(axis=1)
            scores = is_likely * (1 + 4 * same.sum(axis=1) + 2 * is_new[rows] + (rows == was))
            best = scores.argmax()
            is_clear = scores[best] > 0 and (scores == scores[best]).sum() == 1
            differing = [
                self.names[name] for name, alike in zip(columns, same[best], strict=True) if not alike
            ]
            likely.append((int(rows[best]), differing) if is_clear else (ABSENT, []))
        return likely

    def _by_id(self, name: str) -> Array | None:
        """The rows with the recorded ids, where the cells bear them out. None if the ids were renumbered."""
        telling = [other for other in self._telling if other != name]
        if not telling and self._layout.columns("feature") != [name]:
            return self._nowhere()  # nothing is left to check the ids
        ids, whole = self._groups([name]), self._groups([name], *self._split(telling))
        found = whole.nth(self._key([name, *telling]), 0)
        if (same := found != ABSENT).all():
            return found
        n_with_id, positions = ids.count(self._key([name])), self._records.positions
        is_here = self._groups(*self._split(telling)).count(self._key(telling)) >= self._records.counts[:, 0]
        is_complete = self._has_all("feature", "name")
        # The cells are all still in the pool, though not under their id, which is on another row or cut off.
        displaced = ~same & is_here & ((n_with_id > 0) | (positions >= self._cells.n_rows))
        is_replaced = (is_here & (n_with_id == 0)).mean() >= NEARLY_ALL and self._tells_rows_apart(telling)
        if self._is_last and (is_replaced or _have_shifted(displaced, n_with_id > 0, positions)):
            return None

        edited = ~same & (n_with_id == 1)
        is_counter = edited.any() and self._cells.is_counter(self.names[name])
        if is_counter and (not self._is_last or (displaced.any() and is_complete)):
            return found
        rows = np.where(edited, ids.nth(self._key([name]), 0), found)
        paired = rows != ABSENT
        then, now = (
            self._then[paired][:, self._at(telling)],
            self._cells.at(rows[paired], self._pairs(telling)),
        )
        is_checked = np.array([self._layout.kinds[column] == "feature" for column in telling], bool)
        if self._is_last and edited.any():
            if (agrees := _agreeing(then, now)) is None:
                return self._nowhere()  # other rows under the same ids, as when two files both count from 1
            is_checked &= agrees
        few = max(1, is_checked.sum() // (3 if is_counter else 2))
        rows[paired] = np.where((then != now)[:, is_checked].sum(axis=1) <= few, rows[paired], ABSENT)
        return rows

    def _by_cells(self) -> Array:
        """The rows with the recorded cells, by rules from the surest down."""
        found, records, layout = self._nowhere(), self._records, self._layout
        counts, features = records.counts.T, self._present("feature")
        lost = [name for name in layout.columns("feature", "name") if name not in self.names]

        def settle(where: Array | bool, positions: Array) -> None:
            is_open = (found == ABSENT) & ~np.isin(positions, found)
            np.copyto(found, positions, where=where & is_open)

        if self._is_last and not lost and self._stand_still(features) and self._was_edited():
            self.is_unmoved = True
            settle(self._same_in_place(features).all(axis=1), records.positions)
        if not lost:
            kinds: tuple[Kind, ...] = ("feature", "name", "other", "label")
            _, alike, identical = self._cells.grouped(*(self._pairs(self._present(k)) for k in kinds))
            values = self._key(self._present("feature", "name", "other"))
            written, (nth_alike, nth_identical) = values + records.spelling, records.nth.T
            # Rows that nothing tells apart are matched in order: first where as many are left as there were.
            settle(identical.count(written) == counts[2], identical.nth(written, nth_identical))
            settle(alike.count(values) == counts[1], alike.nth(values, nth_alike))
            if self._has_all("label"):
                settle(True, identical.nth(written, nth_identical))
            if self._has_all("other"):
                settle((counts[1] == counts[2]) | (not self._has_all("label")), alike.nth(values, nth_alike))
            settle(*self._alone(self._telling))
        if self._is_last and (found == ABSENT).any():
            settle(*self._without_rewritten_columns(found == ABSENT, lost))
        return found

    def _without_rewritten_columns(self, is_lost: Array, dropped: list[str]) -> tuple[Array | bool, Array]:
        """Leave out a few columns that were dropped or rewritten, if what is left still tells the rows.

        A column was rewritten if most of its recorded values are gone, or one that several rows shared.
        """
        gone = {name: self._coded(name)[2] == 0 for name in self._telling}
        changed = [
            name
            for name, is_gone in gone.items()
            if is_gone.mean() > 1 / 2 or pd.Index(self._then[is_gone, self._places[name]]).has_duplicates
        ]
        rest = [name for name in self._telling if name not in changed]
        features = self._layout.columns("feature")
        needed = [name for name in features if self._cells.kinds.get(self.names.get(name, name)) == "feature"]
        n_changed = sum(
            name in needed or (name in features and name in dropped) for name in changed + dropped
        )
        if not rest or not changed + dropped or n_changed > max(1, len(features) // 3):
            return False, self._nowhere()
        is_unmoved = n_changed <= len(features) // 3 and self._stand_still(rest)
        if is_unmoved:
            is_sure, rows = self._same_in_place(rest).all(axis=1), self._records.positions
        else:
            is_sure, rows = self._alone(rest)
        is_sure &= rows != ABSENT
        differs = self._then[:, self._at(changed)] != self._cells.at(rows * is_sure, self._pairs(changed))
        is_touched = np.full(len(rows), bool(dropped))
        for name, is_other in zip(changed, differs.T, strict=True):
            is_touched |= gone[name]
            if gone[name].mean() <= 1 / 2:  # a value that is still in use was not rewritten, but edited
                is_sure &= gone[name] | ~is_other
        if not (is_lost & is_touched).any() or is_sure[is_lost & is_touched].mean() <= 1 / 2:
            return False, rows  # those rows have left, and taken their values along
        self.rewritten = [self.names[name] for name in changed] + dropped
        self.is_unmoved |= is_unmoved
        return is_sure, rows

    def _alone(self, columns: list[str]) -> tuple[Array, Array]:
        """The rows that these columns single out, if nearly all rows differ in them."""
        groups, keys, counts = self._groups(*self._split(columns)), self._key(columns), self._records.counts
        is_sure = (groups.count(keys) == counts[:, 0]) & (counts[:, 0] == counts[:, 1])
        return is_sure & self._tells_rows_apart(columns), groups.nth(keys, self._records.nth[:, 0])

    def _tells_rows_apart(self, columns: list[str]) -> bool:
        return bool((self._groups(*self._split(columns)).places == 0).mean() >= NEARLY_ALL)

    def _stand_still(self, columns: list[str]) -> bool:
        """Whether most rows are where they were, by these columns, and none is seen to be elsewhere."""
        if self._cells.n_rows < self._layout.n_rows:
            return False
        counts, in_place = self._records.counts.T, self._same_in_place(columns).all(axis=1)
        moved = ~in_place & (self._groups(*self._split(columns)).count(self._key(columns)) >= counts[0])
        everything = self._present("feature", "name", "other")
        is_here = self._groups(*self._split(everything)).count(self._key(everything)) > 0
        swapped = (counts[1] == 1) & is_here & ~self._same_in_place(everything).all(axis=1)
        return bool(in_place.mean() > 1 / 2 and not moved.any() and not swapped.any())

    def _was_edited(self) -> bool:
        """Whether the rows in the old positions are more than the old rows in another order."""
        keys = self._groups(*self._split(self._present("feature", "name", "other"))).keys
        return contents(keys[: self._layout.n_rows]) != self._layout.contents

    def _same_in_place(self, columns: list[str]) -> Array:
        return self._then[:, self._at(columns)] == self._cells.at(
            self._records.positions, self._pairs(columns)
        )

    def _follow_renamed_columns(self) -> None:
        """Pair each lost column with a new one that holds its values, if the rows are then still found."""
        lost = [name for name in self._layout.kinds if name not in self.names]
        new = [name for name in self._cells.columns if name not in self.names.values()]
        if not lost or not new:
            return
        before, n_found = self.names.copy(), self._n_found()
        there = self._records.positions.clip(max=self._cells.n_rows - 1)
        for then in lost:
            values, shares = self._then[:, self._places[then]], {}
            for now in new:
                column = self._cells.column(then, now)
                if (share := np.isin(values, column[pd.Index(column).isin(values)]).mean()) > 1 / 2:
                    shares[now] = share + (np.mean(column[there] == values) >= NEARLY_ALL)
                    if shares[now] == 2:
                        break
            if shares:
                self.names[then] = new.pop(new.index(max(shares, key=shares.__getitem__)))
        had_telling = any(self._layout.kinds[name] in ("feature", "name") for name in before)
        if self._n_found() < n_found * (NEARLY_ALL if had_telling else 1 / 2):
            self.names = {
                then: now for then, now in self.names.items() if then in before or then in self._layout.ids
            }

    def _n_found(self) -> int:
        return int((self._twins.count(self._key(self._telling)) >= self._records.counts[:, 0]).sum())

    def _follow_rounding(self) -> None:
        """Take each column in whichever of its recorded forms the pool has most of."""
        for name, now in self.names.items():
            forms = self._records.cells[:, :, self._places[name]]
            if (forms != forms[:, :1]).any():
                column = self._cells.column(name, now)
                occurs = np.isin(forms, column[pd.Index(column).isin(forms.ravel())])
                found = [cells[is_here] for cells, is_here in zip(forms.T, occurs.T, strict=True)]
                best = max(
                    range(len(found)), key=lambda form: (len(found[form]), len(pd.unique(found[form])))
                )
                self._then[:, self._places[name]] = forms[:, best]
                self._rounded += [name] if best else []

    def _coded(self, name: str) -> tuple[Array, Array, Array]:
        """A column's recorded and present cells as small numbers, and how often each record's occurs."""
        then, values = pd.factorize(self._then[:, self._places[name]])
        now = pd.Index(values).get_indexer(self._cells.column(name, self.names[name])).astype(np.int32)
        return then, now, np.bincount(now + 1, minlength=len(values) + 1)[then + 1]

    @property
    def _telling(self) -> list[str]:
        """The columns in which twins agree."""
        return self._present("feature", "name")

    @property
    def _twins(self) -> Groups:
        return self._groups(*self._split(self._telling))

    def _present(self, *kinds: Kind) -> list[str]:
        return [name for name in self._layout.columns(*kinds) if name in self.names]

    def _has_all(self, *kinds: Kind) -> bool:
        return all(name in self.names for name in self._layout.columns(*kinds))

    def _split(self, columns: Collection[str]) -> list[list[str]]:
        """The columns by kind, which is how the pool has summed them already."""
        kinds = self._layout.kinds
        return [[name for name in columns if kinds[name] == kind] for kind in ("feature", "name", "other")]

    def _groups(self, *columns: Iterable[str]) -> Groups:
        return self._cells.groups(*map(self._pairs, columns))

    def _pairs(self, columns: Iterable[str]) -> Pairs:
        return tuple((name, self.names[name]) for name in columns)

    def _at(self, columns: Iterable[str]) -> list[int]:
        return [self._places[name] for name in columns]

    def _key(self, columns: Iterable[str]) -> Array:
        return self._then[:, self._at(columns)].sum(axis=1)

    def _nowhere(self) -> Array:
        return np.full(len(self._then), ABSENT)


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
