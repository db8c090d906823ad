"""A hint that more labels have stopped changing the predictions."""

from collections import deque

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array

STEP = 10  # labels between the models compared; successive models always look alike
WINDOW = 3  # earlier models compared
FEWEST = 5  # rows that must be predicted outside the commonest class


class StoppingHint:
    """Stabilising predictions, after Bloodgood and Vijay-Shanker (2009). Call `check` as labels arrive.

    It fires when the model agrees, by Cohen's kappa on a sample of the unlabelled rows, with each of the
    last three models kept at steps of ten labels. Stable is not the same as right: an audit tells that.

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
        self._kept: deque[tuple[int, Array]] = deque(maxlen=WINDOW + 1)
        self._classes: list[object] = []

    def check(self) -> bool:
        """Whether the predictions have settled. Never true of a model that predicts one class."""
        learner, kept = self.learner, self._kept
        classes = learner.classes_.tolist()
        self.agreement, n_labels = None, learner.n_labels
        if classes != self._classes:
            self._classes = classes
            kept.clear()
        while kept and kept[-1][0] > n_labels:  # undone
            kept.pop()
        if len(classes) < 2:
            return False
        now = pd.Index(classes, dtype=object).get_indexer(learner.predict(at=learner.sample))
        if not kept or n_labels >= kept[-1][0] + STEP:
            kept.append((n_labels, now))
        free = learner.available[learner.sample]
        counts = np.bincount(now[free], minlength=1)
        if len(kept) <= WINDOW or counts.sum() - counts.max() < FEWEST:
            return False
        self.agreement = min(cohen_kappa_score(then[free], now[free]) for _, then in list(kept)[:WINDOW])
        return self.agreement >= self.threshold
