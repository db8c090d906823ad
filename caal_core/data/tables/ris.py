"""Write references as RIS, and take back the columns that were written into their notes."""

import json
import os
import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress

import pandas as pd

from caal_core.data.files import replacing
from caal_core.data.tables.decisions import ASREVIEW_NOTES, DECISION, IRRELEVANT, RELEVANT, with_decisions
from caal_core.data.tables.fields import all_text, cells_of, with_common_fields
from caal_core.data.tables.tagged import LISTS, RIS_NAMES

TAGS = {name: tag for tag, name in (RIS_NAMES | {"T2": "journal", "IS": "issue"}).items()}
TYPES = {  # of BibTeX and Zotero
    "article": "JOUR", "journalarticle": "JOUR", "book": "BOOK", "inbook": "CHAP", "incollection": "CHAP",
    "booksection": "CHAP", "inproceedings": "CPAPER", "conference": "CPAPER", "conferencepaper": "CPAPER",
    "phdthesis": "THES", "mastersthesis": "THES", "thesis": "THES", "techreport": "RPRT", "report": "RPRT",
}  # fmt: skip
UNTAGGED = "fields"  # the name of the note that holds the fields for which RIS has no tag
OUR_NOTE = re.compile(r"(?:<p>)?caal_(.+?): (.+?)(?:</p>)?")
AS_JSON = json.JSONEncoder(ensure_ascii=False).encode


def write_ris(
    table: pd.DataFrame,
    path: str | os.PathLike[str],
    included: Iterable[bool | None],
    added: Collection[Hashable] = (),
) -> None:
    """Write a whole RIS file or, on failure, leave what was there.

    A field goes under its RIS tag. Those that have none share a note, from which they are read back.

    Parameters
    ----------
    table : references, with titles or abstracts.
    path : the file to write.
    included : for each row, whether it was included, or None if that is open. This becomes the first
        note, in the words that ASReview reads.
    added : columns that get a note each, such as `caal_rank: 3`, and are read back under their names.
    """
    texts, ours = all_text(table.reset_index(drop=True)), [str(name) for name in added]
    fields = with_decisions(with_common_fields(texts.drop(columns=ours), is_sheet=True))
    tags = {name: _tag(name) for name in fields.columns}
    rows = zip(_rows(fields), _rows(texts[ours]), included, strict=True)
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="\r\n") as file,
    ):
        for record, notes, decision in rows:
            file.write("\n".join(_lines(record, tags, notes, None if pd.isna(decision) else bool(decision))))


def with_noted_columns(table: pd.DataFrame) -> pd.DataFrame:
    """One file's records, in which the notes that `write_ris` made are columns again."""
    notes = cells_of(table, "notes")
    if not notes.str.contains("caal_").any():
        return table
    noted = pd.DataFrame([*map(_from_notes, notes.tolist())], table.index, dtype="str").fillna("")
    table = table.assign(notes="")
    return table.assign(
        **{name: cells.mask(cells == "", cells_of(table, name)) for name, cells in noted.items()}
    )


def _rows(table: pd.DataFrame) -> Iterator[dict[str, str]]:
    """Each row's cells that are not blank."""
    names = table.columns.tolist()
    for _, *cells in zip(table.index, *(cells.tolist() for _, cells in table.items()), strict=True):
        yield {name: cell for name, cell in zip(names, cells, strict=True) if cell}


def _tag(name: str) -> str | None:
    is_own = re.fullmatch(r"[A-Z][A-Z\d]", name) and name not in (*RIS_NAMES, "ER", "UK")  # rispy fails on UK
    return name if is_own else TAGS.get(name)


def _lines(
    record: dict[str, str], tags: dict[str, str | None], notes: dict[str, str], included: bool | None
) -> Iterator[str]:
    kind = record.pop("type_of_reference", "") or TYPES.get(record.get("entry_type", "").lower())
    yield f"TY  - {(kind or ('JOUR' if 'journal' in record else 'GEN')).splitlines()[0]}"
    yield f"N1  - {ASREVIEW_NOTES[included]}"  # ASReview takes the first note that has such words
    yield from (f"N1  - caal_{name}: {_as_json(text)}" for name, text in notes.items())
    untagged: dict[str, str] = {}
    for name, text in record.items():
        if name == DECISION and text in (RELEVANT, IRRELEVANT):
            untagged |= {} if included == (text == RELEVANT) else {"earlier_decision": text}
        elif (tag := tags[name]) is None:
            untagged[name] = text
        elif name in ("title", "abstract"):
            yield _line(tag, " ".join(text.splitlines()))
        else:
            values = (text.replace("; ", "\n") if name.endswith(LISTS) else text).splitlines()
            yield from (_line(tag, value) for value in values if value)
    if untagged:
        yield f"N1  - caal_{UNTAGGED}: {AS_JSON(untagged)}"
    yield "ER  - \n\n"


def _line(tag: str, value: str) -> str:
    """A field's line. A no-break space keeps its text from passing for the start of a joined file."""
    return f"{tag}  - " + value.replace("TY  - ", "TY  -\xa0").replace("PMID- ", "PMID-\xa0")


def _as_json(text: str) -> str:
    return text if re.fullmatch(r"[1-9]\d{0,14}|0", text) else AS_JSON(text)


def _from_notes(notes: str) -> dict[str, str]:
    """The columns in one record's notes, and under "notes" all the others."""
    columns: dict[str, str] = {}
    others = []
    for line in notes.split("\n"):
        if found := OUR_NOTE.fullmatch(line):
            with suppress(json.JSONDecodeError):  # a note that was edited stays a note
                value = json.loads(found[2])
                fields = value if found[1] == UNTAGGED and isinstance(value, dict) else {found[1]: value}
                columns |= {name: str(text) for name, text in fields.items()}
                continue
        others.append(line)
    return {"notes": "\n".join(others)} | columns
