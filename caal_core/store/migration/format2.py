"""How logs and batches of format 2 knew their rows. They store these digests, so none may change.

A row is known by a digest of its key, or else of its features and ids. Its other cells may change freely,
and serve only to tell apart twins: rows with the same digest. Twins that nothing tells apart are
matched in order. Where it is unclear which twin is meant, the row counts as absent.
"""

import json
import re
import struct
from base64 import b32decode
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from caal_core.data.columns.encoding import Encoder
from caal_core.data.names import listed
from caal_core.parts import Array
from caal_core.store.cells import ABSENT, Groups, columns_of
from caal_core.store.hashing import GAP, Hashes, as_numbers, check_digits, hashes, salted, text_hash
from caal_core.store.migration.clocks import clock_texts

FEWEST_PROBES, MOST_UNSURE = 5, 4  # rows, and columns
ROW_ID = re.compile(r"(r\d+-([a-z2-7]{26})((?:-\d{1,9}){4})?)-([0-9a-f]{4})", re.ASCII)
DIGESTS = struct.Struct("<QII")
ALONE = [1, 1, 1, 0]  # the counts and the place of a row with no twin, which its id leaves out
MARKS = np.dtype(
    [
        ("digest", "<u8"),
        ("detail", "<u4"),  # of the columns that best tell twins apart
        ("spelling", "<u4"),  # of all the other cells, and of how each cell is written
        ("counts", "<i4", 3),  # of the rows that agree in the first of those three, the first two, and all
        ("nth", "<i4"),  # the row's place among the last
        ("position", "<i4"),  # for a twin alone: where it stood,
        ("n_rows", "<i4"),  # among how many rows,
        ("order", "<u8"),  # a digest of their digests in order,
        ("contents", "<u8"),  # and one of their digests and details in any order
    ]
)
RECORD = np.dtype([("with_ids", MARKS), ("without_ids", MARKS), ("resaved", "<u8", 3)])


class Scheme(NamedTuple):
    """The columns that a row's marks are made from. A log keeps each scheme that it has used."""

    known_by: tuple[str, ...]
    ids: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    is_key: bool = False


class Identity:
    """Finds the rows that records were made of.

    Parameters
    ----------
    encoder : the pool and its columns' roles.
    sketches : the `sketches` of earlier pools, by which a renamed column is recognised.
    """

    def __init__(self, encoder: Encoder, sketches: Mapping[str, int] | None = None) -> None:
        self._columns = columns_of(encoder)
        roles = {str(name): role for name, role in encoder.roles.items()}
        self._roles = {name: roles.get(name, "unused" if roles else "feature") for name in self._columns}
        self._n_rows, self._ids = encoder.X.shape[0], [str(name) for name in encoder.ids]
        self._earlier = dict(sketches or {})
        self.sketches: dict[str, int] = {}  # a digest of each column's cells, in any order
        self._kept: dict[str, Hashes] = {}
        self._sums: dict[tuple[tuple[str, str], ...], Hashes] = {}
        self._views: dict[tuple[Scheme, bool], _View] = {}
        self._clocks = clock_texts(encoder)
        for name, texts in self._clocks.items():
            known = (text for text in texts if _sketch(hashes(text)) == self._earlier.get(name))
            self._columns[name] = next(known, texts[0])

    def rows(self, recorded: Mapping[int, tuple[str, bytes]]) -> tuple[dict[int, int], Scheme | None]:
        """The position of each row, given its scheme and record, and the scheme that found the most."""
        by_scheme, n_found = defaultdict(list), {}
        positions: dict[int, int] = {}
        for row_id, (columns, _) in recorded.items():
            *groups, is_key = json.loads(columns)
            by_scheme[Scheme._make([*map(tuple, groups), is_key])].append(row_id)
        for scheme, ids in by_scheme.items():
            rows = self.locate(scheme, np.frombuffer(b"".join(recorded[i][1] for i in ids), RECORD))
            positions.update(zip(ids, rows.tolist(), strict=True))
            n_found[scheme] = np.count_nonzero(rows != ABSENT)
        return positions, max(n_found, key=n_found.__getitem__, default=None)

    def mismatch(
        self, recorded: Mapping[int, tuple[str, bytes]], probes: Mapping[str, list[int]] | None
    ) -> str | None:
        """Why this is not the pool of these rows, or None if it is."""
        positions, scheme = self.rows(recorded)
        if scheme is None:
            return None
        if max(positions.values()) != ABSENT:
            records = np.frombuffer(b"".join(record for _, record in recorded.values()), RECORD)
            is_other = scheme.is_key and probes and self.contradicts(scheme, probes, records)
            return "its keys are here, but on rows with other cells" if is_other else None
        if missing := self.missing(scheme):
            return f"its rows are known by {listed(missing, 10)}, which this one lacks"
        return "none of its rows is in this one"

    def batch_rows(self, ids: list[str]) -> dict[str, int]:
        """The position, or ABSENT, of the row of each of these that is a whole id."""
        whole = [
            match for match in map(ROW_ID.fullmatch, ids) if match and match[4] == check_digits(match[1])
        ]
        records = np.zeros(len(whole), RECORD)
        for marks, match in zip(records["with_ids"], whole, strict=True):
            digests = DIGESTS.unpack(b32decode(f"{match[2]}======", True))
            marks["digest"], marks["detail"], marks["spelling"] = digests
            *marks["counts"], marks["nth"] = map(int, match[3].split("-")[1:]) if match[3] else ALONE
        records["without_ids"]["counts"] = -1  # an id has no such marks, so they must match nothing
        unsure = [name for name in self._roles if whole and self._had_another_role(name)][:MOST_UNSURE]
        trials = (some for n in range(len(unsure) + 1) for some in combinations(unsure, n))
        attempts = (self.locate(self._first_scheme(some), records).tolist() for some in trials if whole)
        found = next((rows for rows in attempts if max(rows) != ABSENT), [ABSENT] * len(whole))
        return {match[0]: row for match, row in zip(whole, found, strict=True)}

    def _had_another_role(self, name: str) -> bool:
        """Whether a column may have: times and texts that seldom repeat, and what looks like a label."""
        is_varied_text = self._columns[name].dtype.kind == "O" and 2 * self._n_distinct(name) > self._n_rows
        role = self._roles[name]
        return role == "answer" or (
            role in ("feature", "unused") and (name in self._clocks or is_varied_text)
        )

    def _first_scheme(self, reversed_roles: tuple[str, ...]) -> Scheme:
        """The scheme that the columns' roles called for, if these columns' roles were reversed."""
        swapped = {name: "unused" if self._roles[name] == "feature" else "feature" for name in reversed_roles}
        roles = self._roles | swapped
        known_by, ids = [name for name, role in roles.items() if role == "feature"], self._ids
        if keys := [name for name, role in roles.items() if role == "key"]:
            return Scheme((keys[0],), details=tuple(known_by), is_key=True)
        taken = {*known_by, *ids}
        rest = [name for name, role in roles.items() if name not in taken and role != "label"]
        details = [name for name in rest if self._n_distinct(name) == self._n_rows] or rest
        taken.update(details)
        others = [name for name in roles if name not in taken]
        return Scheme(tuple(known_by), tuple(ids), tuple(details), tuple(others))

    def locate(self, scheme: Scheme, records: Array) -> Array:
        """The position of each record's row, or ABSENT.

        Ids are passed over only if they are gone, or if several rows are otherwise there under new numbers.
        """
        found, names = np.full(len(records), ABSENT), self._paired(scheme)
        if self.missing(scheme):
            return found
        if has_ids := all(name in names for name in scheme.ids):
            found = self._view(scheme).locate(records["with_ids"], records["resaved"])
        if not has_ids or any(self._may_be_renumbered(names[name], found) for name in scheme.ids):
            view, marks = self._view(scheme, with_ids=False), records["without_ids"]
            renumbered = (found == ABSENT) & (view.levels[0].count(marks["digest"]) == marks["counts"][:, 0])
            if not has_ids or len(set(marks[["digest", "nth"]][renumbered].tolist())) > 1:
                return view.locate(marks)
        return found

    def missing(self, scheme: Scheme) -> list[str]:
        """The columns without which the scheme finds nothing."""
        names = self._paired(scheme)
        return [name for name in scheme.known_by if name not in names]

    def contradicts(self, scheme: Scheme, probes: Mapping[str, list[int]], records: Array) -> bool:
        """Whether the rows that have the logged keys are other rows, as when two files both count from 1.

        They are unless some column agrees with its probes halfway better than chance or, if too few of the
        probed rows are here to tell, some record's features are all as they were.
        """
        keys, view = np.array(probes[""], np.uint64), self._view(scheme)
        rows = view.levels[0].nth(keys, 0)
        present = rows != ABSENT
        rows, keys, informative = rows[present], keys[present], False
        if len(rows) < FEWEST_PROBES:
            return (
                not view.levels[1].count(records["with_ids"]["digest"] + records["with_ids"]["detail"]).any()
            )
        shared = [name for name in probes if name and name in self._columns]
        for name in shared:
            then = np.array(probes[name])[present]
            agreed, *others = (
                np.mean(self._probe(name, np.roll(rows, i), keys) == then) for i in range(FEWEST_PROBES)
            )
            if (chance := np.mean(others)) < 1 and agreed >= (1 + chance) / 2:
                return False
            informative |= bool(agreed < 1)
        return informative or not shared

    def _probe(self, name: str, rows: Array, keys: Array) -> Array:
        return salted(hashes(self._columns[name].iloc[rows]).value, keys) >> np.uint64(48)

    def _paired(self, scheme: Scheme) -> dict[str, str]:
        """The present name of each of the scheme's columns that is still there.

        A renamed column is known by its sketch, or else by its place. A wrong pairing finds no row.
        """
        listed = [name for group in scheme[:4] for name in group]
        names = {name: name for name in listed if name in self._columns}
        if lost := [name for name in listed if name not in names]:
            new = [name for name in self._columns if name not in names]
            for old in lost:
                if alike := [name for name in new if self._sketch(name) == self._earlier.get(old)]:
                    names[old] = new.pop(new.index(alike[0]))
            lost = [name for name in (*scheme.known_by, *scheme.ids) if name not in names]
            if len(lost) == len(new):
                names.update(zip(lost, new, strict=True))
        return names

    def _view(self, scheme: Scheme, with_ids: bool = True) -> _View:
        if (scheme, with_ids) not in self._views:
            names = self._paired(scheme)
            known_by, ids, details, others = (
                self._sum(tuple((old, names[old]) for old in group if old in names))
                for group in (scheme.known_by, scheme.ids if with_ids else (), scheme.details, scheme.others)
            )
            spelling = known_by.spelling + ids.spelling + others.value
            self._views[scheme, with_ids] = _View(known_by.value + ids.value, details.value, spelling)
        return self._views[scheme, with_ids]

    def _sum(self, columns: tuple[tuple[str, str], ...]) -> Hashes:
        """The digest of each row's cells in these columns, each given by its name then and now."""
        if columns not in self._sums:
            totals = np.zeros((2, self._n_rows), np.uint64)
            for old, new in columns:
                for total, part in zip(totals, self._hashes(new), strict=True):
                    total += salted(part, np.uint64(text_hash(old)))
            self._sums[columns] = Hashes(*totals)
        return self._sums[columns]

    def _hashes(self, name: str) -> Hashes:
        result = self._kept.get(name) or hashes(self._columns[name])
        if self._roles[name] != "feature":  # these are looked at twice
            self._kept[name] = result
        self.sketches[name] = _sketch(result)
        return result

    def _sketch(self, name: str) -> int:
        if name not in self.sketches:
            self._hashes(name)
        return self.sketches[name]

    def _n_distinct(self, name: str) -> int:
        values = self._hashes(name).value
        return len(pd.unique(values[values != GAP]))

    def _may_be_renumbered(self, name: str, found: Array) -> bool:
        """Whether an id column only counts the rows as they stand, or is ignored and finds none."""
        numbers = as_numbers(self._columns[name])
        counts = numbers is not None and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
        return counts or (self._roles[name] == "ignored" and bool((found == ABSENT).all()))


class _View:
    """A pool's rows as one scheme sees them."""

    def __init__(self, digest: Array, detail: Array, spelling: Array) -> None:
        self.digest, self._detail, self._spelling = (
            digest,
            detail.astype(np.uint32),
            spelling.astype(np.uint32),
        )
        self.levels = [Groups(keys) for keys in _level_keys(digest, self._detail, self._spelling)]
        self._orders = salted(digest, np.arange(len(digest), dtype=np.uint64)).cumsum()  # of the first n rows
        self._contents = salted(self.levels[1].keys, np.uint64(0)).cumsum()
        self._details_identify = bool(detail.any()) and len(pd.unique(detail)) == len(detail)

    def locate(self, marks: Array, resaved: Array | None = None) -> Array:
        """The position of each of the marked rows, or ABSENT, by rules from the surest down."""
        found, nth, counts = np.full(len(marks), ABSENT), marks["nth"], marks["counts"].T
        keys = _level_keys(marks["digest"], marks["detail"], marks["spelling"])

        def settle(where: Array, positions: Array, yielding: bool = False) -> None:
            """A rule that is `yielding` leaves a row to the record that a surer rule has given it."""
            free = ~np.isin(positions, found) if yielding else True
            np.copyto(found, positions, where=where & free & (found == ABSENT))

        def in_order(level: int, keys: list[Array], as_many: bool = True) -> tuple[Array, Array]:
            """Among the rows that agree at this level, if those were all identical then."""
            groups, identical = self.levels[level], counts[level] == counts[2]
            fits = groups.count(keys[level]) == counts[level] if as_many else True
            return identical & fits, groups.nth(keys[level], nth)

        n_then = marks["n_rows"]
        unmoved = (n_then > 0) & (self._orders.take(n_then - 1, mode="clip") == marks["order"])
        edited = self._contents.take(n_then - 1, mode="clip") != marks["contents"]
        if not self._details_identify:  # then an edit may have given one twin another's details
            settle(unmoved & edited, marks["position"])
        settle(*in_order(2, keys))  # nothing has changed among its identical rows
        settle(*in_order(1, keys))  # a cell was respelt, or a label typed in
        settle(unmoved, marks["position"], yielding=True)  # details were edited, and no row has moved
        settle(*in_order(0, keys), yielding=True)  # details were edited that told it from no twin
        for digest in () if resaved is None else resaved.T:  # a spreadsheet has rounded its numbers
            for level in (1, 0):
                settle(*in_order(level, _level_keys(digest, marks["detail"], marks["spelling"])))
        for level in (2, 1):  # identical rows have come or gone
            settle(*in_order(level, keys, as_many=False))
        return found


def _sketch(column: Hashes) -> int:
    return text_hash(str(column.value.sum()))


def _level_keys(digest: Array, detail: Array, spelling: Array) -> list[Array]:
    return [digest, digest + detail, digest + detail + (spelling.astype(np.uint64) << np.uint64(32))]
