"""Labels and predictions beside the original columns."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from caal_core.labelling.pool import table_at
from caal_core.labelling.sheets import sheet_path, unescaped, unused, write_sheet
from caal_core.learner import ActiveLearner

ADDED = ["label", "source", "prediction", "confidence"]


def export(learner: ActiveLearner, path: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """The pool with four more columns, also written to a .csv, .xlsx or .parquet file if one is named.

    `label` is the label where there is one and the prediction elsewhere, and `source` says which:
    "labelled", "audit" or "predicted". `confidence` is the model's probability for `prediction`.
    The only file that it replaces is an earlier export whose labels the learner has been told.
    """
    table = table_at(learner, slice(None))
    names = unused(ADDED, table)
    if path is not None:
        path = sheet_path(path, (".csv", ".xlsx", ".parquet"))
        header = [*map(str, _with_index(table.iloc[:0], table.index).columns), *names]
        if path.exists():
            _check_replaceable(learner, path, header)
    added = dict(zip(names, _added_columns(learner), strict=True))
    if path is not None:
        write_sheet(_with_index(table, table.index).assign(**added), path)
    return table.assign(**added)


def _added_columns(learner: ActiveLearner) -> list[object]:
    classes, n_rows = learner.classes_, len(learner.ledger.available)
    prediction, confidence = np.full(n_rows, None), np.full(n_rows, np.nan)
    if len(classes):
        prediction = learner.predict().astype(object)
    if len(classes) > 1:  # with one class, a probability of 1 would say nothing
        columns = pd.Index(classes, dtype=object).get_indexer(prediction)
        confidence = learner.predict_proba()[np.arange(n_rows), columns].astype(float).round(4)
    label, source = prediction.copy(), np.full(n_rows, "predicted" if len(classes) else None, dtype=object)
    for entry in learner.ledger.entries.values():
        if entry.label is not None:
            label[entry.row], source[entry.row] = entry.label, entry.status
    return [*(pd.Series(values).infer_objects().array for values in (label, source, prediction)), confidence]


def _with_index(table: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """An index that does more than count the rows is data, and goes into the file."""
    if index.names == [None] and index.equals(pd.RangeIndex(len(index))):
        return table
    names = [f"index_{level}" if name is None else str(name) for level, name in enumerate(index.names)]
    return table.reset_index(names=unused(names, table))


def _check_replaceable(learner: ActiveLearner, path: Path, header: list[str]) -> None:
    """Refuse any file but an export of these rows that holds no label of its own."""
    learner.ledger.refresh()
    try:
        names, added = _read_export(path, len(header))
    except (ValueError, BadZipFile):
        names, added = [], pd.DataFrame()
    if names != header or len(added) != len(learner.ledger.available):
        raise FileExistsError(f"{path} exists and is not an export of this pool. Name another file.")
    label, source, prediction, _ = added.to_numpy().T
    given = (source == "labelled") | (source == "audit") | (label != prediction)  # the last were typed in
    if not learner.ledger.entries.keys() >= set(np.flatnonzero(given).tolist()):
        raise FileExistsError(f"{path} holds labels that this learner lacks. Name another file.")


def _read_export(path: Path, n_columns: int) -> tuple[list[str], pd.DataFrame]:
    """A file's column names, and as text the columns that an export would have added."""
    if path.suffix.lower() == ".parquet":
        table = pd.read_parquet(path)
        return list(table.columns), table.iloc[:, -len(ADDED) :].astype("string").fillna("")
    read = partial(pd.read_excel, engine="openpyxl") if path.suffix.lower() == ".xlsx" else pd.read_csv
    names = read(path, header=None, nrows=1, dtype=str, na_filter=False).to_numpy().ravel()
    added = read(path, usecols=range(n_columns - len(ADDED), n_columns), dtype=str, na_filter=False)
    return [unescaped(name) for name in names], added
