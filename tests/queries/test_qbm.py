"""QBM's query, against Algorithm 1 written as loops."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from caal_core import ActiveLearner, Method
from caal_core.models.adaboost import FisherAdaBoost
from caal_core.models.linear_svm import LinearSVM
from caal_core.parts import Rows, State, TrainingSet
from caal_core.queries.qbm import QBM
from caal_core.solvers import kmeans, neighbours
from caal_core.solvers.scaling import standardise

MOONS = make_moons(400, noise=0.25, random_state=0)
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])


def state_of(X, y, n_labels, recipe):
    pool = Rows(X)
    labels = TrainingSet(pool, np.arange(n_labels), y[:n_labels], np.unique(y))
    model = recipe.bind(pool)
    model.fit(labels)
    ranks = np.arange(len(y))
    return State(pool, labels, ranks >= n_labels, ranks, lambda: model, lambda: recipe.bind(pool))


def algorithm_1(X, losses, k):
    """Each row's weight, where the first rows are the labelled ones."""
    weights = np.zeros(len(X))
    for i in range(len(losses), len(X)):
        squares = [np.sum((X[i] - X[j]) ** 2) for j in range(len(losses))]
        weights[i] = max(losses[j] / (1 + squares[j]) for j in np.argsort(squares)[:k])
    return weights


def taught(X, y, n_labels, method="qbm", **options):
    learner = ActiveLearner(X, method, **options)
    learner.teach(np.arange(n_labels), y[:n_labels])
    return learner


@FORMS
@pytest.mark.parametrize("k", [1, 5])
def test_neighbours_equal_a_fresh_search_after_every_batch(form, k, monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", 16)
    rng = np.random.default_rng(k)
    X, order = rng.integers(3, size=(150, 6)).astype(float), rng.permutation(150)  # full of ties
    nearest = neighbours.NearestLabelled(form(X), k)
    for n in (2, 3, 60, 60, 149):
        nearest.update(order[:n])
        squares = cdist(X[order[n:]], X[order[:n]], "sqeuclidean")
        np.testing.assert_array_equal(
            nearest.neighbours[order[n:], :n], squares.argsort(kind="stable")[:, :k]
        )
        np.testing.assert_array_equal(nearest.squares[order[n:], :n], np.sort(squares)[:, :k])


def test_neighbours_are_exact_where_float32_cannot_tell_rows_apart():
    rng = np.random.default_rng(0)
    X = rng.choice([-1e3, 1e3], size=(300, 1)) + rng.normal(scale=1e-4, size=(300, 20))
    nearest = neighbours.NearestLabelled(X, 5)
    nearest.update(np.arange(100))
    np.testing.assert_array_equal(nearest.neighbours[100:], cdist(X[100:], X[:100]).argsort()[:, :5])


@FORMS
@pytest.mark.parametrize("k", [1, 5, 100])
@pytest.mark.parametrize(
    ("ours", "reference", "loss"),
    [
        (LinearSVM(tol=1e-7), SVC(kernel="linear", tol=1e-7), lambda margins: 1 - margins),
        (FisherAdaBoost(3), FisherAdaBoost(3), lambda margins: np.exp(-margins)),
    ],
)
def test_weights_follow_algorithm_1(form, k, ours, reference, loss):
    X, y = MOONS
    margins = (2 * y[:60] - 1) * reference.fit(X[:60], y[:60]).decision_function(X[:60])
    wanted = algorithm_1(X, np.where(margins < 0, loss(margins), 0), k)
    state = state_of(form(X), y, 60, ours)
    query = QBM(k).bind(state.pool)
    assert wanted.any()
    np.testing.assert_allclose(query.weights(state, query.losses(state)), wanted, atol=1e-4)
    assert wanted[query(state, 7)].all()
    assert state.notes == {"misclassified": sum(margins < 0), "candidates": sum(wanted > 0), "fallback": 0}


def test_cross_validated_losses_come_from_models_that_never_saw_the_row():
    X, y = MOONS
    folds = pd.Series(y[:60]).groupby(y[:60]).cumcount().to_numpy() % 3
    margins = np.empty(60)
    for held in (folds == fold for fold in range(3)):
        svm = SVC(kernel="linear", tol=1e-7).fit(X[:60][~held], y[:60][~held])
        margins[held] = (2 * y[:60][held] - 1) * svm.decision_function(X[:60][held])
    state = state_of(X, y, 60, LinearSVM(tol=1e-7))
    losses = QBM(folds=3).bind(state.pool).losses(state)
    np.testing.assert_allclose(losses, np.where(margins < 0, 1 - margins, 0), atol=1e-4)


@FORMS
def test_representatives_are_nearest_the_centres_of_scikit_learns_kmeans(form, monkeypatch):
    monkeypatch.setattr(kmeans, "TOLERANCE", 0)
    monkeypatch.setattr(kmeans, "BLOCK", 300)
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 3)), rng.exponential(size=200) ** 2
    theirs = KMeans(6, init=X[:6], n_init=1, tol=0).fit(X, sample_weight=weights)
    centres, masses = kmeans.weighted_kmeans(form(X), weights, 6)
    np.testing.assert_allclose(sparse.csr_matrix(centres).toarray(), theirs.cluster_centers_)
    np.testing.assert_allclose(masses, np.bincount(theirs.labels_, weights))
    wanted = cdist(theirs.cluster_centers_, X).argmin(axis=1)[np.argsort(-masses)]
    np.testing.assert_array_equal(kmeans.representatives(form(X), weights, 6), wanted)


@FORMS
@pytest.mark.filterwarnings("error")
def test_centres_that_share_a_row_still_give_distinct_rows(form):
    assert len(set(kmeans.representatives(form(np.zeros((30, 2))), np.ones(30), 20))) == 20


def test_few_candidates_are_all_asked_for_and_the_rest_is_random():
    X, y = MOONS
    state = state_of(X, y, 60, LinearSVM())
    query = QBM(1).bind(state.pool)
    candidates = query.weights(state, query.losses(state)).nonzero()[0]
    rows = query(state, 4 * len(candidates))
    assert set(rows[: len(candidates)]) == set(candidates)
    assert len(set(rows)) == len(rows)
    assert state.notes["fallback"] == 0.75


def test_only_cross_validation_finds_the_errors_of_a_classifier_that_memorises():
    shares = {}
    for method in ("qbm", "qbm-cv"):
        learner = taught(*MOONS, 60, method, classifier=DecisionTreeClassifier())
        learner.query(10)
        shares[method] = learner.notes["fallback"]
    assert shares == {"qbm": 1, "qbm-cv": 0}


def test_qbm_asks_about_a_misclassified_island_that_uncertainty_ignores():
    X, blob = make_blobs([200, 200, 30], centers=[[-3, 0], [3, 0], [8, 0]], cluster_std=0.4, random_state=0)
    y = blob % 2
    assert (blob[:40] == 2).any()
    assert (blob[taught(X, y, 40).query(5)] == 2).mean() >= 0.6
    assert not (blob[taught(X, y, 40, "margin", classifier=LinearSVM()).query(5)] == 2).any()


@pytest.mark.parametrize("method", ["qbm", "qbm-cv"])
def test_skipped_rows_are_never_candidates(method):
    learner = taught(*MOONS, 60, method)
    first = learner.query(10)
    learner.skip(first)
    assert not set(first) & set(learner.query(300))


@pytest.mark.parametrize("method", ["qbm", "qbm-cv"])
def test_many_classes_need_a_classifier_that_handles_them(method):
    X, y = make_blobs(300, centers=4, cluster_std=3, random_state=0)
    with pytest.raises(ValueError, match="handles 2 classes"):
        taught(X, y, 50, method)
    learner = taught(X, y, 50, method, classifier=LogisticRegression())
    assert len(set(learner.query(5))) == 5
    assert learner.notes["fallback"] == 0


@pytest.mark.parametrize("method", ["qbm", "qbm-cv"])
def test_a_pipeline_that_names_columns_gets_the_table(method):
    X, y = MOONS
    table = pd.DataFrame({"size": X[:, 0], "side": np.where(X[:, 1] > 0.2, "up", "down")})
    columns = make_column_transformer((OneHotEncoder(), ["side"]), remainder="passthrough")
    learner = taught(table, y, 60, method, classifier=make_pipeline(columns, LogisticRegression()))
    learner.query(5)
    assert learner.notes["misclassified"] > 0


def test_the_papers_size_is_searched_whole_in_bounded_memory():
    X, y = make_moons(30_000, noise=0.3, random_state=0)
    assert Method.named("qbm").max_rows >= len(X)
    taught(*MOONS, 60).query(5)  # compile first
    learner = taught(X, y, 3_000)
    tracemalloc.start()
    learner.query(100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert learner.notes["candidates"] > 1_000
    assert peak < 40e6  # unlabelled × labelled distances alone would take 650 MB


def test_standardising():
    X = np.random.default_rng(0).normal(5, 3, size=(50, 3))
    X[:, 2] = 0.1
    np.testing.assert_allclose(standardise(X)(X), StandardScaler().fit_transform(X), atol=1e-12)
    assert not standardise(X)(X + 1)[:, 2].any()
    counts = sparse.csr_matrix([[0.5, -40, 0], [0.2, 10, 0]])
    np.testing.assert_allclose(standardise(counts)(counts).toarray(), [[0.5, -1, 0], [0.2, 0.25, 0]])


@pytest.mark.parametrize("parameters", [{"k": 0}, {"k": 2.5}, {"folds": 1}])
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=f"{next(iter(parameters))} must be"):
        QBM(**parameters)
