"""The benchmark's numbers, from its curves: label ratios, leads, places and errors in counts."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from caal_core.study.statistics import estimate, paired_leads
from support.benchmark.ratio import label_ratio
from support.benchmark.tasks import ALL, RARE, TASKS

MEASURES = {
    "f_measure": "mean F1",
    "average_precision": "average precision",
    "balanced_accuracy": "balanced accuracy",
}
COUNTS = {"rare_probability_ratio": "summed probabilities", "rare_predicted_ratio": "predicted rows"}
BUDGETS = (20, 40, 80, 160)
EARLY, LATE = BUDGETS[:3], (320, 640)  # the first are the budgets for embeddings, texts and mixed pools
SMALLEST_RATIO = 0.01  # a count of nothing, as when no rare row has been found, is taken as this
BALANCED = "auto, balanced"
AIMING_AT = {"f_measure": "auto", "average_precision": "auto", "balanced_accuracy": BALANCED}


def sides(curves: pd.DataFrame, measure: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curves of `auto`, with the goal for this measure if that ran, and those of all other methods."""
    ours = AIMING_AT[measure] if (curves["method"] == AIMING_AT[measure]).any() else "auto"
    return curves[curves["method"] == ours], curves[~curves["method"].str.startswith("auto")]


def by_measure(
    function: Callable[[pd.DataFrame, pd.DataFrame, str], pd.DataFrame], curves: pd.DataFrame
) -> pd.DataFrame:
    """One of this module's comparisons of `auto` with the peers, for each measure in turn."""
    tables = {words: function(*sides(curves, measure), measure) for measure, words in MEASURES.items()}
    return pd.concat(tables, names=["measure"])


def by_rarity(curves: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The curves on tables with a rare class, and on the others, as far as there are any."""
    rare = curves["dataset"].isin([task.name for task in TASKS if task.kind == RARE])
    groups = {"Tables with a rare class": curves[rare], "Other tables": curves[~rare]}
    return {name: group for name, group in groups.items() if len(group)}


def ratios(
    groups: Mapping[str, pd.DataFrame],
    budgets: Sequence[int] = BUDGETS,
    over: str = "dataset",
    measures: Sequence[str] = tuple(MEASURES),
) -> pd.DataFrame:
    """`label_ratio` for each group of curves and each measure."""
    rows = {
        (name, MEASURES[measure]): label_ratio(*sides(curves, measure), measure, budgets, over)
        for name, curves in groups.items()
        for measure in measures
    }
    return pd.DataFrame(rows).T.infer_objects().rename_axis(["pools", "measure"])


def two_classes(curves: pd.DataFrame) -> pd.DataFrame:
    """The curves on the tasks that have two classes."""
    return curves[curves["dataset"].isin([task.name for task in TASKS if task.kind != ALL])]


def by_task(curves: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Mean curves, with a row for each method and task, of the methods that ran on all the table's tasks."""
    means = curves.pivot_table(measure, ["method", "dataset"], "n_labels")
    return means.groupby("method").filter(lambda rows: len(rows) == curves["dataset"].nunique())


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


def record(leads: pd.DataFrame) -> pd.DataFrame:
    """By measure, the tasks on which we are ahead of the task's best peer, and the clear wins and losses."""
    outcomes = {name: leads["outcome"] == name for name in ("win", "tie", "loss")}
    return pd.DataFrame({"ahead": leads["lead"] > 0} | outcomes).groupby("measure", sort=False).sum()


def count_errors(curves: pd.DataFrame) -> pd.DataFrame:
    """By setting and method, how far the rare class's count in the test rows is missed at the last budget.

    The error factor is the geometric mean over runs of max(r, 1/r), r being the count over the truth. The
    bias is that of r itself.
    """
    counts = curves.set_index(["setting", "method"])[list(COUNTS)].dropna().rename(columns=COUNTS)
    logs = np.log(counts.clip(lower=SMALLEST_RATIO))
    means = {"error factor": logs.abs(), "bias": logs}
    table = np.exp(pd.concat(means, axis=1).groupby(["setting", "method"]).mean())
    return table.sort_values(table.columns[0])


def mixed_pools(curves: pd.DataFrame) -> pd.DataFrame:
    """By kind of text and method: mean F1, `auto`'s lead, and the labels that it took to meet class 1.

    The lead's interval is over tasks. The labels are a geometric mean over the runs that met the class.
    """
    rows = {}
    for kind, some in curves.groupby(curves["dataset"].str.extract(r"\((.*)\)", expand=False)):
        scores = 100 * some[some["n_labels"].isin(EARLY)].pivot_table("f_measure", "dataset", "method")
        for name, last in some[some["n_labels"] == EARLY[-1]].groupby("method"):
            first, lead = last["first_rare"], estimate(scores["auto"] - scores[name])[:3]
            rows[kind, name] = scores[name].mean(), *lead, np.exp(np.log(first).mean()), first.isna().sum()
    columns = ["mean F1", "auto's lead", "low", "high", "first positive", "runs without one"]
    return pd.DataFrame(rows, columns).T.rename_axis(["text", "method"])


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """A table with two rows of headings as one with a single row, to be saved."""
    return table.set_axis([" ".join(names) for names in table.columns], axis=1)
