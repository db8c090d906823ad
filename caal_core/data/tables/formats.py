"""Read workbooks, Parquet, JSON Lines, ARFF and LIBSVM files."""

import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from caal_core.data.names import distinct, listed
from caal_core.data.tables.cells import as_text, nullable
from caal_core.data.tables.dates import as_dates, date_formats
from caal_core.data.tables.grid import Grid, read_grid
from caal_core.data.tables.label_studio import are_tasks, with_annotations
from caal_core.data.tables.options import Layout, Options, check_bytes, check_size

ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+('[^'\n]*'|"[^"\n]*"|[^\s{]+)[ \t]*(\w*)(.*)""")
ARFF_TYPES = {"integer": "numeric", "real": "numeric", "numeric": "numeric", "date": "string"}


def read_workbook(data: bytes, options: Options, like: Layout) -> Grid:
    """The cells of the sheet that is named, or of the only one that holds a table."""
    try:
        if data.startswith(b"PK"):
            _check_archive(data)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(BytesIO(data)), options.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"It is not a workbook that can be opened ({error}). It may be damaged, locked with a password, "
            "or an archive to unpack first."
        ) from error

    rows = list(sheet.iter_rows()) if sheet.height else []
    grid = read_grid(((i, [*map(as_text, cells)]) for i, cells in enumerate(rows)), options, like, "sheet")
    values = [[_whole(rows[line][i]) for i in grid.places] for line in grid.lines]
    grid.values = pd.DataFrame(values, columns=grid.columns, dtype=object)
    return grid


def _whole(cell: Any) -> Any:
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell


def _check_archive(data: bytes) -> None:
    """A sheet is unpacked into a full rectangle, so its size is checked before it is opened."""
    with zipfile.ZipFile(BytesIO(data)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                check_size(int(corner[2]), width, "Delete any stray cells far from the table")


def _choose_sheet(book: Any, wanted: str | int | None) -> Any:
    if wanted is not None:
        if wanted not in (*book.sheet_names, *range(len(book.sheet_names))):
            raise ValueError(f"There is no sheet {wanted!r}. The sheets are {listed(book.sheet_names)}.")
        name = wanted if isinstance(wanted, str) else book.sheet_names[wanted]
        return book.get_sheet_by_name(name, load_merged_cells=False)
    sheets = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise ValueError(f"It shows no worksheet. Pass sheet= to name one of {listed(book.sheet_names)}.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    tables = [
        s for s in sheets if s is largest or (s.height > 1 and (s.width > 1 or s.height >= largest.height))
    ]
    if len(tables) > 1:
        names = listed(sheet.name for sheet in tables)
        raise ValueError(f"Several sheets hold tables: {names}. Choose one, as with sheet={largest.name!r}.")
    return largest


def read_parquet(data: bytes) -> pd.DataFrame:
    """The table with its own types. A named index becomes a column."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        check_size(about.num_rows, about.num_columns)
        check_bytes(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"It is a damaged Parquet file ({error}).") from error
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] is not None:  # a RangeIndex is in the metadata alone
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == len(table):  # or else rows were dropped since pandas wrote that
                table = table.append_column(str(index["name"]), pa.array(values, pa.int64()))
    named = zip(distinct(table.column_names), table.columns, strict=True)
    return pd.DataFrame(
        {
            name: nullable(cells).rename(None)
            for name, cells in named
            if not str(name).startswith("__index_level_")
        }
    )


def read_json(text: str) -> pd.DataFrame:
    """A row for each object, on lines of their own or in one list. Nested fields become `outer.inner`."""
    decoder, blanks, records, position = json.JSONDecoder(), re.compile(r"\s*"), [], 0
    text = text.strip()
    try:
        while position < len(text):
            value, end = decoder.raw_decode(text, position)
            records += value if isinstance(value, list) else [value]
            position = blanks.match(text, end).end()  # type: ignore[union-attr]
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"It is not valid JSON Lines: {error}.") from error
    is_nest = len(records) == 1 and all(isinstance(value, list | dict) for value in records[0].values())
    if is_nest or not all(isinstance(record, dict) for record in records):
        raise ValueError(
            'It is JSON, but not one object for each row. In pandas, save it with orient="records".'
        )
    table = _from_records([dict(_fields(record)) for record in records])
    return with_annotations(table, records) if are_tasks(records) else table


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        else:  # JSON allows half a surrogate pair, as in a text cut off within an emoji
            yield prefix + name, value.encode(errors="replace").decode() if isinstance(value, str) else value


def _from_records(records: list[dict[str, Any]]) -> pd.DataFrame:
    names = dict.fromkeys(name for record in records for name in record)
    check_size(len(records), len(names))
    columns = {name: pd.Series([record.get(name) for record in records], dtype=object) for name in names}
    for name, column in columns.items():
        if pd.api.types.infer_dtype(column) in (
            "string",
            "integer",
            "floating",
            "mixed-integer-float",
            "boolean",
        ):
            with suppress(OverflowError, pa.ArrowInvalid):  # too large a number stays as it is
                columns[name] = nullable(pa.chunked_array([pa.array(column, from_pandas=True)]))
    return pd.DataFrame(columns)


def read_arff(text: str) -> pd.DataFrame:
    """The table with its declared types. Nominal attributes become categoricals."""
    # The parser cuts the fractions off "integer", and knows neither dates nor ranges such as "real [0, 9]".
    attributes = ATTRIBUTE.findall(text)
    text = ATTRIBUTE.sub(lambda m: f"@attribute {m[1]} {ARFF_TYPES.get(m[2].lower(), m[2] + m[3])}", text)
    check_size(text.count("\n") - len(attributes), len(attributes))
    try:
        content = arff.loads(text)
    except arff.ArffException as error:
        cause = error.message if "%s" in error.message else error.message.replace("%d", str(error.line))
        raise ValueError(f"It is not valid ARFF: {cause[:300]}") from error
    table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    for (name, kind), (_, declared, _) in zip(content["attributes"], attributes, strict=True):
        if isinstance(kind, list):
            table[name] = pd.Categorical(table[name], list(dict.fromkeys(filter(None, kind))))
        elif kind != "STRING":
            table[name] = _whole_if_possible(table[name].astype(float))
        elif declared.lower() == "date" and len(forms := date_formats(table[name].dropna())) == 1:
            table[name] = as_dates(table[name], forms[0])
    return table


def read_libsvm(text: str) -> pd.DataFrame:
    """A dense table with the columns `label`, `x1`, `x2` and so on."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(BytesIO(text.encode()))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"It is not valid LIBSVM, with one label to a row: {error}") from error
    check_size(
        len(y), X.shape[1], "Pass the sparse matrix from sklearn.datasets.load_svmlight_file as the pool"
    )
    table = pd.DataFrame(X.toarray(), columns=[f"x{i + 1}" for i in range(X.shape[1])], copy=False)
    table.insert(0, "label", _whole_if_possible(pd.Series(y)))
    return table


def _whole_if_possible(values: pd.Series) -> pd.Series:
    known = values.dropna().to_numpy()
    if not (len(known) and np.all((known == known.round()) & (abs(known) < 2**53))):
        return values
    return values.astype("int64" if len(known) == len(values) else "Int64")
