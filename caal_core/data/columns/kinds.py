"""What each kind of column becomes: numbers, dates, categories, free text, or nothing."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from caal_core.data.names import folded, listed
from caal_core.data.tables.cells import GAPS, NUMBER_GAPS, NUMBER_LIKE, TextColumn, as_text, without
from caal_core.data.tables.dates import TIMES, as_dates, date_formats
from caal_core.data.text.texts import term_options
from caal_core.parts import PACKAGE, Array, Matrix
from caal_core.solvers.svd import leading_directions

MAX_CATEGORIES = 64
MAX_WORDS = 8  # texts among numbers that get a feature each
CLOCK = r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
TEXT_DIRECTIONS = 32  # features of a text that stands beside other columns
MAX_TERMS = 50_000
SAMPLE = 20_000  # rows that a text's terms and directions are found from
BLOCK = 100_000  # texts encoded at a time
BLANK_TEXTS = [*GAPS, "None"]  # some reader takes each for a gap, so they are all one
BLANK_LEVELS = {folded(text) for text in BLANK_TEXTS if len(text) > 2}


class Column:
    """How one column is encoded. This base leaves it out."""

    treatment = "left out"
    width = 0  # the features that it gives
    shrinks = False  # whether `fit` can make do with fewer

    def __init__(self, note: str = "") -> None:
        self.note = note

    def fit(self, values: pd.Series, most: int | None) -> None:
        """Settle on at most `most` features, if it shrinks. None allows a wide sparse matrix."""

    def read(self, values: pd.Series) -> pd.Series:
        """Text cells as the numbers or dates that they stand for, if the column holds those."""
        return values

    def encode(self, values: pd.Series) -> Matrix:
        """A row of `width` features for each cell. A gap among numbers is NaN."""
        raise NotImplementedError


class Identifier(Column):
    """Row numbers and ids, which are left out."""

    treatment = "row number or id"


class Details(Column):
    """A reference's other fields, or a tool's bookkeeping: shown and exported, but not learnt from."""

    treatment = "details"


class Number(Column):
    """Numbers, booleans and durations, however they are written.

    Parameters
    ----------
    sample : the pool's known values, or some of them.
    decimal, unit : how the pool writes them.
    lenient : whether later text that is no number is a gap, and not an error.
    """

    treatment, width = "number", 1

    def __init__(self, sample: Array, decimal: str, unit: str, lenient: bool = False) -> None:
        super().__init__()
        self.size = _size(sample)
        self.decimal, self.unit, self.lenient = decimal, unit, lenient

    def read(self, values: pd.Series) -> pd.Series:
        if values.dtype.kind in "biufm":
            return values
        column = text_column(values)
        mark = column.likeliest_mark(self.decimal)
        numbers = pd.Series(column.numbers(mark).to_numpy(), values.index, name=values.name)
        if not self.lenient:
            _check_read(values, numbers, [*GAPS, *NUMBER_GAPS], "a number like the pool's")
        self.check_unit(numbers, column.bare[1])
        return numbers

    def encode(self, values: pd.Series) -> Array:
        values = values.dt.total_seconds() if values.dtype.kind == "m" else self.read(values)
        return values.to_numpy(dtype=float, na_value=np.nan)[:, None]

    def check_unit(self, numbers: pd.Series, unit: str) -> None:
        """Refuse numbers in another unit than the pool's. A spreadsheet holds 6% as a bare 0.06."""
        if unit == self.unit:
            return
        known = numbers.dropna().to_numpy(dtype=float)
        if unit and self.unit:
            fault = f"is in {unit!r}, but the pool's is in {self.unit!r}"
        elif unit == "%" and self.size <= max(2, _size(known) / 30):
            fault = "holds percentages such as 6%, but the pool's seems to hold fractions such as 0.06"
        elif self.unit == "%" and _size(known) < self.size / 30 and (known % 1).any():
            fault = "seems to hold fractions such as 0.06, but the pool's holds percentages such as 6%"
        else:
            return
        raise ValueError(f"Column {numbers.name!r} {fault}. Write it as the pool does.")


class NumbersAndWords(Number):
    """Numbers among which stand a few texts, such as "1-2" or "tbd". Each common text is a feature too.

    Parameters
    ----------
    sample, decimal, unit : as for `Number`.
    words : the cells that are no number.
    """

    def __init__(self, sample: Array, decimal: str, unit: str, words: pd.Series) -> None:
        super().__init__(sample, decimal, unit, lenient=True)
        self.words = words.map(folded).value_counts().index[:MAX_WORDS]
        self.width, self.note = 1 + len(self.words), f"with texts such as {listed(words.unique()[:3])}"

    def encode(self, values: pd.Series) -> Array:
        X = np.hstack([super().encode(values), np.zeros((len(values), len(self.words)))])
        rows = np.flatnonzero(np.isnan(X[:, 0]))
        found = self.words.get_indexer(plain_texts(values.iloc[rows]).map(folded))
        X[rows[found >= 0], 1 + found[found >= 0]] = 1
        return X


class Clock(Column):
    """Times of day and durations written as 9:30 or 9:30:15, in seconds."""

    treatment, width = "number", 1

    def encode(self, values: pd.Series) -> Array:
        if values.dtype.kind == "m":
            return values.dt.total_seconds().to_numpy()[:, None]
        parts = stripped(values).str.extract(f"^{CLOCK}$").astype(float)
        _check_read(values, parts[1], BLANK_TEXTS, "a time like the pool's")
        return np.where(parts[1].isna(), np.nan, parts.fillna(0) @ [86_400, 3_600, 60, 1])[:, None]


class Vector(Column):
    """Lists of numbers of one length, such as embeddings."""

    treatment = "vector"

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def encode(self, values: pd.Series) -> Array:
        X, known = np.full((len(values), self.width), np.nan), values.notna().to_numpy()
        if any(np.shape(cell) != (self.width,) for cell in values[known]):
            raise ValueError(f"Column {values.name!r} must hold {self.width} numbers in every cell.")
        X[known] = np.reshape(values[known].tolist(), (-1, self.width))
        return X


class Date(Column):
    """Time elapsed, and the place in the year, week and day for each cycle that the pool spans."""

    treatment = "date"

    def __init__(self, values: pd.Series, form: str = "ISO8601") -> None:
        self.form, self.zone = form, getattr(values.dtype, "tz", None)
        dates = self._dates(values)
        self.gaps = [*BLANK_TEXTS, *stripped(values[dates.isna()]).dropna().unique()]
        days = _days(dates.dropna())
        cycles = {"year": 365.2425, "week": 7.0, "day": 1.0}
        cycles = {name: n for name, n in cycles.items() if np.ptp(days) > n and np.ptp(days % n) > 0}
        self.periods = np.array(list(cycles.values()))
        self.width = 1 + 2 * len(cycles)
        super().__init__(", ".join(["time elapsed", *(f"time of {name}" for name in cycles)]))

    def read(self, values: pd.Series) -> pd.Series:
        dates = self._dates(values)
        _check_read(values, dates, self.gaps, "a date like the pool's")
        return dates if self.zone is None else dates.dt.tz_localize(self.zone, ambiguous=True)

    def encode(self, values: pd.Series) -> Array:
        days = _days(self.read(values).dt.tz_localize(None))[:, None]
        angles = 2 * np.pi * (days % self.periods) / self.periods
        return np.hstack([days, np.sin(angles), np.cos(angles)])

    def _dates(self, values: pd.Series) -> pd.Series:
        if values.dtype.kind == "M":
            return (values.dt.tz_convert(self.zone) if values.dt.tz else values).dt.tz_localize(None)
        texts = stripped(values)
        dates = as_dates(texts, self.form)
        day = re.sub(" %[HI].*", "", self.form)  # the same days may come with another kind of time, or none
        for form in dict.fromkeys(["ISO8601", *(day + time for time in ["", *TIMES] if "%" in day)]):
            if (unread := dates.isna() & texts.str.contains(r"\d\D").fillna(False)).any():
                dates = dates.fillna(as_dates(texts.where(unread), form))
        if dates.isna().all() and len(formats := date_formats(texts[~texts.isin(GAPS)].dropna())) == 1:
            dates = as_dates(texts, formats[0])  # another way of writing them, which leaves no doubt
        if self.zone is None:
            return dates
        return dates.dt.tz_localize("UTC").dt.tz_convert(self.zone).dt.tz_localize(None)


class Category(Column):
    """A 0/1 feature for each common value, a gap being one. Rare and unseen values have none set."""

    treatment, shrinks = "category", True

    def __init__(self, values: pd.Series, note: str = "") -> None:
        super().__init__(note)
        codes, levels = _levels(values)
        counts = pd.Series(np.bincount(codes), levels).groupby(level=0).sum()
        counts = counts.sort_values(ascending=False, kind="stable")
        self.levels, self.n_levels = counts.index[:MAX_CATEGORIES], len(counts)
        self.coverage = counts.to_numpy()[:MAX_CATEGORIES].cumsum() / len(values)  # by the commonest levels
        self.width = len(self.levels)

    def fit(self, values: pd.Series, most: int | None) -> None:
        self.width = min(self.width, most or self.width)
        if self.width < self.n_levels:
            self.note = self.note or f"the {self.width} commonest of {self.n_levels:,} values"
        self.levels = self.levels[: self.width]
        self.numbers = _numbers_of(self.levels)

    def encode(self, values: pd.Series) -> Array:
        codes, levels = _levels(values)
        found = self.levels.get_indexer(levels)
        if self.numbers:  # other readers turn 01 into 1, 401.10 into 401.1, and 6% into 6 or 0.06
            numbers = pd.to_numeric(pd.Series(levels), errors="coerce").astype(float).round(10)
            unsure = numbers.isin(list(self.numbers)) & ((found < 0) | (values.dtype.kind in "iuf"))
            for i, number in numbers[unsure].items():
                found[i], *others = self.numbers[number]
                if others and (values.dtype.kind in "iuf" or self.n_levels == self.width):
                    raise ValueError(
                        f"Column {values.name!r} has {levels[i]}, which could be any of the pool's "
                        f"{listed(self.levels[self.numbers[number]])}. Keep the column as text."
                    )
                found[i] = -1 if others else found[i]
        found, coverage = found[codes], self.coverage[self.width - 1]
        if np.mean(found >= 0) < coverage / 2 and (coverage == 1 or len(found) * coverage >= 20):
            _warn_unseen(values, found < 0, "values")
        return found[:, None] == np.arange(self.width)


class Text(Column):
    """TF-IDF, or its leading singular directions where the result must be dense."""

    treatment, width, shrinks = "text", TEXT_DIRECTIONS, True

    def fit(self, values: pd.Series, most: int | None) -> None:
        from sklearn.base import clone
        from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

        texts = sample_cells(stripped(values).dropna(), SAMPLE).tolist()
        terms = term_options(texts)
        counter = CountVectorizer(preprocessor=_lowered, dtype=float, **terms)
        counts = _term_counts(texts, counter.fit_transform)
        commonest = np.sort(np.argsort(-np.ravel(counts.sum(axis=0)), kind="stable")[:MAX_TERMS])
        self.counter = clone(counter).set_params(vocabulary=counter.get_feature_names_out()[commonest])
        self.tfidf = TfidfTransformer(sublinear_tf=True)
        X = self.tfidf.fit_transform(counts[:, commonest])
        self.directions = None if most is None else leading_directions(X, min(most, self.width))
        self.width = (X if self.directions is None else self.directions).shape[1]
        self.note = f"TF-IDF of {'character groups' if terms else 'words'}" + ", reduced" * (most is not None)

    def encode(self, values: pd.Series) -> Matrix:
        texts, blocks = plain_texts(values), []
        is_unseen = np.array(texts != "", dtype=bool)
        reduced = np.empty((len(texts), 0 if self.directions is None else self.width))
        for start in range(0, len(texts), BLOCK):
            rows = slice(start, start + BLOCK)
            block = self.tfidf.transform(_term_counts(texts.iloc[rows].tolist(), self.counter.transform))
            is_unseen[rows] &= block.getnnz(axis=1) == 0
            if self.directions is None:
                blocks.append(block)
            else:
                reduced[rows] = block @ self.directions
        if is_unseen.sum() > max(10, len(texts) / 2):
            _warn_unseen(values, is_unseen, "words")
        return sparse.vstack(blocks, format="csr") if blocks else reduced


def _term_counts(texts: list[str], count: Callable[[list[str]], Matrix]) -> Matrix:
    """Each text's counts of the terms. No term spans a space, so each distinct word is counted once."""
    split = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    words = split.flatten().dictionary_encode()
    shape = len(texts), len(words.dictionary)
    uses = sparse.csr_matrix((np.ones(len(words)), words.indices.to_numpy(), split.offsets.to_numpy()), shape)
    return (uses @ count(words.dictionary.to_pylist())).sorted_indices()


def plain_texts(values: pd.Series) -> pd.Series:
    """The cells as text, with "" for a gap however it is written."""
    texts = stripped(values)
    return texts.mask(texts.isin(BLANK_TEXTS)).fillna("")


def text_column(values: pd.Series) -> TextColumn:
    """The cells as a file's column of text, with booleans as digits."""
    if pd.api.types.infer_dtype(values) != "string":
        values = values.astype(object).map(as_text, na_action="ignore")
    cells = without(pa.chunked_array([pa.array(stripped(values).array, pa.string())]), GAPS)
    for truth, digit in (("true", "1"), ("false", "0")):
        cells = pc.if_else(pc.equal(pc.ascii_lower(cells), truth), digit, cells)
    return TextColumn(values.name, cells)


def _numbers_of(levels: pd.Index) -> dict[float, list[int]]:
    """For each number, the positions of the levels that some reader would turn into it."""
    positions: dict[float, list[int]] = {}
    for i, level in enumerate(levels):
        if re.fullmatch(NUMBER_LIKE, level):
            column = TextColumn(level, pa.chunked_array([[level]]))
            if (number := column.numbers(column.likeliest_mark("."))[0].as_py()) is not None:
                for value in {number, number / 100 if column.bare[1] == "%" else number}:
                    positions.setdefault(round(value, 10), []).append(i)
    return positions


def _lowered(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()  # macOS stores accents as characters of their own


def _size(numbers: Array) -> float:
    return float(np.abs(numbers).max(initial=0))


def _warn_unseen(values: pd.Series, is_unseen: Array, what: str) -> None:
    warnings.warn(
        f"Column {values.name!r} has only {what} that the model does not know in {is_unseen.sum():,} of "
        f"{len(values):,} rows, such as {str(values[is_unseen].iloc[0])[:60]!r}. Is it written as before?",
        skip_file_prefixes=PACKAGE,
    )


def stripped(values: pd.Series) -> pd.Series:
    """The values as text without outer spaces. 1, 1.0 and "1" are alike, and a blank is a gap."""
    if pd.api.types.infer_dtype(values) != "string":
        values = values.astype(object)
        values = pd.Series([*map(_text, values)], values.index, name=values.name).where(values.notna())
    texts = values.astype("string[pyarrow]").str.strip()
    return texts.mask((texts == "").fillna(False))


def _levels(values: pd.Series) -> tuple[Array, pd.Index]:
    """Each cell's place in a list of spellings, folded except in codes of a letter or two, such as Aa."""
    if values.dtype.kind in "iuf":
        codes, numbers = pd.factorize(values, use_na_sentinel=False)
        spellings = plain_texts(pd.Series(numbers))
    else:
        codes, spellings = pd.factorize(plain_texts(values))
    levels = [folded(text) if len(text) > 2 else text for text in spellings.tolist()]
    return codes, pd.Index(["" if level in BLANK_LEVELS else level for level in levels], dtype=object)


def _text(cell: Any) -> str:
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def sample_cells(values: pd.Series, n: int) -> pd.Series:
    """At most `n` of the values, always the same."""
    return values if len(values) <= n else values.sample(n, random_state=0)


def _days(dates: pd.Series) -> Array:
    return (dates.to_numpy("datetime64[us]") - np.datetime64("2000-01-01")) / np.timedelta64(1, "D")


def _check_read(values: pd.Series, read: pd.Series, gaps: list[str], expected: str) -> None:
    unread = stripped(values[read.isna().to_numpy()]).dropna()
    if len(unread := unread[~unread.isin(gaps)]):
        raise ValueError(f"Column {values.name!r} has {unread.iloc[0][:60]!r}, which is not {expected}.")
