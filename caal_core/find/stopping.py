"""The hypergeometric test of recall (Callaghan and Müller-Hansen, 2020), on a record of what was asked.

The rows asked lately, a window, are taken as a random sample of those that could then be asked. If they hold
too few finds for many more to be left, recall is high. A ranking that beats chance only makes the test more
cautious. An unread row that could not be asked throughout a window is one of which that window says
nothing, so there it counts as a find that was missed.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from math import exp, lgamma
from typing import NamedTuple

import numpy as np

from caal_core.parts import Array
from caal_core.solvers.compiling import compiled

MAX_WINDOWS = 150  # with more finds than this, only some of the longer windows are tried
NEVER = np.iinfo(np.int32).max  # the place from which a row can be asked, if it cannot be now


class Outcome(IntEnum):
    """What became of a row that was asked."""

    OTHER = 0
    FIND = 1
    PASSED = 2  # left without an answer, and free to be asked again
    WAITING = 3  # skipped, in conflict, or held by someone


class _Windows(NamedTuple):
    """For each window, which ends with the last row answered."""

    finds: Array  # the rows in it that are or may be finds
    others: Array  # the rest of them, if they were in the pool when it began
    hidden: Array  # the unread rows that could not be asked throughout it


@dataclass(frozen=True, eq=False)
class RecallTest:
    """The evidence that few finds are left. A place is a position in the order of asking.

    Attributes
    ----------
    outcomes : an `Outcome` for each row asked, up to the last that was answered.
    joined : for each of those rows, the place from which it has been in the pool.
    free : for each unread row, the place from which it could be asked without a break; in rising order.
    found : the number of finds, asked or not.
    """

    outcomes: Array
    joined: Array
    free: Array
    found: int

    @staticmethod
    def in_turn(hits: Array, unread: int, found_before: int = 0) -> RecallTest:
        """The test for a fixed pool, in which every row asked was answered."""
        outcomes, found = np.asarray(hits, np.int8), found_before + int(np.count_nonzero(hits))
        return RecallTest(outcomes, np.zeros(len(hits), int), np.zeros(unread, int), found)

    @property
    def waiting(self) -> int:
        """The number of unread rows that no query can return now."""
        return len(self.free) - int(self.free.searchsorted(NEVER))

    def level(self, confidence: float) -> float:
        """What the p-value must fall below. It allows for testing after every row, and on many windows.

        Without that, a ranking no better than chance stops too soon several times as often as it may.
        `support.text.promise` simulates both.
        """
        return float((1 - confidence) / (1 + np.log1p(self.found) ** 2 / 4))

    def p_value(self, recall: float, more: int = 0) -> float:
        """Against the hypothesis that recall is below the target, after `more` rows without a find.

        For `in_turn`, it is what the paper and `buscarpy` give.
        """
        missed = int(self.found / recall + 1e-9) + 1 - self.found  # the fewest that put recall below target
        if missed > len(self.free) - more:
            return 0.0
        finds, others, hidden = (counts[self._windows.hidden < missed] for counts in self._windows)
        if not len(finds):
            return 1.0
        population = len(self.free) - hidden + finds + others
        drawn = finds + others + (more - hidden).clip(min=0)  # the hidden rows may come first
        return float(hypergeometric_cdf(finds, population, finds + missed - hidden, drawn).min())

    def holds(self, recall: float, confidence: float, more: int = 0) -> bool:
        """Whether that recall has been shown, or would be after `more` rows without a find."""
        return self.p_value(recall, more) < self.level(confidence)

    def rows_needed(self, recall: float, confidence: float) -> int:
        """How many new rows without a find would show it, if none of the waiting rows is a find either."""
        outcomes = np.where(self.outcomes == Outcome.WAITING, Outcome.OTHER, self.outcomes)
        test = replace(self, outcomes=outcomes, free=self.free[: len(self.free) - self.waiting])
        return bisect_left(range(len(test.free)), True, key=lambda n: test.holds(recall, confidence, n))

    @cached_property
    def _windows(self) -> _Windows:
        """Of windows with equal finds and hidden rows, the longest says most."""
        size, is_other = len(self.outcomes), self.outcomes == Outcome.OTHER
        after_finds = np.append(np.flatnonzero(~is_other)[::-1] + 1, 0)
        after_changes = np.unique(np.append(self.free, size).clip(max=size))[::-1]
        starts = np.union1d(_some(after_finds), _some(after_changes))
        places = np.flatnonzero(is_other)
        others = np.sort(self.joined[places]).searchsorted(starts, "right") - places.searchsorted(starts)
        finds = size - starts - (len(places) - places.searchsorted(starts))
        return _Windows(finds, others, len(self.free) - self.free.searchsorted(starts, "right"))


@compiled
def hypergeometric_cdf(most: Array, population: Array, marked: Array, drawn: Array) -> Array:
    """`scipy.stats.hypergeom.cdf`, which takes too long to follow every answer in a large pool.

    The tail that lies away from the mean is summed, each term from the last, until they no longer count.
    """
    chances = np.empty(len(most))
    for i in range(len(most)):
        N, K, n = population[i], marked[i], drawn[i]
        is_lower = most[i] * N < K * n
        k, tail = most[i] + (not is_lower), 0.0
        if max(0, n + K - N) <= k <= min(K, n):
            term = exp(_log_choose(K, k) + _log_choose(N - K, n - k) - _log_choose(N, n))
            while term > 1e-17 * tail:
                tail += term
                if is_lower:
                    term, k = term * k * (N - K - n + k) / ((K - k + 1) * (n - k + 1)), k - 1
                else:
                    term, k = term * (K - k) * (n - k) / ((k + 1) * (N - K - n + k + 1)), k + 1
        chances[i] = tail if is_lower else 1 - tail
    return chances


@compiled
def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _some(starts: Array) -> Array:
    """At most `MAX_WINDOWS` of these, the first ones most densely."""
    if len(starts) <= MAX_WINDOWS:
        return starts
    return starts[np.unique(np.geomspace(1, len(starts), MAX_WINDOWS).round().astype(int)) - 1]
