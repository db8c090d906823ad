"""Means, intervals and tests from the table that `sweep` returns.

Runs on overlapping splits of one data set are not independent. Nadeau and Bengio's correction takes the
variance of their mean as s²·(1/runs + test_ratio), the ratio being test rows to training rows. Unless it is
given, it is the table's `test_ratio` column, or without one five-fold cross-validation's. A ratio of 0
gives the plain t interval for independent runs.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from caal_core.parts import Array
from caal_core.study.factors import factors_in

type Rule = Literal["five", "first", "lasting"]
SIGNIFICANT = 0.05
FIVE_FOLD = 0.25


class Estimate(NamedTuple):
    """A mean, with its uncertainty."""

    mean: float
    low: float  # the 95% interval
    high: float
    p: float  # two-sided, against a mean of 0


def estimate(values: ArrayLike, test_ratio: float = 0) -> Estimate:
    """The mean of one value a run. Given paired differences, this is the (corrected) paired t-test.

    Parameters
    ----------
    values : one for each run. NaN is left out.
    test_ratio : test rows over training rows, if the runs overlap.

    Examples
    --------
    >>> round(estimate([1, 2, 3, 4, 5], test_ratio=0.25).p, 3)
    0.047
    """
    runs = np.asarray(values, dtype=float)
    runs = runs[~np.isnan(runs)]
    n, mean = len(runs), float(runs.mean()) if len(runs) else np.nan
    if n < 2:
        return Estimate(mean, np.nan, np.nan, np.nan)
    error = float(np.sqrt(runs.var(ddof=1) * (1 / n + test_ratio)))
    half = float(_half_width(error, n - 1))
    p = 2 * stats.t.sf(abs(mean) / error, n - 1) if error else mean == 0
    return Estimate(mean, mean - half, mean + half, float(p))


def mean_curves(
    results: pd.DataFrame, metric: str = "gmean", test_ratio: float | None = None, average: bool = False
) -> pd.DataFrame:
    """The mean over runs and its 95% band, by data set, method and cycle, at the cycles that all runs reach.

    Parameters
    ----------
    results : a table from `sweep`. Without a `cycle` column, `n_labels` stands for it.
    metric : a numeric column.
    test_ratio : in place of the table's.
    average : give one curve a method: the mean over the sets, at the cycles they all have. Its band is
        the uncertainty of the mean of these sets, and says nothing of others.

    Examples
    --------
    >>> runs = pd.DataFrame(dict(dataset="d", method="m", run=[0, 1], n_labels=10, gmean=[0.6, 0.8]))
    >>> mean_curves(runs)["mean"].tolist()
    [0.7]
    """
    curve = ["dataset", "method"]
    results = results if "cycle" in results else results.assign(cycle=results["n_labels"])
    groups = _with(results, metric).groupby([*curve, "cycle"], sort=False)
    curves = groups[metric].agg(["size", "mean", "var", "count"]).rename(columns={"count": "runs"})
    curves = curves.assign(n_labels=groups["n_labels"].mean()).reset_index()
    curves = curves[curves["size"] == curves.groupby(curve)["size"].transform("max")]
    curves = curves.iloc[np.lexsort((curves["cycle"], curves.groupby(curve, sort=False).ngroup()))]
    ratios = overlaps(results, test_ratio)
    curves = curves.assign(var=curves["var"] * (1 / curves["runs"] + curves["dataset"].map(ratios)))
    if average:
        by_cycle = curves.dropna(subset="mean").groupby(["method", "cycle"], sort=False)
        curves = by_cycle[["mean", "var", "n_labels"]].mean().assign(runs=by_cycle["runs"].min())
        curves = curves[by_cycle.size() == len(ratios)].reset_index()
        curves = curves.assign(dataset=f"mean of {len(ratios)} sets", var=curves["var"] / len(ratios))
    half = _half_width(np.sqrt(curves["var"]), curves["runs"] - 1)
    n_labels = curves["n_labels"].round().astype(int)
    curves = curves.assign(n_labels=n_labels, low=curves["mean"] - half, high=curves["mean"] + half)
    return curves[[*curve, "cycle", "n_labels", "mean", "low", "high", "runs"]].reset_index(drop=True)


def leads(results: pd.DataFrame, reference: str, metric: str = "gmean") -> pd.DataFrame:
    """How far `reference` leads each other method (a column each) in the same run, at equal labels.

    Parameters
    ----------
    results : a table from `sweep`, or several joined, or one with a single row for each run.
    reference : a method's name.
    metric : a numeric column.

    Examples
    --------
    >>> runs = pd.DataFrame(dict(dataset="d", run=0, method=list("aab"), n_labels=[1, 2, 2], gmean=[1, 5, 3]))
    >>> leads(runs, "a")["b"].dropna().to_dict()
    {('d', 0, 2): 2.0}
    """
    methods = check_method(_with(results, metric), reference)
    scores = side_by_side(results, metric)
    differences = scores[[name for name in methods if name != reference]].rsub(scores[reference], axis=0)
    in_run = scores.notna().groupby(["dataset", "run"]).any()
    for name in differences.columns[differences.isna().all()]:
        if (in_run[name] & in_run[reference]).any():
            raise ValueError(f"{reference!r} and {name!r} were never scored at the same number of labels.")
    return differences


def paired_leads(results: pd.DataFrame, reference: str, metric: str = "gmean") -> pd.DataFrame:
    """By data set and run, the mean of the `leads`, over the numbers of labels that both methods have.

    Parameters
    ----------
    results, reference, metric : as for `leads`.

    Examples
    --------
    >>> runs = pd.DataFrame(dict(dataset="d", run=[0, 1, 0, 1], method=list("aabb"), area=[5, 6, 4, 4]))
    >>> paired_leads(runs, "a", "area")["b"].tolist()
    [1.0, 2.0]
    """
    by_run = leads(results, reference, metric).groupby(["dataset", "run"]).mean()
    return by_run.loc[results["dataset"].unique().tolist()]


def side_by_side(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The metric with a column for each method, by data set, run and (if the table has it) `n_labels`."""
    keys = ["dataset", "run", *({"n_labels"} & set(_with(results, metric)))]
    if (repeated := results.duplicated(["method", *keys])).any():
        name = results.loc[repeated, "method"].iloc[0]
        raise ValueError(
            f"The table has runs of {name!r} twice. Give each variant a name of its own, or tell them "
            "apart by a column and name that in report's factors=."
        )
    return results.pivot(index=keys, columns="method", values=metric)


def paired_tests(
    results: pd.DataFrame, reference: str, metric: str = "gmean", test_ratio: float | None = None
) -> pd.DataFrame:
    """On each set, how far `reference` leads each other method, in the mean at equal labels.

    The test is the corrected paired t-test; `p_holm` allows for all the tests in the table returned.

    Parameters
    ----------
    results, reference, metric : as for `leads`.
    test_ratio : in place of the table's.

    Examples
    --------
    >>> runs = pd.DataFrame(dict(dataset="d", run=[0, 1, 0, 1], method=list("aabb"), area=[5, 6, 4, 4]))
    >>> paired_tests(runs, "a", "area")[["method", "lead", "p_holm"]].round(2)
      method  lead  p_holm
    0      b   1.5    0.25
    """
    ratios = overlaps(results, test_ratio)
    rows = [
        (name, method, *estimate(lead, ratios[name]), lead.count())
        for name, by_run in paired_leads(results, reference, metric).groupby("dataset", sort=False)
        for method, lead in by_run.items()
    ]
    table = pd.DataFrame(rows, columns=["dataset", "method", "lead", "low", "high", "p", "runs"])
    return table.assign(p_holm=holm(table["p"]))


def across_sets(results: pd.DataFrame, reference: str, metric: str = "gmean") -> pd.DataFrame:
    """How far `reference` leads each other method, taking each set's mean as one observation.

    The interval is a t interval over the sets, and the test is Wilcoxon's signed-rank test.

    Parameters
    ----------
    results, reference, metric : as for `leads`.

    Examples
    --------
    >>> runs = pd.DataFrame(dict(dataset=list("xyxy"), run=0, method=list("aabb"), area=[5, 6, 4, 4]))
    >>> across_sets(runs, "a", "area")[["method", "lead", "wins", "losses"]]
      method  lead  wins  losses
    0      b   1.5     2       0
    """
    rows = []
    for method, by_set in paired_leads(results, reference, metric).groupby("dataset").mean().items():
        lead = by_set.dropna()
        p = stats.wilcoxon(lead[lead != 0]).pvalue if lead.any() else 1.0
        rows.append((method, *estimate(lead)[:3], p, (lead > 0).sum(), (lead < 0).sum(), len(lead)))
    table = pd.DataFrame(rows, columns=["method", "lead", "low", "high", "p", "wins", "losses", "sets"])
    return table.assign(p_holm=holm(table["p"]))


def holm(p_values: ArrayLike) -> Array:
    """Holm's step-down adjustment, which bounds the chance of any false rejection."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def crossing(values: ArrayLike, level: float, rule: Rule = "five") -> int | None:
    """The position at which a curve reaches the level, or None if it does not.

    "first" is its first value at or above the level, "lasting" the one from which it stays there, and
    "five" the one that completes five in a row.
    """
    above = np.asarray(values) >= level
    if rule == "lasting":
        above = np.logical_and.accumulate(above[::-1])[::-1]
    elif rule == "five":
        above = np.convolve(np.append(above, False), np.ones(5))[: len(above)] == 5
    elif rule != "first":
        raise ValueError(f"The rule is 'five', 'first' or 'lasting', not {rule!r}.")
    return int(above.argmax()) if above.any() else None


def to_reach(
    curves: pd.DataFrame,
    levels: Iterable[float],
    best: Mapping[str, float] | pd.Series | None = None,
    rule: Rule = "five",
    unit: Literal["cycle", "n_labels"] = "cycle",
) -> pd.DataFrame:
    """The cycles or labels that each of `mean_curves` needs, with a column for each level. <NA> is never.

    Parameters
    ----------
    curves : a table from `mean_curves`.
    levels : the scores to reach.
    best : each set's best score, of which the levels are then fractions.
    rule : as for `crossing`. Five in a row are counted from cycle 1.
    unit : what to count.

    Examples
    --------
    >>> runs = pd.DataFrame(dict(dataset="d", method="m", run=0, n_labels=[10, 20], gmean=[0.6, 0.8]))
    >>> to_reach(mean_curves(runs), [0.7, 0.9], rule="first", unit="n_labels").iloc[0].tolist()
    [20, <NA>]
    """
    levels, needed = list(levels), {}
    for (name, method), curve in curves.groupby(["dataset", "method"], sort=False):
        counted = curve[curve["cycle"] > 0] if rule == "five" else curve
        places = [
            crossing(counted["mean"], level * (1 if best is None else best[name]), rule) for level in levels
        ]
        needed[name, method] = [None if place is None else counted[unit].iloc[place] for place in places]
    index = pd.MultiIndex.from_tuples(list(needed), names=["dataset", "method"])
    return pd.DataFrame(list(needed.values()), index, levels, dtype="Int64")


def overlaps(results: pd.DataFrame, test_ratio: float | None = None) -> dict[str, float]:
    """Each data set's ratio of test rows to training rows: the one given, or else the table's largest."""
    if test_ratio is None and "test_ratio" in results:
        return dict(results.groupby("dataset")["test_ratio"].max().fillna(FIVE_FOLD))
    return dict.fromkeys(results["dataset"].unique(), FIVE_FOLD if test_ratio is None else test_ratio)


def check_method(results: pd.DataFrame, method: str) -> list[str]:
    """The table's methods, of which this must be one."""
    if method not in (methods := results["method"].unique().tolist()):
        raise ValueError(f"{method!r} is not among the table's methods: {', '.join(methods)}.")
    return methods


def _with(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    if metric not in results:
        raise ValueError(f"The table has no column {metric!r}, only {', '.join(map(str, results))}.")
    if factors := factors_in(results):
        raise ValueError(
            f"The table holds the same runs at several values of {factors[0]}, which must not be mixed. "
            f"Take one at a time, as from results.groupby({factors[0]!r}), or use report."
        )
    return results


def _half_width(error: Any, freedom: Any) -> Any:
    distinct, where = np.unique(freedom, return_inverse=True)  # the quantile is slow to compute
    return error * stats.t.ppf(1 - SIGNIFICANT / 2, distinct)[where]
