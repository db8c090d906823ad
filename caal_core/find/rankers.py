"""What `find=` ranks by. A ranker is fitted to one class against the rest, even if only one side has labels.

It expects standardised features, and its scores are roughly log-odds.
`python -m support.text.design` measures the constants.
"""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve

from caal_core.auto.scaling import rank_scale
from caal_core.auto.text import other_columns, texts_of
from caal_core.auto.text_features import Meaning, Words, unit
from caal_core.auto.views import Views
from caal_core.data.text.texts import Texts
from caal_core.parts import Array, Rows
from caal_core.solvers.distances import blocks, cauchy, squared_distances
from caal_core.solvers.forest import Trees, extra_trees
from caal_core.solvers.squared_hinge import minimise_squared_hinge

LOGIT_SCALE = 3.0

# Texts. The weights are those of each kind of feature in the kernel, where TF-IDF has 1.
COST, FIND_WEIGHT = 0.2, 6.0  # the SVM's C, and how much more the finds weigh than the other labels
TOPIC_WEIGHT, LENGTH_WEIGHT, OFFSET = 0.5, 0.3, 0.3
MEANING_CHARACTERS = 200  # the embedding weighs this, divided by the usual length of a text...
MEANING_WEIGHTS = (0.15, 3.0)  # ...within these limits: a short text has few words to go by
LENGTH_BINS = np.arange(2.0, 11.0)  # of the log of the number of characters
EMBED_ALL = 12_000  # rows; in a larger pool the likeliest rows are embedded, and the rest estimated
SHORTLIST_WORK = 30_000  # characters

# Tables.
TREES, AXES = 100, 5
RIDGE_WEIGHT = 0.4  # where the trees' votes have 1
SHARPNESS, NOISE, BASE_RATE = 1.5, 0.5, 0.1  # of the kernel ridge regression
MAX_CENTRES = 300  # labels of each side that carry a kernel; the trees take them all

# Both. Where the text has 1, the other columns weigh the first over the number of finds, plus the second
# times their evidence.
FIRST_WEIGHT, EVIDENCE_WEIGHT = 0.5, 8.0


class TextRanker:
    """A linear SVM on words and pairs of words, topics, the embedding and length.

    `about` is taken as one more text of the class.
    """

    _w: Array  # once fitted, the weights of TF-IDF,
    _v: Array  # of the other dense features,
    _u: Array  # and of the embedding
    _unlabelled: Array

    def __init__(self, pool: Rows, about: str | None = None) -> None:
        texts = texts_of(pool)
        self._pool, self._words = pool, Words.of(texts, pairs=True)
        self._meaning = Meaning.of(texts) if texts.embedder.available else None
        usual = texts.fitted("usual length", lambda sample: np.median([*map(len, sample.cells)]) + 1)
        self._meaning_weight = float(np.clip(MEANING_CHARACTERS / usual, *MEANING_WEIGHTS))
        self._about = None if about is None else texts.like([about])
        self._is_large = self._meaning is not None and EMBED_ALL < len(pool) == len(texts.order)

    def fitted(self, positions: Array, is_find: Array, rng: np.random.Generator) -> Self:
        """A copy that has learnt from these rows of the pool."""
        ranker, pool = copy(self), self._pool
        words, dense = (X[positions] for X in self._features(pool))
        meaning = (
            self._meanings(texts_of(pool)[positions]) if self._is_large else self._exact(pool)[positions]
        )
        weight = self._meaning_weight if is_find.any() else max(self._meaning_weight, 1)
        if self._about is not None:
            topics = TOPIC_WEIGHT**0.5 * self._words.topics(self._about)
            usual = np.hstack([topics, pool.cached("usual", lambda: self._usual(pool))[:, topics.shape[1] :]])
            words = sparse.vstack([words, self._words.tfidf(self._about)], "csr")
            dense = np.vstack([dense, usual])
            meaning, is_find = np.vstack([meaning, self._meanings(self._about)]), np.append(is_find, True)
        costs = np.where(is_find, FIND_WEIGHT / max(is_find.sum(), 1), 1 / max((~is_find).sum(), 1))
        features = np.hstack([dense, weight**0.5 * meaning])
        w, v = minimise_squared_hinge(words, features, 2 * is_find - 1, COST * costs / costs.mean())
        ranker._w, ranker._v, ranker._u = w, v[: dense.shape[1]], weight**0.5 * v[dense.shape[1] :]
        ranker._unlabelled = np.isin(np.arange(len(pool)), positions, invert=True)
        return ranker

    def scores(self, rows: Rows, available: Array | None = None) -> Array:
        """A score for each row. In a large pool, they are exact for the best of those `available`."""
        words, dense = self._features(rows)
        scores = words @ self._w + dense @ self._v
        if not (self._is_large and rows is self._pool):
            return LOGIT_SCALE * (scores + self._exact(rows) @ self._u)
        known, meanings, regression = rows.cached(self._meaning, lambda: self._from_sample(dense))
        estimated = dense @ (regression @ self._u)
        estimated[known] = meanings @ self._u
        size = int(SHORTLIST_WORK / texts_of(rows).work.mean())
        standing = np.where(self._unlabelled if available is None else available, scores + estimated, -np.inf)
        shortlist = np.argpartition(-standing, size)[:size]
        estimated[shortlist] = self._meanings(texts_of(rows)[shortlist]) @ self._u
        return LOGIT_SCALE * (scores + estimated)

    def _features(self, rows: Rows) -> tuple[Any, Array]:
        """TF-IDF, and all the dense features but the embedding."""

        def compute() -> tuple[Any, Array]:
            lengths = np.log(np.fromiter(map(len, texts_of(rows).cells), float) + 20)[:, None]
            parts = [
                TOPIC_WEIGHT**0.5 * self._words.topics(texts_of(rows)),
                LENGTH_WEIGHT**0.5 * unit(np.exp(-((lengths - LENGTH_BINS) ** 2))),
                np.full_like(lengths, OFFSET**0.5),
            ]
            return self._words.tfidf(texts_of(rows)), np.hstack(parts, dtype=np.float32)

        return rows.cached(self._words, compute)

    def _usual(self, rows: Rows) -> Array:
        return self._features(rows)[1].mean(axis=0, keepdims=True)

    def _exact(self, rows: Rows) -> Array:
        return rows.cached((self._words, "meanings"), lambda: self._meanings(texts_of(rows)))

    def _meanings(self, texts: Texts) -> Array:
        if self._meaning is None:
            return np.empty((len(texts), 0), np.float32)
        return self._meaning(texts)

    def _from_sample(self, dense: Array) -> tuple[Array, Array, Array]:
        """The sample's positions and meanings, and a regression of those on the dense features."""
        texts = texts_of(self._pool)
        known = texts.order[: len(texts.sample)]
        X, meanings = dense[known], self._meanings(texts[known])
        gram = X.T @ X + np.eye(X.shape[1], dtype=np.float32)
        return known, meanings, np.linalg.solve(gram, X.T @ meanings)


class TableRanker:
    """Extremely randomised trees, which single out features, and a smooth kernel ridge regression.

    The ridge takes rank-scaled features. The trees keep their tails, in which a rare class often lies.
    """

    _trees: Trees
    _centres: Array
    _alpha: Array
    _kernel: Array
    _y: Array

    def __init__(self, pool: Rows) -> None:
        self._pool, self._scale = pool, pool.cached("rank scale", lambda: rank_scale(pool.X))
        self._views = pool.cached("scaled views", lambda: Views(Rows(self._scale(pool.X))))

    def fitted(self, positions: Array, is_find: Array, rng: np.random.Generator) -> Self:
        """A copy that has learnt from these rows of the pool."""
        ranker, (plain, columns), y = copy(self), self._features(self._pool), is_find.astype(np.intp)
        weights = np.tile(1 / np.bincount(y)[y], (TREES, 1))
        ranker._trees = extra_trees(columns[:, positions], y, weights, int(np.sqrt(len(columns))), rng)
        latest = np.concatenate([np.flatnonzero(y == side)[-MAX_CENTRES:] for side in (0, 1)])
        ranker._centres = centres = plain[positions[latest]]
        kernel = cauchy(SHARPNESS * squared_distances(centres, centres)) + NOISE * np.eye(len(latest))
        ranker._alpha = solve(kernel, y[latest] - BASE_RATE, assume_a="pos").astype(np.float32)
        ranker._kernel, ranker._y = kernel, y[latest]
        return ranker

    def evidence(self) -> float:
        """How far the ridge's leave-one-out ROC AUC, less its standard error, lies above chance."""
        left_out = self._y - self._alpha / np.linalg.inv(self._kernel).diagonal()
        leads = left_out[self._y == 1, None] - left_out[self._y == 0]
        if not leads.size:
            return 0.0
        return max(float(np.mean(leads > 0) - 0.5 - np.sqrt((len(self._y) + 1) / (12 * leads.size))), 0.0)

    def scores(self, rows: Rows, available: Array | None = None) -> Array:
        """A score for each row."""
        plain, columns = self._features(rows)
        parts = (
            squared_distances(self._centres, plain[part]) for part in blocks(len(rows), len(self._alpha))
        )
        smooth = np.concatenate([self._alpha @ cauchy(SHARPNESS * squared) for squared in parts])
        return LOGIT_SCALE * (
            RIDGE_WEIGHT * (smooth + BASE_RATE - 0.5) + self._trees.votes(columns, 2)[1] - 0.5
        )

    def _features(self, rows: Rows) -> tuple[Array, Array]:
        """A row for each row; and for the trees a column, with leading axes and distance from the centre."""

        def compute() -> tuple[Array, Array]:
            views = self._views.at(Rows(self._scale(rows.X)))
            features = views["plain"] if sparse.issparse(rows.X) else rows.X.T
            columns = [features, views["axes"][:AXES], np.linalg.norm(views["plain"], axis=0)]
            return np.ascontiguousarray(views["plain"].T), np.ascontiguousarray(
                np.vstack(columns, dtype="f4")
            )

        return rows.cached((self._views, TableRanker), compute)


class MixedRanker:
    """The text's score, plus that of the other columns as far as the labels show that they tell."""

    def __init__(self, pool: Rows, others: Rows, about: str | None = None) -> None:
        self._pool, self._others = pool, others
        self._text, self._table, self._weight = TextRanker(pool, about), TableRanker(others), 0.0

    def fitted(self, positions: Array, is_find: Array, rng: np.random.Generator) -> Self:
        """A copy that has learnt from these rows of the pool. Until a find, only the text has a say."""
        ranker = copy(self)
        ranker._text = self._text.fitted(positions, is_find, rng)
        if is_find.any():
            ranker._table = self._table.fitted(positions, is_find, rng)
            ranker._weight = FIRST_WEIGHT / int(is_find.sum()) + EVIDENCE_WEIGHT * ranker._table.evidence()
        return ranker

    def scores(self, rows: Rows, available: Array | None = None) -> Array:
        """A score for each row."""
        scores, others = self._text.scores(rows, available), other_columns(rows)
        if not self._weight or others is None:
            return scores
        table = self._table.scores(self._others if rows is self._pool else others)
        return (scores + self._weight * table) / (1 + self._weight)


def ranker_for(pool: Rows, about: str | None = None) -> TextRanker | TableRanker | MixedRanker:
    """The ranker that suits the pool's columns."""
    if pool.texts is None:
        return TableRanker(pool)
    others = other_columns(pool)
    return TextRanker(pool, about) if others is None else MixedRanker(pool, others, about)
