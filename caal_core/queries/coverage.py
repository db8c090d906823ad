"""`auto`'s queries: cover the pool, look at its edges for new classes, then settle the most doubt."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from caal_core.models.ensemble import MAX_CENTRES, inverse_root
from caal_core.models.views import Points, Views
from caal_core.parts import Array, State, as_probabilities

NOISE = 0.1
CANDIDATES, WITNESSES = 100, 700  # rows that are weighed as queries, and rows whose doubt is counted
ROUND = 50  # rows of a batch chosen from one set of candidates


@dataclass(frozen=True)
class Cover:
    """Take the row that adds most similarity to rows not yet covered, as MaxHerding does.

    outlier_every: while all labels agree, one row in this many is instead the farthest from them all,
        which is where rare classes tend to be.
    """

    outlier_every: int | None = 3
    max_rows: ClassVar[int] = 10_000

    def __call__(self, state: State, n: int) -> Array:
        coverage, n_labels = _Coverage(state), len(state.labels)
        every = self.outlier_every if len(state.labels.classes) == 1 else None
        far = [every and count % every == 0 for count in range(n_labels, n_labels + n)]
        return np.array([coverage.take_farthest() if is_far else coverage.take_central() for is_far in far])


@dataclass(frozen=True)
class SettleDoubt:
    """Among the most doubtful rows, take those whose labels would remove most variance where there is doubt.

    Doubt comes from the method's model, whatever it is, and variance from a Gaussian process on the pool.
    Variance does not depend on what the labels turn out to be, so each row of a batch allows for the others.

    cover_first: up to this many labels, cover the pool instead.
    outlier_every: one row in this many is the farthest from all labels, in case a class is still unseen.
    """

    cover_first: int = 10
    outlier_every: int | None = 16
    max_rows: ClassVar[int] = 10_000

    def __call__(self, state: State, n: int) -> Array:
        before, after, every = len(state.labels), len(state.labels) + n, self.outlier_every
        n_central = min(n, max(self.cover_first - before, 0))
        n_far = after // every - (before + n_central) // every if every else 0
        coverage = _Coverage(state)
        central = [coverage.take_central() for _ in range(n_central)]
        far = [coverage.take_farthest() for _ in range(n_far)]
        doubtful = _doubtful(state, n - n_central - n_far, central + far) if n > n_central + n_far else []
        return np.array(central + doubtful + far)


class _Coverage:
    """Each row's similarity to the nearest that is labelled or taken."""

    def __init__(self, state: State) -> None:
        self._state, self._views, self._free = state, Views.of(state.pool), state.available.copy()
        self._points = self._views.points(state.pool, "broad")
        self._covered = np.zeros(len(self._free), np.float32)
        self._uncounted = state.labels.positions.tolist()

    def take_farthest(self) -> int:
        return self._take(-self._catch_up())

    def take_central(self) -> int:
        sample = self._views.sample
        if not self._free[sample].any():
            return self.take_farthest()
        points, covered = self._points[sample], self._catch_up()[sample]
        similarity = self._state.pool.cached("similarity", lambda: points.similarity(points))
        blocks = np.array_split(similarity, 1 + len(sample) // 100)  # each fits the processor's cache
        gains = np.full(len(self._free), -np.inf)
        gains[sample] = np.concatenate(
            [np.maximum(block, covered) @ np.ones_like(covered) for block in blocks]
        )
        return self._take(gains)

    def _take(self, values: Array) -> int:
        tied = (self._free & (values == values[self._free].max())).nonzero()[0]
        row = int(tied[self._state.ranks[tied].argmin()])
        self._free[row] = False
        self._uncounted.append(row)
        return row

    def _catch_up(self) -> Array:
        while self._uncounted:
            rows, self._uncounted = self._uncounted[:32], self._uncounted[32:]
            self._covered = np.maximum(self._covered, self._points[rows].similarity(self._points).max(axis=0))
        return self._covered


def _doubtful(state: State, n: int, taken: list[int]) -> list[int]:
    points, free = Views.of(state.pool).points(state.pool, "local"), state.available.copy()
    free[taken] = False
    doubt, priority = _doubt(state)
    share = 0.3 / (1 + len(state.labels) / len(state.labels.classes) / 15)  # narrows as the model improves
    size = max(int(share * len(free)), 2 * n + len(taken))
    shortlist, rows = state.lowest(-priority, min(size, int(np.count_nonzero(state.available)))), list(taken)
    for done in range(0, n, ROUND):
        size = min(n - done, ROUND)
        candidates = state.rng.permutation(shortlist[free[shortlist]])[: CANDIDATES + 2 * (size - 1)]
        witnesses = np.concatenate([candidates, state.rng.permutation(len(free))[:WITNESSES]])
        weights = doubt[witnesses] ** 2
        weights[: len(candidates)] *= min(1, WITNESSES / len(free))  # their chance of being drawn
        known = _nearest(points, np.array([*state.labels.positions, *rows]), candidates)
        chosen = least_variance(points[known], points[witnesses], weights, len(candidates), size)
        rows += candidates[chosen].tolist()
        free[rows] = False
    return rows[len(taken) :]


def least_variance(known: Points, witnesses: Points, weights: Array, n_candidates: int, n: int) -> list[int]:
    """Greedily choose `n` of the first witnesses, to leave the least weighted posterior variance over all."""
    explained = witnesses.similarity(known) @ inverse_root(known.gram(), NOISE).T.astype(np.float32)
    covariance = witnesses[:n_candidates].similarity(witnesses) - explained[:n_candidates] @ explained.T
    weights = weights.astype(np.float32)
    chosen: list[int] = []
    while True:
        variances = covariance.diagonal() + NOISE
        gains = covariance**2 @ weights / variances
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        if len(chosen) == n:
            return chosen
        covariance -= np.outer(covariance[:, best] / variances[best], covariance[best])


def _doubt(state: State) -> tuple[Array, Array]:
    """How close each row's two likeliest classes are; and that, raised where those have few labels."""
    probabilities = as_probabilities(state.scores)
    first, second = np.zeros((2, len(probabilities)))
    for column in probabilities.T:
        first, second = np.maximum(first, column), np.maximum(second, np.minimum(first, column))
    doubt = 1 - (first - second)
    return doubt, doubt * (probabilities @ np.bincount(state.labels.y) ** -0.3)


def _nearest(points: Points, labelled: Array, candidates: Array) -> Array:
    """Bound the cost by keeping the labels that say most about the candidates."""
    if len(labelled) <= MAX_CENTRES:
        return labelled
    closeness = points[labelled].similarity(points[candidates]).max(axis=1)
    return labelled[np.argsort(-closeness)[:MAX_CENTRES]]
