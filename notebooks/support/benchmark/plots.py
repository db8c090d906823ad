"""The benchmark's figures."""

import math
from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from caal_core.study import plots
from support.benchmark.results import MEASURES

STYLES = {
    name: {"color": colour}
    for name, colour in [
        ("auto", plots.BLACK),
        ("margin, logistic", plots.BLUE),
        ("margin, forest", plots.ORANGE),
        ("margin, extra trees", plots.VERMILION),
        ("margin, boosting", plots.OLIVE),
        ("UHerding, forest", plots.GREEN),
        ("BADGE, forest", plots.PINK),
        ("BADGE, logistic", plots.INDIGO),
        ("random, forest", plots.GREY),
        ("random, logistic", plots.GREY),
    ]
}
LARGEST_SHOWN = 12  # of a label ratio's interval


def draw_curves(
    groups: Mapping[str, pd.DataFrame], methods: Sequence[str], measures: Sequence[str] = tuple(MEASURES)
) -> tuple[Figure, pd.DataFrame]:
    """A panel for each measure and group of tasks, with the methods' mean curves. The first is ours."""
    means = []
    for group, curves in groups.items():
        n_tasks = curves["dataset"].nunique()
        for name in methods:
            its = curves[curves["method"] == name]
            if its["dataset"].nunique() == n_tasks:
                mean = its.groupby(["run", "n_labels"], as_index=False)[list(MEASURES)].mean()
                means.append(
                    mean.assign(method=name, dataset=f"{group} ({n_tasks})" if n_tasks > 1 else group)
                )
    return plots.learning_curves(
        pd.concat(means, ignore_index=True),
        list(measures),
        ours=methods[0],
        x="n_labels",
        log_x=True,
        columns=math.ceil(len(groups) / math.ceil(len(groups) / 3)) if len(groups) > 1 else len(measures),
        labels={measure: words[0].upper() + words[1:] for measure, words in MEASURES.items()},
        styles=STYLES,
        test_ratio=0,
    )


def draw_ratios(ratios: pd.DataFrame) -> Figure:
    """Tables of `results.ratios`, with a line for each group of pools and a panel for each measure."""
    pools, measures = (ratios.index.unique(level) for level in ("pools", "measure"))
    size = (2.2 + 1.9 * len(measures), 1.3 + 0.3 * len(pools))
    figure, axes = plt.subplots(
        1, len(measures), sharex=True, sharey=True, figsize=size, layout="constrained"
    )
    for ax, words in zip(axes, measures, strict=True):
        table = ratios.xs(words, level="measure")
        places = pools.get_indexer(table.index)
        ax.axvline(1, color=plots.GREY, linewidth=0.8)
        ax.hlines(places, table["low"], table["high"].clip(upper=LARGEST_SHOWN), color=plots.BLUE)
        ax.scatter(table["ratio"], places, color=plots.BLUE, s=16, zorder=3)
        for place, ratio in zip(places, table["ratio"], strict=True):
            ax.annotate(
                f"{ratio:.1f}", (ratio, place), (0, 4), textcoords="offset points", ha="center", size=7
            )
        ax.set(xscale="log", title=words[0].upper() + words[1:], ylim=(len(pools) - 0.5, -0.8))
        ax.set_xticks([0.5, 1, 2, 4, 8], ["0.5", "1", "2", "4", "8"])
        ax.set_yticks(range(len(pools)), pools)
        ax.minorticks_off()
    figure.supxlabel("The best peer's labels over auto's, with 95% intervals over tasks", fontsize=9)
    return figure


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
