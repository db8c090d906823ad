"""Two-dimensional problems, and ways to draw them."""

from collections.abc import Callable, Container, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from caal_core.learner.active_learner import ActiveLearner
from caal_core.methods import Method
from caal_core.parts import Array, State, TrainingSet
from caal_core.study.plots import BLUE, GREEN, ORANGE, PINK, VERMILION

CLASS_COLOURS = np.array([BLUE, VERMILION, GREEN, PINK, ORANGE])
CLASS_NAMES = ("negative", "positive")


def rings(n: int, n_classes: int, seed: int, noise: float = 0.15) -> tuple[Array, Array]:
    """Class k lies on the circle of radius k + 1."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    radius, angle = y + 1 + rng.normal(0, noise, n), rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), y


def draw_rows(ax: Axes, X: Array, y: Array | None = None, title: str = "", **look: Any) -> None:
    """Scatter rows in their classes' colours, or in grey without classes."""
    colours = "#CCCCCC" if y is None else CLASS_COLOURS[y]
    look = {"c": colours, "s": 9, "linewidths": 0} | look
    ax.scatter(X[:, 0], X[:, 1], **look)
    ax.set(aspect="equal", xlabel="Feature 1", ylabel="Feature 2", xticks=[], yticks=[])
    ax.set_title(title or ax.get_title())


def draw_labels(ax: Axes, X: Array, y: Array | None, title: str = "", **look: Any) -> None:
    """Scatter labelled rows, larger and outlined."""
    look = {"s": 34, "edgecolors": "black", "linewidths": 0.8, "zorder": 3} | look
    draw_rows(ax, X, y, title, **look)


def draw_regions(ax: Axes, predict: Callable[[Array], Array], X: Array) -> None:
    """Shade the plane around X by the predicted class."""
    pad = np.ptp(X, axis=0) / 20
    across, up = np.linspace(X.min(axis=0) - pad, X.max(axis=0) + pad, 140).T
    regions = predict(np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)).reshape(len(up), -1)
    colours, extent = ListedColormap(list(CLASS_COLOURS)), (across[0], across[-1], up[0], up[-1])
    ax.imshow(regions, colours, vmin=0, vmax=len(CLASS_COLOURS), alpha=0.2, origin="lower", extent=extent)


def draw_boundary(ax: Axes, decide: Callable[[Array], Array], colors: str = "black", **look: Any) -> None:
    """Draw the curve on which `decide` is zero, across the axes as they stand."""
    grid = np.meshgrid(np.linspace(*ax.get_xlim(), 60), np.linspace(*ax.get_ylim(), 60))
    values = decide(np.stack(grid, axis=-1).reshape(-1, 2)).reshape(60, 60)
    ax.contour(*grid, values, [0], linewidths=1.2, colors=colors, **look)


def draw_augmented(ax: Axes, X: Array, train: TrainingSet, n_labels: int, title: str) -> None:
    """Draw a pool, the labels that begin a training set, and the rows added to them."""
    draw_rows(ax, X, title=title, s=5, label="unlabelled")
    for code, name in enumerate(CLASS_NAMES):
        rows = np.flatnonzero(train.y[: train.n_real] == code)
        added, known = train.positions[rows[rows >= n_labels]], train.positions[rows[rows < n_labels]]
        draw_rows(ax, X[added], c=CLASS_COLOURS[code], s=6, label=f"added as {name}")
        draw_labels(ax, X[known], None, c=CLASS_COLOURS[code], s=18, linewidths=0.6, label=f"labelled {name}")


def add_legend(figure: Figure, *extra: Artist, title: str | None = None, ncols: int = 5) -> None:
    """One legend below the panels, for all that they label."""
    handles = [handle for ax in figure.axes for handle in ax.get_legend_handles_labels()[0]]
    named = {str(handle.get_label()): handle for handle in (*handles, *extra)}
    figure.legend(list(named.values()), list(named), loc="outside lower center", ncols=ncols, title=title)


def flow_diagram(steps: Mapping[str, str], new: Container[str], note: str) -> tuple[Figure, pd.DataFrame]:
    """Six steps and what each does, clockwise in a loop, with the `new` ones shaded. Also as a table."""
    figure = plt.figure(figsize=(8, 2.9), layout="constrained")
    ax = figure.add_subplot(xlim=(-0.45, 2.45), ylim=(-0.42, 1.42))
    ax.set_axis_off()
    places = np.array([(0, 1), (1, 1), (2, 1), (2, 0), (1, 0), (0, 0)])
    half = np.array([0.41, 0.34])  # of a box's width and height
    for (name, detail), at, to in zip(steps.items(), places, np.roll(places, -1, axis=0), strict=True):
        shade = to_rgba(ORANGE, 0.3) if name in new else "white"
        ax.add_patch(Rectangle(at - half, *(2 * half), facecolor=shade, edgecolor="black", linewidth=0.8))
        ax.text(at[0], at[1] + 0.17, name, ha="center", va="center", weight="bold")
        ax.text(at[0], at[1] - 0.1, detail, ha="center", va="center", size="small")
        edge = (to - at) * half
        ax.annotate("", to - edge, at + edge, arrowprops={"arrowstyle": "-|>", "color": "black"})
    figure.supxlabel(note, size="small")
    return figure, pd.DataFrame(
        {"step": list(steps), "detail": [" ".join(d.split()) for d in steps.values()]}
    )


def state_of(X: Array, method: Method, rows: Array, labels: Array) -> State:
    """What a method's query is shown once these labels are taught."""
    shown = []

    def note(state: State, n: int) -> Array:
        shown.append(state)
        return state.lowest(state.ranks, n)

    learner = ActiveLearner(X, method.replace(query=note))
    learner.teach(rows, labels)
    learner.query()
    return shown[0]
