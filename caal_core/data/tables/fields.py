"""Give the fields of references common names, whichever database wrote them."""

import re
from collections.abc import Iterable

import pandas as pd

from caal_core.data.names import distinct, folded
from caal_core.data.tables.tagged import LISTS, WOS_NAMES

ID = "reference_id"
SYNONYMS = {  # in lower case, with spaces for underscores. The first that a record has is taken.
    "title": ["article title", "document title", "primary title"],
    "abstract": ["abstract note", "notes abstract"],
    "authors": ["author", "author names", "first authors"],
    "year": ["publication year", "published year"],
    "journal": [
        "secondary title", "alternate title3", "journal name", "source title", "publication title",
        "publication name", "journal/book", "journaltitle", "booktitle",
    ],
    "volume": [],
    "issue": ["number"],
    "start_page": ["page start", "beginning page", "first page"],
    "end_page": ["page end", "ending page", "last page"],
    "pages": [],
    "doi": [],
    "pmid": ["pubmed id", "medline pmid"],
    "keywords": ["author keywords", "manual tags", "automatic tags"],
    "notes": [],
    "urls": ["url", "link"],
    "date": [],
    "issn": [],
    "language": ["language of original document", "article language"],
    "publisher": [],
    "accession_number": ["ut (unique wos id)", "eid"],
    "entry_type": ["item type"],
}  # fmt: skip
MARKERS = {"doi", "pmid", "eid", "covidence #", "asreview label", "type of reference"}
NO_ABSTRACT = "[No abstract available]"  # as Scopus writes a gap


def names_references(columns: Iterable[object]) -> bool:
    """Whether a sheet has a title, an abstract or authors, and a column that only references have."""
    names = {*map(_spelling, _without_tags([*map(str, columns)]))}
    has = {name for name, others in SYNONYMS.items() if names & {name, *others}}
    return "title" in has and bool(has & {"abstract", "authors"}) and bool((names | has) & MARKERS)


def with_common_fields(table: pd.DataFrame, is_sheet: bool) -> pd.DataFrame:
    """One file's text cells, with the common fields first. Other columns keep their names."""
    table = table.set_axis(distinct(_without_tags([*map(str, table.columns)])), axis=1)
    others, blank = dict(table.items()), pd.Series("", table.index, dtype="str")
    common = _taken_from(others)
    if "title" not in common and "abstract" not in common:
        raise ValueError("It has neither titles nor abstracts, so it cannot be read as references.")
    others = dict(zip(distinct([*common, *others])[len(common) :], others.values(), strict=True))
    table = pd.DataFrame({"title": blank, "abstract": blank} | common | others)
    for name in table.columns:
        if name in ("title", "abstract") or name.endswith(LISTS):
            table[name] = table[name].str.replace("\n", "; " if name.endswith(LISTS) else " ")
    if (is_gap := table["abstract"] == NO_ABSTRACT).any():
        table["abstract"] = table["abstract"].mask(is_gap, "")
    if is_sheet and "authors" in table and ID not in table:  # our own exports have them listed
        table["authors"] = _listed_authors(table["authors"])
    return _with_pages(_with_years(table))


def all_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table with text for its names and cells, and blanks for its gaps."""
    return table.convert_dtypes().astype("str").fillna("").rename(columns=str)


def cells_of(table: pd.DataFrame, name: str) -> pd.Series:
    """A column, or blanks if the table lacks it."""
    return table[name] if name in table else pd.Series("", table.index, dtype="str")


def _taken_from(columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """The common fields, whose cells are taken out of these columns."""
    common: dict[str, pd.Series] = {}
    spellings = {source: _spelling(source) for source in columns}
    for name, synonyms in SYNONYMS.items():
        for source in (s for said in (_spelling(name), *synonyms) for s in spellings if spellings[s] == said):
            cells = columns.pop(source)
            if name not in common:
                common[name] = cells
                continue
            is_blank = common[name] == ""
            common[name] = common[name].mask(is_blank, cells)
            if (rest := cells.mask(is_blank, "")).any():
                columns[source] = rest
    return common


def _spelling(name: str) -> str:
    return folded(name.replace("_", " "))


def _without_tags(names: list[str]) -> list[str]:
    """Web of Science heads its tab-delimited files with its tags."""
    return [WOS_NAMES.get(name, name) for name in names] if {"PT", "TI", "UT"} <= {*names} else names


def _listed_authors(authors: pd.Series) -> pd.Series:
    """Names with semicolons between them, where a sheet has "and", or a comma after the initials."""
    listed = authors.str.replace(" and ", "; ").str.replace(r"( [A-Z][A-Z.-]*), ", r"\1; ", regex=True)
    return authors.where(authors.str.contains(";"), listed)


def _with_years(table: pd.DataFrame) -> pd.DataFrame:
    """The table with four digits for a year. A whole date in their place moves to `date`."""
    given, date = cells_of(table, "year"), cells_of(table, "date")
    texts = given.mask(given == "", date)
    year = texts.map({text: _year(text) for text in texts.unique()}).astype("str")
    if (is_date := (year != "") & (date == "") & (given.str.strip("/").str.removesuffix(".0") != year)).any():
        table["date"] = date.mask(is_date, given)
    return table.assign(year=year.mask(year == "", given)) if year.any() else table


def _year(text: str) -> str:
    found = re.search(r"(?<!\d)(?:1[5-9]|20)\d\d", text)
    return found[0] if found else ""


def _with_pages(table: pd.DataFrame) -> pd.DataFrame:
    """The table with `start_page` and `end_page` in place of `pages`."""
    if "pages" not in table or cells_of(table, "start_page").any():
        return table
    pages, span = table.pop("pages"), r"^(\w+) ?[-–]+ ?(\w+)$"
    last = pages.str.replace(span, r"\2", regex=True)
    return table.assign(
        start_page=pages.str.replace(span, r"\1", regex=True), end_page=last.mask(last == pages, "")
    )
