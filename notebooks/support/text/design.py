"""Measure each constant of `auto` on text and of `find=` against its half and its double.

    python -m support.text.design [NAME ...]

Only the sets that are not set aside are used. The constants are round values, chosen by trial on those sets
and not by an optimiser. Every measure is a loss.
"""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from unittest.mock import patch

import numpy as np
import pandas as pd

from caal_core.auto import text, text_features
from caal_core.find import rankers
from caal_core.learner.active_learner import ActiveLearner
from caal_core.study.sweep import sweep
from support.design.tasks import NAMES, load_task
from support.text import learning, screening
from support.text.sets import REVIEWS, SET_ASIDE, half, load_banking, load_review

RUNS = 4


def learning_error() -> float:
    """1 − balanced accuracy, over the tasks and their budgets."""
    tasks = {name: task for name, task in learning.load_tasks().items() if not task.set_aside}
    del tasks["banking77"]  # it holds the intents that are set aside
    here = partial(sweep, n_jobs=1, cache=False, progress=False)
    results = learning.run_tasks(tasks, lambda task: RUNS, rivals=False, sweep=here)
    at_budget = [row.n_labels in tasks[row.dataset].budgets for row in results.itertuples()]
    return 1 - results.loc[at_budget, learning.SCORE].mean()


def review_loss() -> float:
    """The recall loss, over the reviews."""
    reviews = {name: load_review(name) for name in REVIEWS if name not in SET_ASIDE}
    return screening.screen_reviews(reviews, RUNS, peer=False)["loss"].mean()


def short_text_loss() -> float:
    """The recall loss in percent, in searches for one of banking77's intents."""
    X, y = load_banking()
    rows = np.flatnonzero(~np.isin(y, half(sorted(set(y)))))[::3]
    learner, losses = ActiveLearner(X.iloc[rows], find=1), []
    for intent in np.unique(y[rows]):
        wanted = (y[rows] == intent).astype(int)
        order = screening.search(learner.blank(), wanted, screening.first_rows(wanted, 0), growth=10)
        losses.append(screening.recall_loss(screening.hits_of(order, wanted, given=2)))
    return 100 * float(np.mean(losses))


def table_misses() -> float:
    """The part of a rare class that a search of a table has not found."""
    tables = {name: load_task(name) for name in NAMES if name.endswith("(rare)")}
    return 1 - screening.search_tables(tables, RUNS, [screening.OURS])["found"].mean()


def mixed_loss() -> float:
    """The recall loss on a review with a useless year, and on a table with a useless text."""
    (review, included), (X, y) = load_review("AtypicalAntipsychotics"), load_task("steel Pastry (rare)")
    rng = np.random.default_rng(0)
    pools = {
        "review": (review.assign(year=rng.integers(1990, 2010, len(review))), included),
        "table": (pd.DataFrame(X).assign(note=rng.choice(load_banking()[0]["text"], len(X), False)), y),
    }
    return screening.screen_reviews(pools, RUNS, peer=False)["loss"].mean()


CONSTANTS: list[tuple[Callable[[], float], ModuleType, str]] = [
    (learning_error, text, "NOISES EVIDENCE TOPIC_SHARE OFFSET LOGIT_SCALE GEOMETRY MIXTURES MIXTURE_PRIOR"),
    (learning_error, text_features, "TOPICS TOPIC_WEIGHT NEIGHBOURS STEPS DIFFUSION"),
    (review_loss, rankers, "COST FIND_WEIGHT TOPIC_WEIGHT LENGTH_WEIGHT OFFSET MEANING_WEIGHTS"),
    (short_text_loss, rankers, "MEANING_CHARACTERS"),
    (mixed_loss, rankers, "FIRST_WEIGHT EVIDENCE_WEIGHT"),
    (table_misses, rankers, "TREES AXES RIDGE_WEIGHT SHARPNESS NOISE BASE_RATE"),
]


def scaled(name: str, value: object, factor: float) -> object:
    """A constant times the factor. Of the mixtures, only the part of words changes; a fraction's odds do."""
    if name == "DIFFUSION" and isinstance(value, float):
        return factor * value / (factor * value + 1 - value)
    if isinstance(value, np.ndarray):
        return value * [1, 1, factor]
    if isinstance(value, tuple):
        return tuple(scaled(name, part, factor) for part in value)
    return round(value * factor) if isinstance(value, int) else value * factor  # type: ignore[operator]


if __name__ == "__main__":
    for measure, module, names in CONSTANTS:
        if chosen := [name for name in names.split() if name in sys.argv[1:] or not sys.argv[1:]]:
            print(f"{measure.__name__}: {measure():.4f}", flush=True)
        for name in chosen:
            losses = []
            for factor in (0.5, 2):
                with patch.object(module, name, scaled(name, getattr(module, name), factor)):
                    losses.append(measure())
            print(f"  {module.__name__}.{name}: halved {losses[0]:.4f}, doubled {losses[1]:.4f}", flush=True)
