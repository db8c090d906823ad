import numpy as np
import pandas as pd
import pytest
from scipy import stats

from caal_core.study.statistics import (
    across_sets,
    crossing,
    estimate,
    holm,
    mean_curves,
    paired_tests,
    to_reach,
)


@pytest.fixture
def results():
    levels = [list("zyxwvu"), ["b", "a", "c"], range(10), range(4)]
    table = pd.MultiIndex.from_product(levels, names=["dataset", "method", "run", "cycle"]).to_frame(
        index=False
    )
    noise = np.random.default_rng(0).normal(0, 0.02, len(table))
    return table.assign(n_labels=table.cycle + 10, gmean=0.5 + 0.1 * (table.method == "a") + noise)


def test_without_overlap_the_estimate_is_students():
    values = np.random.default_rng(0).normal(0.3, 1, 12)
    expected = stats.ttest_1samp(values, 0)
    assert estimate(values) == pytest.approx(
        (values.mean(), *expected.confidence_interval(), expected.pvalue)
    )


def test_the_correction_follows_nadeau_and_bengio():
    # The mean is 3 and s² is 2.5, so the corrected variance is 2.5 × (1/5 + 1/4) = 1.125.
    half = 2.776445 * 1.125**0.5
    assert estimate([1, 2, 3, 4, 5], 0.25) == pytest.approx((3, 3 - half, 3 + half, 0.047421), abs=1e-5)


def test_estimates_without_spread():
    assert estimate([0, 0, 0]) == (0, 0, 0, 1)
    assert estimate([2, 2, 2]) == (2, 2, 2, 0)
    np.testing.assert_array_equal(estimate([2]), [2, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    ("recorded", "given", "used"), [({}, None, 0.25), ({"test_ratio": 0}, None, 0), ({"test_ratio": 0}, 1, 1)]
)
def test_a_band_is_the_estimate_at_each_cycle(results, recorded, given, used):
    results = results.assign(**recorded)
    point = "dataset == 'y' and method == 'a' and cycle == 2"
    band = mean_curves(results, test_ratio=given).query(point).iloc[0]
    assert tuple(band[["mean", "low", "high"]]) == pytest.approx(
        estimate(results.query(point).gmean, used)[:3]
    )
    assert (band.runs, band.n_labels) == (10, 12)


def test_a_curve_ends_where_its_first_run_does(results):
    assert mean_curves(results.query("run > 0 or cycle < 3")).cycle.max() == 2
    assert mean_curves(results.query("dataset != 'z' or cycle < 2"), average=True).cycle.max() == 1


def test_the_average_of_four_like_sets_has_half_the_band(results):
    one = results.query("dataset == 'z'")
    single = mean_curves(one)
    average = mean_curves(pd.concat(one.assign(dataset=name) for name in "abcd"), average=True)
    np.testing.assert_allclose(average["mean"], single["mean"])
    np.testing.assert_allclose(average.high - average.low, (single.high - single.low) / 2)


def test_paired_tests_compare_the_same_runs(results):
    table = paired_tests(results.sample(frac=1, random_state=0), "a", test_ratio=0).set_index(
        ["dataset", "method"]
    )
    means = results.query("dataset == 'x'").groupby(["method", "run"]).gmean.mean()
    assert len(table) == 12
    assert table.loc[("x", "c"), "p"] == pytest.approx(stats.ttest_rel(means["a"], means["c"]).pvalue)
    assert table.loc[("x", "c"), "lead"] == pytest.approx((means["a"] - means["c"]).mean())
    with pytest.raises(ValueError, match="'d' is not among"):
        paired_tests(results, "d")


def test_methods_are_paired_at_equal_labels(results):
    singly = results.query("method == 'a'").assign(gmean=lambda table: table.n_labels / 100)
    in_threes = singly.assign(method="b", n_labels=10 + 3 * singly.cycle)
    both = pd.concat([singly, in_threes.assign(gmean=in_threes.n_labels / 100 - 0.06)])
    np.testing.assert_allclose(paired_tests(both, "a").lead, 0.06)
    with pytest.raises(ValueError, match="never scored at the same number"):
        paired_tests(both.query("method == 'a' or n_labels > 13"), "a")
    with pytest.raises(ValueError, match="runs of 'a' twice"):
        paired_tests(both.assign(method="a"), "a")


def test_six_wins_of_six_across_sets(results):
    table = across_sets(results, "a")
    assert table[["method", "wins", "losses"]].to_numpy().tolist() == [["b", 6, 0], ["c", 6, 0]]
    np.testing.assert_allclose(table[["p", "p_holm"]], [[2 / 64, 4 / 64]] * 2)
    assert across_sets(results.assign(gmean=1.0), "a").p.tolist() == [1, 1]


def test_holm_by_hand():
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.03, 0.9]), [0.09, np.nan, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(("rule", "place"), [("first", 1), ("five", 7), ("lasting", 9)])
def test_the_three_crossings(rule, place):
    curve = [0, 1, 0, 1, 1, 1, 1, 1, 0, 1]
    assert crossing(curve, 1, rule) == place
    assert crossing(curve, 1.1, rule) is None
    assert crossing([], 0, rule) is None


def test_five_in_a_row_count_from_cycle_one(results):
    cycles = np.arange(12)
    curves = pd.DataFrame(
        {"dataset": "d", "method": "m", "cycle": cycles, "n_labels": cycles + 10, "mean": cycles / 16}
    )
    assert to_reach(curves, [0, 0.5, 2], best={"d": 0.5}).loc["d", "m"].tolist() == [5, 8, pd.NA]
    assert to_reach(curves, [0, 0.25], rule="first", unit="n_labels").loc["d", "m"].tolist() == [10, 14]
