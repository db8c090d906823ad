"""What a learner has been told about each row."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

FROM_COLUMN = "column"  # the note of a label that came with the pool


class Entry(NamedTuple):
    """The standing of one row. A later entry for the row replaces it."""

    row: int
    status: Literal["free", "labelled", "skipped", "audit"]
    label: Any = None  # for an audit row, None until it is answered
    note: Any = None  # FROM_COLUMN, or a dict: how an audit drew the row, or the column's withdrawn label

    @property
    def is_audit(self) -> bool:
        """Whether an audit drew the row, be it answered, pending or skipped."""
        return isinstance(self.note, dict) and "audit" in self.note


class Renaming(NamedTuple):
    """New names for the classes of all earlier entries. One with no names takes back the last."""

    names: dict[Any, Any]


type Event = Entry | Renaming


class Log(Protocol):
    """Where a ledger keeps its events and settings."""

    def append(self, events: Sequence[Event]) -> None:
        """Store all the events durably, or raise and store none."""

    def read_new(self) -> list[Event]:
        """The events stored, by any writer, since the last call."""

    def settings(self) -> dict[str, Any]:
        """What has been remembered."""

    def remember(self, settings: Mapping[str, Any]) -> None:
        """Store these settings in place of any of the same names."""


class Ledger:
    """Labels, skips and audit rows in memory, kept in step with a log if there is one.

    The state is what the events make of the labels that were `given` in the pool's own column.
    """

    def __init__(self, n_rows: int, given: Mapping[int, Any], log: Log | None = None) -> None:
        self.lock = threading.RLock()
        self.available = np.ones(n_rows, dtype=bool)
        self.revision = 0  # changes unless the training labels have only grown, within the same classes
        self.renamings: list[dict[Any, Any]] = []
        self._column, self._log = given, log
        self._history: list[Event] = []
        self._undo: list[tuple[Sequence[Event], Sequence[Event]]] = []  # each step's inverse, and the step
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
        return self.entries.get(row) or Entry(row, "free")

    def record(self, entries: list[Entry]) -> None:
        """Store the entries as one step that `undo` can take back."""
        if entries:
            with self.lock:
                before = [self.entry(entry.row) for entry in entries]
                self._store(entries)
                self._undo.append((before, entries))

    def withdrawal(self, row: int) -> Entry:
        """The entry that leaves the row with no answer. An audit's row stays the audit's."""
        if (entry := self.entry(row)).is_audit:
            return Entry(row, "audit", None, entry.note)
        return Entry(row, "free", None, {"withdrew": self._column[row]} if row in self._column else None)

    def rename(self, names: dict[Any, Any]) -> None:
        """Rename classes wherever they have been given so far, as one step."""
        with self.lock:
            self._store([Renaming(names)])
            self._undo.append(([Renaming({})], [Renaming(names)]))

    def renamed(self, label: Any, since: int = 0) -> Any:
        """What a class is called now, given its name after the first `since` renamings."""
        for names in self.renamings[since:]:
            label = names.get(label, label)
        return label

    def undo(self) -> list[int]:
        """Take back the last step recorded here, and return the rows that change.

        What another writer has changed since is left as they made it.
        """
        with self.lock:
            if not self._undo:
                return []
            self.refresh()
            before = self.entries.copy()
            inverses = [inverse for inverse, step in zip(*self._undo[-1], strict=True) if self._stands(step)]
            self._store([_unwritten(inverse) for inverse in inverses])
            self._undo.pop()
            if inverses and isinstance(inverses[0], Renaming):
                return [row for row, entry in self.entries.items() if entry != before.get(row)]
            return [entry.row for entry in inverses if isinstance(entry, Entry)]

    @property
    def can_undo(self) -> bool:
        """Whether a step has been recorded here and not taken back."""
        return bool(self._undo)

    def setting(self, name: str, default: Any = None) -> Any:
        """A remembered value, which another writer may have changed."""
        if self._log is not None:
            self._settings = self._log.settings()
        return self._settings.get(name, default)

    def remember(self, **settings: Any) -> None:
        """Keep values that JSON can hold, in the log if there is one."""
        if self._log is not None:
            self._log.remember(settings)
        self._settings = self._settings | settings

    def refresh(self) -> None:
        """Take in what has been written to the log."""
        if self._log is not None:
            with self.lock:
                self._take(self._log.read_new())

    def _stands(self, event: Event) -> bool:
        if isinstance(event, Renaming):
            return event.names == next(filter(None, reversed(self.renamings)), None)
        return self.entry(event.row) == self._with_column(event)

    def _store(self, events: Sequence[Event]) -> None:
        if self._log is None:
            self._take(events)
        else:
            self._log.append(events)
            self.refresh()

    def _take(self, events: Sequence[Any]) -> None:
        self._history += events
        if Renaming in map(type, events):
            self._replay()
        else:
            self._apply(events)

    def _replay(self) -> None:
        """Work the state out afresh. Each label takes the renamings that came after it."""
        self.renamings, written = [], []
        for event in self._history:
            if isinstance(event, Entry):
                written.append((event, len(self.renamings)))
            elif event.names:
                self.renamings.append(event.names)
            elif standing := [i for i, names in enumerate(self.renamings) if names]:
                self.renamings[standing[-1]] = {}
        self.entries: dict[int, Entry] = {}  # in the order last changed
        self.taken: dict[int, None] = {}  # the rows that are not free, in the order they ceased to be
        self.rows: list[int] = []  # the training rows and their labels, in the order taught
        self.labels: list[Any] = []
        self.classes: set[Any] = set()
        self.available[:] = True
        self.revision += 1
        self._apply(Entry(row, "free") for row in self._column)
        self._apply(Entry(e.row, e.status, self.renamed(e.label, since), e.note) for e, since in written)

    def _with_column(self, entry: Entry) -> Entry:
        """An entry with no label gives way to the label in the pool's own column, unless it withdrew that."""
        label = self._column.get(entry.row)
        if label is None or entry.label is not None or entry.note == {"withdrew": label}:
            return entry
        if entry.is_audit:
            return Entry(entry.row, "audit", self.renamed(label), entry.note)
        return Entry(entry.row, "labelled", self.renamed(label), FROM_COLUMN)

    def _apply(self, entries: Iterable[Entry]) -> None:
        n_classes, revised = len(self.classes), False
        for entry in map(self._with_column, entries) if self._column else entries:
            row, status, label, _ = entry
            before = self.entries.get(row)
            if entry == before:
                continue
            if before is not None:
                revised |= before.status == "labelled"
                del self.entries[row]
            self.entries[row] = entry
            self.available[row] = status == "free"
            if status == "free":
                self.taken.pop(row, None)
            else:
                self.taken[row] = None
            if status == "labelled":
                self.rows.append(row)
                self.labels.append(label)
                self.classes.add(label)
        if revised:
            labelled = [entry for entry in self.entries.values() if entry.status == "labelled"]
            self.rows = [entry.row for entry in labelled]
            self.labels = [entry.label for entry in labelled]
            self.classes = set(self.labels)
        if revised or len(self.classes) != n_classes:
            self.revision += 1


def _unwritten(event: Event) -> Event:
    """A label from the pool's column is not copied into the log, so that it can still be edited there."""
    return Entry(event.row, "free") if isinstance(event, Entry) and event.note == FROM_COLUMN else event
