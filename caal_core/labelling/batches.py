"""Batches of rows to label in a spreadsheet."""

import csv
import io
import os
import re
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from caal_core.data.checks import as_count
from caal_core.data.tables.reading import text_encoding
from caal_core.labelling.audit import pending_audit
from caal_core.labelling.classes import as_class
from caal_core.labelling.sheets import (
    sheet_path,
    unescaped,
    untyped_columns,
    unused,
    workbook_cells,
    write_sheet,
)
from caal_core.learner.active_learner import ActiveLearner


def write_batch(learner: ActiveLearner, path: str | os.PathLike[str], n: int = 50) -> pd.DataFrame:
    """Write the next rows to label, with an empty label column, and return the table.

    Audit rows that await an answer come first. The only file that it replaces is an earlier batch whose
    labels have all been read.

    Parameters
    ----------
    learner : chooses the rows.
    path : a .xlsx or .csv file.
    n : how many rows.

    Examples
    --------
    >>> import tempfile
    >>> learner = ActiveLearner(pd.DataFrame({"size": [1.5, 2.5, 7.5, 9.5]}), "margin")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_batch(learner, f"{folder}/batch.xlsx", 3).columns.tolist()
    ['row_id', 'label', 'size']
    """
    path, n = sheet_path(path, (".xlsx", ".csv")), as_count(n, "The batch size")
    if path.exists():
        _check_finished(learner, path)
    rows = pending_audit(learner).tolist()[:n]
    rows += learner.query(n - len(rows)).tolist()
    if not rows:
        raise ValueError("The batch would be empty: no rows are left to label, or n is 0.")
    table = _shown(learner, rows).copy()
    id_column, label_column = _column_names(learner)
    table.insert(0, id_column, learner.row_ids(rows))
    table.insert(1, label_column, "")
    write_sheet(table, path, [name for name in untyped_columns(learner) if name != learner.encoder.label])
    return table


def read_batch(
    learner: ActiveLearner, path: str | os.PathLike[str], encoding: str | None = None
) -> pd.DataFrame:
    """Teach the labels filled in, all or none, as one step for `undo`. Blank cells are left for later.

    The pool may have changed since the batch was written. Labels whose rows it lacks are counted in a
    warning, and stay in the file.

    Parameters
    ----------
    learner : takes the labels.
    path : a file that `write_batch` wrote, however sorted and saved since.
    encoding : that of a CSV file, if the error asks for it.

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
    answers, n_absent = _answers(learner, Path(path).expanduser(), encoding)
    if not answers:
        raise ValueError(f"{path} has nothing in its {_column_names(learner)[1]!r} column. Was it saved?")
    known = learner.known_classes
    news = _unread(learner, answers)
    learner.teach(list(news), list(news.values()))
    if n_absent:
        warnings.warn(
            f"{n_absent} of the labels in {path} are for rows that the pool lacks, or that were edited. "
            "They were not taught: read the batch again if those rows return.",
            stacklevel=2,
        )
    counts = pd.Series(list(answers.values()), name="class").value_counts().to_frame("rows")
    return counts.assign(new=[label not in known for label in counts.index])


def _check_finished(learner: ActiveLearner, path: Path) -> None:
    try:
        answers, n_absent = _answers(learner, path)
    except ValueError as error:
        raise FileExistsError(f"{path} exists and was left as it is. {error}") from None
    if n_unread := len(_unread(learner, answers)) + n_absent:
        raise FileExistsError(
            f"{path} holds {n_unread} labels that the learner lacks: read it, or name another file."
        )


def _unread(learner: ActiveLearner, answers: dict[int, Any]) -> dict[int, Any]:
    told = {entry.row: entry.label for entry in learner.entries}
    return {row: label for row, label in answers.items() if told.get(row) != label}


def _shown(learner: ActiveLearner, rows: list[int]) -> pd.DataFrame:
    label = learner.encoder.label
    return learner.cells(rows).drop(columns=[] if label is None else [label])


def _column_names(learner: ActiveLearner) -> list[str]:
    return unused(["row_id", "label"], _shown(learner, [0]))


def _answers(learner: ActiveLearner, path: Path, encoding: str | None = None) -> tuple[dict[int, Any], int]:
    """The label of each row that has one in the file, and the number of labels whose rows are absent."""
    guessed = False
    if encoding is None and path.suffix.lower() != ".xlsx":
        encoding = text_encoding(path.read_bytes())
        guessed = not encoding.lower().startswith("utf")
    lines = _filled_lines(path, encoding, *_column_names(learner))
    rows = learner.rows_with_ids([row_id for _, row_id, _ in lines])
    former = learner.former_names
    known = list(dict.fromkeys([*learner.known_classes, *learner.class_keys, *former]))
    answers: dict[int, Any] = {}
    for number, row_id, text in lines:
        if row_id not in rows:
            raise ValueError(
                f"Line {number} of {path} has the id {row_id!r}, which is no row of this pool: "
                "the id was edited, or the batch is from another pool."
            )
        label = as_class(text, known)
        if label not in known:
            if guessed and not text.isascii():
                raise ValueError(
                    f"{path} does not say how it is encoded, so line {number} may not really say {text!r}. "
                    'Save it as "CSV UTF-8", or pass encoding=, such as "cp1252".'
                )
            known.append(label)
        label = former.get(label, label)
        if (row := rows[row_id]) is not None and answers.setdefault(row, label) != label:
            raise ValueError(f"{path} gives {row_id} two labels, {answers[row]!r} and {label!r}.")
    if lines and not answers:
        raise ValueError(f"None of the labelled rows of {path} is here: the batch is from another pool.")
    return answers, list(rows.values()).count(None)


def _filled_lines(
    path: Path, encoding: str | None, id_column: str, label_column: str
) -> list[tuple[int, str, str]]:
    """The number, id and label of each line with a label. A sort may have moved even the header."""
    filled, found = [], False
    for grid in _grids(path, encoding):
        names = ([_as_name(cell) for cell in line] for line in grid)
        header = next((line for line in names if id_column in line and label_column in line), None)
        if header is None:
            continue
        found, columns = True, (header.index(id_column), header.index(label_column))
        for number, line in enumerate(grid, 1):
            row_id, text = (line[i] if i < len(line) else "" for i in columns)
            if text.strip() and _as_name(row_id) != id_column:
                filled.append((number, row_id.strip(), text))
    if not found:
        raise ValueError(f"{path} is not a batch: it lacks the columns {id_column!r} and {label_column!r}.")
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
