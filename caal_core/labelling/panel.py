"""What the widget's tabs list: past answers, a search's rows, doubts, the audit, and what is to settle."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from caal_core.labelling.agreement import agreement
from caal_core.labelling.answering import Answering
from caal_core.labelling.audit import audit_report, pending_audit
from caal_core.labelling.display import MAX_FIELDS, as_text
from caal_core.labelling.notices import counted
from caal_core.labelling.prisma import prisma
from caal_core.labelling.search import search, snippets
from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array
from caal_core.store.events import Entry

DOUBTS = 10  # labels listed
FIRST_VIEW = {"tab": "progress", "limit": 50, "only": "", "words": "", "request": 0}


class Panel:
    """The open tab's contents. Searches and doubts are slow, so they are worked out only when asked for."""

    def __init__(self, learner: ActiveLearner, answering: Answering) -> None:
        self._learner, self._seen = learner, answering.seen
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
            case "progress" if self._learner.find is not None:
                body = [
                    [[name[0].upper() + name[1:]], [f"{n:,}"]] for name, n in prisma(self._learner).items()
                ]
                return {"table": {"body": body}}
            case "conflicts":
                return self._conflicts(hues)
            case "absent":
                return self._absent(hues)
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
            for entry in map(self._seen, reversed(self._learner.entries))
            if (entry.label is not None or entry.status == "skipped")
            and only in ("", "skipped" if entry.label is None else f"class {entry.label}")
        ]
        note = "Latest first. Click one to change it." if rows else "None yet."
        return {"note": note} | self._listed(rows, hues)

    def _search(self, hues: Mapping[Any, int]) -> dict[str, Any]:
        words, n = self._words, len(self._matches)
        if not words.strip():
            return {"note": "Find a row that you know of, and label it. It helps most with a rare class."}
        note = f"{counted(n, 'row')} found." if n else "No row holds all of these words."
        return {"note": note} | self._listed(self._matches, hues, words)

    def _doubted(self, hues: Mapping[Any, int]) -> dict[str, Any]:
        doubts = self._doubts
        suggested = {
            row: suggestion
            for row, label, suggestion in zip(
                doubts.index.tolist(), doubts.label, doubts.suggestion, strict=True
            )
            if self._seen(self._learner.entry(row)).label == label
        }
        if not suggested:
            return {"note": "The model doubts none of your labels."}
        listing = self._listed(list(suggested)[:DOUBTS], hues)
        for item in listing["rows"]:
            item["remark"] = f"model: {suggested[item['row']]}"
        return {"note": "Each of these rows is far more typical of another class."} | listing

    def _conflicts(self, hues: Mapping[Any, int]) -> dict[str, Any]:
        rows, alpha = self._learner.conflicts.index.tolist(), agreement(self._learner).alpha
        note = "People differ on these rows, so the model does not learn from them. Click one to settle it."
        headline = "" if np.isnan(alpha) else f"Agreement: Krippendorff’s α = {alpha:.2f}"
        return {"headline": headline, "note": note if len(rows) else "None is left."} | self._listed(
            rows, hues
        )

    def _absent(self, hues: Mapping[Any, int]) -> dict[str, Any]:
        absent = self._learner.absent.sort_values("match", key=pd.Series.isna, kind="stable")
        shown = absent.iloc[: self.view["limit"]]
        matches = [int(row) for row in shown.match.dropna()]
        texts = dict(zip(matches, snippets(self._learner, matches), strict=True))
        items = []
        for answer in shown.itertuples():
            row = None if pd.isna(answer.match) else int(answer.match)
            name = as_text(answer.label) or answer.status
            items.append(
                {
                    "row": row,
                    "title": "No likely row" if row is None else f"Row {row}?",
                    "text": f"It was row {as_text(answer.was)}." if row is None else texts[row],
                    "answers": [[name, hues.get(answer.label)]],
                    "remark": ": ".join(filter(None, map(as_text, [answer.annotator, answer.note]))),
                }
            )
        note = "These answers stay in the log, and the model does not learn from them."
        note += " Click a likely row to confirm it." * bool(matches)
        return {"note": note if items else "None is left.", "rows": items, "more": len(absent) - len(shown)}

    def _listed(
        self, rows: Sequence[int] | Array, hues: Mapping[Any, int], words: str = ""
    ) -> dict[str, Any]:
        shown = [int(row) for row in rows[: self.view["limit"]]]
        items = [
            {"row": row, "title": f"Row {row}", "text": text}
            | _told(self._seen(self._learner.entry(row)), hues)
            for row, text in zip(shown, snippets(self._learner, shown, words), strict=True)
        ]
        return {"rows": items, "more": len(rows) - len(shown)}


def _told(entry: Entry, hues: Mapping[Any, int]) -> dict[str, Any]:
    """A row's answers, each as a name and a colour, and a remark on where they came from."""
    if entry.status == "conflict":
        given = [answer for answer in entry.answers if answer.label is not None]
        answers = [[f"{a.annotator or 'unnamed'}: {a.label}", hues.get(a.label)] for a in given]
        return {"answers": answers, "remark": ""}
    name = str(entry.label) if entry.label is not None else "skipped" * (entry.status == "skipped")
    remarks = ["audit" * (entry.status == "audit"), "from the file" * entry.from_column]
    remarks += [": ".join(filter(None, [answer.annotator, answer.note])) for answer in entry.answers]
    return {
        "answers": [[name, hues.get(entry.label)]] * bool(name),
        "remark": "; ".join(filter(None, remarks)),
    }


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
        "note": f"The setting “ignore” leaves a column out, and “keep” brings one in.{rest}",
        "table": {"head": ["Column", "Read as"], "body": body},
    }
