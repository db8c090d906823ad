"""Read text whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import groupby, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from caal_core.data.names import folded
from caal_core.data.tables.cells import ANY_NUMBER
from caal_core.data.tables.grid import Body, Grid, read_grid, trimmed
from caal_core.data.tables.header import Row
from caal_core.data.tables.options import MAX_BYTES, Layout, Options, check_size

SEPARATORS = ["\t", ";", "|", ","]  # from the rarest within cells
TIGHT = {"\t": r"(?<![,;|])\t", ";": ";(?! )", "|": r"\|", ",": ",(?! )"}  # as they are not within cells
BULK = 1_000_000  # bytes above which Arrow's parser is worth trying
SAMPLE = 500_000  # characters that the separator is judged from
QUOTED = re.compile(r'(?<![^\n,;\t| ])"(?:[^"]++|"")*+(?:"(?![^\n,;\t| ])|\Z)')  # a cell, perhaps cut off


class QuoteError(ValueError):
    """A quoted cell does not end properly."""


def read_delimited(data: bytes, encoding: str, options: Options, like: Layout) -> Grid:
    """The cells of a text file, whose separator is found if the options name none."""

    def text() -> TextIOWrapper:
        return TextIOWrapper(BytesIO(data), encoding)

    head = text().read(SAMPLE)
    declared = re.match(r'"?sep=(.)"?\n', head)  # a line meant for Excel
    sep = declared[1] if declared and options.sep is None else options.sep
    if sep is None:  # a pool's only name, alone on the first line, shows that commas are part of the texts
        sep = "" if like.names == {folded(head.partition("\n")[0])} else _separator(head)
    quote = '"' if options.quote is None else options.quote
    rows = islice(_rows(text(), sep, quote), bool(declared), None)
    plain = len(data) > BULK and sep in SEPARATORS and not options.skiprows and not like.skipped
    in_bulk = partial(_in_bulk, data, encoding, sep, quote) if plain else None
    try:
        return read_grid(rows, options, like, sep, in_bulk)
    except QuoteError:
        if sep not in ("\t", "") or options.quote is not None:
            raise
    return read_grid(_rows(text(), sep, ""), options, like, sep)  # such files often leave quotes unescaped


def _separator(head: str) -> str:
    """The mark that parts the lines most evenly, or spaces, or none for a single column."""
    head = QUOTED.sub('"x"', head)
    lines = [line for line in head.split("\n", 100)[:100] if line.strip()]
    if not lines:
        return ""
    found = max(SEPARATORS, key=lambda sep: _evenness(sep, lines))
    if found == "," and _are_sentences(lines):
        return ""
    parted = [found in line for line in lines]
    if sum(parted) > len(lines) / 2 or all(parted[-3:]):
        return found
    if _are_spaced(lines):
        return " "
    return found if parted[0] else ""


def _evenness(sep: str, lines: list[str]) -> tuple[int, int]:
    """How many of the last lines a mark parts alike, and then how many in a row, punctuation aside."""
    last = Counter(line.count(sep) for line in lines[len(lines) // 2 :] if sep in line)
    tight = (len(re.findall(TIGHT[sep], line)) for line in lines)
    return max(last.values(), default=0), max((len(list(run)) for n, run in groupby(tight) if n), default=0)


def _are_spaced(lines: list[str]) -> bool:
    """Whether spaces part the lines into columns, and not into the words of texts."""
    rows = [line[:2000].split() for line in lines[len(lines) // 2 :]]
    numbers = [sum(re.fullmatch(ANY_NUMBER, word) is not None for word in row) for row in rows]
    n_words = sum(map(len, rows))
    is_even = len({len(row) for row in rows}) == 1 and len(lines[0].split()) > 1
    is_grid = is_even and (all(numbers) or (len(rows) >= 10 and len(rows[0]) >= 3))
    return n_words > len(rows) and (is_grid or sum(numbers) > 0.7 * n_words)


def _are_sentences(lines: list[str]) -> bool:
    """Whether commas are punctuation: each has a space after it, and their number varies by line."""
    usual = Counter(line.count(",") for line in lines).most_common(1)[0][1]
    is_header = "," in lines[0] and all(len(cell.split()) <= 2 for cell in lines[0].split(","))
    return usual < 0.9 * len(lines) and not is_header and not any(re.search(r",\S", line) for line in lines)


def _in_bulk(data: bytes, encoding: str, sep: str, quote: str, first: int, width: int) -> Body | None:
    """The rows from line `first` on, several times faster than `_rows`, if they are even and unquoted."""
    if quote and (not quote.isascii() or data.find(quote.encode(), BULK // 2) >= 0):
        return None
    check_size(data.count(sep.encode()) // width, width)
    names = [str(i) for i in range(width)]
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(
                column_names=names,
                skip_rows=first,
                encoding="utf8" if encoding == "ascii" else encoding,
                block_size=1 << 24,
            ),
            pa.csv.ParseOptions(delimiter=sep, quote_char=False, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns, lines = table.columns, first + np.arange(len(table))
    del table
    empty = np.ones(len(lines), dtype=bool)
    for i, cells in enumerate(columns):
        if quote and pc.any(pc.match_substring(cells[: BULK // width], quote)).as_py():
            return None
        if pc.any(pc.starts_with(cells, " ")).as_py():
            columns[i] = pc.ascii_ltrim(cells, " ")  # as `_rows` skips spaces after a separator
        if empty.any():
            empty &= pc.equal(trimmed(cells), "").to_numpy()
    return ([cells.filter(~empty) for cells in columns] if empty.any() else columns), lines[~empty]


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
