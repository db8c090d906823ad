"""Several people on one log: authors, conflicts, holds, second opinions, and answers typed in files."""

import multiprocessing
import os
import sqlite3
import time
from collections import Counter
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pytest

from caal_core import ActiveLearner
from caal_core.labelling import (
    agreement,
    audit_report,
    draw_audit,
    export,
    read_batch,
    withdraw_batch,
    write_batch,
)
from caal_core.labelling.results import FileChangedWarning

POOL = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["u", "v"])
pytestmark = pytest.mark.filterwarnings("ignore:.*(use of fork|Left out|alone reproduces)")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("caal_core.learner.typed.COARSENESS", 0)


def person(name=None, pool=POOL, method="margin", **options):
    return ActiveLearner(pool, method, log="labels.db", annotator=name, **options)


def edit(path, rows=slice(None), **cells):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    for column, cell in cells.items():
        table.loc[rows, column] = cell
    table.to_csv(path, index=False)
    os.utime(path, (now := time.time(), now))  # the file system's own clock is coarser


def test_people_who_differ_make_a_conflict_until_it_is_settled():
    ann, bo = person("ann"), person("bo")
    ann.teach([0, 1, 2], ["a", "b", "a"], notes=["sure", None, None])
    bo.teach([0, 1], ["b", "b"], notes="quick look")
    assert ann.conflicts.to_dict("index") == {0: {"ann": "a", "bo": "b"}}
    assert ann.labels.to_dict() == {1: "b", 2: "a"} and not ann.available[0]
    line = export(ann).loc[0]
    assert pd.isna(line.label) and line.source == "conflict"
    assert (line.annotator, line.note) == ("ann; bo", "ann: sure; bo: quick look")
    with pytest.raises(ValueError, match="labelled by ann"):
        bo.forget([2])

    lead = person("cy")
    lead.settle([0], ["b"])
    assert (len(ann.conflicts), ann.labels[0], agreement(ann).pairs.agreed.tolist()) == (0, "b", [0.5])
    assert lead.undo().tolist() == [0] and len(ann.conflicts) == 1
    person(" ANN ").teach([0], ["b"])
    assert bo.labels[0] == "b" and bo.entry(0).answer_of("ann").note == "sure"
    with closing(sqlite3.connect("labels.db")) as db:
        lines = db.execute("SELECT row, status, label, annotator FROM entries WHERE time > '2000'").fetchall()
    assert lines[:2] == [(0, "labelled", "a", "ann"), (1, "labelled", "b", "ann")]


def test_an_audits_conflict_counts_as_unanswered():
    ann, bo = person("ann"), person("bo")
    ann.teach([0, 1], ["a", "b"])
    ann.teach(rows := draw_audit(ann, 10), ["a"] * 10)
    bo.teach(rows[-1:], ["b"])
    report = audit_report(ann)
    assert (report.rows["accuracy"], report.attrs["skipped"]) == (9, 1)


def test_alpha_is_that_of_the_coincidence_matrix():
    learner, said = ActiveLearner(POOL, "margin"), np.random.default_rng(0).integers(-1, 3, (3, 40))
    assert np.isnan(agreement(learner).alpha)
    for learner.annotator, labels in zip(["ann", "bo", None], said, strict=True):
        learner.teach(np.flatnonzero(labels >= 0), labels[labels >= 0])
    counts = np.array([np.bincount(row[row >= 0], minlength=3) for row in said.T if (row >= 0).sum() > 1])
    m, totals = counts.sum(axis=1), counts.sum(axis=0)
    observed = ((m**2 - (counts**2).sum(axis=1)) / (m - 1)).sum()
    alpha, pairs = agreement(learner)
    assert alpha == pytest.approx(1 - (m.sum() - 1) * observed / (m.sum() ** 2 - totals @ totals))
    assert pairs.iloc[0, :3].tolist() == ["ann", "bo", (said[:2] >= 0).all(axis=0).sum()]


@pytest.mark.parametrize("log", ["labels.db", None])
def test_batches_hold_their_rows_until_they_are_read_or_withdrawn(log):
    learner = ActiveLearner(POOL, "margin", log=log)
    first, second = (set(write_batch(learner, name, 40).index) for name in ("a.csv", "b.csv"))
    assert not first & second and not (first | second) & set(learner.query(120))
    assert len(set(write_batch(learner, "a.csv", 120).index) - second) == 80  # in place of its earlier rows
    edit("a.csv", 0, label="yes")
    read_batch(learner, "a.csv")
    assert set(learner.holds.row) == second
    withdraw_batch(learner, "b.csv")
    assert len(learner.query(120)) == 119
    with pytest.raises(ValueError, match="holds no rows"):
        withdraw_batch(learner, "b.csv")


def test_a_batch_that_was_sent_away_keeps_its_rows_when_its_name_is_used_again():
    first = write_batch(learner := person(), "a.csv", 5).index
    os.rename("a.csv", "sent.csv")
    assert first.intersection(write_batch(learner, "a.csv", 5).index).empty
    edit("sent.csv", label="yes")
    read_batch(learner, "sent.csv")
    assert len(learner.holds) == 5 and first.intersection(learner.holds.row).empty


def test_two_holds_cover_the_pool_as_one_would():
    clusters = np.arange(120) % 8
    pool = 50 * np.eye(8)[clusters] + np.random.default_rng(0).normal(size=(120, 8))
    ann, bo = (person(name, pool, "coreset") for name in ("ann", "bo"))
    assert len({*clusters[ann.hold(4, "ann's")], *clusters[bo.hold(4, "bo's")]}) == 8


def test_a_hold_lapses_when_idle(monkeypatch):
    ann, bo, now = person("ann"), person("bo"), time.time()
    (row,) = ann.hold(1, "ann's widget", seconds=60)
    ann.renew("ann's widget", 600)
    monkeypatch.setattr(time, "time", lambda: now + 300)
    assert row not in bo.query(120) and bo.ledger.free_since(row) == np.inf
    monkeypatch.setattr(time, "time", lambda: now + 900)
    assert row in bo.query(120) and bo.holds.empty
    assert now + 600 <= bo.ledger.free_since(row) < now + 900


def test_a_second_person_gets_a_share_without_seeing_the_first_answer():
    ann = person("ann")
    ann.teach(range(10), ["a, b", "=c"] * 5, notes="secret")
    table = write_batch(ann, "bo.xlsx", 20, overlap=0.25, annotator="bo", classes=["d"])
    again = table.index[table.index < 10]
    assert len(again) == 5 and set(table.label) == set(table.note) == {""}
    assert write_batch(ann, "cy.csv", 4, overlap=1, annotator="cy").index.intersection(again).empty
    assert (write_batch(ann, "ann.csv", 4, overlap=1, annotator="ann").index >= 10).all()

    book = openpyxl.load_workbook("bo.xlsx")
    (rule,) = book.active.data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1) == ("B2:B21", "'label choices'!$A$1:$A$3")
    assert [(cell.value, cell.data_type) for cell in book["label choices"]["A"]] == [
        (c, "s") for c in ("=c", "a, b", "d")
    ]
    for line in range(2, 21):
        book.active[f"B{line}"] = "d"
    book.active["C21"] = "no idea"
    book.save("bo.xlsx")
    with pytest.warns(UserWarning, match="differ from another person's"):
        read_batch(ann, "bo.xlsx")
    assert set(ann.conflicts.index) == set(again) - {table.index[-1]}
    assert ann.entry(table.index[-1]).answer_of("bo")[1:5] == ("skipped", None, "bo", "no idea")


def test_an_old_sheet_overrules_nothing():
    rows = write_batch(learner := person("ann"), "a.csv", 3).index
    edit("a.csv", label="yes")
    learner.teach(rows[:1], ["no"])  # after the sheet was saved
    with pytest.warns(UserWarning, match="1 of the labels .* those changes stand"):
        read_batch(learner, "a.csv")
    learner.teach(rows[1:2], ["no"])
    edit("a.csv", 2, label="maybe")
    with pytest.warns(UserWarning, match="1 of the labels .* replace"):
        read_batch(person("bo"), "a.csv")
    assert learner.labels[rows].tolist() == ["no", "no", "maybe"]
    assert len(write_batch(learner, "a.csv", 3)) == 3


@pytest.mark.filterwarnings("ignore:Cells of the column")
def test_a_correction_in_an_export_counts_once_and_an_old_export_never():
    learner = person()
    learner.teach([0, 1, 2], ["1", "2", "1"])
    export(learner, "old.csv")
    learner.teach([0, 1], ["2", "1"])
    export(learner, "new.csv")
    edit("new.csv", [0, 5], label=["1", "3"])
    edit("old.csv")
    assert person(pool="old.csv", label="label").labels.to_dict() == {0: "2", 1: "1", 2: "1"}
    opened = person(pool="new.csv", label="label")
    assert opened.labels.to_dict() == learner.labels.to_dict() == {0: "1", 1: "1", 2: "1", 5: 3}
    assert "later answers: row 0." in opened.messages[-1]
    learner.teach([0], ["2"])
    edit("new.csv")
    assert person(pool="new.csv").labels[0] == "2"


def test_an_export_says_that_the_file_has_changed():
    POOL.to_csv("my.csv", index=False)
    learner = person(pool="my.csv")
    assert not learner.file_changed
    POOL[:100].to_csv("my.csv", index=False)
    with pytest.warns(FileChangedWarning, match="my.csv has changed"):
        assert len(export(learner)) == 120


@pytest.mark.parametrize("log", ["labels.db", None])
def test_the_order_of_asking_is_recorded_whatever_the_order_of_answering(log):
    learner = ActiveLearner(POOL, "margin", log=log, find="a")
    learner.query(50)
    export(learner)
    first = learner.query(6).tolist()
    learner.teach(sorted(first[:4]), list("abab"))
    second = write_batch(learner, "a.csv", 3).index.tolist()
    asked = (person() if log else learner).asked
    assert (asked.row.tolist(), asked.asking.tolist()) == (first[:4] + second, [0] * 4 + [1] * 3)


@pytest.mark.parametrize("ids", [{}, {"row_id": range(1000, 1840, 7)}])
def test_rows_that_came_later_are_known_as_such(ids):
    pool = POOL.assign(**ids)
    first = person(pool=pool[:100])
    first.teach(first.query(2), ["a", "b"])
    later = person(pool=pool[::-1])
    later.teach(later.query(1), ["a"])
    assert later.asked.pool.tolist() == [0, 0, 1]
    assert later.arrivals.tolist() == person(pool=pool[::-1]).arrivals.tolist() == [1] * 20 + [0] * 100


def test_labels_that_came_unasked_are_marked_for_calibration():
    learner = person(pool=POOL.assign(kind=["a", *[None] * 119]), label="kind")
    learner.teach([1], ["b"])
    learner.teach(learner.query(1), ["b"])
    assert learner.training_set.given.tolist() == [True, True, False]


def work(name, barrier, shown):
    barrier.wait()
    learner = person(name, method="random")
    for turn in range(12):
        rows = learner.hold(2, name, overlap=0.25, seconds=600)
        shown[24 * "abc".index(name) + 2 * turn : 24 * "abc".index(name) + 2 * turn + 2] = rows.tolist()
        learner.teach(rows, rows % 2)


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_three_processes_lose_nothing_and_share_no_row_beyond_the_overlap():
    context = multiprocessing.get_context("fork")
    barrier, shown = context.Barrier(3), context.RawArray("i", 72)
    processes = [context.Process(target=work, args=(name, barrier, shown)) for name in "abc"]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 3
    learner, times = person(), Counter(shown)
    answers = [(answer.annotator, entry.row) for entry in learner.entries for answer in entry.answers]
    assert sorted(answers) == sorted(("abc"[i // 24], row) for i, row in enumerate(shown))
    assert learner.labels.to_dict() == {row: row % 2 for row in times}
    assert max(times.values()) == 2 and 0 < 72 - len(times) <= 18
    assert learner.asked.row.is_unique


def test_find_false_is_never_taken_for_a_class_in_silence():
    learner = ActiveLearner(POOL, "margin", find=False)
    with pytest.raises(ValueError, match="pass find='False'"):
        learner.teach([0, 1], [True, False])
    learner = ActiveLearner(POOL, "margin", find="False")
    learner.teach(range(30), POOL.u[:30] > 0)
    assert (POOL.u[learner.query(10)] < 0).all()


def test_a_learner_without_the_log_replaces_an_export_whose_labels_it_has():
    for learner in (person(), ActiveLearner(POOL, "margin")):
        learner.teach([0, 1], ["a", "b"])
        export(learner, "out.csv")
    assert pd.read_csv("out.csv").columns[-1] == "confidence"
