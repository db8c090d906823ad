"""Logs, batches and exports that earlier releases made open whole."""

import multiprocessing
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from caal_core import ActiveLearner, read_table
from caal_core.labelling import audit_report, pending_audit, read_batch

STORED = Path(__file__).parents[1] / "stored"
pytestmark = pytest.mark.filterwarnings("ignore:.*(use of fork|of the answers in)")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.db"


def learner(pool, path, **options):
    return ActiveLearner(pool, "margin", log=path, **options)


def load(name, path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript((STORED / name).read_text(encoding="utf-8"))


def check_stored(active):
    """The stored logs hold the same answers, by ticket."""
    tickets = (active.encoder.pool.ticket_id.to_numpy() - 5000) // 7
    expected = [
        (0, "small"),
        (9, "big"),
        (3, "big"),
        (21, "small"),
        (14, "small"),
        (6, "small"),
        (27, "small"),
    ]
    assert [(tickets[row], label) for row, label in active.labels.items()] == expected
    assert sorted(tickets[e.row] for e in active.entries if e.status == "skipped") == [1, 15]
    assert tickets[pending_audit(active)].tolist() == [16]
    report = audit_report(active)
    assert (report.rows["accuracy"], report.attrs["skipped"]) == (4, 1)
    assert (active.hidden_columns, active.encoder.ids) == (["secret", "kind"], ["ticket_id"])


@pytest.mark.parametrize("number", [1, 2])
def test_stored_logs_and_batches_of_each_format_open_whole_and_then_follow_their_rows(path, tmp_path, number):
    load(f"log_{number}.sql", path)
    check_stored(learner(STORED / "pool.csv", path))
    read_table(STORED / "pool.csv", dtype={"opened": str}).sort_values("size").to_csv(
        tmp_path / "s.csv", index=False
    )
    check_stored(active := learner(tmp_path / "s.csv", path))

    batch = pd.read_csv(STORED / f"batch_{number}.csv")
    batch.assign(label=[f"t{ticket}" for ticket in batch.ticket_id]).to_csv(tmp_path / "b.csv", index=False)
    for reader in (active, ActiveLearner(tmp_path / "s.csv", "margin", label="kind", ignore=["secret"])):
        read_batch(reader, tmp_path / "b.csv")
        told = {e.label: reader.encoder.pool.ticket_id[e.row] for e in reader.entries[-4:]}
        assert told == {f"t{ticket}": ticket for ticket in batch.ticket_id}


def test_a_format_1_log_keeps_its_types_and_history(path):
    load("types_log_1.sql", path)
    since = pd.to_datetime(["2020-01-31", "2021-06-01", None, "1999-12-31", "2024-02-29", "2010-05-05"])
    pool = pd.DataFrame({"age": [31, 45, 27, 62, 45, 38], "score": [0.1, -2.5, np.nan, 1e-7, 3.0, 0.3]})
    pool["job"] = ["nurse", "cook", None, "café owner", "cook", "pilot"]
    pool = pool.assign(since=since, member=[True, False, True, True, False, False], y=["a", *[None] * 5])
    before = path.read_bytes()
    for other, cause in [
        (pool[::-1], "another row order"),
        (pool[:5], "had 6 rows"),
        (pool.assign(age=1), "'age'"),
    ]:
        with pytest.raises(ValueError, match=f"{cause}.* Open it once with the rows as they were"):
            learner(other, path)
    assert path.read_bytes() == before
    active = learner(pd.concat([pool, pool[1:2].assign(age=50)]), path)
    expected = [("labelled", "a"), ("labelled", "é"), ("labelled", 2.5), ("skipped", None), ("audit", True)]
    assert [active.entry(row)[1:3] for row in range(7)] == [*expected, ("free", None), ("free", None)]
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*), min(time) FROM entries").fetchone() == (6, "2027-01-02 13:34:10")


def dies_at(statement, action):
    """Whether a child process that is killed as it reaches that many SQL statements died before the end."""

    def run():
        connect, left = sqlite3.connect, iter(range(statement))

        def doomed(*args, **kwargs):
            db = connect(*args, **kwargs)
            db.execute("PRAGMA cache_size = 1")  # so that a transaction writes to the file before it ends
            db.set_trace_callback(lambda _: next(left, None) is None and os._exit(9))
            return db

        sqlite3.connect = doomed
        action()

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode in (0, 9)
    return process.exitcode == 9


def test_a_format_1_log_opens_for_the_frame_that_read_table_gives(path):
    load("log_1.sql", path)
    check_stored(learner(read_table(STORED / "pool.csv"), path))


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.parametrize("number", [1, 2])
def test_a_kill_at_any_point_of_the_migration_damages_nothing(tmp_path, number):
    for statement in range(20, 1000, 43):
        load(f"log_{number}.sql", path := tmp_path / f"{statement}.db")
        died = dies_at(statement, lambda path=path: learner(STORED / "pool.csv", path))
        check_stored(learner(STORED / "pool.csv", path))
        if not died:
            break
    assert 60 < statement < 900


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_log_that_cannot_be_written_opens_for_reading(path, number, monkeypatch):
    load(f"log_{min(number, 2)}.sql", path)
    if number == 3:
        learner(read_table(STORED / "pool.csv")[::-1], path)
    before, connect = path.read_bytes(), sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda name, **how: connect(name.replace("=rw", "=ro"), **how))
    check_stored(active := learner(STORED / "pool.csv", path))
    assert len(active.hold(2, "widget")) == 2
    with pytest.raises(OSError, match="readonly"):
        active.teach([2], ["big"])
    assert path.read_bytes() == before


def test_a_row_that_was_absent_at_the_migration_is_listed_and_returns(path):
    load("log_2.sql", path)
    pool = read_table(STORED / "pool.csv")
    assert learner(pool.drop(9), path).absent[["label", "was"]].to_numpy().tolist() == [["big", 9]]
    check_stored(learner(pool, path))


@pytest.mark.parametrize("number", [1, 2])
def test_an_old_batch_gives_the_labels_of_the_rows_that_are_left(tmp_path, number):
    pd.read_csv(STORED / f"batch_{number}.csv").assign(label="big").to_csv(
        file := tmp_path / "b.csv", index=False
    )
    active = learner(read_table(STORED / "pool.csv").drop(16), None, label="kind", ignore=["secret"])
    with pytest.warns(UserWarning, match="1 of the labels .* not taught"):
        assert read_batch(active, file).rows.to_dict() == {"big": 3}


@pytest.mark.filterwarnings("ignore:(Left out|Cells of)")
def test_a_stored_export_gives_its_labels_and_its_corrections(path, tmp_path):
    load("log_2.sql", path)
    table = pd.read_csv(STORED / "export_1.csv", dtype=str, keep_default_na=False)
    given = table.label[table.source != "predicted"].to_dict()
    assert (
        len(given) == 11 and learner(STORED / "export_1.csv", None, label="label").labels.to_dict() == given
    )
    learner(STORED / "pool.csv", path).teach([3], ["small"])
    table.loc[9, "label"] = "small"
    table.to_csv(tmp_path / "e.csv", index=False)
    active = learner(tmp_path / "e.csv", path, label="label")
    assert [message[-6:] for message in active.messages] == ["row 9.", "row 3."]
    assert {entry.row: entry.label for entry in active.entries if entry.label} == given | {
        3: "small",
        9: "small",
    }


@pytest.mark.parametrize("is_file", [True, False])
def test_a_stored_log_of_durations_and_references_opens_as_they_were_read(path, is_file):
    load("clocks_log_2.sql", path)
    pool = STORED / "clocks.csv" if is_file else read_table(STORED / "clocks.csv", references=False)
    for _ in range(2):
        assert learner(pool, path).labels.to_dict() == {1: "a", 7: "b"}
