import numpy as np
import pandas as pd
import pytest
import reference
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from caal_core import SPO, ActiveLearner, ClassAugmenter, Method, load_dataset
from caal_core.caal.connectivity import Connectivity
from caal_core.parts import Rows, TrainingSet
from caal_core.solvers import graph as graphs

inf, nan = np.inf, np.nan

# A chain 0 … 6 with unit steps, and a pair far away. With r = 1 and Jr = 3, only 1 … 5 are dense.
CHAIN = np.array([0, 1, 2, 3, 4, 5, 6, 20, 21.0])[:, None]


def test_c_distance_on_a_chain():
    graph = Connectivity(CHAIN, 1, 3)
    assert graph.c_distance(1).tolist() == [1, 0, 1, 2, 3, 4, 5, inf, inf]
    assert graph.c_distance(0).tolist() == [0] + [inf] * 8  # reachable, but not dense, so it reaches nothing
    assert sorted(map(tuple, graph.edges)) == [(i, j) for i in range(1, 6) for j in (i - 1, i + 1)]


def test_influence_on_a_chain():
    # One positive at 1; negatives at 5 and at 20, which reaches nothing. So β⁺ = 2.
    y = [nan, 1, nan, nan, nan, 0, nan, 0, nan]
    augmenter = ClassAugmenter(radius=1, min_neighbors=3, decay=0)
    X, labels = augmenter.fit_resample(CHAIN, y)
    G = [2 - 1 / 5, 0, 2 - 1 / 3, 1 - 1 / 2, 2 / 3 - 1, 0, 2 / 5 - 1, 0, 0]
    np.testing.assert_allclose(augmenter.influence_, G)
    assert X.ravel().tolist() == [1, 5, 20, 0, 2]  # w0 = 3/5, which row 6 only equals
    assert labels.tolist() == [1, 0, 0, 1, 1]


@pytest.mark.parametrize(("decay", "added"), [(2, [0, 2]), (2.6, [0]), (3, [])])
def test_decay_on_a_chain(decay, added):
    # (2/3)^K times 9/5 and 5/3, against w0 = 3/5.
    augmenter = ClassAugmenter(radius=1, min_neighbors=3, decay=decay)
    augmenter.fit_resample(CHAIN, [None, "b", None, None, None, "a", None, "a", None])
    assert augmenter.sample_indices_[3:].tolist() == added


def test_copies_count_towards_density_and_are_one_step_apart():
    X = np.array([0, 0, -0.0, 1, 9, 9])[:, None]
    graph = Connectivity(X, 0.5, 3)
    assert graph.c_distance(0).tolist() == [0, 1, 1, inf, inf, inf]
    assert graph.c_distance(4).tolist() == [inf, inf, inf, inf, 0, inf]


def test_default_radius():
    assert Connectivity(CHAIN, None, 3).radius == 1
    assert Connectivity(CHAIN, None, 3, quantile=1).radius == 15
    assert Connectivity(CHAIN.repeat(4, axis=0), None, 3).radius == 1  # over distinct rows, as it would be 0
    assert Connectivity(CHAIN[:2].repeat(4, axis=0), None, 3).radius == 0


def test_repeats_make_no_edges_and_too_many_edges_are_refused(monkeypatch):
    X = np.random.default_rng(0).integers(6, size=(50_000, 3)).astype(float)
    assert len(Connectivity(X, None, 5).targets) < 6**3 * 7
    monkeypatch.setattr(graphs, "MAX_EDGES", 1000)
    with pytest.raises(ValueError, match="radius"):
        Connectivity(X, 100, 5)


@pytest.mark.parametrize("name", ["pima", "cmc", "rwine"])
def test_incremental_updates_match_a_fresh_and_an_independent_computation(name):
    X, y = load_dataset(name)
    scaled = MinMaxScaler().fit_transform(X)
    plain, learner = reference.Augmenter(scaled), ActiveLearner(X, "caal-no-spo")
    order = np.random.default_rng(0).permutation(len(y))
    for batch in np.split(order[:60], [20, 21, 22, 40]):
        learner.teach(batch, y[batch])
        for row in batch:
            plain.add(row, y[row])
        train, n = learner.training_set, len(learner.labels)
        rows, guesses = plain.augmented()
        assert train.positions[n:].tolist() == rows.tolist()
        assert train.y[n:].tolist() == guesses.tolist()
    fresh = ClassAugmenter()
    fresh.fit_resample(scaled, learner.labels.reindex(range(len(y))))
    assert len(rows) > 50
    assert fresh.sample_indices_[n:].tolist() == rows.tolist()


@pytest.mark.parametrize(("threshold", "w0"), [("unlabelled", 3 / 5), ("once", 3 / 5), ("labelled", 3 / 8)])
def test_each_threshold_on_a_chain(threshold, w0):
    # Four steps apart, the positive feels −1/4 and the negative β⁺/4. The label at 20 feels nothing.
    labels = TrainingSet(Rows(CHAIN), np.array([1, 5, 7]), np.array([1, 0, 0]), np.arange(2))
    field = ClassAugmenter(radius=1, min_neighbors=3, threshold=threshold).bind(labels.pool)
    assert field.threshold(labels, field.influence(labels)) == pytest.approx(w0)


@pytest.mark.parametrize("threshold", ["once", "labelled"])
def test_the_other_thresholds_match_an_independent_computation_however_the_labels_arrive(threshold):
    X, y = load_dataset("pima")
    method = Method.named("caal-no-spo").replace(augment=ClassAugmenter(threshold=threshold))
    first = np.concatenate([np.flatnonzero(y == label)[:5] for label in (0, 1)])
    order = np.concatenate([first, np.arange(100, 150)])
    plain = reference.Augmenter(MinMaxScaler().fit_transform(X), threshold=threshold)
    stepwise, at_once = ActiveLearner(X, method), ActiveLearner(X, method)
    for batch in np.split(order, [6, 10, 30]):
        stepwise.teach(batch, y[batch])
        train = stepwise.training_set
        for row in batch:
            plain.add(row, y[row])
        rows = plain.augmented()[0] if len(stepwise.labels) >= 10 else None
    at_once.teach(order, y[order])
    assert len(rows) > 50
    assert train.positions[60:].tolist() == at_once.training_set.positions[60:].tolist() == rows.tolist()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("sampler", [ClassAugmenter(), SPO()])
def test_scikit_learns_checks(sampler):
    check_estimator(sampler)


def test_it_ends_a_pipeline_and_takes_a_column_of_labels():
    make_pipeline = pytest.importorskip("imblearn.pipeline").make_pipeline
    y = pd.DataFrame({"sick": [nan, 1, nan, nan, nan, 0, nan, 0, nan]})
    pipeline = make_pipeline("passthrough", ClassAugmenter(radius=1, min_neighbors=3, decay=0)).fit(CHAIN, y)
    assert pipeline.fit_resample(CHAIN, y)[1].to_dict("list") == {"sick": [1, 0, 0, 1, 1]}


def test_samplers_work_in_an_imbalanced_learn_pipeline():
    make_pipeline = pytest.importorskip("imblearn.pipeline").make_pipeline
    X, y = load_dataset("bcancer")
    names = pd.Series(np.where(y, "malignant", "benign"))
    few = names.where(names.index.isin(names.sample(30, random_state=0).index))
    steps = MinMaxScaler(), ClassAugmenter(), SPO(random_state=0), LogisticRegression()
    assert make_pipeline(*steps).fit(pd.DataFrame(X), few).score(X, names) > 0.85


@pytest.mark.parametrize(
    ("augmenter", "X", "y", "cause"),
    [
        (ClassAugmenter(), CHAIN, [0, 1], "inconsistent"),
        (ClassAugmenter(), CHAIN, [0, 1, 2] * 3, "two classes"),
        (ClassAugmenter(), CHAIN + inf, [0, 1, 1] * 3, "infinity"),
        (ClassAugmenter(threshold="median"), CHAIN, [0, 1, 1] * 3, "threshold must be one of"),
        (ClassAugmenter(radius=-1), CHAIN, [0, 1, 1] * 3, "radius"),
        (ClassAugmenter(min_neighbors=0), CHAIN, [0, 1, 1] * 3, "min_neighbors"),
    ],
)
def test_bad_input_is_named(augmenter, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        augmenter.fit_resample(X, y)
