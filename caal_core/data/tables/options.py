"""What a caller may say about a file, what reading it settles, and how large a file may be."""

import json
from collections.abc import Collection, Hashable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, NamedTuple

import pandas as pd

from caal_core.data.names import folded

MAX_BYTES = 1_000_000_000  # uncompressed
MAX_CELLS = 100_000_000
MAX_COLUMNS = 50_000
KINDS = {str: "str", float: "float", "str": "str", "float": "float"}


@dataclass
class Options:
    """The reading options of `read_table`, checked, in a form that JSON can hold."""

    header: int | Literal["infer"] | None = "infer"
    skiprows: int | Collection[int] = 0
    sep: str | None = None
    quote: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    pad: bool = False
    na_values: Any = ()
    dtype: Any = None
    dayfirst: bool | None = None
    sheet: str | int | None = None
    references: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if len(self.sep or "") > 1 or len(self.quote or "") > 1:
            raise ValueError(
                'sep and quote are one character each, or "" for none. sep=" " is any run of spaces.'
            )
        if self.header not in (None, "infer") and (type(self.header) is not int or self.header < 0):
            raise ValueError(f"header must be a line's number, from 0, or None, not {self.header!r}.")
        if self.references not in (None, True, False):
            raise ValueError(f"references must be True or False, not {self.references!r}.")
        dtype = self.dtype or {}
        if not isinstance(dtype, Mapping) or not set(dtype.values()) <= set(KINDS):
            raise ValueError(f"dtype must map columns' names to str or float, not {dtype!r}.")
        self.dtype = {name: KINDS[kind] for name, kind in dtype.items()} or None
        if not isinstance(self.skiprows, int):
            self.skiprows = [int(line) for line in self.skiprows]
        if isinstance(self.na_values, Mapping):
            self.na_values = {name: _texts(gaps) for name, gaps in self.na_values.items()}
        else:
            self.na_values = _texts(self.na_values) or ()

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default}

    def gaps(self, column: Hashable) -> list[str]:
        """The texts that `na_values` makes gaps in a column."""
        return _entry(self.na_values, column) or [] if isinstance(self.na_values, dict) else [*self.na_values]

    def kind(self, column: Hashable) -> str | None:
        """What `dtype` says of a column: "str", "float" or None."""
        return _entry(self.dtype or {}, column)


READING_OPTIONS = tuple(option.name for option in fields(Options))


class Layout(NamedTuple):
    """What a pool's file tells of how to read later ones."""

    names: frozenset[str] = frozenset()  # folded; they show which line is the header
    skipped: frozenset[bytes] = frozenset()  # digests of the lines that `skiprows` listed
    sep: str | None = None
    decimal: str | None = None
    is_later: bool = False


@dataclass
class Metadata:
    """What a DataFrame's values no longer show. It travels in the frame's `attrs`, by `str` of each name."""

    label: str | None = None  # the column given to `read_table` as the label
    keep: list[str] = field(default_factory=list)  # columns already accepted as features
    text: list[str] = field(default_factory=list)  # columns that `dtype` declared text
    units: dict[str, str] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)  # the formats that dates were written in
    clocks: list[str] = field(default_factory=list)  # columns of times or durations, read as seconds
    sep: str | None = None
    decimal: str | None = None
    decisions: str | None = None  # the column that holds another tool's labels
    bookkeeping: list[str] = field(default_factory=list)  # that tool's other columns, which are no features
    references: bool = False  # whether the rows are references, with `title` and `abstract` first
    records: dict[str, int] = field(default_factory=dict)  # how many references each file holds
    duplicates: int = 0  # how many of those are further copies of a row

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Metadata:
        """What was attached to this frame, or to the one that it was made from."""
        return cls(**json.loads(frame.attrs.get("caal", "{}")))

    def attach(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The same frame. One string is stored, as pandas copies `attrs` deeply at every step."""
        frame.attrs["caal"] = json.dumps({name: value for name, value in asdict(self).items() if value})
        return frame


def _texts(values: Any) -> list[str]:
    return [str(value) for value in (values if pd.api.types.is_list_like(values) else [values])]


def _entry(by_column: dict[Hashable, Any], column: Hashable) -> Any:
    alike = (value for name, value in by_column.items() if folded(name) == folded(column))
    return by_column[column] if column in by_column else next(alike, None)


def check_bytes(size: int) -> None:
    """Refuse a file that is too large."""
    if size > MAX_BYTES:
        raise ValueError(
            f"It holds more than the limit of {MAX_BYTES:,} bytes. Read a part of it, or load it yourself "
            "and pass the array or DataFrame."
        )


def check_size(n_rows: int, n_columns: int, advice: str = "Read a part of it") -> None:
    """Refuse a table that is too wide or has too many cells."""
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"It has {n_columns:,} columns and at least {n_rows:,} rows, past the limit of {MAX_COLUMNS:,} "
            f"columns or {MAX_CELLS:,} cells. {advice}."
        )
