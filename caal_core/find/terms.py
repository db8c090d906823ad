"""TF-IDF of a pool's words and pairs of words, and its latent topics, quickly enough for 50,000 abstracts."""

from collections.abc import Sequence
from functools import cache
from itertools import batched

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from caal_core.data.text.texts import Texts, term_options
from caal_core.parts import Array, Matrix
from caal_core.solvers.compiling import compiled
from caal_core.solvers.svd import leading_directions

BITS = 20  # terms are hashed, so that a later text's words count even if the pool lacks them
BUCKETS = 2**BITS
IDF_POWER = 1.25  # rare terms weigh more than in plain TF-IDF
MAX_TITLE = 400  # characters; the terms of a first line no longer than this count again, as a title's
TOPICS = (10, 30, 100)  # the leading singular directions of TF-IDF are taken at each of these scales
TOPIC_ROWS, TOPIC_TERMS = 5_000, 60_000  # the most texts and terms that those are found from
BLOCK = 2_000  # texts that are split into words at a time
FNV_PRIME, GOLDEN_RATIO = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)  # for hashing


class Terms:
    """The weights of a pool's terms and the directions of its topics, neither of which needs labels."""

    def __init__(self, texts: Texts) -> None:
        self._by_characters = term_options(texts.sample.cells)
        counts = self._counts(texts.cells)
        frequencies = np.bincount(counts.indices, minlength=BUCKETS)
        self._idf = ((1 + np.log((1 + len(texts)) / (1 + frequencies))) ** IDF_POWER).astype(np.float32)
        tfidf = texts.per_row((self, "tfidf"), lambda _: self._weighted(counts))
        commonest = np.argsort(-frequencies, kind="stable")[:TOPIC_TERMS]
        self._shared = np.union1d(commonest[frequencies[commonest] > 1], [0])
        sample = tfidf[np.random.default_rng(0).permutation(len(texts))[:TOPIC_ROWS]]
        self._directions = leading_directions(sample[:, self._shared], max(TOPICS))

    @staticmethod
    def of(texts: Texts) -> Terms:
        """The one instance for a pool."""
        return texts.fitted((Terms, len(texts)), lambda _: Terms(texts))

    def tfidf(self, texts: Texts) -> Matrix:
        """A sparse row of unit length for each text."""
        return texts.per_row((self, "tfidf"), lambda new: self._weighted(self._counts(new.cells)))

    def topics(self, texts: Texts) -> Array:
        """Side by side for each scale, which lets the broad topics count for more than the narrow."""
        X = texts.per_row((self, "topics"), lambda new: self.tfidf(new)[:, self._shared] @ self._directions)
        return normalize(np.hstack([normalize(X[:, :scale]) for scale in TOPICS]))

    def _counts(self, cells: Sequence[str]) -> Matrix:
        if not self._by_characters:
            return count_terms(cells)
        from sklearn.feature_extraction.text import HashingVectorizer

        options = {"n_features": BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
        return HashingVectorizer(**options, **self._by_characters).transform(cells)

    def _weighted(self, counts: Matrix) -> Matrix:
        counts.data = (1 + np.log(counts.data)) * self._idf[counts.indices]
        return normalize(counts, copy=False)


def count_terms(cells: Sequence[str], max_title: int = MAX_TITLE) -> Matrix:
    """How often each text holds each word and pair of words, with a column for each hash.

    Words are scikit-learn's: two or more letters, digits or underscores, in any case.

    >>> count_terms(["A cat, a CAT!"], max_title=0).data.sum().item()  # cat, cat, and "cat cat"
    3.0
    """
    blocks = []
    for block in batched(cells, BLOCK, strict=False):
        texts = [text.lower() for text in block]
        points = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le", "replace"), np.uint32)
        starts = np.cumsum([0, *(len(text) + 1 for text in texts)])
        lines = np.array([len(text.partition("\n")[0]) for text in texts])
        columns, ends = _hashes(points, starts, np.where(lines <= max_title, lines, 0), _word_characters())
        counts = sparse.csr_matrix((np.ones(len(columns), np.float32), columns, ends), (len(texts), BUCKETS))
        counts = counts.tocsc()  # which sorts in linear time
        counts.sum_duplicates()
        blocks.append(counts.tocsr())
    return sparse.vstack(blocks, "csr")


@cache
def _word_characters() -> Array:
    """Whether each code point of Unicode's first plane belongs in a word."""
    return np.array([chr(point).isalnum() or chr(point) == "_" for point in range(2**16)])


@compiled
def _hashes(points: Array, starts: Array, titles: Array, in_word: Array) -> tuple[Array, Array]:
    """The column of each term of each text in turn, and where each text's columns end."""
    columns, ends, n = np.empty(2 * len(points), np.int32), np.zeros(len(starts), np.int32), 0
    for text in range(len(titles)):
        word, previous, length = np.uint64(0), np.uint64(0), 0
        for at in range(starts[text], starts[text + 1]):
            if points[at] < len(in_word) and in_word[points[at]]:
                word, length = (word ^ np.uint64(points[at])) * FNV_PRIME, length + 1
                continue
            if length > 1:
                for field in range(1 + (at - starts[text] <= titles[text])):
                    columns[n], n = _column(word + np.uint64(field)), n + 1
                    if previous:
                        columns[n], n = _column((previous * GOLDEN_RATIO ^ word) + np.uint64(field)), n + 1
                previous = word
            word, length = np.uint64(0), 0
        ends[text + 1] = n
    return columns[:n], ends


@compiled
def _column(term: np.uint64) -> np.int32:
    return np.int32((term * GOLDEN_RATIO) >> np.uint64(64 - BITS))
