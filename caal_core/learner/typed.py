"""Answers that were typed in a file: in a batch, in an export, or in the pool's own label column.

A cell is a new answer only if it has changed since it was last seen. It dates from the saving of its file,
so it corrects its author's earlier answers, and not their later ones.
"""

import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from caal_core.data.checks import as_labels
from caal_core.data.columns.encoding import Encoder
from caal_core.data.columns.labels import exports
from caal_core.data.names import folded
from caal_core.learner.classes import as_class
from caal_core.store.events import Annotator, Answer, Label
from caal_core.store.ledger import Ledger

COARSENESS = 0.02  # seconds by which a file's time may lag the clock's


class Line(NamedTuple):
    """A line of a batch that has been filled in. One with a note and no label is a skip."""

    row_id: str
    row: int
    label: Label | None
    note: str
    annotator: Annotator


def answers_on(ledger: Ledger, row: int) -> list[Answer]:
    """All that has been said of a row, the latest last."""
    return [event for event in ledger.history.get(row, ()) if isinstance(event, Answer)]


def dated(ledger: Ledger, answer: Answer) -> Answer:
    """The answer, marked as outdated if its author has given a later one."""
    own = (earlier for earlier in answers_on(ledger, answer.row) if earlier.annotator == answer.annotator)
    return answer._replace(kind="outdated") if any(e.time > answer.time + COARSENESS for e in own) else answer


def readings(ledger: Ledger, line: Line) -> list[Answer]:
    """The answers that were taken from this line before, the latest last."""
    return [answer for answer in answers_on(ledger, line.row) if answer.line == line.row_id]


def saved_at(path: Path) -> float:
    """When a file was saved, or now if it claims to be from the future."""
    return min(path.stat().st_mtime, time.time())


def timestamp(seconds: float) -> str:
    """An answer's time as an export has it, in a form that spreadsheets leave alone."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class LabelColumn:
    """The labels that came with the pool, which may be an export of the very answers that a log holds.

    Attributes
    ----------
    labels : by position.
    """

    def __init__(self, encoder: Encoder) -> None:
        given = encoder.labels
        self.labels: dict[int, Label] = dict(zip(given.index.tolist(), as_labels(given), strict=True))
        self._encoder = encoder

    def seen(self, row: int) -> tuple[str, Any] | None:
        """What an answer given now notes of the row's cell: see `Answer.seen`."""
        if self._encoder.label is None:
            return None
        name = str(self._encoder.label)
        return f"{name} as of {self._added('answered', row)}" if self._export else name, self.labels.get(row)

    def seen_earlier(self, row: int) -> tuple[str, Any] | None:
        """The same for an answer of an earlier format, of which an export may hold a correction."""
        return None if self._export else self.seen(row)

    def news(self, ledger: Ledger, annotator: Annotator) -> tuple[list[Answer], list[int]]:
        """The answers that were typed since the ledger's own, and the rows where it is unclear or older."""
        path = self._encoder.path
        source, saved = (path.name, saved_at(path)) if path else ("the label column", time.time())
        known = list(
            {entry.label: None for entry in ledger.entries.values() if entry.answers}.keys() - {None}
        )
        news, passed_over = [], []
        for row in self.labels:
            entry = ledger.entry(row)
            is_answered = any(answer.kind != "skipped" for answer in answers_on(ledger, row))
            if not is_answered and not (self._export and self._is_typed_over(row)):
                continue
            label = self._as_class(self.labels[row], known, ledger)
            if is_answered and label == entry.label:
                continue
            is_new = self._is_new(ledger, row, label, source, known)
            answer = Answer(row, "labelled", label, annotator, time=saved, source=source, seen=self.seen(row))
            if is_new:
                note = getattr(entry.answer_of(annotator), "note", "")
                news.append(answer := dated(ledger, answer._replace(note=note)))
            if is_new is None or answer.kind == "outdated":
                passed_over.append(row)
        return news, passed_over

    def _is_new(self, ledger: Ledger, row: int, label: Label, source: str, known: list[Label]) -> bool | None:
        """Whether the cell was typed since it was last seen. None if it was not seen, and may be older."""
        answers, (cell, written) = answers_on(ledger, row), self.seen(row) or ("", None)
        last = next((answer for answer in reversed(answers) if answer.seen and answer.seen[0] == cell), None)
        if last is not None and last.seen is not None and last.seen[1] == written:
            return False
        if not self._export:
            return True if last is not None or ledger.entry(row).status in ("free", "skipped") else None
        if (last is not None and last.source == source) or self._is_typed_over(row):
            return True
        # An export says which answer each label was. One from an earlier release could have been any.
        exported = [answer for answer in answers if timestamp(answer.time) == self._added("answered", row)]
        labels = [answer.label for answer in exported or answers]
        labels += [answer.seen[1] for answer in answers if answer.seen and not exported]
        names = {label, *(ledger.renamed(written, since) for since in range(len(ledger.renamings)))}
        return True if names.isdisjoint(labels) else None

    def _is_typed_over(self, row: int) -> bool:
        """Whether the export had no label of anyone's for the row."""
        return folded(self._added("source", row)) in ("predicted", "conflict", "unread", "")

    def _added(self, name: str, row: int) -> str:
        cell = self._export[name].iloc[row] if name in self._export else None
        return (
            "" if pd.isna(cell) else timestamp(cell.timestamp()) if isinstance(cell, datetime) else str(cell)
        )

    @cached_property
    def _export(self) -> Mapping[str, pd.Series]:
        """The columns that were added with the label column, if an export added it."""
        encoder = self._encoder
        found: Iterable[Any] = () if encoder.label is None else exports(encoder.pool)
        names: dict[str, Any] = next((added for added in found if added.get("label") == encoder.label), {})
        return {name: encoder.pool[column] for name, column in names.items()}

    @staticmethod
    def _as_class(written: Label, known: list[Label], ledger: Ledger) -> Label:
        """The class that a cell names, whatever type the file has given it and whatever it is called now."""
        if written in known:
            return written
        label = as_class(str(written), known)
        return label if label in known else ledger.renamed(written)
