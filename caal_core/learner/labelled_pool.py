"""One person's answers on a pool's rows, and what they come to."""

import time
import warnings
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from caal_core.data.checks import as_labels, as_positions
from caal_core.data.names import folded, listed
from caal_core.learner import team
from caal_core.learner.opened_pool import OpenedPool
from caal_core.parts import PACKAGE, Array
from caal_core.store.events import Answer, Draw, Entry, Event, Renaming, standing

FIRST_LEAK_CHECK, LEAK_CHECK_GROWTH = 10, 1.2  # labels, and the factor by which they grow between checks


class LeakWarning(UserWarning):
    """A column alone reproduces the labels, and may be the answer in disguise."""


class AbsentWarning(UserWarning):
    """Some answers are for rows that the pool lacks."""


class LabelledPool(OpenedPool):
    """Takes, corrects and reports the answers on an encoded pool's rows. `SharedPool` adds a team."""

    _next_leak_check: float = FIRST_LEAK_CHECK
    _leaks_reported: frozenset[Hashable] = frozenset()

    def teach(self, rows: Any, labels: Any, notes: str | Iterable[str | None] | None = None) -> None:
        """Record labels for any rows, asked for or not. On an error, nothing is recorded.

        Teaching a row again corrects your own answer. One that differs from another person's makes a
        conflict. The label of an audit's row is the audit's, and never trained on.

        Parameters
        ----------
        rows : one position in the pool, or several.
        labels : a string, finite number or boolean for each.
        notes : a remark on all the answers, or one for each. None keeps your earlier note.
        """
        self._answer("labelled", rows, labels, notes)

    def skip(self, rows: Any, notes: str | Iterable[str | None] | None = None) -> None:
        """Never ask for these rows again. They can still be taught, and those with a label keep it."""
        rows = as_positions(rows, self.n_rows)
        self.ledger.refresh()
        answers, now = [], time.time()
        for row, note in dict(zip(rows, _as_notes(notes, len(rows)), strict=True)).items():
            entry = self.ledger.entry(row)
            own = entry.answer_of(self.annotator)
            if not entry.from_column and (
                own is None or (own.label is None and note not in (None, own.note))
            ):
                answers.append(Answer(row, "skipped", None, self.annotator, note or "", now))
        self.record(answers)

    def forget(self, rows: Any) -> None:
        """Withdraw your labels of these rows, and anyone's skips, so that they may be asked for again."""
        rows = as_positions(rows, self.n_rows)
        self.ledger.refresh()
        answers, now = [], time.time()
        for entry in map(self.ledger.entry, dict.fromkeys(rows)):
            people = [a.annotator for a in entry.answers if a.label is None or a.annotator == self.annotator]
            if entry.from_column:
                people.append(self.annotator)
            elif entry.answers and not people:
                whose = team.signature(entry)[0] or "someone unnamed"
                raise ValueError(f"Row {entry.row} was labelled by {whose}, and only they can withdraw that.")
            answers += [
                Answer(entry.row, "withdrawn", None, name, time=now) for name in dict.fromkeys(people)
            ]
        self.record(answers)

    def record(self, answers: list[Answer], also: Iterable[Event] = ()) -> None:
        """Store answers as one step for `undo`, with the askings that they answer and any other events."""
        step, seen = self.ledger.new_step(), self._column.seen
        self._store([a._replace(seen=seen(a.row) if a.row >= 0 else None, step=step) for a in answers], also)

    def set_aside(self, audits: Mapping[int, dict[str, int]]) -> Array:
        """Keep rows for an audit, each with a note of how it was drawn. Returns those that were free."""
        available, step = self.available, self.ledger.new_step()
        draws = [Draw(row, audit, step) for row, audit in audits.items() if available[row]]
        self.ledger.record(draws, step)
        return np.array([draw.row for draw in draws], dtype=np.intp)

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
            step = self.ledger.new_step()
            self.ledger.record([Renaming([*names.items()], step)], step)

    def undo(self) -> Array:
        """Take back this learner's last step, such as a `teach`, `skip` or `rename`, and return its rows."""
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
        """The classes of the labels, of the audits' answers and of conflicts, in the order first given."""
        entries = self.entries
        disputed = [
            answer.label for entry in entries if entry.status == "conflict" for answer in entry.answers
        ]
        return [
            label for label in dict.fromkeys([*(e.label for e in entries), *disputed]) if label is not None
        ]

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
        """A mask of the rows that are not labelled, skipped, in conflict or set aside for an audit."""
        self.ledger.refresh()
        mask = self.ledger.available.view()
        mask.flags.writeable = False
        return mask

    def entry(self, row: int) -> Entry:
        """One row's standing: its `status`, its `label`, and the `answers` behind them."""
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

    @property
    def leaks(self) -> list[Hashable]:
        """The feature columns that each, alone, reproduce the labels so far."""
        self.ledger.refresh()
        return self.encoder.leaks(self.ledger.rows, self.ledger.labels)

    def _answer(self, kind: Any, rows: Any, labels: Any, notes: Any) -> None:
        rows, labels = as_positions(rows, self.n_rows), as_labels(labels)
        if len(rows) != len(labels):
            raise ValueError(f"The lengths differ: {len(rows)} rows but {len(labels)} labels.")
        ledger, annotator, seen = self.ledger, self.annotator, self._column.seen
        ledger.refresh()
        answers: dict[int, Answer] = {}
        now, step = time.time(), ledger.new_step()
        for row, label, note in zip(rows, labels, _as_notes(notes, len(rows)), strict=True):
            if row in answers and answers[row].label != label:
                raise ValueError(f"Row {row} is given two labels, {answers[row].label!r} and {label!r}.")
            if note is None and row in ledger.entries:
                note = getattr(ledger.entries[row].answer_of(annotator), "note", None)
            answers[row] = Answer(row, kind, label, annotator, note or "", now, "", "", seen(row), step)
        self._store([*answers.values()], ())

    def _store(self, answers: list[Answer], also: Iterable[Event]) -> None:
        ledger = self.ledger
        if any(answer.label not in ledger.classes for answer in answers):
            after = {a.row: standing(a.row, [*ledger.history.get(a.row, ()), a], None) for a in answers}
            kept = {y for row, y in zip(ledger.rows, ledger.labels, strict=True) if row not in after}
            self._check_classes(kept | {e.label for e in after.values() if e.status == "labelled"})
        asked = ledger.askings.accepted([answer.row for answer in answers])
        ledger.record([*asked, *answers, *also], answers[0].step if answers else None)
        if len(ledger.rows) >= self._next_leak_check:
            self._warn_of_leaks()

    def _opened(self, **settings: Any) -> None:
        """Remember the arguments, now that all have proved good, and say what the user should know."""
        if self._log is not None:
            settings = {name: value for name, value in settings.items() if self.recall(name) != value}
            if settings := settings | self._new_settings:
                with suppress(OSError):  # a log that is read-only still opens
                    self.remember(**settings)
            self._take_label_column()
            self._warn_of_changes(self._log.tracker.rewritten)
        if len(self.ledger.rows) >= self._next_leak_check:
            self._warn_of_leaks()

    def _take_label_column(self) -> None:
        """Take the cells that were typed since the log's answers for new answers, and say so."""
        news, passed_over = self._column.news(self.ledger, self.annotator)
        changed = [a.row for a in news if a.kind != "outdated" and self.ledger.entry(a.row).answers]
        try:
            self.ledger.record(news)
        except OSError:
            self.ledger.take(news)
        for rows, message in [
            (changed, "have been edited since these rows were answered, and count as later answers"),
            (passed_over, "differ from answers in the log that may be later, so those answers stand"),
        ]:
            if rows:
                cells = f"Cells of the column {self.encoder.label!r} {message}"
                warnings.warn(
                    f"{cells}: {'rows' if rows[1:] else 'row'} {listed(rows, 10)}.",
                    skip_file_prefixes=PACKAGE,
                )

    def _warn_of_changes(self, rewritten: list[str]) -> None:
        if rewritten:
            warnings.warn(
                f"The rows were known without {listed(rewritten, 10)}, which has been dropped or rewritten.",
                skip_file_prefixes=PACKAGE,
            )
        if self.ledger.absent:
            encoding = self.encoder.options.get("encoding")
            warnings.warn(
                f"{len(self.ledger.absent):,} of the answers in {self.log_path} are for rows that this pool "
                "lacks, or that were edited. They stay in the log, and return with their rows. "
                "learner.absent lists them, with any likely match."
                + (f" The file was read with encoding={encoding!r}." if encoding else ""),
                AbsentWarning,
                skip_file_prefixes=PACKAGE,
            )

    def _warn_of_leaks(self) -> None:
        self._next_leak_check = len(self.ledger.rows) * LEAK_CHECK_GROWTH if self.encoder.roles else np.inf
        for name in self.leaks:
            if name not in self._leaks_reported:
                self._leaks_reported |= {name}
                warnings.warn(
                    f"Column {name!r} alone reproduces all {len(self.ledger.rows):,} labels. If it gives the "
                    f"answer away, or new rows lack it, pass ignore=[{name!r}]; if not, keep=[{name!r}].",
                    LeakWarning,
                    skip_file_prefixes=PACKAGE,
                )

    def _check_classes(self, classes: set[Any]) -> None:
        """Refuse labels of these classes, if there is a reason to."""


def _as_notes(notes: Any, n: int) -> list[str | None]:
    """A note, or None, for each of `n` answers."""
    if notes is None or isinstance(notes, str):
        return [notes] * n
    notes = [None if pd.isna(note) is True else note for note in (notes if np.iterable(notes) else [notes])]
    if others := [note for note in notes if not isinstance(note, str | None)]:
        raise TypeError(f"A note is a text, not {others[0]!r}.")
    if len(notes) != n:
        raise ValueError(f"The lengths differ: {n} rows but {len(notes)} notes.")
    return notes


def sorted_classes(labels: set[Any]) -> Array:
    """Numbers in order and then texts, in an array whose type changes none of them."""
    ordered = sorted(labels, key=lambda label: (isinstance(label, str), label))
    kinds = {type(label) for label in labels}
    return np.array(ordered, dtype=None if len(kinds) == 1 or kinds == {int, float} else object)
