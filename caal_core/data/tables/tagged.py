"""Cut text into the records of RIS, PubMed, Web of Science and BibTeX, however their files were joined.

The parsers pass over whatever they do not expect, so each is given whole records of its own format, and
the text between records is checked here.
"""

import csv
import re
from collections.abc import Iterator
from io import StringIO

import pandas as pd
import pyarrow as pa
import rispy

from caal_core.data.tables.options import Metadata, check_size

type Record = dict[str, str]  # a field that is repeated has a line for each value

RIS_NAMES = {tag: name for tag, name in rispy.TAG_KEY_MAPPING.items() if tag not in ("ER", "UK")} | {
    "M1": "miscellaneous1"  # "note" is a column of our exports
}
NEWER_TAGS = {"T1": "TI", "N2": "AB", "A1": "AU", "Y1": "PY"}
LISTS = ("authors", "keywords", "urls")  # how the names end of fields whose values are set apart by "; "
PUBMED_NAMES = {
    "PMID": "pmid", "TI": "title", "BTI": "book_title", "AB": "abstract", "FAU": "authors", "DP": "date",
    "JT": "journal", "VI": "volume", "IP": "issue", "PG": "pages", "OT": "keywords", "MH": "mesh_terms",
    "AD": "author_address", "LA": "language", "IS": "issn", "PT": "publication_type",
}  # fmt: skip
WOS_NAMES = rispy.config.WOK_TAG_KEY_MAPPING
WOS_LISTS = {*rispy.config.WOK_LIST_TYPE_TAGS, "BE", "C1"}  # a line to each value; other fields wrap
MOST_NOTICES = 20  # lines between two records
WRAP = "\v"  # stands for a line break within one value

TAG = r"[A-Z][A-Z\d]  -"
PUBMED_TAG = r"[A-Z][A-Z\d ]{3}-"
WOS_FILE = r"FN (?:Clarivate|Thomson|ISI)"
ENTRY = r"[ \t]*@\w+[ \t]*[{(]"
TAGGED_START = rf"TY  -|PMID- |{WOS_FILE}|PT [A-Z] *\n"
START = rf"{TAGGED_START}|{ENTRY}"
PUBMED_LINE = rf"\n(?!{START})(?:{PUBMED_TAG}|[ \t]).*"  # a field, or more of one
# A record ends at its last line, or else where another starts. In RIS, fields may come before the type.
RECORD = re.compile(
    rf"(?P<pubmed>\nPMID- .*(?:{PUBMED_LINE}|\n(?!{START}).+{PUBMED_LINE})*+)"
    rf"|(?P<wos>\nPT [A-Z] *(?=\n)(?:\n(?!ER *\n|EF *\n|{START}).*)*+)(?:\nER *(?=\n))?"
    rf"|(?P<bibtex>\n{ENTRY}.*(?:\n(?!{TAGGED_START}).*)*+)"
    rf"|(?=\n{TAG})(?P<ris>(?:\n(?!ER  -|{START}).*)*+(?:\nTY  -.*)*+(?:\n(?!ER  -|{START}).*)*+)"
    r"(?P<end>\nER  -)?"
)
RUN_ON = (  # starts of files that were joined to one without a last line break
    r"TY  - (?<=[^\n]{6})[A-Z]+ *\n",
    r"PMID- (?<=[^\n]{7})\d+ *\n[A-Z]{2}",
    r"FN (?<=[^\n]{4})(?:Clarivate|Thomson|ISI).*\nVR ",
    r"@(?<=[^\n ]@)(?:(?i:string|preamble)\{|[A-Za-z]+\{[^,\n]*,\s*\n\s*\w+ *=)",
)
WRAPPED = re.compile(rf"\n(?!{TAG})")
NOTICE = re.compile(r"[\w ]{1,60}:.*|[^,;\t]*")  # such as "Provider: …", or a record's number


class _Tags(dict[str, str]):
    """Maps any tag to itself, and holds it from then on. So the parsers take every tag for a list."""

    def __missing__(self, tag: str) -> str:
        return self.setdefault(tag, tag)


class _PubMedParser(rispy.RisParser):
    START_TAG = "PMID"

    def parse_line(self, line: str) -> tuple[str, str]:
        return line[:4].rstrip(), line[5:].strip()


_TAGS = _Tags()
_EVERY_VALUE = {"mapping": _TAGS, "list_tags": _TAGS, "delimiter_tags_mapping": {}}
_RIS, _WOS, _PUBMED = (kind(**_EVERY_VALUE) for kind in (rispy.RisParser, rispy.WokParser, _PubMedParser))


def read_tagged(text: str) -> pd.DataFrame:
    """A row of text for each record. Text that may hold records of no known format is refused."""
    return _as_table(list(_records(_tidied(text))))


def read_embase(text: str) -> pd.DataFrame:
    """Embase's CSV with "fields by row": a line for each field, and a record from each title on."""
    records: list[Record] = []
    for name, *values in filter(None, csv.reader(StringIO(text.replace("\ufeff", ""), newline=""))):
        if name == "TITLE":
            records.append({})
        if records and any(values):
            records[-1][name] = "\n".join(filter(None, [records[-1].get(name), *values]))
    return _as_table(records)


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """The records as an ordinary table: each field on one line, and gaps for those that a record lacks."""
    marks = {name: "; " if name.endswith((*LISTS, "notes")) else " " for name in table.columns}
    table = pd.DataFrame({name: table[name].str.replace("\n", mark) for name, mark in marks.items()})
    return table.mask(table == "")


def _as_table(records: list[Record]) -> pd.DataFrame:
    names = dict.fromkeys(name for record in records for name in record)
    check_size(len(records), len(names))
    columns = {
        name: pa.array([record.get(name, "") for record in records], pa.large_string()) for name in names
    }
    return Metadata(references=True).attach(pa.table(columns).to_pandas())


def _tidied(text: str) -> str:
    """The text with a line break before every line, and the start of each record on a line of its own."""
    text = "\n" + re.sub(r"\r\r*\n?", "\n", text).replace("\ufeff", "") + "\n"
    text = re.sub(r"\n([A-Z][A-Z\d])(?!  -)[ \u00a0]{1,2}[-–](?=\s)", r"\n\1  -", text)  # from a web page
    text = re.sub(rf"\n(ER  - *|E[RF])(?={TAG}|{START})", r"\n\1\n", text)
    for start in RUN_ON:
        text = re.sub(start, r"\n\g<0>", text)
    return text


def _records(text: str) -> Iterator[Record]:
    position = 0
    for found in RECORD.finditer(text):
        _check_between(text, position, found.start())
        position = found.end()
        if found["pubmed"]:
            yield _pubmed(found["pubmed"])
        elif found["wos"]:
            yield _wos(found["wos"])
        elif found["bibtex"]:
            from caal_core.data.tables.bibtex import read_entries

            records, comments = read_entries(found["bibtex"], text.count("\n", 0, found.start()))
            for line, comment in comments:
                _check_notices(comment, line)
            yield from records
        elif found["ris"].strip():
            if not found["end"] and ("\nTY  -" not in found["ris"] or found["ris"].count("\nTI  -") > 1):
                line = text.count("\n", 0, found.start()) + 1
                raise ValueError(f"Nothing shows where the record at line {line} ends. Add a line 'ER  - '.")
            yield _ris(found["ris"])
    _check_between(text, position, len(text))


def _check_between(text: str, start: int, end: int) -> None:
    if (between := text[start:end]).strip() and not _are_notices(between):
        _check_notices(between, text.count("\n", 0, end - len(between.lstrip())))


def _are_notices(text: str) -> bool:
    """Whether text between records is no more than the headings, links and comments that databases add."""
    lines = [line for line in map(str.strip, text.split("\n")) if line and line[0] != "%"]
    return (
        len(lines) <= MOST_NOTICES
        and sum(not NOTICE.fullmatch(line) for line in lines) <= 1
        and not re.search(rf"(?m){TAG}|^\s*(?:{PUBMED_TAG} |(?:TI|AB|%0) |ER$)", text)
    )


def _check_notices(text: str, line: int) -> None:
    if not _are_notices(text):
        raise ValueError(
            f"The text from line {line} on is no RIS, PubMed, Web of Science or BibTeX record: "
            f"{text.strip()[:60]!r}. Delete it, or save it as a file of its own and pass a list of the files."
        )


def _fields(parser: rispy.RisParser, lines: list[str]) -> dict[str, list[str]]:
    """Every value of every tag of one record."""
    (fields,) = parser.parse_lines(iter([parser.START_TAG, *lines, "ER  -"]))
    fields[parser.START_TAG] = [*fields[parser.START_TAG]][1:]  # less the blank line that began it
    return fields


def _ris(text: str) -> Record:
    fields = _fields(_RIS, WRAPPED.sub(WRAP, text).split("\n")[1:])
    for old, new in NEWER_TAGS.items():
        if old in fields and not any(fields.get(new, ())):
            fields[new] = fields.pop(old)
    record = {}
    for tag, values in fields.items():
        name, value = RIS_NAMES.get(tag, tag), "\n".join(filter(None, values))
        if WRAP in value:
            mark = "\n" if name.endswith((*LISTS, "notes")) else " "
            value = mark.join(filter(None, map(str.strip, value.split(WRAP))))
        record[name] = value
    return record


def _pubmed(text: str) -> Record:
    unwrapped = " ".join(map(str.strip, re.split(rf"\n(?!{PUBMED_TAG})", text)))
    fields = _fields(_PUBMED, unwrapped.split("\n"))
    for usual, other in (("FAU", "AU"), ("TI", "BTI")):
        if usual not in fields and other in fields:
            fields[usual] = fields.pop(other)
    record = {PUBMED_NAMES.get(tag, f"pubmed_{tag}"): "\n".join(values) for tag, values in fields.items()}
    ids = (*fields.get("AID", ()), *fields.get("LID", ()))
    dois = [name.removesuffix("[doi]").strip() for name in ids if name.endswith("[doi]")]
    return record | {"doi": dois[0]} if dois else record


def _wos(text: str) -> Record:
    fields = _fields(_WOS, [line for line in text.split("\n") if line.strip()])
    return {
        WOS_NAMES.get(tag, f"wos_{tag}"): ("\n" if tag in WOS_LISTS else " ").join(values)
        for tag, values in fields.items()
    }
