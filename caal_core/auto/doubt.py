"""The query that settles the model's doubt."""

import numpy as np

from caal_core.auto.constants import Constants
from caal_core.auto.coverage import Choice, Coverage
from caal_core.goals.calibration import as_logits, softmax
from caal_core.parts import State

TARGETS = 300  # doubtful rows that a query should be typical of
MAX_SCARCITY = 4  # bounds the log ratio of two classes' labels
TINY = 1e-4  # keeps a logarithm finite


class Doubt:
    """What a fitted model would gain from each row, wherever the labels lie."""

    def __init__(self, state: State, constants: Constants) -> None:
        counts = np.bincount(state.labels.y).astype(np.float32)
        # Leaning against a class with few labels moves the doubt into it, where more of it can be found.
        lean = constants.rare_lean * np.log(counts.max() / counts).clip(max=MAX_SCARCITY)[:, None]
        probabilities = softmax(constants.doubt_sharpness * as_logits(state.scores.astype(np.float32)) - lean)
        first, second = np.zeros((2, len(state.pool)), np.float32)
        for row in probabilities:
            first, second = np.maximum(first, row), np.maximum(second, np.minimum(first, row))
        doubt = 1 + TINY - (first - second)
        self._worth = constants.doubt_weight * np.log(doubt)
        totals = np.cumsum(doubt, dtype=float)
        self._targets = totals.searchsorted((np.arange(TARGETS) + state.rng.random()) / TARGETS * totals[-1])
        self._typicality_weight = constants.typicality_weight

    def choice(self, coverage: Coverage) -> Choice:
        """Of the doubtful rows that are far from the labels, those that are typical of the others."""
        worth = self._worth + coverage.remoteness
        candidates = coverage.best(worth)
        typicality = np.log(coverage.gains(candidates, self._targets) + TINY)
        return candidates, worth[candidates] + self._typicality_weight * typicality
