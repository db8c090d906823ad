"""A row's marks as a text that no spreadsheet takes for a number, so that a batch finds its rows again."""

import re
import struct
from base64 import b32decode, b32encode
from zlib import crc32

import numpy as np

from caal_core.store.identity import RECORD, Identity

DIGESTS = struct.Struct("<QII")
ALONE = [1, 1, 1, 0]  # the counts and the place of a row with no twin, which its id leaves out
ROW_ID = re.compile(r"(r\d+-([a-z2-7]{26})((?:-\d{1,9}){4})?)-([0-9a-f]{4})", re.ASCII)


def of(identity: Identity, rows: list[int]) -> list[str]:
    """The id of each row: its position now, its digests, any twins' counts, and a check on all that."""
    ids = []
    for row, marks in zip(rows, identity.records(rows)["with_ids"], strict=True):
        digests = b32encode(DIGESTS.pack(marks["digest"], marks["detail"], marks["spelling"]))
        counts = [*marks["counts"].tolist(), int(marks["nth"])]
        parts = [
            f"r{row}",
            digests.decode().rstrip("=").lower(),
            *map(str, [] if counts == ALONE else counts),
        ]
        ids.append(f"{'-'.join(parts)}-{_check('-'.join(parts))}")
    return ids


def rows(identity: Identity, ids: list[str]) -> dict[str, int]:
    """The position, or ABSENT, of the row of each of these that is a whole id."""
    whole = [match for match in map(ROW_ID.fullmatch, ids) if match and match[4] == _check(match[1])]
    records = np.zeros(len(whole), RECORD)
    for marks, match in zip(records["with_ids"], whole, strict=True):
        marks["digest"], marks["detail"], marks["spelling"] = DIGESTS.unpack(
            b32decode(f"{match[2]}======", True)
        )
        *marks["counts"], marks["nth"] = map(int, match[3].split("-")[1:]) if match[3] else ALONE
    records["without_ids"]["counts"] = -1  # an id has no such marks, so they must match nothing
    found = identity.locate(identity.scheme, records).tolist() if whole else []
    return {match[0]: row for match, row in zip(whole, found, strict=True)}


def _check(text: str) -> str:
    return f"{crc32(text.encode()) & 0xFFFF:04x}"
