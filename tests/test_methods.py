"""What every named method must cope with."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import normalize

from caal_core import ActiveLearner, Method
from caal_core.methods import METHODS

pytestmark = [pytest.mark.parametrize("name", METHODS), pytest.mark.filterwarnings("error")]


def blobs(n=60, d=3, seed=0):
    y = np.where(np.arange(n) % 3, "common", "rare")
    return np.random.default_rng(seed).normal(size=(n, d)) + 5 * (y == "rare")[:, None], y


def drive(learner, y, cycles=6, batch=3):
    asked, before = learner.labels.index.tolist(), len(learner.labels)
    for _ in range(cycles):
        rows = learner.query(batch)
        assert len(rows) == len(set(rows) - set(asked)) == min(batch, len(y) - len(asked))
        learner.teach(rows, y[rows])
        asked += rows.tolist()
        assert set(learner.predict()) <= set(y[asked])
        np.testing.assert_allclose(learner.predict_proba().sum(axis=1), 1, rtol=1e-5)
    return asked[before:]


def test_no_labels_yet(name):
    learner = ActiveLearner(blobs()[0], name)
    assert len(set(learner.query(5))) == 5
    assert learner.labels.empty
    with pytest.raises(NotFittedError, match="no labels"):
        learner.predict()


def test_one_class_so_far(name):
    X, _ = blobs()
    learner = ActiveLearner(X, name)
    learner.teach([1, 2], ["common", "common"])
    assert len(set(learner.query(4)) - {1, 2}) == 4
    assert learner.predict(X[:7]).tolist() == ["common"] * 7


def test_it_learns_an_easy_problem(name):
    (X, y), (X_new, y_new) = blobs(), blobs(seed=1)
    learner = ActiveLearner(X, name)
    learner.teach(range(15), y[:15])
    drive(learner, y, cycles=1, batch=15)
    assert np.mean(learner.predict(X_new) == y_new) > 0.9


def test_a_late_class_is_learnt_or_refused_by_name(name):
    X, y = blobs()
    X[50:] = X[50:] / 5 + [9, -9, 0]
    learner = ActiveLearner(X, name)
    learner.teach(range(12), y[:12])
    learner.query()
    if Method.named(name).max_classes == 2:
        with pytest.raises(ValueError, match="'margin'"):
            learner.teach([12, 50], ["rare", "a late one"])
        assert len(learner.labels) == 12
    else:
        learner.teach(range(50, 58), ["a late one"] * 8)
        assert learner.predict(X[[58, 13]]).tolist() == ["a late one", "common"]
    assert len(learner.query(2)) == 2


POOLS = {
    "repeated rows": blobs(6)[0].repeat(5, axis=0),
    "identical rows": np.full((30, 3), 0.1),
    "only zeros": np.zeros((30, 2)),
    "one constant column": np.column_stack([blobs(30)[0], np.ones(30)]),
    "one feature": blobs(30, 1)[0],
    "more features than rows": blobs(20, 300)[0],
    "two rows": blobs(2)[0],
    "whole numbers": blobs(30)[0].astype(int),
    "single precision": blobs(30)[0].astype(np.float32),
    "column order": np.asfortranarray(blobs(30)[0]),
    "huge values": blobs(30)[0] * 1e30,
    "embedding": normalize(blobs(30, 64)[0]).astype(np.float32),
    "embedding of repeated rows": normalize(blobs(2, 64)[0]).repeat(15, axis=0),
    "sparse": sparse.csr_matrix(blobs(30)[0].clip(0)),
    "wide and sparse": sparse.random_array((30, 3000), density=0.01, format="csr", rng=0),
    "mixed table": pd.DataFrame({"size": [1.5, None, 3] * 10, "kind": ["a", "b", None, "c", "a"] * 6}),
}


@pytest.mark.parametrize("kind", POOLS)
def test_awkward_pools(name, kind):
    pool = POOLS[kind]
    learner = ActiveLearner(pool, name)
    drive(learner, blobs(pool.shape[0])[1])
    assert len(learner.predict(pool[:2])) == 2


def test_a_batch_larger_than_the_pool_and_then_an_exhausted_pool(name):
    X, y = blobs(12)
    learner = ActiveLearner(X, name)
    assert sorted(learner.query(100)) == list(range(12))
    learner.teach([0, 1, 2], y[:3])
    rows = learner.query(np.int64(100))
    assert sorted(rows) == list(range(3, 12))
    learner.teach(rows, y[rows])
    assert learner.query(3).tolist() == []
    assert len(learner.predict()) == 12


def test_a_shuffled_index_is_ignored_and_the_seed_decides(name):
    X, y = blobs()
    table = pd.DataFrame(X, columns=list("abc"), index=np.random.default_rng(0).permutation(60) + 100)
    assert drive(ActiveLearner(table, name, random_state=3), y) == drive(
        ActiveLearner(X, name, random_state=3), y
    )


def test_one_method_value_serves_two_pools_at_once(name):
    method, (X, y), (other_X, other_y) = Method.named(name), blobs(), blobs(40, 5, seed=1)
    alone = drive(ActiveLearner(X, method), y)
    first, second = ActiveLearner(X, method), ActiveLearner(other_X, method)
    together = []
    for _ in range(6):
        together += drive(first, y, cycles=1)
        drive(second, other_y, cycles=1)
    assert together == alone


def test_a_correction_leaves_no_trace(name):
    X, y = blobs()
    corrected, fresh = ActiveLearner(X, name), ActiveLearner(X, name)
    corrected.teach(range(10), [*y[:9], "common"])
    corrected.query()
    corrected.teach(9, y[9])
    fresh.teach(range(10), y[:10])
    assert corrected.query(5).tolist() == fresh.query(5).tolist()
    np.testing.assert_array_equal(corrected.predict_proba(), fresh.predict_proba())


class Broken(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise ZeroDivisionError("the classifier's own words")

    def predict(self, X):
        raise AssertionError


def test_a_classifiers_error_reaches_the_caller(name):
    X, y = blobs()
    if name in ("harmonic", "tsvm"):
        with pytest.raises(ValueError, match="takes no classifier"):
            ActiveLearner(X, name, Broken())
        return
    learner = ActiveLearner(X, name, Broken())
    learner.teach(range(30), y[:30])
    with pytest.raises(ZeroDivisionError, match="own words"):
        learner.predict()
    assert len(learner.labels) == 30
