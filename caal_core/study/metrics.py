"""Scores on the test rows, for any number of classes and for many of a run's cycles at once.

Each takes `Predictions` and gives a number a cycle. A score that compares classes is NaN if the test rows
hold only one, and a score of one class is NaN if they lack it.
"""

from functools import lru_cache, wraps
from typing import NamedTuple

import numpy as np

from caal_core.parts import Array
from caal_core.study.predictions import Metric, Predictions

SMALLEST_PROBABILITY = np.finfo(float).eps  # in the log loss, as in scikit-learn's


def _compares_classes(metric: Metric) -> Metric:
    @wraps(metric)
    def checked(p: Predictions) -> Array:
        return metric(p) if np.count_nonzero(p.actual) > 1 else np.full(len(p.hits), np.nan)

    return checked


@_compares_classes
def gmean(p: Predictions) -> Array:
    """The geometric mean of the classes' recalls."""
    recalls = p.recalls
    return (recalls ** (1 / recalls.shape[1])).prod(axis=1)


@_compares_classes
def f_measure(p: Predictions) -> Array:
    """The mean F1 score of the classes that occur or are predicted."""
    sizes = p.predicted + p.actual
    return (2 * p.hits / np.maximum(sizes, 1)).sum(axis=1) / (sizes > 0).sum(axis=1)


def accuracy(p: Predictions) -> Array:
    """The fraction of rows predicted rightly."""
    return p.hits.sum(axis=1) / p.actual.sum()


@_compares_classes
def balanced_accuracy(p: Predictions) -> Array:
    """The mean of the classes' recalls."""
    return p.recalls.mean(axis=1)


def precision(p: Predictions) -> Array:
    """Each class's precision, which is 0 while it is never predicted."""
    return np.where(p.actual > 0, p.hits / np.maximum(p.predicted, 1), np.nan)


def recall(p: Predictions) -> Array:
    """Each class's recall."""
    return p.hits / _actual(p)


def rare_precision(p: Predictions) -> Array:
    """The smallest class's precision."""
    return precision(p)[:, p.rare]


def rare_recall(p: Predictions) -> Array:
    """The smallest class's recall."""
    return recall(p)[:, p.rare]


def rare_f1(p: Predictions) -> Array:
    """The smallest class's F1 score."""
    return (2 * p.hits / (p.predicted + _actual(p)))[:, p.rare]


def rare_found(p: Predictions) -> Array:
    """How many of the pool's rows of the smallest class have been labelled as such."""
    return p.found[:, p.rare]


def rare_predicted_ratio(p: Predictions) -> Array:
    """Test rows predicted to be of the smallest class, over those that are. 1 is right."""
    return (p.predicted / _actual(p))[:, p.rare]


def rare_probability_ratio(p: Predictions) -> Array:
    """The smallest class's summed probabilities, over its true count. 1 is right."""
    return p.probabilities[:, :, p.rare] @ p.weights / _actual(p)[p.rare]


def log_loss(p: Predictions) -> Array:
    """The mean negative log-probability of the true class. Lower is better."""
    of_truth = p.probabilities.reshape(len(p.hits), -1).take(np.arange(len(p.y)) * len(p.classes) + p.y, 1)
    return -np.log(np.maximum(of_truth, SMALLEST_PROBABILITY)) @ p.weights / p.weights.sum()


def brier(p: Predictions) -> Array:
    """The squared error of the probabilities, summed over classes and halved for two. Lower is better."""
    errors = p.probabilities - np.eye(len(p.classes))[p.y]
    mean = (errors**2).reshape(len(errors), -1) @ p.weights.repeat(len(p.classes)) / p.weights.sum()
    return mean / 2 if len(p.classes) == 2 else mean


def average_precision(p: Predictions) -> Array:
    """The smaller class's average precision, or with more classes the mean of each against the rest."""
    return _mean(p, [ranks.own / (ranks.own + ranks.above + ranks.tied) for ranks in _ranks(p)])


def roc_auc(p: Predictions) -> Array:
    """The area under the ROC curve, or with more classes the mean of each against the rest."""
    return _mean(p, [1 - (ranks.above + ranks.tied / 2) / ranks.others for ranks in _ranks(p)])


class _Ranks(NamedTuple):
    """Where each of one class's rows stands at each cycle, in weights of rows."""

    own: Array  # of its class, ranked at least as high
    above: Array  # of other classes, ranked higher
    tied: Array  # of other classes, ranked level
    others: float  # of other classes, in all


@lru_cache(maxsize=1)  # two metrics share it
def _ranks(p: Predictions) -> list[_Ranks]:
    """The ranks of each class that is scored against the rest."""
    scores, present, found = p.scores, np.flatnonzero(p.actual), []
    for index in [] if len(present) < 2 else [p.rare] if len(p.classes) == 2 else present:
        own, lowest_first = p.y == index, -scores[:, :, index]
        mine, others, weights = lowest_first.compress(own, 1), lowest_first.compress(~own, 1), p.weights[~own]
        places = np.array(
            [
                (
                    theirs.searchsorted(ours),
                    theirs.searchsorted(ours, "right"),
                    ours.searchsorted(ours, "right"),
                )
                for ours, theirs in zip(np.sort(mine), np.sort(others), strict=True)
            ]
        )
        if np.ptp(weights):
            totals = np.pad(weights[others.argsort()].cumsum(axis=1), ((0, 0), (1, 0)))
            above, level = (np.take_along_axis(totals, places[:, side], 1) for side in (0, 1))
        else:
            above, level = weights[0] * places[:, 0], weights[0] * places[:, 1]
        found.append(_Ranks(places[:, 2] * p.weights[own][0], above, level - above, weights.sum()))
    return found


def _mean(p: Predictions, by_class: list[Array]) -> Array:
    """The mean over each class's rows, and then over the classes."""
    return (
        np.mean([rows.mean(axis=1) for rows in by_class], axis=0)
        if by_class
        else np.full(len(p.hits), np.nan)
    )


def _actual(p: Predictions) -> Array:
    return np.where(p.actual > 0, p.actual, np.nan)


METRICS: dict[str, Metric] = {
    metric.__name__: metric
    for metric in (
        *(gmean, f_measure, accuracy, balanced_accuracy, precision, recall),
        *(rare_precision, rare_recall, rare_f1, rare_found, rare_predicted_ratio, rare_probability_ratio),
        *(average_precision, roc_auc, log_loss, brier),
    )
}
DEFAULT_METRICS = ("gmean", "f_measure", "accuracy", "balanced_accuracy")
LOSSES = frozenset({"log_loss", "brier"})  # lower is better
RATIOS = frozenset({"rare_predicted_ratio", "rare_probability_ratio"})  # 1 is best
UNIT_SCORES = {  # these lie between 0 and 1
    "gmean": "G-mean",
    "f_measure": "Average F-measure",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "average_precision": "Average precision",
    "roc_auc": "Area under the ROC curve",
    "rare_precision": "Precision of the rare class",
    "rare_recall": "Recall of the rare class",
    "rare_f1": "F1 of the rare class",
}
WORDS = UNIT_SCORES | {
    "log_loss": "Log loss",
    "brier": "Brier score",
    "rare_found": "Rare rows found",
    "rare_predicted_ratio": "Predicted over true rare rows",
    "rare_probability_ratio": "Expected over true rare rows",
}


def words_for(metric: str) -> str:
    """What a table or figure calls a metric."""
    return WORDS.get(metric, metric)
