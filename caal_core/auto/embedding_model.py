"""The model for embeddings and text: kernel ridge regressions on the embedding, and on any words.

Embeddings win with few labels and short texts; words with many labels, jargon or another language.
"""

from functools import partial

import numpy as np
from sklearn.utils import gen_batches

from caal_core.auto.constants import Constants
from caal_core.auto.embedding_views import EmbeddingViews
from caal_core.auto.ridges import Ridges
from caal_core.goals.calibration import as_scores
from caal_core.parts import Array, Matrix, Model, Rows, TrainingSet
from caal_core.solvers.folds import round_robin

MAX_CENTRES, MAX_FITTED = 1_000, 7_000  # labels that carry a kernel, and that are fitted
MAX_CACHED = 12_000  # rows whose kernels are held at a time


class EmbeddingModel(Model):
    """With texts, there is a regression for each of three shares of words in the kernel.

    Attributes
    ----------
    ridges : the fitted regressions, named by that share.
    """

    def __init__(self, pool: Rows, constants: Constants) -> None:
        self._pool, self._constants, self._views = pool, constants, EmbeddingViews.of(pool, constants)
        self._priors = {0.0: 1.0} if pool.texts is None else {constants.word_share: 1, 0.5: 0.7, 1: 0.2}

    def fit(self, train: TrainingSet) -> None:
        constants, positions = self._constants, train.positions[: train.n_real]
        fitted = _labels_to_fit(positions, train.y[: train.n_real])
        self._positions = positions[fitted[:MAX_CENTRES]]
        self._centres = [X[self._positions] for X in self._features(self._pool)]
        on_pool = self._kernels(self._pool)
        among = on_pool.take(positions[fitted], axis=2).astype(float)

        def kernel(share: float, centres: Array, others: Array) -> Array:
            return np.tensordot(self._mixture(share), among, 1)[np.ix_(centres, others)]

        kernels, priors = {share: partial(kernel, share) for share in self._priors}, [*self._priors.values()]
        noise, y = constants.embedding_noise, train.y[fitted]
        self.ridges = Ridges(kernels, y, MAX_CENTRES, noise, constants.selectivity, np.array(priors))
        self._pool_scores = self._scores(on_pool)
        self._held_out = self._pool_scores[train.positions]
        left_out, order = (
            as_scores(constants.embedding_weight * self.ridges.left_out),
            positions[fitted].argsort(),
        )
        copies = np.flatnonzero(np.isin(positions, positions[fitted]))  # a part may have repeated a label
        self._held_out[copies] = left_out[
            order[positions[fitted].searchsorted(positions[copies], sorter=order)]
        ]

    def scores(self, rows: Rows) -> Array:
        if rows is self._pool:
            return self._pool_scores
        if len(rows) <= MAX_CACHED:
            return self._scores(self._kernels(rows))
        blocks = gen_batches(len(rows), MAX_CACHED // 4)
        return np.concatenate([self.scores(rows.take(np.arange(len(rows))[block])) for block in blocks])

    def held_out(self) -> Array:
        return self._held_out

    def layout(self) -> Array:
        """The pool's rows, which no label moves."""
        return self._pool.cached("embedding layout", lambda: self._views.layout(self._pool))

    def _mixture(self, share: float) -> Array:
        return np.array([1] if self._views.words is None else [1 - share, share], np.float32)

    def _scores(self, kernels: Array) -> Array:
        ridges = self.ridges
        alphas = sum(np.multiply.outer(self._mixture(share), a) for share, a in ridges.coefficients.items())
        return as_scores(
            self._constants.embedding_weight * ((alphas @ kernels).sum(axis=0) + ridges.intercepts)
        )

    def _features(self, rows: Rows) -> list[Matrix]:
        """The two views and, of texts, the topics and TF-IDF."""
        views, words = self._views.at(rows), self._views.words
        if words is None:
            return [*views]
        return [*views, *rows.cached(words, lambda: (words.topics(rows.texts), words.tfidf(rows.texts)))]

    def _kernels(self, rows: Rows) -> Array:
        """On the embedding and on any words, from the centres to the rows. A centre's are computed once."""
        kept: dict[int, Array] = rows.cached((self._views, "kernels"), dict)
        positions = self._positions.tolist()
        for position in kept.keys() - positions:
            del kept[position]
        if new := [index for index, position in enumerate(positions) if position not in kept]:
            centres, features = [X[new] for X in self._centres], self._features(rows)
            whitened, smoothed, *topics = (A @ B.T for A, B in zip(centres[:3], features, strict=False))
            share = self._constants.whitened_share
            kernels = [share * np.exp(whitened - 1) + (1 - share) * np.exp(smoothed - 1)]
            if topics:
                by_term = rows.cached("by term", lambda: features[3].T.tocsr())
                kernels.append((topics[0] + (centres[3] @ by_term).toarray()) / 2)
            kept.update(zip(self._positions[new].tolist(), np.stack(kernels, axis=1), strict=True))
        return np.stack([kept[position] for position in positions], axis=1)


def _labels_to_fit(positions: Array, y: Array) -> Array:
    """One label of a row: each class's earliest, so that the centres seldom change, and then its latest."""
    distinct = np.sort(np.unique(positions, return_index=True)[1])
    centres, rest = np.split(distinct[round_robin(y[distinct])], [MAX_CENTRES])
    latest = np.sort(rest)[::-1]
    return np.concatenate([centres, latest[round_robin(y[latest])]])[:MAX_FITTED]
