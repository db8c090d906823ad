"""Features of texts that need no labels. Each is fitted on the pool's sample, and has rows of unit length."""

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd, row_norms

from caal_core.data.text.texts import Texts, term_options
from caal_core.parts import Array, Matrix

BUCKETS = 2**20  # terms are hashed, so that a word counts even if the sample lacks it
TOPICS = (10, 30, 100)  # the leading singular directions of TF-IDF are taken at each of these scales
MAX_TOPIC_TERMS = 30_000
TOPIC_WEIGHT = 0.7  # beside the embedding, in finding a text's neighbours
NEIGHBOURS = 15
DIFFUSION, STEPS = 0.8, 3  # the part of a text's context that comes from its neighbours, and how far


class Words:
    """Sublinear TF-IDF of words, and of pairs of words if asked; and its latent topics."""

    def __init__(self, sample: Texts, pairs: bool) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer

        terms = term_options(sample.cells) or {"ngram_range": (1, 1 + pairs)}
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
        _, sizes, directions = randomized_svd(X, max(TOPICS), n_iter=3, random_state=0)
        self._directions = np.ascontiguousarray(directions.T * (sizes > 1e-4 * sizes[0]))

    @staticmethod
    def of(texts: Texts, pairs: bool = False) -> Words:
        """The one instance for a pool."""
        return texts.fitted((Words, pairs), lambda sample: Words(sample, pairs))

    def tfidf(self, texts: Texts) -> Matrix:
        """A sparse row for each text."""
        return texts.per_row((self, "tfidf"), lambda new: self._weighted(self._hasher.transform(new.cells)))

    def topics(self, texts: Texts, scales: tuple[int, ...] | None = None) -> Array:
        """Side by side for each scale, which lets the broad topics count for more than the narrow."""
        X = texts.per_row((self, "topics"), lambda new: self.tfidf(new)[:, self._terms] @ self._directions)
        return unit(np.hstack([unit(X[:, :scale]) for scale in scales or TOPICS]))

    def _weighted(self, counts: Matrix) -> Matrix:
        counts.data = (1 + np.log(counts.data)) * self._idf[counts.indices]
        counts.data /= np.repeat(row_norms(counts), np.diff(counts.indptr))
        return counts


class Meaning:
    """The embedding, less what the pool's texts have in common. Without a model, the topics stand in."""

    def __init__(self, sample: Texts) -> None:
        self._words = None if sample.embedder.available else Words.of(sample)
        self._centre = self._raw(sample).mean(axis=0)

    @staticmethod
    def of(texts: Texts) -> Meaning:
        """The one instance for a pool."""
        return texts.fitted(Meaning, Meaning)

    def __call__(self, texts: Texts) -> Array:
        """A row for each text."""
        return unit(self._raw(texts) - self._centre)

    def _raw(self, texts: Texts) -> Array:
        return unit(texts.vectors()) if self._words is None else self._words.topics(texts, TOPICS[-1:])


class Context:
    """Meaning and topics, diffused over the graph of nearest neighbours, so that clusters draw together."""

    def __init__(self, sample: Texts) -> None:
        self._words, self._meaning = Words.of(sample), Meaning.of(sample)
        self._landmarks = self._diffused = self._plain(sample)
        graph = self._graph(sample)
        for _ in range(STEPS - 1):
            self._diffused = (1 - DIFFUSION) * self._landmarks + DIFFUSION * (graph @ self._diffused)

    @staticmethod
    def of(texts: Texts) -> Context:
        """The one instance for a pool."""
        return texts.fitted(Context, Context)

    def __call__(self, texts: Texts) -> Array:
        """A row for each text."""
        return texts.per_row((self, "context"), self._diffuse)

    def _diffuse(self, texts: Texts) -> Array:
        return unit((1 - DIFFUSION) * self._plain(texts) + DIFFUSION * (self._graph(texts) @ self._diffused))

    def _plain(self, texts: Texts) -> Array:
        return unit(np.hstack([self._meaning(texts), TOPIC_WEIGHT * self._words.topics(texts, TOPICS[-1:])]))

    def _graph(self, texts: Texts) -> Matrix:
        """A row for each text, which averages its nearest landmarks."""
        nearest = texts.per_row((self, "nearest"), self._nearest)
        n, k = nearest.shape
        weights = np.full(n * k, 1 / k, np.float32)
        return sparse.csr_matrix((weights, nearest.ravel(), k * np.arange(n + 1)), (n, len(self._landmarks)))

    def _nearest(self, texts: Texts) -> Array:
        X, landmarks = -self._plain(texts), self._landmarks.T
        k = int(np.clip(np.sqrt(landmarks.shape[1]) / 3, 1, NEIGHBOURS))
        blocks = gen_batches(len(X), 500)
        return np.vstack([np.argpartition(X[block] @ landmarks, k - 1)[:, :k].copy() for block in blocks])


def unit(X: Array) -> Array:
    """The rows at unit length. One that is zero but for rounding stays so."""
    return X / np.maximum(row_norms(X), np.float32(1e-4))[:, None]
