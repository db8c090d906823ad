"""Read a table from a file, as people really save them."""

import os
import re
import warnings
from collections.abc import Collection, Hashable, Iterable, Mapping
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from caal_core.data.names import as_classes, distinct, find_column, find_columns, folded
from caal_core.data.tables.contents import Content, Stack, Typed, naming_errors
from caal_core.data.tables.grid import Grid
from caal_core.data.tables.options import MAX_BYTES, Layout, Metadata, Options, check_bytes
from caal_core.parts import PACKAGE

type Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

FILE_NAME = r"(?i).*\.(csv|tsv|txt|xlsx?|ods|parquet|jsonl?|ris|nbib|bib|bibtex|ciw|arff|gz|bz2|zst)"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
LABEL_NAMES = {"label", "labels", "class", "target", "outcome", "category", "y"}
MOST_CLASSES = 100  # in a column that is taken for labels unasked
MOST_REMARKS = 20
NO_LAYOUT = Layout()
JSON = re.compile(r'\s*\[?\s*\{\s*"')
TAGGED = re.compile(
    r"(?:\s*+%.*+)*+(?:\s*+.*+\n){0,20}?\s*+(?:"  # comments and headings, and then the start of:
    r"(?:TY[ \xa0]{1,2}[-–]|[A-Z][A-Z\d]  -).*\n\s*[A-Z][A-Z\d][ \xa0]{1,2}[-–]"  # RIS
    r"|PMID- \d+\s*\n[A-Z]{2,4} *-"  # PubMed
    r"|FN .*\n\s*VR |PT [A-Z]\s*\n[A-Z]{2} "  # Web of Science
    r"|@(?i:string|comment|preamble) *[{(]|@\w+ *[{(][^,\n]*,\s*[\w-]+\s*=)"  # BibTeX
)
EMBASE = re.compile(r'(?:.*\n){0,20}?"?TITLE"?,.*\n(?:.*\n){0,3}?"?(?:AUTHOR NAMES|SOURCE|ABSTRACT)"?,')
ARFF = re.compile(r"(?i)(?:\s*+%.*+)*+\s*+@relation\s")
LIBSVM = re.compile(
    r"(?:\s*+(?:#.*+|[-+.\d]++[ \t]*+\n))*+"  # comments, and rows that are all zero
    r"\s*+[-+.,\deE]++(?:[ \t]++(?:qid|\d++):[-+.\deE]++)++\s*?(?:[\n#]|\d*:?-?$)"
)
UNREADABLE = {
    re.compile(r"(?i)\s*(?:<\?xml|<!doctype|<html|<table|%PDF)"): (
        "It is markup or PDF. Save it as CSV, or as RIS if it holds references, or read it with pandas."
    ),
    re.compile(r"\s*(?:%0 .*\n\s*%\w |RT [A-Z].*\n\s*[A-Z][A-Z\d] )"): (
        "It holds references in the tagged format of EndNote or RefWorks. Export them as RIS."
    ),
    re.compile(r"\s*1[.:] (?s:.{0,20000}?)\bPMID: \d"): (
        'It is a summary from PubMed, which does not mark its fields. Save the search in the format "PubMed".'
    ),
}


def read_table(
    path: Paths,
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
    references: bool | None = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook, or a Parquet, JSON, ARFF or LIBSVM file, or a database's references.

    The content tells the format, so the path is usually enough. References may be RIS, PubMed, Web of
    Science or BibTeX records, or a sheet. Their fields get common names, and duplicates are read once.

    Parameters
    ----------
    path : str, path or list of them
        The file, which may be compressed as .gz, .bz2 or .zst. Several files make one table.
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
    references : bool, optional
        Whether the rows are references. With False, every row stays as it is written.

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
    options = Options(
        header, skiprows, sep, quote, decimal, encoding, pad, na_values, dtype, dayfirst, sheet, references
    )
    return TableFile(path, options).table(label)


def read_file(path: Paths, **options: Any) -> TableFile:
    """The cells of a file, or of several, not yet typed. The options are those of `read_table`."""
    return TableFile(path, Options(**options))


def are_paths(pool: object) -> bool:
    """Whether a pool is a path or a list of the names of files, and so not a list of texts.

    >>> are_paths(["scopus.ris", "pubmed.nbib"]), are_paths(["see notes.txt", "thanks"])
    (True, False)
    """
    if not isinstance(pool, list | tuple):
        return isinstance(pool, str | os.PathLike)

    def is_named(item: str | os.PathLike[str]) -> bool:
        return re.fullmatch(FILE_NAME, str(item)) is not None

    are_files = all(isinstance(p, str | os.PathLike) and (is_named(p) or os.path.isfile(p)) for p in pool)
    return are_files and any(map(is_named, pool))


class TableFile:
    """The table in a file, or in several, as written and with types.

    Parameters
    ----------
    path, options
        The file or a list of them, and what the user said of them.
    like : Layout, optional
        What an earlier file of the same kind showed.

    Attributes
    ----------
    paths, path
        The files, and the first of them.
    """

    def __init__(self, path: Paths, options: Options, like: Layout = NO_LAYOUT) -> None:
        given = [path] if isinstance(path, str | os.PathLike) else list(path)
        if not given:
            raise ValueError("The list of files is empty.")
        self.paths, self.options = tuple(Path(each).expanduser().resolve() for each in given), options
        self.path = self.paths[0]
        parts = {}
        for name, each in zip(distinct(each.name for each in self.paths), self.paths, strict=True):
            with naming_errors(str(name)):
                parts[str(name)] = _parse(each, options, like)
        self._name, self._content = " + ".join(parts), _as_one(parts, options)
        self.columns: pd.Index = self._content.columns
        self.layout = self._content.layout
        self.is_text = not isinstance(self._content, Typed)  # or else its format has types of its own
        if not like.is_later:  # a later file may lack columns that the pool's options name
            with naming_errors(self._name):
                find_columns(self.columns, options.dtype)
                find_columns(self.columns, options.na_values if isinstance(options.na_values, dict) else None)

    @property
    def cells(self) -> pd.DataFrame:
        """The cells as written: text, or the values of a format that has types of its own."""
        return self._content.cells()

    def table(self, label: Hashable | None = None, unused: Any = ()) -> pd.DataFrame:
        """The table as `read_table` gives it, except that no `unused` column is a reason to refuse it."""
        with naming_errors(self._name):
            label = None if label is None else find_column(self.columns, label)
            table, remarks = self._content.typed(
                self.options, find_columns(self.columns, unused), label=label
            )
            found = Metadata.of(table)
            found.text = [str(name) for name in self.columns if self.options.kind(name) == "str"]
            found.label = None if label is None else str(label)
            for name in _likely_labels(table, found) if label is None else [label]:
                if str(name) not in found.text:
                    table[name] = as_classes(table[name])
        _warn(remarks)
        return found.attach(table)

    def with_numbers(self, names: Collection[Hashable]) -> pd.DataFrame:
        """The table with only these columns typed, as a pool's columns of numbers were."""
        with naming_errors(self._name):
            table, remarks = self._content.typed(self.options, untyped=set(self.columns).difference(names))
        _warn(remarks if Metadata.of(table).duplicates else [])
        return table


def text_encoding(data: bytes) -> str:
    """The name of the encoding that turns these bytes into text."""
    from chardet import EncodingEra, detect

    if encoding := detect(data, encoding_era=EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)["encoding"]:
        return encoding
    raise ValueError("It is not text, a workbook or Parquet. If it is text, pass encoding=.")


def _warn(remarks: list[str]) -> None:
    if remarks:
        warnings.warn("\n".join(remarks[:MOST_REMARKS]), skip_file_prefixes=PACKAGE)


def _read_bytes(path: Path) -> bytes:
    import pyarrow as pa

    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file in it.")
    check_bytes(path.stat().st_size)
    data = BytesIO()
    with pa.input_stream(path, compression=COMPRESSIONS.get(path.suffix.lower())) as stream:
        while data.tell() <= MAX_BYTES and (block := stream.read(1 << 22)):
            data.write(block)
    check_bytes(data.tell())
    return data.getvalue()


def _parse(path: Path, options: Options, like: Layout) -> Grid | Typed:
    from caal_core.data.tables import delimited, formats, tagged

    data = _read_bytes(path)
    if data.startswith(b"PAR1\x15"):
        return Typed(formats.read_parquet(data))
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return formats.read_workbook(data, options, like)
    encoding = options.encoding or text_encoding(data)
    if not options.encoding and not encoding.lower().startswith(("ascii", "utf", "windows-1252")):
        _warn([f"{path.name} seems to be in {encoding}. Pass encoding= if letters look wrong."])
    head = TextIOWrapper(BytesIO(data), encoding).read(1 << 20)
    readers = {
        ARFF: formats.read_arff,
        LIBSVM: formats.read_libsvm,
        JSON: formats.read_json,
        EMBASE: tagged.read_embase,
        TAGGED: tagged.read_tagged,
    }
    if options.sep is None or like.is_later:
        for pattern, read in readers.items():
            if pattern.match(head):
                newline = "" if pattern is TAGGED else None  # there, "\r\r\n" must not end a record
                return Typed(read(TextIOWrapper(BytesIO(data), encoding, newline=newline).read()))
        for pattern, message in UNREADABLE.items():
            if pattern.match(head):
                raise ValueError(message)
    return delimited.read_delimited(data, encoding, options, like)


def _as_one(parts: Mapping[str, Grid | Typed], options: Options) -> Content:
    """The files as one table, which is one of references if any of them holds those."""
    from caal_core.data.tables.references import References, as_ordinary, holds_references

    if options.references or (options.references is None and any(map(holds_references, parts.values()))):
        return References(parts)
    tables = {name: as_ordinary(part) for name, part in parts.items()}
    return Stack(tables) if len(tables) > 1 else next(iter(tables.values()))


def _likely_labels(table: pd.DataFrame, about: Metadata) -> list[Hashable]:
    named = [name for name in table.columns if folded(name) in LABEL_NAMES or name == about.decisions]
    ends = [] if about.references else table.columns[[0, -1]]
    texts = [name for name in named or ends if pd.api.types.is_string_dtype(table[name].dropna())]
    return [name for name in texts if named or table[name].nunique() <= MOST_CLASSES]
