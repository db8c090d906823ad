"""Recognise dates that are written as text."""

import re

import pandas as pd

DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    r"|\d\d?[-/ ]?[A-Za-z]{3,9}[-/ ]?\d\d(\d\d)?|[A-Za-z]{3,9}[- ]\d\d?,?[- ]\d{4})([ T]\d\d?:\d\d.{0,20})?"
)
DAY_FIRST = [f"%d{mark}%m{mark}%{year}" for mark in "/-" for year in "Yy"]
MONTH_FIRST = [f"%m{mark}%d{mark}%{year}" for mark in "/-" for year in "Yy"]
OTHERS = [
    "%Y.%m.%d",
    *(f"%d.%m.%{year}" for year in "Yy"),
    *(f"%d{mark}%{month}{mark}%{year}" for mark in ("", *" -/") for month in "bB" for year in "Yy"),
    *(f"%{month}{day}%Y" for day in (" %d, ", " %d ", "-%d-") for month in "bB"),
]
TIMES = [" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


def date_formats(texts: pd.Series, share: float = 1.0) -> list[str]:
    """The formats that read the most of these texts, and at least `share` of them.

    There are two, the day-first one leading, if nothing tells the day from the month.
    """
    head = texts.iloc[:50].tolist()
    dates = [match for text in head if (match := DATE.fullmatch(text))]
    if not dates or len(dates) < share * len(head):
        return []
    example, times = pd.Series([dates[0][0]]), TIMES if dates[0][4] else [""]
    formats = [day + time for day in DAY_FIRST + MONTH_FIRST + OTHERS for time in times]
    if re.match(r"\d{4}[-/]", dates[0][0]):
        formats = ["ISO8601"]
    counts = {form: as_dates(texts, form).count() for form in formats if as_dates(example, form).count()}
    best = [form for form, count in counts.items() if count == max(*counts.values(), share * len(texts))]
    return best[:1] if best and "%m" not in best[0] else best  # "May" is a month's short and full name


def as_dates(values: pd.Series, form: str) -> pd.Series:
    """Dates without a time zone, in UTC if they had one. What does not fit the format is a gap."""
    return pd.to_datetime(values, format=form, errors="coerce", utc=True).dt.tz_localize(None)
