"""A text's words: TF-IDF and its latent topics, fitted on the pool's sample, in rows of unit length."""

import numpy as np
from sklearn.utils.extmath import row_norms

from caal_core.auto.geometry import unit
from caal_core.data.text.texts import Texts, term_options
from caal_core.parts import Array, Matrix
from caal_core.solvers.svd import leading_directions

BUCKETS = 2**20  # terms are hashed, so that a word counts even if the sample lacks it
TOPICS = (10, 30, 100)  # the leading singular directions of TF-IDF are taken at each of these scales
MAX_TOPIC_TERMS = 30_000


class Words:
    """Sublinear TF-IDF of words, and its latent topics."""

    def __init__(self, sample: Texts) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer

        terms = term_options(sample.cells)
        self._hasher = HashingVectorizer(
            n_features=BUCKETS, alternate_sign=False, norm=None, dtype=np.float32, **terms
        )
        counts = self._hasher.transform(sample.cells)
        frequencies = np.bincount(counts.indices, minlength=BUCKETS)
        self._idf = (1 + np.log((1 + len(sample)) / (1 + frequencies))).astype(np.float32)
        if len(sample) == len(sample.order):  # a term of one text alone can tell nothing about another
            self._idf[frequencies < 2] *= 0.1
        shared = np.flatnonzero(frequencies > 1)
        self._terms = np.union1d(
            shared[np.argsort(-frequencies[shared], kind="stable")][:MAX_TOPIC_TERMS], [0]
        )
        X = sample.per_row((self, "tfidf"), lambda _: self._weighted(counts))[:, self._terms]
        self._directions = leading_directions(X, max(TOPICS))

    @staticmethod
    def of(texts: Texts) -> Words:
        """The one instance for a pool."""
        return texts.fitted(Words, Words)

    def tfidf(self, texts: Texts) -> Matrix:
        """A sparse row for each text."""
        return texts.per_row((self, "tfidf"), lambda new: self._weighted(self._hasher.transform(new.cells)))

    def topics(self, texts: Texts, scales: tuple[int, ...] = TOPICS) -> Array:
        """Side by side for each scale, which lets the broad topics count for more than the narrow."""
        X = texts.per_row((self, "topics"), lambda new: self.tfidf(new)[:, self._terms] @ self._directions)
        return unit(np.hstack([unit(X[:, :scale]) for scale in scales]))

    def _weighted(self, counts: Matrix) -> Matrix:
        counts.data = (1 + np.log(counts.data)) * self._idf[counts.indices]
        counts.data /= np.repeat(row_norms(counts), np.diff(counts.indptr))
        return counts
