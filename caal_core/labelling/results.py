"""Labels and predictions beside the original columns."""

import hashlib
import os
import tempfile
import warnings
from collections import Counter
from contextlib import suppress
from itertools import compress, count
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import pandas as pd

from caal_core.find.search import is_class
from caal_core.labelling.sheets import sheet_path, untyped_columns, unused, workbook_cells, write_sheet
from caal_core.learner.active_learner import ActiveLearner
from caal_core.learner.team import UNNAMED, signature
from caal_core.learner.typed import answers_on, timestamp
from caal_core.parts import PACKAGE, Array

SUFFIXES = (".csv", ".xlsx", ".parquet", ".ris")
GIVEN = ["labelled", "audit"]
SIGNATURE = ("annotator", "note", "answered")


class FileChangedWarning(UserWarning):
    """The pool's file is no longer as the learner read it."""


class _Export(NamedTuple):
    """The table, its form for a file, and what each added column is called in them."""

    table: pd.DataFrame
    stored: pd.DataFrame
    names: dict[str, str]


def export(
    learner: ActiveLearner, path: str | os.PathLike[str] | None = None, ranked: bool | None = None
) -> pd.DataFrame:
    """The pool's cells as written, with four more columns or so.

    `label` is the label where there is one and the prediction elsewhere, and `source` says which:
    "labelled", "audit" or "predicted". A "conflict" has no label. `confidence` is the model's probability
    for `prediction`. `annotator` and `note` follow if there are any and, with a log, when it was `answered`.
    Under `find` there is also a `rank`: the rows found, the unread ones from the likeliest, then the rest.

    Parameters
    ----------
    learner : has the labels and the model.
    path : a .csv, .xlsx or .parquet file to write as well or, for references, a .ris file, which gets no
        predictions. The only file that is replaced is an earlier export that holds nothing of its own: no
        note, and no label that the learner lacks.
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
    if learner.file_changed:
        warnings.warn(
            f"{' or '.join(file.name for file in learner.paths)} has changed since it was opened, and this "
            "export has the rows as they were. Open it again to export them as they are.",
            FileChangedWarning,
            skip_file_prefixes=PACKAGE,
        )
    made = _made(learner, ranked)
    if path is not None:
        if reason := _reason_to_spare(learner, path, made):
            raise FileExistsError(f"{path} {reason}, and was left as it is. Name another file.")
        _write(learner, made, path)
        mark = [_file_digest(path), _pattern(made.stored[made.names["prediction"]])]
        with suppress(OSError):  # a log that is read-only can still be exported from
            learner.remember(exports=learner.recall("exports", {}) | {path.name: mark})
    return made.table


def free_path(learner: ActiveLearner, path: str | os.PathLike[str]) -> Path:
    """The first of "name.csv", "name (2).csv" and so on that `export` would write."""
    first, made = sheet_path(path, SUFFIXES), None
    for number in count(1):
        path = first if number == 1 else first.with_stem(f"{first.stem} ({number})")
        if not path.exists() or _is_untouched(learner, path):
            break
        made = made or _made(learner, None)
        if not _reason_to_spare(learner, path, made):
            break
    return Path(path)


def _made(learner: ActiveLearner, ranked: bool | None) -> _Export:
    """In a file, an index that does more than count the rows is data."""
    cells, columns = learner.cells(), _added_columns(learner)
    names = dict(zip(columns, unused([*columns], cells), strict=True))
    prefix = names["label"].removesuffix("label")
    for name, column in _signatures(learner).items():  # a pool's own notes do not rename the label column
        (names[name],), columns[name] = unused([prefix + name], cells), column
    table = stored = cells.assign(**{names[name]: column for name, column in columns.items()})
    is_ranked = learner.find is not None and ranked is not False
    if table.index.names != [None] or not table.index.equals(pd.RangeIndex(len(table))):
        levels = [f"index_{i}" if name is None else str(name) for i, name in enumerate(table.index.names)]
        stored = table.reset_index(names=unused(levels, table))
    elif cells.shape[1] == 0 and is_ranked:
        stored = table.reset_index(names="row")  # a sparse pool has no cells to know its rows by
    order = np.argsort(columns["rank"]) if is_ranked else slice(None)
    return _Export(table.iloc[order], stored.iloc[order], names)


def _write(learner: ActiveLearner, made: _Export, path: Path) -> None:
    if path.suffix.lower() != ".ris":
        write_sheet(made.stored, path, untyped_columns(learner))
        return
    from caal_core.data.tables.ris import write_ris

    table, names = made.stored, made.names
    source = table[names["source"]].fillna("predicted")
    labels = table[names["label"]].astype(object).where(source.isin(GIVEN), None)
    included = [None if y is None or learner.find is None else is_class(y, learner.find) for y in labels]
    added = [column for name, column in names.items() if name not in ("prediction", "confidence")]
    table = table.assign(**{names["label"]: labels, names["source"]: source.replace("predicted", "unread")})
    write_ris(table.drop(columns=[names["prediction"], names["confidence"]]), path, included, added)


def _added_columns(learner: ActiveLearner) -> dict[str, Any]:
    n_classes, n_rows = len(learner.classes_), learner.n_rows
    prediction, confidence = np.full(n_rows, None), np.full(n_rows, np.nan)
    if n_classes:
        predicted, probability = learner.predict_with_confidence()
        prediction = predicted.astype(object)
        if n_classes > 1:  # with one class, a probability of 1 would say nothing
            confidence = probability.round(4)
    label, source = prediction.copy(), np.full(n_rows, "predicted" if n_classes else None, dtype=object)
    for entry in learner.entries:
        if entry.label is not None or entry.status == "conflict":
            label[entry.row], source[entry.row] = entry.label, entry.status
    texts = {"label": label, "source": source, "prediction": prediction}
    columns = {name: pd.Series(values).infer_objects().array for name, values in texts.items()}
    return columns | {"confidence": confidence} | ({} if learner.find is None else {"rank": _ranks(learner)})


def _signatures(learner: ActiveLearner) -> dict[str, Any]:
    """Who answered and their notes, if there are any, and the times by which a log knows its answers."""
    cells = np.full((len(SIGNATURE), learner.n_rows), None)
    for entry in learner.entries:
        if entry.answers:
            annotator, note, time = signature(entry)
            cells[:, entry.row] = (
                annotator or None,
                note or None,
                None if entry.from_column else timestamp(time),
            )
    is_wanted = [cells[0].any(), cells[1].any(), learner.log_path is not None]
    return {
        name: pd.array(column, "str")
        for name, column in compress(zip(SIGNATURE, cells, strict=True), is_wanted)
    }


def _ranks(learner: ActiveLearner) -> Array:
    def group(label: Any) -> int:
        return 1 if label is None else 0 if is_class(label, wanted) else 2

    wanted, entries = learner.find, learner.entries
    found, undecided, rest = ([e.row for e in entries if group(e.label) == g] for g in range(3))
    return np.argsort([*found, *learner.ranking().tolist(), *undecided, *rest]) + 1


def _is_untouched(learner: ActiveLearner, path: Path) -> bool:
    """Whether the file is, byte for byte, the last export that these labels gave under its name."""
    mark = learner.recall("exports", {}).get(path.name)
    return mark is not None and path not in learner.paths and mark[0] == _file_digest(path)


def _reason_to_spare(learner: ActiveLearner, path: Path, made: _Export) -> str | None:
    """What would be lost if the export took the file's place, or None if nothing would."""
    if not path.exists() or _is_untouched(learner, path):
        return None
    if path.suffix.lower() == ".ris":
        return "is not as this learner last exported it"
    try:
        old = _read_back(path)
    except ValueError:
        return "exists and is not an export of this pool"
    if old is None:
        return "has comments or sheets that were added to it"
    with tempfile.TemporaryDirectory() as folder:  # so that both are read in the same way
        _write(learner, made, draft := Path(folder, path.name))
        new = _read_back(draft)
    assert new is not None
    names = made.names
    if old.columns[-1] not in new and old.columns[-1].replace("caal_", "") == "answered":
        old = old.iloc[:, :-1]  # times, which only the log that gave them has a use for
    needed = [name for name in new.columns if name not in map(names.get, SIGNATURE)]
    if list(old.columns[: len(needed)]) != needed or not set(old.columns) <= set(new.columns):
        is_export = set(needed) < set(old.columns)
        return (
            "has columns that were added to it" if is_export else "exists and is not an export of this pool"
        )

    cells, label, source = (
        [name for name in needed if name not in names.values()],
        names["label"],
        names["source"],
    )
    if _lines(old[cells]) - _lines(new[cells]):
        return "holds cells that the pool lacks, such as notes or corrections"
    is_typed = (old[label] != old[names["prediction"]]) & (old[label] != "")
    given, known = old[old[source].isin(GIVEN) | is_typed], new[new[source].isin(GIVEN)]
    if _lines(given[[*cells, label]]) - _lines(known[[*cells, label]]):
        return "holds labels that this learner lacks"
    mark = learner.recall("exports", {}).get(path.name)
    if not _is_as_written(learner, old, new, names) or (
        mark and mark[1] != _pattern(old[names["prediction"]])
    ):
        return "has been edited in the columns that an export adds"
    return None


def _is_as_written(
    learner: ActiveLearner, old: pd.DataFrame, new: pd.DataFrame, names: dict[str, str]
) -> bool:
    """Whether an earlier export's added columns hold only what an export could have put there."""
    answers = [answer for row in learner.ledger.history for answer in answers_on(learner.ledger, row)]
    values = {
        "source": [*GIVEN, "predicted", "conflict"],
        "prediction": [*new[names["label"]], *map(str, learner.known_classes)],
        "annotator": [UNNAMED, *(answer.annotator for answer in answers)],
        "note": [answer.note for answer in answers],
    }
    columns = {name: old[column] for name, column in names.items() if column in old and name != "label"}
    return all(
        (
            column.isin(["", *values[name], *new[names[name]]])
            if name in values
            else column.str.fullmatch(r"[-\d.e:TZ]*")
        ).all()
        for name, column in columns.items()
    )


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
