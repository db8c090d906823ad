"""The CAAL paper's Tables 2 and 3: the cycles that a mean curve needs to reach a share of Max GMean."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from caal_core.study.protocols import MAX_CYCLE, all_labels
from caal_core.study.statistics import mean_curves, to_reach
from caal_core.study.sweep import sweep
from support.caal import published
from support.caal.protocol import METRICS, WAYS, configured
from support.settings import Settings

# Each column of `cycles_needed`, and its rule of counting.
COUNTS: dict[str, Any] = {"cycles": "five", "first": "first", "lasting": "lasting"}


def max_scores(sets: Sequence[str], size: Mapping[str, Any]) -> pd.DataFrame:
    """Each set's mean scores with every row labelled and SPO applied, by the sign: the paper's Max GMean."""
    finals = sweep(sets, ["entropy+spo"], first_labels=all_labels, **{**size, "cycles": 0})
    return finals.groupby("dataset", sort=False)[METRICS].mean()


def continued(
    results: pd.DataFrame, best: pd.DataFrame, settings: Settings, size: Mapping[str, Any]
) -> pd.DataFrame:
    """The results, with the curves that have yet to reach every level of `best` run on to Max Cycle.

    A curve that has reached them all would give the same entries however long it ran.
    """
    needed = pd.concat(
        [cycles_needed(results, best, metric) for metric in best.columns.intersection(METRICS)]
    )
    curve = ["predict", "dataset", "method"]
    short = needed[needed["cycles"].isna() & (needed["cycles_run"] < needed["dataset"].map(MAX_CYCLE))]
    tables, to_max_cycle = [results], {name: value for name, value in size.items() if name != "cycles"}
    for (way, name), own in short.groupby(["predict", "method"], sort=False):
        methods, sets = configured([str(name)], settings, str(way)), own["dataset"].unique().tolist()
        tables.append(sweep(sets, methods, **to_max_cycle).assign(predict=way))
    return pd.concat(tables, ignore_index=True).drop_duplicates([*curve, "run", "cycle"])


def cycles_needed(results: pd.DataFrame, best: pd.DataFrame, metric: str = "gmean") -> pd.DataFrame:
    """The cycles to reach each level, by three rules of counting, with a row for each entry.

    `cycles` completes five in a row at or above the level, `first` is the first crossing, and `lasting` the
    one that lasts to `cycles_run`. Each is missing if it never comes. So is `published`, where `printed`.
    """
    tables = []
    for way, own in results.groupby("predict", sort=False):
        curves = mean_curves(own, metric)
        counts = {
            name: to_reach(curves, published.LEVELS, best[metric], rule) for name, rule in COUNTS.items()
        }
        entries = counts["cycles"].index
        counts["published"] = (published.CYCLES if metric == "gmean" else published.CYCLES[:0]).reindex(
            entries
        )
        table = pd.DataFrame(
            {
                name: wide.rename_axis(columns="level").stack(future_stack=True)
                for name, wide in counts.items()
            }
        ).reset_index("level")
        table["printed"] = table.index.isin(published.CYCLES.index) & (metric == "gmean")
        table["cycles_run"] = curves.groupby(["dataset", "method"])["cycle"].max()
        tables.append(table.reset_index().assign(predict=way, metric=metric))
    return pd.concat(tables, ignore_index=True)


def as_printed(needed: pd.DataFrame, methods: Iterable[str]) -> pd.DataFrame:
    """`cycles_needed` in the paper's layout, its entries beside each way's.

    A dash is a level not reached by Max Cycle, and ">30" one not reached in a shorter run of 30 cycles.
    """
    rows = needed[needed["method"].isin(list(methods))]
    cut_short = ~(rows["cycles_run"] >= rows["dataset"].map(MAX_CYCLE))
    rows = rows.assign(unmet=(">" + rows["cycles_run"].astype(str)).where(cut_short, "–"))
    theirs = rows[rows["printed"]].assign(predict="paper", cycles=rows["published"], unmet="–")
    rows = pd.concat([theirs, rows], ignore_index=True)
    rows["cycles"] = rows["cycles"].astype("string").fillna(rows["unmet"])
    rows["column"] = rows["predict"].replace(WAYS) + " " + rows["level"].map("{:.0%}".format)
    table = rows.pivot_table("cycles", ["dataset", "method"], "column", aggfunc="first", sort=False)
    order = needed.set_index(["dataset", "method"]).index.unique()
    return table.reindex(order[order.isin(table.index)]).fillna("").rename_axis(columns=None)


def counted(needed: pd.DataFrame, column: str = "cycles") -> pd.Series:
    """A column's entries as numbers of at least 1. Never counts as the last cycle run, or published."""
    last = needed["dataset"].map(MAX_CYCLE) if column == "published" else needed["cycles_run"]
    return needed[column].astype(float).fillna(last).clip(lower=1)


def factor_from_published(needed: pd.DataFrame, column: str = "cycles") -> pd.Series:
    """The factor between each entry that the paper prints and ours, whichever is the larger."""
    printed = needed[needed["printed"]]
    ratios = counted(printed, column) / counted(printed, "published")
    return np.maximum(ratios, 1 / ratios)


def within_twofold(needed: pd.DataFrame) -> pd.DataFrame:
    """The percentage of published entries within a factor of two of ours, by prediction and count."""
    close = pd.DataFrame({rule: factor_from_published(needed, name) <= 2 for name, rule in COUNTS.items()})
    return 100 * close.groupby(needed["predict"].replace(WAYS), sort=False).mean().add_prefix("counting: ")
