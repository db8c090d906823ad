"""Fit `auto`'s constants: move them all at once, in an orthogonal design, and measure each one's effect."""

from collections.abc import Callable, Mapping
from dataclasses import asdict

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import linalg, stats

from caal_core.auto.constants import CONSTANTS
from caal_core.study.statistics import holm
from support.benchmark.tasks import split
from support.design.tasks import LOADERS, NAMES
from support.design.variants import auto_with

MEASURES = ["f_measure", "average_precision"]
BUDGETS = (20, 40, 80, 160)
LEVEL = 0.05
MAX_MOVED = 31  # constants on one task, which then takes 32 variants
_BY_ZERO = """selectivity rank_share relevance_power axes_prior forest_weight diffusion whitened_share
    topic_weight lone_penalty outlier_weight rare_lean typicality_weight"""
OFF = dict.fromkeys(_BY_ZERO.split(), 0) | {"margin": 1e9, "search_every": 10**9, "lone_share": 1}  # by term


def moved(name: str, factor: float) -> float:
    """A constant times a factor. A whole number stays whole.

    >>> moved("search_every", 2)
    50
    """
    value = getattr(CONSTANTS, name)
    return round(value * factor) if isinstance(value, int) else value * factor


def task_effects(
    task: str, values: Mapping[str, tuple[float, float]], labels: int, sweep: Callable[..., pd.DataFrame]
) -> pd.Series:
    """What the second of each constant's two values gains on a task over the first, in points.

    The columns of a Hadamard matrix say which way each constant moves in each variant. They are dealt afresh
    for each task, so that no two constants' interaction always falls on the same third one. Constants
    beyond `MAX_MOVED` sit the task out. As in the benchmark, only tables go on to the last budget.
    """
    rng = np.random.default_rng(seed := list(LOADERS).index(task))
    names = rng.permutation(list(values))[:MAX_MOVED].tolist()
    signs = linalg.hadamard(2 ** len(names).bit_length())[:, 1:]
    labels = labels if task in NAMES else min(labels, BUDGETS[-2])
    signs = rng.permutation(signs, axis=1)[:, : len(names)] * rng.choice([-1, 1], len(names))
    variants = [
        auto_with(
            str(number), **{name: values[name][sign > 0] for name, sign in zip(names, row, strict=True)}
        )
        for number, row in enumerate(signs.tolist())
    ]
    counts = [0]
    while counts[-1] < labels:
        counts.append(counts[-1] + _batch(counts[-1]))
    results = sweep(
        {task: LOADERS[task]()},
        variants,
        runs=1,
        split=split,
        first_labels=None,
        batch_size=_batch,
        score_at=[cycle for cycle, count in enumerate(counts) if count in BUDGETS],
        metrics=MEASURES,
        random_state=seed,
    )
    scores = 100 * results.groupby("method", sort=False)[MEASURES].mean().mean(axis=1).to_numpy()
    return pd.Series(2 * scores @ signs / len(signs), names, name=task).reindex(list(values))


def fitted(effects: pd.DataFrame, step: float) -> pd.DataFrame:
    """From a row of effects for each task: each constant's mean effect, its 95% interval and its next value.

    A constant moves by one step if its effect is clear after Holm's correction.
    """
    test = stats.ttest_1samp(effects, 0, nan_policy="omit")
    table = pd.DataFrame({"value": pd.Series(asdict(CONSTANTS))[effects.columns], "effect": effects.mean()})
    table["low"], table["high"] = test.confidence_interval()
    table["p"] = holm(np.nan_to_num(test.pvalue, nan=1))
    steps = step ** (np.sign(table.effect) * (table.p < LEVEL))
    return table.assign(fitted=[moved(*pair) for pair in steps.items()]).rename_axis("constant")


def draw_effects(table: pd.DataFrame, step: float, n_tasks: int) -> Figure:
    """Each constant's effect with its interval."""
    figure, axes = plt.subplots(figsize=(6, 1.2 + 0.2 * len(table)), layout="constrained")
    axes.errorbar(table.effect, table.index, xerr=table.high - table.effect, fmt="o", markersize=3)
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set(xlabel=f"Points gained at × {step:g} over ÷ {step:g} ({n_tasks} tasks, 95% intervals)")
    axes.invert_yaxis()
    return figure


def _batch(n_labels: int) -> int:
    """An eighth more labels at a time, stopping at each budget."""
    return min([max(n_labels // 8, 1), *(budget - n_labels for budget in BUDGETS if budget > n_labels)])
