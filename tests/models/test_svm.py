import pickle

import numba
import numpy as np
import pytest
import reference
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from caal_core import SVM, ActiveLearner
from caal_core.parts import Rows
from caal_core.solvers import binary_svm, kernel
from caal_core.solvers.binary_svm import BinarySVM, Space
from caal_core.solvers.compiling import compiled

CHOICES = {
    "n": range(8, 151),
    "d": range(1, 13),
    "C": [0.01, 0.3, 1.0, 10.0, 300.0],
    "gamma": [0.003, 0.1, 1.0, 20.0],
    "repeats": [False, True],
    "unscaled": [False, True],
}


def random_problem(seed):
    rng = np.random.default_rng([seed, 1])
    return {"seed": seed} | {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}


def draw(seed, n, d, repeats, unscaled, **_):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    if repeats:
        X = X[rng.integers(n // 3, size=n)]
    positive = X[:, 0] + rng.normal(size=n) > 0.5
    positive[:2] = False, True
    return X * 10 ** rng.uniform(-2, 3, d) + 1e5 if unscaled else X, positive, rng


def gap(X, gamma, beta, bounds):
    """The optimality gap, from nothing but the multipliers."""
    assert abs(beta.sum()) < 1e-7 * np.abs(bounds).max()
    assert np.all(beta / bounds >= 0)
    assert np.all(beta / bounds <= 1 + 1e-12)
    residual = np.sign(bounds) - np.exp(-gamma * cdist(X, X, "sqeuclidean")) @ beta
    slack = 1e-12 * np.abs(bounds)
    can_rise, can_fall = beta < np.maximum(bounds, 0) - slack, beta > np.minimum(bounds, 0) + slack
    return residual[can_rise].max() - residual[can_fall].min()


def libsvm(X, positive, costs, gamma, at):
    centre = X.mean(axis=0)  # LibSVM expands the square, and loses precision far from the origin
    return (
        reference.SettledSVC(gamma=gamma, tol=1e-5)
        .fit(X - centre, positive, costs)
        .decision_function(at - centre)
    )


@pytest.mark.parametrize("seed", range(150))
def test_classifier_matches_libsvm(seed):
    problem, weighted, class_weight = (
        random_problem(seed),
        seed % 2,
        [None, "balanced", {True: 4.0}][seed % 3],
    )
    X, positive, rng = draw(**problem)
    weights = rng.uniform(0.1, 3, len(X)) if weighted else np.ones(len(X))
    svm = SVM(problem["C"], problem["gamma"], class_weight).fit(X, positive, weights)
    costs = problem["C"] * weights
    if class_weight == "balanced":
        costs *= weights.sum() / 2 / np.bincount(positive, weights)[positive.astype(int)]
    elif class_weight:
        costs[positive] *= 4
    expected = libsvm(X, positive, costs, problem["gamma"], X)
    np.testing.assert_allclose(svm.decision_function(X), expected, atol=1e-2)


@pytest.mark.parametrize("seed", range(150))
def test_warm_starts_stay_optimal_as_rows_enter_leave_and_change_label(seed, monkeypatch):
    monkeypatch.setattr(binary_svm, "MIN_SHRINK", 20 if seed % 2 else 1000)
    problem = random_problem(seed)
    X, positive, rng = draw(**problem)
    pool, gamma = Rows(X), problem["gamma"]
    warm = BinarySVM(pool, Space.around(X, gamma, 4 * problem["C"]), SVM().tol)
    for step in range(5):
        rows = np.append([0, 1], 2 + np.flatnonzero(rng.random(len(X) - 2) < 0.8))
        positive[2:] ^= rng.random(len(X) - 2) < 0.1
        extra = X[rng.integers(len(X), size=6)] + rng.normal(size=(6, X.shape[1])) if step % 2 else None
        train = X[rows] if extra is None else np.vstack([X[rows], extra])
        labels = np.append(positive[rows], np.ones(len(train) - len(rows), bool))
        class_costs = tuple(problem["C"] * rng.uniform(0.5, 2, 2))
        weights = rng.uniform(0.2, 2, len(train)) if step == 2 else np.ones(len(train))
        warm.fit(rows, labels, class_costs, weights, extra)

        costs = weights * np.take(class_costs, labels)
        expected = libsvm(train, labels, costs, gamma, X)
        np.testing.assert_allclose(warm.decide(pool), expected, atol=1e-2)
        beta = np.zeros(len(train))
        beta[: len(rows)] = warm.beta[rows]
        if extra is not None:
            support, multipliers = warm.synthetic
            beta[len(rows) + cdist(support, warm.space.points(extra)).argmin(axis=1)] = multipliers
        assert gap(train, gamma, beta, np.where(labels, costs, -costs)) <= 1.1e-3


def test_two_points_have_a_closed_form():
    svm = SVM(C=100, gamma=0.5).fit([[0.0], [2.0]], ["no", "yes"])
    np.testing.assert_allclose(svm.dual_coef_, np.array([[-1, 1]]) / (1 - np.exp(-2)), rtol=1e-6)
    assert svm.predict([[0.9], [1.1]]).tolist() == ["no", "yes"]


def test_without_a_free_multiplier_the_intercept_is_libsvms():
    X, y = np.random.default_rng(0).random((10, 3)), np.arange(10) % 2
    ours, theirs = SVM().fit(X, y), SVC(gamma="auto").fit(X, y)
    assert np.all(np.abs(ours.dual_coef_) == 1)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


def test_many_classes_go_one_against_the_rest():
    X, y = load_iris(return_X_y=True)
    expected = OneVsRestClassifier(SVC(class_weight="balanced")).fit(X, y).decision_function(X)
    svm = pickle.loads(pickle.dumps(SVM(gamma="scale", class_weight="balanced").fit(X, y)))
    np.testing.assert_allclose(svm.decision_function(X), expected, atol=1e-2)


def test_a_small_kernel_cache_changes_only_rounding(monkeypatch):
    X, positive, _ = draw(0, 150, 4, False, False)

    def probabilities():
        learner = ActiveLearner(X, "margin")
        for rows in np.arange(150).reshape(10, -1):
            learner.teach(rows, positive[rows])
            yield learner.predict_proba()

    roomy = list(probabilities())
    monkeypatch.setattr(binary_svm, "CACHE_ENTRIES", 1)
    np.testing.assert_allclose(list(probabilities()), roomy, atol=1e-5)


def test_scores_do_not_drift_over_many_cycles():
    X, positive, _ = draw(1, 1500, 6, False, False)
    learner = ActiveLearner(X, "margin")
    for _ in range(700):
        rows = learner.query()
        learner.teach(rows, positive[rows])
    train = learner.training_set
    svc = SVC(gamma=1 / (6 * train.pool.X.var()), class_weight="balanced", tol=1e-5).fit(train.X, train.y)
    odds = learner.predict_proba()
    np.testing.assert_allclose(
        np.log(odds[:, 1] / odds[:, 0]), svc.decision_function(train.pool.X), atol=1e-2
    )


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-13)])
@pytest.mark.parametrize(("n", "m", "d"), [(1, 1, 1), (65, 7, 5), (130, 12, 16)])
def test_kernels_match_their_definitions(dtype, tolerance, n, m, d):
    rng = np.random.default_rng(0)
    points, centres = ((rng.normal(size=(k, d)) / d**0.5).astype(dtype) for k in (n, m))
    weights, squared = rng.normal(size=m), cdist(points, centres, "sqeuclidean")
    np.testing.assert_allclose(
        kernel.kernel_sums(points, centres, weights), 2**-squared @ weights, atol=tolerance
    )
    np.testing.assert_allclose(kernel.nearest_distances(points, centres), squared.min(axis=1), rtol=tolerance)


@pytest.mark.parametrize(
    "bad", [{"C": 0}, {"gamma": -1}, {"gamma": "wide"}, {"tol": 0}, {"class_weight": "even"}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        SVM(**bad).fit([[0], [1]], [0, 1])


@parametrize_with_checks([SVM()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_compiling_needs_no_writable_folder(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])  # as when no folder will do
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(lambda x: x + 1)
    assert compiled(lambda x: x + 1)(1) == 2
