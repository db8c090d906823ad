"""`auto`'s queries: cover the pool, search it for more classes, and settle doubt."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from caal_core.auto.constants import CONSTANTS, TYPICAL_LABELS, Constants
from caal_core.auto.coverage import Coverage, Outliers
from caal_core.auto.text import text_geometry
from caal_core.auto.views import geometry, sample_of
from caal_core.goals.calibration import as_logits, softmax
from caal_core.parts import Array, Rows, State

CANDIDATES, WITNESSES = 40, 300  # rows that are weighed as the next query, and doubtful rows to cover
FIRST_SEARCH = range(2, 12)  # the places in a first batch that search; later ones cover the pool by turns
JITTER = 0.05  # of the search's values, so that seeds differ
MAX_SCARCITY, MAX_GROWTH = 4, 10  # bound the log ratio of two classes' labels, and the labels' multiple
TINY = 1e-4  # keeps a logarithm finite

Choice = tuple[Array, Array]  # some candidates for the next row, and their values


@dataclass(frozen=True)
class SettleDoubt:
    """A start and a query in one. Each row of a batch is chosen as if those before it were labelled.

    The first rows cover the pool, as MaxHerding's do, and then search its outliers until two classes are
    known. After that a row is wanted if it is near the goal's cut, likely to be of a class with few labels,
    far from every label, and typical of other doubtful rows. Doubt comes from the method's model.
    """

    constants: Constants = CONSTANTS
    max_rows: ClassVar[int] = 10_000
    reads_texts: ClassVar[bool] = True

    def bind(self, pool: Rows) -> Callable[[State, int], Array]:
        """The query for this pool, which keeps each row's distance from the labels."""
        labelled = Coverage(
            geometry(pool) if pool.texts is None else np.ascontiguousarray(text_geometry(pool).T)
        )

        def query(state: State, n: int) -> Array:
            labelled.add(state.labels.positions[labelled.count :])
            batch = _Batch(state, copy(labelled), self.constants)
            for _ in range(n):
                batch.take(*batch.next_choice())
            return np.array(batch.rows)

        return query


class _Batch:
    def __init__(self, state: State, coverage: Coverage, constants: Constants) -> None:
        self.rows: list[int] = []
        self._state, self._coverage, self._constants = state, coverage, constants
        self._free = state.available.nonzero()[0]

    def take(self, candidates: Array, values: Array) -> None:
        tied = candidates[values == values.max()]
        row = int(tied[self._state.ranks[tied].argmin()])
        self.rows.append(row)
        self._free = self._free[self._free != row]
        self._coverage.add(np.array([row]))

    def next_choice(self) -> Choice:
        labels, count = self._state.labels, self._coverage.count
        if len(labels.classes) < 2:
            unseen = len(self.rows) >= FIRST_SEARCH.stop and count % 3  # such a batch may hold many classes
            is_text = self._state.pool.texts is not None  # whose outliers are scraps, not rare classes
            return (
                self._central() if count < FIRST_SEARCH.start or unseen or is_text else self._outlying(count)
            )
        if len(labels) < self._constants.cover_first:
            return self._central()
        every = self._constants.search_every
        return self._far_group() if count % every == 0 or count == every // 2 else self._doubtful()

    def _central(self) -> Choice:
        """A random few are weighed, so that no one unlucky set of first rows starts every seed."""
        candidates = self._state.rng.choice(self._free, min(len(self._free), CANDIDATES), replace=False)
        return candidates, self._coverage.gains(candidates, sample_of(len(self._state.pool)))

    def _outlying(self, count: int) -> Choice:
        """Far from the labels and, in turn, isolated, at the edge, in a tight cluster, or anywhere."""
        outliers, constants, size = self._outliers, self._constants, len(self._state.pool)
        isolated, noise = constants.search_outliers * outliers.isolation, self._state.rng.gumbel(size=size)
        edge, cluster = (
            constants.search_outliers * outliers.radius,
            -constants.search_clusters * outliers.spacing,
        )
        kinds = (isolated, edge, cluster, isolated, noise)
        values = self._remoteness() + kinds[(count - FIRST_SEARCH.start) % len(kinds)] + JITTER * noise
        return self._free, values[self._free]

    def _far_group(self) -> Choice:
        """Among the farthest rows, those that lie together are likelier to be a class than the strays are."""
        candidates = self._best(self._coverage.gaps)
        together = np.log(self._coverage.gains(candidates, candidates) + 10 * TINY)
        return candidates, together + 2 * self._remoteness()[candidates]

    def _doubtful(self) -> Choice:
        worth, witnesses = self._doubts
        worth = worth + self._remoteness()
        candidates = self._best(worth)
        typicality = np.log(self._coverage.gains(candidates, witnesses) + TINY)
        weight = (
            self._constants.typicality_weight
            * (len(self._state.labels.classes) / 2) ** self._constants.typicality_growth
        )
        return candidates, worth[candidates] + weight * typicality

    @cached_property
    def _doubts(self) -> tuple[Array, Array]:
        """Each row's worth as a query, wherever the labels lie, and a sample of the doubtful rows."""
        state, constants = self._state, self._constants
        counts = np.bincount(state.labels.y).astype(np.float32)
        # Leaning against a class with few labels moves the doubt into it, where more of it can be found.
        lean = constants.rare_lean * np.log(counts.max() / counts).clip(max=MAX_SCARCITY)[:, None]
        probabilities = softmax(constants.doubt_sharpness * as_logits(state.scores.astype(np.float32)) - lean)
        first, second = np.zeros((2, len(state.pool)), np.float32)
        for row in probabilities:
            first, second = np.maximum(first, row), np.maximum(second, np.minimum(first, row))
        doubt = 1 + TINY - (first - second)
        growth = min(len(state.labels) / TYPICAL_LABELS, MAX_GROWTH) ** constants.doubt_growth
        worth = (
            constants.doubt_weight * growth * np.log(doubt)
            + constants.rarity_weight * np.log((1 / counts) @ probabilities)
            + constants.disagreement_weight
            * np.log(state.model.disagreement() + constants.disagreement_floor)
            - constants.outlier_penalty * self._outliers.isolation
        )
        weights = np.cumsum(np.sqrt(doubt), dtype=float)
        places = (np.arange(WITNESSES) + state.rng.random()) / WITNESSES
        return worth, weights.searchsorted(places * weights[-1])

    @property
    def _outliers(self) -> Outliers:
        return self._state.pool.cached("outliers", lambda: Outliers.of(self._coverage.X))

    def _remoteness(self) -> Array:
        return np.log(self._coverage.gaps + self._constants.gap_floor)

    def _best(self, values: Array) -> Array:
        free = self._free
        return free[np.argpartition(-values[free], min(CANDIDATES, len(free) - 1))[:CANDIDATES]]
