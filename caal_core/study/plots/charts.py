"""Figures other than curves: heat maps, distributions and mean ranks."""

from typing import Any, cast

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from caal_core.study.plots.styles import AXIS_LABELS, BLUE, PAPER_STYLE, Styles, grid, looks, plain
from caal_core.study.ranking import Friedman
from caal_core.study.statistics import SIGNIFICANT


def heat_map(
    values: pd.DataFrame,
    label: str = "",
    *,
    ax: Axes | None = None,
    least_span: float = 0.05,
    **options: Any,
) -> Figure:
    """Draw a table as coloured cells with their numbers.

    Parameters
    ----------
    values : the table. The names of its index and columns label the axes.
    label : what the numbers are, beside the colour bar.
    ax : where to draw; by default, on a new figure.
    least_span : the colours cover at least this range, so that trifles do not look like differences.
    **options : for `seaborn.heatmap`, such as `fmt`, `cbar`, `vmin` and `vmax`.

    Examples
    --------
    >>> figure = heat_map(pd.DataFrame([[0.71, 0.74], [0.69, 0.8]]), "G-mean")
    >>> [text.get_text() for text in figure.axes[0].texts]
    ['0.710', '0.740', '0.690', '0.800']
    """
    low, high = values.min(axis=None), values.max(axis=None)
    spare = max(least_span - (high - low), 0) / 2
    usual = {"vmin": low - spare, "vmax": high + spare, "cmap": "crest", "annot": True, "fmt": ".3f"}
    with plt.rc_context(PAPER_STYLE):
        ax = ax or grid(1, 1)[1][0]
        named = values.rename(index=plain, columns=plain)
        sns.heatmap(named, ax=ax, linewidths=0.5, **usual | {"cbar_kws": {"label": label}} | options)
        ax.tick_params(axis="y", rotation=0)
        ax.grid(False)
    return cast(Figure, ax.figure)


def distribution(
    table: pd.DataFrame, value: str, by: str | None = None, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """Draw how a column's values are spread: as a histogram, or as a violin and points for each group.

    Parameters
    ----------
    table : a row for each value, such as one for each run.
    value : a numeric column.
    by : the column of groups, such as "method", whose colours are the methods' own.
    ax : where to draw; by default, on a new figure.
    **options : for `seaborn.histplot`, or with groups `seaborn.violinplot`.

    Examples
    --------
    >>> runs = pd.DataFrame({"method": ["auto", "margin"] * 3, "gmean": [0.8, 0.7, 0.9, 0.6, 0.8, 0.8]})
    >>> distribution(runs, "gmean", by="method").axes[0].get_xlabel()
    'G-mean'
    """
    with plt.rc_context(PAPER_STYLE):
        ax = ax or grid(1, 1)[1][0]
        if by is None:
            sns.histplot(table, x=value, ax=ax, **{"color": BLUE} | options)
        else:
            table = table.assign(**{by: table[by].map(plain)})
            colours = {name: look["color"] for name, look in looks(table[by].unique().tolist()).items()}
            shared = {"x": value, "y": by, "hue": by, "palette": colours, "ax": ax}
            sns.violinplot(table, **shared, **{"fill": False, "inner": "quart", "cut": 0} | options)
            sns.stripplot(table, **shared, jitter=False, size=3, alpha=0.5)  # jitter would not repeat
            ax.set_ylabel("")
        ax.set_xlabel(AXIS_LABELS.get(value, plain(value)))
    return cast(Figure, ax.figure)


def critical_difference(
    test: Friedman, title: str = "", styles: Styles | None = None, ours: str | None = None
) -> Figure:
    """Draw the mean ranks, with a bar that joins the methods that the tests cannot tell apart.

    Parameters
    ----------
    test : from `caal_core.study.ranking.friedman`.
    title : what was ranked.
    styles, ours : as for `learning_curves`, for the colours.

    Examples
    --------
    >>> from caal_core.study.ranking import friedman
    >>> figure = critical_difference(friedman(pd.DataFrame({"a": [3, 3], "b": [2, 1], "c": [1, 2]})))
    >>> figure.axes[0].texts[0].get_text()
    'a (1.00) '
    """
    from scikit_posthocs import critical_difference_diagram

    # Pairs count only if Friedman's test does.
    pairs = test.pairs.clip(lower=0 if test.p < SIGNIFICANT else 1)
    colours = {
        plain(name): look["color"] for name, look in looks(list(test.ranks.index), styles, ours).items()
    }
    with plt.rc_context(PAPER_STYLE | {"axes.grid": False, "axes.spines.top": True, "xtick.top": True}):
        figure, ax = plt.subplots(figsize=(7, 1.4 + 0.17 * len(colours)))
        drawn = critical_difference_diagram(
            test.ranks.rename(plain),
            pairs.rename(index=plain, columns=plain),
            alpha=SIGNIFICANT,
            ax=ax,
            label_fmt_left="{label} ({rank:.2f}) ",
            label_fmt_right=" {label} ({rank:.2f})",
            color_palette=colours,
            text_h_margin=0.05 * len(colours),
        )
        plt.setp(drawn["labels"], color="black")
        ax.set_xticks(range(1, len(colours) + 1))
        ax.set_ylim(top=0.3)
        ax.set_title(plain(title), pad=8)
        figure.supxlabel(
            f"Mean rank on {test.sets} data sets; Friedman's p = {test.p:.2g}.\n"
            f"A bar joins methods that do not differ at {SIGNIFICANT:.0%} "
            f"(Nemenyi's critical difference is {test.critical_difference:.2f}).",
            fontsize=8,
        )
    return figure
