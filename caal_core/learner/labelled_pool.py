"""A pool and the answers given on its rows: the half of a learner that needs no model."""

import copy
import os
import warnings
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.data.checks import as_labels, as_positions
from caal_core.data.names import folded, listed
from caal_core.learner.opening import open_pool
from caal_core.parts import Array
from caal_core.store import format1, row_ids
from caal_core.store.identity import ABSENT, Identity
from caal_core.store.ledger import Entry, Ledger
from caal_core.store.log import LabelLog

FIRST_LEAK_CHECK, LEAK_CHECK_GROWTH = 10, 1.2  # labels, and the factor by which they grow between checks


class LeakWarning(UserWarning):
    """A column alone reproduces the labels, and may be the answer in disguise."""


class LabelledPool:
    """Takes, corrects and reports the answers on an encoded pool's rows. `ActiveLearner` adds the model.

    Attributes
    ----------
    encoder : holds the pool, and encodes rows like it.
    n_rows : the pool's size.
    path, log_path : the pool's file and the label log's, or None.
    n_absent : how many of the log's answers are for rows that the pool lacked when it was opened.
    """

    def __init__(
        self,
        pool: Any,
        roles: Mapping[str, Any],
        reading: Mapping[str, Any],
        log: str | os.PathLike[str] | None,
    ) -> None:
        self._log = None if log is None else LabelLog(log)
        self.encoder, self._new_settings = open_pool(pool, roles, reading, self._log)
        self.n_rows: int = self.encoder.X.shape[0]
        self.path: Path | None = self.encoder.path
        self.log_path, self.n_absent = None, 0
        if self._log is not None:
            self.log_path, self.n_absent = self._log.path, self._log.n_absent
        given = self.encoder.labels
        column = dict(zip(given.index.tolist(), as_labels(given), strict=True))
        self.ledger = Ledger(self.n_rows, column, self._log)
        self._next_leak_check: float = FIRST_LEAK_CHECK if self.encoder.roles else np.inf
        self._leaks_reported: frozenset[Hashable] = frozenset()

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the answers, and goes its own way: it has no log."""
        state = {name: value for name, value in vars(self).items() if name != "_identity"}
        return state | {"ledger": copy.deepcopy(self.ledger), "_log": None, "log_path": None}

    def teach(self, rows: Any, labels: Any) -> None:
        """Record labels for any rows, asked for or not. On an error, nothing is recorded.

        Teaching a row again corrects it. The label of an audit's row is the audit's, and never trained on.

        Parameters
        ----------
        rows : one position in the pool, or several.
        labels : a string, finite number or boolean for each.
        """
        rows, labels = as_positions(rows, self.n_rows), as_labels(labels)
        if len(rows) != len(labels):
            raise ValueError(f"The lengths differ: {len(rows)} rows but {len(labels)} labels.")
        ledger = self.ledger
        ledger.refresh()
        entries: dict[int, Entry] = {}
        for row, label in zip(rows, labels, strict=True):
            if row in entries and entries[row].label != label:
                raise ValueError(f"Row {row} is given two labels, {entries[row].label!r} and {label!r}.")
            before = ledger.entries.get(row)
            if before is not None and before.is_audit:
                entries[row] = Entry(row, "audit", label, before.note)
            else:
                entries[row] = Entry(row, "labelled", label)
        if not ledger.classes.issuperset(labels):
            kept = {y for row, y in zip(ledger.rows, ledger.labels, strict=True) if row not in entries}
            self._check_classes(kept | {e.label for e in entries.values() if e.status == "labelled"})
        ledger.record(list(entries.values()))
        if len(ledger.rows) >= self._next_leak_check:
            self._warn_of_leaks()

    def skip(self, rows: Any) -> None:
        """Never ask for these rows again. They can still be taught, and those with a label keep it."""
        rows = as_positions(rows, self.n_rows)
        self.ledger.refresh()
        entries = map(self.ledger.entry, dict.fromkeys(rows))
        unanswered = [entry for entry in entries if entry.label is None and entry.status != "skipped"]
        self.ledger.record([Entry(entry.row, "skipped", None, entry.note) for entry in unanswered])

    def forget(self, rows: Any) -> None:
        """Withdraw the labels or skips of these rows, so that they may be asked for again."""
        rows = as_positions(rows, self.n_rows)
        self.ledger.refresh()
        self.ledger.record([self.ledger.withdrawal(r) for r in dict.fromkeys(rows) if r in self.ledger.taken])

    def set_aside(self, notes: Mapping[int, dict[str, Any]]) -> Array:
        """Keep rows for an audit, each with a note of how it was drawn. Returns those that were free."""
        available = self.available
        entries = [Entry(row, "audit", None, note) for row, note in notes.items() if available[row]]
        self.ledger.record(entries)
        return np.array([entry.row for entry in entries], dtype=np.intp)

    def rename(self, names: Mapping[Any, Any]) -> None:
        """Rename classes, or merge them by giving several one name.

        The labels keep their order. Audit answers, the label column's labels, labels whose rows are absent,
        the widget's keys, `find` and the costs in `goal` all follow.

        Parameters
        ----------
        names : a new name for each of some classes, as in {"in": "include"}.
        """
        if not isinstance(names, Mapping):
            raise TypeError(f"rename takes a mapping from old names to new ones, not {names!r}.")
        known = dict.fromkeys([*self.known_classes, *self.class_keys])
        names = dict(zip(as_labels(list(names)), as_labels(list(names.values())), strict=True))
        for old, new in names.items():
            if old not in known and old not in self.former_names:  # a notebook's cell may be run twice
                raise ValueError(f"There is no class {old!r} to rename. The classes are {listed(known)}.")
            if not folded(new):
                raise ValueError(f"The class {old!r} needs a name.")
        if names := {old: new for old, new in names.items() if old in known}:
            self.ledger.rename(names)

    def undo(self) -> Array:
        """Take back this learner's last `teach`, `skip`, `forget` or `rename`, and return its rows."""
        return np.array(self.ledger.undo(), dtype=np.intp)

    @property
    def can_undo(self) -> bool:
        """Whether there is a step to take back. Those from before the learner was made do not count."""
        return self.ledger.can_undo

    @property
    def labels(self) -> pd.Series:
        """The training labels, indexed by position, in the order taught."""
        self.ledger.refresh()
        index = pd.Index(self.ledger.rows, dtype=np.intp, name="row")
        return pd.Series(self.ledger.labels, index=index, name="label")

    @property
    def n_labels(self) -> int:
        """How many training labels there are."""
        self.ledger.refresh()
        return len(self.ledger.rows)

    @property
    def classes_(self) -> Array:
        """The classes of the training labels, sorted."""
        self.ledger.refresh()
        return sorted_classes(self.ledger.classes)

    @property
    def known_classes(self) -> list[Any]:
        """The classes of the labels and of the audits' answers, in the order first given."""
        return list(dict.fromkeys(entry.label for entry in self.entries if entry.label is not None))

    @property
    def former_names(self) -> dict[Any, Any]:
        """For each name that a renaming has put out of use, what its class is called now."""
        self.ledger.refresh()
        steps = enumerate(self.ledger.renamings)
        former = {old: self.ledger.renamed(old, since) for since, names in steps for old in names}
        in_use = {*self.known_classes, *former.values()} if former else ()
        return {old: new for old, new in former.items() if old not in in_use}

    @property
    def available(self) -> Array:
        """A mask of the rows that are not labelled, skipped or set aside for an audit."""
        self.ledger.refresh()
        mask = self.ledger.available.view()
        mask.flags.writeable = False
        return mask

    def entry(self, row: int) -> Entry:
        """One row's standing: its `status` ("free", "labelled", "skipped" or "audit") and its `label`."""
        self.ledger.refresh()
        return self.ledger.entry(row)

    @property
    def entries(self) -> list[Entry]:
        """The standing of every row that is not free, with the latest answer last."""
        self.ledger.refresh()
        return [entry for entry in self.ledger.entries.values() if entry.status != "free"]

    @property
    def entries_as_taken(self) -> list[Entry]:
        """The same, in the order in which the rows ceased to be free. A correction moves nothing."""
        self.ledger.refresh()
        return [self.ledger.entries[row] for row in self.ledger.taken]

    @property
    def version(self) -> tuple[int, int]:
        """A value that changes whenever the training labels do."""
        self.ledger.refresh()
        return self.ledger.revision, len(self.ledger.rows)

    @property
    def class_keys(self) -> dict[Any, str]:
        """Each class's key in the widget. Assign a dict to change them; the log remembers it."""
        self.ledger.refresh()
        since, pairs = self.ledger.setting("class_keys", (0, []))
        keys: dict[Any, str] = {}
        for label, key in pairs:
            name = self.ledger.renamed(label, since)
            if name == label or name not in keys:  # a merged class takes its target's key
                keys[name] = key
        return keys

    @class_keys.setter
    def class_keys(self, keys: Mapping[Any, str]) -> None:
        self.ledger.refresh()
        pairs = list(zip(as_labels(list(keys)), keys.values(), strict=True))
        self.ledger.remember(class_keys=(len(self.ledger.renamings), pairs))

    def recall(self, name: str, default: Any = None) -> Any:
        """A value that `remember` has kept."""
        return self.ledger.setting(name, default)

    def remember(self, **values: Any) -> None:
        """Keep values that JSON can hold with the labels, in the log if there is one."""
        self.ledger.remember(**values)

    def cells(self, rows: Any = None) -> pd.DataFrame:
        """The pool's cells as the user wrote them, at some positions or all. A sparse pool has none."""
        cells, which = self.encoder.cells, slice(None) if rows is None else rows
        if isinstance(cells, pd.DataFrame | pd.Series):
            return pd.DataFrame(cells.iloc[which])
        index = pd.RangeIndex(self.n_rows)[which]
        return pd.DataFrame(None if sparse.issparse(cells) else cells[which], index=index)

    @property
    def hidden_columns(self) -> list[Hashable]:
        """The columns that could give the answer away to the person who labels."""
        return [name for name, role in self.encoder.roles.items() if role in ("label", "ignored", "answer")]

    @property
    def leaks(self) -> list[Hashable]:
        """The feature columns that each, alone, reproduce the labels so far."""
        self.ledger.refresh()
        return self.encoder.leaks(self.ledger.rows, self.ledger.labels)

    def row_ids(self, rows: Any) -> list[str]:
        """For each position, a name by which `rows_with_ids` finds the row after the pool has changed."""
        rows = as_positions(rows, self.n_rows)
        names = row_ids.of(self._identity, rows)
        if self._log is not None:
            self._log.name_rows(dict(zip(names, rows, strict=True)))
        return names

    def rows_with_ids(self, names: list[str]) -> dict[str, int | None]:
        """The position of each id's row, or None if it is absent. What is no id is left out."""
        found = format1.batch_rows(self.encoder, names) | row_ids.rows(self._identity, names)
        found |= {} if self._log is None else self._log.named_rows(names)
        return {name: None if row == ABSENT else row for name, row in found.items()}

    @cached_property
    def _identity(self) -> Identity:
        return Identity(self.encoder) if self._log is None else self._log.identity

    def _opened(self, **settings: Any) -> None:
        """Remember the arguments, now that all have proved good, and say what the user should know."""
        settings = {name: value for name, value in settings.items() if self.recall(name) != value}
        if settings := settings | self._new_settings:
            with suppress(OSError):  # a log that is read-only still opens
                self.remember(**settings)
        if self.n_absent:
            encoding = self.encoder.options.get("encoding")
            warnings.warn(
                f"{self.n_absent:,} of the answers in {self.log_path} are for rows that this pool lacks, or "
                "that were edited. They stay in the log, and return with their rows."
                + (f" The file was read with encoding={encoding!r}." if encoding else ""),
                stacklevel=3,
            )
        if len(self.ledger.rows) >= self._next_leak_check:
            self._warn_of_leaks(stacklevel=4)

    def _warn_of_leaks(self, stacklevel: int = 3) -> None:
        self._next_leak_check = len(self.ledger.rows) * LEAK_CHECK_GROWTH
        for name in self.leaks:
            if name not in self._leaks_reported:
                self._leaks_reported |= {name}
                warnings.warn(
                    f"Column {name!r} alone reproduces all {len(self.ledger.rows):,} labels. If it gives the "
                    f"answer away, or new rows lack it, pass ignore=[{name!r}]; if not, keep=[{name!r}].",
                    LeakWarning,
                    stacklevel=stacklevel,
                )

    def _check_classes(self, classes: set[Any]) -> None:
        """Refuse labels of these classes, if there is a reason to."""


def sorted_classes(labels: set[Any]) -> Array:
    """Numbers in order and then texts, in an array whose type changes none of them."""
    ordered = sorted(labels, key=lambda label: (isinstance(label, str), label))
    kinds = {type(label) for label in labels}
    return np.array(ordered, dtype=None if len(kinds) == 1 or kinds == {int, float} else object)
