"""People, sheets, exports and edits of the file, in any order, against a plain model of the truth.

Set CAAL_TEST_EXAMPLES for a longer search.
"""

import os
import random
import shutil
import tempfile
import time
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run

from caal_core import ActiveLearner
from caal_core.labelling import export, read_batch, write_batch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VALUES = {"colour": ["red", "blue"], "size": [1.5, 2.5], "town": ["Bonn", "Lyon", "Graz"], "age": [30, 40]}
WAYS = {
    "key": {"key": "ref"},
    "id": {},
    "ignored id": {"ignore": ["customer_id"]},
    "counter": {},
    "cells": {},
}
people, labels, picks = st.sampled_from([None, "ann", "bo"]), st.sampled_from("abc"), st.integers(0, 999)


@dataclass
class Subject:
    """A row that was answered or sent out, as it then was, and what each person has said of it."""

    name: str
    serial: int
    cells: tuple
    said: dict = field(default_factory=dict)
    times: dict = field(default_factory=dict)
    is_shaken: bool = False  # whether the file has given the log a reason to set it aside

    def answer(self, person, label, when):
        if when > self.times.get(person, 0):
            self.said[person], self.times[person] = label, when


@dataclass
class Sheet:
    path: Path
    person: str | None
    table: pd.DataFrame
    subjects: list
    saved: float = 0
    read: dict = field(default_factory=dict)


def save(table, path):
    """Save a file, with a time from the clock that answers use, and not the file system's coarser one."""
    table.to_csv(path, index=False)
    os.utime(path, (now := time.time(), now))
    return now


class Project(RuleBasedStateMachine):
    way = "cells"

    @initialize(seed=picks)
    def begin(self, seed):
        self.rng, self.folder = random.Random(seed), Path(tempfile.mkdtemp())
        self.numbers, self.has_ids = count(), self.way in ("key", "id", "ignored id")
        self.rows, self.gone = {}, {}  # the cells of each row, by a serial number
        self.subjects, self.sheets, self.exports = [], [], []
        self.add(24)
        self.reopen()
        for pick in range(0, 24, 3):
            self.teach(None, pick, "ab"[pick % 2])

    def teardown(self):
        if hasattr(self, "folder"):
            shutil.rmtree(self.folder)

    def add(self, n):
        for _ in range(n):
            self.rows[next(self.numbers)] = tuple(map(self.rng.choice, VALUES.values()))

    def reopen(self):
        table = pd.DataFrame(self.rows.values(), columns=list(VALUES))
        if self.way != "cells":
            ids = [5000 + 7 * serial for serial in self.rows] if self.has_ids else range(1, len(table) + 1)
            table.insert(0, "ref" if self.way == "key" else "customer_id", ids)
        table.to_csv(self.folder / "my.csv", index=False)
        self.learner = self.open("my.csv", **WAYS[self.way])

    def open(self, name, **options):
        return ActiveLearner(self.folder / name, "random", log=self.folder / "labels.db", **options)

    def places(self):
        keys = self.learner.keys_of_ids([subject.name for subject in self.subjects])
        return [(subject, keys[subject.name]) for subject in self.subjects]

    def subject(self, row):
        if found := [subject for subject, place in self.places() if place == row]:
            return found[0]
        serial, (name,) = list(self.rows)[row], self.learner.row_ids([row], f"{next(self.numbers):x}")
        self.subjects.append(Subject(name, serial, self.rows[serial]))
        return self.subjects[-1]

    def shake(self, serial):
        """Without ids, a row that leaves or changes makes it unclear which of its twins are left."""
        for subject in self.subjects:
            subject.is_shaken |= not self.has_ids and subject.cells == self.rows[serial]

    @rule(person=people, pick=picks, label=labels)
    def teach(self, person, pick, label):
        self.learner.annotator, row = person, pick % len(self.rows)
        self.learner.teach(row, label)
        self.subject(row).answer(person, label, time.time())

    @rule(person=people, pick=picks, label=labels)
    def teach_and_undo(self, person, pick, label):
        self.learner.annotator = person
        self.learner.teach(pick % len(self.rows), label)
        self.learner.undo()

    @precondition(lambda self: len(self.learner.conflicts))
    @rule(person=people, label=labels)
    def settle(self, person, label):
        self.learner.annotator, row = person, int(self.learner.conflicts.index[0])
        self.learner.settle(row, label)
        self.subject(row).said.clear()
        self.subject(row).answer(person, label, time.time())

    @precondition(lambda self: self.learner.available.sum() > len(self.learner.holds) + 3)
    @rule(person=people, overlap=st.sampled_from([0, 0.4]))
    def send_a_sheet(self, person, overlap):
        path, held = self.folder / f"sheet{next(self.numbers)}.csv", set(self.learner.holds.row)
        table = write_batch(self.learner, path, 3, overlap=overlap, annotator=person)
        assert overlap or held.isdisjoint(table.index)
        self.sheets.append(Sheet(path, person, table, [*map(self.subject, table.index.tolist())]))
        self.fill_in(-1, 0, "a")

    @precondition(lambda self: self.sheets)
    @rule(pick=picks, line=st.integers(0, 2), label=labels)
    def fill_in(self, pick, line, label):
        sheet = self.sheets[pick % len(self.sheets)]
        sheet.table.iloc[line, 1] = label
        sheet.saved = save(sheet.table.sort_values("label"), sheet.path)

    @precondition(lambda self: self.sheets)
    @rule(pick=picks)
    def read_a_sheet(self, pick):
        sheet, self.learner.annotator = self.sheets[pick % len(self.sheets)], None
        read_batch(self.learner, sheet.path)
        for line, (subject, label) in enumerate(zip(sheet.subjects, sheet.table.label, strict=True)):
            if label and sheet.read.get(line) != label:
                sheet.read[line] = label
                subject.answer(sheet.person, label, sheet.saved)

    @rule()
    def write_an_export(self):
        self.exports.append(export(self.learner))

    @precondition(lambda self: self.exports)
    @rule(pick=picks, person=people, label=st.none() | labels)
    def open_an_export(self, pick, person, label):
        """Any export of the file as it now is, however old, perhaps with one label changed."""
        table, row = self.exports.pop(pick % len(self.exports)), pick % len(self.rows)
        is_edited = label is not None and table.label[row] != label
        if is_edited:
            table.loc[row, "label"] = label
        saved = save(table, self.folder / (name := f"export{next(self.numbers)}.csv"))
        if is_edited and self.learner.entry(row).label != label:
            self.subject(row).answer(person, label, saved)
        for _ in range(2):
            self.open(name, label="label", annotator=person)
        self.reopen()

    @rule(
        edits=st.lists(
            st.sampled_from(["sort", "add", "remove", "replace", "restore", "mend"]),
            min_size=1,
            max_size=3,
            unique=True,
        )
    )
    def edit_the_file(self, edits):
        rng, self.exports = self.rng, []
        for edit in edits:
            serial = rng.choice(list(self.rows))
            match edit:
                case "sort":
                    self.rows = dict(rng.sample(list(self.rows.items()), len(self.rows)))
                case "add":
                    self.add(3)
                case "remove" | "replace":
                    self.shake(serial)
                    self.gone[serial] = cells = self.rows.pop(serial)
                    self.rows |= {next(self.numbers): cells} if edit == "replace" else {}
                case "restore":
                    self.rows, self.gone = self.gone | self.rows, {}
                case "mend":
                    self.shake(serial)
                    self.rows[serial] = (*self.rows[serial][:3], 70 - self.rows[serial][3])
        self.reopen()
        for subject, place in self.places():
            if self.way == "counter" and place >= 0 and [*self.rows][place] == subject.serial:
                subject.cells = self.rows[subject.serial]  # its number held, so an edit kept the label

    @rule()
    def confirm_what_was_mended(self):
        taken = {place for _, place in self.places()}
        for subject, key in self.places():
            if key < 0 and subject.said and subject.serial in self.rows:
                row = list(self.rows).index(subject.serial)
                if row not in taken and not self.sheets:
                    self.learner.confirm(key, row)
                    subject.cells, subject.is_shaken = self.rows[subject.serial], False
                    taken.add(row)

    @invariant()
    def every_answer_is_on_its_row_or_listed(self):
        learner, serials, absent = self.learner, list(self.rows), self.learner.absent
        expected = {place: subject.said for subject, place in self.places() if subject.said}
        entries = [*learner.entries, *map(learner.ledger.entry, absent.index)]
        assert {e.row: {a.annotator: a.label for a in e.answers} for e in entries} == expected
        agreed = {row: {*said.values()} for row, said in expected.items() if row >= 0}
        assert learner.labels.to_dict() == {row: min(said) for row, said in agreed.items() if len(said) == 1}
        assert set(learner.conflicts.index) == {row for row, said in agreed.items() if len(said) > 1}
        for subject, place in self.places():
            if self.has_ids:
                assert (serials[place] if place >= 0 else None) == (
                    subject.serial if subject.serial in self.rows else None
                )
            elif place >= 0:
                assert self.rows[serials[place]] == subject.cells
                subject.serial = serials[place]  # among identical rows, one is as good as another
            else:
                assert subject.is_shaken or self.way == "counter"


@pytest.mark.parametrize("way", WAYS)
def test_no_label_is_on_a_wrong_row_and_none_is_lost_unlisted(way, monkeypatch):
    monkeypatch.setattr("caal_core.learner.typed.COARSENESS", 0)
    n = int(os.environ.get("CAAL_TEST_EXAMPLES", "2"))
    options = settings(
        max_examples=n,
        stateful_step_count=20,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run(type("Project", (Project,), {"way": way}), settings=options)
