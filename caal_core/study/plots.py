"""Figures fit for a paper, in which a method always looks the same."""

import io
import math
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox
from PIL import Image

from caal_core.study.metrics import UNIT_SCORES, WORDS
from caal_core.study.ranking import Friedman
from caal_core.study.statistics import SIGNIFICANT, mean_curves

# Seaborn's palette for colour-blind readers, and five more from Paul Tol's muted one.
BLUE, ORANGE, GREEN, VERMILION, PINK, BROWN, _, GREY, _, SKY = sns.color_palette("colorblind").as_hex()
INDIGO, WINE, OLIVE, TEAL, PURPLE = "#332288", "#882255", "#999933", "#44AA99", "#AA4499"
DASHED, DOTTED, DASH_DOT = (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2))
METHOD_STYLES: dict[str, tuple[str, Any]] = {
    "caal": (VERMILION, "-"),
    "caal-no-spo": (PURPLE, DASH_DOT),
    "paper-entropy": (BLUE, "-"),
    "entropy": (BROWN, DASH_DOT),
    "entropy+spo": (SKY, DASHED),
    "paper-random": (GREY, DOTTED),
    "random": ("#555555", DOTTED),
    "random+spo": (OLIVE, DASH_DOT),
    "margin": (GREEN, DASHED),
    "uncertainty": (BLUE, DASHED),
    "svm-al": (INDIGO, DASHED),
    "harmonic": (PINK, DASH_DOT),
    "tsvm": (TEAL, "-"),
    "qbm": (WINE, "-"),
    "qbm-cv": (ORANGE, DASH_DOT),
    "auto": ("#000000", "-"),
}
_SPARE_COLOURS = [PURPLE, TEAL, INDIGO, ORANGE, SKY, WINE, OLIVE, PINK, BLUE, GREEN, VERMILION, GREY]
_SPARE_LINES = [(0, (7, 2)), (0, (2, 1)), (0, (4, 1, 1, 1, 1, 1))]

SAVED_DPI = 160
AXIS_LABELS = WORDS | {"cycle": "Cycle", "n_labels": "Labels"}
PAPER_STYLE: Any = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper", font_scale=0.95),
    "axes.edgecolor": "0.4",
    "axes.prop_cycle": plt.cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, INDIGO, GREY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "figure.figsize": (5.5, 3.6),
    "figure.titlesize": 11,
    "font.sans-serif": ["DejaVu Sans"],  # Matplotlib's own, so that every machine draws the same figure
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
MOST_BANDS = 3  # more than this would hide the curves
BARS = 5  # error bars on each curve, in place of a band


def style(method: str) -> dict[str, Any]:
    """The method's colour and line, as arguments to `plot`. Other names get theirs from their spelling."""
    number = zlib.crc32(method.encode())
    line, colour = divmod(number, len(_SPARE_COLOURS))
    spare = _SPARE_COLOURS[colour], _SPARE_LINES[line % len(_SPARE_LINES)]
    return dict(zip(("color", "linestyle"), METHOD_STYLES.get(method, spare), strict=True))


def learning_curves(
    results: pd.DataFrame,
    metrics: str | Sequence[str] = "gmean",
    *,
    x: str = "cycle",
    average: bool = False,
    log_x: bool = False,
    bands: bool | None = None,
    columns: int | None = None,
    title: str | None = None,
    note: str = "",
    labels: Mapping[str, str] | None = None,
    styles: Mapping[str, Mapping[str, Any]] | None = None,
    test_ratio: float | None = None,
) -> tuple[Figure, pd.DataFrame]:
    """Draw a sweep's results, a panel for each metric and data set. Return the figure and its numbers.

    Parameters
    ----------
    results : a table from `sweep`.
    metrics : any numeric columns.
    x : "cycle" or "n_labels".
    average : draw the mean over the sets in their place.
    log_x : give the first cycles room, on a logarithmic axis that keeps cycle 0.
    bands : show 95% intervals as bands, or else as a few thin bars. By default, bands up to three methods.
    columns : panels in a row.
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
    metrics = [metrics] if isinstance(metrics, str) else metrics
    words = AXIS_LABELS | dict(labels or {})
    tables = {metric: mean_curves(results, metric, test_ratio, average) for metric in metrics}
    numbers = pd.concat(tables, names=["metric"]).reset_index("metric").reset_index(drop=True)
    panels = numbers.groupby(["metric", "dataset"], sort=False)
    n_sets = numbers["dataset"].nunique()
    columns = columns or _columns(n_sets if n_sets > 1 else len(panels))
    by_method = looks(numbers["method"].unique().tolist(), styles)
    bands = len(by_method) <= MOST_BANDS if bands is None else bands

    with plt.rc_context(PAPER_STYLE):
        figure, axes = grid(len(panels), columns)
        for place, (ax, ((metric, name), curves)) in enumerate(zip(axes, panels, strict=True)):
            draw_curves(ax, curves, x, by_method, bands, log_x)
            ax.set(title=words.get(name, plain(name)), xlabel=words.get(x, x))
            if place % columns == 0 or place % n_sets == 0:
                ax.set_ylabel(words.get(metric, plain(metric)))
            if metric in UNIT_SCORES:  # a band can stray past what the score can be
                ax.set_ylim(max(ax.get_ylim()[0], -0.01), min(ax.get_ylim()[1], 1.005))
        lines = {str(line.get_label()): line for ax in axes for line in ax.lines}
        runs = results.groupby(["dataset", "method"])["run"].nunique()
        count = str(runs.max()) if runs.nunique() == 1 else f"{runs.min()} to {runs.max()}"
        said = f"Mean of {count} runs{' a set' * average}, with 95% {'bands' if bands else 'bars'}"
        said = "One run" if runs.max() == 1 else said
        figure.legend(
            list(lines.values()),
            [words.get(name, plain(name)) for name in lines],
            loc="outside lower center",
            ncols=min(len(lines), int(figure.get_figwidth() * 11 / (max(map(len, lines)) + 8)) or 1),
            title=textwrap.fill(f"{said}. {note}", int(figure.get_figwidth() * 16)),
            title_fontsize=8,
        )
        if title:
            figure.suptitle(title)
    return figure, numbers


def grid(n_panels: int, columns: int) -> tuple[Figure, list[Axes]]:
    """A figure of that many panels, smaller the more there are."""
    rows = math.ceil(n_panels / columns)
    width, height = {1: (5.5, 3.3), 2: (4.0, 2.9), 3: (3.2, 2.5)}.get(columns, (2.4, 2.0))
    figure = plt.figure(figsize=(width * columns, height * rows + 0.6), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(n_panels)]


def draw_curves(
    ax: Axes,
    curves: pd.DataFrame,
    x: str = "cycle",
    styles: Mapping[str, Mapping[str, Any]] | None = None,
    bands: bool = True,
    log_x: bool = False,
) -> None:
    """Draw one set's `mean_curves` on the axes, with the arguments of `learning_curves`."""
    if log_x:
        _log_axis(ax, curves[x].min(), curves[x].max())
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 2.5, 5, 10]))
    by_method = curves.groupby("method", sort=False)
    for place, (method, curve) in enumerate(by_method):
        look = style(method) | dict((styles or {}).get(method, {}))
        look.setdefault("marker", "o" if len(curve) == 1 else "")
        behind = {"color": look["color"], "zorder": 1}
        if bands and len(curve) > 1:
            ax.fill_between(curve[x], curve["low"], curve["high"], alpha=0.14, linewidth=0, **behind)
        else:  # each method's bars stand a little to the right of the last one's
            along = ax.xaxis.get_transform().transform(curve[x].to_numpy(dtype=float))
            spots = along[0] + np.ptp(along) * (np.arange(BARS) + (place + 1) / (len(by_method) + 1)) / BARS
            at = curve.iloc[np.unique(abs(along - spots[:, None]).argmin(axis=1))]
            ax.vlines(at[x], at["low"], at["high"], linewidth=0.7, alpha=0.7, **behind)
        ax.plot(curve[x], curve["mean"], label=method, **look)
    ax.margins(x=0.01)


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
    test: Friedman, title: str = "", styles: Mapping[str, Mapping[str, Any]] | None = None
) -> Figure:
    """Draw the mean ranks, with a bar that joins the methods that the tests cannot tell apart.

    Parameters
    ----------
    test : from `caal_core.study.ranking.friedman`.
    title : what was ranked.
    styles : as for `learning_curves`, of which only the colours are used.

    Examples
    --------
    >>> from caal_core.study.ranking import friedman
    >>> figure = critical_difference(friedman(pd.DataFrame({"a": [3, 3], "b": [2, 1], "c": [1, 2]})))
    >>> figure.axes[0].texts[0].get_text()
    'a (1.00) '
    """
    from scikit_posthocs import critical_difference_diagram

    pairs = test.pairs.clip(
        lower=0 if test.p < SIGNIFICANT else 1
    )  # pairs count only if Friedman's test does
    colours = {plain(name): look["color"] for name, look in looks(list(test.ranks.index), styles).items()}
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


def save_figure(figure: Figure, stem: Path) -> None:
    """Write a PNG and a PDF, whose bytes depend on the figure alone."""
    render(figure, SAVED_DPI).convert("RGB").save(f"{stem}.png")
    with plt.rc_context(PAPER_STYLE):
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None}, bbox_inches=_extent(figure))


def render(figure: Figure, dpi: float) -> Image.Image:
    """The figure as an image, cut to what is drawn."""
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format="png", dpi=dpi, bbox_inches=_extent(figure), pil_kwargs={"compress_level": 0}
    )
    return Image.open(buffer)


def compact_png(image: Image.Image) -> bytes:
    """The image in 256 colours, a third of the size, for storing in a notebook."""
    buffer = io.BytesIO()
    image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(
        buffer, "png"
    )
    return buffer.getvalue()


def _columns(n_panels: int) -> int:
    """Five at most, in rows as even as can be."""
    return math.ceil(n_panels / math.ceil(n_panels / 5))


def looks(
    methods: list[str], given: Mapping[str, Mapping[str, Any]] | None = None
) -> dict[str, dict[str, Any]]:
    """Each method's style. One without a fixed style gives way if another in the figure has its colour."""
    given = given or {}
    chosen = {name: style(name) | dict(given.get(name, {})) for name in methods}
    taken = {chosen[name]["color"] for name in methods if name in METHOD_STYLES or name in given}
    for name in methods:
        if name not in METHOD_STYLES and name not in given:
            free = [colour for colour in (chosen[name]["color"], *_SPARE_COLOURS) if colour not in taken]
            chosen[name]["color"] = free[0] if free else chosen[name]["color"]
            taken.add(chosen[name]["color"])
    return chosen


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


def _extent(figure: Figure) -> Bbox:
    """The box around all that is drawn. Laying out is slow, so it is done once for all formats."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        with plt.rc_context({"figure.constrained_layout.use": False, "figure.autolayout": False}):
            figure.set_layout_engine(None)
    return figure.get_tightbbox().padded(0.08)


def plain(text: object) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")
