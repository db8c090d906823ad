"""How a figure looks, and how a method looks in any figure."""

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from caal_core.study.metrics import WORDS

type Look = dict[str, Any]  # arguments to Matplotlib's `plot`
type Styles = Mapping[str, Mapping[str, Any]]  # such arguments, by method

# Seaborn's palette for colour-blind readers, and five more from Paul Tol's muted one.
BLUE, ORANGE, GREEN, VERMILION, PINK, BROWN, _, GREY, _, SKY = sns.color_palette("colorblind").as_hex()
INDIGO, WINE, OLIVE, TEAL, PURPLE = "#332288", "#882255", "#999933", "#44AA99", "#AA4499"
BLACK = "#000000"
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
    "maxmin": (ORANGE, DOTTED),
    "auto": (BLACK, "-"),
    "badge": ("#1F4E9E", DASHED),
    "coreset": ("#B8860B", DOTTED),
    "typiclust": ("#EE6699", DASH_DOT),
    "probcover": ("#33BBEE", DASH_DOT),
    "maxherding": ("#7744BB", DOTTED),
    "uherding": ("#EE7733", DASHED),
    "qbc": ("#667711", DASH_DOT),
    "bald": ("#994455", DASHED),
}
_SPARE_COLOURS = [PURPLE, TEAL, INDIGO, ORANGE, SKY, WINE, OLIVE, PINK, BLUE, GREEN, VERMILION, GREY]
_SPARE_LINES = [(0, (7, 2)), (0, (2, 1)), (0, (4, 1, 1, 1, 1, 1))]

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
SUBJECT = {"linestyle": "-", "linewidth": 2.1, "zorder": 3}
RIVAL = {"linewidth": 1.1}


def style(method: str) -> Look:
    """The method's colour and line, as arguments to `plot`. Other names get theirs from their spelling."""
    number = zlib.crc32(method.encode())
    line, colour = divmod(number, len(_SPARE_COLOURS))
    spare = _SPARE_COLOURS[colour], _SPARE_LINES[line % len(_SPARE_LINES)]
    return dict(zip(("color", "linestyle"), METHOD_STYLES.get(method, spare), strict=True))


def looks(methods: Sequence[str], given: Styles | None = None, ours: str | None = None) -> dict[str, Look]:
    """Each method's style. One without a fixed style gives way if another in the figure has its colour.

    The subject, `ours`, is solid and on top, and the rest are then thin and broken. What is given prevails.
    """
    given = given or {}
    chosen = {name: style(name) for name in methods}
    coloured = {name: chosen[name] | dict(given.get(name, {})) for name in methods}
    fixed = [name for name in methods if name in METHOD_STYLES or "color" in given.get(name, {})]
    taken = [to_hex(coloured[name]["color"]) for name in fixed]
    for name in sorted(methods, key=lambda name: name != ours):
        if name not in fixed:
            wanted = [BLACK, VERMILION] if name == ours else [chosen[name]["color"]]
            free = [colour for colour in (*wanted, *_SPARE_COLOURS) if to_hex(colour) not in taken]
            chosen[name]["color"] = (free or wanted)[0]
            taken.append(to_hex(chosen[name]["color"]))
        if name == ours:
            chosen[name] |= SUBJECT
        elif ours is not None:
            chosen[name] |= RIVAL | ({"linestyle": DASHED} if chosen[name]["linestyle"] == "-" else {})
    return {name: look | dict(given.get(name, {})) for name, look in chosen.items()}


def grid(n_panels: int, columns: int, panel: tuple[float, float] | None = None) -> tuple[Figure, list[Axes]]:
    """A figure of panels, each of this width and height in inches, or smaller the more there are."""
    rows = math.ceil(n_panels / columns)
    width, height = panel or {1: (5.5, 3.3), 2: (4.0, 2.9), 3: (3.2, 2.5)}.get(columns, (2.4, 2.0))
    figure = plt.figure(figsize=(width * columns, height * rows + 0.6), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(n_panels)]


def plain(text: object) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")
