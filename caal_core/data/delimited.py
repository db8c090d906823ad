"""Read text whose cells are separated by commas, semicolons, tabs, bars or spaces."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice

import pandas as pd
from clevercsv import Detector

from caal_core.data.cells import ANY_NUMBER
from caal_core.data.grid import read_grid
from caal_core.data.header import Row
from caal_core.data.options import MAX_BYTES, Options

SAMPLE = 50_000  # characters that the separator is judged from


class QuoteError(ValueError):
    pass


def read_delimited(data: bytes, encoding: str, options: Options) -> pd.DataFrame:
    def text() -> TextIOWrapper:
        return TextIOWrapper(BytesIO(data), encoding)

    head = list(islice(text(), 100))
    declared = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None  # a line meant for Excel
    sep = options.sep if options.sep is not None else declared[1] if declared else _separator(head)
    quote = '"' if options.quote is None else options.quote
    try:
        return read_grid(islice(_rows(text(), sep, quote), bool(declared), None), options, sep)
    except QuoteError:
        if sep not in ("\t", "") or options.quote is not None:
            raise
    return read_grid(_rows(text(), sep, ""), options, sep)  # such files often leave quotes unescaped


def _separator(head: list[str]) -> str:
    lines = [line.replace("\0", "") for line in head if line.strip()]
    if not lines:
        return ""
    sample = "".join(line[: SAMPLE // 5].rstrip("\n") + "\n" for line in _within(lines, SAMPLE))
    dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    found = dialect.delimiter if dialect else max(",;\t|", key=sample.count)
    body = lines[len(lines) // 2 :]
    if found and sum(found in line for line in lines) > len(lines) / 2:
        return found
    words = [re.findall(r'"[^"]*"|\S+', line) for line in body]
    aligned = len({len(row) for row in words}) == 1 and len(words[0]) > 1
    numbers = [any(re.fullmatch(ANY_NUMBER, word) for word in row) for row in words]
    if aligned and all(numbers):
        return " "
    return found if found and found in lines[0] else ""


def _within(lines: list[str], size: int) -> Iterator[str]:
    """The first lines, up to about `size` characters."""
    for line in lines:
        yield line
        size -= min(len(line), SAMPLE // 5)
        if size < 0:
            return


def _rows(text: TextIOWrapper, sep: str, quote: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    reader = csv.reader(
        (line.replace("\t", " ").strip(" \n") + "\n" for line in text) if sep == " " else text,
        delimiter=sep or "\x1f",
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = 0
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num
    except csv.Error as error:
        raise QuoteError(
            f"Line {line + 1} has a quoted cell that does not end properly ({error}). Correct it, or pass "
            'quote="" if quotes are ordinary characters in this file.'
        ) from error
