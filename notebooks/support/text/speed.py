"""How long a person waits for rows of text: `python -m support.text.speed`. It takes a few minutes."""

import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array
from support.text.sets import REVIEWS, load_banking, load_review
from support.timing import step_seconds

SHORT_TEXTS, ABSTRACTS = 100_000, 10_000
LABELS = 155  # one at a time, which renews a working set three times


def short_texts(folder: Path) -> Iterator[tuple[str, float]]:
    """On banking77's questions, made distinct by a number, with an empty cache of vectors."""
    X, y = load_banking()
    rows = np.random.default_rng(0).integers(len(y), size=SHORT_TEXTS)
    texts = [f"{text} Ref {number}" for number, text in enumerate(X["text"].to_numpy()[rows])]
    pd.DataFrame({"text": texts}).to_csv(folder / "pool.csv", index=False)
    searching = {"find": "card_arrival", "about": "Where is my card?"}
    for name, aims in {"auto": {}, "find=": searching}.items():
        options = {"pool": folder / "pool.csv", "log": folder / f"{name}.db", **aims}
        for opening, n_labels in {"first row": LABELS, "first row, reopened": 0}.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                first, *later = process.submit(_session, options, y[rows], n_labels, folder / name).result()
            yield f"{name}, short texts: {opening}", first
            if later:
                yield f"{name}, short texts: median row", float(np.median(later))
                yield f"{name}, short texts: slowest row", max(later)


def abstracts() -> Iterator[tuple[str, float]]:
    """On the reviews' records, pooled, of which those that any review included are one class."""
    reviews = [load_review(name) for name in REVIEWS]
    X, y = pd.concat([X for X, _ in reviews]), np.concatenate([y for _, y in reviews])
    rows = np.random.default_rng(0).permutation(len(y))[:ABSTRACTS]
    learner, y = ActiveLearner(X.iloc[rows], find=1), y[rows]
    for n_labels in (100, 1_000, 4_000):
        while len(learner.labels) < n_labels:
            batch = learner.query(min(len(learner.labels) + 20, n_labels - len(learner.labels)))
            learner.teach(batch, y[batch])
        yield (
            f"find=, abstracts: median row at {n_labels:,} labels",
            float(np.median(step_seconds(_label(learner, y, 15)))),
        )
    learner = ActiveLearner(X.iloc[rows])
    learner.teach(first := learner.query(995), y[first])
    yield "auto, abstracts: slowest row at 1,000 labels", step_seconds(_label(learner, y, 10))[1:].max()


def _session(options: dict[str, Any], y: Array, n_labels: int, cache: Path) -> list[float]:
    """The first row's time counts from the start of the process, imports included."""
    os.environ["CAAL_CACHE"] = str(cache)
    learner = ActiveLearner(**options)
    learner.query()
    return [time.process_time(), *step_seconds(_label(learner, y, n_labels))]


def _label(learner: ActiveLearner, y: Array, n: int) -> Iterator[None]:
    rows = learner.query()
    for _ in range(n):
        learner.teach(rows, y[rows])
        rows = learner.query()
        yield


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for measures in (short_texts(Path(scratch)), abstracts()):
            for what, seconds in measures:
                print(f"{what:55}{seconds:8.3f} CPU seconds, summed over the cores", flush=True)
