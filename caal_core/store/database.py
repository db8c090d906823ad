"""The SQLite file of a label log: its tables, its format number and its transactions."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"CAAL")
PATIENCE = 30  # seconds to wait for another writer
NEW_IN_FORMAT_2 = (
    "CREATE TABLE schemes (id INTEGER PRIMARY KEY, columns TEXT NOT NULL UNIQUE)",
    "CREATE TABLE rows (id INTEGER PRIMARY KEY, scheme INTEGER NOT NULL, record BLOB NOT NULL)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    f"PRAGMA user_version = {FORMAT}",
)
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE pool (log_id TEXT NOT NULL, n_rows INTEGER NOT NULL)",
    # `row` is the position at the time, for people to read. A random `stamp` tells diverged copies apart.
    "CREATE TABLE entries (id INTEGER PRIMARY KEY, row INTEGER NOT NULL, status TEXT NOT NULL,"
    " label TEXT NOT NULL, note TEXT NOT NULL, time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,"
    " row_id INTEGER, stamp INTEGER)",
    *NEW_IN_FORMAT_2,
)


class Database:
    """Each transaction opens the file anew, so there is nothing to close, and a moved file is noticed."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()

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
        # The default rollback journal, not WAL, so that a copy of the one file holds every label.
        uri = f"{file_uri(self.path)}?mode={'rwc' if create else 'rw'}"
        try:
            with closing(sqlite3.connect(uri, timeout=PATIENCE, isolation_level=None, uri=True)) as db:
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


def file_uri(path: PurePath) -> str:
    """The path as SQLite wants it: with no authority, even on a Windows share, unlike `Path.as_uri`."""
    name = path.as_posix()
    return "file://" + quote(os.fsencode(name if name.startswith("/") else f"/{name}"), safe="/:")
