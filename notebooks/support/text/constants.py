"""Measure each constant of `find=` against its half and its double, on the design sets alone.

    python -m support.text.constants [NAME ...]

The constants are round values, chosen by trial on those sets and not by an optimiser. ENOUGH_WORDS also
saw a sixth review, van de Schoot and others' on PTSD. Every measure is a loss.
Each constant takes a minute or two.
"""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from unittest.mock import patch

import numpy as np
import pandas as pd

from caal_core.find import linear, rankers, terms
from support.design.tasks import load_task
from support.text.screening import mean_losses
from support.text.sets import DESIGN_REVIEWS, half, load_banking, load_review

RUNS = 4
losses = partial(mean_losses, growth=8)


def review_loss() -> float:
    """The geometric mean over the reviews, for the records included and for those that passed screening."""
    means = []
    for name in DESIGN_REVIEWS:
        X, included = load_review(name)
        means += losses(X, [included, load_review(name, "label_abstract_screening")[1]], RUNS)
    return float(np.exp(np.log(means).mean()))


def short_text_loss() -> float:
    """In percent, in searches for one of banking77's intents."""
    X, y = load_banking()
    rows = np.flatnonzero(~np.isin(y, half(sorted(set(y)))))[::3]
    targets = [(y[rows] == intent).astype(int) for intent in np.unique(y[rows])]
    return 100 * float(np.mean(losses(X.iloc[rows], targets, runs=1)))


def mixed_loss() -> float:
    """On a review with a useless year, and on a table with a useless text."""
    (review, included), (X, y) = load_review("AtypicalAntipsychotics"), load_task("steel Pastry (rare)")
    rng = np.random.default_rng(0)
    review = review.assign(year=rng.integers(1990, 2010, len(review)))
    table = pd.DataFrame(X).assign(note=rng.choice(load_banking()[0]["text"], len(X), False))
    return float(np.mean([losses(review, [included], RUNS), losses(table, [y], RUNS)]))


def scaled(value: float | tuple[float, ...], factor: float) -> float | tuple[float, ...]:
    """A constant times the factor. A whole number stays one."""
    if isinstance(value, tuple):
        return tuple(scaled(part, factor) for part in value)  # type: ignore[misc]
    return round(value * factor) if isinstance(value, int) else value * factor


if __name__ == "__main__":
    CONSTANTS: list[tuple[Callable[[], float], ModuleType, str]] = [
        (review_loss, linear, "COST FIND_WEIGHT TOPIC_WEIGHT LENGTH_WEIGHT OFFSET EMBEDDING_WEIGHTS"),
        (review_loss, linear, "STUDY_WEIGHT ENOUGH_WORDS"),
        (review_loss, terms, "IDF_POWER TOPICS"),
        (short_text_loss, linear, "EMBEDDING_CHARACTERS"),
        (mixed_loss, rankers, "FIRST_WEIGHT EVIDENCE_WEIGHT"),
    ]
    for measure, module, names in CONSTANTS:
        if chosen := [name for name in names.split() if name in sys.argv[1:] or not sys.argv[1:]]:
            print(f"{measure.__name__}: {measure():.4f}", flush=True)
        for name in chosen:
            results = []
            for factor in (0.5, 2):
                with patch.object(module, name, scaled(getattr(module, name), factor)):
                    results.append(measure())
            print(f"  {name}: halved {results[0]:.4f}, doubled {results[1]:.4f}", flush=True)
