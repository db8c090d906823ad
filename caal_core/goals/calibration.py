"""A model's scores as probabilities under the pool's real class priors, and predictions for a goal.

Queried rows are no random sample, but they are chosen by their features alone, so the chance of a class
given a row's score is the same for them as for the pool. A sigmoid fitted to the scores that the labelled
rows get without their own labels therefore holds for the pool. It depends on the labels alone, and not on how
they were asked for. Logits here have a row for each class.
"""

from typing import Any

import numpy as np

from caal_core.goals.goals import Goal, class_weights
from caal_core.parts import Array, Model, Rows, TrainingSet

PRIOR_SPREADS = 0.3, 0.4  # of the slope and the intercepts, unless a model's recipe has `prior_spreads`
MIN_HELD_OUT = 3  # a class with fewer labels keeps them all in every fold
FOLDS, GROWTH = 5, 1.15  # the folds of a model with no shortcut are refitted when the labels grow by so much
COMPRESSION = 2.0  # such a model's logits are compressed beyond about this, as they may be near infinite
UNKNOWN_SLOPE, UNKNOWN_SPREAD = 1.5, 3.0  # the prior slope for them, and how much wider its priors are
MAX_CELLS = 250_000  # labels × classes that the sigmoid is fitted to
MAX_STEPS, TOLERANCE, MIN_SLOPE = 30, 0.01, 0.05


class Calibrated(Model):
    """Any model, with calibrated `probabilities`, and `scores` whose greatest is the goal's best prediction.

    Attributes
    ----------
    model : the model itself.
    """

    def __init__(self, recipe: Any, goal: Goal, pool: Rows) -> None:
        self._recipe, self._goal, self._pool, self.model = recipe, goal, pool, recipe.bind(pool)
        self._folds: tuple[bytes, list[Model]] = (b"", [])

    def fit(self, train: TrainingSet) -> None:
        self.model.fit(train)
        held_out = self.model.held_out()
        slope, spreads = 1.0, np.array(getattr(self._recipe, "prior_spreads", PRIOR_SPREADS))
        self._compress = held_out is None
        if held_out is None:
            held_out, slope, spreads = self._cross_validated(train), UNKNOWN_SLOPE, UNKNOWN_SPREAD * spreads
        logits, y = self._raw(held_out)[:, : train.n_real], train.y[: train.n_real]
        used = train.rng.permutation(len(y))[: MAX_CELLS // len(logits)]
        self._slope, self._intercepts = fit_softmax(logits[:, used], y[used], slope, *spreads)

        self._pool_logits = self._scaled(self._raw(self.model.scores(self._pool)))
        probabilities = softmax(self._pool_logits)
        probabilities[:, train.positions[: len(y)]] = softmax(self._scaled(logits))  # as new rows would get
        self._shift = np.log(class_weights(self._goal, probabilities, train.classes), dtype=np.float32)[
            :, None
        ]

    def scores(self, rows: Rows) -> Array:
        return as_scores(self._logits(rows) + self._shift)

    def probabilities(self, rows: Rows) -> Array:
        return softmax(self._logits(rows).astype(float)).T

    def disagreement(self) -> Array | float:
        return self.model.disagreement()

    def _logits(self, rows: Rows) -> Array:
        return self._pool_logits if rows is self._pool else self._scaled(self._raw(self.model.scores(rows)))

    def _raw(self, scores: Array) -> Array:
        logits = as_logits(scores)
        return (
            COMPRESSION * np.arcsinh((logits - logits.max(axis=0)) / COMPRESSION)
            if self._compress
            else logits
        )

    def _scaled(self, logits: Array) -> Array:
        scaled = self._slope * logits
        scaled += self._intercepts.astype(logits.dtype)[:, None]
        return scaled

    def _cross_validated(self, train: TrainingSet) -> Array:
        """Each real row's scores from a fold that lacks its label. The newest labels are in no fold."""
        y, positions = train.y[: train.n_real], train.positions[: train.n_real]
        size = int(GROWTH ** int(np.log(len(y)) / np.log(GROWTH)))
        if (GROWTH**2 * np.bincount(y[:size], minlength=len(train.classes)) < np.bincount(y)).any():
            size = len(y)  # or the folds would lack too much of some class
        folds = np.arange(len(y)) % FOLDS
        folds[np.argsort(y[:size], kind="stable")] = folds[:size].copy()
        key = positions[:size].tobytes() + y[:size].tobytes()
        if key != self._folds[0]:
            models = [self._recipe.bind(self._pool) for _ in range(min(FOLDS, size))]
            for fold, model in enumerate(models):
                rows = np.flatnonzero(
                    (folds[:size] != fold) | (np.bincount(y[:size]) < MIN_HELD_OUT)[y[:size]]
                )
                rows = np.concatenate([rows, np.arange(len(y), len(train))])
                seed = (train.seed[0], size)
                model.fit(
                    TrainingSet(
                        train.pool, train.positions[rows], train.y[rows], train.classes, seed, train.synthetic
                    )
                )
            self._folds = key, models
        models = self._folds[1]
        parts = [model.scores(self._pool.take(positions[folds == fold])) for fold, model in enumerate(models)]
        return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]


def fit_softmax(
    logits: Array, y: Array, slope: float, slope_spread: float, intercept_spread: float
) -> tuple[float, Array]:
    """The likeliest slope, and intercept for each class, under normal priors about `slope` and about zero.

    With two classes this is Platt's sigmoid. It is found by Newton's method.
    """
    logits, truth = logits - logits.mean(axis=0, dtype=float), y == np.arange(len(logits))[:, None]
    prior = np.append(slope, np.zeros(len(logits)))
    precisions = np.append(slope_spread, np.full(len(logits), intercept_spread)) ** -2.0
    fitted = prior.copy()
    for _ in range(MAX_STEPS):
        p = softmax(fitted[0] * logits + fitted[1:, None])
        errors, deviations = p - truth, logits - (p * logits).sum(axis=0)
        gradient = np.append(np.vdot(errors, logits), errors.sum(axis=1)) + precisions * (fitted - prior)
        hessian = np.diag(precisions + np.append(np.vdot(p, deviations**2), p.sum(axis=1)))
        hessian[0, 1:] = hessian[1:, 0] = (p * deviations).sum(axis=1)
        hessian[1:, 1:] -= p @ p.T
        step = np.linalg.solve(hessian, gradient)
        length = np.abs(step).max()
        fitted -= step / max(2 * length, 1)
        if length < TOLERANCE:
            break
    return max(float(fitted[0]), MIN_SLOPE), fitted[1:]


def interleaved(y: Array, rng: np.random.Generator) -> Array:
    """A random order of the labels that takes one from each class in turn."""
    order = np.lexsort((rng.random(len(y)), y))
    return order[np.argsort(np.arange(len(y)) - y[order].searchsorted(y[order]), kind="stable")]


def softmax(logits: Array) -> Array:
    """Down the first axis, without the overhead of SciPy's."""
    odds = logits - logits.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds


def as_logits(scores: Array) -> Array:
    """A model's scores, with a row for each class."""
    return np.array([np.zeros_like(scores), scores]) if scores.ndim == 1 else np.ascontiguousarray(scores.T)


def as_scores(logits: Array) -> Array:
    """Logits with a row for each class, as a model's scores."""
    return logits[1] - logits[0] if len(logits) == 2 else logits.T
