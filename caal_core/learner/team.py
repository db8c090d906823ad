"""Sharing out a pool's rows, and tables of who said and holds what."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from caal_core.store.cells import ABSENT
from caal_core.store.events import Annotator, Entry, Hold
from caal_core.store.ledger import Ledger

UNNAMED = "unnamed"  # what a table calls the person who gives no name


def as_annotator(name: Any) -> Annotator:
    """A person's name, with its spaces tidied, or None if it is blank."""
    if name is not None and not isinstance(name, str):
        raise TypeError(f"annotator= takes a name, not {name!r}.")
    name = " ".join((name or "").split())
    return name if name and name.casefold() != UNNAMED else None


def held_rows(ledger: Ledger, but: str | None = None) -> set[int]:
    """The rows of the pool that are held, but for one holder's."""
    return {row for hold in ledger.askings.holds(but) for row in hold.rows if row >= 0}


def n_second_opinions(ledger: Ledger, annotator: Annotator, n: int, overlap: float) -> int:
    """How many of a person's next `n` rows are second opinions, so that their share comes to `overlap`."""
    if isinstance(overlap, bool) or not 0 <= overlap <= 1:
        raise ValueError(f"overlap= is a share of the rows, from 0 to 1, not {overlap!r}.")
    before, after = (
        math.floor(round(k * overlap, 6) + 0.5) for k in np.cumsum([ledger.askings.n_held(annotator), n])
    )
    return after - before


def seen_once(ledger: Ledger, holder: str, not_by: Iterable[Annotator]) -> list[int]:
    """The rows that just one person has labelled or holds, who is none of these."""
    people: Counter[int] = Counter()
    barred, not_by = set(), set(not_by)
    for row, entry in ledger.entries.items():
        people[row] = len(entry.answers)
        if entry.from_column or any(a.kind != "labelled" or a.annotator in not_by for a in entry.answers):
            barred.add(row)
    for hold in ledger.askings.holds(holder):
        people.update(row for row in hold.rows if row >= 0 and not _has_answered(ledger, hold, row))
        barred.update(hold.rows if hold.annotator in not_by else ())
    return sorted(row for row, n in people.items() if n == 1 and row not in barred)


def are_open(
    ledger: Ledger, holder: str, not_by: list[Annotator], first: list[int], second: list[int]
) -> bool:
    """Whether these rows still await a first answer, and those a second, from nobody but this holder."""
    if second and not set(second).issubset(seen_once(ledger, holder, not_by)):
        return False
    return held_rows(ledger, holder).isdisjoint(first) and not any(ledger.entry(row).answers for row in first)


def holds_table(ledger: Ledger) -> pd.DataFrame:
    """See `SharedPool.holds`."""
    lines = [
        (row, hold.holder, hold.annotator, hold.until)
        for hold in ledger.askings.holds()
        for row in hold.rows
        if row >= 0 and not _has_answered(ledger, hold, row)
    ]
    table = pd.DataFrame(lines, columns=["row", "holder", "annotator", "until"], dtype=object)
    return table.assign(row=table.row.astype(np.intp), until=_times(table.until))


def asked_table(ledger: Ledger) -> pd.DataFrame:
    """See `SharedPool.asked`."""
    askings = sorted(ledger.askings.record, key=lambda asking: asking.time)
    rows, times, pools, annotators, holders = zip(*askings, strict=True) if askings else [()] * 5
    columns = {
        "asking": np.unique(times, return_inverse=True)[1],  # a query may have been recorded in parts
        "pool": np.array(pools, int),
        "annotator": pd.Series(annotators, dtype=object),
        "holder": pd.Series(holders, dtype=object),
        "time": _times(times),
    }
    table = pd.DataFrame(columns).take(np.arange(len(rows)).repeat([*map(len, rows)]))
    table.insert(0, "row", np.array([row for some in rows for row in some], np.intp))
    return table[table.row >= 0].reset_index(drop=True)


def conflicts_table(ledger: Ledger) -> pd.DataFrame:
    """See `SharedPool.conflicts`."""
    disputed = [entry for entry in ledger.entries.values() if entry.status == "conflict"]
    said = [{a.annotator or UNNAMED: a.label for a in e.answers if a.label is not None} for e in disputed]
    people = sorted({name for labels in said for name in labels})
    index = pd.Index([entry.row for entry in disputed], dtype=np.intp, name="row")
    return pd.DataFrame([[*map(labels.get, people)] for labels in said], index, people, dtype=object)


def absent_table(
    absent: Mapping[int, Entry], likely: Mapping[int, tuple[int, int, list[str]]]
) -> pd.DataFrame:
    """See `SharedPool.absent`."""
    lines = []
    for key, entry in absent.items():
        was, match, differs = likely.get(key, (ABSENT, ABSENT, []))
        places = (None if row == ABSENT else row for row in (was, match))
        lines.append((entry.label, entry.status, *signature(entry), *places, ", ".join(differs)))
    columns = ["label", "status", "annotator", "note", "time", "was", "match", "differs"]
    table = pd.DataFrame(lines, pd.Index([*absent], dtype=np.intp, name="key"), columns, dtype=object)
    return table.astype({"was": "Int64", "match": "Int64"}).assign(time=_times(table.time))


def signature(entry: Entry) -> tuple[str, str, float]:
    """Who answered on a row, what they noted, and when the last of them gave a label."""
    answers = [answer for answer in entry.answers if answer.label is not None] or entry.answers
    if len(entry.answers) == 1:
        return answers[0].annotator or "", answers[0].note, answers[0].time
    notes = [f"{answer.annotator or UNNAMED}: {answer.note}" for answer in entry.answers if answer.note]
    people = "; ".join(answer.annotator or UNNAMED for answer in answers)
    return people, "; ".join(notes), max(answer.time for answer in answers)


def _has_answered(ledger: Ledger, hold: Hold, row: int) -> bool:
    """A batch that is for nobody in particular holds its rows until it is read."""
    is_for_anyone = hold.batch and hold.annotator is None
    return not is_for_anyone and ledger.entry(row).answer_of(hold.annotator) is not None


def _times(seconds: Iterable[Any]) -> Any:
    return pd.to_datetime(np.array([*seconds], float), unit="s", utc=True)
