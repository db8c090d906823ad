"""Labels and predictions beside the original columns."""

import hashlib
import os
import tempfile
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from caal_core.find.search import is_class
from caal_core.labelling.sheets import sheet_path, untyped_columns, unused, workbook_cells, write_sheet
from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array

ADDED = [
    "label",
    "source",
    "prediction",
    "confidence",
    "rank",
]  # the last only in a ranked export, or under find=
SUFFIXES = (".csv", ".xlsx", ".parquet")
GIVEN = ["labelled", "audit"]


def export(
    learner: ActiveLearner, path: str | os.PathLike[str] | None = None, ranked: bool | None = None
) -> pd.DataFrame:
    """The pool's cells as written, with four more columns.

    `label` is the label where there is one and the prediction elsewhere, and `source` says which:
    "labelled", "audit" or "predicted". `confidence` is the model's probability for `prediction`.
    Under `find` there is also a `rank`: the rows found, the unread ones from the likeliest, then the rest.

    Parameters
    ----------
    learner : has the labels and the model.
    path : a .csv, .xlsx or .parquet file to write as well. The only file that is replaced is an earlier
        export that holds nothing of its own: no note, and no label that the learner lacks.
    ranked : whether to sort the rows by rank. By default they are, if the learner has a class to find.

    Examples
    --------
    >>> learner = ActiveLearner(pd.DataFrame({"size": [1.5, 2.5, 7.5, 9.5]}), "margin")
    >>> learner.teach([0, 3], ["small", "large"])
    >>> export(learner)[["size", "label", "source"]]
       size  label     source
    0   1.5  small   labelled
    1   2.5  small  predicted
    2   7.5  large  predicted
    3   9.5  large   labelled
    """
    if ranked and learner.find is None:
        raise ValueError("Rows are ranked by how likely they are to be of one class: give the learner find=.")
    path = None if path is None else sheet_path(path, SUFFIXES)
    table, stored = _tables(learner, ranked)
    if path is not None:
        if reason := _reason_to_spare(learner, path, stored):
            raise FileExistsError(f"{path} {reason}, and was left as it is. Name another file.")
        write_sheet(stored, path, untyped_columns(learner))
        mark = [_file_digest(path), _pattern(stored.iloc[:, -_n_added(learner) + 2])]
        with suppress(OSError):  # a log that is read-only can still be exported from
            learner.remember(exports=learner.recall("exports", {}) | {path.name: mark})
    return table


def free_path(learner: ActiveLearner, path: str | os.PathLike[str]) -> Path:
    """The first of "name.csv", "name (2).csv" and so on that `export` would write."""
    first, stored = sheet_path(path, SUFFIXES), None
    for number in count(1):
        path = first if number == 1 else first.with_stem(f"{first.stem} ({number})")
        if not path.exists() or _is_untouched(learner, path):
            break
        stored = _tables(learner, None)[1] if stored is None else stored
        if not _reason_to_spare(learner, path, stored):
            break
    return Path(path)


def _tables(learner: ActiveLearner, ranked: bool | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The export, and its form for a file: there an index that does more than count the rows is data."""
    table = learner.cells()
    columns = _added_columns(learner)
    table = stored = table.assign(**dict(zip(unused(ADDED[: len(columns)], table), columns, strict=True)))
    if table.index.names != [None] or not table.index.equals(pd.RangeIndex(len(table))):
        names = [
            f"index_{level}" if name is None else str(name) for level, name in enumerate(table.index.names)
        ]
        stored = table.reset_index(names=unused(names, table))
    elif table.shape[1] == len(columns) and ranked is not False and learner.find is not None:
        stored = table.reset_index(names="row")  # a sparse pool has no cells to know its rows by
    order = slice(None) if learner.find is None or ranked is False else np.argsort(columns[-1])
    return table.iloc[order], stored.iloc[order]


def _added_columns(learner: ActiveLearner) -> list[Any]:
    n_classes, n_rows = len(learner.classes_), learner.n_rows
    prediction, confidence = np.full(n_rows, None), np.full(n_rows, np.nan)
    if n_classes:
        predicted, probability = learner.predict_with_confidence()
        prediction = predicted.astype(object)
        if n_classes > 1:  # with one class, a probability of 1 would say nothing
            confidence = probability.round(4)
    label, source = prediction.copy(), np.full(n_rows, "predicted" if n_classes else None, dtype=object)
    for entry in learner.entries:
        if entry.label is not None:
            label[entry.row], source[entry.row] = entry.label, entry.status
    columns = [
        *(pd.Series(values).infer_objects().array for values in (label, source, prediction)),
        confidence,
    ]
    return columns if learner.find is None else [*columns, _ranks(learner)]


def _ranks(learner: ActiveLearner) -> Array:
    def group(label: Any) -> int:
        return 1 if label is None else 0 if is_class(label, wanted) else 2

    wanted, entries = learner.find, learner.entries
    found, undecided, rest = ([e.row for e in entries if group(e.label) == g] for g in range(3))
    return np.argsort([*found, *learner.query(learner.n_rows).tolist(), *undecided, *rest]) + 1


def _n_added(learner: ActiveLearner) -> int:
    return len(ADDED) - (learner.find is None)


def _is_untouched(learner: ActiveLearner, path: Path) -> bool:
    """Whether the file is, byte for byte, the last export that these labels gave under its name."""
    mark = learner.recall("exports", {}).get(path.name)
    return mark is not None and path != learner.path and mark[0] == _file_digest(path)


def _reason_to_spare(learner: ActiveLearner, path: Path, table: pd.DataFrame) -> str | None:
    """What would be lost if the table took the file's place, or None if nothing would."""
    if not path.exists() or _is_untouched(learner, path):
        return None
    try:
        old = _read_back(path)
    except ValueError:
        return "exists and is not an export of this pool"
    if old is None:
        return "has comments or sheets that were added to it"
    with tempfile.TemporaryDirectory() as folder:  # so that both are read in the same way
        write_sheet(table, draft := Path(folder, path.name), untyped_columns(learner))
        new = _read_back(draft)
    assert new is not None
    if list(old.columns) != list(new.columns):
        is_export = set(new.columns) < set(old.columns)
        return (
            "has columns that were added to it" if is_export else "exists and is not an export of this pool"
        )

    n_cells = new.shape[1] - _n_added(learner)
    if _lines(old.iloc[:, :n_cells]) - _lines(new.iloc[:, :n_cells]):
        return "holds cells that the pool lacks, such as notes or corrections"
    label, source, prediction, *numbers = (old.iloc[:, i] for i in range(n_cells, old.shape[1]))
    given = source.isin(GIVEN) | (label != prediction)  # the last were typed in
    known = new.iloc[:, n_cells + 1].isin(GIVEN)
    if _lines(old[given].iloc[:, : n_cells + 1]) - _lines(new[known].iloc[:, : n_cells + 1]):
        return "holds labels that this learner lacks"
    mark = learner.recall("exports", {}).get(path.name)
    is_as_written = (
        source.isin([*GIVEN, "predicted", ""]).all()
        and prediction.isin(
            [*new.iloc[:, n_cells], *new.iloc[:, n_cells + 2], *map(str, learner.known_classes), ""]
        ).all()
        and all(column.str.fullmatch(r"[-\d.e]*").all() for column in numbers)
        and (mark is None or mark[1] == _pattern(prediction))
    )
    return None if is_as_written else "has been edited in the columns that an export adds"


def _read_back(path: Path) -> pd.DataFrame | None:
    """A file's cells as text, or None for a workbook with more in it than one sheet of cells."""
    if path.suffix.lower() == ".parquet":
        return pd.read_parquet(path).map(lambda cell: "" if pd.isna(cell) is True else str(cell))
    if path.suffix.lower() == ".csv":
        lines = pd.read_csv(path, header=None, dtype=str, na_filter=False)
    else:
        sheet, *others = workbook_cells(path)
        with ZipFile(path) as archive:
            if others or any("comment" in name.lower() or "drawing" in name for name in archive.namelist()):
                return None
        lines = pd.DataFrame(sheet or [[""]])
    return lines.iloc[1:].set_axis(lines.iloc[0], axis=1)


def _lines(table: pd.DataFrame) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(column.tolist() for _, column in table.items()), strict=True))


def _pattern(predictions: pd.Series) -> str:
    """A digest of which rows share a prediction, however a file spells it."""
    return hashlib.sha256(pd.factorize(predictions, use_na_sentinel=False)[0].astype("<i8")).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
