"""The figures of the CAAL paper's experiments."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from caal_core.study import plots
from caal_core.study.statistics import FIVE_FOLD, estimate
from support.caal.protocol import METRICS

WAYS = {"sign": "By the sign", "platt": "By Platt's sigmoid"}
ABLATIONS = {"caal-no-spo": "caal without SPO", "entropy+spo": "caal without augmentation"}
LEAST_RANGE = 5  # points that a colour scale spans at least, so that trifles do not look like differences


def side_by_side(results: pd.DataFrame, **options: Any) -> tuple[Figure, pd.DataFrame]:
    """Both scores (rows) by each way of predicting (columns), on one set or as the mean over the sets."""
    sets, ways = results["dataset"].unique(), results["predict"].unique()
    columns = {f"{metric} {way}": (metric, way) for metric in METRICS for way in ways}
    wide = _wide(results, "predict", METRICS)[list(columns.values())].set_axis(list(columns), axis=1)
    subject = sets[0] if len(sets) == 1 else f"mean of {len(sets)} sets"
    figure, numbers = plots.learning_curves(
        wide.reset_index(),
        list(columns),
        average=len(sets) > 1,
        columns=len(ways),
        **_look(results) | options,
    )
    for ax, (metric, way) in zip(figure.axes, columns.values(), strict=True):
        ax.set(title=f"{WAYS[way]}: {subject}", ylabel=plots.AXIS_LABELS[metric])
    for row in np.reshape(np.array(figure.axes), (len(METRICS), -1)):
        _share_limits(row)
    numbers[["metric", "predict"]] = numbers["metric"].str.split(expand=True)
    return figure, numbers


def set_by_set(
    results: pd.DataFrame, name: str, metrics: Sequence[str] = ("gmean",), note: str = "", **options: Any
) -> Iterator[tuple[Figure, str, pd.DataFrame]]:
    """For each way of predicting, a figure with a panel for each set, its name and its numbers."""
    for way, own in results.groupby("predict", sort=False):
        figure, numbers = plots.learning_curves(
            own, metrics, note=f"{WAYS[str(way)]}. {note}", **_look(own) | options
        )
        yield figure, f"{name}_{way}", numbers


def by_classifier(results: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """A panel for each classifier, with the mean G-mean over the sets."""
    names, average = results["classifier"].unique().tolist(), results["dataset"].nunique() > 1
    wide = _wide(results, "classifier", "gmean").reset_index()
    figure, numbers = plots.learning_curves(wide, names, average=average, bands=False)
    for ax, name in zip(figure.axes, names, strict=True):
        ax.set(title=f"{name[0].upper()}{name[1:]}: {numbers['dataset'].iloc[0]}", ylabel="G-mean")
    _share_limits(figure.axes)
    return figure, numbers.rename(columns={"metric": "classifier"})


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
    figure, axes = plots.grid(numbers["varied"].nunique(), 2)
    figure.set_figheight(len(axes) / 2 * (1 + 0.24 * numbers["dataset"].nunique()) + 0.4)
    reach = max(numbers["change"].abs().max(), LEAST_RANGE)
    look: dict[str, Any] = {"cmap": "RdBu", "vmin": -reach, "vmax": reach, "cbar": False, "fmt": ""}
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


def augmentation_curves(results: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Draw the counts that `observers.augmented_rows` recorded."""
    styles: dict[str, dict[str, Any]] = {}
    labels = {"rows": "Rows"}
    for side, colour in (("positive", plots.VERMILION), ("negative", plots.BLUE)):
        styles[f"added_{side}"] = {"color": colour, "linestyle": "-"}
        styles[f"right_{side}"] = {"color": colour, "linestyle": plots.DOTTED}
        labels |= {f"added_{side}": f"added as {side}", f"right_{side}": f"of those, truly {side}"}
    counts = results.melt(["dataset", "run", "cycle", "n_labels"], list(styles), "method", "rows")
    figure, numbers = plots.learning_curves(
        counts, "rows", log_x=True, bands=False, labels=labels, styles=styles
    )
    for ax in figure.axes:
        ax.set_ylim(bottom=0)
    return figure, numbers


def _look(results: pd.DataFrame) -> dict[str, Any]:
    """Room for the cold start, and thin lines with bars for intervals, so that no curve hides another."""
    styles = {name: {"linewidth": 0.9, "zorder": 2 + (name == "caal")} for name in results["method"].unique()}
    return {"log_x": True, "bands": False, "styles": styles}


def _wide(results: pd.DataFrame, column: str, values: str | list[str]) -> pd.DataFrame:
    """The scores with a column for each value of `column`, and the methods in the order given."""
    keys = ["dataset", "method", "run", "cycle", "n_labels"]
    return results.pivot_table(values, keys, column, sort=False)


def _share_limits(axes: Sequence[Axes]) -> None:
    """Give panels one range of scores, no wider than a score can be."""
    limits = [ax.get_ylim() for ax in axes]
    for ax in axes:
        ax.set_ylim(max(np.min(limits), -0.01), min(np.max(limits), 1.005))


def _signed(value: float) -> str:
    return f"{value:+.1f}".replace("-", "−") if round(value, 1) else "0"
