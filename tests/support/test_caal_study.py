"""The CAAL paper's protocol, the rule that judges claims, and LibSVM's probabilities."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from caal_core import ActiveLearner, Method, load_dataset, sweep
from caal_core.caal.augmentation import ClassAugmenter
from caal_core.data.datasets import PAPER_SETS, is_available
from caal_core.models.platt import Platt, couple, fit_sigmoid, held_out_values
from caal_core.parts import Rows
from caal_core.solvers.binary_svm import BinarySVM, Space
from caal_core.study.statistics import Estimate, paired_tests
from support.caal import published, stored
from support.caal.claims import caal_claims, fewer_cycles, lead
from support.caal.fixed_radius import AtFixedRadius
from support.caal.observers import augmented_rows, sigmoid_and_rows
from support.caal.protocol import configured, largest_fall, late_distance, summarise
from support.caal.readings import as_one_table, passes_all
from support.caal.tables import as_printed, continued, cycles_needed, factor_from_published, max_scores
from support.claims import (
    CONTRADICTED,
    NOT_TESTABLE,
    SUPPORTED,
    UNDECIDED,
    Claim,
    as_markdown,
    as_table,
    exactly,
)
from support.notebook import Study
from support.settings import Settings
from support.toys import rings

HERE = {"n_jobs": 1, "progress": False}


@pytest.mark.parametrize("name", PAPER_SETS)
def test_max_gmean_is_within_three_points_of_the_papers(name):
    if not is_available(name):
        pytest.skip(f"{name} is not bundled")
    best = max_scores([name], HERE | {"runs": 5 if name in ("wave", "digits") else 25})
    assert best.loc[name, "gmean"] == pytest.approx(published.SETS.loc[name, "max_gmean"], abs=0.03)


def one_curve(values):
    cycles = np.arange(len(values))
    return pd.DataFrame({"cycle": cycles, "n_labels": cycles + 10, "gmean": values}).assign(
        predict="sign", dataset="pima", method="caal", run=0
    )


def test_cycles_are_counted_as_documented():
    curve = one_curve([0.72, 0.1, 0.76, 0.76, 0.76, 0.76, 0.76, 0.1, *[0.81] * 6])
    needed = cycles_needed(curve, pd.DataFrame({"gmean": {"pima": 1.0}}))
    assert needed[["cycles", "first", "lasting"]].fillna(-1).to_numpy().tolist() == [
        [6, 0, 8],
        [6, 2, 8],
        [12, 8, 8],
        [-1, -1, -1],
    ]
    assert as_printed(needed, ["caal"]).iloc[0].tolist() == ["5", "6", "7", "9", "6", "6", "12", ">13"]
    assert as_printed(needed.assign(cycles_run=350), ["caal"]).iloc[0, -1] == "–"  # Pima's Max Cycle
    assert factor_from_published(needed, "first").tolist() == pytest.approx([5, 3, 8 / 7, 13 / 9])


def test_continuing_only_the_slow_curves_gives_the_tables_of_full_runs():
    methods, size = configured(["caal", "paper-random"], Settings()), HERE | {"runs": 2}
    best = max_scores(["bcancer"], size)
    short, full = (sweep("bcancer", methods, cycles=n, **size).assign(predict="sign") for n in (10, None))
    short = continued(short, best, Settings(), size)
    assert short.groupby("method")["cycle"].max().tolist() == [10, 250]
    assert cycles_needed(short, best)["cycles"].equals(cycles_needed(full, best)["cycles"])


def test_a_runs_summary():
    summary = summarise(one_curve(np.arange(301) / 1000)).iloc[0]
    np.testing.assert_allclose(summary[["early", "first_250", "jitter"]].tolist(), [1.05, 12.55, 0.1])


def test_a_curve_stuck_at_zero_is_not_steady():
    assert summarise(one_curve([0.6] + [0] * 100)).loc[0, "jitter"] == 60
    assert np.isnan(summarise(one_curve([0.0] * 100)).loc[0, "jitter"])


def test_the_way_of_predicting_changes_the_papers_svm_alone():
    names = ["caal", "paper-random", "svm-al", "maxmin", "margin", "harmonic", "tsvm"]
    methods = configured(names, Settings(), "platt")
    assert [method.name for method in methods if isinstance(method.model, Platt)] == names[:3]


def test_a_curves_fall_and_the_distance_between_two():
    hill = np.interp(np.arange(101), [0, 20, 30, 60, 70, 100], [10, 70, 70, 30, 30, 90])
    curves = pd.DataFrame([hill, hill / 2])
    assert largest_fall(curves).tolist() == pytest.approx([40, 20])
    assert not largest_fall(curves.cumsum(axis=1)).any()
    crossing = pd.DataFrame([np.where(np.arange(101) % 2, 3, -3)] * 2)  # gaps of both signs must not cancel
    assert late_distance(curves + crossing, curves).tolist() == pytest.approx([3, 3])


def test_a_reading_passes_all_only_under_one_rule_of_counting():
    checks = [(name, rule) for name in ("CAAL's entries", "Baselines' entries") for rule in ("five", "first")]
    outcomes = {"unlabelled": [1, 0, 1, 0, 1], "once": [1, 0, 0, 1, 1], "labelled": [1, 1, 1, 1, 0]}
    rows = [
        (threshold, "sign", *check, 1 if passes else 9, bool(passes))
        for threshold, each in outcomes.items()
        for check, passes in zip([*checks, ("Steady on Pima", None)], each, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["threshold", "predict", "check", "counting", "value", "passes"])
    assert passes_all(table).tolist() == [True, False, False]
    assert as_one_table(table).splitlines()[-2:] == [
        "| Steady on Pima | 5 points | 1.00 | 1.00 | **9.00** |",
        "| Passes all |  | yes | **no** | **no** |",
    ]


def test_a_readers_runs_pair_with_the_stored_ones(tmp_path, monkeypatch):
    def run(**size):
        return sweep("pima", configured(["caal"], Settings()), **size, **HERE).assign(predict="sign")

    monkeypatch.setattr(stored, "FIGURES", tmp_path)
    Study(output=tmp_path).save_large_table(stored.to_store(run(runs=3, cycles=6)), stored.NAME)
    test = paired_tests(stored.beside_stored(run(runs=2, cycles=4)), "caal")
    assert test[["lead", "low", "high", "runs"]].to_numpy().tolist() == [[0, 0, 0, 2]]
    with pytest.raises(ValueError, match=r"are 3 on each .* of 6 cycles"):
        stored.beside_stored(run(runs=1, cycles=7))


def test_only_a_sigmoid_is_seen_upside_down():
    methods = [
        configured(["paper-entropy"], Settings(), way)[0].replace(name=way) for way in ("sign", "platt")
    ]
    seen = sweep("pima", methods, runs=2, cycles=10, observe=sigmoid_and_rows, **HERE)
    assert seen.groupby("method", sort=False)["upside_down"].max().tolist() == [0, 1]


def test_svm_al_may_share_the_entropy_baselines_runs():
    methods = ["svm-al", configured(["svm-al"], Settings())[0].replace(name="shared")]
    scores = sweep("pima", methods, cycles=30, runs=1, cache=False, n_jobs=1, progress=False)
    np.testing.assert_array_equal(*scores["gmean"].to_numpy().reshape(2, -1))


def test_a_fixed_radius_does_not_follow_jr():
    pool = Rows(load_dataset("pima")[0])
    usual, following, fixed = (
        part.bind(pool).graph
        for part in (ClassAugmenter(), ClassAugmenter(min_neighbors=20), AtFixedRadius(ClassAugmenter(), 20))
    )
    assert usual.radius == fixed.radius < following.radius
    assert fixed.dense.sum() < usual.dense.sum()


@pytest.mark.parametrize(
    ("interval", "claimed", "expected"),
    [
        ((0.1, 3), {"above": 0}, SUPPORTED),
        ((-0.1, 3), {"above": 0}, UNDECIDED),
        ((0, 0), {"above": 0}, UNDECIDED),  # a tie is no failure
        ((np.nan, np.nan), {"above": 0}, UNDECIDED),
        ((-3, -0.1), {"above": 0}, CONTRADICTED),
        ((-1, 1), {"above": -2, "below": 2}, SUPPORTED),
        ((1, 3), {"above": -2, "below": 2}, UNDECIDED),
        ((6, 9), {"above": 281, "below": 1124}, CONTRADICTED),
        ((3, 4), {"above": -2, "below": 2}, CONTRADICTED),
        ((1, 2), {"above": 0, "obstacle": "All its batches are random"}, NOT_TESTABLE),
    ],
)
def test_one_rule_gives_every_verdict(interval, claimed, expected):
    assert (
        Claim("", "", "", "", Estimate(np.mean(interval), *interval, np.nan), **claimed).verdict == expected
    )


def test_an_exact_count_is_shown_without_an_interval():
    table = as_table([Claim("Table 1", "As listed", "", "differ", exactly(1), below=0.5)])
    assert "| below 0.5 | 1 differ | **contradicted** |" in as_markdown(table)


def test_a_lead_over_sets_takes_each_as_one_observation():
    leads = [3, 1, 0, -1, 4]
    rows = [
        (name, method, run, 50 + run + gain * (method == "caal"))
        for name, gain in enumerate(leads)
        for method in ("caal", "other")
        for run in range(3)
    ]
    claim = lead(
        "", "", pd.DataFrame(rows, columns=["dataset", "method", "run", "early"]), "early", "caal", "other"
    )
    assert claim.ours[1:3] == pytest.approx(stats.ttest_1samp(leads, 0).confidence_interval())
    assert claim.by_set == "3 won, 1 tied, 1 lost"


@pytest.mark.parametrize(("slope", "expected"), [(0, UNDECIDED), (5, CONTRADICTED)])
def test_noise_alone_does_not_make_a_setting_matter(tmp_path, slope, expected):
    runs = pd.MultiIndex.from_product([range(10), range(5), range(5)], names=["dataset", "run", "value"])
    runs = runs.to_frame(index=False).assign(varied="K")
    runs["first_100"] = slope * runs["value"] + np.random.default_rng(0).normal(70, 5, len(runs))
    runs.to_csv(tmp_path / "sensitivity_runs.csv")
    assert [claim.verdict for claim in caal_claims(tmp_path)] == [expected]


def test_the_papers_own_entries_give_our_measure_its_published_value():
    needed = published.CYCLES.stack(future_stack=True).rename("published").reset_index()
    needed = needed.assign(cycles=needed["published"], printed=True, cycles_run=500)
    claim = fewer_cycles("", "", needed, "caal", "entropy+spo")
    assert claim.ours.mean == pytest.approx(claim.published) == pytest.approx(7.0, abs=0.05)


def test_augmented_rows_are_counted_by_class():
    X, y = load_dataset("pima")
    learner = ActiveLearner(X, "caal")
    learner.teach(range(30), y[:30])
    train = learner.training_set
    table = pd.crosstab(train.y[30 : train.n_real], y[train.positions[30 : train.n_real]]).to_numpy()
    assert list(augmented_rows(learner, y).values()) == [
        table[0].sum(),
        table[0, 0],
        table[1].sum(),
        table[1, 1],
    ]


def test_platts_sigmoid_is_a_logistic_regression_on_smoothed_targets():
    rng = np.random.default_rng(0)
    y = (np.arange(40) < 12).astype(int)
    values, targets = y + rng.normal(size=40), np.where(y, 13 / 14, 1 / 30)
    plain = LogisticRegression(alpha=0, tol=1e-9).fit(
        np.tile(values, 2)[:, None], np.repeat([1, 0], 40), np.append(targets, 1 - targets)
    )
    np.testing.assert_allclose(
        fit_sigmoid(values, y == 1), [plain.coef_[0, 0], plain.intercept_[0]], atol=1e-4
    )


def test_platts_probabilities_near_the_true_ones_given_enough_labels():
    y = np.arange(1000) % 2
    X = np.random.default_rng(0).normal(2 * y - 1)[:, None]  # so the true log-odds are 2x
    learner = ActiveLearner(X, Method.named("paper-entropy").replace(model=Platt()))
    learner.teach(range(1000), y)
    assert np.abs(learner.predict_proba()[:, 1] - special.expit(2 * X[:, 0])).mean() < 0.03


def test_held_out_values_are_libsvms_on_the_same_folds():
    X, y = rings(60, 2, seed=0)
    folds, space = np.arange(60) % 5, Space.around(X, 0.5, 1)
    svm = BinarySVM(Rows(X), space).fit(np.arange(60), y == 1, (1.0, 1.0))
    ours = held_out_values(svm, 2.0 * y - 1, folds)
    for fold in range(5):
        theirs = SVC(gamma="auto").fit(X[folds != fold], y[folds != fold]).decision_function(X[folds == fold])
        np.testing.assert_allclose(ours[folds == fold], theirs, atol=5e-3)


def test_coupling_recovers_consistent_probabilities_and_otherwise_fits_best():
    rng = np.random.default_rng(0)
    p, apart = rng.dirichlet(np.ones(4), size=5), 1 - np.eye(4)
    np.testing.assert_allclose(couple(apart * p[:, :, None] / (p[:, :, None] + p[:, None, :])), p)
    upper = np.triu(rng.uniform(0.1, 0.9, (4, 4)), 1)
    beats = upper + np.tril(1 - upper.T, -1)
    best = optimize.minimize(
        lambda q: ((beats.T * q[:, None] - beats * q) ** 2).sum(),
        np.full(4, 0.25),
        constraints={"type": "eq", "fun": lambda q: q.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(couple(beats[None])[0], best.x, atol=1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_many_classes_get_libsvms_probabilities_but_for_its_random_folds():
    X, y = rings(800, 4, seed=0, noise=0.3)
    learner = ActiveLearner(X, Method("platt", prepare=lambda pool: np.asarray, model=Platt()))
    learner.teach(range(600), y[:600])
    theirs = SVC(gamma="auto", probability=True, random_state=0).fit(X[:600], y[:600]).predict_proba(X)
    assert np.abs(learner.predict_proba() - theirs).mean() < 0.01
