"""What a log records, and what the record says of one row.

A row is named by its position in the pool. One that the pool lacks has a negative number instead.
"""

import time
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

type Label = str | int | float | bool
type Annotator = str | None  # None is the one person who gives no name
type Status = Literal["free", "labelled", "skipped", "audit", "conflict"]


class Answer(NamedTuple):
    """What one person said of one row.

    Attributes
    ----------
    kind : "labelled", "skipped", "withdrawn", "settled" for the end of a conflict, or "outdated" for a
        sheet's cell that its author had corrected by the time that the sheet was read.
    time : in seconds since 1970. A sheet's answers have the time at which it was saved.
    source : the name of the file that it was typed in, or "" if it was given directly.
    line : if it came from a batch, the row's id there.
    seen : which cell of the pool's label column the row had at the time, and the label in that cell.
    step : the call that recorded it. `Undo` takes back a whole step.
    """

    row: int
    kind: Literal["labelled", "skipped", "withdrawn", "settled", "outdated"]
    label: Any = None
    annotator: Annotator = None
    note: str = ""
    time: float = 0
    source: str = ""
    line: str = ""
    seen: tuple[str, Any] | None = None
    step: int = 0


class Draw(NamedTuple):
    """An audit drew the row, in the way that `audit` describes. None gives the row back."""

    row: int
    audit: dict[str, int] | None
    step: int = 0


class Renaming(NamedTuple):
    """An old and a new name for some classes, in all earlier answers."""

    names: list[tuple[Label, Label]]
    step: int = 0


class Move(NamedTuple):
    """A person confirmed that an absent row is now the row `to`."""

    row: int
    to: int
    step: int = 0


class Undo(NamedTuple):
    """The events of this step no longer count."""

    step: int
    time: float = 0


class Asking(NamedTuple):
    """The learner asked for these rows, the best first, from the pool of this number."""

    rows: list[int]
    time: float
    pool: int
    annotator: Annotator = None
    holder: str | None = None


class Hold(NamedTuple):
    """All the rows that a batch or widget now holds, and when they are released, if by themselves."""

    holder: str
    rows: list[int]
    annotator: Annotator = None
    until: float | None = None
    batch: str = ""  # the mark in a batch's row ids
    time: float = 0


def release(holder: str) -> Hold:
    """The event that ends a hold."""
    return Hold(holder, [], time=time.time())


type Event = Answer | Draw | Renaming | Move | Undo | Asking | Hold


class Entry(NamedTuple):
    """The standing of one row.

    Attributes
    ----------
    label : None unless there is one that nobody disputes.
    answers : those that count: each person's latest, since any settlement.
    audit : how an audit drew the row, if one did.
    """

    row: int
    status: Status
    label: Any = None
    answers: tuple[Answer, ...] = ()
    audit: dict[str, int] | None = None

    @property
    def is_audit(self) -> bool:
        """Whether an audit drew the row, be it answered, pending or skipped."""
        return self.audit is not None

    @property
    def from_column(self) -> bool:
        """Whether the label came with the pool."""
        return self.label is not None and all(answer.label is None for answer in self.answers)

    def answer_of(self, annotator: Annotator) -> Answer | None:
        """This person's answer, if they have one that counts."""
        return next((answer for answer in self.answers if answer.annotator == annotator), None)


def opinions(history: Iterable[Answer | Draw]) -> tuple[dict[Annotator, Answer], dict[Annotator, Answer]]:
    """Each person's own latest answer, and the answers that count once conflicts have been settled."""
    own: dict[Annotator, Answer] = {}
    counted: dict[Annotator, Answer] = {}
    for answer in history:
        if isinstance(answer, Draw) or answer.kind == "outdated":
            continue
        before = counted.pop(answer.annotator, None)
        if answer.kind == "settled":
            counted = {answer.annotator: answer}
        elif answer.kind != "withdrawn":
            own[answer.annotator] = counted[answer.annotator] = answer
        elif before is not None and before.kind == "settled":
            counted = own.copy()
        else:
            own.pop(answer.annotator, None)
    return own, counted


def standing(row: int, history: list[Answer | Draw], given: Label | None) -> Entry:
    """What a row's history makes of it. The label that was `given` with the pool yields to any answer."""
    if len(history) == 1 and type(only := history[0]) is Answer and only.kind == "labelled":
        return Entry(row, "labelled", only.label, (only,))  # nearly every row, and all in a simulation
    audit = None
    for event in history:
        if isinstance(event, Draw):
            audit = event.audit
        elif event.kind in ("labelled", "settled", "withdrawn"):
            given = None
    answers = tuple(opinions(history)[1].values())
    labels = {answer.label for answer in answers} - {None}
    if len(labels) > 1:
        return Entry(row, "conflict", None, answers, audit)
    label = labels.pop() if labels else given
    if label is None and answers:
        return Entry(row, "skipped", None, answers, audit)
    return Entry(row, "audit" if audit else "free" if label is None else "labelled", label, answers, audit)
