"""`auto`'s parts against independent computations, and what it promises as a whole."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import LogisticRegression

from caal_core import ActiveLearner, Method, sweep
from caal_core.auto import coverage, relevance, ridges, search, views
from caal_core.auto.constants import CONSTANTS
from caal_core.auto.embedding_views import local_whitening
from caal_core.auto.scaling import rank_scale
from caal_core.cycle import Cycle
from caal_core.parts import Rows, TrainingSet
from caal_core.solvers import distances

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
    assert ActiveLearner(np.eye(3)).method == AUTO


def test_rank_scaling_blends_the_clipped_score_with_the_rank():
    x = np.random.default_rng(0).lognormal(size=200).round(1)
    expected = 0.6 * stats.zscore(x).clip(-3, 3) + 0.4 * stats.zscore(stats.rankdata(x))
    np.testing.assert_allclose(rank_scale(x[:, None])(x[:, None])[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_rank_scaling_ignores_units_and_bounds_new_rows(unit):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=500), rng.random(500) < 0.01, np.ones(500)])
    scaled = rank_scale(X * unit)(X * unit)
    np.testing.assert_allclose(scaled, rank_scale(X)(X), atol=1e-9)
    np.testing.assert_allclose(np.ptp(scaled[:, 1:], axis=0), [2, 0])
    np.testing.assert_allclose(rank_scale(X)(np.full((1, 3), 1e30))[0], scaled.max(axis=0))


def test_similarity_is_the_cauchy_kernel_of_weighted_distances():
    rng = np.random.default_rng(0)
    (A, B), weights = rng.normal(size=(2, 20, 5)), rng.random(5)
    np.testing.assert_allclose(distances.cauchy(distances.squared_distances(A, B)), cauchy(A, B))
    np.testing.assert_allclose(
        distances.squared_distances(A, B, weights), cdist(A, B, "sqeuclidean", w=weights)
    )


def test_each_view_has_a_mean_squared_distance_of_one():
    pool = Rows(np.random.default_rng(0).normal(size=(400, 40)) * np.arange(40))
    for X in views.Views(pool).at(pool).values():
        assert cdist(X.T, X.T, "sqeuclidean").mean() == pytest.approx(1, rel=1e-4)


def test_local_whitening_shrinks_what_neighbours_differ_in():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.choice([-1, 1], 400), rng.normal(size=(400, 3))])
    gaps = [
        np.linalg.norm(seen[X[:, 0] > 0].mean(axis=0) - seen[X[:, 0] < 0].mean(axis=0)) / seen.std()
        for seen in (X, X @ local_whitening(X, CONSTANTS))
    ]
    assert gaps[1] > 1.5 * gaps[0]


def test_held_out_scores_have_not_seen_a_classs_second_label():
    pool, y = Rows(np.random.default_rng(0).normal(size=(200, 6))), np.arange(60) % 30
    model = AUTO.model.bind(pool)
    model.fit(TrainingSet(pool, np.arange(60), y, np.arange(30)))
    assert (model.scores(pool)[:60].argmax(axis=1) == y).all()
    assert (model.held_out().argmax(axis=1) == y).mean() < 0.2  # the features are noise


@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_residuals_are_those_of_refitting(seed):
    rng = np.random.default_rng(seed)
    X, targets, noise = rng.normal(size=(15, 2)), rng.normal(size=(15, 3)), rng.random(15)
    K = cauchy(X, X)
    noisy = K + np.diag(noise + ridges.JITTER)
    coefficients, residuals = ridges.ridge(K, noise, targets)
    np.testing.assert_allclose(noisy @ coefficients, targets, atol=1e-9)
    for row, rest in enumerate(~np.eye(15, dtype=bool)):
        predicted = K[row, rest] @ np.linalg.solve(noisy[rest][:, rest], targets[rest])
        np.testing.assert_allclose(residuals[row], targets[row] - predicted, atol=1e-9)


def test_ridges_trust_the_view_that_predicts_left_out_labels():
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 2, 60))
    y, kernels = (signal[0] > 0).astype(int), {"a": cauchy(signal.T, signal.T), "b": cauchy(noise.T, noise.T)}
    both, alone = (
        ridges.Ridges({k: lambda a, b, k=k: kernels[k][np.ix_(a, b)] for k in names}, y, 60, 0.03, 1.2)
        for names in ("ab", "a")
    )
    np.testing.assert_allclose(both.left_out, alone.left_out, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_coverage_gains_are_what_adding_each_row_would_give(seed):
    X = np.random.default_rng(seed).normal(size=(150, 3))
    covered = coverage.Coverage(X, np.arange(150), 0.0)
    covered.add(np.arange(30))
    covered.add(np.arange(30, 100))
    K = cauchy(X, X[110:])
    expected = [
        K[[*range(100), row]].max(axis=0).mean() - K[:100].max(axis=0).mean() for row in range(100, 110)
    ]
    np.testing.assert_allclose(covered.gains(np.arange(100, 110), np.arange(110, 150)), expected, atol=1e-9)


def test_the_first_rows_differ_by_seed():
    X = np.random.default_rng(0).normal(size=(500, 5))
    assert len({row for seed in range(5) for row in ActiveLearner(X, random_state=seed).query(6)}) > 15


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
    tasks = (make_blobs(sizes, centers=centres, random_state=seed) for seed in range(5))
    found = [len(drive(X, y, within).classes_) == len(sizes) for X, y in tasks]
    assert sum(found) >= 3  # at random, each has under one chance in seven


def test_a_tight_rare_class_is_found_among_scattered_rows():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(1500, 30)), rng.normal(size=30) * 0.7 + rng.normal(0, 0.2, (20, 30))])
    assert len(drive(X, np.arange(len(X)) >= 1500, 8).classes_) == 2


@pytest.mark.parametrize(("n_classes", "spread"), [(2, 1), (2, 14), (6, 1), (6, 7)])
def test_confidence_is_near_accuracy_on_even_classes(n_classes, spread):
    excess = []
    for seed in range(3):
        X, y = make_blobs(600, n_features=6, centers=n_classes, cluster_std=spread, random_state=seed)
        learner = drive(X, y, 60)
        excess.append(learner.predict_proba().max(axis=1).mean() - np.mean(learner.predict() == y))
    assert abs(np.mean(excess)) < 0.15


def test_many_noisy_labels_do_not_make_it_overconfident():
    X, y = make_classification(4000, 12, n_informative=6, n_classes=4, flip_y=0.1, random_state=0)
    learner = ActiveLearner(X[:3000])
    learner.teach(range(2000), y[:2000])
    probabilities = learner.predict_proba(X[3000:])
    accuracy = np.mean(probabilities.argmax(axis=1) == y[3000:])
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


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
    assert sparse.issparse(rank_scale(X)(X))
    assert np.mean(drive(X, y, 25).predict() == y) > 0.9


def test_wide_embeddings_are_learnt():
    X, y = make_blobs(300, n_features=600, centers=4, cluster_std=20, random_state=0)
    assert np.mean(drive(X.astype(np.float32), y, 15).predict() == y) > 0.95


def test_rows_are_chosen_for_the_users_classifier():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y = X.sum(axis=1) > 0

    class OneFeature(LogisticRegression):
        def _only(self, X):
            return X[:, [int(self.alpha)]]

        def fit(self, X, y):
            return super().fit(self._only(X), y)

        def decision_function(self, X):
            return super().decision_function(self._only(X))

    for feature in (0, 1):
        learner = ActiveLearner(X, classifier=OneFeature(alpha=feature + 0.5))
        learner.teach(range(201), y[:201])  # so that the batch has no search for new classes
        spread = X[learner.query(7)].std(axis=0)
        assert spread[feature] < spread[1 - feature] / 3


def test_one_odd_row_among_copies_is_found():
    X = np.zeros((5000, 3))
    X[7] = 1
    assert len(drive(X, X[:, 0], 5).classes_) == 2


def test_outlier_scores_follow_the_distances_to_neighbours_and_to_the_centre():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(800, 6)) * rng.uniform(0.3, 2, (800, 1))).astype(np.float32)
    _, edge, cluster = search.outlier_scores(X, CONSTANTS)
    nearest = np.sort(cdist(X, X, "sqeuclidean"))[:, [*range(1, 11), 10]].mean(axis=1)
    np.testing.assert_allclose(-cluster, np.log(nearest + CONSTANTS.gap_floor), atol=1e-4)
    assert stats.spearmanr(edge, np.linalg.norm(X - X.mean(axis=0), axis=1)).statistic > 0.999


def test_rows_that_colleagues_hold_count_as_taken():
    X, y = make_blobs(300, n_features=8, centers=3, cluster_std=0.3, random_state=0)
    held, cycle = [np.argmax(y == 0), np.argmax(y == 1)], Cycle(AUTO, Rows(X), np.array([]), 0)
    assert y[cycle.query(~np.isin(np.arange(300), held), 1, np.array(held))[0]] == [2]


def test_relevance_singles_out_shifts_and_spreads():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(10, 300)), rng.integers(2, size=300)
    X[0] += y
    X[1] *= 1 + 4 * y
    weights = relevance.relevance(X, y, relevance.spreads(X), CONSTANTS)
    assert weights[0] > weights[1] > 2 * weights[2:].max()


def test_ridge_on_centres_leaves_out_as_refitting_does():
    rng = np.random.default_rng(0)
    X, targets, noise = rng.normal(size=(30, 2)), rng.normal(size=(30, 2)), rng.uniform(0.1, 1, 30)
    design = cauchy(X[:8], X)
    residuals = ridges.ridge_on_centres(design[:, :8], design, noise, targets)[1]
    for row, rest in enumerate(~np.eye(30, dtype=bool)):
        weighted = design[:, rest] / noise[rest]
        normal = weighted @ design[:, rest].T + design[:, :8] + ridges.JITTER * np.eye(8)
        predicted = design[:, row] @ np.linalg.solve(normal, weighted @ targets[rest])
        np.testing.assert_allclose(residuals[row], targets[row] - predicted, atol=1e-5)


def test_a_first_batch_holds_the_rare_rows_that_single_queries_would_find():
    found = np.zeros(2)
    for seed in range(8):
        X, y = make_blobs([485, 15], centers=[[0] * 6, [1.3] * 6], cluster_std=[1, 1.4], random_state=seed)
        found += y[ActiveLearner(X).query(10)].any(), len(drive(X, y, 10).classes_) == 2
    assert found[0] >= 0.8 * found[1] > 8 * (1 - 0.97**10)  # the last is the count at random


def test_it_needs_under_half_the_labels_of_random_sampling():
    options = {
        "first_labels": None,
        "runs": 3,
        "batch_size": 10,
        "cache": False,
        "progress": False,
        "n_jobs": 1,
    }
    ours, theirs = (
        sweep(["imseg", "digits"], method, cycles=cycles, score_at=[cycles], **options)
        .groupby("dataset")
        .f_measure.mean()
        for method, cycles in (("auto", 4), ("random", 8))
    )
    assert (ours > theirs).all()
