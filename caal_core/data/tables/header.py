"""Find where a table starts among the first rows of a file, and whether it starts with names."""

import re
from collections import Counter
from itertools import takewhile

import numpy as np

from caal_core.data.tables.cells import CLOCK, GAPS, NUMBER_GAPS, NUMBER_LIKE
from caal_core.data.tables.dates import DATE

Row = tuple[int, list[str]]  # a line's number, from 0, and its cells

MOST_COLUMNS = 60  # judged, from each end of a row
NAME_WORDS = 5  # a cell with more may be a sentence
_VALUE = re.compile(f"{NUMBER_LIKE}|{DATE.pattern}|{CLOCK}|(?i:true|false)")
_COMMENT = ("# ", "% ", "// ", "##")
_GAPS = {*GAPS, *NUMBER_GAPS}
_USUAL_NAME = re.compile(
    r"(?i)(.*[ _])?(id|name|label|class|target|category|type"
    r"|text|title|comment|review|message|sentence|url)s?"
)


def find_start(rows: list[Row]) -> tuple[int, bool]:
    """The index in `rows` of the table's first row, and whether that row holds the columns' names."""
    n_comments = next((i for i, (_, cells) in enumerate(rows) if not cells[0].startswith(_COMMENT)), 0)
    if n_comments:
        start, has_names = find_start(rows[n_comments:])
        last = rows[n_comments - 1][1]  # NumPy writes the names as a comment
        if not has_names and not start and len(last) == len(rows[n_comments][1]):
            return n_comments - 1, _holds_names(rows[n_comments - 1 :])
        return n_comments + start, has_names

    filled = [sum(map(bool, cells[1:])) + 1 for _, cells in rows]  # a first column often has no name
    usual = int(np.median(filled[len(filled) // 2 :]))
    if usual == 1:  # mostly one cell to a row, so a title cannot be told by its width
        usual = max(filled[:5])
    start = next(i for i, n in enumerate(filled) if n > usual / 2 and n >= min(usual, 3))
    while start + 2 < len(rows) and filled[start] < usual and _is_detached(rows, start):
        start += 1
    if _holds_names(rows[start:]):
        return start, True
    if start and not _is_detached(rows, start - 1) and len(rows[start - 1][1]) >= len(rows[start][1]):
        while start and not _is_detached(rows, start - 1):  # not titles, then, but rows with gaps
            start -= 1
        return start, _holds_names(rows[start:])
    if start and not _is_detached(rows, start - 1):
        line, cells = rows[start - 1]
        if len(cells) == len(rows[start][1]) - 1 > 1 and not any(map(_is_value, cells)):
            return start - 1, True
        if len(cells) == 1 and len(rows[start][1]) > 2:
            return start, False
        raise ValueError(
            f"Line {line + 1} has {len(cells)} cells but the next has {len(rows[start][1])}. Pass "
            f'skiprows={line + 1} if it is a title, or sep="" if the file has one column.'
        )
    return start, False


def _is_detached(rows: list[Row], i: int) -> bool:
    """Whether a row is text, and has an empty line below it that the rows after it have not."""
    spaced = [rows[j + 1][0] > rows[j][0] + 1 for j in range(i, min(i + 2, len(rows) - 1))]
    is_words = not _VALUE.fullmatch(rows[i][1][0])
    return is_words and spaced == [True, False]


def _holds_names(rows: list[Row]) -> bool:
    line, first = rows[0]
    if len(rows) == 1:
        return not any(map(_VALUE.fullmatch, first))
    if len(first) == len(rows[1][1]) - 1 and len(first) > 1:
        first = ["", *first] if not any(map(_VALUE.fullmatch, first)) else first
    judged = [i for i in range(len(first)) if min(i, len(first) - 1 - i) < MOST_COLUMNS]
    below = {i: [c[i] for _, c in rows[1:] if i < len(c) and c[i] not in _GAPS] for i in judged}
    typed = [i for i, cells in below.items() if 2 * sum(map(_is_value, cells[-40:])) > len(cells[-40:])]
    texts = {i: cells for i, cells in below.items() if cells and i not in typed}
    named = [i for i in typed if first[i] not in _GAPS and not _is_value(first[i])]
    values = [i for i in typed if _is_value(first[i])]
    repeating = [i for i, cells in texts.items() if len(set(cells)) <= 0.75 * len(cells)]
    recurring = [i for i in repeating if first[i].casefold() in map(str.casefold, texts[i])]

    if named and len(named) >= len(values):
        _check_one_header(rows, named)
        return True
    if values:
        numbered = _are_numbered([first[i] for i in values], [below[i] for i in values])
        if numbered and (named or first[values[0]] == "0" or (texts and not recurring)):
            return True
        if not recurring and any(first[i].isalpha() and _USUAL_NAME.fullmatch(first[i]) for i in texts):
            return True
        if not named and not numbered:
            return False
    elif (typed and not texts) or (recurring and 2 * len(recurring) >= len(repeating)):
        return False
    elif (plain := any(_is_name(first[i], c) for i, c in texts.items())) or (repeating and not recurring):
        if plain or len(repeating) > 1 or not any(_is_prose(first[i], c) for i, c in texts.items()):
            _check_one_header(rows, [i for i, cells in texts.items() if _ends_in_values(cells)])
            return True
    elif not repeating and max(len(cell.split()) for cell in first) > NAME_WORDS:
        return False
    raise ValueError(
        f"Line {line + 1} may hold the columns' names or the first row: {[cell[:30] for cell in first[:6]]}. "
        f"Pass header={line} for names, or header=None for a row."
    )


def _is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def _is_name(cell: str, below: list[str]) -> bool:
    """Whether a text is unlike those below it, in the way that a column's name is."""
    if _USUAL_NAME.fullmatch(cell) and len(cell.split()) <= 2:
        return True
    shapes = Counter((text.islower(), " " in text, any(map(str.isdigit, text))) for text in below)
    return bool(re.fullmatch(r"[^\W\d][\w.]*", cell)) and (cell.islower(), False, False) not in shapes


def _is_prose(cell: str, below: list[str]) -> bool:
    """Whether a text is long, and neither a survey's question nor far longer than those below it."""
    n_words, is_question = len(cell.split()), cell.endswith("?") and not any("?" in text for text in below)
    return NAME_WORDS < n_words <= 2 * max(len(text.split()) for text in below) and not is_question


def _ends_in_values(cells: list[str]) -> bool:
    """Whether a short column is values under at most two more lines of names."""
    return _is_value(cells[-1]) and all(map(_is_value, cells[2:]))


def _are_numbered(cells: list[str], columns: list[list[str]]) -> bool:
    """Whether cells count in even steps, as years or 0, 1, 2 do, above columns of other numbers."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    steps = np.diff([int(cell) for cell in cells])
    if steps[0] <= 0 or np.count_nonzero(steps != steps[0]) > (len(cells) > MOST_COLUMNS):
        return False
    strangers = sum(
        not any(text.isdecimal() for text in column)
        or (len(column) >= 10 and len(cell) == 4 and all(len(text) != 4 for text in column))
        for cell, column in zip(cells, columns, strict=True)
    )
    return len(cells) >= 8 or 2 * strangers > len(cells)


def _check_one_header(rows: list[Row], typed: list[int]) -> None:
    """Refuse further lines of names, which show as words above the columns of values."""

    def is_names(row: Row) -> bool:
        cells = [row[1][i] for i in typed if i < len(row[1]) and row[1][i] not in _GAPS]
        is_alone = len(cells) == sum(map(bool, row[1])) == 1 and len(row[1]) > 2  # such as the only unit
        return (len(cells) > 1 or is_alone) and not any(map(_is_value, cells))

    if more := [line for line, _ in takewhile(is_names, rows[1:])]:
        raise ValueError(
            f"Lines {rows[0][0] + 1} and {more[0] + 1} both look like the columns' names. Pass "
            f"skiprows={more} to use line {rows[0][0] + 1}, or header={more[-1]} to use line {more[-1] + 1}."
        )
