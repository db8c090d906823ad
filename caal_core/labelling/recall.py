"""When a search with `find=` can stop, from the learner's record of what it asked."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caal_core.find.search import is_class
from caal_core.find.stopping import NEVER, Outcome, RecallTest
from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array

BOUNDS = np.arange(1, 20) / 20  # the recalls that are claimed on the way to the target
UNREAD = -1  # beside the outcomes of rows that have a label


@dataclass(frozen=True, eq=False)
class RecallEstimate:
    """How far a search has come. `str` of it tells the reader whether to go on.

    Attributes
    ----------
    test : the evidence.
    recall, confidence : what must be shown before stopping.
    read_before : the labelled rows that were not asked for.
    """

    test: RecallTest
    recall: float = 0.95
    confidence: float = 0.95
    read_before: int = 0

    def __post_init__(self) -> None:
        for name in ("recall", "confidence"):
            if not 0 < getattr(self, name) < 1:
                raise ValueError(f"{name} must lie between 0 and 1, such as 0.95, not {getattr(self, name)}.")

    def __str__(self) -> str:
        target = f"{100 * self.recall:g}% found, with {100 * self.confidence:g}% confidence"
        if not self.unread:
            return f"Every row is read: {self.found:,} found."
        if self.stop:
            return f"{target}. You can stop."
        so_far = f"{self.found:,} found in {self.read_before + self.read:,} read"
        return f"Keep reading: {so_far}. To show {target}, {self._remaining()}."

    __repr__ = __str__

    @cached_property
    def hits(self) -> Array:
        """For each row that was asked and has a label, in the order of asking, whether it is a find."""
        outcomes = self.test.outcomes
        return outcomes[outcomes <= Outcome.FIND] == Outcome.FIND

    @property
    def read(self) -> int:
        """The number of those rows."""
        return len(self.hits)

    @property
    def unread(self) -> int:
        """The number of rows without a label."""
        return len(self.test.free)

    @property
    def found(self) -> int:
        """The number of finds, asked or not."""
        return self.test.found

    @property
    def found_before(self) -> int:
        """The finds that were not asked for: labels that came with the file, or from a search or an audit."""
        return self.found - int(np.count_nonzero(self.hits))

    @property
    def curve(self) -> Array:
        """The number found after each row read."""
        return self.found_before + np.cumsum(self.hits, dtype=int)

    @cached_property
    def p_value(self) -> float:
        """Against the hypothesis that recall is below the target."""
        return self.test.p_value(self.recall)

    @property
    def stop(self) -> bool:
        """Whether the target has been shown to be met."""
        return self.p_value < self.test.level(self.confidence)

    @cached_property
    def to_read(self) -> int:
        """About how many more rows without a find would reach the target, those that are waiting included."""
        return 0 if self.stop else self.test.waiting + self.test.rows_needed(self.recall, self.confidence)

    @cached_property
    def at_least(self) -> float:
        """The greatest recall, in steps of 5%, that can be claimed with the confidence asked for."""
        n_shown = bisect_left(BOUNDS, True, key=lambda recall: not self.test.holds(recall, self.confidence))
        return float(BOUNDS[n_shown - 1]) if n_shown else 0.0

    def _remaining(self) -> str:
        waiting, new = self.test.waiting, self.to_read - self.test.waiting
        steps = [f"read about {new:,} more without a find"] if new else []
        if waiting:
            steps.append(f"decide the {waiting:,} skipped, in conflict or handed out")
        return " and ".join(steps)


def recall_estimate(learner: ActiveLearner, recall: float = 0.95, confidence: float = 0.95) -> RecallEstimate:
    """Say whether a search has found enough of its class to stop.

    The evidence is the order in which the learner asked for rows, whatever the order of the answers. Labels
    that it did not ask for count as found, but not as evidence. A row that is skipped, in conflict or handed
    out counts as a find that was missed. So does a new row, for all the evidence from before it came.

    Parameters
    ----------
    learner : a learner with `find=`.
    recall : the part of the class that must have been found.
    confidence : how sure that must be.

    Examples
    --------
    >>> X = np.arange(400.0)[:, None]
    >>> learner = ActiveLearner(X, find=True)
    >>> while not (estimate := recall_estimate(learner)).stop:
    ...     rows = learner.query(10)
    ...     learner.teach(rows, X[rows, 0] >= 300)
    >>> estimate
    95% found, with 95% confidence. You can stop.
    >>> estimate.found, estimate.unread > 100
    (100, True)
    """
    with learner.ledger.lock:
        test = _evidence(learner, row_outcomes(learner))
    n_unasked = learner.n_rows - len(test.free) - int(np.sum(test.outcomes <= Outcome.FIND))
    return RecallEstimate(test, recall, confidence, n_unasked)


def row_outcomes(learner: ActiveLearner) -> Array:
    """For each row of a search, `Outcome.FIND` or `Outcome.OTHER` by its label, or else `UNREAD`."""
    if (wanted := learner.find) is None:
        raise ValueError('This is for a search: give the learner find="the class".')
    labels = {entry.row: entry.label for entry in learner.entries if entry.label is not None}
    is_find = {label: is_class(label, wanted) for label in set(labels.values())}
    outcomes = np.full(learner.n_rows, UNREAD, np.int8)
    outcomes[list(labels)] = [is_find[label] for label in labels.values()]
    return outcomes


def _evidence(learner: ActiveLearner, outcomes: Array) -> RecallTest:
    order, times, pools = _first_askings(learner)
    n_used = int(np.flatnonzero(outcomes[order] != UNREAD).max(initial=-1)) + 1
    order = order[:n_used]  # rows asked after the last answer have missed no window
    # Two processes may ask from different versions of the pool, so the oldest still to come counts.
    joined = np.minimum.accumulate(pools[:n_used][::-1])[::-1].searchsorted(learner.arrivals)

    is_unread, free = outcomes == UNREAD, np.where(learner.available, joined, NEVER)
    passed = order[is_unread[order]]
    since = np.array([learner.ledger.free_since(row) for row in passed.tolist()])
    places = np.maximum(times[:n_used].searchsorted(since, "right"), np.flatnonzero(is_unread[order]) + 1)
    free[passed] = np.where(np.isinf(since), NEVER, np.maximum(places, joined[passed]))

    asked = np.where(free[order] == NEVER, Outcome.WAITING, Outcome.PASSED)
    asked = np.where(is_unread[order], asked, outcomes[order])
    found = int(np.sum(outcomes == Outcome.FIND))
    return RecallTest(asked, np.minimum(joined[order], np.arange(n_used)), np.sort(free[is_unread]), found)


def _first_askings(learner: ActiveLearner) -> tuple[Array, Array, Array]:
    """The rows that this search asked for, in order, and the time and the pool of each one's first asking."""
    began = learner.search_began
    askings = sorted((a for a in learner.ledger.askings.record if a.time >= began), key=lambda a: a.time)
    rows = np.array([row for asking in askings for row in asking.rows], np.intp)
    of_asking = np.arange(len(askings)).repeat([len(asking.rows) for asking in askings])
    first = np.sort(np.unique(rows, return_index=True)[1])
    first = first[rows[first] >= 0]
    times, pools = np.array([a.time for a in askings]), np.array([a.pool for a in askings], int)
    return rows[first], times[of_asking[first]], pools[of_asking[first]]
