"""Embeddings are a kind of pool: recognised by one rule, never rescaled, and given a linear probe."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from caal_core import ActiveLearner, Method, load_dataset

RNG = np.random.default_rng(0)
Y = np.arange(120) % 3
RAW = (RNG.normal(size=(3, 200))[Y] + 3 * RNG.normal(size=(120, 200))) * RNG.uniform(1, 3, 200)
UNIT = normalize(RAW[:, :32]).astype(np.float32)


def seen_by_a_query(pool, **options):
    seen = []

    def query(state, n):
        seen.append(state.pool)
        return state.lowest(state.ranks, n)

    ActiveLearner(pool, Method("spy", start=query, query=query), **options).query()
    return seen[0]


@pytest.mark.parametrize("given", [np.asarray, pd.DataFrame, lambda X: pd.DataFrame({"v": list(X)})])
def test_rows_of_length_one_reach_a_query_unchanged(given):
    pool = seen_by_a_query(given(UNIT))
    assert pool.is_embedding
    np.testing.assert_array_equal(pool.X, UNIT)
    assert set(ActiveLearner(given(UNIT)).columns.treatment) == {"embedding"}


def test_wide_vectors_keep_their_directions():
    np.testing.assert_allclose(seen_by_a_query(RAW).X, normalize(RAW))


@pytest.mark.parametrize(
    "X",
    [RAW[:, :100], RAW.round(), RAW * np.logspace(0, 4, 200), np.eye(20)[Y], load_dataset("bcancer")[0]],
    ids=["narrow", "counts", "many scales", "one-hot", "measurements"],
)
def test_other_numbers_are_a_table(X):
    assert seen_by_a_query(X).embedding_width == 0


def test_the_option_overrides_the_rule_both_ways():
    assert seen_by_a_query(RAW[:, :5], embedding=True).is_embedding
    assert seen_by_a_query(UNIT, embedding=False).X.min() == 0
    with pytest.raises(ValueError, match="column of vectors"):
        ActiveLearner(pd.DataFrame({"shop": list("abab"), "x": [0.5, 1, 2, 3]}), embedding=True)


def test_beside_other_columns_the_embedding_leads_and_the_rest_is_scaled():
    pool = seen_by_a_query(pd.DataFrame({"price": RAW[:, 0], "v": list(UNIT)}))
    assert (pool.embedding_width, pool.is_embedding) == (32, False)
    np.testing.assert_allclose(pool.X[:, :32], UNIT, atol=1e-6)
    assert (pool.X[:, 32].min(), pool.X[:, 32].max()) == (0, 1)


def test_texts_become_their_embedding():
    texts = [f"ticket about the matter {i}" for i in range(120)]
    pool = seen_by_a_query(texts, embed=lambda some: RAW[[int(text.split()[-1]) for text in some]])
    np.testing.assert_allclose(pool.X, normalize(RAW), atol=1e-6)
    assert not seen_by_a_query(texts, embed=False).is_embedding


def test_a_papers_method_and_a_users_prepare_still_scale():
    assert ActiveLearner(UNIT, "paper-entropy").prepared(range(120)).min() == 0
    mine = Method("first five", prepare=lambda pool: lambda X: X[:, :5])
    assert ActiveLearner(UNIT, mine).prepared([0]).shape == (1, 5)


def test_the_default_model_is_a_linear_probe_on_new_rows_too():
    learner = ActiveLearner(RAW[:90], "margin")
    learner.teach(range(40), Y[:40])
    probe = LogisticRegression(alpha=0.01, class_weight="balanced", tol=1e-8).fit(normalize(RAW[:40]), Y[:40])
    predictor = pickle.loads(pickle.dumps(learner.predictor()))
    expected = probe.predict_proba(normalize(RAW[90:]))
    np.testing.assert_allclose(predictor.predict_proba(7 * RAW[90:]), expected, atol=0.03)
