"""A learner's answers on disk, each tied to its row and not to a position. Events are only ever added."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, get_args

from caal_core.data.columns.encoding import Encoder
from caal_core.store import database
from caal_core.store.cells import Cells, OtherPoolError
from caal_core.store.database import FORMAT, Database
from caal_core.store.events import Event
from caal_core.store.hashing import text_hash
from caal_core.store.migration import format1, upgrade
from caal_core.store.tracking import Tracker

EVENTS = {kind.__name__: kind for kind in get_args(Event.__value__)}


class LabelLog:
    """The log at `path`. Its settings can be read at once, and its events after `attach`.

    Attributes
    ----------
    tracker : where the log's rows are in the attached pool.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._database = Database(path)
        self.path, self.format = self._database.path, self._database.format()
        self._id: str | None = None
        self._last: tuple[int, int | None] = (0, None)  # the id and stamp of the last event read

    def attach(self, encoder: Encoder, seen: Callable[[int], Any], settings: Mapping[str, Any]) -> None:
        """Find the log's rows in this pool, creating the log or migrating it first if need be.

        A log of other data is refused, untouched. One that cannot be written opens for reading.
        A migration stores the `settings` that the pool was opened with, and gives each answer what `seen`
        gives for its position.
        """
        cells = Cells(encoder)
        _ = cells.layout  # the slow part, before any other writer is kept waiting
        if self.format == 0:
            self._database.create(cells.n_rows)
        with self._database.transaction("open") as db:
            self.tracker = Tracker(cells)
            is_known = self._database.checked_format(db) == FORMAT and self.tracker.resume(db)
        if not is_known:
            advance = partial(self._advance, encoder, cells, seen, settings)
            try:
                advance()
            except OSError as error:
                self._database.work_on_copy()
                advance()
                self._database.refusal = error
        with self._database.transaction("open") as db:
            self.format, (self._id,) = FORMAT, db.execute("SELECT log_id FROM pool").fetchone()

    def append(self, events: Sequence[Event], catch_up: Callable[[list[Event]], bool]) -> bool:
        """See `Log.append`."""
        with self._transaction("write to", write=True) as db:
            if not catch_up(self._read_new(db)):
                return False
            ids = self.tracker.ids(db, (row for event in events for row in _rows(event)))
            _insert(db, [_renamed(event, ids) for event in events], [getattr(e, "row", -1) for e in events])
            last = db.execute("SELECT id, stamp FROM events ORDER BY id DESC LIMIT 1").fetchone()
        self._last = last
        return True

    def read_new(self) -> list[Event]:
        """The events stored, by any writer, since the last call."""
        with self._transaction("read") as db:
            return self._read_new(db)

    def name_rows(self, names: Mapping[str, int]) -> None:
        """Follow the rows at these positions from now on, under the names that a batch gives them."""
        with self._transaction("write to", write=True) as db:
            self.tracker.catch_up(db)
            ids = self.tracker.ids(db, names.values())
            lines = [(_digest(name), ids[row]) for name, row in names.items()]
            db.executemany("INSERT OR REPLACE INTO names VALUES (?, ?)", lines)

    def named_rows(self, names: Iterable[str]) -> dict[str, int]:
        """The row of each of these names that the log knows. An absent row's number is negative."""
        with self._transaction("read") as db:
            self.tracker.catch_up(db)
            query = "SELECT row FROM names WHERE digest = ?"
            return {
                name: self.tracker.positions[i]
                for name in names
                for (i,) in db.execute(query, (_digest(name),))
            }

    def likely(self, rows: list[int]) -> dict[int, tuple[int, int, list[str]]]:
        """See `Tracker.likely`."""
        with self._transaction("read") as db:
            return self.tracker.likely(db, rows)

    def settings(self) -> dict[str, Any]:
        """What has been remembered."""
        if self.format == 0:
            return {}
        with self._transaction("read") as db:
            return format1.settings(db) if self._database.checked_format(db) == 1 else database.settings(db)

    def remember(self, settings: Mapping[str, Any]) -> None:
        """Store these settings in place of any of the same names."""
        with self._transaction("write to", write=True) as db:
            database.remember(db, settings)

    def _advance(
        self, encoder: Encoder, cells: Cells, seen: Callable[[int], Any], settings: Mapping[str, Any]
    ) -> None:
        """Bring the log up to today's format and to this version of its pool, unless another writer has."""
        self.tracker = Tracker(cells)
        with self._database.transaction("write to", write=True) as db:
            version = self._database.checked_format(db)
            try:
                if version < FORMAT:
                    events, known, were = upgrade.upgrade(db, version, encoder, seen)
                    _insert(db, events, [were.get(getattr(event, "row", -1), -1) for event in events])
                    self.tracker.advance(db, known)
                    database.remember(db, settings)
                elif not self.tracker.resume(db):
                    self.tracker.advance(db, upgrade.returned_rows(db, encoder))
            except OtherPoolError as reason:
                raise ValueError(
                    f"The label log {self.path} was left as it is, since it was made for {reason}."
                ) from None

    def _read_new(self, db: sqlite3.Connection) -> list[Event]:
        self.tracker.catch_up(db)
        query = "SELECT id, stamp, type, data FROM events WHERE id > ? ORDER BY id"
        lines = db.execute(query, self._last[:1]).fetchall()
        events = [
            _renamed(EVENTS[kind](**json.loads(data)), self.tracker.positions) for *_, kind, data in lines
        ]
        self._last = lines[-1][:2] if lines else self._last
        return events

    @contextmanager
    def _transaction(self, verb: str, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction on the file, if it is still the log that was opened and has lost nothing."""
        with self._database.transaction(verb, write) as db:
            version, (last, stamp), fault = self._database.checked_format(db), self._last, ""
            if self._id is not None:
                if db.execute("SELECT log_id FROM pool").fetchone() != (self._id,):
                    fault = "another"
                elif (
                    version != self.format
                    or not self.tracker.is_in(db)
                    or (
                        last
                        and db.execute("SELECT stamp FROM events WHERE id = ?", (last,)).fetchone()
                        != (stamp,)
                    )
                ):
                    fault = "an older copy, or one that has diverged"
            if fault:
                raise OSError(f"The label log {self.path} has been replaced by {fault}. Make a new learner.")
            yield db


def _insert(db: sqlite3.Connection, events: Sequence[Event], positions: Sequence[int]) -> None:
    """Store events whose rows are named by their ids. A field that has its default is left out."""
    lines = []
    for event, position in zip(events, positions, strict=True):
        defaults = event._field_defaults
        data = {
            name: value
            for name, value in event._asdict().items()
            if name not in defaults or value != defaults[name]
        }
        lines.append((type(event).__name__, database.as_json(data), None if position < 0 else position))
    db.executemany("INSERT INTO events (type, data, position, stamp) VALUES (?, ?, ?, random())", lines)


def _rows(event: Any) -> list[int]:
    return [
        *(getattr(event, name) for name in ("row", "to") if name in event._fields),
        *getattr(event, "rows", ()),
    ]


def _renamed(event: Any, names: Mapping[int, int]) -> Event:
    """The event, with its rows under other numbers."""
    if "rows" in event._fields:
        return event._replace(rows=[names[row] for row in event.rows])
    return event._replace(
        **{name: names[getattr(event, name)] for name in ("row", "to") if name in event._fields}
    )


def _digest(name: str) -> int:
    return text_hash(name) >> 1
