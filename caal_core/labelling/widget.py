"""The labelling widget: it takes the page's messages, and says what to show. The page is in page/."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from caal_core.data.checks import as_labels
from caal_core.labelling.audit import PoolChangedWarning, draw_audit, pending_audit
from caal_core.labelling.display import fields, rendering
from caal_core.labelling.export_button import ExportButton
from caal_core.labelling.kernel_lock import between_cells
from caal_core.labelling.keys import current_keys, hues
from caal_core.labelling.overview import Overview
from caal_core.labelling.panel import Panel
from caal_core.labelling.question import AUDIT_ROWS, question
from caal_core.learner.active_learner import ActiveLearner
from caal_core.learner.classes import as_class
from caal_core.learner.labelled_pool import LeakWarning
from caal_core.store.ledger import Entry

PAGE = Path(__file__).with_name("page")
WARM_UP_ROWS = 10


class Labeller(anywidget.AnyWidget):
    """Shows the row that the learner wants next, and takes its class by click or key.

    Its tabs list past answers to correct, search the pool, list the labels that the model doubts, and
    audit the model. With `find=`, it plots the rows found and tells when to stop.

    Parameters
    ----------
    learner : ActiveLearner
        Give it a `log`, or the labels last only as long as the kernel.
    classes : iterable
        Classes to offer before any row has them.
    render : callable, optional
        Takes a row's position and returns what to show: text, an image, a figure or HTML.
    export_to : path, optional
        The .csv, .xlsx or .parquet file that the Export button writes. By default it is named after the
        pool's file, or else the log, and lies beside it: my.csv.labelled.csv.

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
    points: traitlets.List[list[float]] = traitlets.List().tag(sync=True)

    def __init__(
        self,
        learner: ActiveLearner,
        classes: Iterable[Any] = (),
        render: Callable[[int], Any] | None = None,
        *,
        export_to: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(learner, ActiveLearner):
            raise TypeError(f"Labeller takes an ActiveLearner, not {type(learner).__name__}.")
        super().__init__()
        self.learner = learner
        self.row: int | None = None
        self._render = render
        self._offered = as_labels(classes if isinstance(classes, str) else list(classes))
        self._keys: dict[Any, str] = {}  # of the classes on show
        self._shown: Entry | None = None  # the row's standing when it was shown
        self._chosen = False  # whether the person, and not the learner, chose the row on show
        self._turn = 0
        self._errors: list[str] = []
        self._between_cells = between_cells()
        self._export = ExportButton(learner, export_to)
        self._overview, self._panel = Overview(learner), Panel(learner)
        self.points = self._overview.points
        warm_up(learner)
        self.on_msg(self._receive)
        self.refresh()

    def __repr__(self) -> str:
        return f"Labeller({self.learner!r})"

    def refresh(self) -> None:
        """Catch up with what the learner was told elsewhere."""
        self._errors = []
        self._show(None, "")

    def _receive(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        with self._between_cells, warnings.catch_warnings():
            for shown_on_the_page in (LeakWarning, PoolChangedWarning):
                warnings.simplefilter("ignore", shown_on_the_page)
            action, value = message["action"], message.get("value")
            if action == "view":
                self._show_panel(value)
            elif message["turn"] == self._turn:  # or it answers a row that is no longer on show
                self._errors = []
                row, done = self.row, ""
                with self._reporting("Not exported" if action == "export" else "Not stored"):
                    row, done = self._act(action, value)
                self._show(row, done)

    def _act(self, action: str, value: Any) -> tuple[int | None, str]:
        """Act, and return the row to show (None for the learner's choice) and what was done."""
        match action, self._shown:
            case "label", Entry() as shown:
                return None, self._label(shown, list(self._keys)[value])
            case "new", Entry() as shown:
                return None, self._label(shown, as_class(value, self._keys))
            case "skip", Entry(row=row, label=None):
                self.learner.skip([row])
                return None, f"Skipped row {row}."
            case "skip", Entry(row=row):
                self.learner.forget([row])
                return row, f"Removed the label of row {row}."
            case "undo", _:
                rows = self.learner.undo().tolist()
                if len(rows) == 1:
                    return rows[0], f"Took back row {rows[0]}."
                return None, f"Took back {len(rows):,} rows."
            case "open", _:
                self._chosen = True
                return value, ""
            case "audit", _:
                return None, f"Set aside {len(draw_audit(self.learner, AUDIT_ROWS))} random rows."
            case "export", _:
                self._export.press()
                return self.row, ""
        return None, ""  # back to the learner's choice

    def _label(self, shown: Entry, label: Any) -> str:
        row, now = shown.row, self.learner.entry(shown.row)
        if now != shown and now.label not in (None, label):
            raise ValueError(f"row {row} has since been labelled {now.label!r}. Answer again to change it.")
        if now.label != label:
            self.learner.teach([row], [label])
        if shown.label is None:
            return f"Labelled row {row} “{label}”."
        with suppress(OSError):  # the label itself is stored
            self._panel.trust(row)
        return f"Kept row {row} as “{label}”." if now.label == label else f"Changed row {row} to “{label}”."

    def _show(self, row: int | None, done: str) -> None:
        """Start a turn on the row, or on the one that the learner wants next."""
        self._turn += 1
        if row is None:
            self._chosen = False
            with self._reporting("Could not choose the next row"):
                row = next(iter(pending_audit(self.learner).tolist() or self.learner.query(1).tolist()), None)
        asked = self.question  # it stays if the next cannot be made, and then answers still go to its row
        with self._reporting("Could not show the next row", fatal=not asked):
            asked = self._ask(row)
        self.question = asked | {"turn": self._turn, "done": done, "error": "\n".join(self._errors)}
        try:
            self.overview = self._overview(self.row, hues(self._keys))
        except Exception as error:
            self.overview = {"hint": f"Could not update the chart: {_cause(error)}", "stop": False}
        self._show_panel()

    def _ask(self, row: int | None) -> dict[str, Any]:
        keys = current_keys(self.learner, self._offered, before=self._keys)
        shown, content = (None, None) if row is None else (self.learner.entry(row), self._content(row))
        asked = question(self.learner, shown, keys)
        asked.update(content=content, exported=self._export.status())
        asked["can"]["back"] |= self._chosen
        self.row, self._shown, self._keys = row, shown, keys
        return asked

    def _content(self, row: int) -> dict[str, Any]:
        if self._render is not None:
            with self._reporting("Could not render the row"):
                return rendering(self._render(row))
        return fields(self.learner, row)

    def _show_panel(self, view: dict[str, Any] | None = None) -> None:
        try:
            if view is not None:
                self._panel.open(view)
            contents = self._panel.contents(hues(self._keys))
        except Exception as error:
            contents = {"note": f"Could not fill this tab: {_cause(error)}"}
        self.panel = contents | {"view": self._panel.view, "row": self.row}

    @contextmanager
    def _reporting(self, what: str, fatal: bool = False) -> Iterator[None]:
        """Put an error on the page: one raised in a widget's callback would reach nobody."""
        try:
            yield
        except Exception as error:
            if fatal:
                raise
            self._errors.append(f"{what}: {_cause(error)}")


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
