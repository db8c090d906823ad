"""What each kind of column becomes: numbers, dates, categories, free text, or nothing."""

import re
import unicodedata
import warnings
from datetime import datetime
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from caal_core.data.columns.roles import is_code, is_identifier, names_ids
from caal_core.data.names import folded, listed
from caal_core.data.tables.cells import GAPS, NUMBER_GAPS, NUMBER_LIKE, TextColumn, as_text, without
from caal_core.data.tables.dates import TIMES, as_dates, date_formats
from caal_core.data.tables.options import Metadata
from caal_core.data.text.texts import term_options
from caal_core.parts import Array, Matrix
from caal_core.solvers.svd import leading_directions

MAX_CATEGORIES = 64
TEXT_DIRECTIONS = 32  # features of a text that stands beside other columns
MAX_TERMS = 50_000
SAMPLE = 20_000  # rows that a text's terms and directions are found from
BLOCK = 100_000  # texts encoded at a time
BLANK_TEXTS = [*GAPS, "None"]  # some reader takes each for a gap, so they are all one
BLANK_LEVELS = {folded(text) for text in BLANK_TEXTS if len(text) > 2}
ALL_DIFFERENT = "a different value in nearly every row"
MEDIA_FILE = r"(?i).*\.(?:jpe?g|png|gif|bmp|tiff?|webp|dcm|wav|mp[34]|flac|ogg)"
MEDIA_NOTE = (
    "names of image or sound files, which are not opened. Compute an embedding for each, and pass the "
    "array of them as the pool, or a DataFrame with a column that holds each row's vector"
)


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


class Number(Column):
    """Numbers, booleans and durations, however they are written.

    Parameters
    ----------
    sample : the pool's known values, or some of them.
    decimal, unit : how the pool writes them.
    gaps : further texts that mean a gap, or None if all that is no number does.
    """

    treatment, width = "number", 1

    def __init__(self, sample: Array, decimal: str, unit: str, gaps: tuple[str, ...] | None = ()) -> None:
        super().__init__(f"gaps: {listed(gaps, 5)}" if gaps else "")
        self.size = _size(sample)
        self.decimal, self.unit, self.gaps = decimal, unit, gaps

    def read(self, values: pd.Series) -> pd.Series:
        if values.dtype.kind in "biufm":
            return values
        column = _text_column(values, self.gaps or ())
        mark = column.likeliest_mark(self.decimal)
        numbers = pd.Series(column.numbers(mark).to_numpy(), values.index, name=values.name)
        if self.gaps is not None:
            _check_read(values, numbers, [*GAPS, *NUMBER_GAPS, *self.gaps], "a number like the pool's")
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
        self.gaps = [*BLANK_TEXTS, *_texts(values[dates.isna()]).dropna().unique()]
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
        texts = _texts(values)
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
        from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

        texts = _sample(_texts(values).dropna(), SAMPLE).tolist()
        terms = term_options(texts)
        self.counter = CountVectorizer(max_features=MAX_TERMS, preprocessor=_lowered, dtype=float, **terms)
        self.tfidf = TfidfTransformer(sublinear_tf=True)
        X = self.tfidf.fit_transform(self.counter.fit_transform(texts))
        self.directions = None if most is None else leading_directions(X, min(most, self.width))
        self.width = (X if self.directions is None else self.directions).shape[1]
        self.note = f"TF-IDF of {'character groups' if terms else 'words'}" + ", reduced" * (most is not None)

    def encode(self, values: pd.Series) -> Matrix:
        texts, blocks = plain_texts(values), []
        is_unseen = np.array(texts != "", dtype=bool)
        reduced = np.empty((len(texts), 0 if self.directions is None else self.width))
        for start in range(0, len(texts), BLOCK):
            rows = slice(start, start + BLOCK)
            block = self.tfidf.transform(self._counts(texts.iloc[rows]))
            is_unseen[rows] &= block.getnnz(axis=1) == 0
            if self.directions is None:
                blocks.append(block)
            else:
                reduced[rows] = block @ self.directions
        if is_unseen.sum() > max(10, len(texts) / 2):
            _warn_unseen(values, is_unseen, "words")
        return sparse.vstack(blocks, format="csr") if blocks else reduced

    def _counts(self, texts: pd.Series) -> Matrix:
        """Each text's counts of the terms. No term spans a space, so each distinct word is analysed once."""
        split = pc.ascii_split_whitespace(pa.array(texts.tolist(), pa.large_string()))
        words = split.flatten().dictionary_encode()
        shape = len(texts), len(words.dictionary)
        uses = sparse.csr_matrix(
            (np.ones(len(words)), words.indices.to_numpy(), split.offsets.to_numpy()), shape
        )
        return (uses @ self.counter.transform(words.dictionary.to_pylist())).sorted_indices()


def recognise(values: pd.Series, about: Metadata, keep: bool = False, lenient: bool = False) -> Column:
    """The encoding for a column of the pool.

    With `keep`, it is not taken for ids or codes. If `lenient`, later text among its numbers is a gap.
    """
    name = str(values.name)
    if values.dtype.kind in "biufm":
        numbers = values.dt.total_seconds() if values.dtype.kind == "m" else values
        how = about.decimal or ".", about.units.get(name, ""), None if lenient else ()
        return _numeric(values, numbers.to_numpy(dtype=float, na_value=np.nan), how, keep)
    known = values.dropna()
    if known.empty:
        return Column("empty")
    if values.dtype.kind == "c":
        raise ValueError(
            f"Column {values.name!r} holds complex numbers. Give their parts as separate columns."
        )
    if values.dtype.kind == "M":
        return Date(values, about.dates.get(name, "ISO8601"))
    if not pd.api.types.is_scalar(first := known.iloc[0]) and not isinstance(first, PathLike):
        is_list = isinstance(first, list | tuple | np.ndarray) and all(map(pd.api.types.is_number, first))
        even = is_list and len(first) and all(np.shape(cell) == (len(first),) for cell in known)
        if even or not isinstance(first, list | tuple | set):
            return Vector(len(first)) if even else Column(f"holds {type(first).__name__} objects")

    texts = _texts(values)
    known = texts[texts.notna() & ~texts.isin(BLANK_TEXTS)]
    if known.empty:
        return Column("empty")
    distinct = pd.Series(known.unique())
    sample = _sample(distinct, 1000)
    is_declared = name in about.text or isinstance(values.dtype, pd.CategoricalDtype)
    if not is_declared and (number := _written_numbers(values, distinct, about.decimal or ".", keep)):
        return number
    if formats := date_formats(known, share=0.9):
        if len(formats) > 1:
            return Category(values, "dates whose day and month cannot be told apart: convert them first")
        return Date(values, formats[0])

    n_words = np.mean([len(text.split()) for text in sample])
    is_prose = n_words >= 3 or sample.str.contains("[\u0e00-\u0e7f\u3040-\u9fff]{6}").mean() > 0.5
    if not keep and not is_prose and names_ids(values.name, len(distinct), len(known)):
        return Identifier()
    if not keep and len(distinct) > len(known) / 2 and sample.str.fullmatch(MEDIA_FILE).mean() > 0.9:
        return Column(MEDIA_NOTE)
    is_varied = len(distinct) > min(MAX_CATEGORIES, len(known) / 2)
    if is_varied and (is_prose or (n_words >= 2 and len(distinct) > MAX_CATEGORIES)):
        return Text()
    if len(known) >= 20 and len(distinct) >= 0.95 * len(known):
        return Text() if keep else Column(ALL_DIFFERENT)
    return Category(values)


def plain_texts(values: pd.Series) -> pd.Series:
    """The cells as text, with "" for a gap however it is written."""
    texts = _texts(values)
    return texts.mask(texts.isin(BLANK_TEXTS)).fillna("")


def _numeric(values: pd.Series, numbers: Array, written: tuple[Any, ...], keep: bool) -> Column:
    """The encoding for a column of numbers. `written` are the other arguments of `Number`."""
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return Column("empty")
    if not keep and is_identifier(values.name, known):
        return Identifier()
    if not keep and is_code(values.name, known):
        return Category(values, "numbers taken for codes")
    return Number(known[:: len(known) // 100 + 1], *written)


def _written_numbers(values: pd.Series, distinct: pd.Series, decimal: str, keep: bool) -> Column | None:
    """The encoding for text that is numbers or booleans, with at most a few words for gaps among them."""
    sample = _sample(distinct, 1000)
    if sample.str.fullmatch("(?i:true|false)").all():
        return Number(np.ones(1), decimal, "")
    if sample.str.fullmatch(NUMBER_LIKE).mean() < 0.5 or sample.str.fullmatch(r"0\d+|\d{19,}").any():
        return None
    column = _text_column(values, ())
    mark = column.likeliest_mark(decimal)
    numbers = column.numbers(mark).to_numpy()
    words = _texts(values[np.isnan(numbers)]).dropna().drop_duplicates()
    words = words[~words.isin([*GAPS, *NUMBER_GAPS])]
    if 10 * len(words) > len(distinct):
        return None
    return _numeric(values, numbers, (mark, column.bare[1], tuple(words)), keep)


def _text_column(values: pd.Series, gaps: tuple[str, ...]) -> TextColumn:
    if pd.api.types.infer_dtype(values) != "string":
        values = values.astype(object).map(as_text, na_action="ignore")
    cells = without(pa.chunked_array([pa.array(_texts(values).array, pa.string())]), [*GAPS, *gaps])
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
        stacklevel=2,
    )


def _texts(values: pd.Series) -> pd.Series:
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


def _sample(values: pd.Series, n: int) -> pd.Series:
    return values if len(values) <= n else values.sample(n, random_state=0)


def _days(dates: pd.Series) -> Array:
    return (dates.to_numpy("datetime64[us]") - np.datetime64("2000-01-01")) / np.timedelta64(1, "D")


def _check_read(values: pd.Series, read: pd.Series, gaps: list[str], expected: str) -> None:
    unread = _texts(values[read.isna().to_numpy()]).dropna()
    if len(unread := unread[~unread.isin(gaps)]):
        raise ValueError(f"Column {values.name!r} has {unread.iloc[0][:60]!r}, which is not {expected}.")
