"""A learner's labels on disk, each tied to its row and not to a position. Entries are only ever added."""

import json
import os
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from caal_core.data.columns.encoding import Encoder
from caal_core.data.names import listed
from caal_core.store import format1
from caal_core.store.database import Database
from caal_core.store.hashing import text_hash
from caal_core.store.identity import ABSENT, RECORD, Identity, Scheme
from caal_core.store.ledger import Entry, Event, Renaming

Recorded = dict[int, tuple[str, bytes]]  # for each row's id, its scheme as JSON and its record


class LabelLog:
    """The log at `path`. Its settings can be read at once, and its entries after `attach`.

    Labels and notes are stored as JSON, which keeps text, integers, floats and booleans apart.

    Attributes
    ----------
    identity : how the log knows the attached pool's rows.
    n_absent : how many answers were for rows that the pool lacked.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._database = Database(path)
        self.path, self._format = self._database.path, self._database.format()
        self._id: str | None = None
        self._last: tuple[int, int | None] = (0, None)  # the id and stamp of the last entry read
        self._positions: dict[int, int] = {}  # of the rows in the log, by id; ABSENT if the pool lacks one
        self._ids: dict[int, int] = {}  # by position

    def attach(self, encoder: Encoder) -> None:
        """Find the log's rows in this pool, creating the log or migrating it first if need be.

        A log of other data is refused, untouched.
        """
        if self._format == 0:
            self._database.create(encoder.X.shape[0])
        elif self._format == 1:
            with self._database.transaction("upgrade", write=True) as db:
                if self._database.checked_format(db) == 1:  # still, now that other writers are locked out
                    self._migrate(db, encoder)
        self._format = self._database.format()
        with self._transaction("open") as db:
            (self._id,) = db.execute("SELECT log_id FROM pool").fetchone()
            settings, recorded = _settings(db), _recorded(db)
            standing = db.execute("SELECT row_id, status, label, max(id) FROM entries GROUP BY row_id")
            answered = [i for i, status, label, _ in standing if status == "skipped" or label != "null"]
        self.identity = Identity(encoder, settings.get("sketches"))
        scheme = self._locate(recorded)
        if scheme is not None and (reason := self._mismatch(scheme, recorded, settings.get("probes"))):
            raise self._other_pool(reason)
        self.identity.scheme = self.identity.following(scheme)
        self.n_absent = sum(self._positions.get(row_id) == ABSENT for row_id in answered)
        with suppress(OSError):  # a log that is read-only still opens
            self._update(recorded, settings)

    def append(self, events: Sequence[Event]) -> None:
        """Store all the events durably, or raise and store none."""
        new = {e.row: _new_id() for e in events if isinstance(e, Entry) and e.row not in self._ids}
        lines: list[tuple[Any, ...]] = []
        for event in events:
            if isinstance(event, Renaming):
                lines.append((ABSENT, "rename", "null", _json([*map(list, event.names.items())]), None))
            else:
                row_id = new[event.row] if event.row in new else self._ids[event.row]
                lines.append((event.row, event.status, _json(event.label), _json(event.note), row_id))
        with self._writing({row_id: row for row, row_id in new.items()}) as db:
            columns = "row, status, label, note, row_id, stamp"
            db.executemany(f"INSERT INTO entries ({columns}) VALUES (?, ?, ?, ?, ?, random())", lines)

    def read_new(self) -> list[Event]:
        """The events stored, by any writer, since the last call, less those of absent rows."""
        with self._transaction("read") as db:
            query = "SELECT id, stamp, row_id, status, label, note FROM entries WHERE id > ? ORDER BY id"
            found = db.execute(query, self._last[:1]).fetchall()
            unknown = {line[2] for line in found if line[2] not in self._positions} - {None}
            recorded = _recorded(db, unknown)
        self._locate(recorded)
        events: list[Event] = []
        for _, _, row_id, status, label, note in found:
            if status == "rename":
                events.append(Renaming(dict(json.loads(note))))
            elif (row := self._positions[row_id]) != ABSENT:
                events.append(Entry(row, status, json.loads(label), json.loads(note)))
        if found:
            self._last = found[-1][:2]
        return events

    def name_rows(self, names: Mapping[str, int]) -> None:
        """Follow the rows at these positions from now on, under the names that a batch gives them."""
        with self._writing({_named_id(name): row for name, row in names.items()}):
            pass

    def named_rows(self, names: Iterable[str]) -> dict[str, int]:
        """The position, or ABSENT, of the row of each of these names that the log knows."""
        ids = {name: _named_id(name) for name in names}
        with self._transaction("read") as db:
            recorded = _recorded(db, set(ids.values()) - self._positions.keys())
        self._locate(recorded)
        return {name: self._positions[row_id] for name, row_id in ids.items() if row_id in self._positions}

    def settings(self) -> dict[str, Any]:
        """What has been remembered."""
        if self._format == 0:
            return {}
        with self._transaction("read") as db:
            return format1.settings(db) if self._database.checked_format(db) == 1 else _settings(db)

    def remember(self, settings: Mapping[str, Any]) -> None:
        """Store these settings in place of any of the same names."""
        with self._transaction("write to", write=True) as db:
            _remember(db, settings)

    def _locate(self, recorded: Recorded) -> Scheme | None:
        """Note where these rows are, and return the scheme that found the most."""
        by_scheme, n_found = defaultdict(list), {}
        for row_id, (columns, _) in recorded.items():
            by_scheme[columns].append(row_id)
        for columns, ids in by_scheme.items():
            records = np.frombuffer(b"".join(recorded[row_id][1] for row_id in ids), RECORD)
            rows = self.identity.locate(_scheme(columns), records)
            self._note(dict(zip(ids, rows.tolist(), strict=True)))
            n_found[_scheme(columns)] = np.count_nonzero(rows != ABSENT)
        return max(n_found, key=n_found.__getitem__, default=None)

    def _note(self, positions: Mapping[int, int]) -> None:
        self._positions.update(positions)
        self._ids.update((row, row_id) for row_id, row in positions.items() if row != ABSENT)

    def _mismatch(self, scheme: Scheme, recorded: Recorded, probes: Any) -> str | None:
        """Why this is not the log's pool, or None if it is."""
        if self._ids:
            records = np.frombuffer(b"".join(record for _, record in recorded.values()), RECORD)
            is_other = scheme.is_key and probes and self.identity.contradicts(scheme, probes, records)
            return "its keys are here, but on rows with other cells" if is_other else None
        if missing := self.identity.missing(scheme):
            return f"its rows are known by {listed(missing, 10)}, which this one lacks"
        return "none of its rows is in this one"

    def _other_pool(self, reason: str) -> ValueError:
        return ValueError(
            f"The label log {self.path} was made for another pool: {reason}. It was left as it is. Name a "
            "new log, or open this one with its own rows. To rewrite or drop a whole column, first open the "
            "log once with that column in ignore=."
        )

    def _update(self, recorded: Recorded, settings: Mapping[str, Any]) -> None:
        """Record the rows as they are now, so that changes are met a few at a time, and note witnesses."""
        identity, columns = self.identity, json.dumps(self.identity.scheme)
        present = {row_id: row for row_id, row in self._positions.items() if row != ABSENT}
        changed = {_new_id(): row for row in identity.witnesses().tolist() if row not in self._ids}
        for (row_id, row), record in zip(present.items(), identity.records([*present.values()]), strict=True):
            then_columns, then = recorded[row_id]
            if (then_columns, then) != (columns, record.tobytes()):
                # The record from before a spreadsheet's rounding finds the row in both forms.
                rounded = record["with_ids"]["digest"] in np.frombuffer(then, RECORD)["resaved"]
                if then_columns != columns or not rounded:
                    changed[row_id] = row
        news: dict[str, Any] = {"sketches": settings.get("sketches", {}) | identity.sketches}
        news["probes"] = identity.probes() if identity.scheme.is_key else None
        if changed or any(settings.get(name) != value for name, value in news.items()):
            with self._writing(changed) as db:
                _remember(db, news)

    def _migrate(self, db: sqlite3.Connection, encoder: Encoder) -> None:
        if reason := format1.mismatch(db, encoder):
            raise ValueError(
                f"The label log {self.path} was made for {reason}. It is from an earlier release, which knew "
                "rows by position. Open it once with the rows as they were; after that they may change."
            )
        settings, self.identity = format1.settings(db), Identity(encoder)
        rows = format1.upgrade(db)
        self._record(db, {row: row for row in [*rows, *self.identity.witnesses().tolist()]})
        _remember(db, {"roles": settings["roles"], "sketches": self.identity.sketches})

    @contextmanager
    def _writing(self, positions: Mapping[int, int]) -> Iterator[sqlite3.Connection]:
        """A transaction that also records the rows at these positions, under these ids."""
        with self._transaction("write to", write=True) as db:
            if positions:
                self._record(db, positions)
            yield db
        self._note(positions)

    def _record(self, db: sqlite3.Connection, positions: Mapping[int, int]) -> None:
        columns, records = json.dumps(self.identity.scheme), self.identity.records([*positions.values()])
        db.execute("INSERT OR IGNORE INTO schemes (columns) VALUES (?)", (columns,))
        (scheme,) = db.execute("SELECT id FROM schemes WHERE columns = ?", (columns,)).fetchone()
        lines = ((i, scheme, record.tobytes()) for i, record in zip(positions, records, strict=True))
        db.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", lines)

    @contextmanager
    def _transaction(self, verb: str, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction on the file, if it is still the log that was opened and has lost nothing."""
        with self._database.transaction(verb, write) as db:
            version, (last, stamp), fault = self._database.checked_format(db), self._last, ""
            if self._id is not None:
                if db.execute("SELECT log_id FROM pool").fetchone() != (self._id,):
                    fault = "another"
                elif version != self._format or (
                    last
                    and db.execute("SELECT stamp FROM entries WHERE id = ?", (last,)).fetchone() != (stamp,)
                ):
                    fault = "an older copy, or one that has diverged"
            if fault:
                raise OSError(f"The label log {self.path} has been replaced by {fault}. Make a new learner.")
            yield db


def _recorded(db: sqlite3.Connection, ids: Collection[int] | None = None) -> Recorded:
    """The records of the rows with these ids, or of all."""
    if ids is None:
        lines = db.execute("SELECT * FROM rows").fetchall()
    else:
        lines = [line for i in ids for line in db.execute("SELECT * FROM rows WHERE id = ?", (i,))]
    schemes = dict(db.execute("SELECT * FROM schemes")) if lines else {}
    return {row_id: (schemes[scheme], record) for row_id, scheme, record in lines}


def _scheme(columns: str) -> Scheme:
    *groups, is_key = json.loads(columns)
    return Scheme._make([*map(tuple, groups), is_key])


def _new_id() -> int:
    return secrets.randbits(63)  # not a count, which two writers or two copies could both give out


def _named_id(name: str) -> int:
    return text_hash(name) >> 1


def _settings(db: sqlite3.Connection) -> dict[str, Any]:
    return {name: json.loads(value) for name, value in db.execute("SELECT name, value FROM settings")}


def _remember(db: sqlite3.Connection, settings: Mapping[str, Any]) -> None:
    lines = [(name, _json(value)) for name, value in settings.items()]
    db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", lines)


def _json(value: Any) -> str:
    return "null" if value is None else json.dumps(value, default=lambda number: number.item())
