"""The label ratio: how many times our labels the best peer needs to reach our scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from caal_core.parts import Array

RESAMPLES, ROUNDING = 500, 1e-12


def labels_needed(counts: Array, curves: Array, levels: Array) -> Array:
    """Where each curve first reaches each level, or infinity if it never does.

    Between the counts at which it was scored, a curve is straight against the logarithm of the labels.

    >>> labels_needed(np.array([10, 40, 80]), np.array([[0.5, 0.7, 0.6]]), np.array([0.6, 0.9])).round()
    array([[20., inf]])
    """
    reached = curves[:, None] >= levels[:, None] - ROUNDING
    after = reached.argmax(axis=-1)
    before = np.maximum(after - 1, 0)
    low, high = (np.take_along_axis(curves, index, 1) for index in (before, after))
    share = (levels - low) / np.where(after > 0, high - low, np.inf)
    return np.where(reached.any(axis=-1), counts[before] * (counts[after] / counts[before]) ** share, np.inf)


def label_ratio(
    ours: pd.DataFrame, peers: pd.DataFrame, measure: str, budgets: Sequence[int], over: str = "dataset"
) -> pd.Series:
    """The best peer, its ratio with a 95% interval, and the budgets that it `matched`.

    On the mean curves, the ratio is the geometric mean of the labels needed over the budget. A budget whose
    score the peer never reaches is left out. The interval comes from resampling the tasks, or with
    `over="run"` the runs, and choosing the best peer afresh.
    """
    mine = ours.pivot_table(measure, over, "n_labels")[list(budgets)].to_numpy()
    table = peers.pivot_table(measure, ["method", over], "n_labels")
    table = table.groupby("method").filter(lambda rows: len(rows) == len(mine))  # those that ran on all
    counts, theirs = table.columns.to_numpy(), table.to_numpy().reshape(-1, len(mine), table.shape[1])

    def best(drawn: Array) -> tuple[int, float, Array]:
        needed = labels_needed(counts, theirs[:, drawn].mean(axis=1), mine[drawn].mean(axis=0))
        peer = int(np.log(needed.clip(max=counts[-1])).sum(axis=1).argmin())
        matched = np.isfinite(needed[peer])
        logs = np.log(needed[peer] / budgets)[matched]
        return peer, np.exp(logs.mean()) if matched.any() else np.inf, np.array(budgets)[matched]

    peer, ratio, matched = best(np.arange(len(mine)))
    draws = np.random.default_rng(0).integers(len(mine), size=(RESAMPLES, len(mine)))
    low, high = np.quantile([best(drawn)[1] for drawn in draws], [0.025, 0.975], method="nearest")
    values = table.index.unique("method")[peer], ratio, low, high, " ".join(map(str, matched))
    return pd.Series(values, ["best peer", "ratio", "low", "high", "matched"])
