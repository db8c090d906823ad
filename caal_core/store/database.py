"""The SQLite file of a label log: its tables, its format number and its transactions."""

import json
import os
import sqlite3
import uuid
import weakref
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

FORMAT = 3
APPLICATION_ID = int.from_bytes(b"CAAL")
PATIENCE = 30  # seconds to wait for another writer
TABLES = (
    # The record. A random `stamp` tells diverged copies apart, and `position` is there for people to read.
    "CREATE TABLE events (id INTEGER PRIMARY KEY, type TEXT NOT NULL, data TEXT NOT NULL, position INTEGER,"
    " stamp INTEGER NOT NULL)",
    "CREATE VIEW entries AS SELECT id, datetime(json_extract(data, '$.time'), 'unixepoch') AS time,"
    " position AS row, json_extract(data, '$.kind') AS status, json_extract(data, '$.label') AS label,"
    " json_extract(data, '$.annotator') AS annotator, json_extract(data, '$.note') AS note,"
    " json_extract(data, '$.source') AS source FROM events WHERE type = 'Answer'",
    # The rows that events and batches name, each as it was in the last version of the pool that had it.
    "CREATE TABLE rows (id INTEGER PRIMARY KEY, pool INTEGER, position INTEGER NOT NULL, record BLOB)",
    "CREATE TABLE names (digest INTEGER PRIMARY KEY, row INTEGER NOT NULL)",
    "CREATE TABLE pools (id INTEGER PRIMARY KEY, layout TEXT NOT NULL)",
    # Of the last version: a sample's records, each row's digests, and the version in which each row came.
    "CREATE TABLE last_pool (sample BLOB NOT NULL, keys BLOB NOT NULL, arrivals BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    f"PRAGMA user_version = {FORMAT}",
)
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE pool (log_id TEXT NOT NULL, n_rows INTEGER NOT NULL)",
    *TABLES,
)


class Database:
    """Each transaction opens the file anew, so there is nothing to close, and a moved file is noticed."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self.refusal: OSError | None = None  # why nothing can be written, if that is known
        self._copy: sqlite3.Connection | None = None

    def format(self) -> int:
        """The file's format, or 0 if there is no log there yet. Any other file is refused."""
        if not self.path.exists():
            return 0
        # SQLite takes any file of one byte for empty, since on FAT under macOS it starts by writing "S".
        if self.path.stat().st_size == 1 and self.path.read_bytes() != b"S":
            raise self._not_a_log()
        with self.transaction("open") as db:
            return 0 if db.execute("PRAGMA page_count").fetchone() == (0,) else self.checked_format(db)

    def create(self, n_rows: int) -> None:
        """Make an empty log, unless another process just has."""
        with self.transaction("open", write=True, create=True) as db:
            if db.execute("PRAGMA schema_version").fetchone() == (0,):
                for statement in SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO pool VALUES (?, ?)", (uuid.uuid4().hex, n_rows))

    def work_on_copy(self) -> None:
        """From now on use a copy in memory, and leave the file as it is."""
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, copy.close)
        with self.transaction("open") as db:
            db.backup(copy)
        self._copy = copy

    def checked_format(self, db: sqlite3.Connection) -> int:
        """The format of an open log, if this release can read it."""
        if db.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise self._not_a_log()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise ValueError(
                f"The label log {self.path} has format {version}, newer than this release's {FORMAT}. "
                "Upgrade caal to open it."
            )
        return version

    @contextmanager
    def transaction(
        self, verb: str, write: bool = False, create: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """All that is done in the block is on the disk when it ends, or none of it is."""
        if write and self.refusal is not None:
            raise OSError(f"{self.refusal} It was opened for reading only.")
        if self._copy is not None:
            yield self._copy
            return
        # The default rollback journal, not WAL, so that a copy of the one file holds every label.
        uri = f"{file_uri(self.path)}?mode={'rwc' if create else 'rw'}"
        try:
            with closing(sqlite3.connect(uri, timeout=PATIENCE, isolation_level=None, uri=True)) as db:
                if write:
                    db.execute("PRAGMA synchronous = EXTRA")
                    db.execute("PRAGMA fullfsync = ON")  # macOS does not flush otherwise
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
                db.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_NOTADB":
                raise self._not_a_log() from None
            cause = str(error)
            if error.sqlite_errorname == "SQLITE_CANTOPEN" and not self.path.exists():
                cause = "its folder is missing or read-only" if create else "it has been moved or deleted"
            raise OSError(f"Could not {verb} the label log {self.path}: {cause}.") from error

    def _not_a_log(self) -> ValueError:
        return ValueError(f"{self.path} is not a label log, and was left as it is. Name another file.")


def settings(db: sqlite3.Connection) -> dict[str, Any]:
    """What a log remembers."""
    return {name: json.loads(value) for name, value in db.execute("SELECT name, value FROM settings")}


def remember(db: sqlite3.Connection, settings: Mapping[str, Any]) -> None:
    """Store these settings in place of any of the same names."""
    lines = [(name, as_json(value)) for name, value in settings.items()]
    db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", lines)


def as_json(value: Any) -> str:
    """JSON keeps text, integers, floats and booleans apart."""
    return json.dumps(value, default=lambda number: number.item(), separators=(",", ":"))


def file_uri(path: PurePath) -> str:
    """The path as SQLite wants it: with no authority, even on a Windows share, unlike `Path.as_uri`."""
    name = path.as_posix()
    return "file://" + quote(os.fsencode(name if name.startswith("/") else f"/{name}"), safe="/:")
