"""What the widget puts to the person: a row, the answers to choose from, and how far they have come."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from caal_core.labelling.display import about_references, as_text
from caal_core.labelling.keys import hues
from caal_core.labelling.notices import counted
from caal_core.learner.active_learner import ActiveLearner
from caal_core.store.events import Answer, Entry

AUDIT_ROWS = 50  # drawn by one press of the button


def question(learner: ActiveLearner, shown: Entry | None, keys: Mapping[Any, str]) -> dict[str, Any]:
    """All that the page shows around the row's cells, given the row's standing and the classes' keys."""
    entries, colours = learner.entries, hues(keys)
    counts = Counter(entry.label for entry in entries if entry.label is not None)
    unanswered = Counter(entry.status for entry in entries if entry.label is None)
    has_free_rows = len(entries) < learner.n_rows
    files = learner.paths or [path for path in [learner.log_path] if path]
    asked = {
        "file": ", ".join(file.name for file in files) or "Your rows",
        "path": "\n".join(map(str, files)),
        "progress": _progress(learner, counts.total(), unanswered["skipped"]),
        "classes": [
            {"name": str(c), "key": key, "count": counts[c], "hue": colours[c]} for c, key in keys.items()
        ],
        "audit_rows": AUDIT_ROWS,
        "can": {
            "new": shown is not None,
            "remark": shown is not None,
            "skip": shown is not None and shown.status != "conflict",
            "undo": learner.can_undo,
            "back": has_free_rows if shown is None else bool(shown.answers),
            "audit": has_free_rows and not unanswered["audit"] and len(learner.classes_) > 1,
            "confirm": False,
        },
    }
    if shown is None:
        is_held = has_free_rows or unanswered["audit"]
        title = (
            "The rows that are left are held by a batch or another widget" if is_held else "Every row is done"
        )
        return asked | {"row": None, "title": title, "standing": "", "answer": None, "note": "", "prior": ""}
    own = shown.answer_of(learner.annotator)
    others = [a for a in shown.answers if shown.status == "conflict" or not (a is own or shown.from_column)]
    return asked | {
        "row": shown.row,
        "title": f"Row {shown.row}",
        "standing": _standing(shown, unanswered["audit"]),
        "answer": list(keys).index(shown.label) if shown.label in keys else None,
        "note": own.note if own else "",
        "is_own": own is not None and own.label is not None,
        "prior": "\n".join(map(_said, others)),
    }


def offer(learner: ActiveLearner, row: int | None) -> tuple[int, str] | None:
    """The key of an absent answer that is likely to be this row's, and the question to ask about it."""
    if row is None or not learner.n_absent:
        return None
    absent = learner.absent
    for answer in absent[absent.match.isin([row])].itertuples():
        given = f"labelled “{answer.label}”" if as_text(answer.label) else "answered"
        since = f" It now differs in {answer.differs}." if answer.differs else ""
        return answer.Index, f"Is this the row that {as_text(answer.annotator) or 'was'} {given}?{since}"
    return None


def _progress(learner: ActiveLearner, labelled: int, skipped: int) -> str:
    duplicates = about_references(learner).duplicates
    parts = {
        f"{labelled:,} of {learner.n_rows:,} labelled": True,
        f"{skipped:,} skipped": skipped,
        f"{counted(duplicates, 'duplicate')} merged": duplicates,
        "in memory only": not learner.log_path,
        f"answering as {learner.annotator}": learner.annotator,
    }
    return ", ".join(part for part, holds in parts.items() if holds)


def _standing(entry: Entry, audit_left: int) -> str:
    if entry.label is not None:
        return f"Labelled “{entry.label}”"
    conflict = "In conflict: choose its class"
    return {"audit": f"Audit: {audit_left:,} left", "skipped": "Skipped", "conflict": conflict}.get(
        entry.status, ""
    )


def _said(answer: Answer) -> str:
    label = "skipped" if answer.label is None else f"“{answer.label}”"
    return f"{answer.annotator or 'Unnamed'}: {label}" + f" – {answer.note}" * bool(answer.note)
