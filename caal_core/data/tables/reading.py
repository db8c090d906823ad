"""Read a table from a file, as people really save them."""

import os
import re
import warnings
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from caal_core.data.names import as_classes, find_column, find_columns, folded
from caal_core.data.tables.options import MAX_BYTES, Layout, Metadata, Options, check_bytes

if TYPE_CHECKING:
    from caal_core.data.tables.grid import Grid

LABEL_NAMES = {"label", "labels", "class", "target", "outcome", "category", "y"}
MOST_CLASSES = 100  # in a column that is taken for labels unasked
MOST_REMARKS = 20
NO_LAYOUT = Layout()
JSON = re.compile(r'\s*\[?\s*\{\s*"')
RIS = re.compile(r"(?:.*\n){0,20}?TY  - .*\n\s*[A-Z][A-Z\d]  -")
ARFF = re.compile(r"(?i)(?:\s*+%.*+)*+\s*+@relation\s")
LIBSVM = re.compile(
    r"(?:\s*+(?:#.*+|[-+.\d]++[ \t]*+\n))*+"  # comments, and rows that are all zero
    r"\s*+[-+.,\deE]++(?:[ \t]++(?:qid|\d++):[-+.\deE]++)++\s*?(?:[\n#]|\d*:?-?$)"
)
MARKUP = re.compile(r"(?i)\s*(?:<\?xml|<!doctype|<html|<table|%PDF)")


def read_table(
    path: str | os.PathLike[str],
    *,
    label: Hashable | None = None,
    header: int | Literal["infer"] | None = "infer",
    skiprows: int | Collection[int] = 0,
    sep: str | None = None,
    quote: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    pad: bool = False,
    na_values: Collection[str] | Mapping[Hashable, Collection[str]] = (),
    dtype: Mapping[Hashable, type] | None = None,
    dayfirst: bool | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook, or a Parquet, JSON Lines, RIS, ARFF or LIBSVM file.

    The content tells the format, so the path is usually enough.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed as .gz, .bz2 or .zst.
    label : str, optional
        The column of labels. Its spellings that differ only by case are one class, and no learner takes it
        for a feature. By default that is done to the spellings in a column with a name such as "label", or
        else in the first and the last if they hold few distinct texts.
    header : int or None, optional
        The line with the columns' names, counted from 0, or None if there is none.
    skiprows : int or list of int, optional
        How many lines to leave out at the top, or which lines, counted from 0.
    sep, quote : str, optional
        One character each, or "" for none. A space stands for any run of spaces.
    decimal : {".", ","}, optional
        The decimal mark, for numbers such as 1,234 that could have either.
    encoding : str, optional
        The text's encoding, such as "cp1252".
    pad : bool, default False
        Whether a row that is too short ends in gaps.
    na_values : list of str or dict, optional
        Texts that mean a gap, besides the usual ones: for all columns, or by column.
    dtype : dict, optional
        For any column, `str` to keep it as text, or `float` to make what is no number a gap.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February.
    sheet : str or int, optional
        A worksheet's name or position.

    Returns
    -------
    DataFrame
        Columns of numbers, booleans, dates and text.

    Raises
    ------
    ValueError
        If the file is ambiguous. The message names the argument that settles it.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "sales.csv").write_text("Sales\\n\\ncity;amount\\nBonn;1.234,5\\nLyon;?\\n")
    ...     read_table(Path(folder, "sales.csv"))
       city  amount
    0  Bonn  1234.5
    1  Lyon     NaN
    """
    options = Options(header, skiprows, sep, quote, decimal, encoding, pad, na_values, dtype, dayfirst, sheet)
    return TableFile(path, options).table(label)


def read_file(path: str | os.PathLike[str], **options: Any) -> TableFile:
    """A file's cells, not yet typed. The options are those of `read_table`."""
    return TableFile(path, Options(**options))


class TableFile:
    """A file's table, as written and with types.

    Parameters
    ----------
    path, options
        The file, and what the user said of it.
    like : Layout, optional
        What an earlier file of the same kind showed.
    """

    def __init__(self, path: str | os.PathLike[str], options: Options, like: Layout = NO_LAYOUT) -> None:
        self.path, self.options = Path(path).expanduser().resolve(), options
        with self._naming_errors():
            self._content = content = _parse(_read_bytes(self.path), options, like)
            if isinstance(content, pd.DataFrame) and content.empty:
                raise ValueError("There are no rows in it.")
            self.columns: pd.Index = content.columns
            if not like.is_later:  # a later file may lack columns that the pool's options name
                find_columns(self.columns, options.dtype)
                find_columns(self.columns, options.na_values if isinstance(options.na_values, dict) else None)
        self.is_text = not isinstance(content, pd.DataFrame)  # or else its format has types of its own
        self.layout = NO_LAYOUT if isinstance(content, pd.DataFrame) else content.layout

    @property
    def cells(self) -> pd.DataFrame:
        """The cells as written: text, or the values of a format that has types of its own."""
        return self._content if isinstance(self._content, pd.DataFrame) else self._content.cells()

    def table(self, label: Hashable | None = None, unused: Any = ()) -> pd.DataFrame:
        """The table as `read_table` gives it, except that no `unused` column is a reason to refuse it."""
        with self._naming_errors():
            table, remarks = self._typed(unused=find_columns(self.columns, unused))
            found = Metadata.of(table)
            found.text = [str(name) for name in self.columns if self.options.kind(name) == "str"]
            if label is not None:
                found.label = str(label := find_column(self.columns, label))
            for name in _likely_labels(table) if label is None else [label]:
                if str(name) not in found.text:
                    table[name] = as_classes(table[name])
        if remarks:
            warnings.warn("\n".join(remarks[:MOST_REMARKS]), stacklevel=3)
        return found.attach(table)

    def with_numbers(self, names: Collection[Hashable]) -> pd.DataFrame:
        """The table with only these columns typed, as a pool's columns of numbers were."""
        with self._naming_errors():
            return self._typed(untyped=set(self.columns).difference(names))[0]

    def _typed(self, **columns: Collection[Hashable]) -> tuple[pd.DataFrame, list[str]]:
        if isinstance(self._content, pd.DataFrame):
            return with_gaps(self._content.copy(deep=False), self.options), []
        return self._content.typed(self.options, **columns)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        name = self.path.name
        try:
            yield
        except UnicodeError as error:
            raise ValueError(f"Cannot read {name}. Pass the right encoding=, since {error}.") from error
        except ValueError as error:
            raise ValueError(f"Cannot read {name}. {error}") from error.__cause__


def with_gaps(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """A typed table with gaps where its text or numbers are among `na_values`."""
    if options.na_values:
        table = table.copy(deep=False)
        for name, column in table.items():
            gaps = options.gaps(name)
            numbers = pd.to_numeric(pd.Series(gaps, dtype=object), errors="coerce").dropna().tolist()
            if column.dtype.kind in "iufO" and (found := column.isin([*gaps, *numbers])).any():
                table[name] = column.mask(found)
    return table


def text_encoding(data: bytes) -> str:
    """The name of the encoding that turns these bytes into text."""
    from chardet import EncodingEra, detect

    if encoding := detect(data, encoding_era=EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)["encoding"]:
        return encoding
    raise ValueError("It is not text, a workbook or Parquet. If it is text, pass encoding=.")


def _read_bytes(path: Path) -> bytes:
    import pyarrow as pa

    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file in it.")
    check_bytes(path.stat().st_size)
    data = BytesIO()
    with pa.input_stream(path) as stream:  # unpacks .gz, .bz2 and .zst
        while data.tell() <= MAX_BYTES and (block := stream.read(1 << 22)):
            data.write(block)
    check_bytes(data.tell())
    return data.getvalue()


def _parse(data: bytes, options: Options, like: Layout) -> Grid | pd.DataFrame:
    from caal_core.data.tables import delimited, formats

    if data.startswith(b"PAR1\x15"):
        return formats.read_parquet(data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return formats.read_workbook(data, options, like)
    encoding = options.encoding or text_encoding(data)
    if not options.encoding and not encoding.lower().startswith(("ascii", "utf", "windows-1252")):
        warnings.warn(
            f"The text seems to be in {encoding}. Pass encoding= if letters look wrong.", stacklevel=3
        )
    text = TextIOWrapper(BytesIO(data), encoding)
    head = text.read(1 << 20)
    readers = {
        ARFF: formats.read_arff,
        LIBSVM: formats.read_libsvm,
        JSON: formats.read_json,
        RIS: formats.read_ris,
    }
    if options.sep is None or like.is_later:
        for pattern, read in readers.items():
            if pattern.match(head):
                return read(head + text.read())
        if MARKUP.match(head):
            raise ValueError("It is markup or PDF. Save it as CSV, or read it with pandas.")
    return delimited.read_delimited(data, encoding, options, like)


def _likely_labels(table: pd.DataFrame) -> list[Hashable]:
    named = [name for name in table.columns if folded(name) in LABEL_NAMES]
    texts = [
        name for name in named or table.columns[[0, -1]] if pd.api.types.is_string_dtype(table[name].dropna())
    ]
    return [name for name in texts if named or table[name].nunique() <= MOST_CLASSES]
