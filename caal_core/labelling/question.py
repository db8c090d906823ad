"""What the widget puts to the person: a row, the answers to choose from, and how far they have come."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from caal_core.labelling.keys import hues
from caal_core.learner.active_learner import ActiveLearner
from caal_core.store.ledger import Entry

AUDIT_ROWS = 50  # drawn by one press of the button


def question(learner: ActiveLearner, shown: Entry | None, keys: Mapping[Any, str]) -> dict[str, Any]:
    """All that the page shows around the row's cells, given the row's standing and the classes' keys."""
    entries, file, colours = learner.entries, learner.path or learner.log_path, hues(keys)
    counts = Counter(entry.label for entry in entries if entry.label is not None)
    unanswered = Counter(entry.status for entry in entries if entry.label is None)
    label = None if shown is None else shown.label
    progress = [f"{counts.total():,} of {learner.n_rows:,} labelled"]
    progress += [f"{unanswered['skipped']:,} skipped"] if unanswered["skipped"] else []
    progress += [] if learner.log_path else ["in memory only"]
    has_free_rows = len(entries) < learner.n_rows
    return {
        "file": file.name if file else "Your rows",
        "path": str(file or ""),
        "progress": ", ".join(progress),
        "row": None if shown is None else shown.row,
        "title": f"Row {shown.row}" if shown else "No row" if has_free_rows else "Every row is done",
        "standing": _standing(shown, unanswered["audit"]) if shown else "",
        "classes": [
            {"name": str(c), "key": key, "count": counts[c], "hue": colours[c]} for c, key in keys.items()
        ],
        "answer": list(keys).index(label) if label in keys else None,
        "audit_rows": AUDIT_ROWS,
        "can": {
            "new": shown is not None,
            "skip": shown is not None,
            "undo": learner.can_undo,
            "back": shown is not None and (label is not None or shown.status == "skipped"),
            "audit": has_free_rows and not unanswered["audit"] and len(learner.classes_) > 1,
        },
    }


def _standing(entry: Entry, audit_left: int) -> str:
    if entry.label is not None:
        return f"Labelled “{entry.label}”"
    return {"audit": f"Audit: {audit_left:,} left", "skipped": "Skipped"}.get(entry.status, "")
