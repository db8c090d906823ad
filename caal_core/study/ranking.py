"""All methods against each other: areas under their curves, wins and losses, and ranks over data sets."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from caal_core.study.statistics import SIGNIFICANT, estimate, holm, overlaps, paired_leads, side_by_side

TIE_DECIMALS = 12  # scores that differ by less are tied, as they differ only by rounding


class Friedman(NamedTuple):
    """Friedman's test, and Nemenyi's for each pair of methods."""

    ranks: pd.Series  # each method's mean rank, from the best, which is 1
    statistic: float  # χ², corrected for ties
    p: float
    critical_difference: float  # mean ranks further apart than this differ at 5%, allowing for all pairs
    pairs: pd.DataFrame  # Nemenyi's p-values
    sets: int


def shared(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The rows that can be compared: on each set, the runs and label counts that all its methods have."""
    scores, kept = side_by_side(results, metric), []
    for name, table in scores.dropna(how="all").groupby("dataset"):
        scored = table.dropna(axis=1, how="all").notna().all(axis=1).unstack("n_labels", fill_value=False)
        scored = scored[scored.any(axis=1)]
        if scored.empty or not scored.all().any():
            raise ValueError(
                f"On {name}, there is no run and number of labels at which every method was scored."
            )
        kept.append(scored.loc[:, scored.all()].stack())
    if not kept:
        raise ValueError(f"The column {metric!r} has no scores.")
    keys = pd.MultiIndex.from_frame(results[scores.index.names])
    return results[keys.isin(pd.concat(kept).index) & results[metric].notna()]


def areas(results: pd.DataFrame, metric: str = "gmean", log_x: bool = False) -> pd.DataFrame:
    """The area under each run's curve against labels, over its width: the curve's mean height.

    Parameters
    ----------
    results : a table from `sweep`. Only the runs and label counts that a set's methods all have are used.
    metric : a numeric column. The result has a row for each run, with the area under the same name.
    log_x : measure along the logarithm of the labels, which gives the first labels more weight.

    Examples
    --------
    >>> runs = pd.DataFrame(dict(dataset="d", method="m", run=0, n_labels=[10, 20, 50], gmean=[0, 1, 1]))
    >>> areas(runs)["gmean"].tolist()
    [0.875]
    """
    table, run = shared(results, metric), ["dataset", "method", "run"]
    widths = {}
    for name, counts in table.groupby("dataset")["n_labels"].unique().items():
        x = np.log(np.sort(counts)) if log_x else np.sort(counts)
        steps = np.diff(x, prepend=x[0], append=x[-1])  # the trapezoid rule, as a weight for each point
        widths[name] = pd.Series(
            (steps[1:] + steps[:-1]) / (2 * np.ptp(x)) if len(x) > 1 else 1.0, np.sort(counts)
        )
    weights = pd.concat(widths).reindex(pd.MultiIndex.from_frame(table[["dataset", "n_labels"]]))
    heights = table[run].assign(**{metric: table[metric] * weights.to_numpy()})
    by_run = heights.groupby(run, sort=False, as_index=False).sum()
    return by_run.assign(test_ratio=by_run["dataset"].map(overlaps(results)))


def pairwise_tests(by_run: pd.DataFrame, metric: str = "gmean", reference: str | None = None) -> pd.DataFrame:
    """On each set, the corrected paired t-test of every pair of methods, and whether the first wins.

    The `outcome` is "win", "tie" or "loss", or "untested" if there is only one run.

    Parameters
    ----------
    by_run : one row for each run, as from `areas`. Higher is better.
    metric : a numeric column.
    reference : test only this method against the others. Holm's correction is over a set's tests, so
        fewer tests can tell smaller leads apart.

    Examples
    --------
    >>> runs = pd.DataFrame(dict(dataset="d", run=[0, 1, 2] * 2, method=list("aaabbb")))
    >>> pairwise_tests(runs.assign(gmean=[8, 9, 9, 1, 1, 1]))[["method", "rival", "outcome"]]
      method rival outcome
    0      a     b     win
    """
    methods, ratios = by_run["method"].unique().tolist(), overlaps(by_run)
    pairs = combinations(methods, 2) if reference is None else ((reference, name) for name in methods)
    rivals = pd.DataFrame([pair for pair in pairs if pair[0] != pair[1]], columns=["method", "rival"])
    rows = []
    for method, its in rivals.groupby("method", sort=False)["rival"]:
        for name, lead in (
            paired_leads(by_run, method, metric).round(TIE_DECIMALS).groupby("dataset", sort=False)
        ):
            met = [rival for rival in its if lead[rival].count()]
            rows += [(name, method, rival, *estimate(lead[rival], ratios[name])) for rival in met]
    table = pd.DataFrame(rows, columns=["dataset", "method", "rival", "lead", "low", "high", "p"])
    table["p_holm"] = table.groupby("dataset")["p"].transform(holm)
    decided = np.where(table["lead"] > 0, "win", "loss")
    undecided = np.where(table["p"].isna(), "untested", "tie")
    return table.assign(outcome=np.where(table["p_holm"] < SIGNIFICANT, decided, undecided))


def friedman(scores: pd.DataFrame) -> Friedman:
    """Rank the methods on each data set, and test whether their mean ranks differ.

    Parameters
    ----------
    scores : a row for each data set and a column for each method, of which there are three or more.
        Higher is better. A set that lacks a method is left out.

    Examples
    --------
    >>> test = friedman(pd.DataFrame({"a": [3, 3, 3, 3], "b": [2, 2, 2, 2], "c": [1, 1, 1, 1]}))
    >>> test.ranks.tolist(), round(test.p, 3), round(test.critical_difference, 2)
    ([1.0, 2.0, 3.0], 0.018, 1.66)
    """
    from scikit_posthocs import posthoc_nemenyi_friedman  # it loads Matplotlib

    ranks = scores.dropna().round(TIE_DECIMALS).rank(axis=1, ascending=False)
    n, k = ranks.shape
    if n < 2 or k < 3:
        raise ValueError(f"Friedman's test needs three methods on two data sets or more, not {k} on {n}.")
    all_tied = (ranks == (k + 1) / 2).all(axis=None)
    statistic, p = (0, 1) if all_tied else stats.friedmanchisquare(*ranks.to_numpy().T)
    difference = stats.studentized_range.isf(SIGNIFICANT, k, np.inf) * np.sqrt(k * (k + 1) / (12 * n))
    pairs = posthoc_nemenyi_friedman(ranks)
    return Friedman(
        ranks.mean().sort_values(kind="stable"), float(statistic), float(p), float(difference), pairs, n
    )
