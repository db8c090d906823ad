"""When a search with `find=` can stop, by the hypergeometric test of Callaghan and Müller-Hansen (2020).

The rows read lately are taken as a random sample of those that were then unread. If they hold too few finds
for many more to be left, recall is high. A ranking that beats chance only makes the test more cautious.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from caal_core.find.search import is_class
from caal_core.parts import Array

if TYPE_CHECKING:
    from caal_core.learner.active_learner import ActiveLearner

MAX_WINDOWS = 150  # with more finds than this, only some of the longer windows are tried
BOUNDS = np.arange(1, 20) / 20  # the recalls that are claimed on the way to the target


@dataclass(frozen=True, eq=False)
class RecallEstimate:
    """How far a search has come. `str` of it is a sentence for the reader.

    Attributes
    ----------
    hits : for each row read, in order, whether it was a find.
    unread : the number of rows without a label.
    found_before : finds that were no part of the reading: labels that came with the file, or from an audit.
    recall, confidence : what must be shown before stopping.
    """

    hits: Array
    unread: int
    found_before: int = 0
    recall: float = 0.95
    confidence: float = 0.95

    def __post_init__(self) -> None:
        for name in ("recall", "confidence"):
            if not 0 < getattr(self, name) < 1:
                raise ValueError(f"{name} must lie between 0 and 1, such as 0.95, not {getattr(self, name)}.")

    def __str__(self) -> str:
        sure = f"with {100 * self.confidence:g}% confidence"
        if not self.unread:
            return f"Every row is read: {self.found:,} found."
        if self.stop:
            return f"{100 * self.recall:g}% found, {sure}. You can stop."
        so_far = f"{self.found:,} found in {self.read:,} read"
        return f"{so_far}; at least {self.at_least:.0%} of all, {sure}." if self.at_least else f"{so_far}."

    __repr__ = __str__

    @property
    def read(self) -> int:
        """The number of rows read."""
        return len(self.hits)

    @property
    def found(self) -> int:
        """The number of finds, those from before the reading included."""
        return self.found_before + int(np.count_nonzero(self.hits))

    @property
    def rows(self) -> int:
        """The number of rows there were to read."""
        return self.read + self.unread

    @property
    def curve(self) -> Array:
        """The number found after each row read."""
        return self.found_before + np.cumsum(self.hits, dtype=int)

    @cached_property
    def p_value(self) -> float:
        """Against the hypothesis that recall is below the target, as the paper and `buscarpy` give it."""
        return self._p_value(self.recall)

    @property
    def level(self) -> float:
        """What `p_value` must fall below. It allows for testing after every row, and on many windows.

        Without that, a ranking no better than chance stops too soon several times as often as it may.
        `support.text.promise` simulates both.
        """
        return (1 - self.confidence) / (1 + np.log1p(self.found) ** 2 / 4)

    @property
    def stop(self) -> bool:
        """Whether the target has been shown to be met."""
        return bool(self.p_value < self.level)

    @cached_property
    def at_least(self) -> float:
        """The greatest recall, in steps of 5%, that can be claimed with the confidence asked for."""
        n_shown = bisect_left(BOUNDS, True, key=lambda recall: self._p_value(recall) >= self.level)
        return float(BOUNDS[n_shown - 1]) if n_shown else 0.0

    def _p_value(self, recall: float) -> float:
        from scipy.stats import hypergeom

        missed = int(self.found / recall + 1e-9) + 1 - self.found  # the fewest that put recall below target
        if missed > self.unread:
            return 0.0
        # A window ends with the last row read. Of those with equally many finds, the longest says most.
        starts = np.append(np.flatnonzero(self.hits)[::-1] + 1, 0)
        finds = np.arange(len(starts))
        if len(finds) > MAX_WINDOWS:
            finds = np.unique(np.geomspace(1, len(finds), MAX_WINDOWS).round().astype(int)) - 1
        lengths = self.read - starts[finds]
        return float(hypergeom.cdf(finds, self.unread + lengths, finds + missed, lengths).min())


def recall_estimate(learner: ActiveLearner, recall: float = 0.95, confidence: float = 0.95) -> RecallEstimate:
    """Say whether a search has found enough of its class to stop.

    The test holds if rows were labelled in the order in which the learner asked for them. Labels from the
    pool's own column and from audits count as found, but not as evidence. Skipped rows count as unread.

    Parameters
    ----------
    learner : a learner with `find=`.
    recall : the part of the class that must have been found.
    confidence : how sure that must be.

    Examples
    --------
    >>> from caal_core import ActiveLearner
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
    if learner.find is None:
        raise ValueError('Recall is estimated for a search: give the learner find="the class".')
    answered = [entry for entry in learner.entries_as_taken if entry.label is not None]
    wanted = {label: is_class(label, learner.find) for label in {entry.label for entry in answered}}
    hits = np.array([wanted[entry.label] for entry in answered], bool)
    in_turn = np.array([entry.status == "labelled" and not entry.from_column for entry in answered], bool)
    unread = learner.n_rows - len(answered)
    return RecallEstimate(hits[in_turn], unread, int(hits[~in_turn].sum()), recall, confidence)
