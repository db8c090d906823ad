"""Rankers that are linear SVMs: for texts, and for embeddings and wide sparse rows.

`python -m support.text.constants` measures the constants.
"""

from copy import copy
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from caal_core.auto.columns import texts_of
from caal_core.data.names import folded
from caal_core.data.text.embedding import Pretrained
from caal_core.data.text.texts import Texts
from caal_core.find.terms import Terms, count_terms
from caal_core.parts import Array, Matrix, Rows
from caal_core.solvers.squared_hinge import minimise_squared_hinge

LOGIT_SCALE = 3.0  # makes the scores roughly log-odds
COST, FIND_WEIGHT = 0.2, 6.0  # the SVM's C, and how much more the finds weigh than the other labels
MAX_LABELS = 3_000  # of each side; of more, an even sample is learnt from, so that no query is slow

# The weight of each kind of feature in the kernel, where TF-IDF has 1.
TOPIC_WEIGHT, LENGTH_WEIGHT, OFFSET = 1.0, 0.1, 0.1
EMBEDDING_CHARACTERS = 150  # the embedding weighs this, divided by the usual length of a text...
EMBEDDING_WEIGHTS = (0.1, 3.0)  # ...within these limits: a short text has few words to go by
LENGTH_BINS = np.arange(2.0, 11.0)  # of the log of the number of characters

# A pool within both limits is embedded whole, in about half a minute of one core. Of a larger one, texts
# are embedded as they near the top of the ranking, unless they are long and the model is the default one.
EMBED_ROWS, EMBED_WORK = 12_000, 2_500_000  # rows, and characters
SHORTLIST_WORK, LONG = 20_000, 500  # characters

# Reviews seldom include comments and overviews. So until the labels know better, an abstract gains by the
# words with which a study reports its own methods and results.
STUDY_WORDS = (
    "assessed assigned baseline compared control controlled effect experiment group groups measured measures "
    "methods participants randomised randomized results significant significantly study than trial versus "
    "was we were"
)
STUDY_WEIGHT = 0.3  # divided by the root of the number of finds
ENOUGH_WORDS = 4  # more would favour trials over other kinds of study


def fit_svm(sparse_rows: Matrix, dense_rows: Array, is_find: Array) -> tuple[Array, Array]:
    """The weights of the sparse and the dense features. Either side, or both, may lack labels."""
    if not len(is_find):
        return np.zeros(sparse_rows.shape[1], np.float32), np.zeros(dense_rows.shape[1], np.float32)
    n_finds = int(is_find.sum())
    costs = np.where(is_find, FIND_WEIGHT / max(n_finds, 1), 1 / max(len(is_find) - n_finds, 1))
    return minimise_squared_hinge(sparse_rows, dense_rows, 2 * is_find - 1, COST * costs / costs.mean())


def thinned(positions: Array, is_find: Array) -> tuple[Array, Array]:
    """At most `MAX_LABELS` of the finds and as many of the rest, evenly spaced, with the latest of each."""
    kept = np.zeros(len(positions), bool)
    for side in (np.flatnonzero(is_find), np.flatnonzero(~is_find)):
        kept[side[np.linspace(0, len(side) - 1, min(len(side), MAX_LABELS)).round().astype(int)]] = True
    return positions[kept], is_find[kept]


def is_embedded_whole(texts: Texts) -> bool:
    """Whether there are few enough texts to embed them all."""
    return len(texts) <= EMBED_ROWS and bool(texts.work.sum() <= EMBED_WORK)


def forgoes_embedding(texts: Texts) -> bool:
    """Whether the texts are so many and long that the default model is not worth the wait."""
    return texts.embedder == Pretrained() and not is_embedded_whole(texts) and _usual_length(texts) > LONG


def _usual_length(texts: Texts) -> float:
    return texts.fitted("usual length", lambda sample: float(np.median([*map(len, sample.cells)])) + 1)


def has_abstracts(pool: Rows) -> bool:
    """Whether the rows are references, which is known by a feature that is called "abstract"."""
    return pool.texts is not None and "abstract" in map(folded, getattr(pool.table, "columns", ()))


class VectorRanker:
    """A linear SVM on rows of unit length: an embedding less its mean, or a wide sparse matrix."""

    _weights: tuple[Array, Array]

    def __init__(self, pool: Rows) -> None:
        self._pool = pool
        self._centre = None if sparse.issparse(pool.X) else pool.cached("centre", lambda: pool.X.mean(axis=0))

    def fitted(self, positions: Array, is_find: Array, rng: np.random.Generator) -> Self:
        """A copy that has learnt from these rows of the pool."""
        ranker, (positions, is_find) = copy(self), thinned(positions, is_find)
        sparse_rows, dense_rows = self._features(self._pool)
        ranker._weights = fit_svm(sparse_rows[positions], dense_rows[positions], is_find)
        return ranker

    def scores(self, rows: Rows, available: Array | None = None) -> Array:
        """A score for each row."""
        (sparse_rows, dense_rows), (w, v) = self._features(rows), self._weights
        return LOGIT_SCALE * (sparse_rows @ w + dense_rows @ v)

    def _features(self, rows: Rows) -> tuple[Matrix, Array]:
        def compute() -> tuple[Matrix, Array]:
            offset, scale = np.full((len(rows), 1), OFFSET**0.5, np.float32), EMBEDDING_WEIGHTS[1] ** 0.5
            if self._centre is None:
                return scale * normalize(rows.X.astype(np.float32)), offset
            dense_rows = np.hstack([scale * normalize(rows.X - self._centre), offset], dtype=np.float32)
            return sparse.csr_matrix((len(rows), 1), dtype=np.float32), dense_rows

        return rows.cached(VectorRanker, compute)


class TextRanker:
    """A linear SVM on words and pairs of words, topics, the embedding and length.

    Parameters
    ----------
    pool : rows with texts.
    about : a sentence that is taken as one more text of the class.
    is_sought : whether this is the class of the search, whose abstracts are expected to report a study.
    """

    _w: Array  # once fitted, the weights of TF-IDF,
    _v: Array  # of the other dense features,
    _u: Array  # of the embedding,
    _study_weight: float  # and of the study words
    _labelled: Array

    def __init__(self, pool: Rows, about: str | None = None, is_sought: bool = True) -> None:
        texts = texts_of(pool)
        self._pool, self._terms = pool, Terms.of(texts)
        self._about = None if about is None else texts.like([about])
        self._favours_studies = is_sought and has_abstracts(pool)
        self._embedding_weight = float(
            np.clip(EMBEDDING_CHARACTERS / _usual_length(texts), *EMBEDDING_WEIGHTS)
        )
        self._centre: Array | None = None  # of the embeddings, if they are used
        if not forgoes_embedding(texts) and texts.embedder.available:
            self._centre = texts.fitted("centre", lambda sample: normalize(sample.vectors()).mean(axis=0))
        self._shortlists = (
            self._centre is not None and len(texts) == len(texts.order) and not is_embedded_whole(texts)
        )

    def fitted(self, positions: Array, is_find: Array, rng: np.random.Generator) -> Self:
        """A copy that has learnt from these rows of the pool."""
        ranker, pool = copy(self), self._pool
        ranker._labelled = positions
        ranker._study_weight = self._favours_studies * STUDY_WEIGHT / max(int(is_find.sum()), 1) ** 0.5
        scale = (self._embedding_weight if is_find.any() else max(self._embedding_weight, 1)) ** 0.5
        positions, is_find = thinned(positions, is_find)
        words, dense = (X[positions] for X in self._features(pool))
        embedded = (
            self._embed(texts_of(pool)[positions]) if self._shortlists else self._exact(pool)[positions]
        )
        if self._about is not None:
            words = sparse.vstack([words, self._terms.tfidf(self._about)], "csr")
            dense = np.vstack([dense, self._as_usual_text(self._about)])
            embedded, is_find = np.vstack([embedded, self._embed(self._about)]), np.append(is_find, True)
        ranker._w, v = fit_svm(words, np.hstack([dense, scale * embedded]), is_find)
        ranker._v, ranker._u = v[: dense.shape[1]], scale * v[dense.shape[1] :]
        return ranker

    def scores(self, rows: Rows, available: Array | None = None) -> Array:
        """A score for each row. In a large pool, they are exact for the best of those `available`."""
        words, dense = self._features(rows)
        scores = words @ self._w + dense @ self._v
        if self._study_weight:
            scores += self._study_weight * self._study_words(rows)
        if not (self._shortlists and rows is self._pool):
            return LOGIT_SCALE * (scores + self._exact(rows) @ self._u)
        if available is None:
            available = np.isin(np.arange(len(rows)), self._labelled, invert=True)
        return LOGIT_SCALE * (scores + self._estimated(np.where(available, scores, -np.inf)))

    def _features(self, rows: Rows) -> tuple[Matrix, Array]:
        """TF-IDF, and all the dense features but the embedding."""

        def compute() -> tuple[Matrix, Array]:
            lengths = np.log(np.fromiter(map(len, texts_of(rows).cells), float) + 20)[:, None]
            parts = [
                TOPIC_WEIGHT**0.5 * self._terms.topics(texts_of(rows)),
                LENGTH_WEIGHT**0.5 * normalize(np.exp(-((lengths - LENGTH_BINS) ** 2))),
                np.full_like(lengths, OFFSET**0.5),
            ]
            return self._terms.tfidf(texts_of(rows)), np.hstack(parts, dtype=np.float32)

        return rows.cached(self._terms, compute)

    def _as_usual_text(self, sentence: Texts) -> Array:
        """The sentence's dense features, with the pool's mean length in place of its own."""
        topics = TOPIC_WEIGHT**0.5 * self._terms.topics(sentence)
        mean = self._pool.cached("usual text", lambda: self._features(self._pool)[1].mean(axis=0))
        return np.hstack([topics, mean[None, topics.shape[1] :]])

    def _study_words(self, rows: Rows) -> Array:
        """The root of the number of study words in each text, less the pool's mean."""

        def roots(some: Rows) -> Array:
            def compute() -> Array:
                columns = count_terms(STUDY_WORDS.split(), max_title=0).indices
                counts = self._features(some)[0][:, columns].getnnz(axis=1)
                return np.sqrt(counts.clip(max=ENOUGH_WORDS), dtype=np.float32)

            return some.cached("study words", compute)

        return roots(rows) - roots(self._pool).mean()

    def _exact(self, rows: Rows) -> Array:
        return rows.cached((self._terms, "embedded"), lambda: self._embed(texts_of(rows)))

    def _embed(self, texts: Texts) -> Array:
        """The embeddings, less what the pool's have in common, at unit length."""
        if self._centre is None or not len(texts):
            return np.empty((len(texts), 0 if self._centre is None else len(self._centre)), np.float32)
        return normalize(normalize(texts.vectors()) - self._centre)

    def _estimated(self, scores: Array) -> Array:
        """The embedding's part of the scores: exact for the sample and best rows, else regressed."""
        texts, dense = texts_of(self._pool), self._features(self._pool)[1]
        known = texts.order[: len(texts.sample)]

        def regress() -> tuple[Array, Array]:
            X, embedded = dense[known], self._embed(texts[known])
            return embedded, np.linalg.solve(X.T @ X + np.eye(X.shape[1], dtype=np.float32), X.T @ embedded)

        embedded, regression = self._pool.cached((self._terms, "regression"), regress)
        estimated = dense @ (regression @ self._u)
        estimated[known] = embedded @ self._u
        size = int(SHORTLIST_WORK / texts.work.mean())
        shortlist = np.argpartition(-(scores + estimated), size)[:size]
        estimated[shortlist] = self._embed(texts[shortlist]) @ self._u
        return estimated
