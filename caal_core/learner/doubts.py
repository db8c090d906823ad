"""The labels that the other labels speak against.

A learner asks for hard rows, so a model that lacks a label often predicts another class. That is no reason
to doubt it, and nor is its class's rarity. A label is doubted when its row is far more typical of another
class.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from caal_core.cycle import Cycle
from caal_core.parts import Array
from caal_core.solvers.folds import cross_validated

ODDS = 10  # to one against a label, before it is doubted
SLIPS = 0.03  # the share of labels that the calibration supposes to be given at random
LEAST_PROBABILITY = 1e-6  # a model may say 0, which has no logarithm
PRIOR_SPREAD = 3.0  # of the calibration's slope and intercepts: wide, since the model may be any


def doubted_labels(cycle: Cycle, seed: int, rows: Array) -> pd.DataFrame:
    """The cycle's labels, of these `rows`, that a model fitted without them finds very unlikely.

    The least probable comes first. A class's only label cannot be judged.
    """
    y, classes = cycle.labels.y, cycle.labels.classes
    suggested, probability, doubted = y, np.ones(len(y)), np.zeros(len(y), bool)
    if len(classes) > 1:
        logits = _calibrated(_held_out(cycle, seed), y)
        chances = softmax(logits - np.log(np.bincount(y)), axis=1)  # as if all classes were equally common
        suggested, probability = chances.argmax(axis=1), chances[np.arange(len(y)), y]
        doubted = (chances.max(axis=1) > ODDS * probability) & (np.bincount(y)[y] > 1)
    columns = {"label": classes[y], "suggestion": classes[suggested], "probability": probability}
    table = pd.DataFrame(columns, pd.Index(rows, name="row"))
    return table[doubted].sort_values("probability", kind="stable")


def _held_out(cycle: Cycle, seed: int) -> Array:
    """Each labelled row's probabilities under the whole method, fitted without its label."""
    labels = cycle.labels

    def judge(_fold: int, kept: Array, held: Array) -> Array:
        trial = Cycle(cycle.method, cycle.pool, labels.classes, seed)
        part = labels.take(kept)
        trial.add(part.positions, labels.classes[part.y].tolist(), part.given)
        return trial.fitted().probabilities(cycle.pool)[labels.positions[held]]

    return cross_validated(labels.y, judge)


def _calibrated(probabilities: Array, y: Array) -> Array:
    """Logits, under the slope and intercepts that best explain the labels.

    The likelihood allows for slips. Otherwise one glaring slip would flatten the slope, and so hide itself.
    """
    raw = np.log(np.maximum(probabilities, LEAST_PROBABILITY), dtype=float)
    n_classes = raw.shape[1]
    truth, prior = y[:, None] == np.arange(n_classes), np.append(1.0, np.zeros(n_classes))

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        p, shift = softmax(weights[0] * raw + weights[1:], axis=1), (weights - prior) / PRIOR_SPREAD
        meant = (1 - SLIPS) * p[truth]
        likelihood = meant + SLIPS / n_classes
        errors = (p - truth) * (meant / likelihood)[:, None]
        gradient = np.append(np.vdot(errors, raw), errors.sum(axis=0)) + shift / PRIOR_SPREAD
        return shift @ shift / 2 - np.log(likelihood).sum(), gradient

    weights = minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B").x
    return max(weights[0], 0) * raw + weights[1:]
