"""The benchmark's figures."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from caal_core.study import plots
from support.benchmark.results import BALANCED, MEASURES

STYLES = {
    name: {"color": colour, "linestyle": line}
    for name, colour, line in [
        ("auto", "black", "-"),
        (BALANCED, "black", plots.DASHED),
        ("margin, logistic", plots.BLUE, plots.DASHED),
        ("margin, svm C=10", plots.GREEN, plots.DASHED),
        ("margin, forest", plots.ORANGE, plots.DASHED),
        ("margin, extra trees", plots.VERMILION, plots.DASHED),
        ("UHerding, logistic", plots.SKY, plots.DASH_DOT),
        ("BADGE, logistic", plots.INDIGO, plots.DASH_DOT),
        ("TypiClust, logistic", plots.PINK, plots.DASH_DOT),
        ("random, logistic", plots.GREY, plots.DOTTED),
    ]
}


def draw_curves(
    groups: Mapping[str, pd.DataFrame], methods: Sequence[str] = tuple(STYLES)
) -> tuple[Figure, pd.DataFrame]:
    """A panel for each measure and group of tasks, with the methods' curves averaged over the group."""
    means = []
    for group, curves in groups.items():
        n_tasks = curves["dataset"].nunique()
        for name in methods:
            its = curves[curves["method"] == name]
            if its["dataset"].nunique() == n_tasks:
                mean = its.groupby(["run", "n_labels"], as_index=False)[list(MEASURES)].mean()
                means.append(mean.assign(method=name, dataset=f"{group} ({n_tasks} tasks)"))
    return plots.learning_curves(
        pd.concat(means, ignore_index=True),
        list(MEASURES),
        x="n_labels",
        log_x=True,
        columns=len(groups) if len(groups) > 1 else len(MEASURES),
        labels={measure: words[0].upper() + words[1:] for measure, words in MEASURES.items()},
        styles={methods[0]: {"color": plots.WINE, "linestyle": "-"}} | STYLES,  # a newcomer stands out
        test_ratio=0,
    )


def draw_leads(leads: pd.DataFrame, runs: int) -> Figure:
    """`results.task_leads`, with a panel for each measure."""
    order = sorted(leads.index.unique("task"), key=lambda name: name.split()[::-1])
    figure, axes = plt.subplots(1, len(MEASURES), sharey=True, figsize=(10, 1.4 + 0.2 * len(order)))
    for ax, words in zip(axes, MEASURES.values(), strict=True):
        table = leads.loc[words].loc[order]
        colours = table["outcome"].map({"win": plots.BLUE, "tie": plots.GREY, "loss": plots.VERMILION})
        ax.axvline(0, color="black", linewidth=0.8)
        ax.hlines(order, table["low"], table["high"], colors=colours.tolist())
        ax.scatter(table["lead"], order, c=colours.tolist(), s=14, zorder=3)
        ax.set(xlabel=f"Lead in {words} (points)", ylim=(-0.7, len(order) - 0.3))
    figure.suptitle("auto against the best peer on each task")
    figure.supxlabel(
        f"Mean at 20 to 160 labels over {runs} runs, with 95% intervals. Grey ones span zero.", fontsize=8
    )
    return figure


def draw_places(tables: Mapping[str, pd.DataFrame], note: str) -> Figure:
    """Several tables of `results.places` side by side, with a panel for each measure."""
    joined = pd.concat(tables, axis=1)
    figure, axes = plt.subplots(1, len(MEASURES), sharey=True, figsize=(11.5, 1.6 + 0.3 * len(joined)))
    for ax, words in zip(axes, MEASURES.values(), strict=True):
        scores, ranks = (joined.xs((words, kind), axis=1, level=(1, 2)) for kind in ("score", "place"))
        cells = scores.map("{:.1f}".format) + ranks.map(" ({})".format)
        plots.heat_map(scores, ax=ax, annot=cells.to_numpy(), fmt="", cbar=False)
        ax.set(title=words[0].upper() + words[1:], xlabel="", ylabel="")
        ax.tick_params(axis="x", rotation=0)
    figure.supxlabel(note, fontsize=8)
    return figure
