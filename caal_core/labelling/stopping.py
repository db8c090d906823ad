"""A hint that more labels have stopped changing the predictions."""

import warnings
from itertools import compress

import numpy as np
import pandas as pd

from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array

STEP = 10  # labels between the models compared; successive models always look alike
WINDOW = 3  # earlier models compared
FEWEST = 5  # rows that must be predicted outside the commonest class
TOO_SOON = "It is too soon to tell whether the predictions have settled."


class StoppingHint:
    """Stabilising predictions, after Bloodgood and Vijay-Shanker (2009).

    It fires when the model agrees, by Cohen's kappa on a sample of the unlabelled rows, with each of three
    earlier models, ten labels apart. Those are worked out from the order of the labels, so a new hint on a
    reopened log says what the old one did. Stable is not the same as right: an audit tells that.

    Parameters
    ----------
    learner : ActiveLearner
        The learner to watch.
    threshold : float
        The least kappa that counts as agreement.

    Attributes
    ----------
    agreement : float or None
        The least of the three kappas at the last check, once there are three earlier models.
        `str` of the hint says the same in plain words.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> learner = ActiveLearner(X, "margin")
    >>> hint = StoppingHint(learner)
    >>> while not hint.check():
    ...     rows = learner.query(5)
    ...     learner.teach(rows, X[rows, 0] > 0)
    >>> 30 <= learner.n_labels < 150
    True
    """

    def __init__(self, learner: ActiveLearner, threshold: float = 0.95) -> None:
        self.learner = learner
        self.threshold = threshold
        self.agreement: float | None = None
        self._verdict = TOO_SOON
        self._kept: dict[int, tuple[pd.Series, Array]] = {}  # by their number: labels, and their predictions

    def __str__(self) -> str:
        return self._verdict

    def check(self) -> bool:
        """Whether the predictions have settled. Never true of a model that predicts one class."""
        learner, labels = self.learner, self.learner.labels
        self.agreement, self._verdict = None, TOO_SOON
        classes = pd.Index(learner.classes_.tolist(), dtype=object)
        if len(classes) < 2:
            return False
        now, sizes = learner.predict(at=learner.sample), range(0, len(labels) + 1, STEP)[-WINDOW - 1 :]
        self._kept = {size: kept for size, kept in self._kept.items() if size in sizes}
        if len(labels) in sizes:
            self._kept[len(labels)] = labels, now
        if labels.iloc[: sizes[0]].nunique() < len(classes):  # every model must know every class
            self._verdict = TOO_SOON + " A class has appeared only lately." * (sizes[0] > 0)
            return False

        free = learner.available[learner.sample]
        now = classes.get_indexer(now[free])
        if len(now) - np.bincount(now, minlength=1).max() < FEWEST:
            self._verdict = "Nearly all unlabelled rows are predicted to be of one class."
            return False
        earlier = [classes.get_indexer(self._predicted(labels.iloc[:size])[free]) for size in sizes[:-1]]
        self.agreement = min(kappa(then, now) for then in earlier)
        settled, changed = self.agreement >= self.threshold, np.any(np.array(earlier) != now, axis=0)
        self._verdict = (
            f"Predictions {'have settled' if settled else 'are still changing'}: your last "
            f"{len(labels) - sizes[0]} labels changed {changed.sum():,} in a sample of {len(now):,}."
            + " Audit them, or stop."
            * settled
        )
        return settled

    def _predicted(self, labels: pd.Series) -> Array:
        """What a model of these labels alone predicts for the sample."""
        kept = self._kept.get(len(labels))
        if kept is None or not kept[0].equals(labels):
            with warnings.catch_warnings(action="ignore"):  # the learner itself has given them
                twin, rows = self.learner.blank(), labels.index.tolist()
                given = compress(rows, self.learner.ledger.unasked(rows) or ())
                twin.ledger.askings.rows.update(set(rows).difference(given))  # calibration tells them apart
                twin.teach(rows, labels.tolist())
                kept = self._kept[len(labels)] = labels, twin.predict(at=self.learner.sample)
        return kept[1]


def kappa(first: Array, second: Array) -> float:
    """Cohen's kappa of two arrays of class indices, without the checks that make scikit-learn's slow."""
    by_chance = (np.bincount(first, minlength=second.max() + 1)[second] / len(first)).mean()
    return float(((first == second).mean() - by_chance) / (1 - by_chance))
