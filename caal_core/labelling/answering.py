"""A person's answers in the widget: what they may see of a row's standing, and how each is stored."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from caal_core.data.names import folded
from caal_core.learner.active_learner import ActiveLearner
from caal_core.store.events import Entry

ALIKE = 0.8  # difflib's ratio, from which a name may be a misspelling of another


class Answering:
    """Stores the answers of a learner's annotator. Each method returns a sentence that says what it did.

    Parameters
    ----------
    learner : takes the answers.
    blind : whether this person gives second opinions, and so must not see the first.
    """

    def __init__(self, learner: ActiveLearner, blind: bool) -> None:
        self._learner, self._blind = learner, blind

    def seen(self, entry: Entry) -> Entry:
        """The row's standing as this person may see it."""
        is_others = entry.answers and entry.answer_of(self._learner.annotator) is None
        if self._blind and is_others and entry.status != "conflict" and not entry.from_column:
            return entry._replace(status="free", label=None, answers=())
        return entry

    def label(self, shown: Entry, label: Any, note: str) -> str:
        """Label the row, which stood as `shown` when the person read it, or settle its conflict."""
        learner, row = self._learner, shown.row
        now = learner.entry(row)
        if shown.status == "conflict":
            if now != shown:
                raise ValueError(f"the answers on row {row} have changed. Answer again to settle it.")
            learner.settle([row], [label], notes=note)
            return f"Settled row {row} as “{label}”."
        own = now.answer_of(learner.annotator)
        if own and own != shown.answer_of(learner.annotator) and own.label not in (None, label):
            raise ValueError(f"row {row} has since been labelled {own.label!r}. Answer again to change it.")
        if own is None or (own.label, own.note) != (label, note):
            learner.teach([row], [label], notes=note)
        if learner.entry(row).status == "conflict":
            return f"Row {row} is now under Conflicts."
        if shown.label is None:
            return f"Labelled row {row} “{label}”."
        return f"Kept row {row} as “{label}”." if shown.label == label else f"Changed row {row} to “{label}”."

    def skip(self, shown: Entry, note: str) -> str:
        """Pass over a row that has no label."""
        self._learner.skip([shown.row], notes=note)
        return f"Skipped row {shown.row}."


def resembled(label: Any, classes: Collection[Any]) -> str | None:
    """The class that a new one's name begins, is part of, or nearly spells, if there is one.

    >>> [resembled(name, ["pin_blocked", "refund"]) for name in ("pin_bl", "refnud", "fees")]
    ['pin_blocked', 'refund', None]
    """
    if label in classes or not isinstance(label, str):
        return None
    typed, names = folded(label), {folded(name): name for name in classes if isinstance(name, str)}
    close = [name for name in names if name.startswith(typed)] or [name for name in names if typed in name]
    return next(map(names.get, close or get_close_matches(typed, names, 1, ALIKE)), None)
