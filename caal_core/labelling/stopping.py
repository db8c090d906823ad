"""A hint that more labels have stopped changing the predictions."""

from __future__ import annotations

from collections import deque

import numpy as np
import pandas as pd

from caal_core.labelling.pool import Sample
from caal_core.learner import ActiveLearner
from caal_core.parts import Array

STEP = 10  # labels between the models compared; successive models always look alike
WINDOW = 3
FEWEST = 5  # rows that must be predicted outside the commonest class


class StoppingHint:
    """Stabilising predictions, after Bloodgood and Vijay-Shanker (2009). Call `check` as labels arrive.

    It fires when the model agrees, by Cohen's kappa on unlabelled rows, with each of the last three
    models kept at steps of ten labels. Stable is not the same as right: an audit tells that.
    """

    def __init__(self, learner: ActiveLearner, threshold: float = 0.95) -> None:
        self.sample = Sample(learner)
        self.threshold = threshold
        self.agreement: float | None = None  # the least of those kappas, once there is one
        self._kept: deque[tuple[int, Array]] = deque(maxlen=WINDOW + 1)
        self._classes: set[object] = set()

    def check(self) -> bool:
        """Whether the predictions have settled. Never true of a model that predicts one class."""
        ledger, kept = self.sample.learner.ledger, self._kept
        ledger.refresh()
        self.agreement, n_labels = None, len(ledger.rows)
        if ledger.classes != self._classes:
            self._classes = set(ledger.classes)
            kept.clear()
        while kept and kept[-1][0] > n_labels:  # undone
            kept.pop()
        if len(ledger.classes) < 2:
            return False
        now = self.sample.predictions()
        if not kept or n_labels >= kept[-1][0] + STEP:
            kept.append((n_labels, now))
        free = ledger.available[self.sample.positions]
        counts = np.bincount(pd.factorize(now[free])[0], minlength=1)
        if len(kept) <= WINDOW or counts.sum() - counts.max() < FEWEST:
            return False
        self.agreement = min(kappa(then[free], now[free]) for _, then in list(kept)[:WINDOW])
        return self.agreement >= self.threshold


def kappa(a: Array, b: Array) -> float:
    """Cohen's agreement beyond chance, for labels of any types."""
    codes, classes = pd.factorize(np.concatenate([a, b]))
    shares = [np.bincount(half, minlength=len(classes)) / len(a) for half in codes.reshape(2, -1)]
    chance = shares[0] @ shares[1]
    return float((np.mean(a == b) - chance) / (1 - chance))
