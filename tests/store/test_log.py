"""The label log: what it keeps, what it refuses, and what it survives."""

import copy
import multiprocessing
import os
import pickle
import random
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest

from caal_core import ActiveLearner
from caal_core.labelling import draw_audit
from caal_core.store.database import file_uri

X = np.random.default_rng(0).normal(size=(4000, 3))
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def table():
    return pd.DataFrame(
        {
            "age": [31, 45, 27, 62, 45, 38],
            "score": [0.1, -2.5, np.nan, 1e-7, 3.0, 0.3],
            "job": ["nurse", "cook", None, "café owner", "cook", "pilot"],
            "since": pd.to_datetime(
                ["2020-01-31", "2021-06-01", None, "1999-12-31", "2024-02-29", "2010-05-05"]
            ),
            "member": [True, False, True, True, False, False],
            "y": ["a", None, None, None, None, None],
        }
    )


def learner(pool, path, **options):
    return ActiveLearner(pool, "margin", log=path, **options)


def start(function, *args):
    process = multiprocessing.get_context("fork").Process(target=function, args=args)
    process.start()
    return process


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my labels #1?.db"


def test_resumes_with_corrections_skips_and_undo(path):
    first = learner(X, path)
    first.teach([1, 2, 3], ["a", "b", "a"])
    first.teach([3], ["b"])
    first.skip([4])
    first.teach([5], ["a"])
    first.undo()
    second = learner(X, path)
    assert second.labels.to_dict() == {1: "a", 2: "b", 3: "b"}
    assert np.flatnonzero(~second.available).tolist() == [1, 2, 3, 4]
    assert second.query(3).tolist() == first.query(3).tolist()
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("label", ["1", "", "null", "né\n\0", 1, 2**70, 1.0, 0.1 + 0.2, True, False])
def test_labels_keep_their_types(path, label):
    learner(X, path).teach([0], [label])
    (stored,) = learner(X, path).ledger.labels
    assert (stored, type(stored)) == (label, type(label))


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda t: t, {}),
        (lambda t: t, {"ignore": ["age", "y"]}),
        (lambda t: t, {"label": "member"}),
        (lambda t: t.astype({"since": str, "age": str, "member": str}), {}),
        (lambda t: t.drop(columns="y"), {}),
        (lambda t: t.assign(y=list("abbbab")), {"label": "y"}),
        (lambda t: t.assign(extra=1.5)[[*t.columns[::-1], "extra"]].rename(columns={"age": "Age"}), {}),
        (lambda t: t.set_axis(list("uvwxyz")), {}),
        (lambda t: t.astype({"age": float, "job": object, "since": "datetime64[ns]", "member": object}), {}),
        (lambda t: t.astype({"age": "Int8", "job": "category", "since": "datetime64[s]", "score": "f4"}), {}),
        (lambda t: t.convert_dtypes(dtype_backend="pyarrow"), {}),
        (lambda t: t.assign(score=t.score * (1 + 2e-16)), {}),
    ],
)
def test_opens_for_the_same_rows_read_another_way(path, change, options):
    learner(table(), path, label="y").teach([2], ["b"])
    assert learner(change(table()), path, **options).labels[2] == "b"


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("a,b\n" * 500), "not a label log"),
        (lambda path: path.write_text("x"), "not a label log"),
        (lambda path: run_sql(path, "CREATE TABLE entries (x)"), "not a label log"),
        (lambda path: (learner(X, path), run_sql(path, "PRAGMA user_version = 4")), "format 4, newer"),
    ],
)
def test_refuses_other_files_untouched(path, make, cause):
    make(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        learner(X, path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


def test_a_diverged_copy_put_over_an_open_log_is_noticed(path, tmp_path):
    ours = learner(X, path)
    ours.teach([0], ["a"])
    elsewhere = Path(shutil.copy(path, tmp_path / "copy.db"))
    learner(X, elsewhere).teach([1, 2], ["a", "a"])
    ours.teach([1], ["a"])
    elsewhere.replace(path)
    for call in (ours.query, lambda: ours.teach([5], ["b"])):
        with pytest.raises(OSError, match="diverged"):
            call()


def test_a_file_that_sqlite_has_only_begun_is_a_new_log(path):
    path.write_bytes(b"S")
    learner(X, path).teach([0], ["a"])
    assert learner(X, path).labels.to_dict() == {0: "a"}


@pytest.mark.parametrize(
    ("name", "uri"),
    [(r"\\server\share\a b.db", "file:////server/share/a%20b.db"), (r"C:\é?.db", "file:///C:/%C3%A9%3F.db")],
)
def test_a_windows_path_has_no_authority(name, uri):
    assert file_uri(PureWindowsPath(name)) == uri


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_leaves_the_log_alone(path, duplicate):
    original = learner(X, path)
    original.teach([0, 1], ["a", "b"])
    twin = duplicate(original)
    twin.teach([0, 2], ["b", "a"])
    assert original.labels.to_dict() == {0: "a", 1: "b"}
    path.unlink()
    assert twin.predict(X[[0, 2]]).tolist() == ["b", "a"]


def test_the_log_holds_no_cells(path):
    learner(table(), path, label="y").teach(range(6), list("ababab"))
    assert not any(word in path.read_bytes() for word in (b"nurse", b"pilot", b"2021-06"))


def test_roles_aims_and_reading_options_are_remembered(path, tmp_path):
    file = tmp_path / "my.csv"
    days = [f"0{1 + i % 9}/0{1 + i % 7}/2024" for i in range(40)]
    pool = pd.DataFrame({"n": range(7, 47), "x": X[:40, 0], "day": days, "hint": X[:40, 0] > 0, "kind": None})
    pool.to_csv(file, index=False)
    roles = {"label": "kind", "ignore": ["hint"], "key": "n"}
    first = learner(file, path, **roles, goal={1: 5}, find=1, dayfirst=True)
    first.class_keys = {1: "1", "a": "2"}
    again = learner(file, path)
    assert again.encoder.roles == first.encoder.roles
    assert again.encoder.pool.day[7] == pd.Timestamp("2024-01-08")
    assert (again.method.goal, again.find, again.class_keys) == ({1: 5}, 1, {1: "1", "a": "2"})

    pool.drop(columns="hint").to_csv(file, index=False)
    learner(file, path, goal=False, find=False)
    pool.to_csv(file, index=False)
    back = learner(file, path)
    assert (back.encoder.ignored, back.method.goal, back.find) == (["hint"], None, None)
    assert learner(file, path, ignore=()).encoder.roles["hint"] == "feature"


def test_a_column_that_was_left_out_stays_out_under_a_new_name_or_label(path):
    pool = pd.DataFrame({"x": X[:40, 0], "hint": X[:40, 1], "kind": None, "other": None})
    learner(pool, path, label="kind", ignore=["hint"])
    with pytest.warns(UserWarning, match="'clue' is left out too"):
        renamed = learner(pool.rename(columns={"hint": "clue"}), path, label="other")
    assert renamed.hidden_columns == ["clue", "kind", "other"]


def test_a_remembered_dialect_gives_way_when_the_file_is_resaved_in_another(path, tmp_path):
    pool, file = pd.DataFrame({"x": X[:40, 0], "town": ["Zürich", "Genève"] * 20}), tmp_path / "my.csv"
    dialect = {"sep": ";", "decimal": ",", "encoding": "cp1252"}
    pool.to_csv(file, index=False, **dialect)
    learner(file, path, **dialect).teach([3], ["a"])
    pool.assign(x=X[:40, 1]).to_csv(file, index=False, **dialect)
    with pytest.raises(ValueError, match=r"another pool.* The log remembers sep=';'"):
        learner(file, path)
    pool.to_csv(file, index=False)
    assert learner(file, path).labels.to_dict() == {3: "a"}


def test_a_refused_argument_is_not_remembered(path):
    learner(table(), path, label="y", ignore=["age"])
    with pytest.raises(ValueError, match="needs find="):
        learner(table(), path, ignore=(), about="cooks")
    assert learner(table(), path).encoder.ignored == ["age"]


def test_a_label_typed_in_the_column_counts_as_a_later_answer(path):
    first = learner(table(), path, label="y")
    first.skip([1])
    first.teach([0, 2], ["b", "a"])
    first.undo()
    first.teach([3], ["a"])
    with pytest.warns(UserWarning, match="count as later answers: row 3"):
        typed = learner(table().assign(y=["c", "b", "b", "b", "b", None]), path)
    assert typed.labels.to_dict() == {0: "c", 1: "b", 2: "b", 4: "b", 3: "b"}
    typed.forget([4])
    assert typed.available[4] and learner(typed.encoder.pool, path).available[4]
    assert learner(table().assign(y="c"), path).labels[4] == "c"


def test_renaming_reaches_everything_and_keeps_the_order(path):
    pool = pd.DataFrame({"x": X[:60, 0], "kind": ["in", *[None] * 59]})
    first = learner(pool, path, label="kind", goal={"in": 3}, find="IN")
    first.teach([9, 5, 59, 7], ["out", "in", "in", "maybe"])
    first.teach(audited := draw_audit(first, 5), ["in"] * 5)
    first.class_keys = {"maybe": "1", "in": "2", "out": "3"}
    with pytest.warns(UserWarning, match="1 of the answers"):
        second = learner(pool[:59], path)
    for _ in range(2):  # as when a cell is run again
        second.rename({"in": "include", "maybe": "out"})
    for active in (first, learner(pool, path), learner(pool, path, find="in")):
        assert [*active.labels.items()] == [
            (0, "include"),
            (9, "out"),
            (5, "include"),
            (59, "include"),
            (7, "out"),
        ]
        assert {active.entry(row).label for row in audited} == {"include"}
        assert (active.find, active.method.goal) == ("include", {"include": 3})
        assert active.class_keys == {"include": "2", "out": "3"}
        assert set(active.predict()) <= {"include", "out"}
    assert sorted(second.undo()) == sorted([0, 5, 7, *audited])
    assert (first.labels.tolist(), first.find) == (["in", "out", "in", "in", "maybe"], "IN")
    with pytest.raises(ValueError, match="no class 'inn'"):
        first.rename({"inn": "include"})


def test_a_log_that_is_deleted_or_replaced_takes_no_more_labels(path):
    first = learner(X, path)
    empty = path.read_bytes()
    first.teach([0], ["a"])
    for disturb, cause in [
        (lambda: path.write_bytes(empty), "older copy"),
        (path.unlink, "moved or deleted"),
        (lambda: learner(X[::-1], path), "replaced by another"),
    ]:
        disturb()
        with pytest.raises(OSError, match=cause):
            first.teach([1], ["b"])
    assert first.ledger.labels == ["a"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(OSError, match="folder is missing"):
        learner(X, tmp_path / "nowhere" / "labels.db")


def test_undo_spares_what_another_writer_has_said_since(path):
    ours, theirs = learner(X, path), learner(X, path)
    ours.teach([0, 1], ["a", "a"])
    theirs.teach([1], ["b"])
    assert ours.undo().tolist() == [0]
    assert ours.labels.to_dict() == theirs.labels.to_dict() == {1: "b"}


def teach_in_fours(path, acknowledged):
    teacher = learner(X, path)
    for first in range(len(teacher.labels), len(X), 4):
        teacher.teach(range(first, first + 4), [row % 3 for row in range(first, first + 4)])
        acknowledged.value = first + 4


@posix
def test_killing_the_process_loses_no_acknowledged_label(tmp_path):
    rng, total = random.Random(0), 0
    for attempt in range(16):
        path = tmp_path / f"{attempt // 4}.db"  # some are killed while the log is being created
        acknowledged = multiprocessing.RawValue("i", 0)
        process = start(teach_in_fours, path, acknowledged)
        deadline = time.monotonic() + 30
        while not (acknowledged.value if attempt % 4 else path.exists()) and time.monotonic() < deadline:
            time.sleep(0.0005)
        time.sleep(rng.uniform(0, 0.03 if attempt % 4 else 0.004))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        labels = learner(X, path).labels
        assert len(labels) >= acknowledged.value
        assert len(labels) % 4 == 0
        assert labels.to_dict() == {row: row % 3 for row in range(len(labels))}
        with closing(sqlite3.connect(path)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        total += acknowledged.value
    assert total >= 12 * 4


def fill_the_disk(path, room, acknowledged):
    import resource

    teacher = learner(X, path)
    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, most))
    with pytest.raises(OSError, match="Could not write to the label log"):
        for row in range(len(X)):
            teacher.teach([row], ["long" * 300])
            acknowledged.value += 1
    assert len(teacher.ledger.rows) == acknowledged.value
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
    teacher.teach([row], ["there is room again"])


@posix
@pytest.mark.parametrize("room", [0, 70_000])
def test_a_full_disk_raises_and_loses_nothing(path, room):
    acknowledged = multiprocessing.RawValue("i", 0)
    process = start(fill_the_disk, path, room, acknowledged)
    process.join()
    assert process.exitcode == 0
    assert learner(X, path).labels.tolist() == ["long" * 300] * acknowledged.value + ["there is room again"]


def teach_alternate_rows(path, parity, barrier):
    barrier.wait()
    teacher = learner(X, path)
    for row in range(parity, 60, 2):
        teacher.teach([row], [parity])
    barrier.wait(60)
    assert len(teacher.labels) == 60


@posix
def test_two_processes_create_and_share_one_log(path):
    barrier = multiprocessing.get_context("fork").Barrier(2)
    processes = [start(teach_alternate_rows, path, parity, barrier) for parity in (0, 1)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert learner(X, path).labels.to_dict() == {row: row % 2 for row in range(60)}
