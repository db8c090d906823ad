"""Turning a log of format 1 or 2 into one of today's, within one transaction."""

import json
import random
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import groupby
from typing import Any

import pandas as pd

from caal_core.data.columns.encoding import Encoder
from caal_core.data.tables.options import Metadata
from caal_core.store import database
from caal_core.store.cells import ABSENT, OtherPoolError
from caal_core.store.events import Answer, Asking, Draw, Event, Renaming, Undo
from caal_core.store.migration import format1, format2

FIRST_POOL, UNKNOWN_POOL = 0, -1


def upgrade(
    db: sqlite3.Connection, version: int, encoder: Encoder, seen: Callable[[int], Any]
) -> tuple[list[Event], dict[int, int], dict[int, int]]:
    """Give the log today's tables, or raise `OtherPoolError`. `seen` gives a position's `Answer.seen`.

    Returns
    -------
    The events, in which rows are named by their ids; the position of each row that is here; and where each
    row stood when it was last answered.
    """
    entries, positions, recorded = (
        _read_format_1(db, encoder) if version == 1 else _read_format_2(db, encoder)
    )
    for statement in (*database.TABLES, "CREATE TABLE old_rows (row INTEGER, scheme TEXT, record BLOB)"):
        db.execute(statement)
    was = {old_id: row for old_id, row, *_ in entries}
    ids: dict[int, int] = {}
    by_position: dict[int, int] = {}
    for number, (old_id, position) in enumerate(positions.items(), 1):
        ids[old_id] = number if position == ABSENT else by_position.setdefault(position, number)
        if position == ABSENT:  # only the old rules can tell when it returns
            db.execute("INSERT INTO rows (id, position) VALUES (?, ?)", (number, was.get(old_id, ABSENT)))
            db.execute("INSERT INTO old_rows VALUES (?, ?, ?)", (number, *recorded[old_id]))
    if version == 2:  # there, a row in a batch had the digest of its name for an id
        db.executemany("INSERT INTO names VALUES (?, ?)", ids.items())

    (n_rows,) = db.execute("SELECT n_rows FROM pool").fetchone()
    cells = {number: seen(position) for position, number in by_position.items()}
    events = list(_events(((ids.get(old_id), *rest) for old_id, _, *rest in entries), cells))
    askings = _askings(events, FIRST_POOL if n_rows == encoder.X.shape[0] else UNKNOWN_POOL)
    here = {number: position for position, number in by_position.items()}
    return [*askings, *events], here, {ids[old_id]: row for old_id, row in was.items() if old_id in ids}


def returned_rows(db: sqlite3.Connection, encoder: Encoder) -> dict[int, int]:
    """The position of each row that has no record of today's, and is in this pool."""
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'old_rows'").fetchone() is None:
        return {}
    query = "SELECT row, scheme, old_rows.record FROM old_rows JOIN rows ON id = row WHERE pool IS NULL"
    recorded = {row: (scheme, record) for row, scheme, record in db.execute(query)}
    found = (
        format2.Identity(encoder, database.settings(db).get("sketches")).rows(recorded)[0] if recorded else {}
    )
    return {row: position for row, position in found.items() if position != ABSENT}


def batch_rows(encoder: Encoder, names: list[str]) -> dict[str, int]:
    """The position, or ABSENT, of the row of each of these that is an id of format 1 or 2."""
    return format1.batch_rows(encoder, names) | format2.Identity(encoder).batch_rows(names) if names else {}


type Contents = tuple[list[tuple[Any, ...]], dict[int, int], dict[int, tuple[str, bytes]]]


def _read_format_1(db: sqlite3.Connection, encoder: Encoder) -> Contents:
    """The entries, the rows' positions and no records. The old tables are dropped."""
    if reason := format1.mismatch(db, encoder):
        raise OtherPoolError(
            f"{reason}. It is from an earlier release, which knew rows by position. Open it once with the "
            f"rows as they were; after that they may change{_advice(encoder)}"
        )
    entries = list(format1.entries(db))
    for table in ("entries", "columns"):
        db.execute(f"DROP TABLE {table}")
    return entries, {row: row for row, *_ in entries}, {}


def _read_format_2(db: sqlite3.Connection, encoder: Encoder) -> Contents:
    """The entries, the rows' positions and their records. The old tables are dropped."""
    query = "SELECT rows.id, columns, record FROM rows JOIN schemes ON schemes.id = scheme"
    recorded = {row_id: (scheme, record) for row_id, scheme, record in db.execute(query)}
    settings = database.settings(db)
    identity = format2.Identity(encoder, settings.get("sketches"))
    if reason := identity.mismatch(recorded, settings.get("probes")):
        raise OtherPoolError(
            f"another pool: {reason}. Name a new log, or open this one with its own rows{_advice(encoder)}"
        )
    entries = db.execute("SELECT row_id, row, status, label, note, time FROM entries ORDER BY id").fetchall()
    for table in ("entries", "rows", "schemes"):
        db.execute(f"DROP TABLE {table}")
    db.execute("DELETE FROM settings WHERE name = 'probes'")
    return entries, identity.rows(recorded)[0], recorded


def _advice(encoder: Encoder) -> str:
    is_merged = isinstance(encoder.pool, pd.DataFrame) and Metadata.of(encoder.pool).references
    return ". To read references as earlier releases did, give read_table references=False" * is_merged


def _events(entries: Iterable[tuple[Any, ...]], seen: Mapping[int, Any]) -> Iterator[Event]:
    """The events that have the effect of these entries, each of which replaced its row's last."""
    audits: dict[int, Any] = {}
    answers: defaultdict[int, list[int]] = defaultdict(list)
    renamings: list[int] = []
    for step, (row, status, label, note, written) in enumerate(entries, 1):
        label, note, time = (
            json.loads(label),
            json.loads(note),
            datetime.fromisoformat(f"{written}Z").timestamp(),
        )
        if status == "rename":
            if note:
                renamings.append(step)
                yield Renaming(note, step)
            elif renamings:
                yield Undo(renamings.pop())
            continue
        note = note if isinstance(note, dict) else {}
        if (audit := note if "audit" in note else None) != audits.get(row):
            audits[row] = audit
            yield Draw(row, audit)
        if label is None:
            yield from map(Undo, answers.pop(row, []))  # so that a label in the pool's own column shows again
        if label is not None or status == "skipped" or "withdrew" in note:
            kind: Any = "labelled" if label is not None else "skipped" if status == "skipped" else "withdrawn"
            cell = seen.get(row)
            answers[row].append(step)
            yield Answer(
                row, kind, label, time=time, seen=cell and (cell[0], note.get("withdrew", cell[1])), step=step
            )


def _askings(events: list[Event], pool: int) -> Iterator[Asking]:
    """Rows count as asked when first answered. Those of one second, as from a sheet, are shuffled."""
    drawn = {event.row for event in events if isinstance(event, Draw)}
    first: dict[int, float] = {}
    for event in events:
        if isinstance(event, Answer) and event.kind != "withdrawn" and event.row not in drawn:
            first.setdefault(event.row, event.time)
    for time, group in groupby(first, first.__getitem__):
        rows = list(group)
        yield Asking(random.Random(time).sample(rows, len(rows)), time, pool)
