"""Give a column of text cells its type: numbers, dates, booleans or text."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from caal_core.data.tables.dates import as_dates, date_formats

GAPS = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
NUMBER_GAPS = (  # among numbers only: elsewhere "none" may be a category
    "-", "--", "–", "—", ".", "na", "Na", "n.a.", "NAN", "None", "none", "Null",
    "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!",
)  # fmt: skip
SPACERS = " \u00a0\u202f'’"  # between thousands, whatever the decimal mark
OTHER_MARK = {".": ",", ",": "."}
NUMBER = {
    mark: rf"[-+−]?(?:(?:[1-9]\d{{0,2}}(?:[{other}{SPACERS}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][-+]?\d+)?|[-+]?(?i:inf|infinity)"
    for mark, other in OTHER_MARK.items()
}
ANY_NUMBER = f"(?:{NUMBER['.']}|{NUMBER[',']})"
UNIT = "[$€£¥₹][ \u00a0]?|[ \u00a0]?(?:[%$€£¥₹]|°[CF]?)$|[ \u00a0][A-Za-zµ/²³]{1,8}$"
NUMBER_LIKE = rf"[-(]?(?:[$€£¥₹] ?)?{ANY_NUMBER}[-)]?(?:{UNIT})?"
CLOCK = (  # a time of day, or a duration as Python and pandas write it
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)"
)
SHORT_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"  # a time of day without its seconds
SECONDS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
HEAD = 100  # cells that are tried before a whole column is
SAMPLE = 2_000  # cells that show whether a column is mostly numbers


@dataclass
class TextColumn:
    """A column of text before it has a type, from a file or a DataFrame. Its gaps are null."""

    name: Hashable
    cells: pa.ChunkedArray
    lines: Sequence[int] = ()  # where each cell is in the file, from 0
    remark: str = ""  # what `typed` has to tell the user
    date_format: str = ""  # what `typed` found
    is_clock: bool = False  # whether it found times of day or durations
    decimal: str = ""  # the mark that it found for numbers among text

    @cached_property
    def bare(self) -> tuple[pa.ChunkedArray, str]:
        """The cells as they would be if they were numbers, and the unit that was taken off them."""
        if self._cast is not None:
            return self.cells, ""
        cells = without(self.cells, NUMBER_GAPS)
        head = cells.drop_null()[:HEAD]
        first = head.filter(_match(head, NUMBER_LIKE))[:1].to_pylist()
        if not first:
            return cells, ""
        if unit := re.search(UNIT, first[0]):
            cells = pc.replace_substring(cells, unit[0], "", max_replacements=1)
        accounts = any(pc.any(pc.ends_with(cells, sign)).as_py() for sign in ")-")
        if accounts and not _all_match(cells, r"\(\d+\)|\d+-"):  # as accountants write -1.5
            cells = pc.replace_substring_regex(cells, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
        return cells, unit[0].strip() if unit else ""

    @cached_property
    def plain(self) -> pa.ChunkedArray | None:
        """The cells' values, if they are numbers as a program writes them."""
        return self._cast if self.bare[0] is self.cells else _cast(self.bare[0])

    @cached_property
    def _cast(self) -> pa.ChunkedArray | None:
        return _cast(self.cells)

    @cached_property
    def marks(self) -> str:
        """The decimal marks with which every cell is a number."""
        cells = self.bare[0]
        if cells.null_count == len(cells) != self.cells.null_count:
            return ""
        if self.plain is not None and not _contains(cells, "."):
            return ".,"
        point = self.plain is not None or _all_match(cells, NUMBER["."])
        return "." * point + "," * _all_match(cells, NUMBER[","])

    def likeliest_mark(self, default: str) -> str:
        """The decimal mark with which most cells are numbers."""
        if self.marks:
            return default if default in self.marks else self.marks
        return max(
            default + OTHER_MARK[default], key=lambda m: pc.sum(_match(self.bare[0], NUMBER[m])).as_py()
        )

    def numbers(self, mark: str) -> pa.ChunkedArray:
        """The cells' values with this decimal mark. What is no number is null."""
        cells = self.bare[0]
        if self.plain is not None and (mark == "." or not _contains(cells, ".")):
            return self.plain
        if mark not in self.marks:
            cells = pc.if_else(_match(cells, NUMBER[mark]), cells, None)
        return _plain(cells, mark).cast(pa.float64())

    def typed(self, decimal: str | None, sep: str, dayfirst: bool | None, kind: str | None) -> Any:
        """The column as numbers, booleans, dates or text. A ValueError says what leaves that in doubt."""
        if kind == "str":
            return self.cells.to_pandas()
        if self.marks:
            return self._numbers_or_codes(self._mark(decimal, sep), kind)
        if (
            _all_match(clocks := without(self.cells, NUMBER_GAPS), f"{CLOCK}|{SHORT_CLOCK}")
            and clocks.drop_null()
        ):
            self.is_clock = True
            return _seconds(clocks)
        if kind == "float":
            return self.numbers(decimal or self.likeliest_mark(".")).to_numpy()
        if _all_match(self.cells, "(?i:true|false)"):
            return nullable(pc.equal(pc.utf8_lower(self.cells), "true"))
        self._check_numbers_among_text(decimal, sep)
        return self._dates(dayfirst)

    def _mark(self, decimal: str | None, sep: str) -> str:
        if len(self.marks) == 1 or decimal:
            return decimal if decimal and decimal in self.marks else self.marks
        for mark, usual in ((".", sep != ";"), (",", sep in (",", ";"))):
            if (row := pc.index(pc.match_substring(self.cells, mark), True).as_py()) >= 0 and not usual:
                raise ValueError(
                    f"{self._cell(row)}, where {mark!r} may mark decimals or thousands. "
                    'Pass decimal="." or decimal=",".'
                )
        return "," if sep == ";" else "."

    def _numbers_or_codes(self, mark: str, kind: str | None) -> Any:
        (cells, unit), values = self.bare, self.numbers(mark)
        if unit:
            self.remark = f"Column {self.name!r} is read as numbers, without its {unit!r}."
        if values is not self.plain:
            cells = _plain(cells, mark)
        if kind == "float" or cells.null_count == len(cells) or _contains(cells, "."):
            return values.to_numpy()
        digits = pc.ascii_ltrim(cells, "+-")
        if not pc.all(pc.ascii_is_decimal(digits)).as_py():
            return values.to_numpy()
        length = pc.binary_length(digits)
        is_padded = pc.and_(pc.starts_with(digits, "0"), pc.greater(length, 1))
        is_phone = pc.and_(pc.starts_with(cells, "+"), pc.greater(length, 8))
        is_code = pc.or_(pc.or_(is_padded, is_phone), pc.greater_equal(pc.abs(values), 2.0**63))
        if (row := pc.index(is_code, True).as_py()) < 0:
            return nullable(pc.ascii_ltrim(cells, "+").cast(pa.int64()))
        self.remark = (
            f"{self._cell(row)}, which a number would not keep, so the column is read as text. Pass "
            f"dtype={{{self.name!r}: str}} to agree, or dtype={{{self.name!r}: float}} for numbers."
        )
        return self.cells.to_pandas()

    def _check_numbers_among_text(self, decimal: str | None, sep: str) -> None:
        """If most cells are numbers, report the text among them, and refuse any that has two values."""
        sample = without(self.cells, NUMBER_GAPS).drop_null()
        sample = sample.take(np.arange(0, len(sample), len(sample) // SAMPLE + 1))
        if not len(sample) or pc.mean(_match(sample, NUMBER_LIKE)).as_py() < 0.5:
            return
        cells = self.bare[0]
        is_number = _match(cells, ANY_NUMBER)
        numbers = TextColumn(self.name, pc.if_else(is_number, cells, None), self.lines)
        if not numbers.marks:  # some have a point and others a comma, so those that fit both are in doubt
            fit_both = pc.and_(_match(cells, NUMBER["."]), _match(cells, NUMBER[","]))
            TextColumn(self.name, pc.if_else(fit_both, cells, None), self.lines)._mark(decimal, sep="")
        mark = numbers._mark(decimal, sep) if numbers.marks else numbers.likeliest_mark(decimal or ".")
        self.decimal = mark if _contains(numbers.cells, ",") or _contains(numbers.cells, ".") else ""
        row = pc.index(_match(cells, NUMBER[mark]), False).as_py()
        self.remark = (
            f"{self._cell(row)} among numbers, so the column is read as text, with every cell kept. Pass "
            f"na_values=[{self.cells[row].as_py()!r}] if that is a gap."
        )

    def _dates(self, dayfirst: bool | None) -> Any:
        texts = self.cells.to_pandas()
        formats = date_formats(texts.dropna())
        if not formats or pc.any(pc.match_substring_regex(self.cells, r":.*[-+Z]")).as_py():
            return texts  # a time zone would be lost
        dates = [as_dates(texts, form) for form in formats]
        if dayfirst is None and not dates[0].equals(dates[-1]):
            row = int((dates[0].ne(dates[-1]) & texts.notna()).argmax())
            raise ValueError(
                f"{self._cell(row)}, and nothing tells the day from the month. "
                "Pass dayfirst=True or dayfirst=False."
            )
        self.date_format = formats[0 if dayfirst else -1]
        return dates[0 if dayfirst else -1]

    def _cell(self, row: int) -> str:
        return f"Line {self.lines[row] + 1} has {self.cells[row].as_py()[:60]!r} in column {self.name!r}"


def as_text(cell: Any) -> str:
    """A value, written so that a number cannot be taken for one with thousands marks."""
    if not isinstance(cell, float | Decimal):
        return str(cell)
    text = repr(float(cell)).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def without(cells: pa.ChunkedArray, gaps: Sequence[str]) -> pa.ChunkedArray:
    """The cells, null wherever they hold one of these texts."""
    is_gap = pc.is_in(cells, pa.array(gaps, pa.string()))
    return pc.if_else(is_gap, None, cells) if pc.any(is_gap).as_py() else cells


def nullable(values: pa.ChunkedArray) -> pd.Series:
    """As a Series, in which gaps leave whole numbers whole and booleans boolean."""
    exact = pa.types.is_integer(values.type) or pa.types.is_boolean(values.type)
    if not (exact and values.null_count):
        return values.to_pandas()
    return pd.Series(pd.array(values.fill_null(pa.scalar(False).cast(values.type)).to_numpy())).mask(
        values.is_null().to_numpy()
    )


def _seconds(clocks: pa.ChunkedArray) -> np.ndarray:
    """Durations, or times since midnight, in seconds."""
    parts = pc.extract_regex(pc.replace_substring_regex(clocks, f"^{SHORT_CLOCK}$", r"\0:00"), CLOCK)
    counts = (pc.replace_substring_regex(pc.struct_field(parts, unit), "^$", "0") for unit in SECONDS)
    return np.column_stack([count.cast(pa.float64()).to_numpy() for count in counts]) @ [*SECONDS.values()]


def _cast(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        cells[:HEAD].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _contains(cells: pa.ChunkedArray, text: str) -> bool:
    return any(pc.any(pc.match_substring(part, text)).as_py() for part in (cells[:HEAD], cells))


def _match(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return all(pc.all(_match(part, pattern), min_count=0).as_py() for part in (cells[:HEAD], cells))


def _plain(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    if pc.any(pc.match_substring_regex(cells, f"[{OTHER_MARK[mark]}{SPACERS}−]")).as_py():
        cells = pc.replace_substring_regex(cells, f"[{OTHER_MARK[mark]}{SPACERS}]", "")
        cells = pc.replace_substring(cells, "−", "-")
    return pc.replace_substring(cells, mark, ".")
