"""The tables and the figure of the searches in `screening`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from caal_core.study import plots
from support.notebook import Study
from support.text import promise
from support.text.extrapolation import likely_recall
from support.text.screening import ASREVIEW, OURS
from support.text.sets import SET_ASIDE

LOOKS = 100  # at the estimate of recall, evenly spread over a review's records
TOLERANCE = 0.05


def plot_reviews(screened: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Recall against the part read, for each review."""
    percents, curves = np.arange(0, 101, 2), []
    for run in screened.itertuples():
        found = np.append(0, np.cumsum(run.hits)) / run.hits.sum()
        recall = np.interp(percents, np.linspace(0, 100, len(found)), found)
        names = {"dataset": run.dataset, "method": run.method, "run": run.run}
        curves.append(pd.DataFrame(names | {"cycle": percents, "n_labels": percents, "recall": recall}))
    labels = {"cycle": "Records read (%)", "recall": "Recall"} | {name: f"{name} *" for name in SET_ASIDE}
    styles = {OURS: plots.style("auto"), ASREVIEW: {"color": plots.VERMILION, "linestyle": plots.DASHED}}
    figure, numbers = plots.learning_curves(
        pd.concat(curves), "recall", labels=labels, styles=styles, note="* set aside", test_ratio=0
    )
    for ax in figure.axes:
        ax.set_ylim(0, 1.02)
    return figure, numbers.drop(columns="n_labels").rename(columns={"cycle": "percent read"})


def summary(screened: pd.DataFrame) -> pd.DataFrame:
    """Each review's mean loss and part read, and our loss over ASReview's.

    For a group of reviews, the ratio is the geometric mean of theirs, with a 95% t interval over reviews.
    """
    means = screened.pivot_table(["loss", "read"], "dataset", "method", sort=False)
    table = means.set_axis([", ".join(pair) for pair in means.columns], axis=1)
    logs = np.log(means["loss", OURS] / means["loss", ASREVIEW])
    groups = {}
    for group, names in table.groupby(_group).groups.items():
        interval = dict(zip(["ratio", "low", "high"], np.exp(_mean_and_interval(logs[names])), strict=True))
        groups[group] = table.loc[names].mean().to_dict() | interval
    table = table.assign(ratio=np.exp(logs)).rename(index={name: f"{name} *" for name in SET_ASIDE})
    return pd.concat([table, pd.DataFrame.from_dict(groups, "index")]).rename_axis("review")


def table_summary(searched: pd.DataFrame) -> pd.DataFrame:
    """The mean part found by each method on each set, and our lead with its 95% t interval over sets."""
    table = searched.pivot_table("found", "dataset", "method", sort=False).rename_axis(columns=None)
    lead = table[OURS] - table.drop(columns=OURS).max(axis=1)
    table = table.assign(lead=lead)
    table.loc["all"] = table.mean()
    if len(lead) > 1:
        table.loc["all", ["low", "high"]] = _mean_and_interval(lead)[1:]
    return table


def estimates(screened: pd.DataFrame) -> pd.DataFrame:
    """How `likely_recall` fares, at each look from its first showing until the test says stop."""
    looks = []
    for run in screened[screened["method"] == OURS].itertuples():
        hits, end = run.hits.astype(bool), promise.stops(run.hits, given=1)["ours"]
        for n in range(0, end, max(len(hits) // LOOKS, 1)):
            if (likely := likely_recall(hits[:n], len(hits) - n, given=1)) is not None:
                (best, low, high), recall = likely, (hits[:n].sum() + 1) / (hits.sum() + 1)
                error = best - recall
                looks.append(
                    {
                        "review": run.dataset,
                        "5 points too high": error > TOLERANCE,
                        "the same, below 95%": error > TOLERANCE if recall < 1 - TOLERANCE else np.nan,
                        "5 points too low": error < -TOLERANCE,
                        "mean error": abs(error),
                        "in the range": low <= recall <= high,
                        "below the range": recall < low,
                    }
                )
    table = pd.DataFrame(looks).set_index("review").astype(float)
    return pd.concat([table.groupby("review").mean(), table.groupby(_group).mean()]).rename_axis("review")


def stopping(screened: pd.DataFrame) -> pd.DataFrame:
    """By review and rule, the mean part of our searches' reading that is saved, and the least recall."""
    rows = []
    for run in screened[screened["method"] == OURS].itertuples():
        for rule, n in promise.stops(run.hits, given=1).items():
            recall = (run.hits[:n].sum() + 1) / (run.hits.sum() + 1)
            rows += [(name, rule, 1 - n / len(run.hits), recall) for name in (run.dataset, "all")]
    table = pd.DataFrame(rows, columns=["review", "rule", "saved", "least recall"])
    table = table.groupby(["review", "rule"]).agg({"saved": "mean", "least recall": "min"}).unstack()
    return table.set_axis([", ".join(pair) for pair in table.columns], axis=1)


def stored(study: Study, name: str) -> pd.DataFrame | None:
    """The committed table of this name, unless this run has just shown its own."""
    table = None if study.full else Study().load_table(name)
    return None if table is None else table.set_index(table.columns[0])


def _group(review: str) -> str:
    return "set aside" if review in SET_ASIDE else "design"


def _mean_and_interval(values: pd.Series) -> list[float]:
    return [values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()]
