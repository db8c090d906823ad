"""The labelling widget: it takes the page's messages, and says what to show. The page is in page/."""

import os
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import anywidget
import traitlets

from caal_core.data.checks import as_labels
from caal_core.labelling.answering import Answering, resembled
from caal_core.labelling.audit import draw_audit
from caal_core.labelling.display import fields, rendering
from caal_core.labelling.export_button import ExportButton
from caal_core.labelling.kernel_lock import between_cells
from caal_core.labelling.keys import current_keys, hues
from caal_core.labelling.notices import Notices
from caal_core.labelling.overview import Overview
from caal_core.labelling.panel import Panel
from caal_core.labelling.question import AUDIT_ROWS, offer, question
from caal_core.learner.active_learner import ActiveLearner
from caal_core.learner.classes import as_class
from caal_core.store.events import Entry

PAGE = Path(__file__).with_name("page")
WARM_UP_ROWS = 10
IDLE_SECONDS = 600  # without a message from the page, after which the row on show may go to someone else


class Outcome(NamedTuple):
    """What came of a message from the page."""

    row: int | None  # to show next, or None for the learner's choice
    done: str = ""  # a sentence that says what was done
    answered: int | None = None  # the row whose answer and note were stored
    unsure: dict[str, str] | None = None  # a class that was `typed`, and the one that may have been `meant`


class Labeller(anywidget.AnyWidget):
    """Shows the row that the learner wants next, and takes its class by click or key.

    Its tabs list past answers to correct, search the pool, list the labels that the model doubts, audit the
    model, and settle conflicts and absent answers. With `find=`, it plots the rows found and tells when to
    stop. Widgets on one log show different rows.

    Parameters
    ----------
    learner : ActiveLearner
        Give it a `log`, or the labels last only as long as the kernel.
    classes : iterable
        Classes to offer before any row has them.
    render : callable, optional
        Takes a row's position and returns what to show: text, an image, a figure or HTML.
    export_to : path, optional
        The .csv, .xlsx, .parquet or .ris file that the Export button writes. By default it is named after
        the pool's file, or else the log, and lies beside it: my.csv.labelled.csv, or .ris for references.
    recall : float
        With `find=`, the share of the class that must have been found before the widget says to stop.
    highlight : list of str, optional
        Words to mark in each row, in any case, wherever a word begins with them. The log remembers them.
    overlap : float
        The share of rows that are second opinions on other people's. Their answers are then hidden.

    Attributes
    ----------
    row : int or None
        The position of the row on show.

    Examples
    --------
    >>> learner = ActiveLearner([[0.0], [1.0], [2.0], [3.0]], "margin")
    >>> widget = Labeller(learner, classes=["low", "high"])  # as a cell's last line, it appears
    >>> widget.row in range(4)
    True
    """

    _esm = "\n".join(script.read_text(encoding="utf-8") for script in sorted(PAGE.glob("*.js")))
    _css = (PAGE / "widget.css").read_text(encoding="utf-8")
    question = traitlets.Dict().tag(sync=True)  # the row and the choices, sent first
    overview = traitlets.Dict().tag(sync=True)  # these two follow while the person reads
    panel = traitlets.Dict().tag(sync=True)
    highlight: traitlets.List[str] = traitlets.List().tag(sync=True)
    points: traitlets.List[list[float]] = traitlets.List().tag(sync=True)

    def __init__(
        self,
        learner: ActiveLearner,
        classes: Iterable[Any] = (),
        render: Callable[[int], Any] | None = None,
        *,
        export_to: str | os.PathLike[str] | None = None,
        recall: float = 0.95,
        highlight: Iterable[str] | None = None,
        overlap: float = 0.0,
    ) -> None:
        if not isinstance(learner, ActiveLearner):
            raise TypeError(f"Labeller takes an ActiveLearner, not {type(learner).__name__}.")
        if not 0 <= overlap <= 1:
            raise ValueError(f"overlap is a share of the rows, such as 0.1, not {overlap!r}.")
        if overlap and learner.annotator is None:
            raise ValueError("A second opinion needs a name: give the learner annotator=.")
        super().__init__()
        self.learner = learner
        self.row: int | None = None
        self._render = render
        self._offered = as_labels(classes if isinstance(classes, str) else list(classes))
        self._keys: dict[Any, str] = {}  # of the classes on show
        self._shown: Entry | None = None  # the row's standing when it was shown
        self._chosen = False  # whether the person, and not the learner, chose the row on show
        self._absent: int | None = None  # the key of the absent answer that may be this row's
        self._turn = 0
        self._errors: list[str] = []
        self._holder, self._overlap = f"widget {uuid.uuid4().hex}", overlap
        self._between_cells = between_cells()
        self._export = ExportButton(learner, export_to)
        self._notices, self._answering = Notices(learner), Answering(learner, blind=overlap > 0)
        with self._notices.collecting():
            self._overview, self._panel = Overview(learner, recall), Panel(learner, self._answering)
        self.points = self._overview.points
        self._mark(learner.recall("highlight", []) if highlight is None else highlight)
        self._release = weakref.finalize(self, _release, learner, self._holder)  # at the kernel's end too
        self.on_msg(self._receive)
        self.refresh()
        warm_up(learner)  # after the first query, whose work on the pool it shares

    def __repr__(self) -> str:
        return f"Labeller({self.learner!r})"

    def refresh(self) -> None:
        """Catch up with what the learner was told elsewhere."""
        self._errors = []
        self._show(Outcome(None))

    def close(self) -> None:
        """Remove the widget, and let others have its row."""
        if release := getattr(self, "_release", None):  # a widget whose arguments were refused has none
            release()
        super().close()

    def _receive(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        action, value = message["action"], message.get("value")
        with self._between_cells:
            if action == "leave":  # the page no longer shows the widget
                _release(self.learner, self._holder)
            elif action == "highlight":
                self._mark(str(value).split(","))
            elif action == "view":
                with suppress(OSError):
                    self.learner.renew(self._holder, IDLE_SECONDS)
                self._show_panel(value)
            elif message["turn"] == self._turn:  # or it answers a row that is no longer on show
                self._errors = []
                outcome = Outcome(self.row)
                with self._reporting("Not exported" if action == "export" else "Not stored"):
                    outcome = self._act(action, value, message.get("note", "").strip())
                self._show(outcome)

    def _act(self, action: str, value: Any, note: str) -> Outcome:
        learner = self.learner
        match action, self._shown:
            case "label", Entry() as shown:
                return self._label(shown, list(self._keys)[value], note)
            case "new" | "create", Entry() as shown:
                label = as_class(value, self._keys)
                if action == "new" and (meant := resembled(label, self._keys)):
                    return Outcome(shown.row, unsure={"typed": value, "meant": meant})
                return self._label(shown, label, note)
            case "skip", Entry(label=None) as shown:
                return Outcome(None, self._answering.skip(shown, note), shown.row)
            case "skip", Entry(row=row):
                learner.forget([row])
                return Outcome(row, f"Removed your label of row {row}.")
            case "confirm", Entry(row=row) if self._absent is not None:
                learner.confirm(self._absent, row)
                return Outcome(_first(learner.absent.match.dropna()), f"Gave row {row} its answer back.")
            case "undo", _:
                rows = learner.undo().tolist()
                if len(rows) == 1:
                    self._chosen = True
                    return Outcome(rows[0], f"Took back row {rows[0]}.")
                return Outcome(None, f"Took back {len(rows):,} rows.")
            case "open", _:
                self._chosen = True
                return Outcome(value)
            case "audit", _:
                return Outcome(None, f"Set aside {len(draw_audit(learner, AUDIT_ROWS))} random rows.")
            case "export", _:
                self._export.press()
                return Outcome(self.row)
        return Outcome(None)

    def _label(self, shown: Entry, label: Any, note: str) -> Outcome:
        done = self._answering.label(shown, label, note)
        if shown.label is not None or shown.status == "conflict":
            with suppress(OSError):  # the label itself is stored
                self._panel.trust(shown.row)
        next_conflict = _first(self.learner.conflicts.index) if shown.status == "conflict" else None
        return Outcome(next_conflict, done, shown.row)

    def _mark(self, words: Iterable[str]) -> None:
        words = [words] if isinstance(words, str) else words
        self.highlight = [word for each in words if (word := str(each).strip())]
        if self.highlight != self.learner.recall("highlight", []):
            with suppress(OSError):  # a read-only log can be looked through
                self.learner.remember(highlight=self.highlight)

    def _show(self, outcome: Outcome) -> None:
        """Start a turn on the outcome's row, or on the one that the learner wants next."""
        self._turn += 1
        if (row := outcome.row) is None:
            self._chosen = False
            with self._reporting("Could not choose the next row"):
                row = _first(self.learner.hold(1, self._holder, self._overlap, seconds=IDLE_SECONDS))
        asked = self.question  # it stays if the next cannot be made, and then answers still go to its row
        with self._reporting("Could not show the next row", fatal=not asked):
            asked = self._ask(row)
        errors = "\n".join(self._errors)
        self.question = asked | outcome._asdict() | {"row": self.row, "turn": self._turn, "error": errors}
        self._show_overview()
        self._show_panel()

    def _ask(self, row: int | None) -> dict[str, Any]:
        learner, shown, content, absent = self.learner, None, None, None
        keys = current_keys(learner, self._offered, before=self._keys)
        if row is not None:
            shown, content = self._answering.seen(learner.entry(row)), self._content(row)
        asked = question(learner, shown, keys)
        asked.update(content=content, exported=self._export.status())
        asked["can"]["back"] |= self._chosen
        if self._chosen and (offered := offer(learner, row)):
            absent, asked["prior"] = offered
            asked["can"]["confirm"] = True
        self.row, self._shown, self._keys, self._absent = row, shown, keys, absent
        return asked

    def _content(self, row: int) -> dict[str, Any]:
        if self._render is not None:
            with self._reporting("Could not render the row"):
                return rendering(self._render(row))
        return fields(self.learner, row)

    def _show_overview(self) -> None:
        learner = self.learner
        try:
            with self._notices.collecting():
                overview = self._overview(self.row, hues(self._keys))
            overview["notices"] = [notice._asdict() for notice in self._notices.current()]
            overview["waiting"] = {"conflicts": len(learner.conflicts), "absent": learner.n_absent}
        except Exception as error:
            overview = {"hint": f"Could not update the chart: {_cause(error)}", "stop": False}
        self.overview = overview

    def _show_panel(self, view: dict[str, Any] | None = None) -> None:
        try:
            with self._notices.collecting():
                if view is not None:
                    self._panel.open(view)
                contents = self._panel.contents(hues(self._keys))
        except Exception as error:
            contents = {"note": f"Could not fill this tab: {_cause(error)}"}
        self.panel = contents | {"view": self._panel.view, "row": self.row}

    @contextmanager
    def _reporting(self, what: str, fatal: bool = False) -> Iterator[None]:
        """Put errors and warnings on the page: in a widget's callback they would reach nobody."""
        try:
            with self._notices.collecting():
                yield
        except Exception as error:
            if fatal:
                raise
            self._errors.append(f"{what}: {_cause(error)}")


def _first(rows: Iterable[int]) -> int | None:
    return next(map(int, rows), None)


def _release(learner: ActiveLearner, holder: str) -> None:
    with suppress(OSError):  # the hold will lapse by itself
        learner.release(holder)


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, OSError | ValueError) else repr(error)


def warm_up(learner: ActiveLearner) -> None:
    """Load compiled code and embed texts now, and not between two rows, by fitting a throwaway learner."""
    if len(learner.classes_) > 1:  # the first query will do as much
        return
    # A classifier may object to so few rows. A real fault will show again on the real labels.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        trial, rows = learner.blank(), learner.sample[:WARM_UP_ROWS]
        trial.teach(rows, [(learner.find or 0, -1)[i % 2] for i in range(len(rows))])
        trial.query(1)
        trial.predict(at=rows)
