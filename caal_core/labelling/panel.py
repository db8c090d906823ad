"""What the widget's tabs list: past answers, rows found by a search, doubted labels, the audit, columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from caal_core.labelling.audit import audit_report, pending_audit
from caal_core.labelling.display import MAX_FIELDS, as_text
from caal_core.labelling.search import search, snippets
from caal_core.learner.active_learner import ActiveLearner

DOUBTS = 10  # labels listed
FIRST_VIEW = {"tab": "progress", "limit": 50, "only": "", "words": "", "request": 0}


class Panel:
    """The open tab's contents. Searches and doubts are slow, so they are worked out only when asked for."""

    def __init__(self, learner: ActiveLearner) -> None:
        self._learner = learner
        self.view: dict[str, Any] = FIRST_VIEW  # the tab, the length of its list, its filter and its search
        self._words, self._matches = "", np.empty(0, np.intp)
        self._doubts = pd.DataFrame(columns=["label", "suggestion"])

    def open(self, view: dict[str, Any]) -> None:
        """Turn to the tab, filter or search that the page asks for."""
        self.view = view
        if view["tab"] == "search" and view["words"] != self._words:
            self._words, self._matches = view["words"], search(self._learner, view["words"])
        if view["tab"] == "doubts" and len(self._learner.classes_) > 1:
            trusted = self._learner.rows_with_ids(self._learner.recall("trusted", [])).values()
            self._doubts = self._learner.doubts(DOUBTS + len(trusted)).drop(list(trusted), errors="ignore")

    def trust(self, row: int) -> None:
        """Doubt the row's label no more, even after a restart: it has had a second look."""
        learner = self._learner
        learner.remember(trusted=sorted({*learner.recall("trusted", []), *learner.row_ids([row])}))
        self._doubts = self._doubts.drop(row, errors="ignore")

    def contents(self, hues: Mapping[Any, int]) -> dict[str, Any]:
        """A note, and a table or a list of rows, as the page takes them."""
        match self.view["tab"]:
            case "answers":
                return self._answers(hues)
            case "search":
                return self._search(hues)
            case "doubts":
                return self._doubted(hues)
            case "audit":
                return _audit(self._learner)
            case "columns":
                return _columns(self._learner)
        return {}

    def _answers(self, hues: Mapping[Any, int]) -> dict[str, Any]:
        only = self.view["only"]
        rows = [
            entry.row
            for entry in reversed(self._learner.entries)
            if (entry.label is not None or entry.status == "skipped")
            and only in ("", "skipped" if entry.label is None else f"class {entry.label}")
        ]
        note = "Latest first. Click one to change it." if rows else "None yet."
        return {"note": note} | self._listed(rows, hues)

    def _search(self, hues: Mapping[Any, int]) -> dict[str, Any]:
        words, n = self._words, len(self._matches)
        if not words.strip():
            return {"note": "Find a row that you know of, and label it. It helps most with a rare class."}
        note = f"{n:,} row{'s' * (n > 1)} found." if n else "No row holds all of these words."
        return {"note": note} | self._listed(self._matches, hues, words)

    def _doubted(self, hues: Mapping[Any, int]) -> dict[str, Any]:
        doubts = self._doubts
        suggested = {
            row: suggestion
            for row, label, suggestion in zip(
                doubts.index.tolist(), doubts.label, doubts.suggestion, strict=True
            )
            if self._learner.entry(row).label == label
        }
        if not suggested:
            return {"note": "The model doubts none of your labels."}
        listing = self._listed(list(suggested)[:DOUBTS], hues)
        for item in listing["rows"]:
            item["remark"] = f"model: {suggested[item['row']]}"
        return {
            "note": "Trained without these labels, the model disagrees. Hard rows land here too."
        } | listing

    def _listed(self, rows: Any, hues: Mapping[Any, int], words: str = "") -> dict[str, Any]:
        shown = [int(row) for row in rows[: self.view["limit"]]]
        items = []
        for row, text in zip(shown, snippets(self._learner, shown, words), strict=True):
            entry = self._learner.entry(row)
            unlabelled = "skipped" if entry.status == "skipped" else None
            answer = unlabelled if entry.label is None else str(entry.label)
            remark = "audit" if entry.status == "audit" else "from the file" if entry.from_column else ""
            items.append(
                {"row": row, "text": text, "answer": answer, "hue": hues.get(entry.label), "remark": remark}
            )
        return {"rows": items, "more": len(rows) - len(shown)}


def _audit(learner: ActiveLearner) -> dict[str, Any]:
    if left := len(pending_audit(learner)):
        return {"note": f"The results appear once the audit is answered: {left:,} to go."}
    if not any(entry.status == "audit" for entry in learner.entries):
        return {
            "note": "You are asked about the hard rows, so the score on them says little. An audit measures "
            "the model on random rows that it never trains on. It needs labels of two classes."
        }
    report = audit_report(learner)

    def cell(line: str) -> list[str]:
        form = "{:,.0f}" if line.startswith("count of") else "{:.0%}"
        estimate, low, high = ("?" if np.isnan(x) else form.format(x) for x in report.loc[line].iloc[:3])
        return [estimate, f"{low}–{high}"]

    names = [line.removeprefix("recall of ") for line in report.index if line.startswith("recall of ")]
    body = [
        [[name], *(cell(f"{kind} of {name}") for kind in ("recall", "precision", "count"))] for name in names
    ]
    accuracy, interval = cell("accuracy")
    return {
        "headline": f"Accuracy {accuracy} ({interval})",
        "note": f"Ranges are 95% intervals. {report.attrs['describes']}",
        "table": {"head": ["Class", "Recall", "Precision", "In the pool"], "body": body},
    }


def _columns(learner: ActiveLearner) -> dict[str, Any]:
    columns = learner.columns
    body = [[[as_text(c.Index)], [c.treatment, c.note]] for c in columns.iloc[:MAX_FIELDS].itertuples()]
    rest = f" These are the first {len(body)} of {len(columns):,}." * (len(columns) > len(body))
    return {
        "note": f"To leave a column out, add it to the setting “ignore”.{rest}",
        "table": {"head": ["Column", "Read as"], "body": body},
    }
