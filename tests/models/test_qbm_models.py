"""QBM's two classifiers, against closed forms and independent implementations."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from caal_core.models.adaboost import FisherAdaBoost
from caal_core.models.linear_svm import LinearSVM
from caal_core.parts import Rows, TrainingSet
from caal_core.solvers import fisher, scatter

pytestmark = pytest.mark.filterwarnings(
    "error::sklearn.exceptions.ConvergenceWarning", "error::RuntimeWarning"
)


def noisy(n, d, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    y = (X[:, 0] + X[:, -1] ** 2 + rng.normal(size=n) > 1).astype(int)
    y[:2] = 0, 1
    return X, y


def objective(X, y, C, w, b):
    return w @ w / 2 + C * np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)).sum()


@pytest.mark.parametrize("classifier", [LinearSVM(), FisherAdaBoost()], ids=str)
def test_estimator_checks(classifier):
    check_estimator(classifier, on_skip=None)


@pytest.mark.parametrize("classifier", [LinearSVM(C=0), LinearSVM(tol=0), FisherAdaBoost(0)], ids=str)
def test_bad_parameters_are_named(classifier):
    with pytest.raises(ValueError, match="must be"):
        classifier.fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("shape", [(30, 4), (6, 20)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("max_direct", [1, 500])
def test_every_route_solves_the_scatter_system(shape, form, max_direct, monkeypatch):
    monkeypatch.setattr(scatter, "MAX_DIRECT", max_direct)
    rng = np.random.default_rng(0)
    X, weights, b = rng.normal(3, size=shape), rng.random(shape[0]), rng.normal(size=shape[1])
    S = np.cov(X.T, aweights=weights, bias=True) * weights.sum()
    x = scatter.solve_scatter(form(X), weights, 0.1, b, tol=1e-12)
    np.testing.assert_allclose(S @ x + 0.1 * x, b, atol=1e-8)


def test_svm_of_two_points_is_their_bisector():
    svm = LinearSVM(C=100, tol=1e-8).fit([[1, 1], [3, 1]], ["no", "yes"])
    np.testing.assert_allclose([*svm.coef_[0], *svm.intercept_, *svm.alpha_], [1, 0, -2, 0.5, 0.5], atol=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_svm_reaches_the_objective_of_libsvm(seed):
    rng = np.random.default_rng(seed)
    X, y = noisy(rng.choice([5, 40, 150]), rng.choice([1, 5, 60]), seed)
    repeats = rng.integers(len(y), size=10)
    X, y, C = np.vstack([X, X[repeats]]) + 5, np.r_[y, rng.permutation(y[repeats])], 10 ** rng.uniform(-2, 1)
    ours, theirs = LinearSVM(C, tol=1e-6).fit(X, y), SVC(kernel="linear", C=C, tol=1e-6).fit(X, y)
    reached, wanted = (objective(X, y, C, svm.coef_[0], svm.intercept_[0]) for svm in (ours, theirs))
    assert reached <= wanted * (1 + 1e-4)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=3e-3)


@pytest.mark.parametrize("seed", range(10))
def test_svm_closes_the_duality_gap_on_unscaled_features(seed):
    X, y = noisy(500, 8, seed)
    X = X * 10 ** np.random.default_rng(seed).uniform(-3, 3, 8) + 100
    svm = LinearSVM().fit(X, y)
    signed = svm.alpha_ * (2 * y - 1)
    dual = svm.alpha_.sum() - np.sum((signed @ (X - X.mean(axis=0))) ** 2) / 2
    assert abs(signed.sum()) < 1e-4
    assert objective(X, y, 1, svm.coef_[0], svm.intercept_[0]) == pytest.approx(dual, rel=1e-3)


def test_svm_on_wide_sparse_rows_equals_libsvm():
    X = sparse.random(120, 900, density=0.02, format="csr", random_state=0)
    y = np.arange(120) % 2
    wanted = SVC(kernel="linear", tol=1e-6).fit(X, y).decision_function(X)
    np.testing.assert_allclose(LinearSVM().fit(X, y).decision_function(X), wanted, atol=3e-3)


def test_warm_svm_equals_a_fresh_one_as_rows_enter_leave_and_change_label():
    X, y = noisy(300, 6, 0)
    pool, rng = Rows(X), np.random.default_rng(0)
    model = LinearSVM(tol=1e-6).bind(pool)
    for size in (20, 200, 100, 250):
        rows = rng.permutation(300)[:size]
        train = TrainingSet(pool, rows, y[rows] ^ (rng.random(size) < 0.1), np.arange(2))
        train = train.plus_synthetic(rng.normal(size=(4, 6)), np.arange(4) % 2)
        model.fit(train)
        wanted = SVC(kernel="linear", tol=1e-6).fit(train.X, train.y).decision_function(X)
        np.testing.assert_allclose(model.scores(pool), wanted, atol=3e-3)


class PlainFisher(ClassifierMixin, BaseEstimator):
    """The weak learner as its definition reads, trying every threshold."""

    def fit(self, X, y, sample_weight):
        self.classes_ = np.arange(2)
        means = np.array([np.average(X[y == c], axis=0, weights=sample_weight[y == c]) for c in (0, 1)])
        S = (X - means[y]).T * sample_weight @ (X - means[y])
        self.w_ = np.linalg.solve(S + 1e-3 * np.trace(S) / len(S) * np.eye(len(S)), means[1] - means[0])
        values = np.unique(X @ self.w_)
        cuts = np.r_[-np.inf, (values[1:] + values[:-1]) / 2, np.inf]
        errors = ((X @ self.w_ > cuts[:, None]) != y) @ sample_weight
        self.cut_ = cuts[errors.round(12).argmin()]
        return self

    def predict(self, X):
        return (X @ self.w_ > self.cut_).astype(int)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("route", ["moments", "float32", "iterative"])
def test_adaboost_equals_scikit_learns_over_a_plain_discriminant(seed, form, route, monkeypatch):
    if route == "float32":
        monkeypatch.setattr(fisher, "MAX_FLOAT64", 0)
    elif route == "iterative":
        monkeypatch.setattr(fisher, "MAX_DIRECT", 1)
        monkeypatch.setattr(scatter, "MAX_DIRECT", 1)
    X, y = noisy(150, 5, seed)
    X += 2
    ours = FisherAdaBoost(12).fit(form(X), y)
    theirs = AdaBoostClassifier(PlainFisher(), n_estimators=12).fit(X, y)
    votes = theirs.estimator_weights_ / 2  # scikit-learn's votes are twice the usual α
    np.testing.assert_allclose(ours.votes_, votes, atol=1e-9)
    h = votes @ [2 * weak.predict(X) - 1 for weak in theirs.estimators_]
    np.testing.assert_allclose(ours.decision_function(form(X)), h, atol=1e-6)


def test_first_discriminant_is_lda():
    X, y = make_classification(400, 6, n_redundant=0, random_state=0)
    ours, theirs = FisherAdaBoost(1).fit(X, y).directions_[0], LinearDiscriminantAnalysis().fit(X, y).coef_[0]
    np.testing.assert_allclose(ours / np.linalg.norm(ours), theirs / np.linalg.norm(theirs), atol=2e-3)


def test_adaboost_stops_at_a_flawless_round_and_still_ranks_rows():
    X, y = noisy(20, 700, 0)
    booster = FisherAdaBoost().fit(sparse.csr_matrix(X), y)
    plain = PlainFisher().fit(X, y, np.full(20, 1 / 20))
    new = noisy(50, 700, 1)[0]
    assert booster.votes_ == pytest.approx([np.log(1e10) / 2])
    np.testing.assert_array_equal(
        np.abs(booster.decision_function(new)).argsort(), np.abs(new @ plain.w_ - plain.cut_).argsort()
    )


@pytest.mark.parametrize("classifier", [LinearSVM(), FisherAdaBoost()], ids=str)
@pytest.mark.parametrize(
    ("X", "y", "wanted"),
    [
        ([[1, 1]] * 3, [0, 1, 1], [1, 1, 1]),
        ([[1, 1]] * 3, [0, 0, 1], [0, 0, 0]),
        ([[0, 7], [0, 7], [4, 7], [4, 7]], [0, 0, 1, 1], [0, 0, 1, 1]),
    ],
)
def test_rows_without_scatter(classifier, X, y, wanted):
    assert classifier.fit(X, y).predict(X).tolist() == wanted


def test_each_model_reports_its_own_loss():
    margins, pool = np.array([-2.0, 0.0]), Rows(np.eye(2))
    assert LinearSVM().bind(pool).loss(margins) == pytest.approx([3, 1])
    assert FisherAdaBoost().bind(pool).loss(margins) == pytest.approx([np.e**2, 1])


def test_the_midway_threshold_lies_between_the_class_means():
    X, y = [[0], [1], [2], [3], [21]], [0, 0, 0, 1, 1]  # the means are 1 and 12
    for threshold, boundary in (("midway", 6.5), ("least error", 2.5)):
        booster = FisherAdaBoost(n_rounds=1, threshold=threshold).fit(X, y)
        assert booster.thresholds_[0] / booster.directions_[0, 0] == pytest.approx(boundary)
