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

    While all labels agree, every other row is instead the farthest from them, where rare classes tend to be.
    """

    outliers: bool = True
    max_rows: ClassVar[int] = 10_000

    def __call__(self, state: State, n: int) -> Array:
        views, n_labels = Views.of(state.pool), len(state.labels)
        points, sample = views.points(state.pool), views.sample
        similarity = state.pool.cached("similarity", lambda: points[sample].similarity(points[sample]))
        covered = _covered(state, points)
        searching = self.outliers and len(state.labels.classes) == 1
        free, rows = state.available.copy(), []
        for count in range(n_labels, n_labels + n):
            if (searching and count > 3 and count % 2 == 0) or not free[sample].any():
                row = _best(state, -covered, free)
            else:
                gains = np.full(len(free), -np.inf)
                gains[sample] = _sums_above(similarity, covered[sample])
                row = _best(state, gains, free)
            rows.append(row)
            free[row] = False
            covered = np.maximum(covered, points.similarity(points[[row]])[:, 0])
        return np.array(rows)


@dataclass(frozen=True)
class SettleDoubt:
    """Among the most doubtful rows, take those whose labels would remove most variance where there is doubt.

    Doubt comes from the method's model, whatever it is, and variance from a Gaussian process on the pool.
    Variance does not depend on what the labels turn out to be, so each row of a batch allows for the others.

    cover_first: the number of labels that `Cover` chooses.
    outlier_every: one row in this many is the farthest from all labels, in case a class is still unseen.
    """

    cover_first: int = 10
    outlier_every: int | None = 10
    max_rows: ClassVar[int] = 10_000

    def __call__(self, state: State, n: int) -> Array:
        n_labels = len(state.labels)
        rows = (
            Cover()(state, min(n, self.cover_first - n_labels)).tolist()
            if n_labels < self.cover_first
            else []
        )
        points, free = Views.of(state.pool).points(state.pool), state.available.copy()
        free[rows] = False
        every, counts = self.outlier_every, range(n_labels + len(rows) + 1, n_labels + n + 1)
        if n_outliers := sum(count % every == 0 for count in counts) if every else 0:
            covered = _covered(state, points)
            for _ in range(n_outliers):
                rows.append(_best(state, -covered, free))
                free[rows[-1]] = False
                covered = np.maximum(covered, points.similarity(points[rows[-1:]])[:, 0])
        if len(rows) == n:
            return np.array(rows)

        doubt, wanted = _doubt(state)
        share = max(0.3 * np.exp(-n_labels / 40), SHORT)  # the shortlist narrows as the model improves
        size = min(max(int(share * min(len(free), 2_000)), 2 * n), np.count_nonzero(state.available))
        shortlist = state.lowest(-wanted, size)
        while len(rows) < n:
            candidates = state.rng.permutation(shortlist[free[shortlist]])[
                : CANDIDATES + 2 * min(n - 1, ROUND)
            ]
            witnesses = np.concatenate([candidates, state.rng.permutation(len(free))[:WITNESSES]])
            weights = doubt[witnesses] ** 2
            weights[: len(candidates)] *= min(1, WITNESSES / len(free))
            known = _nearest_labels(
                points, np.append(state.labels.positions, rows).astype(np.intp), candidates
            )
            chosen = least_variance(
                points[known], points[witnesses], weights, len(candidates), min(n - len(rows), ROUND)
            )
            rows += candidates[chosen].tolist()
            free[rows] = False
        return np.array(rows)


SHORT, CB = 0.07, 0.3


def least_variance(known: Points, witnesses: Points, weights: Array, n_candidates: int, n: int) -> list[int]:
    """Greedily choose `n` of the first witnesses, to leave the least weighted posterior variance over all."""
    explained = witnesses.similarity(known) @ inverse_root(known.similarity(known), NOISE).T.astype(
        np.float32
    )
    covariance = witnesses[:n_candidates].similarity(witnesses) - explained[:n_candidates] @ explained.T
    weights, chosen = weights.astype(np.float32), []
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
    return doubt, doubt * (probabilities @ np.bincount(state.labels.y) ** -CB)


def _nearest_labels(points: Points, labelled: Array, candidates: Array) -> Array:
    """Bound the cost by keeping the labels that say most about the candidates."""
    if len(labelled) <= MAX_CENTRES:
        return labelled
    closeness = points[labelled].similarity(points[candidates]).max(axis=1)
    return labelled[np.argsort(-closeness)[:MAX_CENTRES]]


def _covered(state: State, points: Points) -> Array:
    """Each row's similarity to the nearest that has been labelled."""
    covered, labelled = np.zeros(len(points), np.float32), state.labels.positions
    for start in range(0, len(labelled), 32):
        covered = np.maximum(covered, points[labelled[start : start + 32]].similarity(points).max(axis=0))
    return covered


def _sums_above(similarity: Array, floor: Array) -> Array:
    blocks = np.array_split(similarity, 1 + len(similarity) // 100)  # small enough for the processor's cache
    return np.concatenate([np.maximum(block, floor) @ np.ones_like(floor) for block in blocks])


def _best(state: State, values: Array, free: Array) -> int:
    tied = (free & (values == values[free].max())).nonzero()[0]
    return int(tied[state.ranks[tied].argmin()])
