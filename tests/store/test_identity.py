"""A label stays with its row, whatever happens to the file."""

import multiprocessing
import os
import random
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from caal_core import ActiveLearner, read_table
from caal_core.labelling import audit_report, draw_audit, pending_audit, read_batch, write_batch
from caal_core.store import log
from caal_core.store.hashing import hashes

STORED = Path(__file__).parents[1] / "stored"
X = np.random.default_rng(0).normal(size=(60, 3))
pytestmark = pytest.mark.filterwarnings("ignore:.*(use of fork|of the answers in)")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.db"


def learner(pool, path, **options):
    return ActiveLearner(pool, "margin", log=path, **options)


def labels(pool, path, **options):
    return learner(pool, path, **options).labels.to_dict()


def frame(**columns):
    return pd.DataFrame({"x": X[:, 0], "colour": ["red", "blue", "green"] * 20, **columns})


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        sparse.csr_matrix,
        lambda rows: pd.DataFrame({"embedding": list(rows)}),
        lambda rows: pd.DataFrame({"embedding": rows.tolist()}),
        lambda rows: [f"a text that tells of {x:.6f} and more" for x in rows[:, 0]],
    ],
)
def test_labels_follow_shuffled_rows_in_their_order_taught(form, path):
    taught, order = [40, 3, 17, 59], np.random.default_rng(1).permutation(60)
    learner(form(X), path).teach(taught, taught)
    again = learner(form(X[order]), path).labels
    assert order[again.index].tolist() == again.tolist() == taught


def test_a_label_is_kept_for_a_row_that_is_gone_or_edited_and_returns_with_it(path):
    learner(frame(), path).teach([1, 2, 3], ["a", "b", "c"])
    changed = frame().drop(1)
    changed.loc[2, "colour"] = "red"
    with pytest.warns(UserWarning, match="2 of the answers .* return with their rows"):
        assert labels(changed, path) == {2: "c"}
    assert labels(frame(), path) == {1: "a", 2: "b", 3: "c"}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (frame(x=X[:, 1]), "none of its rows"),
        (frame().drop(columns="x"), "have 'x', which this one lacks"),
        (X[:, 1:], "another pool"),
    ],
)
def test_a_log_of_other_data_is_refused_untouched(path, other, cause):
    learner(frame(), path).teach([1], ["a"])
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        learner(other, path)
    assert path.read_bytes() == before


def test_a_column_may_be_rewritten_once_the_log_has_ignored_it(path):
    learner(frame(), path).teach([1], ["a"])
    learner(frame(), path, ignore=["colour"])
    assert labels(frame(colour=["x", "y"] * 30), path, ignore=()) == {1: "a"}


def test_a_key_holds_a_label_through_any_edit_but_not_into_other_data(path):
    pool = frame(n=range(60))
    learner(pool, path).teach([1], ["a"])
    learner(pool, path, key="n")
    assert labels(pool.assign(x=X[:, 1])[::-1], path) == {58: "a"}
    for other, cause in [
        (
            pool.assign(x=X[:, 2], colour=["red", "blue"] * 30),
            "none of its rows",
        ),
        (pd.DataFrame({"n": range(60), "z": X[:, 2]}), "which this one lacks"),
        (pool.drop(columns="n"), "knows rows by the column 'n'"),
        (pool.assign(n=[7, *range(1, 60)]), "repeats '7' in row 7"),
        (pool.assign(n=[None, *range(1, 60)]), "blank in row 0"),
    ]:
        with pytest.raises(ValueError, match=cause):
            learner(other, path)


def test_a_few_keys_in_common_are_not_enough(path):
    pool = pd.DataFrame({"n": range(3000), "x": np.random.default_rng(0).normal(size=3000)})
    learner(pool, path, key="n").teach([1], ["a"])
    with pytest.raises(ValueError, match="none of its rows"):
        learner(pool[:20].assign(x=X[:20, 1]), path)
    assert labels(pool[:20], path) == {1: "a"}


def test_a_named_index_tells_twins_apart(path):
    pool = with_twins().rename_axis("ticket")
    learner(pool, path).teach([0], ["a"])
    assert labels(pool[::-1], path) == {59: "a"}


def with_twins(**columns):
    """Rows 0, 20 and 40 have the same features, and so on."""
    return frame(**columns).assign(x=np.tile(X[:20, 0], 3), colour=["red", "blue"] * 30)


def test_identical_rows_are_matched_in_order(path):
    pool = with_twins()
    learner(pool, path).teach([20, 41], ["second", "third"])
    assert labels(pd.concat([pool[:1], pool]), path) == {1: "second", 42: "third"}
    assert labels(pool[:40], path) == {20: "second"}


@pytest.mark.parametrize("options", [{}, {"ignore": ["ticket_id"]}])
def test_twins_are_told_apart_by_their_other_cells_and_never_stand_in(path, options):
    pool = with_twins(ticket_id=range(500, 560))
    learner(pool, path, **options).teach([0, 21], ["a", "b"])
    assert labels(pool[::-1], path) == {59: "a", 38: "b"}
    assert labels(pool.drop([0, 20]), path) == {19: "b"}


def test_a_new_row_that_looks_like_a_deleted_one_but_has_its_own_id_gets_no_label(path):
    pool = frame(id=range(60))
    learner(pool, path).teach([3, 4, 9], ["a", "b", "c"])
    assert labels(pd.concat([pool.drop([3, 4]), pool[3:5].assign(id=[60, 61])]), path) == {7: "c"}


@pytest.mark.parametrize("pool", [frame(), with_twins()])
def test_a_column_that_only_counts_the_rows_may_be_renumbered(path, pool):
    learner(pool.reset_index(), path).teach([30], ["a"])
    assert labels(pool.drop(1).reset_index(drop=True).reset_index(), path) == {29: "a"}


def test_a_twins_ignored_cell_may_be_edited_in_place(path):
    pool = with_twins(remark=["seen"] * 20 + ["new"] * 40)
    learner(pool, path, ignore=["remark"]).teach([0, 20], ["a", "b"])
    pool.loc[[0, 20], "remark"] = ["new", "checked"]
    assert labels(pd.concat([pool, frame(remark="new")[-1:]]), path) == {0: "a", 20: "b"}


def test_twins_that_change_places_take_their_labels_along(path):
    pool = with_twins(remark=["seen"] * 20 + ["new"] * 40)
    learner(pool, path, ignore=["remark"]).teach([0], ["a"])
    assert labels(pool.iloc[[20, *range(1, 20), 0, *range(21, 60)]], path) == {20: "a"}


@pytest.mark.parametrize("cells", [["401.10", "401.1", "V45"], [1234567.01, 1234567.02, 3.5]])
def test_cells_that_differ_only_in_their_last_digit_or_spelling_are_not_confused(path, cells):
    pool = pd.DataFrame({"code": cells * 2, "size": [1.5] * 3 + [2.5] * 3})
    learner(pool, path).teach([0], ["a"])
    assert labels(pool[::-1], path) == {5: "a"}


def test_a_spreadsheets_rounding_and_respelling_lose_nothing_either_way(path, tmp_path):
    file, rng = tmp_path / "my.csv", np.random.default_rng(0)
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 10**7, 300), "s")
    pool = pd.DataFrame({"x": rng.normal(size=300), "small": rng.uniform(0.001, 0.01, 300), "at": times})
    pool = pool.assign(
        code=["007", "1.10", "V4"] * 100, flag=[True, False] * 150, id=10**12 + np.arange(300) * 917
    )
    pool.to_csv(file, index=False)
    learner(file, path).teach(range(300), range(300))
    resaved = pool.assign(
        **{name: pool[name].round(9) for name in ("x", "small")},
        at=times.strftime("%m/%d/%Y %H:%M"),
        code=["7", "1.1", "V4"] * 100,
        flag=["TRUE", "FALSE"] * 150,
        id=[f"{number:.5E}" for number in pool.id],
    )
    for version in (resaved, pool):
        version[::-1].to_csv(file, index=False)
        assert labels(file, path) == {299 - row: row for row in range(300)}


@pytest.mark.filterwarnings("ignore:.*olumn")
def test_a_row_is_the_same_in_a_file_a_frame_and_a_workbook(path, tmp_path):
    file, days = tmp_path / "my.csv", pd.date_range("2024-03-01", periods=60)
    typed = frame(day=days, share=np.arange(60) % 17 / 100, price=1000.5 + np.arange(60))
    text = {"share": [f"{n % 17}%" for n in range(60)], "price": typed.price.map("${:,.2f}".format)}
    typed.assign(**text, day=days.strftime("%d/%m/%Y")).to_csv(file, index=False)
    learner(file, path).teach([7, 40], ["a", "b"])
    typed.to_excel(tmp_path / "my.xlsx", index=False)
    for pool in (pd.read_csv(file), read_table(file), tmp_path / "my.xlsx", typed):
        assert labels(pool, path) == {7: "a", 40: "b"}
    assert labels(file, path, dtype={"share": str, "price": str}) == {7: "a", 40: "b"}


def test_a_format_1_log_opens_for_the_frame_that_read_table_gives(path):
    load("log_1.sql", path)
    check_stored(learner(read_table(STORED / "pool.csv"), path))


@given(
    st.lists(
        st.text("aZ01 \n\r'=-$%.,e:\u0301", max_size=45) | st.sampled_from(["false", "False ", "1" * 33])
    )
)
def test_a_cells_hash_does_not_depend_on_its_columns_type(texts):
    alone, mixed = hashes(pd.Series(texts, dtype=str)), hashes(pd.Series([*texts, 1], dtype=object))
    assert np.array_equal(alone, np.array(mixed)[:, :-1])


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


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_kill_at_any_point_of_the_migration_damages_nothing(tmp_path):
    encoder = learner(STORED / "pool.csv", None, label="kind", ignore=["secret"]).encoder
    for statement in range(12, 1000, 15):
        load("log_1.sql", path := tmp_path / f"{statement}.db")
        died = dies_at(statement, lambda path=path: log.LabelLog(path).attach(encoder))
        assert learner(STORED / "pool.csv", path).n_labels == 7
        if not died:
            break
    assert 60 < statement < 900
