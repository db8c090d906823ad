"""The eight named baselines, against scikit-activeml and against their formulas."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from caal_core import ActiveLearner, Method
from caal_core.cycle import Cycle
from caal_core.models.svm import SVM
from caal_core.parts import NO_ROWS, Rows, State, TrainingSet
from caal_core.queries import badge, coverage, qbc, typiclust, uherding
from caal_core.queries.bald import BALD
from caal_core.queries.maxherding import MaxHerding
from caal_core.queries.probcover import ProbCover
from caal_core.solvers.clustering import kmeans, lloyd
from caal_core.solvers.distances import pairwise_squared

pool = pytest.importorskip("skactiveml.pool")
from skactiveml.classifier import SklearnClassifier  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")
MODEL_FREE = ["coreset", "typiclust", "probcover", "maxherding"]
BASELINES = [*MODEL_FREE, "badge", "uherding", "qbc", "bald"]
RAW, Y = make_blobs(300, 64, centers=4, cluster_std=14, random_state=0)
X = normalize(RAW)


def known(rows):
    return np.where(np.isin(np.arange(len(Y)), rows), Y, np.nan)


def state_of(n_labels, X=X, model=None, pending=NO_ROWS):
    """What a query sees once the first rows are labelled."""
    method = Method("any", model=model or LogisticRegression(alpha=0.01))
    cycle = Cycle(method, Rows(X), np.unique(Y[:n_labels]), seed=0)
    if n_labels:
        cycle.add(np.arange(n_labels), Y[:n_labels].tolist())
    available = (np.arange(len(Y)) >= n_labels) & ~np.isin(np.arange(len(Y)), pending)
    ranks = np.random.default_rng(0).permutation(len(Y))
    return State(cycle.pool, cycle.labels, available, ranks, cycle.fitted, cycle.new_model, pending=pending)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "strategy", "first"), [("coreset", pool.CoreSet(), [7]), ("maxherding", pool.MaxHerding(), [])]
)
def test_the_deterministic_ones_choose_scikit_activemls_rows(name, strategy, first, dtype):
    learner = ActiveLearner(X.astype(dtype), name)
    learner.teach(first, Y[first])
    for size in (10, 1, 1, 10):
        rows = learner.query(size)
        assert rows.tolist() == strategy.query(X, known(learner.labels.index), batch_size=size).tolist()
        learner.teach(rows, Y[rows])


def test_maxherding_takes_the_papers_kernel():
    theirs = pool.MaxHerding(metric_dict={"gamma": 1}).query(X, known(range(5)), batch_size=8)
    assert MaxHerding(gamma=1)(state_of(5), 8).tolist() == theirs.tolist()


def test_each_row_of_probcover_is_among_scikit_activemls_best():
    strategy, rows = pool.ProbCover(deltas=[1.2]), ProbCover(radius=1.2)(state_of(3), 10)
    gains = []
    for step, row in enumerate(rows):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("warnings.warn", lambda *_: None)  # of a purity that it did not measure
            _, (utilities,) = strategy.query(X, known([0, 1, 2, *rows[:step]]), return_utilities=True)
        assert utilities[row] == np.nanmax(utilities)
        gains.append(utilities[row])
    assert gains[0] > gains[-1] > 1


def test_probcovers_radius_is_the_largest_that_keeps_its_balls_pure():
    rng = np.random.default_rng(0)
    points = np.eye(4)[Y] + rng.normal(0, 0.05, (300, 4))  # any k-means finds the four classes
    distances, state = cdist(points, points), state_of(0, points)
    ProbCover(classes=4)(state, 1)

    def purity(radius):
        return 1 - ((distances <= radius) & (Y[:, None] != Y)).any(axis=1).mean()

    assert purity(state.notes["radius"] - 1e-5) >= 0.95 >= purity(state.notes["radius"] + 1e-5)


@pytest.mark.parametrize("n_labels", [0, 6])
def test_typiclust_chooses_scikit_activemls_rows_from_the_same_clusters(n_labels, monkeypatch):
    k = n_labels + 4
    clusters = np.random.default_rng(1).choice(k, len(Y), p=np.arange(1, k + 1) / (k * (k + 1) / 2))

    class Given(KMeans):
        def fit_predict(self, X):
            return clusters

    state = state_of(n_labels)
    monkeypatch.setattr(typiclust, "kmeans", lambda *_: clusters[state.ranks.argsort()])
    theirs = pool.TypiClust(cluster_algo=Given).query(X, known(range(n_labels)), batch_size=4)
    assert typiclust.TypiClust()(state, 4).tolist() == theirs.tolist()


def test_typiclust_goes_round_its_clusters_when_they_are_too_few(monkeypatch):
    monkeypatch.setattr(typiclust, "MAX_CLUSTERS", 4)
    points = np.eye(4)[Y] + np.random.default_rng(0).normal(0, 0.05, (300, 4))
    classes = Y[typiclust.TypiClust()(state_of(1, points), 8)].reshape(2, 4)
    assert sorted(classes[0]) == [0, 1, 2, 3]
    assert classes[0].tolist() == classes[1].tolist() and classes[0, -1] == Y[0]


def test_kmeans_on_distances_is_scikit_learns():
    squared = pairwise_squared(X)
    np.testing.assert_allclose(squared, cdist(X, X, "sqeuclidean"), atol=1e-6)
    theirs = KMeans(12, init=X[:12], tol=0).fit_predict(X)
    np.testing.assert_array_equal(lloyd(squared, squared[:12].argmin(axis=0).astype(np.int32), 12), theirs)

    def inertia(clusters):
        return sum(X[clusters == each].var(axis=0).sum() * sum(clusters == each) for each in set(clusters))

    ours = [inertia(kmeans(squared, 12, np.random.default_rng(seed))) for seed in range(5)]
    theirs = [KMeans(12, random_state=seed).fit(X).inertia_ for seed in range(5)]
    assert np.mean(ours) == pytest.approx(np.mean(theirs), rel=0.01)


def test_badge_draws_at_scikit_activemls_odds(monkeypatch):
    model = SklearnClassifier(LogisticRegression(alpha=0.01), classes=range(4))
    rows, chances = pool.Badge(random_state=0).query(
        X, known(range(20)), model, batch_size=4, return_utilities=True
    )

    def draw_as_they_did(state, odds, n, without):
        expected = chances[len(without)]
        offered = np.isfinite(expected)
        np.testing.assert_allclose(odds[offered] / odds[offered].sum(), expected[offered], rtol=1e-4)
        return [rows[len(without)]]

    monkeypatch.setattr(badge, "draw", draw_as_they_did)
    assert badge.badge(state_of(20), 4).tolist() == list(rows)


def test_the_committees_rank_rows_as_scikit_activeml_does():
    members = list(qbc.QBC().committee(state_of(20)))
    probabilities = np.array([member.probabilities(Rows(X[20:])) for member in members])
    (information,) = pool.batch_bald(probabilities, batch_size=1)
    assert BALD()(state_of(20), 8).tolist() == (20 + np.argsort(-information)[:8]).tolist()
    entropies = pool.vote_entropy(probabilities.argmax(axis=2).T, classes=range(4))
    np.testing.assert_allclose(entropies[qbc.QBC()(state_of(20), 8) - 20], np.sort(entropies)[:-9:-1])
    assert information.max() > 0.01 and entropies.max() > 0.5


def test_a_bagged_svm_counts_a_repeated_row_each_time():
    positions = np.random.default_rng(0).choice(60, 60)
    y = (Y[positions] > 1).astype(np.intp)
    model = SVM(gamma=1.0, class_weight="balanced").bind(rows := Rows(X))
    model.fit(TrainingSet(rows, positions, y, np.arange(2)))
    expected = SVC(gamma=1, class_weight="balanced").fit(X[positions], y).decision_function(X)
    np.testing.assert_allclose(model.scores(rows), expected, atol=0.01)


def test_uherding_follows_its_formula():
    state = state_of(40)
    second, first = np.sort(softmax(state.scores / uherding.temperature(state_of(40)), axis=1))[:, -2:].T
    kernel, chosen = np.exp(-cdist(X, X, "sqeuclidean") / pdist(X[:40]).min() ** 2), list(range(40))
    for _ in range(8):
        chosen.append(int((np.maximum(kernel, kernel[chosen].max(axis=0)) @ (1 - first + second)).argmax()))
    assert uherding.UHerding()(state, 8).tolist() == chosen[40:]


def test_the_temperature_undoes_a_models_overconfidence():
    class Overconfident(LogisticRegression):
        def decision_function(self, X):
            return 10**0.5 * super().decision_function(X)

    plain, bold = (
        uherding.temperature(state_of(200, model=kind(alpha=0.01)))
        for kind in (LogisticRegression, Overconfident)
    )
    assert bold == pytest.approx(10**0.5 * plain)
    error = uherding.calibration_error(np.array([[0.9, 0.1], [0.9, 0.1], [0.4, 0.6]]), np.array([0, 1, 1]))
    assert error == pytest.approx((2 * 0.4 + 0.4) / 3)


@pytest.mark.parametrize("query", [MaxHerding(), ProbCover(radius=1.2), uherding.UHerding()], ids=repr)
def test_labels_left_out_of_the_pairs_still_cover(query, monkeypatch):
    whole = query(state_of(25), 6)
    monkeypatch.setattr(coverage, "MAX_ROWS", 100)
    monkeypatch.setattr(coverage, "LEFT_OUT_AT_A_TIME", 10)
    state = state_of(25)
    assert query(state, 6).tolist() == whole.tolist()
    assert len(coverage.Pairs.of(state, 6).rows) == 280
    with pytest.raises(MemoryError, match="a batch is 100 at most"):
        query(state, 101)


@pytest.mark.parametrize("name", MODEL_FREE)
def test_a_row_that_a_colleague_holds_counts_as_labelled(name):
    query = ProbCover(radius=1.2) if name == "probcover" else Method.named(name).query
    held, labelled = state_of(5, pending=np.arange(5, 12)), state_of(12)
    held.rng, labelled.rng = np.random.default_rng(0), np.random.default_rng(0)
    assert query(held, 5).tolist() == query(labelled, 5).tolist()


def test_badge_passes_over_a_copy_of_a_row_that_a_colleague_holds():
    best = badge.badge(state_of(20), 1)
    copies = X.copy()
    copies[-100:] = X[best]
    assert (badge.badge(state_of(20, copies, pending=best), 10) < 200).all()


@pytest.mark.parametrize("name", BASELINES)
def test_asking_twice_or_after_an_undo_gives_the_same_rows(name):
    learner = ActiveLearner(X, name)
    learner.teach(range(20), Y[:20])
    rows = learner.query(6)
    assert learner.query(6).tolist() == rows.tolist()
    learner.teach(rows, Y[rows])
    learner.query(6)
    learner.undo()
    assert learner.query(6).tolist() == rows.tolist()


@pytest.mark.parametrize("name", BASELINES)
def test_sparse_rows_give_the_rows_that_dense_ones_do(name):
    query, thinned = Method.named(name).query, X * (X > 0.05)
    model = RidgeClassifier(tol=1e-12)
    dense, packed = (query(state_of(20, form(thinned), model), 5) for form in (np.array, sparse.csr_matrix))
    assert dense.tolist() == packed.tolist()


@pytest.mark.parametrize("classifier", [SVC(), GaussianNB(), DecisionTreeClassifier()], ids=repr)
@pytest.mark.parametrize("name", ["badge", "uherding", "qbc", "bald"])
def test_any_classifier_serves(name, classifier):
    learner = ActiveLearner(X, name, classifier)
    learner.teach(range(30), Y[:30])
    assert len(set(learner.query(4)) - set(range(30))) == 4


@pytest.mark.parametrize("kind", [MaxHerding, ProbCover, typiclust.TypiClust, qbc.QBC, BALD])
@pytest.mark.parametrize("value", [0, -1, np.nan])
def test_a_setting_that_cannot_work_is_refused_at_once(kind, value):
    with pytest.raises(ValueError, match=f"{kind.__name__}'s .* must be a positive number"):
        kind(value)
