"""Simulate a search for the rows of class 1, by us and by our peers, and measure it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array
from support.text import outside
from support.text.references import write_export

# Every method is refitted after each row at first, and then whenever the rows read have grown by this part.
REVIEW_GROWTH, TABLE_GROWTH = 50, 20
MAX_POOL = 2_500  # rows of a table in one run
OURS, ASREVIEW = "find=", "ASReview"
TABLE_SEARCHERS = {OURS: "auto", "SVM's top score": "margin"}  # each is given find=

type Reviews = Mapping[str, tuple[pd.DataFrame, Array]]


def first_rows(y: Array, run: int) -> list[int]:
    """One row of each class, at random."""
    rng = np.random.default_rng([run, len(y)])
    return [int(rng.choice(np.flatnonzero(y == label))) for label in (1, 0)]


def search(
    learner: ActiveLearner, y: Array, start: Sequence[int] = (), budget: int = 0, growth: int = REVIEW_GROWTH
) -> list[int]:
    """The rows that a learner reads, up to the budget or the last row of class 1."""
    order, budget = list(start), budget or len(y)
    learner.teach(order, y[order])
    while y[order].sum() < y.sum() and len(order) < budget:
        rows = learner.query(min(max(1, len(order) // growth), budget - len(order)))
        learner.teach(rows, y[rows])
        order += rows.tolist()
    return order


def hits_of(order: Sequence[int], y: Array, given: int = 0) -> Array:
    """1 for each find, over all rows but the first `given`. Those never read hold no finds."""
    return np.pad(y[list(order)], (0, len(y) - len(order)))[given:]


def recall_loss(hits: Array) -> float:
    """The area between the recall curve and the best possible, where the worst has 1. It is 1 − ROC AUC."""
    n_finds = hits.sum()
    return float(np.cumsum(1 - hits) @ hits / (n_finds * (len(hits) - n_finds)))


def read_to_find(hits: Array, recall: float = 0.95) -> float:
    """The part of the rows that is read until that recall is reached."""
    return float((np.cumsum(hits).searchsorted(recall * hits.sum() - 1e-9) + 1) / len(hits))


def mean_losses(pool: Any, targets: Sequence[Array], runs: int, growth: int = REVIEW_GROWTH) -> list[float]:
    """The mean recall loss of our searches of one pool, for each of the targets."""
    learner = ActiveLearner(pool, find=1)

    def loss(y: Array, run: int) -> float:
        return recall_loss(hits_of(search(learner.blank(), y, first_rows(y, run), growth=growth), y, given=2))

    return [float(np.mean([loss(y, run) for run in range(runs)])) for y in targets]


def screen_exports(reviews: Reviews, runs: int) -> pd.DataFrame:
    """Each review's recall loss from its titles and abstracts, and from a whole RIS file."""
    losses = {}
    with TemporaryDirectory() as folder:
        for name, (X, y) in reviews.items():
            pools = {"title and abstract": X, "RIS file": write_export(X, Path(folder, f"{name}.ris"))}
            losses[name] = {form: mean_losses(pool, [y], runs)[0] for form, pool in pools.items()}
    return pd.DataFrame.from_dict(losses, "index").rename_axis("review")


def screen_reviews(reviews: Reviews, runs: int) -> pd.DataFrame:
    """A row for each review, method and run, from the same one label of each class, with its `hits`."""
    rows = []
    for name, (X, y) in reviews.items():
        starts, learner = [first_rows(y, run) for run in range(runs)], ActiveLearner(X, find=1)
        request = {"records": X.fillna("").to_dict("list"), "labels": y.tolist(), "starts": starts}
        orders = {
            OURS: [search(learner.blank(), y, start) for start in starts],
            ASREVIEW: outside.call("screen", **request, growth=REVIEW_GROWTH),
        }
        for method, some in orders.items():
            rows += [(name, method, run, hits_of(order, y, given=2)) for run, order in enumerate(some)]
    table = pd.DataFrame(rows, columns=["dataset", "method", "run", "hits"])
    return table.assign(loss=table["hits"].map(recall_loss), read=table["hits"].map(read_to_find))


def search_tables(tables: Mapping[str, tuple[Array, Array]], runs: int) -> pd.DataFrame:
    """The part of class 1 that is found with twice as many labels as it has rows, from one of each class."""
    rows = []
    for name, (X, y) in tables.items():
        for run in range(runs):
            pool = np.random.default_rng(run).permutation(len(y))[:MAX_POOL]
            wanted, start = y[pool], first_rows(y[pool], run)
            for searcher, method in TABLE_SEARCHERS.items():
                learner = ActiveLearner(X[pool], method, random_state=run, find=1)
                order = search(learner, wanted, start, 2 * wanted.sum(), TABLE_GROWTH)
                rows.append((name, searcher, run, wanted[order].sum() / wanted.sum()))
    return pd.DataFrame(rows, columns=["dataset", "method", "run", "found"])


def search_by_sentence(X: pd.DataFrame, y: Array, sentences: Mapping[Any, str], budget: int) -> pd.Series:
    """The mean number of finds among the first rows read, from no labels but a sentence."""
    finds = []
    for label, sentence in sentences.items():
        wanted = (y == label).astype(int)
        order = search(ActiveLearner(X, find=1, about=sentence), wanted, budget=budget)
        finds.append([wanted[order].sum(), budget * wanted.mean()])
    return pd.DataFrame(finds, columns=["with a sentence", "at random"]).mean()
