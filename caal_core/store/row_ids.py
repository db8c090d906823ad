"""A row's digests as a text that no spreadsheet takes for a number, so that a batch finds its rows again.

A log follows the rows that it has named through every change that it can. These digests serve without one.
"""

import re
import struct
from base64 import b32decode, b32encode

import numpy as np

from caal_core.store.cells import ABSENT, Cells
from caal_core.store.hashing import check_digits

DIGESTS = struct.Struct("<QQQ")  # of the row's id, of its features and names, and of all its values
ROW_ID = re.compile(r"(row\d+-([a-z2-7]{39})(?:-(\d{1,9}))?(?:-b([0-9a-f]+))?)-([0-9a-f]{4})", re.ASCII)


def of(cells: Cells, rows: list[int], batch: str = "") -> list[str]:
    """The id of each row: its position, its digests, its place among any twins, the batch, and a check."""
    twins, alike, _ = cells.levels
    ids = cells.at(np.array(rows, np.intp), tuple((name, name) for name in cells.ids[:1])).sum(axis=1)
    names = []
    for row, row_id, n_twins in zip(rows, ids, twins.count(twins.keys[rows]), strict=True):
        digests = (
            b32encode(DIGESTS.pack(row_id, twins.keys[row], alike.keys[row])).decode().rstrip("=").lower()
        )
        name = f"row{row}-{digests}" + f"-{alike.places[row]}" * int(n_twins > 1) + f"-b{batch}" * bool(batch)
        names.append(f"{name}-{check_digits(name)}")
    return names


def batch_of(name: str) -> str | None:
    """The mark of the batch that an id was made for, or None if it is no whole id of this format."""
    match = ROW_ID.fullmatch(name)
    return (match[4] or "") if match and match[5] == check_digits(match[1]) else None


def rows(cells: Cells, names: list[str]) -> dict[str, int]:
    """The position, or ABSENT, of the row of each of these that is a whole id."""
    whole = [match for match in map(ROW_ID.fullmatch, names) if match and match[5] == check_digits(match[1])]
    if not whole:
        return {}
    ids, features, values = np.array(
        [DIGESTS.unpack(b32decode(f"{m[2]}=", True)) for m in whole], np.uint64
    ).T
    twins, alike, _ = cells.levels
    found = alike.nth(values, np.array([int(match[3] or 0) for match in whole]))
    is_alone = (twins.count(features) == 1) & np.array([match[3] is None for match in whole])
    found = np.where(is_alone, twins.nth(features, 0), found)
    for name in cells.ids[:1]:
        by_id = cells.groups(((name, name),)).nth(ids, 0)
        is_same = (by_id != ABSENT) & (twins.keys[by_id] == features)
        if cells.is_counter(name):  # which may have been given out again
            found = np.where(is_same, by_id, found)
        else:
            found = np.where(ids == 0, found, by_id if is_same.any() else ABSENT)
    return {match[0]: row for match, row in zip(whole, found.tolist(), strict=True)}
