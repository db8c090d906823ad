"""What a learner has been told about each row."""

import math
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from caal_core.store.askings import Askings
from caal_core.store.events import (
    Answer,
    Asking,
    Draw,
    Entry,
    Event,
    Hold,
    Label,
    Move,
    Renaming,
    Undo,
    standing,
)

__all__ = ["Entry", "Ledger", "Log"]

REPLAYED = frozenset([Renaming, Undo])  # events that bear on earlier ones


class Log(Protocol):
    """Where a ledger keeps its events and settings."""

    def append(self, events: Sequence[Event], catch_up: Callable[[list[Event]], bool]) -> bool:
        """Store all the events durably, or raise and store none.

        With other writers locked out, `catch_up` is first given what is new. If it returns False, so does
        this, having stored nothing.
        """

    def read_new(self) -> list[Event]:
        """The events stored, by any writer, since the last call."""

    def settings(self) -> dict[str, Any]:
        """What has been remembered."""

    def remember(self, settings: Mapping[str, Any]) -> None:
        """Store these settings in place of any of the same names."""


class Ledger:
    """The standing of each row in memory, kept in step with a log if there is one.

    The state is what the events make of the labels that were `given` in the pool's own column.

    Attributes
    ----------
    entries, absent : the standing of the pool's rows and of those that it lacks, in the order last changed.
    taken : the rows that are not free, in the order in which they ceased to be.
    rows, labels : the training rows and their labels, in the order taught.
    history : each row's answers and draws that have not been undone, under the classes' present names.
    moved : for each absent row that was confirmed to be another, that row.
    revision : changes unless the training labels have only grown, within the same classes.
    """

    def __init__(self, n_rows: int, given: Mapping[int, Label], log: Log | None = None) -> None:
        self.lock = threading.RLock()
        self.available = np.ones(n_rows, dtype=bool)
        self.revision = 0
        self.askings = Askings()
        self._column, self._log = given, log
        self._events: list[Event] = []
        self._step = secrets.randbits(52)  # so that no two writers number a step alike
        self._steps: list[int] = []  # that were recorded here, and can be undone
        self._settings: dict[str, Any] = {}
        self._replay()
        self.refresh()

    def __getstate__(self) -> dict[str, Any]:
        """A copy knows all that this ledger does, but has no log."""
        return vars(self) | {"lock": None, "_log": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())

    def entry(self, row: int) -> Entry:
        """The row's standing."""
        return (self.entries if row >= 0 else self.absent).get(row) or Entry(row, "free")

    def pending_audit(self) -> list[int]:
        """The audit rows that await an answer, in the order drawn."""
        entries = map(self.entries.__getitem__, self.taken)
        return [entry.row for entry in entries if entry.status == "audit" and entry.label is None]

    def free_since(self, row: int) -> float:
        """The time since which a query could have chosen the row: infinity if it cannot, and 0 for ever."""
        if not self.available[row]:
            return math.inf
        answered = [event.time for event in self.history.get(row, ()) if isinstance(event, Answer)]
        return max([self.askings.held_until(row), self._undone_at.get(row, 0), *answered])

    def unasked(self, rows: list[int]) -> list[bool] | None:
        """Which of these rows have a label that the learner did not ask for, or None if none has."""
        asked = self.askings.rows
        if not self._column and asked.issuperset(rows):
            return None
        return [row not in asked or self.entries[row].from_column for row in rows]

    def new_step(self) -> int:
        """A number for the events of one call."""
        self._step += 1
        return self._step

    def record(
        self, events: Sequence[Event], step: int | None = None, check: Callable[[], bool] | None = None
    ) -> bool:
        """Store the events, all or none, and say whether they were stored.

        If they are a `step`, `undo` can take it back. `check` must hold with every other writer's events in.
        """
        if not events:
            return False
        with self.lock:
            if self._log is not None:
                if not self._log.append(events, partial(self._catch_up, check)):
                    return False
            elif check is not None and not check():
                return False
            self.take(events)
            if step is not None:
                self._steps.append(step)
            return True

    def undo(self) -> list[int]:
        """Take back the last step recorded here, and return the rows whose standing changes."""
        with self.lock:
            if not self._steps:
                return []
            self.refresh()
            before, step = self.entries.copy(), self._steps[-1]
            rows = [event.row for event in self._events if isinstance(event, Answer) and event.step == step]
            self.record([Undo(step, time.time())])
            self._steps.pop()
            rows = [*dict.fromkeys([*rows, *before, *self.entries])]
            return [r for r in rows if r >= 0 and self.entry(r) != before.get(r, Entry(r, "free"))]

    @property
    def can_undo(self) -> bool:
        """Whether a step has been recorded here and not taken back."""
        return bool(self._steps)

    def renamed(self, label: Any, since: int = 0) -> Any:
        """What a class is called now, given its name after the first `since` renamings."""
        for names in self.renamings[since:]:
            label = names.get(label, label)
        return label

    def setting(self, name: str, default: Any = None) -> Any:
        """A remembered value, which another writer may have changed."""
        if self._log is not None:
            with self.lock:
                self._settings = self._log.settings()
        return self._settings.get(name, default)

    def remember(self, **settings: Any) -> None:
        """Keep values that JSON can hold, in the log if there is one."""
        if self._log is not None:
            with self.lock:
                self._log.remember(settings)
        self._settings = self._settings | settings

    def refresh(self) -> None:
        """Take in what has been written to the log."""
        if self._log is not None:
            with self.lock:
                self.take(self._log.read_new())

    def take(self, events: Sequence[Event]) -> None:
        """Bring the state up to date with these events, without storing them."""
        self._events += events
        if REPLAYED.isdisjoint(map(type, events)):
            self._apply(events)
        else:
            self._replay()

    def _catch_up(self, check: Callable[[], bool] | None, news: list[Event]) -> bool:
        self.take(news)
        return check is None or check()

    def _replay(self) -> None:
        """Work the state out afresh. Each label takes the renamings that came after it."""
        undone = {event.step: event.time for event in self._events if isinstance(event, Undo)}
        self.renamings: list[dict[Any, Any]] = []
        self._undone_at: dict[int, float] = {}  # by row
        kept: list[tuple[Event, int]] = []
        for event in self._events:
            if isinstance(event, Renaming):  # one that was undone keeps its place: settings count them
                self.renamings.append({} if event.step in undone else dict(event.names))
            elif getattr(event, "step", None) not in undone:
                kept.append((event, len(self.renamings)))
            elif isinstance(event, Answer | Draw):
                self._undone_at[event.row] = max(undone[event.step], self._undone_at.get(event.row, 0))
        self.entries: dict[int, Entry] = {}
        self.absent: dict[int, Entry] = {}
        self.taken: dict[int, None] = {}
        self.rows: list[int] = []
        self.labels: list[Any] = []
        self.classes: set[Any] = set()
        self.history: defaultdict[int, list[Answer | Draw]] = defaultdict(list)
        self.moved: dict[int, int] = {}
        self.askings.clear()
        self.available[:] = True
        self.revision += 1
        for row in self._column:
            self._update(row)
        self._apply(
            event._replace(label=self.renamed(event.label, since))
            if isinstance(event, Answer) and since < len(self.renamings)
            else event
            for event, since in kept
        )

    def _apply(self, events: Iterable[Event]) -> None:
        n_classes, revised = len(self.classes), False
        for event in events:
            if type(event) is Answer or type(event) is Draw:
                self.history[event.row].append(event)
                revised |= self._update(event.row)
            elif type(event) is Asking or type(event) is Hold:
                self.askings.take(event)
            elif isinstance(event, Move):
                moved = [earlier._replace(row=event.to) for earlier in self.history.pop(event.row, [])]
                self.history[event.to][:0] = moved
                self.moved[event.row] = event.to
                self.askings.move(event.row, event.to)
                revised |= self._update(event.row) | self._update(event.to)
        if revised:
            labelled = [entry for entry in self.entries.values() if entry.status == "labelled"]
            self.rows = [entry.row for entry in labelled]
            self.labels = [entry.label for entry in labelled]
            self.classes = set(self.labels)
        if revised or len(self.classes) != n_classes:
            self.revision += 1

    def _update(self, row: int) -> bool:
        """Work out the row's standing anew. True if that takes away a training label."""
        given = self.renamed(self._column[row]) if row in self._column else None
        entry = standing(row, self.history.get(row, []), given)
        if row < 0:
            self.absent[row] = entry
            if not entry.answers:
                del self.absent[row]
            return False
        before = self.entries.get(row)
        if before is not None:
            if (before.status, before.label, type(before.label)) == (*entry[1:3], type(entry.label)):
                self.entries[row] = entry  # a note, or a second opinion that agrees, moves nothing
                return False
            del self.entries[row]
        self.entries[row] = entry
        self.available[row] = is_free = entry.status == "free"
        if is_free:
            self.taken.pop(row, None)
        else:
            self.taken[row] = None
        if entry.status == "labelled":
            self.rows.append(row)
            self.labels.append(entry.label)
            self.classes.add(entry.label)
        return before is not None and before.status == "labelled"
