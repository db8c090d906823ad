"""Logs and batches of format 1, which knew a row by its position and checked the pool's columns whole.

They store the digests that are computed here, so none of this may change.
"""

import hashlib
import json
import re
import sqlite3
import zlib
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from itertools import islice, pairwise, product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.data.columns.encoding import Encoder
from caal_core.data.tables.options import Metadata
from caal_core.parts import Array
from caal_core.store.cells import ABSENT
from caal_core.store.migration.clocks import clock_texts

MISSING = -(2.0**60)  # stands for a gap, since NaN has many bit patterns
ROW_ID = re.compile(r"r(\d{1,12})-([0-9a-f]{8})")
OLD_DATES = re.compile(
    r"ISO8601|(%[dm][-/]%[dm][-/]%[Yy]|%d\.%m\.%Y|%d %[bB] %Y|%d-%b-%[Yy]|%[bB] %d, %Y)( .*)?"
)
MOST_READINGS = 27
MOST_TRIALS = 20_000_000  # ids times rows, in the search for a batch's rows that have moved


def settings(db: sqlite3.Connection) -> dict[str, Any]:
    """The columns' roles, as later formats remember them. Ids were logged as ignored too."""
    roles = dict(db.execute("SELECT name, role FROM columns"))
    label, ignore = ([name for name in roles if roles[name] == role] for role in ("label", "ignored"))
    return {"roles": {"label": label, "ignore": ignore}, "columns": list(roles), "ignores_ids": True}


def mismatch(db: sqlite3.Connection, encoder: Encoder) -> str | None:
    """Why the pool does not begin with the log's rows in their order, or None if it does.

    Columns may have been added, moved or renamed, ignored ones dropped, and the label column filled in.
    """
    (n_rows,) = db.execute("SELECT n_rows FROM pool").fetchone()
    if n_rows > encoder.X.shape[0]:
        return f"another pool: it had {n_rows:,} rows and this one has {encoder.X.shape[0]:,}"
    names, in_order, in_any_order = set(), set(), set()
    for pool in _readings(encoder):
        for name, values in _numeric_columns(pool):
            names.add(str(name))
            in_order.add(_digest(values[:n_rows]))
            in_any_order.add(_digest(np.sort(values[:n_rows])))
    reason = None
    for name, role, ordered, unordered in db.execute("SELECT * FROM columns").fetchall():
        may_differ = role == "label" or encoder.roles.get(name) == "label"
        if ordered in in_order or may_differ or (role == "ignored" and name not in names):
            continue
        if unordered not in in_any_order:
            return f"another pool: column {name!r} {'holds other values' if name in names else 'is missing'}"
        reason = "another row order: these are its rows, sorted or shuffled since"
    return reason


def entries(db: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
    """The log's entries as format 2 has them. Each row's id is its position."""
    (n_rows,) = db.execute("SELECT n_rows FROM pool").fetchone()
    audits: dict[int, str] = {}
    for row, status, label, note, time in db.execute(
        "SELECT row, status, label, note, time FROM entries ORDER BY id"
    ):
        # An audit's note gives the pool's size, and stays with a row that is skipped.
        if status == "audit":
            audits[row] = json.dumps(json.loads(note) | {"pool": n_rows})
        elif status != "skipped":
            audits.pop(row, None)
        yield row, row, status, label, audits.get(row, "null"), time


def batch_rows(encoder: Encoder, row_ids: list[str]) -> dict[str, int]:
    """The position of each of these ids' rows that is where it was, or has moved and has no twin.

    The other ids of this format are ABSENT.
    """
    found: dict[str, int] = {}
    for pool in _readings(encoder):
        wanted = [match for name in row_ids if name not in found and (match := ROW_ID.fullmatch(name))]
        if not wanted:
            break
        if encoder.label is not None:
            pool = pool.drop(columns=[encoder.label])
        cells = np.column_stack([values for _, values in _numeric_columns(pool)]).astype("<f8")
        may_search = len(wanted) * len(cells) <= MOST_TRIALS
        for match in wanted:
            then = int(match[1])
            rows = _passing(cells, [then] if then < len(cells) else [], match)
            if len(rows := rows or _passing(cells, range(len(cells) if may_search else 0), match)) == 1:
                found[match[0]] = rows[0]
    return {name: found.get(name, ABSENT) for name in row_ids if ROW_ID.fullmatch(name)}


def _passing(cells: Array, rows: Any, row_id: re.Match[str]) -> list[int]:
    start, check = np.array(int(row_id[1]), "<f8").tobytes(), row_id[2]
    return [row for row in rows if hashlib.sha256(start + cells[row].tobytes()).hexdigest().startswith(check)]


def _readings(encoder: Encoder) -> Iterator[Any]:
    """The pool in each way that format 1 may have read it."""
    clocks = clock_texts(encoder)
    for pool in _date_readings(encoder):
        yield pool
        for texts in islice(product(*clocks.values()), MOST_READINGS) if clocks else ():
            yield pool.assign(**dict(zip(clocks, texts, strict=True)))


def _date_readings(encoder: Encoder) -> Iterator[Any]:
    """The pool, and then the pool with text for the dates in forms that format 1 did not read."""
    yield (pool := encoder.pool)
    forms = Metadata.of(pool).dates if isinstance(pool, pd.DataFrame) else {}
    new = [name for name, form in forms.items() if not OLD_DATES.fullmatch(form)]
    for spelt in (str, str.upper) if new else ():  # a table from read_table has only its dates' formats
        pool = pool.copy()
        for name, dates in encoder.pool.select_dtypes("datetime").items():
            if str(name) in new:
                is_file = encoder.cells is not encoder.pool
                texts = encoder.cells[name] if is_file else dates.dt.strftime(forms[str(name)])
                pool[name] = texts.map(lambda text, spelt=spelt: spelt(str(text).strip())).where(
                    dates.notna()
                )
        yield pool


def _numeric_columns(pool: Any) -> Iterator[tuple[Any, Array]]:
    """Each column's name, and a number for each of its cells. A sparse matrix counts as one column."""
    if sparse.issparse(pool):
        rows = sparse.csr_array(pool, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        pairs = np.column_stack([rows.indices, _rounded(rows.data)]).astype("<f8")
        yield "sparse", _rounded([zlib.crc32(pairs[a:b].tobytes()) for a, b in pairwise(rows.indptr)])
    else:
        for name, column in pd.DataFrame(pool, copy=False).items():
            yield name, _rounded(_numbers(column))


def _numbers(column: pd.Series) -> Array:
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        return np.array([_number(cell) for cell in column])  # cells may be unhashable
    codes, distinct = pd.factorize(column)
    return np.array([*map(_number, distinct.tolist()), np.nan])[codes]


def _number(cell: Any) -> float:
    if not pd.api.types.is_scalar(cell) or pd.isna(cell):
        return np.nan  # an object such as an image has no lasting text
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(cell)
    text = pd.Timestamp(cell).isoformat() if isinstance(cell, date | np.datetime64) else str(cell)
    return zlib.crc32(text.encode(errors="surrogatepass"))


def _rounded(values: Any) -> Array:
    """Whole numbers exactly and fractions to single precision: parsers disagree on the last digit."""
    values = np.array(values, dtype=float)
    fraction, exponent = np.frexp(values)
    exact = (values == np.rint(values)) & (exponent <= 53)
    with np.errstate(over="ignore"):
        values = np.where(exact, values, np.ldexp(fraction.astype(np.float32).astype(float), exponent))
    return np.where(np.isnan(values), MISSING, values + 0.0).astype("<f8")


def _digest(values: Array) -> str:
    return hashlib.sha256(values.data).hexdigest()[:32]
