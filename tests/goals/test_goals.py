"""Calibration and goals, against closed forms, brute force and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_blobs, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score, recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from caal_core import ActiveLearner, Method, sweep
from caal_core.goals import calibration
from caal_core.goals.calibration import Prior, fit_softmax, softmax
from caal_core.goals.goals import as_goal, class_weights

pytestmark = pytest.mark.filterwarnings("error")


def rare_task(n=6000, gap=1.2, seed=0):
    """A 4% class that overlaps the other."""
    return make_blobs([n - n // 25, n // 25], centers=[[0] * 4, [gap] * 4], random_state=seed)


def drive(learner, y, n, batch=1):
    for _ in range(n // batch):
        rows = learner.query(batch)
        learner.teach(rows, y[rows])
    return learner


def test_with_flat_priors_the_sigmoid_is_logistic_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    y = (rng.random(500) < expit(2 * x - 1)).astype(int)
    (slope, _), intercepts, _ = fit_softmax(np.array([0 * x, x]), y, Prior(1, 1e3, 1e3))
    theirs = LogisticRegression(alpha=1e-9, tol=1e-8).fit(x[:, None], y)
    np.testing.assert_allclose(
        [slope, intercepts[1] - intercepts[0]], [*theirs.coef_[0], *theirs.intercept_], 1e-3
    )


def test_with_a_margin_the_sigmoid_is_logistic_regression_on_a_broken_line():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 2, 2000)
    parts = np.column_stack([x.clip(-1, 1), x - x.clip(-1, 1)])
    y = (rng.random(len(x)) < expit(parts @ [0.5, 2] - 1)).astype(int)
    sigmoid = fit_softmax(np.array([0 * x, x]), y, Prior(1, 1e3, 1e3, margin=1, far_spread=1e3))
    theirs = LogisticRegression(alpha=1e-9, tol=1e-8).fit(parts, y)
    np.testing.assert_allclose(
        softmax(sigmoid(np.array([0 * x, x]))).T, theirs.predict_proba(parts), atol=1e-3
    )


def test_the_softmax_recovers_a_slope_and_priors_of_many_classes():
    rng = np.random.default_rng(0)
    logits, shifts = rng.normal(size=(4, 20_000)), np.array([1.0, 0.5, 0, -1.5])
    y = (2.5 * logits + shifts[:, None] + rng.gumbel(size=logits.shape)).argmax(axis=0)
    (slope, _), intercepts, _ = fit_softmax(logits, y, Prior(1, 1, 1))
    np.testing.assert_allclose([slope, *intercepts], [2.5, *shifts], atol=0.08)


@pytest.mark.parametrize("seed", range(4))
def test_the_f1_weights_give_the_best_cut_of_all(seed):
    p = np.sort(expit(np.random.default_rng(seed).normal(-2 - seed, 2.5, 3000)))
    weights = class_weights("f1", np.array([1 - p, p]), np.arange(2))
    below = np.arange(1, len(p))  # rows predicted negative, at every cut
    hits = (1 - p).cumsum()[:-1], p.sum() - p.cumsum()[:-1]
    mean_f1 = hits[0] / (below + (1 - p).sum()) + hits[1] / (len(p) - below + p.sum())
    assert mean_f1[np.sum(weights[1] * p <= weights[0] * (1 - p)) - 1] == pytest.approx(
        mean_f1.max(), abs=1e-4
    )


def test_the_f1_weights_beat_the_other_goals_on_many_classes():
    rng = np.random.default_rng(0)
    logits = 1.5 * rng.normal(size=(4, 20_000)) + np.array([[3], [1], [-1], [-2]])
    p, y = softmax(logits), (logits + rng.gumbel(size=logits.shape)).argmax(axis=0)
    f1, *others = (
        f1_score(y, (class_weights(goal, p, np.arange(4))[:, None] * p).argmax(axis=0), average="macro")
        for goal in ("f1", "balanced", "accuracy")
    )
    assert f1 > max(others) + 0.02


@pytest.mark.parametrize(
    "classifier",
    [
        None,
        LogisticRegression(class_weight="balanced"),
        SVC(),
        GaussianNB(),
        RandomForestClassifier(10, min_samples_leaf=3),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_probabilities_and_predictions_add_up_to_a_rare_classs_count(classifier):
    factors = []
    for seed in range(3):
        X, y = rare_task(gap=1.8, seed=seed)
        learner = drive(ActiveLearner(X[:2000], classifier=classifier), y, 160, batch=20)
        counts = learner.predict_proba(X[2000:])[:, 1].sum(), learner.predict(X[2000:]).sum()
        factors.append(np.array(counts) / y[2000:].sum())
    assert np.abs(np.log(factors)).mean(axis=0).max() < np.log(1.6)


@pytest.mark.parametrize("classifier", [None, LogisticRegression()])
def test_labels_taught_in_bulk_or_reopened_give_the_same_probabilities(classifier, tmp_path):
    X, y = rare_task(n=1500, gap=1.8)
    run = drive(ActiveLearner(X, classifier=classifier, log=tmp_path / "log.db"), y, 150, batch=15)
    reopened = ActiveLearner(X, classifier=classifier, log=tmp_path / "log.db")
    np.testing.assert_allclose(reopened.predict_proba(), run.predict_proba(), atol=1e-5)
    in_bulk, labels = ActiveLearner(X, classifier=classifier), run.labels.sort_values()
    in_bulk.teach(labels.index, labels)
    assert in_bulk.predict_proba()[:, 1].sum() == pytest.approx(run.predict_proba()[:, 1].sum(), rel=0.2)


def with_label_column(X, y, rows):
    return ActiveLearner(pd.DataFrame(X).assign(label=pd.Series(y[rows], rows)), label="label")


@pytest.mark.parametrize(("positives", "negatives", "queries"), [(50, 0, 100), (50, 50, 100), (16, 384, 0)])
def test_the_count_allows_for_how_the_files_labels_were_picked(positives, negatives, queries, monkeypatch):
    X, y = rare_task(gap=1.8)
    rows = np.r_[np.flatnonzero(y)[:positives], np.flatnonzero(y == 0)[:negatives]]
    learner = drive(with_label_column(X, y, rows), y, queries, batch=20)
    count = learner.predict_proba()[:, 1].sum()
    if negatives:
        assert count == pytest.approx(y.sum(), rel=0.25)
    else:  # the few positives that were asked for must fix the slope alone
        monkeypatch.setattr(calibration, "MAX_PICKED_CLASSES", 0)
        learner._cycle.fitted().fit(learner.training_set)
        assert y.sum() / 1.25 < count < 0.8 * learner.predict_proba()[:, 1].sum()


def test_an_earlier_sessions_labels_are_not_taken_as_picked_by_class():
    X, y = rare_task(n=3000, gap=1.8)
    first = drive(ActiveLearner(X), y, 160, batch=20)
    again = with_label_column(X, y, first.labels.index.to_numpy())
    assert again.predict_proba()[:, 1].sum() == pytest.approx(first.predict_proba()[:, 1].sum(), rel=0.15)


def test_confidence_falls_with_noisy_labels():
    X, y = make_blobs(2000, n_features=6, centers=2, cluster_std=3, random_state=0)
    noisy = y ^ (np.random.default_rng(0).random(len(y)) < 0.2)
    predicted, confidence = drive(ActiveLearner(X), noisy, 200, batch=20).predict_with_confidence()
    assert confidence.mean() == pytest.approx(np.mean(predicted == noisy), abs=0.1)


@pytest.mark.parametrize("goal", [{"precision": 0.9}, "Recall=0.95"])
def test_a_level_of_a_measure_is_not_taken_for_a_cost(goal):
    with pytest.raises(ValueError, match="cost of missing each class"):
        as_goal(goal)
    assert as_goal({"recall": 5}) == {"recall": 5}


def test_each_goal_does_best_by_its_own_measure():
    X, y = rare_task()
    predicted = {}
    for goal in ("f1", "balanced", "accuracy", "1=100"):
        learner = ActiveLearner(X, goal=goal)
        learner.teach(range(1000), y[:1000])
        predicted[goal] = learner.predict()
    assert (
        predicted["accuracy"].sum()
        < predicted["f1"].sum()
        < predicted["balanced"].sum()
        < predicted["1=100"].sum()
    )
    assert (
        balanced_accuracy_score(y, predicted["balanced"]) > balanced_accuracy_score(y, predicted["f1"]) + 0.04
    )
    assert f1_score(y, predicted["f1"]) > f1_score(y, predicted["balanced"]) + 0.1
    assert recall_score(y, predicted["1=100"]) > 0.85


def test_costs_cut_where_the_expected_costs_are_equal():
    X, y = rare_task(n=1000)
    learner = ActiveLearner(X, goal={"rare": 4})
    learner.teach(range(300), np.array(["common", "rare"])[y[:300]])
    np.testing.assert_array_equal(learner.predict() == "rare", learner.predict_proba()[:, 1] > 1 / 5)


def test_queries_go_to_the_goals_cut():
    X, y = rare_task()
    chances = []
    for goal in ({1: 1}, {1: 100}):
        learner = ActiveLearner(X, goal=goal)
        learner.teach(range(501), y[:501])
        chances.append(np.median(learner.predict_proba(X[learner.query(15)])[:, 1]))
    assert chances[0] > 3 * chances[1]


def test_a_method_takes_a_goal_in_a_sweep():
    methods = [Method(str(goal), model=LogisticRegression(), goal=goal) for goal in (None, "balanced")]
    options = {"cycles": 1, "runs": 1, "first_labels": lambda y, rng: np.arange(400), "cache": False}
    results = sweep({"rare": rare_task()}, methods, n_jobs=1, progress=False, **options)
    plain, balanced = results.groupby("method", sort=False).balanced_accuracy.mean()
    assert balanced > plain + 0.1


def test_a_papers_method_keeps_its_rule():
    with pytest.warns(UserWarning, match="paper's rule"):
        assert Method.named("caal").aiming("balanced") is Method.named("caal")


@pytest.mark.parametrize("goal", ["F2", "", {}, 3, {"a": 0}, {"a": np.inf}, "a=lots"])
def test_a_bad_goal_is_refused(goal):
    with pytest.raises(ValueError, match=r"Unknown goal|must be a positive number"):
        as_goal(goal)


def test_a_cost_for_an_unknown_class_is_refused():
    X, y = make_classification(random_state=0)
    learner = ActiveLearner(X, goal={"frawd": 5})
    learner.teach(range(20), np.array(["fraud", "ok"])[y[:20]])
    with pytest.raises(ValueError, match=r"'frawd'.*'fraud', 'ok'"):
        learner.predict()


def test_renaming_carries_costs_along():
    assert Method("m", goal="a=2, b=5, c=3").renaming({"a": "x", "b": "x"}).goal == {"x": 5, "c": 3}


def test_an_svcs_scores_for_pairs_are_not_read_as_classes():
    X, y = make_blobs(200, centers=3, random_state=0)
    learners = [ActiveLearner(X, classifier=SVC(decision_function_shape=shape)) for shape in ("ovo", "ovr")]
    np.testing.assert_array_equal(*(drive(learner, y, 30, batch=10).predict_proba() for learner in learners))
