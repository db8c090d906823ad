"""What a file holds once it is parsed, and what several files hold together."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

import pandas as pd

from caal_core.data.names import folded, listed
from caal_core.data.tables.options import Layout, Metadata, Options, check_size

type Names = Collection[Hashable]
type Reading = tuple[pd.DataFrame, list[str]]  # a table with its metadata, and remarks on how it was read


class Content(Protocol):
    """A table whose columns have yet to be given their types."""

    columns: pd.Index
    layout: Layout

    def cells(self) -> pd.DataFrame:
        """The cells as written."""

    def typed(
        self, options: Options, unused: Names = (), untyped: Names = (), label: Hashable | None = None
    ) -> Reading:
        """The table. Columns that are `unused` stay text if in doubt, and `untyped` ones always do."""


class Typed:
    """The content of a file whose format has types of its own."""

    def __init__(self, table: pd.DataFrame) -> None:
        if table.empty:
            raise ValueError("There are no rows in it.")
        self._table, self.columns, self.layout = table, table.columns, Layout()

    def cells(self) -> pd.DataFrame:
        return self._table

    def typed(
        self, options: Options, unused: Names = (), untyped: Names = (), label: Hashable | None = None
    ) -> Reading:
        return with_gaps(self._table.copy(deep=False), options), []


class Stack:
    """The rows of several files, by name. Each is typed alone, as it may write numbers in its own way."""

    def __init__(self, parts: Mapping[str, Content]) -> None:
        widest = max(parts, key=lambda name: len(parts[name].columns))
        self._parts, self.columns, self.layout = parts, parts[widest].columns, parts[widest].layout
        spellings = {folded(name): name for name in self.columns} | {name: name for name in self.columns}
        self._names = {  # for each file, what the stack calls its columns
            file: {name: spellings.get(name, spellings.get(folded(name))) for name in part.columns}
            for file, part in parts.items()
        }
        for file, names in self._names.items():
            if others := [name for name, ours in names.items() if ours is None]:
                raise ValueError(
                    f"{file} has columns that {widest} lacks: {listed(others)}. To make one table, the files "
                    "need the same names for their columns."
                )

    def cells(self) -> pd.DataFrame:
        return self._stacked({file: part.cells() for file, part in self._parts.items()})

    def typed(
        self, options: Options, unused: Names = (), untyped: Names = (), label: Hashable | None = None
    ) -> Reading:
        tables, remarks = self._typed_parts(options, unused, untyped)
        if mixed := self._mixed(tables):
            tables, remarks = self._typed_parts(options, unused, [*untyped, *mixed])
        for file, names in self._names.items():
            if lacking := list(self.columns.difference([*names.values(), *unused, label], sort=False)):
                remarks.append(f"{file} lacks {listed(lacking)}, so its rows have gaps there.")
        return self._metadata(tables).attach(self._stacked(tables)), remarks

    def _typed_parts(
        self, options: Options, unused: Names, untyped: Names
    ) -> tuple[dict[str, pd.DataFrame], list[str]]:
        tables, remarks = {}, []
        for file, part in self._parts.items():
            try:
                tables[file], said = part.typed(
                    options, self._theirs(file, unused), self._theirs(file, untyped)
                )
            except ValueError as error:
                raise ValueError(f"In {file}: {error}") from None
            remarks += [f"In {file}: {remark}" for remark in said]
        return tables, remarks

    def _theirs(self, file: str, names: Names) -> list[Hashable]:
        """What a file calls those of these columns that it has."""
        wanted = set(names)
        return [theirs for theirs, ours in self._names[file].items() if ours in wanted]

    def _mixed(self, tables: Mapping[str, pd.DataFrame]) -> list[Hashable]:
        """The columns that are of different kinds in different files, such as numbers and text."""
        kinds = defaultdict(set)
        for file, table in tables.items():
            for theirs, dtype in table.dropna(axis=1, how="all").dtypes.items():
                kinds[self._names[file][theirs]].add("f" if dtype.kind in "iu" else dtype.kind)
        return [name for name, found in kinds.items() if len(found) > 1]

    def _stacked(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        check_size(sum(map(len, tables.values())), len(self.columns))
        named = (table.rename(columns=self._names[file]) for file, table in tables.items())
        filled = [table.dropna(axis=1, how="all") for table in named]  # an empty column has no type to give
        return pd.concat(filled, ignore_index=True).reindex(columns=self.columns)

    def _metadata(self, tables: Mapping[str, pd.DataFrame]) -> Metadata:
        units: dict[str, str] = {}
        for file, table in tables.items():
            ours = {str(theirs): str(name) for theirs, name in self._names[file].items()}
            for name, unit in Metadata.of(table).units.items():
                if units.setdefault(ours[name], unit) != unit:
                    raise ValueError(
                        f"Column {name!r} is in {unit!r} in {file}, but in {units[ours[name]]!r} before it."
                    )
        return replace(Metadata.of(max(tables.values(), key=lambda table: table.shape[1])), units=units)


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


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Put a file's name before the message of any ValueError."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"Cannot read {name}. Pass the right encoding=, since {error}.") from error
    except ValueError as error:
        raise ValueError(f"Cannot read {name}. {error}") from error.__cause__
