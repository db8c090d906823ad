"""Figures and tables for the QBM paper."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from caal_core.study import plots
from caal_core.study.statistics import estimate, leads
from support.qbm.protocol import FIGURES, file_of

WORDS = {
    "qbm": "QBM",
    "qbm-cv": "QBM-CV (ours)",
    "uncertainty": "Uncertainty",
    "random": "Random",
    "lead": "Lead over Random\n(points)",
    "fallback": "Share drawn\nat random",
    "k": "Neighbours, k",
}


def with_lead(runs: pd.DataFrame, rival: str = "random", by: Sequence[str] = ()) -> pd.DataFrame:
    """Add `lead`: points of accuracy over the rival in the same run and round, and with the same `by`."""
    tables = []
    for _, own in runs.groupby(["dataset", *by], sort=False):
        ahead = (-100 * leads(own, rival, "accuracy")).assign(**{rival: 0.0}).stack(future_stack=True)
        tables.append(own.join(ahead.rename("lead"), on=["dataset", "run", "n_labels", "method"]))
    return pd.concat(tables)


def summarise(runs: pd.DataFrame, column: str, by: Sequence[str]) -> pd.DataFrame:
    """For each group, a column's mean over the table's rounds, with its 95% interval over runs."""
    groups = runs.dropna(subset=column).groupby(list(by), sort=False)
    rows = [
        (*key, *estimate(group.groupby("run")[column].mean(), group["test_ratio"].iloc[0])[:3])
        for key, group in groups
    ]
    return pd.DataFrame(rows, columns=[*by, "mean", "low", "high"])


def paper_figure(runs: pd.DataFrame) -> tuple[Figure, str, pd.DataFrame]:
    """One of Figures 3 to 8, with the paired lead and the fallback share beside it; its name; its numbers."""
    dataset, classifier, variant = runs[["dataset", "classifier", "variant"]].iloc[0]
    number = FIGURES.get((dataset, classifier))
    title = f"Figure {number}: " * bool(number) + ", ".join(filter(None, [dataset, classifier, variant]))
    idle = (runs.loc[runs["method"] == "qbm", "fallback"].dropna() == 1).all()
    note = "With no training errors, QBM asks for the same rows as Random." if idle else ""
    look: dict[str, Any] = {
        "x": "n_labels",
        "ours": "qbm",
        "labels": WORDS,
        "columns": 1,
        "panel": (4.4, 1.6),
    }
    figure, numbers = plots.learning_curves(
        with_lead(runs), ["accuracy", "lead", "fallback"], title=title, note=note, **look
    )
    for ax in figure.axes:
        ax.set(title="", xlim=figure.axes[0].get_xlim(), xlabel="Labels" * (ax is figure.axes[-1]))
        ax.locator_params("x", nbins=5)
        ax.xaxis.set_major_formatter("{x:,.0f}")
    figure.axes[-1].set_ylim(-0.03, 1.03)
    name = file_of(number, variant) if number else f"qbm_{dataset}_{classifier.lower()}"
    return figure, name, numbers.dropna(subset="mean")


def k_figure(runs: pd.DataFrame, note: str) -> tuple[Figure, pd.DataFrame]:
    """The lead over random sampling (above) and the fallback share (below) against k."""
    runs, panel = with_lead(runs, by=["classifier", "k"]), ["dataset", "classifier"]
    tables = {metric: summarise(runs, metric, [*panel, "method", "k"]) for metric in ("lead", "fallback")}
    numbers = pd.concat(tables, names=["metric"]).reset_index("metric").reset_index(drop=True)
    panels = numbers.groupby(["metric", *panel], sort=False)
    columns = len(panels) // 2
    figure, axes = plots.grid(len(panels), columns)
    for place, (ax, ((metric, dataset, classifier), curves)) in enumerate(zip(axes, panels, strict=True)):
        plots.draw_curves(ax, curves, "k", {name: {"marker": "."} for name in ("qbm", "qbm-cv")})
        ax.set(xscale="log", ylabel=WORDS[metric] * (place % columns == 0))
        ax.set_xticks(ks := curves["k"].unique(), [f"{k:g}" for k in ks])
        ax.minorticks_off()
        ax.margins(x=0.04)
        if metric == "lead":
            ax.set_title(f"{dataset}, {classifier}")
        else:
            ax.set(xlabel=WORDS["k"], ylim=(-0.03, 1.03))
    lines = {str(line.get_label()): line for ax in axes for line in ax.lines}
    said = f"Mean of {runs['run'].nunique()} runs, with 95% bands. {note}"
    figure.legend(list(lines.values()), list(lines), loc="outside lower center", ncols=len(lines), title=said)
    return figure, numbers


def lead_table(runs: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """For each group, QBM's accuracy and share of random rows in percent, and its lead over each baseline."""
    keys, runs = ["dataset", *by], runs[runs["cycle"] > 0]
    table = 100 * runs[runs["method"] == "qbm"].groupby(keys, sort=False)[["accuracy", "fallback"]].mean()
    for rival in ("uncertainty", "random"):
        ahead = summarise(with_lead(runs, rival, by).query("method == 'qbm'"), "lead", keys)
        table[[f"over_{rival}", f"{rival}_low", f"{rival}_high"]] = ahead.set_index(keys)
    return table
