"""The benchmark's numbers, from its curves: label ratios, leads, places and errors in counts."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from caal_core.parts import Array
from caal_core.study.statistics import estimate, paired_leads
from support.benchmark.ratio import labels_needed
from support.benchmark.tasks import ALL, TASKS

MEASURES = {
    "f_measure": "mean F1",
    "average_precision": "average precision",
    "balanced_accuracy": "balanced accuracy",
}
BUDGETS = (20, 40, 80, 160)
LATE = (320, 640)
RESAMPLES = 1_000
SMALLEST_RATIO = 0.01  # a count of nothing, as when no rare row has been found, is taken as this
BALANCED = "auto, balanced"
AIMING_AT = {"f_measure": "auto", "average_precision": "auto", "balanced_accuracy": BALANCED}


def sides(curves: pd.DataFrame, measure: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curves of `auto` with the goal for this measure, and those of every method that is not `auto`."""
    return curves[curves["method"] == AIMING_AT[measure]], curves[~curves["method"].str.startswith("auto")]


def by_measure(
    function: Callable[[pd.DataFrame, pd.DataFrame, str], pd.DataFrame], curves: pd.DataFrame
) -> pd.DataFrame:
    """One of this module's comparisons of `auto` with the peers, for each measure in turn."""
    tables = {words: function(*sides(curves, measure), measure) for measure, words in MEASURES.items()}
    return pd.concat(tables, names=["measure"])


def headline(single: pd.DataFrame, batched: pd.DataFrame) -> pd.DataFrame:
    """By measure, the label ratio against the best peer and against random sampling with its best model.

    The ratio in batches sets `auto` in batches against the same peers, which still ask singly.
    """
    rows = {}
    for measure, words in MEASURES.items():
        ours, peers = sides(single, measure)
        ratios = label_ratios(ours, peers, measure)["ratio"]
        in_batches = label_ratios(sides(batched, measure)[0], peers, measure)["ratio"].min()
        random = ratios[ratios.index.str.startswith("random")].min()
        interval = ratio_interval(ours, peers, measure)
        rows[words] = (
            ratios.idxmin(),
            ratios.min(),
            *interval,
            random,
            in_batches,
            in_batches / ratios.min(),
        )
    columns = ["best peer", "ratio", "low", "high", "against random", "in batches of ten", "kept"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("measure")


def two_classes(curves: pd.DataFrame) -> pd.DataFrame:
    """The curves on the tasks that have two classes."""
    return curves[curves["dataset"].isin([task.name for task in TASKS if task.kind != ALL])]


def by_task(curves: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Mean curves, with a row for each method and task, of the methods that ran on all the table's tasks."""
    means = curves.pivot_table(measure, ["method", "dataset"], "n_labels")
    return means.groupby("method").filter(lambda rows: len(rows) == curves["dataset"].nunique())


def label_ratios(ours: pd.DataFrame, peers: pd.DataFrame, measure: str) -> pd.DataFrame:
    """For each peer, the labels it needs to reach our score at each budget, and the label ratio, least first.

    Curves are averaged over runs and tasks, and the ratio is the geometric mean of labels needed over budget.
    """
    mine, theirs = by_task(ours, measure)[list(BUDGETS)].mean(), by_task(peers, measure)
    needed = {
        name: labels_needed(theirs.columns.to_numpy(), curve.to_numpy(), mine.to_numpy(), interpolate=True)
        for name, curve in theirs.groupby("method").mean().iterrows()
    }
    table = pd.DataFrame.from_dict(needed, "index", columns=[f"to match {budget}" for budget in BUDGETS])
    return table.assign(ratio=_ratio(table.to_numpy())).rename_axis("peer").sort_values("ratio")


def ratio_interval(ours: pd.DataFrame, peers: pd.DataFrame, measure: str) -> Array:
    """The least ratio's 95% interval, from resampling the tasks and choosing the best peer afresh."""
    mine, theirs = by_task(ours, measure)[list(BUDGETS)].to_numpy(), by_task(peers, measure)
    stacked = theirs.to_numpy().reshape(-1, len(mine), theirs.shape[1])
    counts, ratios = theirs.columns.to_numpy(), []
    for tasks in np.random.default_rng(0).integers(len(mine), size=(RESAMPLES, len(mine))):
        levels = mine[tasks].mean(axis=0)
        needed = [
            labels_needed(counts, curve, levels, interpolate=True) for curve in stacked[:, tasks].mean(axis=1)
        ]
        ratios.append(_ratio(np.array(needed)).min())
    return np.quantile(ratios, [0.025, 0.975])


def standing(ours: pd.DataFrame, peers: pd.DataFrame, measure: str) -> pd.DataFrame:
    """At each count of labels, our lead in points over the best peer there, with a t interval over tasks."""
    mine, theirs = 100 * by_task(ours, measure).droplevel("method"), 100 * by_task(peers, measure)
    rows = {}
    for count in (*BUDGETS, *LATE):
        best = theirs[count].groupby("method").mean().idxmax()
        rows[count] = (mine[count].mean(), best, *estimate(mine[count] - theirs.loc[best, count])[:3])
    columns = ["auto", "best peer", "lead", "low", "high"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("labels")


def task_leads(ours: pd.DataFrame, peers: pd.DataFrame, measure: str) -> pd.DataFrame:
    """By task, our lead in points over whichever of the peers did best there, in the mean over the budgets.

    The intervals are plain paired t intervals over runs, narrower than corrected ones and so quicker to show
    a difference either way.
    """
    both = pd.concat([ours, peers])
    leads = 100 * paired_leads(both[both["n_labels"].isin(BUDGETS)], ours["method"].iloc[0], measure)
    rows = {}
    for task, runs in leads.groupby("dataset"):
        best = runs.mean().idxmin()
        lead, low, high, _ = estimate(runs[best])
        rows[task] = (best, lead, low, high, "win" if low > 0 else "loss" if high < 0 else "tie")
    columns = ["peer", "lead", "low", "high", "outcome"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("task")


def places(curves: pd.DataFrame, counts: Sequence[int] = BUDGETS) -> pd.DataFrame:
    """By each measure, the mean score in percent at those counts of labels, and the place that it takes.

    Only methods that ran on all the table's tasks are placed. A count that was not scored is interpolated.
    """
    columns = {}
    for measure, words in MEASURES.items():
        means = 100 * by_task(curves, measure).groupby("method").mean()
        scores = means.apply(lambda curve: np.interp(counts, curve.index, curve).mean(), axis=1)
        columns[words, "score"] = scores
        columns[words, "place"] = scores.rank(ascending=False, method="min").astype(int)
    table = pd.DataFrame(columns)
    return table.sort_values(table.columns[1])


def place_in_words(curves: pd.DataFrame, method: str) -> str:
    """A method's place by each measure, as a sentence."""
    if curves.empty:
        return "there are none."
    ranks = places(curves).xs("place", axis=1, level=1)
    said = ", ".join(f"{place} by {words}" for words, place in ranks.loc[method].items())
    return f"of {len(ranks)} methods, it takes place {said}."


def ablation(variants: pd.DataFrame, peers: pd.DataFrame) -> pd.DataFrame:
    """By each measure, each variant's mean score over the budgets, and its ratio against the best peer."""
    table = places(variants).drop(columns="place", level=1)
    for measure, words in MEASURES.items():
        for name, curves in variants.groupby("method"):
            table.loc[name, (words, "ratio")] = label_ratios(curves, peers, measure)["ratio"].min()
    return table[list(MEASURES.values())]


def count_errors(curves: pd.DataFrame) -> pd.DataFrame:
    """By method, how far the rare class's count in the test rows is missed at the last budget.

    The error factor is the geometric mean over runs of max(r, 1/r), r being the count over the truth. The
    bias is that of r itself.
    """
    ratios = curves.set_index("method")[["summed_probabilities", "predicted_rows"]].dropna()
    logs = np.log(ratios.clip(lower=SMALLEST_RATIO))
    means = {"error factor": logs.abs().groupby("method").mean(), "bias": logs.groupby("method").mean()}
    table = np.exp(pd.concat(means, axis=1))
    return table.sort_values(table.columns[0])


def first_labels(curves: pd.DataFrame) -> pd.DataFrame:
    """By setting and method, the percentage of runs whose first ten labels hold a rare row."""
    found = (100 * (curves["rare_found"] > 0)).groupby([curves["setting"], curves["method"]])
    return found.agg(percent="mean", runs="size")


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """A table with two rows of headings as one with a single row, to be saved."""
    return table.set_axis([" ".join(names) for names in table.columns], axis=1)


def _ratio(needed: Array) -> Array:
    return np.exp(np.log(needed / BUDGETS).mean(axis=-1))
