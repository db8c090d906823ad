"""Keeping a log's rows tied to the rows of a pool that changes."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict

import numpy as np

from caal_core.data.names import listed
from caal_core.parts import Array
from caal_core.store.cells import ABSENT, Cells, Layout, OtherPoolError, Records
from caal_core.store.comparison import SEVERAL, Comparison
from caal_core.store.identity import likely_matches, locate

N_SAMPLED = 32  # rows that a log records, answered or not, to see what has happened to its pool


class Tracker:
    """Knows where the log's rows are in one version of the pool. Each call takes an open transaction.

    Attributes
    ----------
    number : this version's, counted from 0.
    arrivals : for each row, the number of the version since which it has been in the pool.
    positions : of the log's rows by their ids. An absent row has the negative of its id.
    rewritten : the columns that were found to be dropped or rewritten when this version was first seen.
    """

    def __init__(self, cells: Cells) -> None:
        self.cells, self.number = cells, 0
        self.arrivals = np.zeros(cells.n_rows, np.int32)
        self.positions: dict[int, int] = {}
        self.rewritten: list[str] = []
        self._ids: dict[int, int] = {}
        self._last_id = 0

    def resume(self, db: sqlite3.Connection) -> bool:
        """Find the log's rows if this is the last version that it saw, and say whether it is."""
        layouts = _layouts(db)
        if not layouts or layouts[max(layouts)].digest != self.cells.layout.digest:
            return False
        self.number, self.arrivals = max(layouts), _arrivals(db)
        self.catch_up(db)
        return True

    def advance(self, db: sqlite3.Connection, known: Mapping[int, int]) -> None:
        """Make this the log's last version, and record its rows as they are now.

        `known` gives the positions of rows that have no record yet. Another pool raises `OtherPoolError`.
        """
        self.note(known)
        unrounded = self._compare_with_last(db, layouts) if (layouts := _layouts(db)) else {}
        self.catch_up(db)
        present = dict(zip(self._ids.values(), self._ids, strict=True))
        records = self.cells.records([*present.values()])
        for place, name in enumerate(self.cells.columns):
            if name in unrounded and records.cells.shape[1] > 1:  # so that the rows are found in both forms
                earlier = map(unrounded[name].get, present, records.cells[:, -1, place].tolist(), strict=True)
                records.cells[:, -1, place] = np.fromiter(earlier, np.uint64)
        self._write(db, present, records)

        n_rows = self.cells.n_rows  # the last rows show whether any before them has come or gone
        rows = np.union1d(
            np.linspace(0, n_rows - 1, N_SAMPLED).astype(int), np.arange(n_rows)[-SEVERAL - 1 :]
        )
        sample = json.dumps([record.hex() for record in self.cells.records(rows).packed()])
        keys, arrivals = (
            self.cells.keys.astype("<u8"),
            zlib.compress(self.arrivals.astype("<i4").tobytes(), 1),
        )
        db.execute("DELETE FROM last_pool")
        db.execute("INSERT INTO last_pool VALUES (?, ?, ?)", (sample, keys.tobytes(), arrivals))
        _save(db, {self.number: self.cells.layout})

    def is_in(self, db: sqlite3.Connection) -> bool:
        """Whether the log still has this version and every row seen, as an older copy of it may not."""
        query = "SELECT (SELECT max(id) FROM pools) >= ? AND (SELECT ifnull(max(id), 0) FROM rows) >= ?"
        return bool(db.execute(query, (self.number, self._last_id)).fetchone()[0])

    def catch_up(self, db: sqlite3.Connection) -> None:
        """Find the rows that have been recorded since the last call, perhaps in another version."""
        query = "SELECT id, pool, position FROM rows WHERE id > ? ORDER BY id"
        lines, others = db.execute(query, (self._last_id,)).fetchall(), defaultdict(list)
        for row_id, number, position in lines:
            if row_id in self.positions:
                continue
            if number == self.number:
                self.note({row_id: position})
            else:
                others[number].append(row_id)
        self.note(dict.fromkeys(others.pop(None, []), ABSENT))
        layouts = _layouts(db) if others else {}
        for number in sorted(others, reverse=True):
            records = _records(db, others[number], layouts[number])
            rows = locate(Comparison(self.cells, layouts[number], records, is_last=False))
            self.note(dict(zip(others[number], rows.tolist(), strict=True)))
        self._last_id = lines[-1][0] if lines else self._last_id

    def ids(self, db: sqlite3.Connection, rows: Iterable[int]) -> dict[int, int]:
        """The id of each of these rows, which are recorded if they are new. The tracker must be caught up."""
        ids = {row: -row if row < 0 else self._ids.get(row, 0) for row in rows}
        if new := [row for row, row_id in ids.items() if not row_id]:
            added = dict(enumerate(new, self._last_id + 1))
            self._write(db, added, self.cells.records(new))
            ids.update(zip(new, added, strict=True))
        return ids

    def note(self, positions: Mapping[int, int]) -> None:
        """Note where rows are, by their ids. No row of the pool is given to two."""
        for row_id, row in positions.items():
            is_here = row != ABSENT and self._ids.setdefault(row, row_id) == row_id
            self.positions[row_id] = row if is_here else -row_id

    def likely(self, db: sqlite3.Connection, rows: list[int]) -> dict[int, tuple[int, int, list[str]]]:
        """For each absent row: where it stood, its likely match or ABSENT, and the columns that differ."""
        found: dict[int, tuple[int, int, list[str]]] = {}
        by_version, layouts = defaultdict(list), _layouts(db)
        for row in rows:
            number, was = db.execute("SELECT pool, position FROM rows WHERE id = ?", (-row,)).fetchone()
            found[row] = was, ABSENT, []
            by_version[number].append(row)
        by_version.pop(None, None)
        for number, some in by_version.items():
            records = _records(db, [-row for row in some], layouts[number])
            comparison = Comparison(self.cells, layouts[number], records, is_last=False)
            for row, match in zip(some, likely_matches(comparison, self.arrivals > number), strict=True):
                found[row] = found[row][0], *match
        return found

    def _compare_with_last(
        self, db: sqlite3.Connection, layouts: dict[int, Layout]
    ) -> dict[str, dict[int, int]]:
        """Find the last version's rows, and learn what has changed. Returns `Comparison.unrounded`, by id."""
        last = max(layouts)
        layout, self.number = layouts[last], last + 1
        sample, keys = db.execute("SELECT sample, keys FROM last_pool").fetchone()
        lines = db.execute("SELECT id, position, record FROM rows WHERE pool = ?", (last,)).fetchall()
        ids, was = [line[0] for line in lines], {line[1] for line in lines}
        sampled = Records.unpacked(map(bytes.fromhex, json.loads(sample)), layout)
        extra = sampled.take([position not in was for position in sampled.positions.tolist()]).packed()
        records = Records.unpacked([*(line[2] for line in lines), *extra], layout)
        comparison = Comparison(self.cells, layout, records, is_last=True)
        rows = locate(comparison)
        self.note(dict(zip(ids, rows.tolist(), strict=False)))
        self.rewritten = comparison.rewritten
        for earlier in layouts.values():
            called = {name: earlier.renamed.get(name, name) for name in earlier.kinds}
            earlier.renumbered += [name for name, then in called.items() if then in comparison.renumbered]
            now = {name: comparison.names.get(then, then) for name, then in called.items()}
            earlier.renamed = {name: new for name, new in now.items() if new != name}
        _save(db, layouts)
        self.catch_up(db)
        if (rows == ABSENT).all() and not self._ids:
            missing = [name for name in layout.columns("feature") if name not in comparison.names]
            reason = (
                f"its rows have {listed(missing, 10)}, which this one lacks"
                if missing
                else "none of its rows is in this one"
            )
            raise OtherPoolError(
                f"another pool: {reason}. Name a new log, or open this one with its own rows. To rewrite or "
                "drop several columns, first open the log once with those columns in ignore="
            )

        earlier_rows = comparison.earlier_positions(np.frombuffer(keys, "<u8").reshape(-1, layout.n_rows))
        earlier_rows[rows[rows != ABSENT]] = records.positions[rows != ABSENT]
        self.arrivals = np.where(earlier_rows == ABSENT, self.number, _arrivals(db)[earlier_rows])
        return {
            name: dict(zip(ids, cells.tolist(), strict=False))
            for name, cells in comparison.unrounded().items()
        }

    def _write(self, db: sqlite3.Connection, positions: Mapping[int, int], records: Records) -> None:
        lines = (
            (i, self.number, row, record)
            for (i, row), record in zip(positions.items(), records.packed(), strict=True)
        )
        db.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?)", lines)


def _layouts(db: sqlite3.Connection) -> dict[int, Layout]:
    return {number: Layout(**json.loads(layout)) for number, layout in db.execute("SELECT * FROM pools")}


def _save(db: sqlite3.Connection, layouts: Mapping[int, Layout]) -> None:
    lines = [(number, json.dumps(asdict(layout))) for number, layout in layouts.items()]
    db.executemany("INSERT OR REPLACE INTO pools VALUES (?, ?)", lines)


def _arrivals(db: sqlite3.Connection) -> Array:
    return np.frombuffer(zlib.decompress(db.execute("SELECT arrivals FROM last_pool").fetchone()[0]), "<i4")


def _records(db: sqlite3.Connection, ids: list[int], layout: Layout) -> Records:
    query = "SELECT record FROM rows WHERE id = ?"
    return Records.unpacked((db.execute(query, (row_id,)).fetchone()[0] for row_id in ids), layout)
