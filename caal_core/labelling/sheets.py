"""Writing tables that a spreadsheet will open, with text kept as text."""

from __future__ import annotations

import math
import os
import re
import uuid
from collections.abc import Collection
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?![+-]\d+(?:\.\d+)?\Z)[=+\-@])")  # but not a signed number
XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS = 1_048_575, 16_384, 32_767


def sheet_path(path: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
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


def write_sheet(table: pd.DataFrame, path: Path) -> None:
    """Write the whole file or, on failure, leave what was there."""
    table, suffix = table.rename(columns=str), path.suffix.lower()
    draft = path.with_name(f".{uuid.uuid4().hex}{suffix}")
    try:
        if suffix == ".xlsx":
            _write_xlsx(table, draft)
        elif suffix == ".parquet":
            mixed = [name for name in table if pd.api.types.infer_dtype(table[name]).startswith("mixed")]
            table.astype(dict.fromkeys(mixed, "string")).to_parquet(draft, index=False)
        else:  # Excel reads UTF-8 only after a byte-order mark
            safe = table.apply(_escaped_column).rename(columns=escaped)
            safe.to_csv(draft, index=False, encoding="utf-8-sig", lineterminator="\r\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def escaped(cell: Any) -> Any:
    """CSV cannot mark a cell as text, so what would be run as a formula gets an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def _escaped_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufmM":
        return column
    return pd.Series([escaped(cell) for cell in column.tolist()], index=column.index, dtype=object)


def _write_xlsx(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > XLSX_ROWS or table.shape[1] > XLSX_COLUMNS:
        raise ValueError(f"A sheet holds {XLSX_ROWS:,} rows of {XLSX_COLUMNS:,} columns: write a .csv file.")
    for name, column in table.items():
        if column.dtype.kind == "O" and any(len(str(cell)) > XLSX_CHARACTERS for cell in column):
            raise ValueError(f"Column {name!r} has text too long for a sheet's cell: write a .csv file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("rows")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if pd.isna(value) is True:
            return None
        if _is_native(value):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", str(value)))
        text.data_type, text.number_format = "s", "@"  # also when it is edited
        return text

    sheet.append([cell(name) for name in table.columns])
    for row in table.itertuples(index=False, name=None):
        sheet.append([cell(value) for value in row])
    book.save(path)


def _is_native(value: Any) -> bool:
    """Whether a sheet can hold the value as it is: it has no time zones, and numbers of 15 digits."""
    if isinstance(value, int | np.integer):
        return abs(int(value)) < 10**15
    if isinstance(value, float | np.floating):
        return math.isfinite(value)
    return isinstance(value, np.bool_ | date | time | timedelta) and getattr(value, "tzinfo", None) is None
