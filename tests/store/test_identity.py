"""A label stays with its row, whatever happens to the file."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from caal_core import ActiveLearner, read_table
from caal_core.store.hashing import hashes

X = np.random.default_rng(0).normal(size=(60, 3))
pytestmark = pytest.mark.filterwarnings("ignore:.*of the answers in")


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


@given(
    st.lists(
        st.text("aZ01 \n\r'=-$%.,e:\u0301", max_size=45) | st.sampled_from(["false", "False ", "1" * 33])
    )
)
def test_a_cells_hash_does_not_depend_on_its_columns_type(texts):
    alone, mixed = hashes(pd.Series(texts, dtype=str)), hashes(pd.Series([*texts, 1], dtype=object))
    assert np.array_equal(alone, np.array(mixed)[:, :-1])


@pytest.mark.parametrize("ignore", [["customer_id", "name"], ["name"]])
@pytest.mark.parametrize("form", [frame, with_twins])
def test_a_newcomer_with_a_leavers_features_gets_no_label(path, ignore, form):
    pool = form(customer_id=range(5000, 5420, 7), name=[f"Person No {i}" for i in range(60)])
    pool = pool if "customer_id" in ignore else pool.drop(columns="customer_id")
    learner(pool, path, ignore=ignore).teach([3, 4, 5, 9], list("abcd"))
    newcomers = pool[3:6].assign(name=["New A", "New B", "New C"], customer_id=[9001, 9002, 9003])[
        pool.columns
    ]
    later = learner(pd.concat([pool.drop([3, 4, 5]), newcomers]), path)
    assert (later.labels.to_dict(), later.absent.label.tolist()) == ({6: "d"}, ["a", "b", "c"])
    assert labels(pd.concat([newcomers, pool]), path) == {6: "a", 7: "b", 8: "c", 12: "d"}


@pytest.mark.parametrize("ids", [range(1, 61), range(5000, 5420, 7), [f"R-{i}" for i in range(60)]])
@pytest.mark.parametrize("options", [{}, {"key": "record_id"}])
def test_a_mended_typo_keeps_its_label_under_an_id(path, ids, options):
    pool = with_twins(record_id=ids)
    learner(pool, path).teach([2, 8], ["a", "b"])
    pool.loc[2, "colour"] = "rose"
    assert labels(pool[::-1], path, **options) == {57: "a", 51: "b"}


def test_an_id_on_a_row_of_other_cells_is_listed_with_that_row(path):
    pool = frame(w=X[:, 1], z=X[:, 2], record_id=range(5000, 5420, 7))
    learner(pool, path).teach([2, 8], ["a", "b"])
    pool.loc[2, ["x", "w", "z"]] = 0
    later = learner(pool, path)
    assert later.labels.to_dict() == {8: "b"}
    assert later.absent[["label", "match", "differs"]].to_numpy().tolist() == [["a", 2, "x, w, z"]]


@pytest.mark.parametrize("gone", [0, 31, 57, 58, 59])
@pytest.mark.parametrize("spelt", [int, "T{:03}".format])
def test_ids_that_were_renumbered_give_way_to_the_cells(path, gone, spelt):
    def counted(pool):
        return pool.assign(n=[spelt(i + 1) for i in range(len(pool))])

    taught, pool = [5, 31, 40, 57, 58], frame(kind=["p"] * 30 + ["q"] * 30, shift=[1] * 20 + [2] * 40)
    learner(counted(pool), path, key="n").teach(taught, taught)
    for _ in range(2):
        later = learner(counted(pool.drop(gone)), path)
        assert later.labels.index.tolist() == [row - (row > gone) for row in later.labels]
        assert sorted([*later.labels, *later.absent.label]) == taught
        assert later.n_absent == (gone in taught) or gone >= 57
    assert labels(counted(pool), path) == {row: row for row in taught}


def test_an_edited_row_is_listed_with_its_likely_match_until_it_is_confirmed(path):
    pool = frame(z=X[:, 1])
    learner(pool, path, annotator="ann").teach([1, 2, 3], ["a", "b", "c"], notes=["", "typo?", ""])
    pool.loc[2, "colour"] = "rose"
    later, other = (learner(pool.drop(1)[::-1], path) for _ in range(2))
    absent = later.absent
    assert absent[["label", "annotator", "note", "was"]].to_numpy().tolist() == [
        ["a", "ann", "", 1],
        ["b", "ann", "typo?", 2],
    ]
    assert (absent.match.fillna(-1).tolist(), absent.differs.tolist()) == ([-1, 57], ["", "colour"])
    with pytest.raises(ValueError, match="likely match"):
        later.confirm(absent.index[0])
    later.confirm(absent.index[1], 5)
    assert later.undo().tolist() == [5]
    assert later.confirm(absent.index[1]) == 57
    assert (other.labels.to_dict(), other.n_absent) == ({56: "c", 57: "b"}, 1)
    assert labels(pool, path) == {1: "a", 3: "c", 2: "b"}


def bands():
    months, bands = ["2024-01", "2024-02", "2024-03"] * 20, ["5-9", "10-14", "15-19", "20-24"] * 15
    return frame(z=X[:, 1], kind=list("pq") * 30, month=months, band=bands)


@pytest.mark.filterwarnings("ignore:.*(olumn|known without)")
@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.replace({"2024-01": "Jan-24", "2024-02": "Feb-24", "2024-03": "Mar-24"}),
        lambda t: t.replace({"5-9": "9-May", "10-14": "Oct-14"}),
        lambda t: t.drop(columns="band"),
        lambda t: t.rename(columns={"z": "depth"}).assign(extra=X[:, 2]),
        lambda t: t.drop(columns="kind").assign(sort=list("ppqq") * 15),
    ],
)
def test_the_other_columns_tell_the_rows_when_one_has_changed(path, change):
    learner(bands(), path).teach(range(0, 60, 3), range(0, 60, 3))
    changed = change(bands())
    grown = pd.concat([changed[::-1], changed[:9].assign(x=X[:9, 2])])
    assert labels(grown, path) == {59 - row: row for row in range(0, 60, 3)}


@pytest.mark.filterwarnings("ignore:.*(olumn|known without)")
def test_twins_follow_a_rewritten_column_only_if_they_have_not_moved(path, tmp_path):
    pool = bands().drop(columns=["x", "z"])
    learner(pool, path).teach([0, 2, 12], ["a", "b", "c"])
    copy, changed = shutil.copy(path, tmp_path / "copy.db"), pool.replace({"5-9": "9-May"})
    assert labels(changed, path) == {0: "a", 2: "b", 12: "c"}
    assert learner(changed[::-1], copy).absent.label.tolist() == ["a", "c"]


def test_next_months_rows_are_not_last_months_rewritten(path):
    def months(*names):
        return pd.DataFrame(
            [(m, s, p) for m in names for s in "abcd" for p in "uvw"], columns=["month", "shop", "item"]
        )

    learner(months("first", "second"), path).teach([0, 5, 13], ["a", "b", "c"])
    assert labels(months("second", "third"), path) == {1: "c"}


def test_learners_on_two_versions_of_a_pool_share_their_answers(path):
    before, after = learner(frame(), path), learner(frame()[::-1], path)
    before.teach([1], ["a"])
    after.teach([58, 0], ["b", "c"])
    assert (before.labels.to_dict(), after.labels.to_dict()) == ({1: "b", 59: "c"}, {58: "b", 0: "c"})
