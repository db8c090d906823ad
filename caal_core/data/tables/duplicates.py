"""Find the references that a search has brought more than once.

A duplicate that is missed is read twice, but a false one hides a study. So where the evidence is against
a match, the records stay apart.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from caal_core.parts import Array

DOI = re.compile(r"10\.\d+/\S*[^\s.,;]")
SHORT_TITLE = 25  # letters; many works are called "Editorial" or "Reply to the authors"
NOT_LETTERS = re.compile(r"</?\w{1,8}>|&\w{2,6};|[\W_]")  # markup, spaces, punctuation and accents


class Key(NamedTuple):
    """What a record is compared by. What it lacks is blank."""

    doi: str
    title: str
    year: str
    author: str  # the first word of the first one's name

    @property
    def work(self) -> tuple[str, ...]:
        """The title and year, and the author too if the title is short."""
        return self.title, self.year, self.author if len(self.title) < SHORT_TITLE else ""


def keys_of(table: pd.DataFrame) -> list[Key]:
    """Each record's key. The abstract stands in for a missing title."""
    fields = table.reindex(columns=["doi", "title", "year", "authors"], fill_value="")
    fields["title"] = fields["title"].mask(fields["title"] == "", table["abstract"])
    return [
        Key(_doi(doi), _letters(title), year, _letters(re.split(r"[\s,;]", authors, maxsplit=1)[0]))
        for doi, title, year, authors in zip(*(cells.tolist() for _, cells in fields.items()), strict=True)
    ]


def first_copies(keys: list[Key]) -> Array:
    """For each record, the position of the first one that is the same work.

    Records with one DOI are the same, unless both title and first author differ, as they do among the
    abstracts of a conference. So are records with one title and year, unless their DOIs differ.

    >>> first_copies([Key("10.1/a", "rain", "2020", ""), Key("", "snow", "2020", ""),
    ...               Key("", "rain", "2020", ""), Key("10.1/b", "rain", "2020", "")]).tolist()
    [0, 1, 0, 3]
    """
    earlier, dois = list(range(len(keys))), [key.doi for key in keys]
    seen: dict[Hashable, int] = {}

    def first(row: int) -> int:
        while earlier[row] != row:
            row = earlier[row]
        return row

    def join(row: int, other: int) -> None:
        kept, copy = sorted((first(row), first(other)))
        if dois[kept] == dois[copy] or not (dois[kept] and dois[copy]):
            earlier[copy], dois[kept] = kept, dois[kept] or dois[copy]

    for row, key in enumerate(keys):
        if key.doi:
            other = seen.setdefault(key.doi, row)
            if not all((key.title, key.author, keys[other].title, keys[other].author)):
                join(row, other)
            join(row, seen.setdefault((key.doi, "title", key.title), row))
            join(row, seen.setdefault((key.doi, "author", key.author), row))
    for row, key in enumerate(keys):
        if key.title:
            join(row, seen.setdefault(key.work, row))
    return np.array([first(row) for row in range(len(keys))])


def ids_of(keys: list[Key]) -> list[str]:
    """For each of several different works, its DOI if no other has it, or else a digest of its key."""
    uses = Counter(key.doi for key in keys)
    return [
        key.doi
        if key.doi and uses[key.doi] == 1
        else "ref-" + blake2b("\n".join([key.doi, *key.work]).encode(), digest_size=8).hexdigest()
        for key in keys
    ]


def _doi(text: str) -> str:
    found = DOI.search(unquote(text))
    return found[0].lower().replace("//", "/") if found else ""


def _letters(text: str) -> str:
    return NOT_LETTERS.sub("", unicodedata.normalize("NFKD", text).casefold())
