"""The model for a table beside an embedding or text: both models, weighed by how each predicts the labels."""

from itertools import product

import numpy as np
from scipy.special import log_softmax, softmax

from caal_core.auto.columns import other_columns
from caal_core.auto.constants import Constants
from caal_core.auto.embedding_model import EmbeddingModel
from caal_core.auto.table_model import TableModel
from caal_core.goals.calibration import as_logits
from caal_core.parts import Array, Model, Rows, TrainingSet

WEIGHTS = np.array([*product([0, 0.25, 0.5, 0.8, 1.2], repeat=2)][1:])  # the pairs that are tried
MAX_JUDGED = 100_000  # labels × classes


class MixedModel(Model):
    """A weighted sum of the embedding's logits and the table's.

    Attributes
    ----------
    weights : of the embedding and of the table. Their squares sum to 1.
    """

    def __init__(self, pool: Rows, table: Rows, constants: Constants) -> None:
        self._pool, self._table, self._constants = pool, table, constants
        self._models = EmbeddingModel(pool, constants), TableModel(table, constants)

    def fit(self, train: TrainingSet) -> None:
        positions, y = train.positions[: train.n_real], train.y[: train.n_real]
        for model, rows in zip(self._models, (self._pool, self._table), strict=True):
            model.fit(TrainingSet(rows, positions, y, train.classes, train.seed))
        held_out = np.array([model.held_out() for model in self._models])
        some = train.rng.permutation(len(y))[: MAX_JUDGED // len(train.classes)]
        logits = np.array([as_logits(scores[some]).T for scores in held_out])
        weights = blend(logits, y[some], self._constants.lone_penalty)
        self.weights = (weights / np.linalg.norm(weights)).astype(np.float32)  # calibration sets the scale
        self._held_out = np.tensordot(self.weights, held_out, 1)

    def scores(self, rows: Rows) -> Array:
        table = self._table if rows is self._pool else other_columns(rows)
        assert table is not None
        by_embedding, by_table = self._models[0].scores(rows), self._models[1].scores(table)
        return self.weights[0] * by_embedding + self.weights[1] * by_table

    def held_out(self) -> Array:
        return self._held_out

    def layout(self) -> Array:
        """Both models' layouts side by side, each by its weight."""
        embedding, table = self._models
        return np.hstack([self.weights[0] * embedding.layout(), self.weights[1] * table.layout()])


def blend(logits: Array, y: Array, lone_penalty: float) -> Array:
    """The posterior mean of two models' weights, given their held-out logits.

    While most labels are alone in their class there is little to judge by, and the prior favours the first.
    """
    counts = np.bincount(y)
    balance = (counts[y] > 1) * np.minimum(counts.mean() / counts[y], 3)  # a lone label cannot be held out
    logits = logits - np.average(logits, axis=1, weights=1 / counts[y], keepdims=True)
    fits = log_softmax(np.tensordot(WEIGHTS, logits, 1), axis=-1)[:, np.arange(len(y)), y] @ balance
    return softmax(fits - lone_penalty * np.mean(counts[y] == 1) * WEIGHTS[:, 1]) @ WEIGHTS
