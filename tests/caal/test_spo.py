import numpy as np
import pandas as pd
import pytest
import reference
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.preprocessing import MinMaxScaler

from caal_core import SPO, ActiveLearner, Method
from caal_core.caal.spo import class_spectrum, regularise
from caal_core.solvers.gaussian import standard_normal


def test_regularised_spectrum_by_hand_and_by_the_papers_formula():
    d = np.array([4, 2, 1, 0.1, 0])
    np.testing.assert_allclose(regularise(d, 3), [4, 2, 1, 8 / 11, 4 / 7])
    scale, shift = d[0] * d[1] / (d[0] - d[1]), (2 * d[1] - d[0]) / (d[0] - d[1])
    np.testing.assert_allclose(regularise(d, 2)[1:], scale / (np.arange(2, 6) + shift))
    np.testing.assert_allclose(regularise(np.ones(4), 2), 1)  # where that formula divides by zero


@pytest.mark.parametrize(
    ("p", "q", "d"), [(2, 9, 4), (3, 30, 6), (8, 40, 20), (80, 200, 7), (8, 9, 12), (6, 10, 50), (9, 20, 1)]
)
def test_covariance_matches_an_independent_implementation(p, q, d):
    rng = np.random.default_rng(p)
    P, Q = rng.normal(size=(p, d)) * np.geomspace(1, 0.05, d), rng.normal(1, 0.4, (q, d))
    ours = class_spectrum(P, np.vstack([P, Q]), np.random.default_rng(0))
    e, V = reference.spo_spectrum(P, Q, np.random.default_rng(0))
    np.testing.assert_allclose(ours.axes.T * ours.regularised @ ours.axes, V * e @ V.T, atol=1e-9)


def test_without_the_cap_every_axis_follows_the_papers_formula():
    rng = np.random.default_rng(0)
    P, Q = rng.normal(size=(8, 20)) * np.geomspace(1, 0.01, 20), rng.normal(50, 0.001, (4000, 20))
    ours = class_spectrum(P, np.vstack([P, Q]), np.random.default_rng(0), cap=False)
    e, V = reference.spo_spectrum(P, Q, np.random.default_rng(0), cap=False)
    np.testing.assert_allclose(ours.regularised, e)
    np.testing.assert_allclose(abs(ours.axes[:7] @ V[:, :7]), np.eye(7), atol=1e-6)
    X, y = np.vstack([P, Q]), np.repeat([1, 0], [8, 4000])
    capped, free = (SPO(0, cap=cap).fit_resample(X, y)[0][len(X) :] for cap in (True, False))
    least = [np.linalg.eigvalsh(np.cov(made.T))[0] for made in (capped, free)]
    assert least[0] < 1e-5 < 1e-3 < least[1]


def test_a_correlated_covariance_is_kept():
    rng = np.random.default_rng(0)
    covariance = np.array([[4, 3.4, -1], [3.4, 3.5, -1.2], [-1, -1.2, 1]])
    P = rng.multivariate_normal([5, -3, 100], covariance, 500)
    X, y = SPO(random_state=0).fit_resample(
        np.vstack([P, rng.normal(50, 5, (8000, 3))]), [1] * 500 + [0] * 8000
    )
    assert np.bincount(y).tolist() == [8000, 8000]
    np.testing.assert_allclose(X[8500:].mean(axis=0), P.mean(axis=0), atol=0.1)
    np.testing.assert_allclose(np.cov(X[8500:].T), np.cov(P.T), atol=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_each_synthetic_row_is_nearest_to_a_real_row_of_its_class(seed):
    rng = np.random.default_rng(seed)
    y = np.repeat(["rare", "some", "most"], [20, 150, 900])
    X = rng.normal(size=(len(y), 2 + 3 * seed)) + (y == "rare")[:, None] + 1e6
    X_even, y_even = SPO(random_state=seed).fit_resample(X, y)
    np.testing.assert_array_equal(X_even[: len(y)], X)
    assert np.unique(y_even, return_counts=True)[1].tolist() == [900] * 3
    assert np.array_equal(y[cdist(X_even, X).argmin(axis=1)], y_even)
    assert len(np.unique(X_even, axis=0)) > 2000


def test_wide_data_stays_in_the_span_of_the_rows():
    X = np.random.default_rng(0).normal(size=(25, 5000))
    made, _ = SPO(random_state=0).fit_resample(X, [0] * 20 + [1] * 5)
    assert np.linalg.matrix_rank(made - X.mean(axis=0), tol=1e-3) == 24


def test_real_rows_are_repeated_where_no_draw_can_be_made_or_kept():
    X, y = SPO().fit_resample([[0.1], [0.1], [0.1], [1], [2], [3], [4], [5]], [1, 1, 1, 0, 0, 0, 0, 0])
    assert X[y == 1].ravel().tolist() == [0.1] * 5
    hemmed_in = np.array([0, 1, -1e-6, 1e-6, 1 - 1e-6, 1 + 1e-6])[:, None]
    X, y = SPO(random_state=0).fit_resample(hemmed_in, [1, 1, 0, 0, 0, 0])
    assert len(X) == 8
    assert set(X[y == 1].ravel()) == {0, 1}


def test_seeds_and_tables():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    y = pd.Series([True] * 8 + [False] * 22, name="sick")
    (first, labels), (again, _), (other, _) = (SPO(seed).fit_resample(table, y) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert (list(first), labels.name, labels.dtype) == (["a", "b"], "sick", bool)


@pytest.mark.parametrize(
    ("y", "cause"), [([0, 0, 0], "two classes"), ([0, 1, None], "gaps"), ([0, 1], "inconsistent")]
)
def test_bad_labels_are_named(y, cause):
    with pytest.raises(ValueError, match=cause):
        SPO().fit_resample(np.eye(3), y)


def test_draws_are_independent_and_normal():
    draws = standard_normal(np.random.default_rng(0), 20_001, 3)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    halves = draws.ravel()[:30_000], draws.ravel()[30_002:60_002]  # the two values of each pair
    assert abs(np.corrcoef(*np.square(halves))[0, 1]) < 0.02


@pytest.mark.parametrize(
    "check",
    [
        "target_type", "samplers_one_label", "samplers_fit", "samplers_sparse", "samplers_pandas",
        "samplers_multiclass_ova", "samplers_2d_target", "samplers_preserve_dtype",
    ],
)  # fmt: skip
def test_imbalanced_learns_checks(check):
    getattr(pytest.importorskip("imblearn.utils.estimator_checks"), f"check_{check}")(
        "SPO", SPO(random_state=0)
    )


def uneven(counts):
    y = np.repeat(list("abc")[: len(counts)], counts)
    return np.random.default_rng(0).normal(size=(len(y), 3)) + 4 * (y == "a")[:, None], y


@pytest.mark.parametrize(
    "strategy", ["auto", "all", "minority", "not minority", {"b": 33}, lambda y: {"a": len(y)}, 0.55]
)
def test_a_sampling_strategy_means_what_it_does_in_imbalanced_learn(strategy):
    X, y = uneven([10, 40] if strategy == 0.55 else [10, 20, 40])
    theirs = pytest.importorskip("imblearn.over_sampling").RandomOverSampler(sampling_strategy=strategy)
    ours = SPO(0, strategy)
    assert sorted(ours.fit_resample(X, y)[1]) == sorted(theirs.fit_resample(X, y)[1])
    assert ours.sampling_strategy_ == {label: n for label, n in theirs.sampling_strategy_.items() if n}


@pytest.mark.parametrize("strategy", ["most", 1.5, {"z": 50}, ["a"]])
def test_a_bad_sampling_strategy_is_named(strategy):
    with pytest.raises(ValueError, match="sampling_strategy"):
        SPO(sampling_strategy=strategy).fit(*uneven([10, 40]))


def test_a_sampling_strategy_holds_in_a_method_too():
    X, y = uneven([10, 40])
    learner = ActiveLearner(X, Method.named("entropy+spo").replace(balance=SPO(sampling_strategy=0.5)))
    learner.teach(range(50), y)
    assert np.bincount(learner.training_set.y).tolist() == [20, 40]


def test_it_ends_a_pipeline_and_balances_an_ensemble():
    imblearn = pytest.importorskip("imblearn")
    X, y = uneven([10, 40])
    table = pd.DataFrame(X, columns=["p", "q", "r"])
    pipeline = imblearn.pipeline.make_pipeline(MinMaxScaler(), SPO(random_state=0)).fit(table, y)
    assert len(pipeline.fit_resample(table, y)[0]) == 80
    assert pipeline.get_feature_names_out().tolist() == ["p", "q", "r"]
    bagging = imblearn.ensemble.BalancedBaggingClassifier(sampler=SPO(), n_estimators=3, random_state=0).fit(
        X, y
    )
    assert bagging.score(X, y) > 0.9
    assert all(np.allclose(each[-1].tree_.value[0], 0.5) for each in bagging.estimators_)
