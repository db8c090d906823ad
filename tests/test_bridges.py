"""scikit-activeml's strategies in our methods, and our methods as its strategies."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from caal_core import ActiveLearner, Method, sweep
from caal_core.queries.sampling import spread

pool = pytest.importorskip("skactiveml.pool")
from skactiveml.classifier import ParzenWindowClassifier, SklearnClassifier  # noqa: E402

from caal_core.bridges import MethodStrategy, StrategyQuery  # noqa: E402

X, Y = make_blobs(40, centers=3, cluster_std=2, random_state=0)
KNOWN = np.where(np.arange(40) < 12, Y, np.nan)
AUTO = Method.named("auto")


def taught(method, **options):
    learner = ActiveLearner(X, method, **options)
    learner.teach(range(12), Y[:12])
    return learner


def test_its_margin_sampling_on_our_model_is_our_margin():
    ours = Method("ours", model=LogisticRegression())
    theirs = ours.replace(query=StrategyQuery(pool.UncertaintySampling("margin_sampling")))
    assert taught(theirs).query(5).tolist() == taught(ours).query(5).tolist()


def test_a_strategy_that_refits_gets_the_rows_it_would_alone():
    strategy = pool.MonteCarloEER(method="log_loss", random_state=0)
    method = Method("eer", lambda X: np.asarray, model=LogisticRegression(), query=StrategyQuery(strategy))
    model, learner = SklearnClassifier(LogisticRegression(), classes=[0, 1, 2]), taught(method)
    learner.skip(range(18, 40))
    assert learner.query().tolist() == strategy.query(X, KNOWN, model, candidates=range(12, 18)).tolist()


@pytest.mark.parametrize(
    "query",
    [
        *(StrategyQuery(kind()) for kind in (pool.Badge, pool.CoreSet, pool.TypiClust, pool.Clue)),
        StrategyQuery(pool.SubSamplingWrapper(pool.Falcun(), max_candidates=2)),  # fewer than a batch
        StrategyQuery(pool.ProbabilisticAL(), clf=ParzenWindowClassifier(classes=[0, 1, 2])),
        StrategyQuery(pool.QueryByCommittee(), ensemble=[ParzenWindowClassifier(n) for n in (2, 5)]),
    ],
    ids=lambda query: type(query.strategy).__name__,
)
def test_strategies_choose_available_rows_by_the_seed(query):
    batches = []
    for _ in range(2):
        learner = taught(AUTO.replace(query=query))
        learner.skip(range(12, 25))
        batches.append(learner.query(3).tolist())
    assert batches[0] == batches[1]
    assert min(batches[0]) >= 25


def test_a_strategy_that_does_not_fit_gets_the_fitted_model():
    margin = pool.UncertaintySampling("margin_sampling")
    ours = Method("ours", model=LogisticRegression())
    theirs = ours.replace(query=StrategyQuery(margin, fit_clf=False))
    assert taught(theirs).query(5).tolist() == taught(ours).query(5).tolist()


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_a_strategy_that_repeats_rows_is_asked_for_the_rest():
    copies = X[:6].repeat(5, axis=0)
    alone = pool.TypiClust(random_state=0).query(copies, np.full(30, np.nan), batch_size=20)
    assert len(set(alone)) < 20
    method = Method("typical", start=StrategyQuery(pool.TypiClust(random_state=0)))
    assert len(set(ActiveLearner(copies, method).query(20))) == 20


def test_a_strategy_chooses_the_first_batch_unless_it_needs_a_model():
    def first_batch(query):
        return ActiveLearner(X, Method("theirs", lambda X: np.asarray, query=query)).query(4).tolist()

    strategy = pool.TypiClust(random_state=0)
    alone = strategy.query(X, np.full(40, np.nan), batch_size=4)
    assert set(first_batch(StrategyQuery(strategy))) == set(alone)
    assert first_batch(StrategyQuery(pool.Badge())) == first_batch(spread)


def test_a_strategy_runs_in_a_sweep_from_no_labels():
    herding = StrategyQuery(pool.MaxHerding(normalize_samples=False))
    method = AUTO.replace(name="herding", start=herding, query=herding)
    results = sweep(
        {"blobs": (X, Y)}, [method], cycles=6, runs=1, first_labels=None, n_jobs=1, progress=False
    )
    assert results["n_labels"].tolist() == [1, 2, 3, 4, 5, 6]


def test_what_cannot_work_is_refused_by_its_cause():
    with pytest.raises(TypeError, match="pool strategy"):
        StrategyQuery(pool.CoreSet)
    with pytest.raises(ValueError, match="not a start"):
        ActiveLearner(X, AUTO.replace(start=StrategyQuery(pool.Badge()))).query()
    with pytest.raises(TypeError, match="dense"):
        ActiveLearner(sparse.eye(200), AUTO.replace(start=StrategyQuery(pool.CoreSet()))).query()
    with pytest.raises(ValueError, match="labelled"):
        MethodStrategy().query(X, KNOWN, candidates=[0, 20])


def test_our_method_chooses_the_same_rows_as_a_strategy():
    strategy = clone(MethodStrategy("margin", random_state=0))
    rows, utilities = strategy.query(X, KNOWN, batch_size=3, return_utilities=True)
    assert rows.tolist() == taught("margin").query(3).tolist() == np.nanargmax(utilities, axis=1).tolist()
    assert np.isnan(utilities).sum(axis=1).tolist() == [12, 13, 14]


def test_candidates_are_positions_or_further_rows():
    strategy = MethodStrategy(random_state=0)
    assert sorted(strategy.query(X, KNOWN, candidates=[20, 30], batch_size=2)) == [20, 30]
    assert sorted(strategy.query(X, KNOWN, batch_size=28)) == list(range(12, 40))
    rows, utilities = strategy.query(X[:12], Y[:12], candidates=X[12:], batch_size=2, return_utilities=True)
    assert utilities.shape == (2, 28)
    assert (rows + 12).tolist() == strategy.query(X, KNOWN, batch_size=2).tolist()


def test_a_kept_learner_follows_text_labels_as_they_come_change_and_go():
    names, y = np.array(["a", "b", "c"]), np.full(40, "?")
    strategy = MethodStrategy("margin", missing_label="?", random_state=0)
    for step in range(15):
        rows = strategy.query(X, y)
        assert rows == clone(strategy).query(X, y)
        y[rows] = names[Y[rows]]
        if step in (11, 13):
            y[(y != "?").argmax()] = "?" if step == 11 else "d"
