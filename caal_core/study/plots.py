"""Learning curves fit for a paper, in which a method always looks the same."""

from __future__ import annotations

import io
import math
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator
from matplotlib.transforms import Bbox
from PIL import Image

from caal_core.study.statistics import mean_curves

# From Okabe and Ito's palette and Paul Tol's muted one, both safe for colour-blind readers.
VERMILION, BLUE, GREEN, ORANGE, PINK, SKY = "#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INDIGO, WINE, OLIVE, TEAL, PURPLE, GREY = "#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#777777"
DASHED, DOTTED, DASH_DOT = (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2))
METHOD_STYLES: dict[str, tuple[str, Any]] = {
    "caal": (VERMILION, "-"),
    "caal-no-spo": (PURPLE, DASH_DOT),
    "entropy": (BLUE, "-"),
    "entropy+spo": (SKY, DASHED),
    "random": (GREY, DOTTED),
    "random, fair SVM": (GREY, DOTTED),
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
AXIS_LABELS = {
    "gmean": "G-mean",
    "f_measure": "Average F-measure",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "cycle": "Cycle",
    "n_labels": "Labels",
}
PAPER_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": plt.cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, INDIGO, GREY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.figsize": (5.5, 3.6),
    "figure.titlesize": 11,
    "font.size": 9,
    "grid.color": "#EAEAEA",
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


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
    columns: int | None = None,
    title: str | None = None,
    note: str = "",
    labels: Mapping[str, str] | None = None,
    styles: Mapping[str, Mapping[str, Any]] | None = None,
    test_ratio: float | None = None,
) -> tuple[Figure, pd.DataFrame]:
    """Draw a sweep's results, a panel for each metric and data set. Return the figure and its numbers.

    metrics: any numeric columns. x: "cycle" or "n_labels".
    average: draw the mean over the sets in their place.
    note: follows the line that states the number of runs.
    labels: words for columns, data sets and methods. styles: `plot` arguments by method.
    """
    metrics = [metrics] if isinstance(metrics, str) else metrics
    words = AXIS_LABELS | dict(labels or {})
    tables = {metric: mean_curves(results, metric, test_ratio, average) for metric in metrics}
    numbers = pd.concat(tables, names=["metric"]).reset_index("metric").reset_index(drop=True)
    panels = numbers.groupby(["metric", "dataset"], sort=False)
    n_sets = numbers["dataset"].nunique()
    columns = columns or _columns(n_sets if n_sets > 1 else len(panels))
    looks = _looks(numbers["method"].unique().tolist(), styles or {})

    with plt.rc_context(PAPER_STYLE):
        figure, axes = grid(len(panels), columns)
        for place, (ax, ((metric, name), curves)) in enumerate(zip(axes, panels, strict=True)):
            draw_curves(ax, curves, x, looks)
            ax.set(title=words.get(name, _plain(name)), xlabel=words.get(x, x))
            if place % columns == 0 or place % n_sets == 0:
                ax.set_ylabel(words.get(metric, metric))
            if metric in AXIS_LABELS:  # a band can stray past what the score can be
                ax.set_ylim(max(ax.get_ylim()[0], -0.01), min(ax.get_ylim()[1], 1.005))
            if log_x:
                ax.set_xscale("log")
                ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                ax.xaxis.set_major_formatter("{x:g}")
                ax.xaxis.set_minor_formatter("")
        lines = {str(line.get_label()): line for ax in axes for line in ax.lines}
        runs = results.groupby(["dataset", "method"])["run"].nunique()
        count = str(runs.max()) if runs.nunique() == 1 else f"{runs.min()} to {runs.max()}"
        said = "One run" if runs.max() == 1 else f"Mean of {count} runs{' a set' * average}, with 95% bands"
        figure.legend(
            list(lines.values()),
            [words.get(name, _plain(name)) for name in lines],
            loc="outside lower center",
            ncols=min(len(lines), int(figure.get_figwidth() * 11 / (max(map(len, lines)) + 8))),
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
    ax: Axes, curves: pd.DataFrame, x: str = "cycle", styles: Mapping[str, Mapping[str, Any]] | None = None
) -> None:
    """Draw one set's `mean_curves` and their bands."""
    for method, curve in curves.groupby("method", sort=False):
        look = style(method) | dict((styles or {}).get(method, {}))
        look.setdefault("marker", "o" if len(curve) == 1 else "")
        ax.fill_between(curve[x], curve["low"], curve["high"], color=look["color"], alpha=0.14, linewidth=0)
        ax.plot(curve[x], curve["mean"], label=method, **look)
    ax.margins(x=0.01)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 2.5, 5, 10]))


def save_figure(figure: Figure, stem: Path) -> None:
    """Write a PNG and a PDF, whose bytes depend on the figure alone."""
    render(figure, SAVED_DPI).convert("RGB").save(f"{stem}.png")
    with plt.rc_context(PAPER_STYLE):
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None}, bbox_inches=_extent(figure))


def render(figure: Figure, dpi: float) -> Image.Image:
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


def _looks(methods: list[str], given: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each method's style. One without a fixed style gives way if another in the figure has its colour."""
    looks = {name: style(name) | dict(given.get(name, {})) for name in methods}
    taken = {looks[name]["color"] for name in methods if name in METHOD_STYLES or name in given}
    for name in methods:
        if name not in METHOD_STYLES and name not in given:
            free = [colour for colour in (looks[name]["color"], *_SPARE_COLOURS) if colour not in taken]
            looks[name]["color"] = free[0] if free else looks[name]["color"]
            taken.add(looks[name]["color"])
    return looks


def _extent(figure: Figure) -> Bbox:
    """The box around all that is drawn. Laying out is slow, so it is done once for all formats."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        with plt.rc_context({"figure.constrained_layout.use": False, "figure.autolayout": False}):
            figure.set_layout_engine(None)
    return figure.get_tightbbox().padded(0.08)


def _plain(text: str) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")
