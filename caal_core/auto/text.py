"""`auto` on text: kernel ridge regressions on words and embeddings, weighed by how well they predict labels.

Embeddings win with few labels and short texts; words with many labels, jargon or another language.
`python -m support.text.design` measures each constant against its half and its double.
"""

from itertools import product
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.utils import gen_batches

from caal_core.auto.ridges import ridge, ridge_on_centres
from caal_core.auto.text_features import Context, Meaning, Words
from caal_core.data.text.texts import Texts
from caal_core.goals.calibration import as_logits, as_scores
from caal_core.parts import Array, Matrix, Model, Rows, TrainingSet

# Each regression's kernel is one of these mixtures of the kernels on context, meaning and words.
MIXTURES = np.array([[0.7, 0.4, 0.1], [0.3, 0.4, 0.6], [0.0, 0.0, 1.0]])
MIXTURE_PRIOR = np.array([1.0, 0.7, 0.2])
NOISES = (0.1, 0.5)
EVIDENCE = 0.5  # how far each label's leave-one-out error moves the regressions' weights
TOPIC_SHARE = 0.4  # of the kernel on words
OFFSET = 0.1  # the prior variance of a constant
LOGIT_SCALE = 8.0
MAX_CENTRES = 1_000  # labels that carry a kernel
MAX_FITTED = 6_000  # further labels that are fitted by those kernels; more would slow every query
MAX_CACHED = 10_000  # rows whose kernels are held at a time
GEOMETRY = 64  # dimensions in which queries measure distance
BLENDS = np.array([0.0, 0.25, 0.5, 0.8, 1.2])  # the weights tried for the text and for the other columns


def text_model(pool: Rows, recipe: Any) -> Model:
    """The model for a pool with texts. Its other columns, if any, go to `recipe`."""
    others = other_columns(pool)
    return TextRidges(pool) if others is None else TextAndTable(pool, others, recipe)


def text_geometry(pool: Rows) -> Array:
    """A float32 column for each row, in which the pool's mean squared distance is 1."""

    def compute() -> Array:
        texts, others = texts_of(pool), other_columns(pool)
        context = Context.of(texts)
        X = _scaled(context(texts) @ texts.fitted("axes", lambda sample: _principal_axes(context(sample))))
        return np.ascontiguousarray(_scaled(X if others is None else np.hstack([X, _scaled(others.X)])).T)

    return pool.cached("text geometry", compute)


def texts_of(rows: Rows) -> Texts:
    """The texts of rows that are known to have them."""
    assert rows.texts is not None
    return rows.texts


def other_columns(rows: Rows) -> Rows | None:
    """The rows without their texts, or None if that leaves nothing."""
    is_word = texts_of(rows).is_word
    if is_word is None or is_word.all():
        return None
    return rows.cached("other columns", lambda: Rows(np.ascontiguousarray(rows.X[:, ~is_word])))


class TextRidges(Model):
    """A regression on one-hot labels for each mixture and noise level, with all classes weighing the same."""

    def __init__(self, pool: Rows) -> None:
        self._pool, self._owner = pool, pool.cached("identity", object)
        texts = texts_of(pool)
        self._words, self._meaning, self._context = Words.of(texts), Meaning.of(texts), Context.of(texts)

    def fit(self, train: TrainingSet) -> None:
        positions, y = train.positions[: train.n_real], train.y[: train.n_real]
        distinct = np.sort(np.unique(positions, return_index=True)[1])
        centres = _first_of_each_class(distinct, y, MAX_CENTRES)  # the earliest, whose kernels are cached
        fitted = np.union1d(centres, _first_of_each_class(distinct[::-1], y, MAX_FITTED))
        self._positions = positions[centres]
        self._centres = [X[self._positions] for X in self._features(self._pool)]
        cache = self._kernels(self._pool)
        kernels = cache.values[:, cache.slots[:, None], positions[fitted]].astype(float)
        left_out = self._regress(kernels, y[fitted], fitted.searchsorted(centres), len(train.classes))
        self._pool_scores = self._scores(self._pool)
        held_out = self._pool_scores[positions]
        held_out[fitted] = as_scores(LOGIT_SCALE * left_out.T)
        self._held_out = held_out if len(distinct) == len(train) else None

    def _regress(self, kernels: Array, y: Array, kept: Array, n_classes: int) -> Array:
        """Fit on the kernels from the labels `kept` to all. Returns each label's leave-one-out outputs."""
        targets, counts = np.eye(n_classes)[y] - 1 / n_classes, np.bincount(y)
        noise = counts[y] / counts.mean()
        settings = list(product(range(len(MIXTURES)), NOISES))
        among = np.tensordot(MIXTURES, kernels[:, :, kept], 1) + OFFSET
        fits = np.array([ridge(among[m], level * noise[kept], targets[kept]) for m, level in settings])
        errors = (fits[:, 1] ** 2).sum(axis=-1) @ (1 / noise[kept])
        mixtures, levels = map(np.array, zip(*settings, strict=True))
        weights = softmax(np.log(MIXTURE_PRIOR[mixtures]) - EVIDENCE * len(kept) * np.log(errors))
        if len(kept) == len(y):
            alphas, residuals = fits[:, 0] * weights[:, None, None], np.tensordot(weights, fits[:, 1], 1)
            mixed = MIXTURES[mixtures]
        else:
            mixed = (weights @ MIXTURES[mixtures])[None]
            kernel = np.tensordot(mixed[0], kernels, 1) + OFFSET
            alpha, residuals = ridge_on_centres(kernel[:, kept], kernel, weights @ levels * noise, targets)
            alphas = alpha[None]
        self._coefficients = (LOGIT_SCALE * np.einsum("rk,ric->kci", mixed, alphas)).astype(np.float32)
        self._offsets = (LOGIT_SCALE * OFFSET * alphas.sum(axis=(0, 1))).astype(np.float32)[:, None]
        self.weights = weights @ MIXTURES[mixtures]  # of context, meaning and words
        return targets - residuals

    def scores(self, rows: Rows) -> Array:
        if rows is self._pool:
            return self._pool_scores
        if len(rows) <= MAX_CACHED:
            return self._scores(rows)
        blocks = gen_batches(len(rows), MAX_CACHED // 4)
        return np.concatenate([self._scores(Rows(rows.X[b], texts=texts_of(rows)[b])) for b in blocks])

    def held_out(self) -> Array | None:
        return self._held_out

    def _scores(self, rows: Rows) -> Array:
        cache = self._kernels(rows)
        used = cache.slots.max() + 1
        coefficients = np.zeros((*self._coefficients.shape[:2], used), np.float32)
        coefficients[:, :, cache.slots] = self._coefficients
        return as_scores((coefficients @ cache.values[:, :used]).sum(axis=0) + self._offsets)

    def _features(self, rows: Rows) -> list[Matrix]:
        def compute(texts: Texts) -> list[Matrix]:
            return [
                self._context(texts),
                self._meaning(texts),
                self._words.topics(texts),
                self._words.tfidf(texts),
            ]

        return rows.cached(self._context, lambda: compute(texts_of(rows)))

    def _kernels(self, rows: Rows) -> _KernelCache:
        """The rows' kernels with the centres, of which only those for new centres are computed."""
        cache = rows.cached("text kernels", lambda: _KernelCache(len(rows)))
        if len(new := cache.assign(self._owner, self._positions)):
            centres, features = [X[new] for X in self._centres], self._features(rows)
            context, meaning, topics = (A @ B.T for A, B in zip(centres[:3], features, strict=False))
            by_term = rows.cached((self._words, "by term"), lambda: features[3].T.tocsr())
            words = TOPIC_SHARE * topics + (1 - TOPIC_SHARE) * (centres[3] @ by_term).toarray()
            cache.store(new, [np.exp(context - 1), np.exp(meaning - 1), words])
        return cache


class _KernelCache:
    """Some rows' kernels with the centres. Each centre keeps its slot for as long as it is one."""

    def __init__(self, n_rows: int) -> None:
        shape = MIXTURES.shape[1], MAX_CENTRES, n_rows
        self.values = np.zeros(shape, np.float32)  # it takes memory only as slots are filled
        self._owner, self._held = None, np.full(MAX_CENTRES, -1)

    def assign(self, owner: Any, positions: Array) -> Array:
        """Give a slot to each centre, named by its position in `owner`. Returns those yet to be stored."""
        if owner is not self._owner:
            self._owner, self._held = owner, np.full(MAX_CENTRES, -1)
        self._positions, order = positions, self._held.argsort()
        self.slots = order.take(self._held[order].searchsorted(positions), mode="clip")
        is_new = self._held[self.slots] != positions
        self.slots[is_new] = np.setdiff1d(np.arange(MAX_CENTRES), self.slots[~is_new])[: is_new.sum()]
        return np.flatnonzero(is_new)

    def store(self, new: Array, kernels: list[Array]) -> None:
        """Fill the slots of the new centres."""
        self.values[:, self.slots[new]] = kernels
        self._held[self.slots[new]] = self._positions[new]


class TextAndTable(Model):
    """The sum of a text's logits and the other columns', each weighed by how it predicts held-out labels."""

    def __init__(self, pool: Rows, others: Rows, recipe: Any) -> None:
        self._pool, self._others = pool, others
        self._text, self._table = TextRidges(pool), recipe.bind(self._others)

    def fit(self, train: TrainingSet) -> None:
        positions, y = train.positions[: train.n_real], train.y[: train.n_real]
        self._text.fit(TrainingSet(self._pool, positions, y, train.classes, train.seed))
        self._table.fit(TrainingSet(self._others, positions, y, train.classes, train.seed))
        held_out: list[Any] = [self._text.held_out(), self._table.held_out()]
        self.weights, self._held_out = np.full(2, BLENDS.mean()), None  # of the text and the table
        if held_out[1] is not None:
            self.weights = _blend(np.array([as_logits(scores).T for scores in held_out]), y)
            self._held_out = np.tensordot(self.weights, held_out, 1) if len(y) == len(train) else None

    def scores(self, rows: Rows) -> Array:
        others = self._others if rows is self._pool else other_columns(rows)
        of_text, of_table = self.weights.tolist()
        return of_text * self._text.scores(rows) + of_table * self._table.scores(others)

    def held_out(self) -> Array | None:
        return self._held_out


def _blend(logits: Array, y: Array) -> Array:
    """The posterior mean of two models' weights, given their held-out logits."""
    counts = np.bincount(y)
    balance = (counts[y] > 1) * np.minimum(counts.mean() / counts[y], 3)  # a lone label cannot be held out
    logits = logits - np.average(logits, axis=1, weights=1 / counts[y], keepdims=True)
    pairs = np.array(list(product(BLENDS, BLENDS))[1:])
    fits = log_softmax(np.tensordot(pairs, logits, 1), axis=-1)[:, np.arange(len(y)), y] @ balance
    return softmax(fits) @ pairs


def _first_of_each_class(labels: Array, y: Array, n: int) -> Array:
    """Up to `n` of these indices into `y`, taken from each class in turn, and then sorted."""
    order = labels[np.argsort(y[labels], kind="stable")]
    place_in_class = np.arange(len(order)) - y[order].searchsorted(y[order])
    return np.sort(order[np.argsort(place_in_class, kind="stable")[:n]])


def _principal_axes(X: Array) -> Array:
    X = X - X.mean(axis=0)
    return np.ascontiguousarray(np.linalg.eigh(X.T @ X)[1][:, ::-1][:, :GEOMETRY])


def _scaled(X: Array) -> Array:
    X = (X - X.mean(axis=0)).astype(np.float32)
    return X / np.float32(np.sqrt(2 * X.var(axis=0).sum()) + 1e-6)
