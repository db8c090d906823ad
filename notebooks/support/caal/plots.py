"""The figures of the CAAL paper's experiments."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from caal_core.study import plots
from caal_core.study.statistics import FIVE_FOLD, estimate
from support.caal.protocol import METRICS, WAYS

NAMES = {  # as in the paper
    "caal": "CAAL",
    "paper-entropy": "Entropy",
    "paper-random": "Random",
    "entropy+spo": "Entropy+SPO",
    "random+spo": "Random+SPO",
    "margin": "Balanced margin (ours)",
    "svm-al": "SVM-AL, Simple",
    "maxmin": "SVM-AL, MaxMin",
    "harmonic": "Semi-supervised (harmonic)",
    "tsvm": "Transductive SVM",
}
ABLATIONS = {"caal-no-spo": "CAAL without SPO", "entropy+spo": "CAAL without augmentation"}
THRESHOLDS = {
    "unlabelled": "w₀ from unlabelled rows",
    "once": "w₀ once",
    "labelled": "w₀ from labelled rows",
}
STYLES: dict[str, dict[str, Any]] = {
    "caal": {"linewidth": 1.6},
    "unlabelled": {"color": plots.VERMILION, "linewidth": 1.6},
    "once": {"color": plots.INDIGO, "linestyle": plots.DASHED},
    "labelled": {"color": plots.GREEN, "linestyle": plots.DASH_DOT},
}
# In inches. Each is as wide as a printed column, or as half of one.
WIDE_PANEL, PANEL, SMALL_PANEL = (4.8, 2.8), (2.4, 2.1), (2.4, 1.5)
EXACT, BLOCK = 30, 5  # later cycles are drawn in blocks, or one curve's jitter would hide the rest
LEAST_RANGE = 5  # points that a colour scale spans at least, so that trifles do not look like differences


def by(way: object) -> str:
    """A way of predicting, as a title."""
    return f"By the {WAYS[str(way)]}"


def curves(
    results: pd.DataFrame, metrics: Sequence[str], labels: Mapping[str, str] | None = None, **options: Any
) -> tuple[Figure, pd.DataFrame]:
    """`learning_curves` with CAAL as the subject, in the paper's words, at the width of a printed column."""
    few = results["dataset"].nunique() <= 4 or options.get("average")
    alone = results["dataset"].nunique() == len(metrics) == 1
    look: dict[str, Any] = {"ours": "caal", "log_x": True, "styles": STYLES, "columns": 1 if alone else 2}
    look |= {"panel": WIDE_PANEL if alone else PANEL if few else SMALL_PANEL} | options
    words = NAMES | {"cycle": "Cycle (log scale)"} | dict(labels or {})
    if results["cycle"].max() > 2 * EXACT:
        results = _in_blocks(results, metrics)
        look["note"] = (
            f"{look.get('note', '').strip()} After cycle {EXACT}, a point is the mean of {BLOCK}.".strip()
        )
    figure, numbers = plots.learning_curves(results, metrics, labels=words, **look)
    for ax in figure.axes[: -look["columns"]]:
        ax.set_xlabel("")
        ax.tick_params(labelbottom=False)
    return figure, numbers


def side_by_side(results: pd.DataFrame, **options: Any) -> tuple[Figure, pd.DataFrame]:
    """Both scores (rows) by each way of predicting (columns), on one set or as the mean over the sets."""
    ways, average = results["predict"].unique(), results["dataset"].nunique() > 1
    layout: dict[str, Any] = {"columns": len(ways), "panel": PANEL if len(ways) > 1 else WIDE_PANEL}
    figure, numbers = curves(results, METRICS, factors="predict", average=average, **layout | options)
    rows = np.reshape(np.array(figure.axes), (len(METRICS), -1))
    for row in rows:
        _share_limits(row)
        for ax, way in zip(row, ways, strict=True):
            ax.set_title(by(way) if ax in rows[0] else "")
    figure.suptitle(numbers["dataset"].iloc[0].capitalize())
    plt.setp(rows[:, 1:], ylabel="")
    return figure, numbers


def set_by_set(
    results: pd.DataFrame, name: str, metric: str = "gmean", note: str = "", **options: Any
) -> Iterator[tuple[Figure, str, pd.DataFrame]]:
    """For each way of predicting, a figure with a panel for each set, its name and its numbers."""
    for way, own in results.groupby("predict", sort=False):
        figure, numbers = curves(own, [metric], note=f"{by(way)}. {note}", **options)
        yield figure, f"{name}_{way}", numbers


def by_classifier(results: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """A panel for each classifier, with the mean G-mean over the sets."""
    average = results["dataset"].nunique() > 1
    figure, numbers = curves(
        results, ["gmean"], factors="classifier", average=average, columns=3, panel=PANEL
    )
    for ax, name in zip(figure.axes, results["classifier"].unique(), strict=True):
        ax.set_title(f"{name[0].upper()}{name[1:]}\n{numbers['dataset'].iloc[0]}")
    _share_limits(figure.axes)
    return figure, numbers


def collapse(results: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """For each threshold, the G-mean beside what `observers.sigmoid_and_rows` recorded."""
    panels = {
        "gmean": ("(a) The score", "G-mean"),
        "upside_down": ("(b) Upside-down models", "Share of runs"),
        "added_negative": ("(c) Added as negative", "Rows"),
        "added_positive": ("(d) Added as positive", "Rows"),
    }
    note = f"CAAL on {results['dataset'].iloc[0]}, {by(results['predict'].iloc[0]).lower()}."
    words = THRESHOLDS | ABLATIONS | {"cycle": "Cycle"}
    figure, numbers = curves(results, list(panels), words, ours="unlabelled", log_x=False, note=note)
    for ax, (title, unit) in zip(figure.axes, panels.values(), strict=True):
        ax.set(title=title, ylabel=unit, ylim=(0, None))
        ax.locator_params("x", nbins=4)
    figure.axes[1].set_ylim(-0.02, 1)
    figure.axes[3].set_ylim(figure.axes[2].get_ylim())
    return figure, numbers


def changes_by_set(runs: pd.DataFrame, note: str) -> tuple[Figure, pd.DataFrame]:
    """A heat map for each setting varied: each set's G-mean at each value, less that at the usual one."""
    usual = runs["first_100"].where(runs["usual"]).groupby([runs[c] for c in ("varied", "dataset", "run")])
    changes = (runs["first_100"] - usual.transform("first")).groupby(
        [runs[column] for column in ("varied", "dataset", "value")], sort=False
    )
    numbers = pd.DataFrame(
        [(*key, *estimate(change, FIVE_FOLD)[:3]) for key, change in changes],
        columns=["varied", "dataset", "value", "change", "low", "high"],
    )
    figure, axes = plots.grid(numbers["varied"].nunique(), 2, (3.1, 0.5 + 0.2 * numbers["dataset"].nunique()))
    reach = max(numbers["change"].abs().max(), LEAST_RANGE)
    look: dict[str, Any] = {"cmap": "RdBu", "vmin": -reach, "vmax": reach, "cbar": False, "fmt": ""}
    look["annot_kws"] = {"size": 7}
    for ax, (varied, own) in zip(axes, numbers.groupby("varied", sort=False), strict=True):
        marks = np.where((own["low"] > 0) | (own["high"] < 0), "*", "")
        own = own.assign(text=own["change"].map(_signed) + marks)
        values, text = (
            own.pivot_table(c, "dataset", "value", "first", sort=False) for c in ("change", "text")
        )
        plots.heat_map(values.rename(columns="{:g}".format), ax=ax, annot=text.to_numpy(), **look)
        ax.set(xlabel=varied, ylabel="")
    figure.colorbar(axes[0].collections[0], ax=axes, label="Change in G-mean (points)", shrink=0.6, aspect=30)
    figure.supxlabel(f"{note} * The 95% interval excludes 0.", fontsize=8)
    return figure, numbers


def grid_of_settings(runs: pd.DataFrame, note: str) -> tuple[Figure, pd.DataFrame]:
    """The mean G-mean at each K and Jr."""
    means = runs.pivot_table("first_100", "K", "Jr")
    figure = plots.heat_map(
        means.rename(index="{:g}".format), "G-mean (%)", least_span=LEAST_RANGE, fmt=".1f"
    )
    figure.supxlabel(note, fontsize=8)
    return figure, means


def augmentation_curves(results: pd.DataFrame, note: str) -> tuple[Figure, pd.DataFrame]:
    """Draw the counts that `observers.augmented_rows` recorded."""
    styles: dict[str, dict[str, Any]] = {}
    labels = {"rows": "Rows"}
    for side, colour in (("positive", plots.VERMILION), ("negative", plots.BLUE)):
        styles[f"added_{side}"] = {"color": colour, "linestyle": "-", "zorder": 3}
        styles[f"right_{side}"] = {"color": colour, "linestyle": plots.DOTTED}
        labels |= {f"added_{side}": f"Added as {side}", f"right_{side}": f"Of those, truly {side}"}
    counts = results.melt(["dataset", "run", "cycle", "n_labels"], list(styles), "method", "rows")
    figure, numbers = curves(counts, ["rows"], labels, ours=None, bands=True, styles=styles, note=note)
    for ax, most in zip(figure.axes, numbers.groupby("dataset", sort=False)["mean"].max(), strict=True):
        ax.set_ylim(0, 1.3 * most or 1)
    return figure, numbers


def _in_blocks(results: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Each run's later cycles averaged in blocks, which stand at their middle."""
    cycle = results["cycle"]
    middles = cycle.where(cycle <= EXACT, (cycle - 1) // BLOCK * BLOCK + (BLOCK + 1) // 2)
    keys = [*results.columns.intersection(["predict", "classifier", "dataset", "method", "run"]), "cycle"]
    blocks = results.assign(cycle=middles).groupby(keys, sort=False)
    return blocks[[*metrics, *results.columns.intersection(["n_labels", "test_ratio"])]].mean().reset_index()


def _share_limits(axes: Sequence[Axes]) -> None:
    """Give panels one range of scores, no wider than a score can be."""
    limits = [ax.get_ylim() for ax in axes]
    for ax in axes:
        ax.set_ylim(max(np.min(limits), -0.01), min(np.max(limits), 1.005))


def _signed(value: float) -> str:
    return f"{value:+.1f}".replace("-", "−") if round(value, 1) else "0"
