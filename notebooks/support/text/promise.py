"""How often the stopping test stops too soon: in a tidy search, and in the ways that people really work."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pandas as pd

from caal_core.find.stopping import RecallTest
from caal_core.labelling.recall import recall_estimate
from caal_core.learner.active_learner import ActiveLearner
from caal_core.methods import Method
from caal_core.parts import Array, Model, Rows, TrainingSet

RECALL = CONFIDENCE = 0.95
TOO_SOON = 0.8  # a stop at a lower recall than this is too unlikely to look for in a tidy search
RULES: dict[str, Callable[[RecallTest], bool]] = {
    "ours": lambda test: test.holds(RECALL, CONFIDENCE),
    "p < 0.05": lambda test: test.p_value(RECALL) < 1 - CONFIDENCE,
}
ROWS, FINDS = 300, 41  # of an untidy search. Three finds must be missed for recall to fall short
HARD = 0.1  # the share of the finds that people skip or disagree on

type Habit = Callable[[Array, Array, np.random.Generator], Iterator[ActiveLearner]]


def stops(hits: Array, given: int = 0) -> dict[str, int]:
    """The number of rows read when each rule first says stop, given a whole order and the finds before it."""

    def after(n: int) -> RecallTest:
        return RecallTest.in_turn(hits[:n], len(hits) - n, given)

    # The p-value falls with every miss, so a rule that holds anywhere in a run of misses holds at its end.
    ends, found = [*np.flatnonzero(hits).tolist(), len(hits)], {}
    for before, end in zip([-1, *ends], ends, strict=False):
        test = after(end)
        for name, rule in RULES.items():
            if name not in found and rule(test):
                found[name] = bisect_left(range(end), True, before + 1, key=lambda n: RULES[name](after(n)))
        if len(found) == len(RULES):
            break
    return found


def early_stops(n_rows: int, n_finds: int, odds: float, runs: int, hidden: float = 0.0) -> dict[str, float]:
    """The part of simulated searches that each rule ends before 95% is found, if consulted after every row.

    A wanted row has `odds` times another's chance of being read next, but for a part of them, `hidden`,
    that the ranking cannot tell from the rest.
    """
    rng, early = np.random.default_rng([n_rows, n_finds]), []
    for _ in range(runs):
        waits = rng.exponential(size=n_rows)
        waits[math.ceil(hidden * n_finds) : n_finds] /= odds
        hits = waits.argsort() < n_finds
        # Recall is under 95% until the next of these finds.
        ends = np.flatnonzero(hits)[int(TOO_SOON * n_finds) : math.ceil(RECALL * n_finds - 1e-9)]
        tests = [RecallTest.in_turn(hits[:end], n_rows - end) for end in ends]
        early.append({name: any(map(rule, tests)) for name, rule in RULES.items()})
    return pd.DataFrame(early).mean().to_dict()


def simulate(sizes: Iterable[int], runs: int, n_rows: int = 2_000) -> pd.DataFrame:
    """`early_stops` for classes of these sizes, by a useless ranking and by one that is blind to a tenth."""
    rankings = {"no better than chance": (1, 0.0), "good, but blind to 10%": (30, 0.1)}
    rates = {
        (name, size): early_stops(n_rows, size, odds, runs, hidden)
        for name, (odds, hidden) in rankings.items()
        for size in sizes
    }
    return pd.DataFrame.from_dict(rates, "index").rename_axis(["ranking", "rows of the class"])


def sorted_sheets(X: Array, y: Array, rng: np.random.Generator) -> Iterator[ActiveLearner]:
    """Sheets of 135 rows are sorted with the finds on top, and then read in a few lines at a time."""
    learner = _started(X, y)
    while len(rows := learner.hold(135, "sheet")):
        for some in map(list, batched(rows[np.argsort(-y[rows])], 6, strict=False)):
            learner.teach(some, y[some])
            yield learner


def several_people(X: Array, y: Array, rng: np.random.Generator) -> Iterator[ActiveLearner]:
    """Three people hold ten rows each. One is slow. A fourth disputes some finds, which stay unsettled."""
    learner = _started(X, y)
    held = {name: learner.hold(10, name) for name in "abc"}
    while held:
        speeds = np.array([1 if name == "c" else 4 for name in held])
        learner.annotator = name = str(rng.choice(list(held), p=speeds / speeds.sum()))
        learner.teach(rows := held.pop(name), y[rows])
        learner.annotator = "d"
        learner.teach(disputed := rows[_are_hard(y[rows], rng)], 0 * disputed)
        if len(rows := learner.hold(10, name)):
            held[name] = rows
        yield learner


def skipped_rows(X: Array, y: Array, rng: np.random.Generator) -> Iterator[ActiveLearner]:
    """Some finds are skipped, and no other row is."""
    learner = _started(X, y)
    while len(rows := learner.query(6)):
        is_hard = _are_hard(y[rows], rng)
        learner.skip(rows[is_hard])
        learner.teach(rows[~is_hard], y[rows[~is_hard]])
        yield learner


def appended_rows(X: Array, y: Array, rng: np.random.Generator) -> Iterator[ActiveLearner]:
    """A search has put its finds first and read nine tenths, when twenty rows come that hold three more."""
    late = np.concatenate([np.flatnonzero(y)[-3:], np.flatnonzero(y == 0)[-17:]])
    early = np.setdiff1d(np.arange(len(y)), late)
    X, y = np.vstack([X[early] + y[early, None], X[late]]), y[np.append(early, late)]
    with TemporaryDirectory() as folder:
        learner = _started(X[: -len(late)], y, log := Path(folder, "labels.db"))
        learner.teach(rows := learner.query(int(0.9 * learner.n_rows)), y[rows])
        learner = ActiveLearner(X, AS_GIVEN, log=log)
        while len(rows := learner.query(6)):
            yield learner
            learner.teach(rows, y[rows])


HABITS: dict[str, Habit] = {
    habit.__name__.replace("_", " "): habit
    for habit in (sorted_sheets, several_people, skipped_rows, appended_rows)
}


def early_stops_by(habit: Habit, runs: int) -> dict[str, float]:
    """The part of searches that a real learner ends too soon, if it ranks no better than chance.

    Beside it is the part that the same test would end, if it went by the order of the answers.
    """
    rng, early = np.random.default_rng(0), []
    y = np.append([1, 0], np.arange(ROWS - 2) < FINDS - 1)
    for _ in range(runs):
        stopped = {"ours": False, "by the order of the answers": False}
        for learner in habit(rng.random((ROWS, 1)), y, rng):
            hits = learner.labels.to_numpy(int)
            if hits.sum() >= RECALL * FINDS or stopped["ours"]:
                break
            if len(hits) > ROWS / 2:  # an earlier stop is too unlikely to look for
                stopped["ours"] = recall_estimate(learner).stop
                naive = RecallTest.in_turn(hits[2:], ROWS - len(hits), 1)
                stopped["by the order of the answers"] |= RULES["ours"](naive)
        early.append(stopped)
    return pd.DataFrame(early).mean().to_dict()


def simulate_habits(runs: int) -> pd.DataFrame:
    """`early_stops_by` each of the habits."""
    rates = {name: early_stops_by(habit, runs) for name, habit in HABITS.items()}
    return pd.DataFrame.from_dict(rates, "index").rename_axis("habit")


class FirstColumn(Model):
    """Learns nothing: a row's score is its first feature."""

    @classmethod
    def bind(cls, pool: Rows) -> Self:
        return cls()

    def fit(self, train: TrainingSet) -> None:
        pass

    def scores(self, rows: Rows) -> Array:
        return rows.X[:, 0]


AS_GIVEN = Method("as given", model=FirstColumn)


def _started(X: Array, y: Array, log: Path | None = None) -> ActiveLearner:
    learner = ActiveLearner(X, AS_GIVEN, find=1, log=log)
    learner.teach([0, 1], y[:2])
    return learner


def _are_hard(labels: Array, rng: np.random.Generator) -> Array:
    return (labels == 1) & (rng.random(len(labels)) < HARD)
