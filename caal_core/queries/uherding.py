"""Uncertainty herding (Bae, Oliveira and Sutherland, 2025)."""

import numpy as np

from caal_core.parts import Array, State, as_probabilities
from caal_core.queries.coverage import cover
from caal_core.queries.maxherding import MaxHerding, gaussian
from caal_core.queries.sampling import squared_lengths
from caal_core.queries.uncertainty import margins
from caal_core.solvers.distances import blocks, squared_distances

TEMPERATURES = np.geomspace(0.1, 10, 21)
HELD_OUT, BINS = 0.2, 15  # the share of each class's labels that calibrates, and the bins of confidence
ROUNDING = 1e-5  # of a squared length: rows that are nearer than this are copies


class UHerding(MaxHerding):
    """MaxHerding in which a row weighs 1 − its margin, at the temperature that calibrates the model best.

    The kernel is as wide as the least distance between two labels, so it moves from covering the pool
    towards margin sampling as labels come. Until there is a model, it is `MaxHerding(gamma)`.
    """

    def __call__(self, state: State, n: int) -> Array:
        if len(state.labels.classes) < 2:
            return super().__call__(state, n)
        weights = 1 - margins(as_probabilities(state.scores.astype(float) / temperature(state)))
        return cover(state, n, gaussian, 1 / _least_squared_distance(state), weights)


def temperature(state: State) -> float:
    """The one with the least calibration error on labels held out of a trial fit, or 1 if none can be."""
    labels, held = state.labels, np.zeros(len(state.labels), bool)
    for members in labels.by_class():
        held[state.rng.permutation(members)[: round(HELD_OUT * len(members))]] = True
    if not held.any():
        return 1.0
    model = state.new_model()
    model.fit(labels.take(~held))
    scores = model.scores(state.pool.take(labels.positions[held]))
    errors = [calibration_error(as_probabilities(scores / each), labels.y[held]) for each in TEMPERATURES]
    return float(TEMPERATURES[np.argmin(errors)])


def calibration_error(probabilities: Array, y: Array) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, in bins of confidence."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(y))


def _least_squared_distance(state: State) -> float:
    X, longest = state.labels.X, float(squared_lengths(state.pool).max()) or 1.0
    parts = (squared_distances(X[block], X[block.start :]) for block in blocks(X.shape[0], X.shape[0]))
    return min(float(part[part > ROUNDING * longest].min(initial=4 * longest)) for part in parts)
