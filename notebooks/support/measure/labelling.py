"""The measurements and the picture in docs/labelling.md.

python -m support.measure.labelling waits FILE LABEL_COLUMN [CLASS_TO_FIND]
python -m support.measure.labelling million
python -m support.measure.labelling stopping
python -m support.measure.labelling doubts
python -m support.measure.labelling picture Nagtegaal_2019.csv.gz docs/labelling.png
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

from caal_core import ActiveLearner, load_dataset, read_table
from caal_core.data.datasets import BUNDLED
from caal_core.labelling import Labeller, StoppingHint
from caal_core.parts import Array

ANSWERS = 150  # that are timed
FLIPPED = 0.05  # the share of wrong labels, among which doubts are sought


def time_answers(learner: ActiveLearner, truth: Array) -> None:
    """The kernel's CPU time for each answer: storing it, the next row, and the chart."""
    widget, times = Labeller(learner), [time.process_time()]
    for _ in range(ANSWERS):
        message = {"turn": widget.question["turn"], "action": "create", "value": str(truth[widget.row])}
        widget._receive(widget, message, [])
        times.append(time.process_time())
    assert learner.n_labels == ANSWERS
    print("median {:.0f} ms, longest {:.0f} ms".format(*np.percentile(1000 * np.diff(times), [50, 100])))


def waits(folder: Path, file: str, label: str, find: str | None = None) -> None:
    """Answers from a hidden column of a file."""
    learner = ActiveLearner(file, ignore=[label], find=find, log=folder / "log.db")
    time_answers(learner, read_table(file)[label].to_numpy())


def million(folder: Path) -> None:
    """Answers on 1,000,000 × 32."""
    X = np.random.default_rng(0).normal(size=(1_000_000, 32))
    time_answers(ActiveLearner(X, log=folder / "log.db"), X[:, :2].sum(axis=1) > 1)


def picture(folder: Path, review: str, path: str) -> None:
    """The widget in Chromium, some 400 records into a review of the SYNERGY collection."""
    from support.browser import answer, chromium, make_label, opened, shown_row

    records, data = pd.read_csv(review), folder / "review.csv"
    truth = np.where(records.label_included, "relevant", "not relevant")
    records[["title", "abstract"]].to_csv(data, index=False)
    learner = ActiveLearner(data, find="relevant", log=f"{data}.labels.db")
    for _ in range(57):
        learner.teach(rows := learner.query(7), truth[rows])
    settings = {"data": data, "highlight": "nudg,remind,default,randomi,physician"}
    with make_label(folder / "jupyter", **settings) as address, chromium() as browser:
        page = opened(browser, address, 1280, 800)
        page.locator(".caal-title").click()
        for _ in range(30):  # on to a record that shows the highlights
            answer(page, "1" if truth[shown_row(page)] == "relevant" else "2")
            if page.locator(".caal-row mark").count() > 3:
                break
        shown_row(page)
        page.locator(".caal").screenshot(path=path)


def stopping(_folder: Path) -> None:
    """Where the hint first fires, and balanced accuracy on held-out rows then and at 300 labels."""
    for name in BUNDLED:
        X, y = load_dataset(name)
        X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
        learner, fired = ActiveLearner(X), "never"
        hint = StoppingHint(learner)
        for n in range(1, 301):
            rows = learner.query(1)
            learner.teach(rows, y[rows])
            if fired == "never" and hint.check():
                fired = f"at {n} labels, {balanced_accuracy_score(y_test, learner.predict(X_test)):.1%}"
        print(f"{name}: {fired}; at 300, {balanced_accuracy_score(y_test, learner.predict(X_test)):.1%}")


def doubts(_folder: Path) -> None:
    """The doubts among 200 labels of each bundled set: as published, and with some changed at random."""
    lines = {}
    for name in BUNDLED:
        X, y = load_dataset(name)
        classes, y = np.unique(y, return_inverse=True)
        rng = np.random.default_rng(0)
        wrong = rng.random(len(y)) < FLIPPED
        noisy = np.where(wrong, (y + rng.integers(1, len(classes), len(y))) % len(classes), y)
        right, misled = _taught(X, y), _taught(X, noisy)
        listed = misled.doubts().index
        lines[name] = [
            len(right.doubts()),
            wrong[misled.labels.index].sum(),
            len(listed),
            wrong[listed].sum(),
        ]
    table = pd.DataFrame(lines, ["listed as published", "changed", "listed", "changed and listed"]).T
    print(table, table.sum(), sep="\n\n")


def _taught(X: Array, y: Array) -> ActiveLearner:
    learner = ActiveLearner(X)
    for _ in range(20):
        learner.teach(rows := learner.query(10), y[rows])
    return learner


if __name__ == "__main__":
    measures: list[Callable[..., None]] = [waits, million, stopping, doubts, picture]
    with tempfile.TemporaryDirectory() as scratch:
        {measure.__name__: measure for measure in measures}[sys.argv[1]](Path(scratch), *sys.argv[2:])
