"""Writing tables that a spreadsheet will open, with text kept as text, and reading such files back."""

import math
import os
from collections.abc import Collection, Hashable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from caal_core.data.files import replacing
from caal_core.data.formulas import escaped
from caal_core.learner.active_learner import ActiveLearner

PLAIN_NUMBER = r"(?:-?[1-9]\d{0,14}|0|-?(?:0|[1-9]\d*)\.\d*[1-9])?"  # as a sheet would write it, or a gap
XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS, XLSX_DIGITS = 1_048_575, 16_384, 32_767, 15
FIRST_DATE = date(1900, 3, 1)  # spreadsheets have no earlier dates, or disagree on them
TIME_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
STREAMED_CELLS = 2_000_000  # a larger workbook is written row by row, not held in memory


def sheet_path(path: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
    """The full path of a file to write, checked."""
    path = Path(path).expanduser().resolve()
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"The name {path.name!r} must end in one of {', '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent}.")
    return path


def unused(names: list[str], table: pd.DataFrame) -> list[str]:
    """Names for columns added to a table, prefixed if it has one of them already."""
    taken = {str(name).strip().casefold() for name in table.columns}
    while not taken.isdisjoint(names):
        names = [f"caal_{name}" for name in names]
    return names


def write_sheet(
    table: pd.DataFrame,
    path: Path,
    untyped: Collection[Hashable] = (),
    choices: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write a whole .xlsx, .parquet or .csv file or, on failure, leave what was there.

    Of the `untyped` columns, a workbook gets as numbers those in which every number reads the same. The
    cells of a column in `choices` get a drop-down list there, and still take any other text.
    """
    table, suffix = table.rename(columns=str), path.suffix.lower()
    with replacing(path) as draft:
        if suffix == ".xlsx":
            _write_xlsx(
                table.assign(**{str(n): _numbers_if_alike(table[str(n)]) for n in untyped}),
                draft,
                choices or {},
            )
        elif suffix == ".parquet":
            mixed = [name for name in table if _is_mixed(table[name])]
            table.astype(dict.fromkeys(mixed, "string")).to_parquet(draft, index=False)
        else:  # Excel reads UTF-8 only after a byte-order mark
            safe = table.apply(_escaped_column).rename(columns=escaped)
            safe.to_csv(draft, index=False, encoding="utf-8-sig", errors="replace", lineterminator="\r\n")


def untyped_columns(learner: ActiveLearner) -> list[Hashable]:
    """The columns that the learner reads as numbers, though their cells may be text."""
    pool = learner.encoder.pool
    return [] if learner.encoder.cells is pool else list(pool.select_dtypes("number").columns)


def workbook_cells(path: Path) -> list[list[list[str]]]:
    """The cells of each sheet as text, line by line."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            ]
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}.") from None
    return [
        [[f"{c:.15g}" if type(c) is float else str(c) for c in line] for line in sheet] for sheet in sheets
    ]


def _is_mixed(column: pd.Series) -> bool:
    """Whether the cells are of several types, and not all vectors."""
    is_mixed = pd.api.types.infer_dtype(column).startswith("mixed")
    return is_mixed and not all(isinstance(cell, list | np.ndarray) for cell in column.dropna())


def _escaped_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufmM":
        return column
    return pd.Series(
        [escaped(c) if isinstance(c, str) else _listed(c) for c in column.tolist()],
        index=column.index,
        dtype=object,
    )


def _listed(cell: Any) -> Any:
    return (
        cell.tolist() if isinstance(cell, np.ndarray) else cell
    )  # an array's own text leaves out its middle


def _numbers_if_alike(column: pd.Series) -> pd.Series:
    if not isinstance(column.dtype, pd.StringDtype) or not column.str.fullmatch(PLAIN_NUMBER).all():
        return column
    if column.str.replace(r"^[-0.]+|\.", "", regex=True).str.len().max() > XLSX_DIGITS:
        return column
    return column.mask(column == "").astype(float)


def _write_xlsx(table: pd.DataFrame, path: Path, choices: Mapping[str, Sequence[str]]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if len(table) > XLSX_ROWS or table.shape[1] > XLSX_COLUMNS:
        raise ValueError(f"A sheet holds {XLSX_ROWS:,} rows of {XLSX_COLUMNS:,} columns: write a .csv file.")
    book = Workbook(path, {"constant_memory": table.size > STREAMED_CELLS, "use_zip64": True})
    sheet, as_text = (
        book.add_worksheet("rows"),
        book.add_format({"num_format": "@"}),
    )  # also when it is edited
    time_formats = {kind: book.add_format({"num_format": form}) for kind, form in TIME_FORMATS.items()}
    sheet.freeze_panes(1, 0)

    def write_text(row: int, column: int, text: str) -> None:
        if len(text) > XLSX_CHARACTERS:
            name = table.columns[column]
            raise ValueError(f"Column {name!r} has text too long for a sheet's cell: write a .csv file.")
        text = text if text.isascii() else text.encode(errors="replace").decode()
        if text.startswith("<r>") and text.endswith("</r>"):  # the library would take it for its own markup
            sheet.write_rich_string(row, column, text[0], text[1], text[2:], as_text)
        else:
            sheet.write_string(row, column, text, as_text) if text else sheet.write_blank(
                row, column, None, as_text
            )

    for column, name in enumerate(table.columns):
        write_text(0, column, name)
    for row, cells in enumerate(zip(*(cells.tolist() for _, cells in table.items()), strict=True), 1):
        for column, cell in enumerate(cells):
            if type(cell) is str:
                write_text(row, column, cell)
            elif isinstance(cell, bool | np.bool_):
                sheet.write_boolean(row, column, bool(cell))
            elif _is_number(cell):
                sheet.write_number(row, column, cell)
            elif pd.isna(cell) is True:
                continue
            elif kind := _time_kind(cell):
                sheet.write_datetime(row, column, cell, time_formats[kind])
            else:
                write_text(row, column, str(_listed(cell)))
    _add_drop_downs(book, sheet, table, choices)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _add_drop_downs(book: Any, sheet: Any, table: pd.DataFrame, choices: Mapping[str, Sequence[str]]) -> None:
    """Each list lies on a hidden sheet: one within the rule is short, and cannot hold a comma."""
    for name, texts in choices.items():
        if texts:
            hidden, column = book.add_worksheet(f"{name} choices"[-31:]), table.columns.get_loc(name)
            hidden.hide()
            for row, text in enumerate(texts):
                hidden.write_string(row, 0, text)
            rule = {
                "validate": "list",
                "source": f"='{hidden.name}'!$A$1:$A${len(texts)}",
                "show_error": False,
            }
            sheet.data_validation(1, column, len(table), column, rule)


def _is_number(cell: Any) -> bool:
    """Whether a sheet can hold the cell as a number: it has only 15 digits for whole ones."""
    if isinstance(cell, float | np.floating):
        return math.isfinite(cell)
    return isinstance(cell, int | np.integer) and abs(int(cell)) < 10**XLSX_DIGITS


def _time_kind(cell: Any) -> type | None:
    """The kind of time that a sheet can hold the cell as, if any: it has no time zones."""
    kind = next((kind for kind in TIME_FORMATS if isinstance(cell, kind)), None)
    if getattr(cell, "tzinfo", None) or (
        kind in (date, datetime) and cell.toordinal() < FIRST_DATE.toordinal()
    ):
        return None
    if kind is timedelta and cell < timedelta(0):
        return None
    return date if kind is datetime and cell.time() == time() else kind
