"""How long a person waits for rows of text, with an empty cache of vectors.

    python -m support.text.speed [references] [short_search] [short_texts]

Each takes a minute or two. A wait covers storing an answer, choosing a row and, in a search, the advice on
stopping.
"""

import multiprocessing
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from caal_core.labelling.recall import recall_estimate
from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array
from support.text.references import many_records, write_export
from support.text.sets import load_banking
from support.timing import step_seconds

SHORT_TEXTS, REFERENCES = 100_000, 50_000
LABELS = 155  # one at a time, which renews a working set three times
STAGES, AT_A_STAGE = (
    (1_000, 5_000, 20_000),
    10,
)  # the labels that batches bring a search to, and the rows timed

type Measures = Iterator[tuple[str, float]]


def short_texts(folder: Path, name: str = "auto", **aims: str) -> Measures:
    """`auto` on banking77's questions, made distinct by a number."""
    X, y = load_banking()
    rows = np.random.default_rng(0).integers(len(y), size=SHORT_TEXTS)
    texts = [f"{text} Ref {number}" for number, text in enumerate(X["text"].to_numpy()[rows])]
    pd.DataFrame({"text": texts}).to_csv(folder / "pool.csv", index=False)
    options = {"pool": folder / "pool.csv", "log": folder / f"{name}.db", **aims}
    return _sessions(f"{name}, short texts", options, y[rows], folder / name)


def short_search(folder: Path) -> Measures:
    """A search of the same questions, from a sentence."""
    return short_texts(folder, "find", find="card_arrival", about="Where is my card?")


def references(folder: Path) -> Measures:
    """On a RIS file of records that are pieced together from the reviews."""
    records, y = many_records(REFERENCES)
    options = {"pool": write_export(records, folder / "pool.ris"), "log": folder / "search.db", "find": 1}
    yield from _sessions("references", options, y, folder / "references", STAGES)


def _sessions(
    name: str, options: dict[str, Any], y: Array, cache: Path, stages: tuple[int, ...] = ()
) -> Measures:
    for suffix, n_labels, later in (("", LABELS, stages), (", reopened", 0, ())):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            measures = process.submit(_session, options, y, n_labels, later, cache).result()
        yield from ((f"{name}{suffix}: {what}", seconds) for what, seconds in measures.items())


def _session(
    options: dict[str, Any], y: Array, n_labels: int, stages: tuple[int, ...], cache: Path
) -> dict[str, float]:
    """The first row's time counts from the start of the process, imports included."""
    os.environ["CAAL_CACHE"] = str(cache)
    learner = ActiveLearner(**options)
    next(steps := _label(learner, y, n_labels))
    measures = {"first row": time.process_time()}
    if len(waits := step_seconds(steps)):
        measures |= {"median row": float(np.median(waits)), "slowest row": waits.max()}
    for stage in stages:
        learner.teach(batch := learner.query(stage - learner.n_labels), y[batch])
        measures[f"slowest row at {stage:,} labels"] = step_seconds(_label(learner, y, AT_A_STAGE)).max()
    return measures


def _label(learner: ActiveLearner, y: Array, n: int) -> Iterator[None]:
    """Show a first row, and then answer `n`."""
    rows = np.empty(0, np.intp)
    for _ in range(n + 1):
        learner.teach(rows, y[rows])
        rows = learner.hold(1, "reader")
        if learner.find is not None:
            str(recall_estimate(learner))
        yield


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for measure in (references, short_search, short_texts):
            if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
                for what, seconds in measure(Path(scratch)):
                    print(f"{what:55}{seconds:8.3f} CPU seconds, summed over the cores", flush=True)
