import copy
import pickle

import numpy as np
import pytest
import reference
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from caal_core import SPO, SVM, ActiveLearner, Method
from caal_core.models.harmonic import Harmonic
from caal_core.parts import Rows, State, TrainingSet
from caal_core.queries import sampling
from caal_core.queries.maxmin import MaxMin


def problem(seed, n=60):
    rng = np.random.default_rng(seed)
    y = (np.arange(n) % 3 == 0).astype(int)
    return minmax_scale(rng.normal(size=(n, 3)) + 1.5 * y[:, None]), y


def log_odds(learner, rows=None):
    probabilities = learner.predict_proba(rows)
    return np.log(probabilities[:, 1] / probabilities[:, 0])


def harmonic(X, rows, labels):
    """f by a fresh solve, and the graph's width."""
    distances = cdist(X, X)
    tenth = np.sort(distances, axis=1)[:, 10]
    near = distances <= tenth[:, None]
    W = np.exp(-((distances / tenth.mean()) ** 2)) * (near | near.T) - np.eye(len(X))
    free = np.setdiff1d(np.arange(len(X)), rows)
    laplacian = np.diag(W.sum(axis=1) + 1e-6) - W
    h = np.zeros(len(X))
    h[rows] = 2 * np.array(labels) - 1
    h[free] = np.linalg.solve(laplacian[np.ix_(free, free)], W[free] @ h)
    return (1 + h) / 2, tenth.mean()


@pytest.mark.parametrize("seed", range(3))
def test_harmonic_queries_match_solving_again_for_every_row_and_label(seed):
    X, y = problem(seed)
    learner, rows = ActiveLearner(X, "harmonic"), [0, 1, 2]
    learner.teach(rows, y[rows])
    for _ in range(4):
        f, width = harmonic(X, rows, y[rows])
        risks = {}
        for k in set(range(len(X))) - set(rows):
            after = np.array([harmonic(X, [*rows, k], [*y[rows], label])[0] for label in (0, 1)])
            risks[k] = np.minimum(after, 1 - after).sum(axis=1) @ [1 - f[k], f[k]]
        assert learner.query(3).tolist() == sorted(risks, key=risks.get)[:3]
        assert np.array_equal(learner.predict(), f / f.sum() > (1 - f) / (1 - f).sum())

        new = np.random.default_rng(0).random((50, 3))
        distances = cdist(new, X)
        weights = np.exp(-((distances / width) ** 2)) * (distances <= np.sort(distances, axis=1)[:, 9:10])
        assert np.array_equal(learner.predict(new), weights @ f / weights.sum(axis=1) > f.mean())
        rows.append(learner.query()[0])
        learner.teach(rows[-1], y[rows[-1]])


def test_harmonic_without_class_mass_predicts_at_a_half():
    X, y = problem(0)
    learner = ActiveLearner(X, Method.named("harmonic").replace(model=Harmonic(class_mass=False)))
    learner.teach(range(8), y[:8])
    np.testing.assert_allclose(learner.predict_proba()[:, 1], harmonic(X, range(8), y[:8])[0], atol=1e-9)


def test_harmonic_explores_a_component_without_labels_and_survives_far_rows():
    X, y = problem(0)
    learner = ActiveLearner(np.vstack([X, X + 100, X + 200]), "harmonic")
    learner.teach(range(60), y)
    assert learner.query()[0] >= 60
    assert np.isfinite(learner.predict_proba(np.full((1, 3), 1e6))).all()


@pytest.mark.parametrize("seed", range(4))
def test_tsvm_matches_a_loop_on_libsvm_from_cold_and_from_warm(seed):
    X, y = problem(seed, n=90)
    learner = ActiveLearner(X, "tsvm")
    for n in (7, 8, 15):
        learner.teach(range(n), y[:n])
        expected = reference.transduce(X, np.arange(n), y[:n], reference.SettledSVC).decision_function(X)
        np.testing.assert_allclose(log_odds(learner), expected, atol=1e-2)


def test_tsvm_finds_the_gap_between_clusters_that_its_labels_miss():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(0, 1, 200), np.repeat([0, 1], 100) + rng.normal(0, 0.02, 200)])
    X[0], X[100] = (0, 0.2), (1, 0.8)
    accuracy = {}
    for name in ("tsvm", "entropy"):
        learner = ActiveLearner(X, name)
        learner.teach([0, 100], [0, 1])
        accuracy[name] = np.mean(learner.predict() == np.repeat([0, 1], 100))
    assert accuracy["entropy"] < 0.85
    assert accuracy["tsvm"] > 0.98


def test_tsvm_takes_synthetic_rows():
    X, y = problem(0)
    learner = ActiveLearner(X, Method.named("tsvm").replace(balance=SPO()))
    learner.teach(range(15), y[:15])
    assert np.mean(learner.predict() == y) > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_simple_and_maxmin_match_brute_force(seed):
    settings = {"C": 50, "gamma": 2} if seed % 2 else {"C": 2, "gamma": 2, "class_weight": "balanced"}
    X, y = problem(seed, n=40)
    rows, rest = np.arange(9), np.arange(9, 40)

    def margin_with(k, label):
        svc = SVC(**settings, tol=1e-6).fit(X[[*rows, k]], [*y[rows], label])
        return (svc.dual_coef_[0] @ rbf_kernel(svc.support_vectors_, gamma=2) @ svc.dual_coef_[0]) ** -0.5

    simple = Method.named("svm-al").using(SVM(**settings))
    nearest = rest[np.abs(SVC(**settings).fit(X[rows], y[rows]).decision_function(X[rest])).argmin()]
    narrower = {k: min(margin_with(k, 0), margin_with(k, 1)) for k in rest}  # several rows may tie
    learners = [ActiveLearner(X, method) for method in (simple, simple.replace(query=MaxMin(shortlist=40)))]
    for learner in learners:
        learner.teach(rows, y[rows])
    assert learners[0].query().tolist() == [nearest]
    assert narrower[learners[1].query()[0]] == pytest.approx(max(narrower.values()), rel=1e-3)


@pytest.mark.parametrize("name", ["harmonic", "tsvm"])
def test_methods_that_are_their_model_refuse_a_classifier(name):
    with pytest.raises(ValueError, match="takes no classifier"):
        ActiveLearner(np.eye(3), name, LogisticRegression())


@pytest.mark.parametrize("method", ["caal", "harmonic", "tsvm", "qbm"])
def test_a_fitted_model_is_pickled_without_its_caches(method):
    X = np.random.default_rng(0).normal(size=(80, 3))
    recipe = Method.named(method)
    pool = Rows(pickle.loads(pickle.dumps(recipe.prepare(X)))(X))
    model, new = recipe.model.bind(pool), Rows(pool.X[:9] + 0.1)
    model.fit(TrainingSet(pool, np.arange(20), (X[:20, 0] > 0).astype(int), np.arange(2)))
    expected = model.scores(new)
    stored = pickle.dumps(copy.deepcopy(model, {id(pool._cache): {}}))
    assert len(stored) < 100_000
    np.testing.assert_allclose(pickle.loads(stored).scores(Rows(new.X)), expected, atol=1e-5)


def test_spread_forgets_labels_that_are_withdrawn():
    X = np.random.default_rng(0).normal(size=(300, 3))
    pool, ranks = Rows(X), np.arange(300)
    for labelled in ([], [4, 9], [4, 9, *range(100, 200)], [4, 7]):
        labels = TrainingSet(pool, np.array(labelled, int), np.zeros(len(labelled), int), np.arange(1))
        gaps = sampling.squared_gaps(State(pool, labels, ~np.isin(ranks, labelled), ranks, None, None))
        expected = ((X[:, None] - X[labelled]) ** 2).sum(axis=2).min(axis=1) if labelled else gaps[0]
        np.testing.assert_allclose(gaps, expected, atol=1e-12)
