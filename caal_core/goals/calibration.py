"""A model's scores as probabilities under the pool's real class priors, and predictions for a goal.

Queried rows are no random sample, but they are chosen by their features alone, so the chance of a class
given a row's score is the same for them as for the pool. A sigmoid fitted to the scores that the labelled
rows get without their own labels therefore holds for the pool. Labels that came unasked may have been picked
by class, which shifts their logits by the log of each class's rate of being picked (Prentice and Pyke, 1979).
Logits here have a row for each class.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from caal_core.goals.goals import Goal, class_weights
from caal_core.parts import Array, Model, Recipe, Rows, TrainingSet
from caal_core.solvers.folds import cross_validated

MIN_HELD_OUT = 3  # a class with fewer labels keeps them all in every fold
GROWTH = 1.15  # the folds of a model with no shortcut are refitted when the labels grow by so much
COMPRESSION = 2.0  # such a model's logits are compressed beyond about this, as they may be near infinite
PICKED_SPREAD = 3.0  # of two classes' intercepts, if the labels may have been picked by class
MAX_ROUNDS, SETTLED = 10, 0.05  # of the search for the rates of being picked, and the change that ends it
UNUSUAL = 2.0  # standard errors by which labels are harder than their class, if they were chosen for that
MAX_PICKED_CLASSES = 30  # with more, each has too few labels to show its rate
MAX_CELLS = 250_000  # labels × classes that the sigmoid is fitted to
MAX_STEPS, TOLERANCE, MIN_SLOPE = 30, 0.01, 0.05


class Prior(NamedTuple):
    """Normal priors for a sigmoid's two slopes, and about intercepts of zero.

    The second slope holds for a class that trails the best by over `margin`. Few queries fall there, so it
    has a prior of its own, and does not follow the first.
    """

    slope: float = 1.0
    slope_spread: float = 0.3
    intercept_spread: float = 0.4
    margin: float = np.inf
    far_slope: float = 1.0
    far_spread: float = 1.0


# For a model that has no held-out scores of its own, and whose logits may be on any scale.
CROSS_VALIDATED = Prior(slope=1.5, slope_spread=0.9, intercept_spread=1.2)


class Sigmoid(NamedTuple):
    """Platt's sigmoid, with an intercept for each class, and with one slope on each side of a margin."""

    slopes: Array
    intercepts: Array
    margin: float

    def __call__(self, logits: Array) -> Array:
        """The calibrated logits."""
        near, far = _near_and_far(logits, self.margin)
        near *= float(self.slopes[0])
        near += float(self.slopes[1]) * far
        near += self.intercepts.astype(logits.dtype)[:, None]
        return near


class Calibrated(Model):
    """Any model, with calibrated `probabilities`, and `scores` whose greatest is the goal's best prediction.

    Attributes
    ----------
    model : the model itself.
    """

    def __init__(self, recipe: Recipe[Model], goal: Goal, pool: Rows) -> None:
        self._recipe, self._goal, self._pool, self.model = recipe, goal, pool, recipe.bind(pool)
        self._folds: tuple[bytes, dict[int, Model]] = (b"", {})

    def fit(self, train: TrainingSet) -> None:
        self.model.fit(train)
        held_out, prior = self.model.held_out(), getattr(self._recipe, "prior", Prior())
        self._compress = held_out is None
        if held_out is None:
            held_out, prior = self._cross_validated(train), CROSS_VALIDATED
        logits, on_pool = self._raw(held_out)[:, : train.n_real], self._raw(self.model.scores(self._pool))
        unseen = on_pool.copy()
        unseen[:, train.positions[: train.n_real]] = logits  # as new rows would get
        self._sigmoid = calibrate(logits, unseen, train, prior)
        self._pool_logits = self._sigmoid(on_pool)
        weights = class_weights(self._goal, softmax(self._sigmoid(unseen)), train.classes)
        self._shift = np.log(weights, dtype=np.float32)[:, None]

    def scores(self, rows: Rows) -> Array:
        return as_scores(self._logits(rows) + self._shift)

    def probabilities(self, rows: Rows) -> Array:
        return softmax(self._logits(rows).astype(float)).T

    def _logits(self, rows: Rows) -> Array:
        return self._pool_logits if rows is self._pool else self._sigmoid(self._raw(self.model.scores(rows)))

    def _raw(self, scores: Array) -> Array:
        logits = as_logits(scores)
        return (
            COMPRESSION * np.arcsinh((logits - logits.max(axis=0)) / COMPRESSION)
            if self._compress
            else logits
        )

    def _cross_validated(self, train: TrainingSet) -> Array:
        """Each real row's scores from a fold that lacks its label. The newest labels are in no fold."""
        y, positions = train.y[: train.n_real], train.positions[: train.n_real]
        size = int(GROWTH ** int(np.log(len(y)) / np.log(GROWTH)))
        if (GROWTH**2 * np.bincount(y[:size], minlength=len(train.classes)) < np.bincount(y)).any():
            size = len(y)  # or the folds would lack too much of some class
        if (key := positions[:size].tobytes() + y[:size].tobytes()) != self._folds[0]:
            self._folds = key, {}
        models, settled = self._folds[1], replace(train, seed=(train.seed[0], size))

        def judge(fold: int, kept: Array, held: Array) -> Array:
            if fold not in models:
                scarce = np.flatnonzero((np.bincount(y[:size]) < MIN_HELD_OUT)[y[:size]])
                model = self._recipe.bind(self._pool)
                model.fit(settled.take(np.union1d(kept[kept < size], scarce)))
                models[fold] = model
            return models[fold].scores(self._pool.take(positions[held]))

        return cross_validated(y, judge)


def calibrate(logits: Array, pool: Array, train: TrainingSet, prior: Prior) -> Sigmoid:
    """The sigmoid for the pool's logits, from those of the labels. None of either has seen its own label.

    A class's rate of being picked is its given labels over its rows in the pool, which the sigmoid estimates,
    so the two are found in turn (as by Saerens, Latinne and Decaestecker, 2002).
    """
    y, positions, given = train.y[: train.n_real], train.positions[: train.n_real], train.given
    used = train.rng.permutation(len(y))[: MAX_CELLS // len(logits)]
    # A class's only label is bound to be missed, so the more there are, the less the sigmoid may move.
    judged = max(np.mean(np.bincount(y)[y] > 1) ** 3, 0.01)
    prior = prior._replace(
        slope_spread=judged * prior.slope_spread,
        intercept_spread=judged * prior.intercept_spread,
        far_spread=judged * prior.far_spread,
    )
    plain = fit_softmax(logits[:, used], y[used], prior)
    if given is None or len(logits) > MAX_PICKED_CLASSES:
        return plain
    spread = max(judged * PICKED_SPREAD / (len(logits) - 1), prior.intercept_spread)
    picked, rates, sigmoid = np.bincount(y[given], minlength=len(logits)) + 0.5, np.zeros(len(logits)), plain
    for _ in range(MAX_ROUNDS):
        shares = softmax(sigmoid(pool))
        shares[:, positions] = y == np.arange(len(logits))[:, None]
        before, rates = rates, np.log(picked / shares.sum(axis=1))
        if np.ptp(rates - before) < SETTLED:
            break
        offsets = (rates - rates.mean())[:, None] * given[used]
        sigmoid = fit_softmax(
            logits[:, used], y[used], prior._replace(intercept_spread=spread), offsets, sigmoid
        )
    largest = shares.sum(axis=1).argmax()
    were_hard = _rank_low(positions[given & (y == largest)], softmax(sigmoid(pool))[largest], shares[largest])
    return plain if were_hard else sigmoid


def _rank_low(rows: Array, chances: Array, members: Array) -> bool:
    """Whether these rows are less clearly of a class than its members are, as queried rows would be."""
    ranks = np.empty(len(chances))
    ranks[chances.argsort()] = np.linspace(0, 1, len(chances))
    gap = np.average(ranks, weights=members) * len(rows) - ranks[rows].sum()
    return bool(gap > UNUSUAL * np.sqrt(len(rows) / 12))


def fit_softmax(
    logits: Array, y: Array, prior: Prior, offsets: Array | float = 0.0, start: Sigmoid | None = None
) -> Sigmoid:
    """The likeliest sigmoid, by Newton's method from `start` or the prior. `offsets` add to its logits."""
    parts, truth = np.array(_near_and_far(logits, prior.margin), float), y == np.arange(len(logits))[:, None]
    centre = np.append([prior.slope, prior.far_slope], np.zeros(len(logits)))
    spreads = np.append([prior.slope_spread, prior.far_spread], np.full(len(logits), prior.intercept_spread))
    fitted = centre.copy() if start is None else np.append(start.slopes, start.intercepts)
    for _ in range(MAX_STEPS):
        p = softmax(fitted[0] * parts[0] + fitted[1] * parts[1] + fitted[2:, None] + offsets)
        errors, deviations = p - truth, parts - (p * parts).sum(axis=1, keepdims=True)
        weighted = p * deviations
        gradient = np.append(parts.reshape(2, -1) @ errors.ravel(), errors.sum(axis=1))
        hessian = np.diag(spreads**-2.0 + np.append([0, 0], p.sum(axis=1)))
        hessian[:2, :2] += weighted.reshape(2, -1) @ deviations.reshape(2, -1).T
        hessian[:2, 2:] = weighted.sum(axis=2)
        hessian[2:, :2] = hessian[:2, 2:].T
        hessian[2:, 2:] -= p @ p.T
        step = np.linalg.solve(hessian, gradient + (fitted - centre) / spreads**2)
        length = np.abs(step).max()
        fitted -= step / max(2 * length, 1)
        if length < TOLERANCE:
            break
    return Sigmoid(fitted[:2].clip(MIN_SLOPE), fitted[2:], prior.margin)


def _near_and_far(logits: Array, margin: float) -> tuple[Array, Array]:
    """How far each class trails the best, in two parts: within the margin, and beyond it."""
    far = logits - logits.max(axis=0)
    near = np.maximum(far, -margin)
    far -= near
    return near, far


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
