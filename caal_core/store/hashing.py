"""A number for each cell that outlasts a change of type, parser or spreadsheet.

Logs and batches store sums of these numbers, so every rule here is part of their formats.
"""

import os
import re
import unicodedata
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from hashlib import blake2b
from itertools import compress
from numbers import Integral, Real
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.parts import Array, Matrix

GAP = np.uint64(2**64 - 1)
WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(
    ["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "--", "."], np.nan
)
NUMBER = re.compile(r"[-+]?(?:[0-8]?\d{1,15}|(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d{1,3})?)", re.I | re.A)
AMOUNT = re.compile(r"(-?)[$€£¥₹]?(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(\.\d+)?(%?)", re.A)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?", re.A)
GUARD = re.compile(r"^'+(?=\s*[=+\-@])")  # the apostrophe that keeps a CSV cell from being a formula
LONGEST_VALUE = 32  # characters; a longer text is no number, date or gap
ORDINARY = rf"(?:[A-Za-z][ -~\n]{{4,}}|[(-~][ -~\n]{{{LONGEST_VALUE - 1},}})[!-~]"  # no rule changes it
EXACT = 2**53  # a double holds every whole number below this; those beyond count as text
SPARE_BITS = 29  # that a double has beyond single precision
SCIENTIFIC = (1e-4, 1e11)  # outside these sizes, a spreadsheet saves six digits and an exponent


class Hashes(NamedTuple):
    """Two numbers for each cell. `value` is the same for 1.10 and 1.1, and `spelling` is not."""

    value: Array
    spelling: Array


def hashes(column: pd.Series | Matrix) -> Hashes:
    """The hashes of a column's cells, each whatever the others hold. A sparse matrix is one column."""
    if sparse.issparse(column):
        rows = sparse.csr_array(column, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return _of_sequences(of_numbers(rows.data), rows.indices, rows.indptr)
    if (numbers := as_numbers(column)) is not None:
        return of_numbers(numbers)
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        return _of_objects(column.tolist())
    try:
        codes, distinct = pd.factorize(column)
    except TypeError, NotImplementedError:  # lists, in an Arrow column
        return _of_objects(column.tolist())
    return Hashes(*(part[codes] for part in _of_distinct(distinct)))


def as_numbers(column: pd.Series) -> Array | None:
    """The column as floats, with times in seconds, if floats can hold it."""
    if column.dtype.kind == "M":
        times = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[ms]")
        return np.where(np.isnat(times), np.nan, np.rint(times.astype(float) / 1000))
    if column.dtype.kind not in "biuf":
        return None
    numbers = column.to_numpy(dtype=float, na_value=np.nan)
    return None if column.dtype.kind in "iu" and (np.abs(numbers) >= EXACT).any() else numbers


def as_resaved(numbers: Array, is_time: Array) -> list[Hashes]:
    """What spreadsheets may make of these numbers in a CSV file, where they save only what they show.

    That is ten digits, or eleven characters, or eleven characters and times without their seconds.
    """
    size = np.abs(np.where(np.isfinite(numbers) & (numbers != 0), numbers, 1))
    digits = np.floor(np.log10(size)) + 1  # before the point
    plain = (size >= SCIENTIFIC[0]) & (size < SCIENTIFIC[1])
    general = _round(numbers, np.where(plain, np.clip(10 - digits, 0, 9), 6 - digits))
    forms = [(numbers, _round(numbers, np.maximum(10 - digits, 0))), (numbers, general)]
    forms.append((np.floor(numbers / 60) * 60, general))
    return [of_numbers(np.where(is_time, times, others)) for times, others in [(numbers, numbers), *forms]]


def salted(values: Array, salt: Any) -> Array:
    """Scramble each value with a salt, so that a sum of the results is a digest. This is SplitMix64."""
    mixed = values + salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def text_hash(text: str) -> int:
    """64 bits that stand for the text."""
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


def check_digits(text: str) -> str:
    """Four characters that show whether a row's id in a batch was edited."""
    return f"{crc32(text.encode()) & 0xFFFF:04x}"


def _round(numbers: Array, decimals: Array) -> Array:
    scale = 10 ** np.minimum(np.abs(decimals), 300)
    with np.errstate(over="ignore"):
        return np.where(decimals >= 0, np.rint(numbers * scale) / scale, np.rint(numbers / scale) * scale)


def of_numbers(numbers: Any) -> Hashes:
    """Whole numbers count exactly and fractions to single precision: parsers disagree on the last digit."""
    numbers = np.asarray(numbers, dtype=float) + 0.0  # −0 is 0
    bits, spare = numbers.view(np.uint64), np.uint64(SPARE_BITS)
    rounded = (bits + np.uint64(2 ** (SPARE_BITS - 1) - 1) + (bits >> spare & np.uint64(1))) >> spare << spare
    np.copyto(rounded, bits, where=(numbers == np.rint(numbers)) & (np.abs(numbers) < EXACT))
    gaps = np.isnan(numbers)
    rounded[gaps] = bits[gaps] = GAP
    return Hashes(rounded, bits)


def _of_distinct(distinct: pd.Index) -> Hashes:
    """As `_of_objects`, and last the hashes of a gap, with a short cut for ordinary texts."""
    cells: list[Any] = [*distinct.tolist(), None]
    is_ordinary = np.zeros(len(cells), bool)
    if getattr(distinct.dtype, "storage", None) == "pyarrow" and pd.api.types.is_string_dtype(distinct):
        is_ordinary[:-1] = distinct.str.fullmatch(ORDINARY)
    digests = [
        blake2b(cell.encode(), digest_size=8).digest() for cell in compress(cells, is_ordinary.tolist())
    ]
    result = np.empty((2, len(cells)), np.uint64)
    result[:, is_ordinary] = np.frombuffer(b"".join(digests), ">u8")
    result[:, ~is_ordinary] = _of_objects([*compress(cells, ~is_ordinary)])
    return Hashes(*result)


def _of_objects(cells: list[Any]) -> Hashes:
    plain: list[Any] = [_plain(cell) for cell in cells]
    result = of_numbers([item if type(item) is float else np.nan for item in plain])
    texts = [i for i, item in enumerate(plain) if type(item) is str]
    result.value[texts] = result.spelling[texts] = np.array([text_hash(plain[i]) for i in texts], np.uint64)
    respelt = [i for i, cell in enumerate(cells) if isinstance(cell, str) and cell != plain[i]]
    result.spelling[respelt] = np.array([text_hash(cells[i]) for i in respelt], np.uint64)
    if nested := [i for i, item in enumerate(plain) if type(item) is np.ndarray]:
        result.value[nested], result.spelling[nested] = _of_vectors([plain[i] for i in nested])
    return result


def _of_vectors(vectors: list[Array], block: int = 1_000) -> Any:
    parts = []
    for start in range(0, len(vectors), block):
        some = vectors[start : start + block]
        items, bounds = np.concatenate(some), np.cumsum([0, *map(len, some)])
        inner = of_numbers(items) if items.dtype.kind in "biuf" else _of_objects(items.tolist())
        parts.append(
            _of_sequences(inner, np.arange(len(items)) - bounds[:-1].repeat(np.diff(bounds)), bounds)
        )
    return np.concatenate(parts, axis=1)


def _of_sequences(items: Hashes, places: Array, bounds: Array) -> Hashes:
    salts = salted(places.astype(np.uint64), np.uint64(1))
    totals = (np.append(np.uint64(0), salted(part, salts).cumsum()) for part in items)
    return Hashes(*(np.diff(total[bounds]) for total in totals))


def _plain(cell: Any) -> float | str | Array:
    """A cell as a number (NaN for a gap), a text or a vector."""
    if isinstance(cell, str):
        return _plain_text(cell)
    if isinstance(cell, np.ndarray | pd.Series) or sparse.issparse(cell):
        return np.ravel(cell.toarray() if sparse.issparse(cell) else np.asarray(cell))
    if isinstance(cell, list | tuple):
        is_flat = all(type(item) is float for item in cell)
        return np.array(cell, float) if is_flat else np.fromiter(cell, object, len(cell))
    if isinstance(cell, Mapping | set | frozenset):
        return _plain(sorted(cell.items() if isinstance(cell, Mapping) else cell, key=str))
    if pd.isna(cell) is True:
        return np.nan
    if isinstance(cell, Integral) and abs(int(cell)) >= EXACT:
        return str(cell)
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(cell)
    if isinstance(cell, date | np.datetime64):
        return float(round(pd.Timestamp(cell).timestamp()))
    if pd.api.types.is_scalar(cell) or isinstance(cell, os.PathLike):
        return _plain_text(str(cell))
    if hasattr(cell, "__array_interface__"):  # an image
        return blake2b(np.asarray(cell).tobytes()).hexdigest()
    return np.nan  # any other object has no lasting form


def _plain_text(cell: str) -> float | str:
    text = str(cell if cell.isascii() else unicodedata.normalize("NFC", cell)).strip()
    if text.startswith("'"):
        text = GUARD.sub("", text).strip()
    if len(text) <= LONGEST_VALUE:
        if (word := WORDS.get(text.lower())) is not None:
            return word
        if NUMBER.fullmatch(text):
            return float(text)
        if amount := AMOUNT.fullmatch(text):
            sign, whole, fraction, percent = amount.groups("")
            return float(sign + whole.replace(",", "") + fraction) / (100 if percent else 1)
        if ISO_DATE.fullmatch(text):
            try:
                return float(round(np.datetime64(text, "ms").astype(int) / 1000))
            except ValueError:  # such as the 13th month
                return text
    return text.replace("\r\n", "\n")
