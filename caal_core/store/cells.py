"""A pool as a log sees it: a digest of each cell, and what each column is good for."""

import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.data.columns.encoding import Encoder
from caal_core.data.formulas import INNER_GUARD
from caal_core.parts import Array
from caal_core.store.hashing import (
    GAP,
    SCIENTIFIC,
    Hashes,
    as_numbers,
    as_resaved,
    hashes,
    of_numbers,
    salted,
    text_hash,
)

ABSENT = -1
N_FORMS = 5  # of a cell: as it is, in the three ways that spreadsheets round it, and before they did

# A "name" is no feature, but differs in most rows, as people's names do. A "label" is one, or an export's.
type Kind = Literal["id", "feature", "name", "other", "label"]
type Pairs = tuple[tuple[str, str], ...]  # columns, by their names then and now


class OtherPoolError(ValueError):
    """A pool is no version of a log's. The message says what the log was made for."""


@dataclass
class Layout:
    """What a log keeps of one version of its pool.

    Attributes
    ----------
    kinds : the columns, in the order of a record's cells.
    ids : those that serve as ids, the best first.
    contents, digest : digests of all rows' values in any order, and of everything in its place.
    renamed, renumbered : what columns have been called since, and the ids that were given out again.
    """

    kinds: dict[str, Kind]
    ids: list[str]
    n_rows: int
    contents: int
    digest: int
    renamed: dict[str, str] = field(default_factory=dict)
    renumbered: list[str] = field(default_factory=list)

    def columns(self, *kinds: Kind) -> list[str]:
        """The columns of these kinds."""
        return [name for name, kind in self.kinds.items() if kind in kinds]


class Records(NamedTuple):
    """What a log keeps of some rows. Twins are rows with the same features and names.

    Attributes
    ----------
    positions : where the rows stood.
    counts : for each, how many twins it had, itself included; how many of those had all its other values
        too; and how many of those were also written alike.
    nth : its place among the second of those groups, and among the third.
    spelling : a digest of how its cells were written, and of its labels.
    cells : the digests of its cells, by row, form and column.
    """

    positions: Array
    counts: Array
    nth: Array
    spelling: Array
    cells: Array

    def take(self, which: Any) -> Records:
        """Some of the records."""
        return Records(*(part[which] for part in self))

    def packed(self) -> list[bytes]:
        """Each record as bytes."""
        head = np.column_stack([self.positions, self.counts, self.nth]).astype("<u8")
        lines = np.column_stack(
            [head, self.spelling, self.cells.reshape(len(head), math.prod(self.cells.shape[1:]))]
        )
        return [zlib.compress(line.tobytes(), 1) for line in lines.astype("<u8")]

    @staticmethod
    def unpacked(packed: Iterable[bytes], layout: Layout) -> Records:
        """The records that `packed` gave, all of one version of the pool."""
        lines = np.array([np.frombuffer(zlib.decompress(line), "<u8") for line in packed])
        head, cells = lines[:, :6].astype(np.intp), lines[:, 7:].reshape(len(lines), -1, len(layout.kinds))
        return Records(head[:, 0], head[:, 1:4], head[:, 4:], lines[:, 6], cells)


class Groups:
    """The rows that share each key, in the pool's order."""

    def __init__(self, keys: Array) -> None:
        self.keys, self.order = keys, keys.argsort(kind="stable")
        self._sorted = keys[self.order]

    def count(self, keys: Array) -> Array:
        """How many rows have each key."""
        return self._sorted.searchsorted(keys, side="right") - self._sorted.searchsorted(keys)

    def nth(self, keys: Array, nth: Array | int) -> Array:
        """The position of the nth row with each key, or ABSENT."""
        positions = self.order.take(self._sorted.searchsorted(keys) + nth, mode="clip")
        return np.where(nth < self.count(keys), positions, ABSENT)

    @property
    def distinct_keys(self) -> Array:
        """The keys, made different within each group."""
        return self.keys + salted(self.places.astype(np.uint64), np.uint64(0))

    @cached_property
    def places(self) -> Array:
        """Each row's place in its group."""
        steps = np.arange(len(self.keys))
        is_first = np.append(True, self._sorted[1:] != self._sorted[:-1])
        places = np.empty(len(steps), np.int32)
        places[self.order] = steps - np.maximum.accumulate(steps * is_first)
        return places


class Cells:
    """The digests of a pool's cells. Each is salted with its column's name, so a sum stands for a row."""

    def __init__(self, encoder: Encoder) -> None:
        self.columns = columns_of(encoder)
        self.n_rows: int = encoder.X.shape[0]
        self.key = None if encoder.key is None else str(encoder.key)
        self._is_table = bool(encoder.roles)
        self._texts: dict[str, Hashes] = {}
        self._sums: dict[Pairs, Hashes] = {}
        self._groups: dict[tuple[Pairs, ...], Groups] = {}
        roles = {str(name): role for name, role in encoder.roles.items()}
        index = [name for name in self.columns if roles and name not in roles]
        ids = [str(name) for name in encoder.id_columns]
        ids += [name for name in index if self._n_values(name) == self.n_rows]
        # Numbers that only count the rows are the likeliest to have been given out again.
        self.ids = ids if len(ids) < 2 else sorted(ids, key=lambda n: (n != self.key, self.is_counter(n)))
        repeating_ids = {str(name) for name in encoder.ids}

        def kind(name: str) -> Kind:
            role = roles.get(name, "unused" if roles else "feature")
            if name in self.ids:
                return "id"
            if role == "feature" or name in repeating_ids:
                return "feature"
            if role in ("label", "answer"):
                return "label"
            return "name" if 2 * self._n_values(name) > self.n_rows else "other"

        self.kinds = {name: kind(name) for name in self.columns}

    @cached_property
    def layout(self) -> Layout:
        """This version of the pool."""
        everything = self.levels[2].keys + self.sum(self.pairs("id")).value
        digest = int(salted(everything, np.arange(self.n_rows, dtype=np.uint64)).sum())
        digest ^= text_hash(repr((self.kinds, self.ids)))
        return Layout(self.kinds, self.ids, self.n_rows, contents(self.levels[1].keys), digest)

    @cached_property
    def levels(self) -> list[Groups]:
        """The rows grouped in the three ways that a record counts them."""
        return self.grouped(*(self.pairs(kind) for kind in ("feature", "name", "other", "label")))

    def pairs(self, kind: Kind) -> Pairs:
        """The columns of one kind."""
        return tuple((name, name) for name in self.columns if self.kinds[name] == kind)

    def grouped(self, features: Pairs, names: Pairs, others: Pairs, labels: Pairs) -> list[Groups]:
        """The rows grouped as twins, by all their values, and by how they are written too."""
        alike = self.groups(features, names, others)
        if (key := (features, names, others, labels, ())) not in self._groups:
            spelling = sum(self.sum(pairs).spelling for pairs in (features, names, others, labels))
            self._groups[key] = Groups(alike.keys + spelling)
        return [self.groups(features, names), alike, self._groups[key]]

    def groups(self, *columns: Pairs) -> Groups:
        """The rows grouped by their values in these columns."""
        if (key := tuple(tuple(sorted(pairs)) for pairs in columns if pairs)) not in self._groups:
            self._groups[key] = Groups(sum((self.sum(pairs).value for pairs in key), self.sum(()).value))
        return self._groups[key]

    def sum(self, columns: Pairs) -> Hashes:
        """The digests of each row's cells in these columns."""
        if (key := tuple(sorted(columns))) not in self._sums:
            totals = np.zeros((2, self.n_rows), np.uint64)
            for then, now in key:
                for total, part in zip(totals, self._hashes(now), strict=True):
                    total += salted(part, _salts([then]))
            self._sums[key] = Hashes(*totals)
        return self._sums[key]

    def column(self, then: str, now: str) -> Array:
        """The digest of each cell of a column, as it was under an earlier name."""
        return salted(self._hashes(now).value, _salts([then]))

    def at(self, rows: Array, columns: Pairs) -> Array:
        """The digests of some rows' cells, by row and column."""
        values = np.empty((len(rows), len(columns)), np.uint64)
        numeric = {i: self._numbers[now][rows] for i, (_, now) in enumerate(columns) if now in self._numbers}
        if numeric:
            values[:, [*numeric]] = of_numbers(np.column_stack([*numeric.values()])).value
        for i, (_, now) in enumerate(columns):
            if i not in numeric:
                values[:, i] = self._hashes(now).value[rows]
        return salted(values, _salts(then for then, _ in columns))

    def records(self, rows: Any) -> Records:
        """A record of each of these rows."""
        rows, levels = np.asarray(rows, np.intp), self.levels
        cells = self.at(rows, tuple(zip(self.columns, self.columns, strict=True)))[:, None]
        cells = cells.repeat(N_FORMS if self._is_table else 1, axis=1)
        if lossy := self._lossy:
            numbers = np.column_stack([self._numbers[name][rows] for name in lossy])
            is_time = np.array([self.columns[name].dtype.kind == "M" for name in lossy])
            for form, resaved in enumerate(as_resaved(numbers, is_time)):
                cells[:, form, [*lossy.values()]] = salted(resaved.value, _salts(lossy))
        counts = np.column_stack([level.count(level.keys[rows]) for level in levels])
        spelling = levels[2].keys[rows] - levels[1].keys[rows]
        nth = np.column_stack([level.places[rows] for level in levels[1:]])
        return Records(rows, counts, nth, spelling, cells)

    @property
    def keys(self) -> Array:
        """Two digests of each row, that no other row has: of its cells, and of its id if there is one."""
        groups = [self.levels[0], *(self.groups(((name, name),)) for name in self.ids[:1])]
        return np.array([group.distinct_keys for group in groups])

    def is_counter(self, name: str) -> bool:
        """Whether a column's values are consecutive numbers, as in 1, 2, 3 or T01, T02, T03."""
        numbers = self._numbers.get(name)
        if numbers is None:
            digits = self.columns[name].astype(str).str.replace(r"^\D*", "", regex=True)
            if not digits.str.fullmatch(r"[0-9]{1,15}").all():
                return False
            numbers = digits.astype("int64[pyarrow]").to_numpy(float)
        return bool(np.ptp(numbers) == self.n_rows - 1)

    @cached_property
    def _numbers(self) -> Mapping[str, Array]:
        """The columns that floats can hold. They are hashed when needed, since keeping that takes memory."""
        series = {name: column for name, column in self.columns.items() if not sparse.issparse(column)}
        numbers = {
            name: column.to_numpy() if column.dtype == np.float32 else as_numbers(column)
            for name, column in series.items()
        }
        return {name: values for name, values in numbers.items() if values is not None}

    @cached_property
    def _lossy(self) -> dict[str, int]:
        """The place of each column that a spreadsheet might round."""
        return {
            name: place
            for place, (name, column) in enumerate(self.columns.items())
            if self._is_table and name in self._numbers
            if column.dtype.kind in "fM" or (np.abs(self._numbers[name]) >= SCIENTIFIC[1]).any()
        }

    def _hashes(self, name: str) -> Hashes:
        if name in self._numbers:
            return of_numbers(self._numbers[name])
        if name not in self._texts:
            self._texts[name] = hashes(_unguarded(self.columns[name]))
        return self._texts[name]

    def _n_values(self, name: str) -> int:
        values = self._hashes(name).value
        return len(pd.unique(values[values != GAP]))


def contents(keys: Array) -> int:
    """A digest of these keys in any order."""
    return int(salted(keys, np.uint64(0)).sum())


def columns_of(encoder: Encoder) -> dict[str, Any]:
    """Each column, by its name as text. A named index counts as columns, and a sparse matrix as one."""
    if sparse.issparse(encoder.pool):
        return {"sparse": encoder.pool}
    table = pd.DataFrame(encoder.pool, copy=False)
    levels = [(name, table.index.get_level_values(i)) for i, name in enumerate(table.index.names) if name]
    columns = [*levels, *table.items(), *encoder.quantities().items()]
    return {str(name): pd.Series(column, copy=False) for name, column in columns}


def _unguarded(column: Any) -> Any:
    """Text without the apostrophes that a CSV export puts inside it."""
    if isinstance(column.dtype, pd.StringDtype) and column.str.contains("[;\t\r\n]'").any():
        return column.str.replace(INNER_GUARD, "", regex=True)
    return column


def _salts(names: Iterable[str]) -> Array:
    return np.array([*map(_salt, names)], np.uint64)


_salt = lru_cache(maxsize=2**16)(text_hash)
