"""The references of a literature search: several files as one table, with each work in it once."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from caal_core.data.names import distinct, folded
from caal_core.data.tables.contents import Names, Reading, Typed, naming_errors
from caal_core.data.tables.decisions import DECISION, with_decisions
from caal_core.data.tables.duplicates import first_copies, ids_of, keys_of
from caal_core.data.tables.fields import (
    ID,
    SYNONYMS,
    all_text,
    cells_of,
    names_references,
    with_common_fields,
)
from caal_core.data.tables.grid import BLANKS, Grid
from caal_core.data.tables.options import Layout, Metadata, Options, check_size
from caal_core.data.tables.ris import TAGS, with_noted_columns
from caal_core.data.tables.tagged import flattened

ALWAYS_TEXT = {*SYNONYMS, *TAGS, ID} - {"year", "label"}  # "007" is a volume's name, and no amount


class References:
    """The content of files of references, given by name.

    Each work has the cells of its first copy. Later copies fill those that are blank.
    """

    def __init__(self, parts: Mapping[str, Grid | Typed]) -> None:
        tables = []
        for name, part in parts.items():
            with naming_errors(name):
                tables.append(_records(part))
        check_size(sum(map(len, tables)), len({name for table in tables for name in table.columns}))
        records = pd.concat(tables, ignore_index=True).fillna("")
        keys = keys_of(records)
        firsts = first_copies(keys)
        works, counts = np.unique(firsts, return_counts=True)
        is_copy = np.isin(firsts, works[counts > 1])
        self._copies = _given_first(records[is_copy].set_axis(works.searchsorted(firsts[is_copy])))
        self._table = table = _filled(records.iloc[works].reset_index(drop=True), self._copies)
        ids = zip(cells_of(table, ID).tolist(), ids_of([keys[row] for row in works]), strict=True)
        table[ID] = distinct(earlier or new for earlier, new in ids)
        if DECISION in table:
            table.loc[self._disputed(DECISION), DECISION] = ""
        self.columns, self.layout = table.columns, Layout()
        self._counts = {name: len(table) for name, table in zip(parts, tables, strict=True)}

    def cells(self) -> pd.DataFrame:
        return self._table

    def typed(
        self, options: Options, unused: Names = (), untyped: Names = (), label: Hashable | None = None
    ) -> Reading:
        texts = [pa.chunked_array([pa.array(cells, pa.string())]) for _, cells in self._table.items()]
        grid = Grid(self.columns, texts, [], range(len(self._table)), self.layout, may_end_in_totals=False)
        as_text = {name for name in self.columns if name in ALWAYS_TEXT and not options.kind(name)} - {label}
        table, _ = grid.typed(options, unused=self.columns, untyped={*untyped, *as_text})
        n_records = sum(self._counts.values())
        about = replace(
            Metadata.of(table),
            references=True,
            records=self._counts,
            duplicates=n_records - len(table),
            decisions=DECISION if DECISION in table else None,
        )
        remarks = []
        if about.duplicates:
            remarks.append(
                f"Of the {n_records:,} records, {about.duplicates:,} repeat an earlier one by DOI or by "
                f"title and year. That leaves {len(table):,} references."
            )
        for name in {about.decisions, label} - {None}:
            if len(rows := self._disputed(name)):
                table[name] = table[name].convert_dtypes().mask(table.index.isin(rows))
                remarks.append(
                    f"Copies of the same reference differ in {name!r}, so it is left blank for {len(rows):,} "
                    f"of them, such as {table['title'].iloc[rows[0]]!r}."
                )
        return about.attach(table), remarks

    def _disputed(self, name: Hashable) -> pd.Index:
        """The rows whose copies have different labels in a column."""
        labels = self._copies.loc[~_are_predicted(self._copies), name]
        counts = labels[labels != ""].map(folded).groupby(level=0).nunique()
        return counts.index[counts > 1]


def holds_references(part: Grid | Typed) -> bool:
    """Whether a file has records of references, a database's columns, or those of our export."""
    if isinstance(part, Grid) and names_references(part.columns):
        return True
    return {ID, "title", "abstract"} <= {*part.columns} or _is_tagged(part)


def as_ordinary(part: Grid | Typed) -> Grid | Typed:
    """A file's content for a reader that takes no rows for references."""
    return Typed(flattened(part.cells())) if _is_tagged(part) else part


def _is_tagged(part: Grid | Typed) -> bool:
    return isinstance(part, Typed) and Metadata.of(part.cells()).references


def _records(part: Grid | Typed) -> pd.DataFrame:
    """One file's records as text, under the common names."""
    if _is_tagged(part):
        table = with_noted_columns(part.cells())
    else:
        table = all_text(part.text() if isinstance(part, Grid) else part.cells())
        table = table.apply(lambda cells: cells.str.strip(BLANKS))
    return with_decisions(with_common_fields(table, is_sheet=not _is_tagged(part)))


def _are_predicted(table: pd.DataFrame) -> pd.Series:
    """Which rows come from an export that has only the model's label for them."""
    found = pd.Series(False, table.index)
    for source in table.filter(regex="^(caal_)*source$"):
        label, prediction = (
            cells_of(table, source.replace("source", name)) for name in ("label", "prediction")
        )
        found |= (table[source] == "predicted") & (label == prediction)
    return found


def _given_first(copies: pd.DataFrame) -> pd.DataFrame:
    return copies.iloc[np.argsort(_are_predicted(copies).to_numpy(), kind="stable")]


def _filled(table: pd.DataFrame, copies: pd.DataFrame) -> pd.DataFrame:
    """The table, with the first cell that is not blank among the copies of each row. Those have its index."""
    for name, cells in copies.items():
        cells = cells[cells != ""]
        cells = cells[~cells.index.duplicated()]
        if (cells != table[name].take(cells.index)).any():
            table[name] = cells.reindex(table.index).fillna(table[name])
    return table
