"""Coordinates for the rows of an embedding or of texts, found without labels. Each has unit length."""

import numpy as np
from scipy import sparse

from caal_core.auto.constants import Constants
from caal_core.auto.geometry import nearest, sample_of, unit, unit_spread
from caal_core.auto.words import TOPICS, Words
from caal_core.parts import Array, Matrix, Rows
from caal_core.solvers.svd import leading_directions

AXES = 128  # principal axes that are kept
LANDMARKS = 3_000  # rows of the pool at most, among which neighbours are sought


class EmbeddingViews:
    """Two views of any rows, from the principal axes of their embeddings and their texts' topics.

    whitened: whitened locally, which brings out what differs between clusters.
    smoothed: diffused over the graph of the nearest whitened neighbours, so that clusters draw together.

    Attributes
    ----------
    words : the texts' words, or None if there are no texts.
    """

    def __init__(self, pool: Rows, constants: Constants) -> None:
        self._constants, sample = constants, sample_of(len(pool), LANDMARKS)
        self.words = None if pool.texts is None else Words.of(pool.texts)
        self._embeds_texts = pool.texts is not None and pool.texts.embedder.available
        sources = [X[sample] for X in self._sources(pool)]
        self._centres = [X.mean(axis=0) for X in sources]
        X, few = self._joined(sources), sample_of(len(sample))
        self._axes = leading_directions(X[few], AXES, n_iter=2)
        plain = unit(X @ self._axes)
        self._whitening = local_whitening(plain[few], constants)
        self._landmarks = unit(plain @ self._whitening)
        graph, self._diffused = self._graph(self._landmarks), plain
        for _ in range(constants.diffusion_steps - 1):
            self._diffused = self._step(plain, graph)
        if len(sample) == len(pool):
            pool.cached(self, lambda: (self._landmarks, unit(self._step(plain, graph))))

    @staticmethod
    def of(pool: Rows, constants: Constants) -> EmbeddingViews:
        """The pool's views, which are found once."""
        return pool.cached("embedding views", lambda: EmbeddingViews(pool, constants))

    def at(self, rows: Rows) -> tuple[Array, Array]:
        """The rows whitened, and smoothed."""

        def compute() -> tuple[Array, Array]:
            plain = unit(self._joined(self._sources(rows)) @ self._axes)
            whitened = unit(plain @ self._whitening)
            return whitened, unit(self._step(plain, self._graph(whitened)))

        return rows.cached(self, compute)

    def layout(self, rows: Rows) -> Array:
        """Both views side by side, in which queries measure distances."""
        X = np.hstack(self.at(rows))
        return X * unit_spread(X)

    def _sources(self, rows: Rows) -> list[Array]:
        """The given embedding, the texts' embedding and their topics, as far as there are any."""
        sources = [rows.X[:, : rows.embedding_width]] if rows.embedding_width else []
        if self._embeds_texts:
            sources.append(unit(rows.texts.vectors()))
        return sources if self.words is None else [*sources, self.words.topics(rows.texts, TOPICS[-1:])]

    def _joined(self, sources: list[Array]) -> Array:
        """Side by side, each less what the pool's rows have in common."""
        parts = [unit(X - centre) for X, centre in zip(sources, self._centres, strict=True)]
        if self.words is not None:
            parts[-1] *= self._constants.topic_weight
        return np.hstack(parts, dtype=np.float32)

    def _graph(self, whitened: Array) -> Matrix:
        """A row for each, which averages its nearest landmarks. A small pool has small clusters."""
        n, size = len(whitened), len(self._landmarks)
        k = int(np.clip(np.sqrt(size) / 3, 1, self._constants.neighbours))
        columns, weights = nearest(whitened, self._landmarks, k)[0].ravel(), np.full(n * k, 1 / k, np.float32)
        return sparse.csr_array((weights, columns, k * np.arange(n + 1)), (n, size))

    def _step(self, plain: Array, graph: Matrix) -> Array:
        diffusion = self._constants.diffusion
        return (plain + diffusion * (graph @ self._diffused)) / (1 + diffusion)


def local_whitening(X: Array, constants: Constants) -> Array:
    """The map that shrinks the directions in which neighbours differ, as those seldom change the class."""
    steps = (X[:, None] - X[nearest(X, X, constants.neighbours + 1)[0]]).reshape(-1, X.shape[1])
    sizes, directions = np.linalg.eigh((steps.T @ steps).astype(float))
    return (directions / np.sqrt(sizes.clip(0) + constants.shrinkage * sizes.mean() + 1e-6)).astype("f4")
