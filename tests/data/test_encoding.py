"""Pools of every kind become finite matrices, and new rows are encoded the same way."""

from datetime import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer

from caal_core.data.columns.encoding import Encoder
from caal_core.data.columns.roles import LeftOutWarning

pytestmark = pytest.mark.filterwarnings("error", "ignore:(Left out as|Kept as features, but may be) ids")

TEXTS = ["the cat sat down", "a dog ran off", "the cat ran off", "birds sing at dawn"]


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def with_gaps(seed, n=30):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((n, 4)) < 0.2, np.nan, rng.normal(size=(n, 4)) * (rng.random((n, 4)) < 0.7))


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 120
    return pd.DataFrame(
        {
            "id": np.arange(1000, 1000 + n),
            "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "colour": rng.choice(np.array(["red", "green", "blue", None]), n),
            "day": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "note": [" ".join(rng.choice(" ".join(TEXTS).split(), 6)) for _ in range(n)],
            "paid": rng.random(n) < 0.5,
            "key": [f"k{i * 7919}x" for i in range(n)],
            "y": rng.choice(["yes", "no", ""], n),
        },
        index=rng.permutation(n),
    )


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix, pd.DataFrame]
)
@pytest.mark.parametrize("seed", range(3))
def test_gaps_take_the_pools_medians_and_are_marked(form, seed):
    pool, new = with_gaps(seed), with_gaps(seed + 10)
    pool[:, 0] = np.nan_to_num(pool[:, 0])  # a column with gaps in new rows alone
    encoder, imputer = Encoder(form(pool)), SimpleImputer(strategy="median", add_indicator=True).fit(pool)
    assert_allclose(dense(encoder.X), imputer.transform(pool))
    for rows in (form(new), new, sparse.csr_matrix(new)):
        assert_allclose(dense(encoder.transform(rows)), imputer.transform(new))
    assert np.isnan(new).any()


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_float32_is_kept_and_the_pool_is_private(form):
    pool = form(np.ones((5, 2), np.float32))
    encoder = Encoder(pool)
    pool[:] = 7
    assert encoder.X.dtype == encoder.transform([[1.0, 2.0]]).dtype == np.float32
    assert encoder.X.max() == np.max(encoder.pool) == 1


def test_an_array_keeps_every_column_and_is_not_copied_again():
    pool = np.column_stack([np.arange(50.0), np.ones(50), np.full(50, np.nan)])
    encoder = Encoder(pool)
    assert_array_equal(encoder.X, np.nan_to_num(pool))
    assert encoder.transform(encoder.X) is encoder.X
    assert encoder.table(pool) is None


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        ([], "empty"),
        (np.empty((3, 0)), "empty"),
        (pd.DataFrame({"a": []}), "empty"),
        ([[1, 2], [3]], "different lengths"),
        ([1.0, 2.0], "two dimensions"),
        (np.ones((2, 2, 2)), "two dimensions"),
        ([[1j]], "complex"),
        (7, "must be a path"),
        ([[0, 1], [2, np.inf]], "infinite.*row 1, column 1"),
        (sparse.csr_array([[0, 0], [0, 0], [-np.inf, 0]]), "infinite.*row 2, column 0"),
        (pd.DataFrame({"c": ["a", "b"], "x": [1, np.inf]}), "'x' has an infinite value in row 1"),
        (pd.DataFrame({"id": [4, 5, 6]}), "No column.*'id'"),
    ],
)
def test_a_bad_pool_is_refused(pool, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Encoder(pool)


def test_bad_rows_and_names_are_refused(table):
    encoder = Encoder(table, "y")
    for rows, message in [
        (table.drop(columns="size"), "lacks.*'size'"),
        (table.assign(size="big"), "'size' has 'big'"),
        (table.assign(day="soon"), "'day' has 'soon'"),
        (np.ones((2, 3)), "3 columns"),
        (table[:0], "empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            encoder.transform(rows)
    with pytest.raises(ValueError, match="3 columns, but the pool has 2"):
        Encoder(np.ones((2, 2))).transform(np.ones((1, 3)))
    for arguments in ({"label": "nope"}, {"ignore": ["nope"]}):
        with pytest.raises(ValueError, match=r"no column 'nope'.*'colour'"):
            Encoder(table, **arguments)
        with pytest.raises(ValueError, match="DataFrame"):
            Encoder(np.ones((2, 2)), **arguments)


def test_each_column_is_treated_by_its_kind(table):
    encoder = Encoder(table, label="y", ignore="paid")
    assert encoder.columns["treatment"].tolist() == [
        "row number or id", "number", "category", "date", "text", "ignored", "row number or id", "label",
    ]  # fmt: skip
    assert encoder.X.shape == (120, encoder.columns["features"].sum())
    assert isinstance(encoder.X, np.ndarray) and np.isfinite(encoder.X).all()
    assert encoder.labels.to_dict() == {i: y for i, y in enumerate(table["y"]) if y}
    assert list(encoder.table(table).columns) == ["size", "colour", "day", "note"]


def test_new_rows_are_matched_by_name_in_any_form(table):
    encoder, rows = Encoder(table, label="y"), table.iloc[10:15]
    forms = [
        rows[rows.columns[::-1]].assign(extra=1),
        rows.drop(columns=["y", "id", "key"]),
        rows.rename(columns=str.upper),
        rows.astype(object),
        rows.assign(day=rows["day"].astype(str), colour=rows["colour"].astype("category")),
        rows.to_dict("records"),
        rows.to_dict("list"),
        rows.to_numpy(),
    ]
    for form in forms:
        assert_allclose(encoder.transform(form), encoder.X[10:15])
    for one in (table.iloc[10], table.iloc[10].to_dict()):
        assert_allclose(encoder.transform(one), encoder.X[10:11])
    assert np.isfinite(encoder.transform([dict.fromkeys(table)])).all()


def test_categories_unseen_respelt_and_missing():
    encoder = Encoder(pd.DataFrame({"c": ["red", "red", "Red ", "blue", "blue", None]}))
    new = encoder.transform(pd.DataFrame({"c": ["RED", "blue", "", "pink"]}))
    assert_array_equal(new, np.eye(4, 3))
    assert Encoder(pd.DataFrame({"gene": ["Aa", "AA", "aa", "aa"]})).X.shape == (4, 3)
    coded = Encoder(pd.DataFrame({"c": pd.Categorical([1, 2, 2])}))
    assert_array_equal(coded.transform(pd.DataFrame({"c": [1.0, 2.0]})), coded.X[:2])


def test_a_numeric_table_encodes_as_its_array():
    X = np.column_stack([with_gaps(0), np.ones(30), np.arange(30) % 3])
    table = pd.DataFrame(X, columns=["b", "a", "a", 7, ("t", 1), "n"]).astype({"n": "Int64"})
    assert_array_equal(Encoder(table).X, Encoder(X).X)
    assert_array_equal(Encoder(table.assign(count=range(30))).transform(table), Encoder(X).X)
    assert_array_equal(Encoder(table).transform(X), Encoder(X).X)


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        ("n", np.arange(200), False),
        ("n", np.random.default_rng(0).permutation(200) + 5000.0, False),
        ("n", np.random.default_rng(0).permutation(1000)[:200], False),  # a sample of the rows
        ("n", np.arange(1, 7), False),
        ("n", np.arange(200).astype(str), False),
        ("customerId", np.random.default_rng(0).integers(0, 10**9, 200), False),
        ("Unnamed: 0", np.array([3, 9, 27]), False),
        ("user_id", np.array([f"u{i}" for i in range(9)]), False),
        ("order_no", np.cumsum(np.random.default_rng(0).integers(1, 900, 200)), False),
        ("anything", np.cumsum(np.random.default_rng(1).geometric(0.001, 200)), False),
        (
            "anything",
            np.cumsum(np.random.default_rng(2).integers(1, 900, 200)) + np.repeat([0, 10**6], 100),
            False,
        ),
        ("InvoiceNo", np.repeat(536_000 + 7 * np.arange(50), 4), False),
        ("Ticket #", np.random.default_rng(0).integers(0, 10**9, 200), False),
        ("mrn", np.random.default_rng(0).integers(0, 10**7, 200), False),
        *(
            (name, np.random.default_rng(0).integers(100, most, 200), True)
            for name in ("amyloid", "steroid_dose", "openbid", "aluminum", "platinum", "turkey", "casino")
            for most in (400, 10**5)
        ),
        ("customer_id", np.random.default_rng(0).integers(0, 60, 200), False),
        ("customer_id", np.array([f"C{i % 40}" for i in range(200)]), False),
        ("n", np.r_[np.arange(199), 7], False),
        ("n", np.random.default_rng(0).permutation(np.r_[np.arange(199), 7]), False),
        ("n", np.r_[np.nan, np.arange(199)], False),
        ("ID", np.array([f"red {i}; green {i}; blue" for i in range(40)]), True),
        ("income", np.sort(np.random.default_rng(0).lognormal(10, 0.5, 200).round()), True),
        ("weight", np.sort(np.random.default_rng(0).normal(3e4, 5e3, 200).round()), True),
        ("children_no", np.random.default_rng(0).integers(0, 6, 200), True),
        ("%", np.random.default_rng(0).integers(0, 100, 200), True),
        ("NO", np.random.default_rng(0).integers(0, 300, 200), True),
        ("lipid", np.random.default_rng(0).integers(100, 3000, 200), True),
        ("paid", np.random.default_rng(0).integers(0, 10**9, 200), True),
        ("age", np.sort(np.random.default_rng(0).integers(18, 90, 200)), True),
        ("age", np.array([31, 45, 22, 58, 39, 27]), True),
        ("shop_id", np.arange(200) % 5, True),
        ("x", np.linspace(0, 1, 200), True),
    ],
)
def test_row_numbers_never_become_features(name, values, is_feature):
    encoder = Encoder(pd.DataFrame({name: values, "other": 0.5}))
    assert encoder.roles[name] == ("feature" if is_feature else "unused")
    assert (encoder.X.shape[1] > 1) == is_feature
    assert (name in encoder.table(encoder.pool)) == is_feature


@pytest.mark.filterwarnings("always")
def test_a_guess_about_ids_is_said_aloud_until_the_user_settles_it(recwarn):
    rng = np.random.default_rng(0)
    pool = pd.DataFrame({"place": np.arange(50), "account": rng.integers(10**6, 10**7, 50), "x": 0.5})
    assert Encoder(pool).roles == {"place": "unused", "account": "feature", "x": "feature"}
    left_out, kept = recwarn
    assert left_out.category is LeftOutWarning and "'place'" in str(left_out.message)
    assert "may be ids: 'account'" in str(kept.message) and kept.filename == __file__
    Encoder(pool, ignore=["place"], keep=["account"])
    Encoder(pool.rename(columns={"place": "shop_id", "account": "account_id"}))
    assert len(recwarn) == 2


def test_the_columns_that_can_name_a_row():
    pool = pd.DataFrame(
        {
            "line": np.arange(30),
            "name": [f"Shop no {i}" for i in range(30)],
            "shop_id": [f"s{i}" for i in range(30)],
            "owner_id": np.arange(30) // 2,
            "cost": np.arange(30) + 0.5,
            "x": 0.5,
        }
    )
    assert Encoder(pool, ignore=["name", "shop_id", "cost"]).id_columns == ["shop_id", "line"]
    assert Encoder(pool, key="name").id_columns == ["name"]
    assert Encoder(pool, keep=["line", "shop_id"]).id_columns == Encoder(np.eye(2)).id_columns == []


def test_a_few_texts_among_numbers_keep_both_kinds_of_information():
    encoder = Encoder(pd.DataFrame({"issue": [*"1234" * 5, "1-2", "tbd", "TBD"]}))
    later = encoder.transform(pd.DataFrame({"issue": ["4", "tbd", "1-2", "S17"]}))
    assert_array_equal(later, [[4, 0, 0, 0], [2.5, 1, 0, 1], [2.5, 0, 1, 1], [2.5, 0, 0, 1]])
    assert_array_equal(encoder.transform(pd.DataFrame({"issue": [3]})), [[3, 0, 0, 0]])


@pytest.mark.parametrize(
    "cells",
    [["0:30", "9:00:15"], [time(0, 30), time(9, 0, 15)], pd.to_timedelta([1800, 32415], "s").astype(object)],
)
def test_times_of_day_and_durations_are_seconds(cells):
    assert_array_equal(Encoder(pd.DataFrame({"t": pd.Series(cells, dtype=object)})).X, [[1800], [32415]])


def test_a_short_text_is_read_before_a_long_one():
    long, short = ([f"{i} and more " * n for i in range(9)] for n in (200, 2))
    assert Encoder(pd.DataFrame({"a": long, "b": short})).texts()[3].startswith(short[3].strip() + "\n")


def test_numbers_and_dates_written_as_text():
    encoder = Encoder(pd.DataFrame({"x": ["1", "?", " 3"], "d": ["31/01/2000", "01/02/2000", "NA"]}))
    assert_array_equal(encoder.X, [[1, 30, 0, 0], [2, 31, 1, 0], [3, 30.5, 0, 1]])
    unclear = Encoder(pd.DataFrame({"d": ["01/02/2000", "03/04/2000"]}))
    assert "day and month" in unclear.columns.loc["d", "note"]


def test_dates_repeat_with_the_week_and_keep_their_zone():
    days = pd.DataFrame({"d": pd.date_range("2024-01-01", periods=15, tz="Asia/Tokyo")})
    encoder = Encoder(days)
    assert_allclose(np.diff(encoder.X[:, 0]), 1)
    assert_allclose(encoder.X[:7, 1:], encoder.X[7:14, 1:])
    for same in (days["d"].dt.tz_convert("UTC"), days["d"].astype(str)):
        assert_allclose(encoder.transform(same.to_frame()), encoder.X)


@pytest.mark.parametrize(
    "form", [list, np.array, pd.Series, pd.array, pd.Index, lambda texts: pd.DataFrame({"t": texts})]
)
def test_texts_alone_become_sparse_tfidf(form):
    encoder, tfidf = Encoder(form(TEXTS)), TfidfVectorizer(sublinear_tf=True).fit(TEXTS)
    assert sparse.issparse(encoder.X)
    assert_allclose(encoder.X.toarray(), tfidf.transform(TEXTS).toarray())
    new = ["the cat flew", "unheard words", ""]
    assert_allclose(encoder.transform(new).toarray(), tfidf.transform(new).toarray())


def test_accents_are_the_same_in_either_unicode_form():
    encoder = Encoder(["un café noir", "un thé vert"])
    assert (encoder.transform(["un cafe\u0301 noir"]) != encoder.X[0]).nnz == 0


def test_a_list_of_texts_reaches_a_pipeline_as_texts():
    assert list(Encoder(TEXTS).table(["one", "two"])) == ["one", "two"]


@pytest.mark.parametrize(
    "texts", [["今日は天気がいい", "明日は雨が降る"], ["a", "b"], ["!!", ":)"], ["ok", None]]
)
def test_texts_without_words_still_differ(texts):
    X = Encoder(texts).X.toarray()
    assert not np.allclose(X[0], X[1])


def test_a_mixed_table_stays_narrow():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.char.add("v", rng.integers(0, 200, (600, 40)).astype(str)))
    assert 500 < Encoder(table).X.shape[1] <= 1000


def test_vectors_objects_and_sparse_frames():
    table = pd.DataFrame({"v": [[1, 2], None, [3, 6]], "image": [object()] * 3, "empty": None})
    assert_array_equal(Encoder(table).X, [[1, 2, 0], [2, 4, 1], [3, 6, 0]])
    frame = pd.DataFrame(np.eye(3)).astype(pd.SparseDtype(float, 0))
    assert_array_equal(Encoder(frame).X.toarray(), np.eye(3))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([" Yes", "yes ", "NO", " ", None], {0: "Yes", 1: "Yes", 2: "NO"}),
        (["yes", "yes", "YES", "no", "", None], {0: "yes", 1: "yes", 2: "yes", 3: "no"}),
        ([1.0, np.nan, 0.0], {0: 1, 2: 0}),
        ([0.5, np.nan], {0: 0.5}),
        ([True, None, False], {0: True, 2: False}),
        ([np.nan, np.nan], {}),
        (pd.Categorical(["a", "A", None, " "]), {0: "a", 1: "A"}),
    ],
)
def test_labels_from_a_column(given, expected):
    labels = Encoder(pd.DataFrame({"x": 0.5, 3: given}), label="3").labels
    assert labels.to_dict() == expected
    assert [type(label) for label in labels.tolist()] == [type(label) for label in expected.values()]
