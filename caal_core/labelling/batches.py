"""Batches of rows to label in a spreadsheet."""

import csv
import io
import os
import re
import secrets
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from caal_core.data.checks import as_labels
from caal_core.data.formulas import unescaped
from caal_core.data.names import listed
from caal_core.data.tables.reading import text_encoding
from caal_core.labelling.sheets import sheet_path, untyped_columns, unused, workbook_cells, write_sheet
from caal_core.learner.active_learner import ActiveLearner
from caal_core.learner.classes import as_class
from caal_core.learner.typed import Line, answers_on, dated, readings, saved_at
from caal_core.parts import PACKAGE
from caal_core.store.events import Answer, Hold, release
from caal_core.store.row_ids import batch_of


class Columns(NamedTuple):
    """The columns that a batch adds, or one line's cells in them."""

    row_id: str
    label: str
    note: str
    annotator: str


def write_batch(
    learner: ActiveLearner,
    path: str | os.PathLike[str],
    n: int = 50,
    *,
    overlap: float = 0,
    annotator: str | None = None,
    classes: Iterable[Any] = (),
) -> pd.DataFrame:
    """Write the next rows that no one else holds, with empty columns to fill in, and return the table.

    The batch holds its rows until it is read or withdrawn. Audit rows that await an answer come first. The
    only file that it replaces is an earlier batch whose labels have all been read.

    Parameters
    ----------
    learner : chooses the rows.
    path : a .xlsx or .csv file.
    n : how many rows.
    overlap : the share of them that one other person has answered or holds, for a second opinion.
    annotator : whom the batch is for. The name is written on each line.
    classes : more classes for a workbook's drop-down list, beside those that the learner knows.

    Examples
    --------
    >>> import tempfile
    >>> learner = ActiveLearner(pd.DataFrame({"size": [1.5, 2.5, 7.5, 9.5]}), "margin")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_batch(learner, f"{folder}/batch.xlsx", 3).columns.tolist()
    ['row_id', 'label', 'note', 'annotator', 'size']
    """
    path = sheet_path(path, (".xlsx", ".csv"))
    if path.exists():
        _check_finished(learner, path)
    hold = Hold(str(path), [], learner.person(annotator), batch=secrets.token_hex(4))
    earlier = learner.ledger.askings.hold_of(hold.holder)
    if earlier is not None and not path.exists():  # that file was sent away, and its rows are still out
        learner.ledger.record([earlier._replace(holder=f"{path} ({earlier.batch})"), release(hold.holder)])
        earlier = None
    rows = learner.reserve(hold, n, overlap).tolist()
    try:
        if not rows:
            raise ValueError("The batch would be empty: all rows are answered or held, or n is 0.")
        table, columns = _shown(learner, rows).copy(), _columns(learner)
        cells = (learner.row_ids(rows, hold.batch), "", "", hold.annotator or "")
        for place, (name, column) in enumerate(zip(columns, cells, strict=True)):
            table.insert(place, name, column)
        offered = [*learner.known_classes, *learner.class_keys, *as_labels(classes)]
        choices = {columns.label: sorted({*map(str, offered)})}
        write_sheet(table, path, [name for name in untyped_columns(learner) if name in table], choices)
    except BaseException:
        learner.ledger.record([earlier or release(hold.holder)])
        raise
    return table


def withdraw_batch(learner: ActiveLearner, path: str | os.PathLike[str]) -> None:
    """Let others have the rows of a batch that will not come back. If it does, it can still be read.

    Parameters
    ----------
    learner : the learner that wrote it, or another on the same log.
    path : the file, or its `holder` as `learner.holds` has it.
    """
    holders = set(learner.holds.holder)
    if (
        holder := next(
            (name for name in (str(path), str(Path(path).expanduser().resolve())) if name in holders), None
        )
    ) is None:
        raise ValueError(f"{path} holds no rows. The holders are: {listed(sorted(holders)) or 'none'}.")
    learner.release(holder)


def read_batch(
    learner: ActiveLearner,
    path: str | os.PathLike[str],
    encoding: str | None = None,
    *,
    annotator: str | None = None,
) -> pd.DataFrame:
    """Teach the labels filled in, all or none, as one step for `undo`, and release the batch's rows.

    Blank lines are left for later, and a note without a label is a skip. Only what has changed since the
    batch was last read is a new answer, and it dates from when the file was saved. The pool may have changed
    since the batch was written: a warning counts the labels whose rows it lacks.

    Parameters
    ----------
    learner : takes the labels.
    path : a file that `write_batch` wrote, however sorted and saved since.
    encoding : that of a CSV file, if the error asks for it.
    annotator : who filled it in. By default it is the name in its own column, or else the learner's.

    Returns
    -------
    The number of `rows` of each class, and whether the class is `new`, which shows up a misspelling.

    Examples
    --------
    >>> import tempfile
    >>> learner = ActiveLearner(pd.DataFrame({"size": [1.5, 2.5, 7.5, 9.5]}), "margin")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     batch = write_batch(learner, path := f"{folder}/batch.csv", 3)
    ...     batch.assign(label=["yes", "Yes", ""]).to_csv(path, index=False)
    ...     read_batch(learner, path).rows.to_dict()
    {'yes': 2}
    """
    path = Path(path).expanduser()
    lines, n_unknown = _lines(learner, path, encoding, annotator)
    if not lines:
        raise ValueError(f"{path} has nothing in its {_columns(learner).label!r} column. Was it saved?")
    ledger, known, saved = learner.ledger, learner.known_classes, saved_at(path)
    answers = [dated(ledger, _as_answer(line, path, saved)) for line in lines if _is_new(learner, line)]
    corrected = [a.row for a in answers if _own_label(learner, a.row, a.annotator) not in (None, a.label)]
    outdated = {answer.row for answer in answers if answer.kind == "outdated"}
    marks = {batch_of(line.row_id) for line in lines}
    learner.record(
        answers, [release(h.holder) for h in ledger.askings.holds() if h.batch and h.batch in marks]
    )

    disputed = [answer.row for answer in answers if ledger.entry(answer.row).status == "conflict"]
    for n, message in [
        (n_unknown, "are for rows that the pool lacks. They were not taught: read it again if those return"),
        (sum(a.row < 0 for a in answers), "are for rows that the pool lacks: learner.absent lists them"),
        (
            len(set(corrected) - outdated),
            "replace the same person's earlier answers. learner.undo() takes the batch back",
        ),
        (
            len(outdated.intersection(corrected)),
            "were changed by the same person since it was saved, and those changes stand",
        ),
        (len(disputed), "differ from another person's: learner.conflicts lists them"),
    ]:
        if n:
            warnings.warn(f"{n} of the labels in {path} {message}.", skip_file_prefixes=PACKAGE)
    labels = [line.label for line in lines if line.label is not None and line.row >= 0]
    counts = pd.Series(labels, name="class").value_counts().to_frame("rows")
    return counts.assign(new=[label not in known for label in counts.index])


def _as_answer(line: Line, path: Path, saved: float) -> Answer:
    kind: Any = "skipped" if line.label is None else "labelled"
    return Answer(line.row, kind, line.label, line.annotator, line.note, saved, path.name, line.row_id)


def _own_label(learner: ActiveLearner, row: int, annotator: str | None) -> Any:
    return getattr(learner.ledger.entry(row).answer_of(annotator), "label", None)


def _is_new(learner: ActiveLearner, line: Line) -> bool:
    """Whether the line says something that it did not say when it was last read."""
    if line.label is None and _own_label(learner, line.row, line.annotator) is not None:
        return False  # a note alone takes no label away
    if read := [answer for answer in readings(learner.ledger, line) if answer.annotator == line.annotator]:
        return (read[-1].label, read[-1].note) != (line.label, line.note)
    # An earlier release did not record which of its batches it had read.
    was_given = any(
        a.label == line.label and a.annotator is None for a in answers_on(learner.ledger, line.row)
    )
    return batch_of(line.row_id) is not None or not was_given


def _check_finished(learner: ActiveLearner, path: Path) -> None:
    try:
        lines, n_unknown = _lines(learner, path)
    except ValueError as error:
        raise FileExistsError(f"{path} exists and was left as it is. {error}") from None
    unread = [line for line in lines if _is_new(learner, line)]
    if n := n_unknown + sum(
        bool(line.note) or learner.ledger.entry(line.row).label != line.label for line in unread
    ):
        raise FileExistsError(
            f"{path} holds {n} labels that the learner lacks: read it, or name another file."
        )


def _shown(learner: ActiveLearner, rows: list[int]) -> pd.DataFrame:
    """The rows' cells, less those that hold an answer or a prediction."""
    answers = [name for name, role in learner.encoder.roles.items() if role in ("label", "answer")]
    return learner.cells(rows).drop(columns=answers)


def _columns(learner: ActiveLearner) -> Columns:
    label = learner.encoder.label
    table = learner.cells([0]).drop(columns=[] if label is None else [label])
    return Columns(
        *unused(["row_id", "label"], table), *unused(["note"], table), *unused(["annotator"], table)
    )


def _lines(
    learner: ActiveLearner, path: Path, encoding: str | None = None, annotator: str | None = None
) -> tuple[list[Line], int]:
    """The lines that were filled in, and the number of others whose rows neither the pool nor a log has."""
    guessed = False
    if encoding is None and path.suffix.lower() != ".xlsx":
        encoding = text_encoding(path.read_bytes())
        guessed = not encoding.lower().startswith("utf")
    filled = _filled_lines(path, encoding, _columns(learner))
    rows = learner.keys_of_ids([cells.row_id for _, cells in filled])
    people = {name: learner.person(name) for name in {annotator, *(cells.annotator for _, cells in filled)}}
    only_name = next(iter(named)) if len(named := set(people.values()) - {None}) == 1 else None
    former = learner.former_names
    known = list(dict.fromkeys([*learner.known_classes, *learner.class_keys, *former]))
    lines: dict[tuple[int, str | None], Line] = {}
    for number, cells in filled:
        if cells.row_id not in rows:
            raise ValueError(
                f"Line {number} of {path} has the id {cells.row_id!r}, which is no row of this pool: "
                "the id was edited, or the batch is from another pool."
            )
        label = as_class(cells.label, known) if cells.label.strip() else None
        if label is not None and label not in known:
            if guessed and not cells.label.isascii():
                raise ValueError(
                    f"{path} does not say how it is encoded, so line {number} may not really say "
                    f'{cells.label!r}. Save it as "CSV UTF-8", or pass encoding=, such as "cp1252".'
                )
            known.append(label)
        if (row := rows[cells.row_id]) is None:
            continue
        name = people[annotator] or people[cells.annotator] or only_name
        line = Line(cells.row_id, row, former.get(label, label), cells.note.strip(), name)
        if name is None:  # whoever it was last read for
            read = readings(learner.ledger, line)
            line = line._replace(annotator=read[-1].annotator if read else learner.annotator)
        if (first := lines.setdefault((row, line.annotator), line)).label != line.label:
            raise ValueError(f"{path} gives {cells.row_id} two labels, {first.label!r} and {line.label!r}.")
    if filled and not lines:
        advice = ", or from this one opened with references=False" * learner.metadata.references
        raise ValueError(
            f"None of the labelled rows of {path} is here: the batch is from another pool{advice}."
        )
    return [*lines.values()], list(rows.values()).count(None)


def _filled_lines(path: Path, encoding: str | None, columns: Columns) -> list[tuple[int, Columns]]:
    """The number and cells of each line with a label or a note. A sort may have moved even the header."""
    filled, found = [], False
    for grid in _grids(path, encoding):
        names = ([_as_name(cell) for cell in line] for line in grid)
        header = next((line for line in names if columns.row_id in line and columns.label in line), None)
        if header is None:
            continue
        found, places = True, [header.index(name) if name in header else None for name in columns]
        for number, line in enumerate(grid, 1):
            cells = Columns(*(line[i] if i is not None and i < len(line) else "" for i in places))
            if (cells.label.strip() or cells.note.strip()) and _as_name(cells.row_id) != columns.row_id:
                filled.append((number, cells._replace(row_id=cells.row_id.strip())))
    if not found:
        raise ValueError(
            f"{path} is not a batch: it lacks the columns {columns.row_id!r} and {columns.label!r}."
        )
    return filled


def _as_name(cell: str) -> str:
    return cell.removeprefix("ï»¿").strip().casefold()  # LibreOffice can take a byte-order mark for text


def _grids(path: Path, encoding: str | None) -> list[list[list[str]]]:
    """The cells of each sheet as text, since NA or 007 may be a class."""
    if path.suffix.lower() == ".xlsx":
        return workbook_cells(path)
    text = path.read_text(encoding).removeprefix("\ufeff")
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    after_id = re.search(r'row_id"?([,;\t])', text) or re.search(r'([,;\t])"?(?:caal_)*row_id', text)
    lines = csv.reader(io.StringIO(text), delimiter=after_id[1] if after_id else ",")
    return [[[unescaped(cell) for cell in line] for line in lines]]
