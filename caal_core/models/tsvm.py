"""The transductive SVM (Joachims, 1999), switching many labels at once (Sindhwani and Keerthi, 2006)."""

from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np

from caal_core.parts import Array, Model, Rows, TrainingSet
from caal_core.solvers.binary_svm import BinarySVM, Space

STAGES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)  # C*/C: the cost of a guessed row against a labelled one
MAX_ROUNDS = 100  # of switching at one stage
TIE = 1e-5  # decision values closer than this are equal but for rounding


@dataclass(frozen=True)
class TransductiveSVM:
    """Guesses a label for every unlabelled row, and gives the guesses more weight at each stage.

    The guesses are positive as often as the labels are. The kernel is Gaussian, with γ = 1/features.

    Parameters
    ----------
    C : the cost of a labelled row's margin violation.

    Examples
    --------
    >>> from caal_core import ActiveLearner, Method
    >>> method = Method.named("tsvm").replace(model=TransductiveSVM(C=10))
    >>> learner = ActiveLearner([[0], [1], [2], [7], [8], [9]], method)
    >>> learner.teach([0, 3], ["a", "b"])
    >>> learner.predict().tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    C: float = 1.0
    max_rows: ClassVar[int] = 12_000
    max_classes: ClassVar[int] = 2

    def bind(self, pool: Rows) -> BoundTransductiveSVM:
        """The model on one pool."""
        return BoundTransductiveSVM(pool, float(self.C))

    def using(self, classifier: Any) -> NoReturn:
        """Refuse another classifier."""
        raise ValueError("The transductive SVM is the method itself, so it takes no classifier.")


class BoundTransductiveSVM(Model):
    """The guesses start afresh at each fit. Only the solver starts warm, from each stage's last start."""

    def __init__(self, pool: Rows, C: float) -> None:
        space = Space.around(pool.X, 1 / pool.X.shape[1], C)
        self._pool, self._C = pool, C
        self._supervised = BinarySVM(pool, space)
        self._stages = [BinarySVM(pool, space) for _ in STAGES]

    def fit(self, train: TrainingSet) -> None:
        pool, C, rho = self._pool, self._C, float(train.y.mean())
        known = np.concatenate(
            [train.positions[: train.n_real], len(pool) + np.arange(len(train) - train.n_real)]
        )
        everyone = np.arange(len(pool) + len(train) - train.n_real)  # synthetic rows follow the pool
        guessed = np.delete(everyone, known)

        self._supervised.fit(train.positions, train.y == 1, (C, C), synthetic=train.synthetic)
        ranked = guessed[np.argsort(-self._supervised.decide(pool)[guessed])]
        self.positive = positive = np.zeros(len(everyone), bool)
        positive[known], positive[ranked[: round(rho * len(guessed))]] = train.y, True

        weights = np.ones(len(everyone))
        for ratio, start in zip(STAGES, self._stages, strict=True):
            costs = (ratio * C, ratio * C * (1 - rho) / rho)
            weights[known] = C / np.take(costs, train.y)
            svm = start.fit(everyone, positive, costs, weights, train.synthetic)
            for _ in range(MAX_ROUNDS - 1):
                if not _switch(positive, guessed, svm.decide(pool)[guessed]):
                    break
                svm = start.copy() if svm is start else svm  # the next cycle's guesses will be like these
                svm.fit(everyone, positive, costs, weights, train.synthetic)
        self._last = svm

    def scores(self, rows: Rows) -> Array:
        return self._last.decide(rows)


def _switch(positive: Array, guessed: Array, values: Array) -> bool:
    """Swap the lowest guessed positives with the highest guessed negatives, while they are out of order."""
    side = positive[guessed]
    ups, downs = np.where(side, values, np.inf), np.where(side, -np.inf, values)
    low, high = (
        (ups < downs.max(initial=-np.inf)).nonzero()[0],
        (downs > ups.min(initial=np.inf)).nonzero()[0],
    )
    n = min(len(low), len(high))
    low, high = low[np.argsort(values[low])[:n]], high[np.argsort(-values[high])[:n]]
    crossed = values[low] < values[high] - TIE
    positive[guessed[low[crossed]]], positive[guessed[high[crossed]]] = False, True
    return bool(crossed.any())
