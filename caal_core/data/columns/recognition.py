"""Which kind each column of a pool is, told by its name and its values."""

from collections.abc import Callable
from functools import partial
from os import PathLike

import numpy as np
import pandas as pd

from caal_core.data.columns.kinds import (
    BLANK_TEXTS,
    CLOCK,
    MAX_CATEGORIES,
    Category,
    Clock,
    Column,
    Date,
    Details,
    Identifier,
    Number,
    NumbersAndWords,
    Text,
    Vector,
    plain_texts,
    sample_cells,
    stripped,
    text_column,
)
from caal_core.data.columns.roles import ID, is_code, is_identifier, may_be_ids, names_ids, words
from caal_core.data.tables import fields
from caal_core.data.tables.cells import GAPS, NUMBER_GAPS, NUMBER_LIKE
from caal_core.data.tables.dates import date_formats
from caal_core.data.tables.options import Metadata
from caal_core.parts import Array

FEW_WORDS, FEW_CELLS = 0.1, 0.2  # texts stand among numbers if they are so few of the values, or of the cells
READ_FIELDS = ("title", "abstract")  # of a reference
NAMED_ID, SEEMS_ID = "named as an id", "seems to number the rows"
MAY_BE_ID = "long whole numbers, nearly all different"
ALL_DIFFERENT = "a different value in nearly every row"
MEDIA_FILE = r"(?i).*\.(?:jpe?g|png|gif|bmp|tiff?|webp|dcm|wav|mp[34]|flac|ogg)"
MEDIA_NOTE = (
    "names of image or sound files, which are not opened. Compute an embedding for each, and pass the "
    "array of them as the pool, or a DataFrame with a column that holds each row's vector"
)


def declared(values: pd.Series, about: Metadata, keep: bool = False) -> Column | None:
    """The encoding for a column whose purpose is known from the file's format, or else None."""
    if about.references and values.name in READ_FIELDS:
        return Text() if (plain_texts(values) != "").any() else Column("empty")
    if keep:
        return None
    if about.references:
        return Identifier(NAMED_ID) if values.name == fields.ID else Details("a field of a reference")
    return Details("another tool's bookkeeping") if values.name in about.bookkeeping else None


def recognise(values: pd.Series, about: Metadata, keep: bool = False, lenient: bool = False) -> Column:
    """The encoding for a column of the pool.

    With `keep`, it is not taken for ids or codes. If `lenient`, later text among its numbers is a gap.
    """
    name = str(values.name)
    if values.dtype.kind in "biufm":
        numbers = values.dt.total_seconds() if values.dtype.kind == "m" else values
        number = partial(
            Number, decimal=about.decimal or ".", unit=about.units.get(name, ""), lenient=lenient
        )
        return _numeric(values, numbers.to_numpy(dtype=float, na_value=np.nan), keep, number)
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

    texts = stripped(values)
    known = texts[texts.notna() & ~texts.isin(BLANK_TEXTS)]
    if known.empty:
        return Column("empty")
    distinct = pd.Series(known.unique())
    sample = sample_cells(distinct, 1000)
    is_declared = name in about.text or isinstance(values.dtype, pd.CategoricalDtype)
    if not is_declared and (written := _written_numbers(values, distinct, about.decimal or ".", keep)):
        return written
    if not is_declared and sample.str.fullmatch(CLOCK).all() and distinct.str.fullmatch(CLOCK).all():
        return Clock("times, in seconds")
    if formats := date_formats(known, share=0.9):
        if len(formats) > 1:
            return Category(values, "dates whose day and month cannot be told apart: convert them first")
        return Date(values, formats[0])

    n_words = np.mean([len(text.split()) for text in sample])
    is_prose = n_words >= 3 or sample.str.contains("[\u0e00-\u0e7f\u3040-\u9fff]{6}").mean() > 0.5
    if not keep and not is_prose and names_ids(values.name, len(distinct), len(known)):
        return _identifier(values)
    if not keep and len(distinct) > len(known) / 2 and sample.str.fullmatch(MEDIA_FILE).mean() > 0.9:
        return Column(MEDIA_NOTE)
    is_varied = len(distinct) > min(MAX_CATEGORIES, len(known) / 2)
    if is_varied and (is_prose or (n_words >= 2 and len(distinct) > MAX_CATEGORIES)):
        return Text()
    if len(known) >= 20 and len(distinct) >= 0.95 * len(known):
        return Text() if keep else Column(ALL_DIFFERENT)
    return Category(values)


def _numeric(values: pd.Series, numbers: Array, keep: bool, number: Callable[[Array], Column]) -> Column:
    """The encoding for a column of numbers. If they are amounts, `number` makes it from some of them."""
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return Column("empty")
    if not keep and is_identifier(values.name, known):
        return _identifier(values)
    if not keep and is_code(values.name, known):
        return Category(values, "numbers taken for codes")
    column = number(known[:: len(known) // 100 + 1])
    if not keep and may_be_ids(known):
        column.note = MAY_BE_ID
    return column


def _identifier(values: pd.Series) -> Column:
    return Identifier(NAMED_ID if ID.fullmatch(words(values.name)) else SEEMS_ID)


def _written_numbers(values: pd.Series, distinct: pd.Series, decimal: str, keep: bool) -> Column | None:
    """The encoding for text that is numbers or booleans, with at most a few other texts among them."""
    sample = sample_cells(distinct, 1000)
    if sample.str.fullmatch("(?i:true|false)").all():
        return Number(np.ones(1), decimal, "")
    if sample.str.fullmatch(NUMBER_LIKE).mean() < 0.5 or sample.str.fullmatch(r"0\d+|\d{19,}").any():
        return None
    column = text_column(values)
    mark = column.likeliest_mark(decimal)
    numbers = column.numbers(mark).to_numpy()
    texts = stripped(values[np.isnan(numbers)]).dropna()
    texts = texts[~texts.isin([*GAPS, *NUMBER_GAPS])]
    if texts.empty:
        return _numeric(values, numbers, keep, partial(Number, decimal=mark, unit=column.bare[1]))
    if texts.nunique() > FEW_WORDS * len(distinct) and len(texts) > FEW_CELLS * values.count():
        return None
    return _numeric(
        values, numbers, keep, partial(NumbersAndWords, decimal=mark, unit=column.bare[1], words=texts)
    )
