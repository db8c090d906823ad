"""Learning curves, with their intervals."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

from caal_core.study.factors import by_level, factors_in, in_words
from caal_core.study.metrics import UNIT_SCORES
from caal_core.study.plots.styles import AXIS_LABELS, PAPER_STYLE, Look, Styles, grid, looks, plain
from caal_core.study.statistics import check_method, mean_curves

MOST_CURVES = 5  # in a panel that has a subject
MOST_BANDS = 3  # more than this would hide the curves, unless all but the subject's are faint
BAND, FAINT_BAND = 0.14, 0.08  # their opacity
BARS = 5  # error bars on each curve, in place of a band
MOST_COLUMNS = 5


class _Panel(NamedTuple):
    metric: str
    dataset: str
    level: str  # of the factors, in words
    curves: pd.DataFrame


def learning_curves(
    results: pd.DataFrame,
    metrics: str | Sequence[str] = "gmean",
    *,
    x: str = "cycle",
    ours: str | None = None,
    factors: str | Sequence[str] = (),
    average: bool = False,
    log_x: bool = False,
    bands: bool | None = None,
    columns: int | None = None,
    panel: tuple[float, float] | None = None,
    title: str | None = None,
    note: str = "",
    labels: Mapping[str, str] | None = None,
    styles: Styles | None = None,
    test_ratio: float | None = None,
) -> tuple[Figure, pd.DataFrame]:
    """Draw a sweep's results, a panel for each metric and data set. Return the figure and its numbers.

    Parameters
    ----------
    results : a table from `sweep`, or several joined.
    metrics : any numeric columns.
    x : "cycle" or "n_labels".
    ours : the method to draw solid and on top, with the rest thin. More than four rivals are shared out
        over several panels, each with this method in it.
    factors : your own columns whose values get panels of their own, as `sweep`'s settings do unasked.
    average : draw the mean over the sets in their place.
    log_x : give the first cycles room, on a logarithmic axis that keeps cycle 0.
    bands : show 95% intervals as bands, or else as a few thin bars. By default, bands with `ours` or up
        to three methods.
    columns : panels in a row.
    panel : the width and height of each, in inches.
    title, note : text above the figure, and after the line that states the number of runs.
    labels : words for columns, data sets and methods.
    styles : arguments to `plot`, by method.
    test_ratio : in place of the table's.

    Examples
    --------
    >>> from caal_core import sweep
    >>> results = sweep("pima", ["margin", "random"], cycles=5, runs=3, n_jobs=1, cache=False)
    >>> figure, numbers = learning_curves(results, "gmean", log_x=True)
    >>> len(figure.axes), len(numbers)
    (1, 12)
    """
    metrics, factors = [metrics] if isinstance(metrics, str) else metrics, factors_in(results, factors)
    if ours is not None:
        check_method(results, ours)
    words = AXIS_LABELS | dict(labels or {})
    levels = list(by_level(results, factors))
    means = [
        (metric, level, mean_curves(rows, metric, test_ratio, average))
        for metric in metrics
        for level, rows in levels
    ]
    numbers = pd.concat([table.assign(metric=metric, **level) for metric, level, table in means])
    numbers = numbers[["metric", *factors, *means[0][2]]].reset_index(drop=True)
    by_method = looks(numbers["method"].unique().tolist(), styles, ours)
    bands = (ours is not None or len(by_method) <= MOST_BANDS) if bands is None else bands
    panels = [
        _Panel(metric, name, in_words(level), curves)
        for metric, level, table in means
        for group in _groups(list(by_method), ours)
        for name, curves in table[table["method"].isin(group)].groupby("dataset", sort=False)
    ]
    n_sets = numbers["dataset"].nunique()
    columns = columns or _even(n_sets if n_sets > 1 else len(panels), MOST_COLUMNS)

    with plt.rc_context(PAPER_STYLE):
        figure, axes = grid(len(panels), columns, panel)
        first: dict[tuple[str, ...], Axes] = {}
        for place, (ax, each) in enumerate(zip(axes, panels, strict=True)):
            if (twin := first.setdefault(each[:3], ax)) is not ax:
                ax.sharey(twin)
            draw_curves(ax, each.curves, x, by_method, bands, log_x, ours)
            name = words.get(each.dataset, plain(each.dataset))
            ax.set(title=f"{name}\n{plain(each.level)}".strip(), xlabel=words.get(x, x))
            if place % columns == 0 or place % n_sets == 0:
                ax.set_ylabel(words.get(each.metric, plain(each.metric)))
        for (metric, *_), ax in first.items():
            if metric in UNIT_SCORES:  # a band can stray past what the score can be
                ax.set_ylim(max(ax.get_ylim()[0], -0.01), min(ax.get_ylim()[1], 1.005))
        runs = pd.concat(rows.groupby(["dataset", "method"])["run"].nunique() for _, rows in levels)
        _legend(figure, by_method, words, f"{_runs_in_words(runs, average, bands)}. {note}")
        if title:
            figure.suptitle(title)
    return figure, numbers


def draw_curves(
    ax: Axes,
    curves: pd.DataFrame,
    x: str = "cycle",
    styles: Styles | None = None,
    bands: bool = True,
    log_x: bool = False,
    ours: str | None = None,
) -> None:
    """Draw one set's `mean_curves` on the axes, with the arguments of `learning_curves`."""
    if log_x:
        _log_axis(ax, curves[x].min(), curves[x].max())
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 2.5, 5, 10]))
    by_method = curves.groupby("method", sort=False)
    chosen = looks(curves["method"].unique().tolist(), styles, ours)
    for place, (method, curve) in enumerate(by_method):
        look = chosen[method]
        look.setdefault("marker", "o" if len(curve) == 1 else "")
        behind = {"color": look["color"], "zorder": 1}
        if bands and len(curve) > 1:
            alpha = BAND if ours in (None, method) else FAINT_BAND
            ax.fill_between(curve[x], curve["low"], curve["high"], alpha=alpha, linewidth=0, **behind)
        else:  # each method's bars stand a little to the right of the last one's
            along = ax.xaxis.get_transform().transform(curve[x].to_numpy(dtype=float))
            spots = along[0] + np.ptp(along) * (np.arange(BARS) + (place + 1) / (len(by_method) + 1)) / BARS
            at = curve.iloc[np.unique(abs(along - spots[:, None]).argmin(axis=1))]
            ax.vlines(at[x], at["low"], at["high"], linewidth=0.7, alpha=0.7, **behind)
        ax.plot(curve[x], curve["mean"], label=method, **look)
    ax.margins(x=0.01)


def _groups(methods: list[str], ours: str | None) -> Iterator[Sequence[str]]:
    """The methods that share a panel: all, or the subject with each of a few even groups of rivals."""
    rivals = [name for name in methods if name != ours]
    if ours is None or not rivals:
        yield methods
        return
    for group in batched(rivals, _even(len(rivals), MOST_CURVES - 1), strict=False):
        yield ours, *group


def _even(n: int, most: int) -> int:
    """The size of the fewest groups, as even as can be, that hold n things and at most so many each."""
    return math.ceil(n / math.ceil(n / most))


def _runs_in_words(runs: pd.Series, average: bool, bands: bool) -> str:
    if runs.max() == 1:
        return "One run"
    count = str(runs.max()) if runs.nunique() == 1 else f"{runs.min()} to {runs.max()}"
    return f"Mean of {count} runs{' a set' * average}, with 95% {'bands' if bands else 'bars'}"


def _legend(figure: Figure, by_method: Mapping[str, Look], words: Mapping[str, str], note: str) -> None:
    drawn: dict[str, Line2D] = {str(line.get_label()): line for ax in figure.axes for line in ax.lines}
    names = [words.get(name, plain(name)) for name in by_method]
    fitting = int(figure.get_figwidth() * 16 / (max(map(len, names)) + 11)) or 1
    figure.legend(
        [drawn[name] for name in by_method],
        names,
        loc="outside lower center",
        ncols=_even(len(names), fitting),
        title=textwrap.fill(note, int(figure.get_figwidth() * 16)),
        title_fontsize=8,
    )


def _log_axis(ax: Axes, first: float, last: float) -> None:
    """A logarithmic x axis with plain numbers. Zero stands as far from 1 as 1 does from 2."""
    if first > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=1, linscale=0.27)
    steps = (1, 2, 5) if last <= 50 * max(first, 1) else (1, 3)
    ax.xaxis.set_major_locator(
        FixedLocator([0, *(step * 10**power for power in range(8) for step in steps)][bool(first) :])
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())
