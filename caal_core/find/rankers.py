"""What `find=` ranks by: extra trees for a table, a linear SVM for texts, and both for a table with texts.

`python -m support.text.constants` measures the constants.
"""

from copy import copy
from typing import Protocol, Self

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from caal_core.auto.columns import without_texts
from caal_core.find.linear import LOGIT_SCALE, TextRanker, VectorRanker, thinned
from caal_core.parts import Array, Rows
from caal_core.solvers.forest import Trees, extra_trees
from caal_core.solvers.scaling import dense

TREES = 100
PRESUMED = 20  # random rows that stand for the other side while only one side has labels
WIDE = 200  # a sparse pool with more columns suits a linear model better than trees
FOLDS = 4  # of the labels, in judging whether the trees beat chance
# Where the text has 1, the other columns weigh the first over the number of finds, plus the second times
# their evidence.
FIRST_WEIGHT, EVIDENCE_WEIGHT = 0.5, 8.0


class Ranker(Protocol):
    """A model of one class against the rest, which can be fitted even if only one side has labels."""

    def fitted(self, positions: Array, is_find: Array, rng: np.random.Generator) -> Self:
        """A copy that has learnt from these rows of the pool."""

    def scores(self, rows: Rows, available: Array | None = None) -> Array:
        """Roughly the log-odds of each row. They need be exact only for the best of those `available`."""


class TableRanker:
    """Extremely randomised trees, in which the two sides weigh the same."""

    _trees: Trees

    def __init__(self, pool: Rows) -> None:
        self._pool = pool

    def fitted(self, positions: Array, is_find: Array, rng: np.random.Generator) -> Self:
        """A copy that has learnt from these rows of the pool."""
        ranker, (positions, is_find) = copy(self), thinned(positions, is_find)
        if is_find.all() or not is_find.any():
            positions = np.append(positions, rng.integers(len(self._pool), size=PRESUMED))
            is_find = np.append(is_find, np.full(PRESUMED, not is_find.any()))
        ranker._trees = self._grow(positions, is_find, np.ones((TREES, len(positions)), bool), rng)
        return ranker

    def scores(self, rows: Rows, available: Array | None = None) -> Array:
        """A score for each row."""
        return LOGIT_SCALE * (self._trees.votes(_columns(rows), 2)[1] - 0.5)

    def evidence(self, positions: Array, is_find: Array, rng: np.random.Generator) -> float:
        """How far the trees' cross-validated ROC AUC, less its standard error, lies above chance."""
        positions, is_find = thinned(positions, is_find)
        n_finds, n_rest = int(is_find.sum()), int((~is_find).sum())
        if min(n_finds, n_rest) < 2:
            return 0.0
        folds = np.where(is_find, is_find.cumsum(), (~is_find).cumsum()) % FOLDS
        left_out = folds == np.arange(TREES)[:, None] % FOLDS
        trees = self._grow(positions, is_find, ~left_out, rng)
        ranks = rankdata(trees.votes(_columns(self._pool)[:, positions], 2, left_out)[1])
        auc = (ranks[is_find].mean() - (n_finds + 1) / 2) / n_rest
        return max(float(auc - 0.5 - np.sqrt((len(ranks) + 1) / (12 * n_finds * n_rest))), 0.0)

    def _grow(self, positions: Array, is_find: Array, is_seen: Array, rng: np.random.Generator) -> Trees:
        columns, y = _columns(self._pool), is_find.astype(np.intp)
        weights = is_seen / np.bincount(y)[y]
        return extra_trees(columns[:, positions], y, weights, int(np.sqrt(len(columns))), rng)


class MixedRanker:
    """The text's score, plus that of the other columns as far as the labels show that they tell."""

    def __init__(self, text: TextRanker, pool: Rows, others: Rows) -> None:
        self._pool, self._others = pool, others
        self._text, self._table, self._weight = text, TableRanker(others), 0.0

    def fitted(self, positions: Array, is_find: Array, rng: np.random.Generator) -> Self:
        """A copy that has learnt from these rows of the pool. Until a find, only the text has a say."""
        ranker = copy(self)
        ranker._text = self._text.fitted(positions, is_find, rng)
        if is_find.any():
            ranker._table = self._table.fitted(positions, is_find, rng)
            evidence = self._table.evidence(positions, is_find, rng)
            ranker._weight = FIRST_WEIGHT / int(is_find.sum()) + EVIDENCE_WEIGHT * evidence
        return ranker

    def scores(self, rows: Rows, available: Array | None = None) -> Array:
        """A score for each row."""
        scores, others = self._text.scores(rows, available), without_texts(rows)
        if not self._weight or others is None:
            return scores
        table = self._table.scores(self._others if rows is self._pool else others)
        return (scores + self._weight * table) / (1 + self._weight)


def ranker_for(pool: Rows, about: str | None = None, is_sought: bool = True) -> Ranker:
    """The ranker that suits the pool's columns. The other parameters are `TextRanker`'s."""
    if pool.texts is None:
        is_linear = pool.is_embedding or (sparse.issparse(pool.X) and pool.X.shape[1] > WIDE)
        return VectorRanker(pool) if is_linear else TableRanker(pool)
    text, others = TextRanker(pool, about, is_sought), without_texts(pool)
    return text if others is None else MixedRanker(text, pool, others)


def _columns(rows: Rows) -> Array:
    return rows.cached(TableRanker, lambda: np.ascontiguousarray(dense(rows.X).T, np.float32))
