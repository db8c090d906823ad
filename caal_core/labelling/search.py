"""Finding rows by the text of their cells."""

import re
import unicodedata

import numpy as np
import pandas as pd

from caal_core.labelling.display import as_text, shown_cells
from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array

SNIPPET, LEAD = 160, 30  # characters in a snippet, and before the word that was sought
SNIPPET_COLUMNS = 50


def search(learner: ActiveLearner, words: str) -> Array:
    """The rows whose shown cells hold every word, in any case. A number also finds its row, first."""
    if not words.split():
        return np.empty(0, np.intp)
    cells, rows = shown_cells(learner), np.arange(learner.n_rows)
    columns = [column.astype("string[pyarrow]") for _, column in cells.items() if column.dtype.kind != "f"]
    for word in words.split():
        found = np.zeros(len(rows), dtype=bool)
        for spelling in _spellings(word):
            for column in columns:
                found |= (
                    column.iloc[rows].str.contains(spelling, case=False, regex=False, na=False).to_numpy(bool)
                )
        rows = rows[found]
    if words.strip().isdecimal() and (row := int(words)) < learner.n_rows:
        return np.append(row, rows[rows != row])
    return rows


def snippets(learner: ActiveLearner, rows: list[int], words: str = "") -> list[str]:
    """A line or two of each row: its first cells, or from just before the first of the words."""
    table: pd.DataFrame = shown_cells(learner, rows).iloc[:, :SNIPPET_COLUMNS]
    sought = re.compile(
        "|".join(re.escape(s) for word in words.split() for s in _spellings(word)), re.IGNORECASE
    )
    lines = []
    for cells in table.to_numpy(dtype=object):
        text = " · ".join(filter(None, map(as_text, cells)))
        start = max(match.start() - LEAD, 0) if (match := sought.search(text)) else 0
        lines.append("…" * bool(start) + text[start : start + SNIPPET])
    return lines


def _spellings(word: str) -> set[str]:
    """An accented letter may be stored as one character or as two."""
    return {unicodedata.normalize("NFC", word), unicodedata.normalize("NFD", word)}
