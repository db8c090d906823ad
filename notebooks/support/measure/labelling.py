"""The measurements and the picture in docs/labelling.md.

python -m support.measure.labelling waits FILE LABEL_COLUMN [CLASS_TO_FIND]
python -m support.measure.labelling million
python -m support.measure.labelling stopping
python -m support.measure.labelling picture Nagtegaal_2019.csv.gz docs/labelling.png
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split
from test_browser import answer, labelling, shown_row

from caal_core import ActiveLearner, load_dataset, read_table
from caal_core.data.datasets import BUNDLED
from caal_core.labelling import Labeller, StoppingHint


def time_answers(learner, truth):
    """The kernel's CPU time for each of 150 answers: storing it, the next row, and the chart."""
    widget, times = Labeller(learner), [time.process_time()]
    for _ in range(150):
        message = {"turn": widget.question["turn"], "action": "new", "value": str(truth[widget.row])}
        widget._receive(widget, message, [])
        times.append(time.process_time())
    assert learner.n_labels == 150
    print("median {:.0f} ms, longest {:.0f} ms".format(*np.percentile(1000 * np.diff(times), [50, 100])))


def waits(folder, file, label, find=None):
    """Answers from a hidden column of a file."""
    time_answers(
        ActiveLearner(file, ignore=[label], find=find, log=folder / "log.db"), read_table(file)[label]
    )


def million(folder):
    """Answers on 1,000,000 × 32."""
    X = np.random.default_rng(0).normal(size=(1_000_000, 32))
    time_answers(ActiveLearner(X, log=folder / "log.db"), X[:, :2].sum(axis=1) > 1)


def picture(folder, review, path):
    """The widget in Chromium, 400 records into a review of the SYNERGY collection."""
    records, data = pd.read_csv(review), folder / "review.csv"
    truth = np.where(records.label_included, "relevant", "not relevant")
    records[["title", "abstract"]].to_csv(data, index=False)
    learner = ActiveLearner(data, find="relevant", log=f"{data}.labels.db")
    for _ in range(133):
        learner.teach(rows := learner.query(3), truth[rows])
    with labelling(data) as visit:
        page = visit()
        page.locator(".caal-title").click()
        answer(page, "1" if truth[shown_row(page)] == "relevant" else "2")
        shown_row(page)
        page.locator(".caal").screenshot(path=path)


def stopping(_folder):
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure = {"waits": waits, "million": million, "stopping": stopping, "picture": picture}[sys.argv[1]]
        measure(Path(scratch), *sys.argv[2:])
