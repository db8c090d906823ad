"""Gather rows of text cells, from a delimited file or a worksheet, and type their columns."""

import hashlib
import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from caal_core.data.names import distinct, folded, listed
from caal_core.data.tables.cells import GAPS, TextColumn, without
from caal_core.data.tables.header import Row, find_start
from caal_core.data.tables.options import Layout, Metadata, Options, check_size

HEAD = 200  # about the most rows that the layout is judged from
BLANKS = " \t\r\n\0\u00a0\u202f\u3000\ufeff"  # trimmed off a cell before it is typed
CHUNK = 1_000_000  # cells held as Python strings at a time
MOST_DOUBTS = 5  # that a message explains; it names the others

Body = tuple[list[pa.ChunkedArray], Any]  # the columns' cells, and each row's line


@dataclass
class Grid:
    """A table's cells as written, with their columns' names and their places in the file."""

    columns: pd.Index
    texts: list[pa.ChunkedArray]
    places: list[int]  # of the columns in a line
    lines: Any
    layout: Layout
    values: pd.DataFrame | None = None  # a worksheet's own numbers and dates
    may_end_in_totals: bool = True

    def cells(self) -> pd.DataFrame:
        """The cells as written."""
        return self.text() if self.values is None else self.values

    def text(self) -> pd.DataFrame:
        """The cells as text, also those of a worksheet."""
        texts = dict(enumerate(map(pd.arrays.ArrowStringArray, self.texts)))
        return pd.DataFrame(texts, copy=False).set_axis(self.columns, axis=1)

    def typed(
        self,
        options: Options,
        unused: Collection[Hashable] = (),
        untyped: Collection[Hashable] = (),
        label: Hashable | None = None,
    ) -> tuple[pd.DataFrame, list[str]]:
        """The table, and remarks on how it was read. One ValueError names every column that is in doubt.

        Columns that are `unused` stay text if they are in doubt, and those that are `untyped` always do.
        """
        columns = []
        for name, cells in zip(self.columns, self.texts, strict=True):
            gaps = [*(("",) if options.kind(name) == "str" else GAPS), *options.gaps(name)]
            columns.append(TextColumn(name, without(trimmed(cells), gaps), self.lines))
        shown = {column.marks for column in columns if options.kind(column.name) != "str"} & {".", ","}
        decimal = options.decimal or (shown.pop() if len(shown) == 1 else self.layout.decimal)
        found = Metadata(sep=self.layout.sep, decimal=decimal)
        doubts: dict[Hashable, str] = {}
        typed, remarks = {}, []
        while columns:  # what a column has worked out is freed once it has been typed
            column = columns.pop(0)
            name, kind = column.name, "str" if column.name in untyped else options.kind(column.name)
            try:
                typed[name] = column.typed(decimal, self.layout.sep or "", options.dayfirst, kind)
            except ValueError as error:
                typed[name] = column.cells.to_pandas()
                doubts |= {} if name in unused else {name: str(error)}
            remarks += [column.remark] if column.remark and name not in unused else []
            found.dates |= {str(name): column.date_format} if column.date_format else {}
            found.clocks += [str(name)] * column.is_clock
            found.decimal = found.decimal or column.decimal or None
            if typed[name].dtype.kind in "if" and column.bare[1]:
                found.units[str(name)] = column.bare[1]
        if doubts:
            raise ValueError(_all_of(doubts))
        pa.default_memory_pool().release_unused()  # or Arrow keeps what the text and the trials took
        table = pd.DataFrame(typed).set_axis(self.columns, axis=1)
        if self.may_end_in_totals:
            _check_no_totals(table, self.lines[-1])
        return found.attach(table), remarks


def read_grid(
    rows: Iterator[Row],
    options: Options,
    like: Layout,
    sep: str,
    in_bulk: Callable[[int, int], Body | None] | None = None,
) -> Grid:
    """The table among the rows. `in_bulk(first line, width)` is a faster way to its body, if it gives one."""
    skipped: set[bytes] = set()
    if options.skiprows or like.skipped:
        rows = _unskipped(rows, options.skiprows, like, skipped)
    names, head = _read_head(rows, options, like, sep)
    columns, lines = (in_bulk and in_bulk(head[0][0], len(names))) or _read_body(
        chain(head, rows), len(names), _least_width(names, head), options.pad
    )
    check_size(len(lines), len(names))
    columns, lines = _without_repeated(names, columns, lines)
    used = [i for i, c in enumerate(columns) if names[i] or pc.any(pc.not_equal(trimmed(c), "")).as_py()]
    index = pd.Index(distinct(names[i] or f"Unnamed: {i}" for i in used) if any(names) else range(len(used)))
    layout = Layout(skipped=frozenset(skipped), sep=sep, decimal=like.decimal if like.sep == sep else None)
    return Grid(index, [columns[i] for i in used], used, lines, layout)


def trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells without outer blanks: the same array, if they have none."""
    shorter = pc.utf8_trim(cells, BLANKS)
    return cells if shorter.equals(cells) else shorter


def _unskipped(rows: Iterator[Row], skiprows: Any, like: Layout, skipped: set[bytes]) -> Iterator[Row]:
    """Leave out the lines to skip, noting listed ones in `skipped`, and those skipped in the pool's file."""

    def digest(cells: list[str]) -> bytes:
        return hashlib.sha256(repr(cells).encode()).digest()

    n_first, lines = (skiprows, set()) if isinstance(skiprows, int) else (0, set(skiprows))
    for line, cells in rows:
        if line in lines:
            skipped.add(digest(cells))
        elif line >= n_first and not (like.skipped and digest(cells) in like.skipped):
            yield line, cells


def _all_of(doubts: dict[Hashable, str]) -> str:
    if len(doubts) == 1:
        return next(iter(doubts.values()))
    as_text = ", ".join(f"{name!r}: str" for name in doubts)
    return "\n".join(
        [
            f"{len(doubts)} columns are in doubt: {listed(doubts, len(doubts))}.",
            *islice(doubts.values(), MOST_DOUBTS),
            f"To read them all as text, pass dtype={{{as_text}}}.",
        ]
    )


def _read_head(rows: Iterator[Row], options: Options, like: Layout, sep: str) -> tuple[list[str], list[Row]]:
    """A name for each column, empty if it has none, and the first rows of data."""
    first_line = options.header if isinstance(options.header, int) else 0
    filled = (row for row in rows if row[0] >= first_line and "".join(row[1]).strip())
    head = list(islice(filled, HEAD // 10))
    if not head:
        raise ValueError(
            "There are no rows in it" + (f" from line {first_line + 1} on." if first_line else ".")
        )
    widest = max(len(cells) for _, cells in head)
    check_size(1, widest)
    head += islice(filled, min(HEAD, 100_000 // widest))
    written, head = head, [(line, [cell.strip() for cell in cells]) for line, cells in head]
    known = (
        i for i, row in enumerate(head) if 2 * len(like.names & {*map(folded, row[1])}) > len(like.names)
    )
    if options.header != "infer":
        start, has_names = 0, options.header is not None
    elif like.names and (start := next(known, -1)) >= 0:
        has_names = True
    else:
        start, has_names = find_start(head)
    line, names = head[start]
    head = written[start + has_names :]
    if not head:
        raise ValueError("It has column names but no rows. Pass header=None if that line is a row.")
    width = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
    if not has_names:
        return [""] * (max(len(cells) for _, cells in head) if options.pad else width), head
    if len(names) < width and sum(any(map(str.strip, c[len(names) :])) for _, c in head) > len(head) / 2:
        if len(names) != width - 1 or sep not in (" ", "\t"):
            raise ValueError(
                f"Line {line + 1} names {len(names)} columns but the rows have {width}. Add the missing "
                f"names, or pass skiprows={line + 1} and header=None to do without."
            )
        names = ["", *names]  # R leaves its row names' column out of the header
    return names, head


def _least_width(names: list[str], head: list[Row]) -> int:
    """How many cells a row needs: columns with no name and no values may be left off."""
    rows = [names] if any(names) else [cells for _, cells in head]
    return min(len(names), max(max(i for i, cell in enumerate(row, 1) if cell.strip()) for row in rows))


def _read_body(rows: Iterable[Row], width: int, least: int, pad: bool) -> Body:
    lines, chunks, flat = array("q"), [], []
    for line, cells in rows:
        if len(cells) != width or not cells[0].strip():
            if not "".join(cells).strip():
                continue
            if "".join(cells[width:]).strip() or (len(cells) < least and not pad):
                fix = 'pass pad=True if its last cells are gaps, sep="" if the file has one column'
                if len(cells) > width:
                    fix = 'quote cells that hold the separator, pass the right sep= ("" for one column)'
                raise ValueError(
                    f"Line {line + 1} has {len(cells)} cells, not {width}. Correct it, {fix}, or pass "
                    f"skiprows=[{line}] if it is not data."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        lines.append(line)
        flat += cells
        if len(flat) >= CHUNK:
            check_size(len(lines), width)
            chunks.append(_by_column(flat, width))
            flat = []
    chunks.append(_by_column(flat, width))
    return [pa.chunked_array(parts) for parts in zip(*chunks, strict=True)], lines


def _without_repeated(names: list[str], columns: list[pa.ChunkedArray], lines: Any) -> Body:
    """The rows, less those that repeat the columns' names, as they do where files were joined."""
    if sum(map(bool, names)) < 2:
        return columns, lines
    rows = np.arange(len(lines))
    for name, cells in zip(names[::-1], columns[::-1], strict=True):
        candidates = cells if len(rows) == len(cells) else cells.take(rows)
        rows = rows[pc.equal(pc.utf8_trim(candidates, BLANKS + '"'), name).to_numpy()]
        if not len(rows):
            return columns, lines
    is_row = ~np.isin(np.arange(len(lines)), rows)
    if not is_row.any():
        raise ValueError("It has column names but no rows.")
    return [cells.filter(is_row) for cells in columns], np.asarray(lines)[is_row]


def _by_column(flat: list[str], width: int) -> list[pa.Array]:
    n = len(flat) // width
    cells = pa.array(flat, pa.string())
    cells = cells.take(np.arange(len(flat)).reshape(n, width).T.ravel())
    return [cells.slice(i * n, n) for i in range(width)]


def _check_no_totals(table: pd.DataFrame, line: int) -> None:
    last: dict[Hashable, object] = table.iloc[-1].to_dict()
    if any(isinstance(cell, str) and re.match(r"(?i)(grand )?(total|sum)", cell) for cell in last.values()):
        numbers = table.select_dtypes("number").astype(float)
        sums = numbers.iloc[:-1].sum()
        if len(table) > 2 and (np.isclose(sums, numbers.iloc[-1], rtol=1e-3) & (sums != 0)).any():
            raise ValueError(f"Line {line + 1} holds totals, not a row. Pass skiprows=[{line}].")
