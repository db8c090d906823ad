"""Records from one version of a pool beside the pool as it is now, with their columns paired."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from caal_core.parts import Array
from caal_core.store.cells import ABSENT, Cells, Groups, Kind, Layout, Pairs, Records

NEARLY_ALL = 0.9
SEVERAL = 3  # rows that must tell the same story before it is believed of a whole column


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
    then : the records' cells, each column in the form in which the pool now has it.
    names : the present name of each recorded column that is still there.
    id : the recorded column that served as the id, if one did.
    renumbered, rewritten : the ids that gave way to the cells, and the columns that had to be left out.
    is_unmoved : whether the rows were then known by standing where they stood.
    """

    def __init__(self, cells: Cells, layout: Layout, records: Records, is_last: bool) -> None:
        self.cells, self.layout, self.records, self.is_last = cells, layout, records, is_last
        self.places = {name: place for place, name in enumerate(layout.kinds)}
        self.then = records.cells[:, 0].copy()
        self.id: str | None = None
        self.renumbered: list[str] = []
        self.rewritten: list[str] = []
        self._rounded: list[str] = []
        self.is_unmoved = False
        later = {name: name if name in cells.columns else layout.renamed.get(name) for name in layout.kinds}
        self.names = {then: now for then, now in later.items() if now is not None and now in cells.columns}
        if is_last:
            self._follow_renamed_columns()
        if records.cells.shape[1] > 1 and not self.twins.count(self.key(self.telling)).all():
            self._follow_rounding()

    def earlier_positions(self, keys: Array) -> Array:
        """Where each of the pool's rows stood then, or ABSENT, given the `Cells.keys` of that version."""
        if self.id is not None and self.id in self.layout.ids[:1]:
            return pd.Index(keys[1]).get_indexer(self.groups([self.id]).distinct_keys)
        if self.is_unmoved and self.rewritten:
            return np.append(
                np.arange(self.layout.n_rows), np.full(self.cells.n_rows - self.layout.n_rows, ABSENT)
            )
        return pd.Index(keys[0]).get_indexer(self.twins.distinct_keys)

    def unrounded(self) -> dict[str, Array]:
        """For each column that a spreadsheet has rounded since, the records' digests from before that."""
        return {
            name: self.records.cells[:, 0, self.places[name]]
            for name in self._rounded
            if self.names[name] == name
        }

    def tells_rows_apart(self, columns: list[str]) -> bool:
        """Whether nearly all of the pool's rows differ in these columns."""
        return bool((self.groups(*self.split(columns)).places == 0).mean() >= NEARLY_ALL)

    def _follow_renamed_columns(self) -> None:
        """Pair each lost column with a new one that holds its values, if the rows are then still found."""
        lost = [name for name in self.layout.kinds if name not in self.names]
        new = [name for name in self.cells.columns if name not in self.names.values()]
        if not lost or not new:
            return
        before, n_found = self.names.copy(), self._n_found()
        there = self.records.positions.clip(max=self.cells.n_rows - 1)
        for then in lost:
            values, shares = self.then[:, self.places[then]], {}
            for now in new:
                column = self.cells.column(then, now)
                if (share := np.isin(values, column[pd.Index(column).isin(values)]).mean()) > 1 / 2:
                    shares[now] = share + (np.mean(column[there] == values) >= NEARLY_ALL)
                    if shares[now] == 2:
                        break
            if shares:
                self.names[then] = new.pop(new.index(max(shares, key=shares.__getitem__)))
        had_telling = any(self.layout.kinds[name] in ("feature", "name") for name in before)
        if self._n_found() < n_found * (NEARLY_ALL if had_telling else 1 / 2):
            self.names = {
                then: now for then, now in self.names.items() if then in before or then in self.layout.ids
            }

    def _n_found(self) -> int:
        return int((self.twins.count(self.key(self.telling)) >= self.records.counts[:, 0]).sum())

    def _follow_rounding(self) -> None:
        """Take each column in whichever of its recorded forms the pool has most of."""
        for name, now in self.names.items():
            forms = self.records.cells[:, :, self.places[name]]
            if (forms != forms[:, :1]).any():
                column = self.cells.column(name, now)
                occurs = np.isin(forms, column[pd.Index(column).isin(forms.ravel())])
                found = [cells[is_here] for cells, is_here in zip(forms.T, occurs.T, strict=True)]
                best = max(
                    range(len(found)), key=lambda form: (len(found[form]), len(pd.unique(found[form])))
                )
                self.then[:, self.places[name]] = forms[:, best]
                self._rounded += [name] if best else []

    def coded(self, name: str) -> tuple[Array, Array, Array]:
        """A column's recorded and present cells as small numbers, and how often each record's occurs."""
        then, values = pd.factorize(self.then[:, self.places[name]])
        now = pd.Index(values).get_indexer(self.cells.column(name, self.names[name])).astype(np.int32)
        return then, now, np.bincount(now + 1, minlength=len(values) + 1)[then + 1]

    @property
    def telling(self) -> list[str]:
        """The columns in which twins agree."""
        return self.present("feature", "name")

    @property
    def twins(self) -> Groups:
        """The pool's rows, grouped as twins."""
        return self.groups(*self.split(self.telling))

    def present(self, *kinds: Kind) -> list[str]:
        """The recorded columns of these kinds that are still there."""
        return [name for name in self.layout.columns(*kinds) if name in self.names]

    def has_all(self, *kinds: Kind) -> bool:
        """Whether every recorded column of these kinds is still there."""
        return all(name in self.names for name in self.layout.columns(*kinds))

    def split(self, columns: Collection[str]) -> list[list[str]]:
        """The columns by kind, which is how the pool has summed them already."""
        kinds = self.layout.kinds
        return [[name for name in columns if kinds[name] == kind] for kind in ("feature", "name", "other")]

    def groups(self, *columns: Iterable[str]) -> Groups:
        """The pool's rows, grouped by these recorded columns."""
        return self.cells.groups(*map(self.pairs, columns))

    def pairs(self, columns: Iterable[str]) -> Pairs:
        """These recorded columns with their present names."""
        return tuple((name, self.names[name]) for name in columns)

    def at(self, columns: Iterable[str]) -> list[int]:
        """The places of these columns in a record."""
        return [self.places[name] for name in columns]

    def key(self, columns: Iterable[str]) -> Array:
        """Each record's digest in these columns."""
        return self.then[:, self.at(columns)].sum(axis=1)

    def nowhere(self) -> Array:
        """ABSENT for each record."""
        return np.full(len(self.then), ABSENT)
