"""The tables and the figure of the searches in `screening`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from caal_core.study import plots
from support.notebook import Study
from support.text import promise
from support.text.screening import ASREVIEW, OURS
from support.text.sets import SET_ASIDE

RESAMPLES = 2_000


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
    """Each review's mean loss and part read, and our loss over ASReview's with its 95% interval."""
    groups = dict(list(screened.groupby("dataset", sort=False)))
    groups |= {"all": screened, "those set aside": screened[screened["dataset"].isin(SET_ASIDE)]}
    rows = {}
    for name, runs in groups.items():
        means = runs.groupby("method")[["loss", "read"]].mean()
        ours, theirs = _resampled(runs, "loss")[[OURS, ASREVIEW]].to_numpy().T
        low, high = np.quantile(ours / theirs, [0.025, 0.975])
        rows[name] = {f"{what}, {who}": means.loc[who, what] for what in means for who in (OURS, ASREVIEW)}
        rows[name] |= {"ratio": means.loss[OURS] / means.loss[ASREVIEW], "low": low, "high": high}
    return pd.DataFrame.from_dict(rows, "index").rename_axis("review")


def table_summary(searched: pd.DataFrame) -> pd.DataFrame:
    """The mean part found by each method on each set, and the 95% interval of our overall lead."""
    table = searched.pivot_table("found", "dataset", "method", sort=False)
    table.loc["all"] = table.mean()
    drawn = _resampled(searched, "found")
    for name, quantile in {"our lead, at least": 0.025, "our lead, at most": 0.975}.items():
        table.loc[name] = drawn.rsub(drawn[OURS], axis=0).quantile(quantile)
    return table.rename_axis(columns=None)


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


def _resampled(runs: pd.DataFrame, value: str) -> pd.DataFrame:
    """Each method's mean over the sets, in a row for each resampling of every set's runs."""
    table = runs.pivot(index=["dataset", "run"], columns="method", values=value)
    paired = table.to_numpy().reshape(1, runs["dataset"].nunique(), -1, table.shape[1])
    draws = np.random.default_rng(0).integers(paired.shape[2], size=(RESAMPLES, *paired.shape[1:3], 1))
    return pd.DataFrame(np.take_along_axis(paired, draws, axis=2).mean(axis=(1, 2)), columns=table.columns)
