"""`auto`'s parts against independent computations, and what it promises as a whole."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from caal_core import ActiveLearner, Method
from caal_core.data.softening import soften
from caal_core.models import ensemble
from caal_core.models.views import Points, Views
from caal_core.parts import Rows
from caal_core.queries import coverage

pytestmark = pytest.mark.filterwarnings("error")
AUTO = Method.named("auto")


def cauchy(A, B):
    return 1 / (1 + cdist(A, B, "sqeuclidean"))


def drive(X, y, n, method="auto", **options):
    learner = ActiveLearner(X, method, **options)
    for _ in range(n):
        rows = learner.query()
        learner.teach(rows, y[rows])
    return learner


def test_it_is_the_default():
    assert ActiveLearner(np.eye(3)).method is AUTO


def test_softening_blends_the_clipped_score_with_the_rank():
    x = np.random.default_rng(0).lognormal(size=200).round(1)
    expected = 0.6 * stats.zscore(x).clip(-3, 3) + 0.4 * stats.zscore(stats.rankdata(x))
    np.testing.assert_allclose(soften(x[:, None])(x[:, None])[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_softening_ignores_units_and_bounds_new_rows(unit):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=500), rng.random(500) < 0.01, np.ones(500)])
    softened = soften(X * unit)(X * unit)
    np.testing.assert_allclose(softened, soften(X)(X), atol=1e-9)
    np.testing.assert_allclose(np.ptp(softened[:, 1:], axis=0), [2, 0])
    np.testing.assert_allclose(soften(X)(np.full((1, 3), 1e30))[0], softened.max(axis=0))


def test_similarity_is_the_cauchy_kernel():
    A, B = np.random.default_rng(0).normal(size=(2, 20, 5))
    np.testing.assert_allclose(Points.at(A).similarity(Points.at(B)), cauchy(A, B), rtol=1e-5)


def test_the_local_view_shrinks_what_neighbours_differ_in():
    rng = np.random.default_rng(0)
    pool = Rows(np.column_stack([rng.choice([-1, 1], 400), rng.normal(size=(400, 3))]))
    views, sides = Views(pool), pool.X[:, 0] > 0
    gaps = {}
    for name in ("plain", "broad", "local"):
        X = views.points(pool, name).X
        assert cdist(X, X, "sqeuclidean").mean() == pytest.approx(1, rel=1e-4)
        gaps[name] = np.linalg.norm(X[sides].mean(axis=0) - X[~sides].mean(axis=0))
    assert gaps["local"] > 1.5 * gaps["plain"]


@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_residuals_are_those_of_refitting(seed):
    rng = np.random.default_rng(seed)
    X, targets, noise = rng.normal(size=(15, 2)), rng.normal(size=(15, 3)), rng.random(15)
    K = cauchy(X, X)
    noisy = K + np.diag(noise + ensemble.JITTER)
    coefficients, residuals = ensemble.ridge(K, noise, targets)
    np.testing.assert_allclose(noisy @ coefficients, targets, atol=1e-9)
    for row, rest in enumerate(~np.eye(15, dtype=bool)):
        predicted = K[row, rest] @ np.linalg.solve(noisy[rest][:, rest], targets[rest])
        np.testing.assert_allclose(residuals[row], targets[row] - predicted, atol=1e-9)


def test_ridge_with_every_row_a_centre_is_plain_ridge():
    rng = np.random.default_rng(0)
    X, targets, noise = rng.normal(size=(40, 6)), rng.normal(size=(40, 2)), 0.1 + rng.random(40)
    expected = np.linalg.solve(cauchy(X, X) + ensemble.OFFSET + np.diag(noise), targets)
    found = ensemble.ridge_on_centres(Points.at(X), np.arange(40), noise, targets)
    np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_each_row_of_a_batch_leaves_the_least_variance(seed):
    rng = np.random.default_rng(seed)
    known, rows, weights = rng.normal(size=(4, 2)), rng.normal(size=(30, 2)), rng.random(30)

    def variance_left(chosen):
        seen = np.vstack([known, rows[chosen]])
        K = cauchy(seen, rows)
        explained = K * np.linalg.solve(cauchy(seen, seen) + coverage.NOISE * np.eye(len(seen)), K)
        return (1 - explained.sum(axis=0)) @ weights

    expected = []
    for _ in range(4):
        expected.append(min(set(range(12)) - set(expected), key=lambda row: variance_left([*expected, row])))
    assert coverage.least_variance(Points.at(known), Points.at(rows), weights, 12, 4) == expected


def test_a_first_batch_has_a_row_of_each_cluster():
    X, y = make_blobs(600, n_features=8, centers=6, cluster_std=0.5, random_state=0)
    assert len(set(y[ActiveLearner(X).query(6)])) == 6


def test_a_batch_is_more_spread_out_than_margins():
    X, y = make_blobs(1500, centers=[[0, 0], [3, 0]], random_state=0)
    X, y = X.repeat(3, axis=0), y.repeat(3)
    gaps = []
    for method in (AUTO, AUTO.replace(query=Method.named("margin").query)):
        learner = ActiveLearner(X, method)
        learner.teach(np.arange(0, 96, 3), y[:96:3])
        batch = X[learner.query(10)]
        gaps.append(np.sort(cdist(batch, batch))[:, 1].mean())
    assert gaps[0] > 0.2 > gaps[1]


@pytest.mark.parametrize(("sizes", "within"), [([2000, 6], 12), ([1000, 1000, 6], 50)])
def test_a_small_outlying_class_is_found(sizes, within):
    centres = np.array([[0, 0, 0, 0], [4, 0, 0, 0], [0, 6, 6, 0]])[-len(sizes) :]
    X, y = make_blobs(sizes, centers=centres, random_state=0)
    assert len(drive(X, y, within).classes_) == len(sizes)


def test_the_share_correction_raises_balanced_accuracy_on_uneven_classes():
    X, y = make_blobs([1900, 100], centers=[[0] * 5, [0.9] * 5], random_state=0)
    scores = []
    for power in (0, AUTO.model.share_power):
        learner = ActiveLearner(X, AUTO.replace(model=ensemble.KernelEnsemble(share_power=power)))
        learner.teach(range(100), y[:100])
        scores.append(balanced_accuracy_score(y, learner.predict()))
    assert scores[1] > scores[0] + 0.02


@pytest.mark.parametrize(("n_classes", "spread"), [(2, 1), (2, 14), (6, 1), (6, 7)])
def test_confidence_is_near_accuracy_on_even_classes(n_classes, spread):
    X, y = make_blobs(1200, n_features=6, centers=n_classes, cluster_std=spread, random_state=0)
    learner = drive(X, y, 60)
    probabilities, predicted = learner.predict_proba(), learner.predict()
    assert (learner.classes_[probabilities.argmax(axis=1)] == predicted).all()
    assert probabilities.max(axis=1).mean() == pytest.approx(np.mean(predicted == y), abs=0.15)


def test_many_labels_all_count_and_single_out_the_relevant_features():
    X = np.random.default_rng(0).normal(size=(4000, 30))
    y = X[:, 0] + X[:, 1] ** 2 > 1
    learner = ActiveLearner(X)
    learner.teach(range(3000), y[:3000])
    assert np.mean(learner.predict()[3000:] == y[3000:]) > 0.95
    assert len(set(learner.query(120)) - set(range(3000))) == 120


def test_sparse_counts_stay_sparse_and_are_learnt():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    words = np.hstack([rng.integers(3000, size=(300, 20)), rng.integers(40, size=(300, 6)) + 40 * y[:, None]])
    X = sparse.csr_matrix((np.ones(words.size), (np.arange(300).repeat(26), words.ravel())), (300, 2**18))
    assert sparse.issparse(soften(X)(X))
    assert np.mean(drive(X, y, 25).predict() == y) > 0.9


def test_wide_embeddings_are_learnt():
    X, y = make_blobs(300, n_features=600, centers=4, cluster_std=20, random_state=0)
    assert np.mean(drive(X.astype(np.float32), y, 15).predict() == y) > 0.95


def test_rows_are_chosen_for_the_users_classifier():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y = X.sum(axis=1) > 0

    class OneFeature(LogisticRegression):
        def _only(self, X):
            return X[:, [int(self.C)]]

        def fit(self, X, y):
            return super().fit(self._only(X), y)

        def decision_function(self, X):
            return super().decision_function(self._only(X))

    for feature in (0, 1):
        learner = ActiveLearner(X, classifier=OneFeature(C=feature + 0.5))
        learner.teach(range(200), y[:200])
        spread = X[learner.query(7)].std(axis=0)
        assert spread[feature] < spread[1 - feature] / 3


def test_one_odd_row_among_copies_is_found():
    X = np.zeros((5000, 3))
    X[7] = 1
    assert len(drive(X, X[:, 0], 5).classes_) == 2
