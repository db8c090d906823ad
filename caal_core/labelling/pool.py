"""Rows of a learner's pool, as the user gave them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.learner import ActiveLearner
from caal_core.parts import Array

SAMPLE_SIZE = 2_000


def rows_at(learner: ActiveLearner, positions: Any) -> Any:
    """The rows in the pool's own form, which the learner can predict."""
    pool = learner.encoder.pool
    if isinstance(pool, pd.DataFrame | pd.Series):
        return pool.iloc[positions]
    return (learner.encoder.X if sparse.issparse(pool) else pool)[positions]


def table_at(learner: ActiveLearner, positions: Any) -> pd.DataFrame:
    """The rows as a table for people to read. A sparse pool gives no columns."""
    rows = rows_at(learner, positions)
    if isinstance(rows, pd.DataFrame | pd.Series):
        return pd.DataFrame(rows)
    index = pd.RangeIndex(len(learner.ledger.available))[positions]
    return pd.DataFrame(None if sparse.issparse(rows) else rows, index=index)


def without_label(learner: ActiveLearner, table: pd.DataFrame) -> pd.DataFrame:
    return table if learner.encoder.label is None else table.drop(columns=[learner.encoder.label])


class Sample:
    """A fixed random part of the pool, small enough to predict after every label."""

    def __init__(self, learner: ActiveLearner) -> None:
        n_rows = len(learner.ledger.available)
        rng = np.random.default_rng([learner.seed, n_rows])
        self.learner = learner
        self.positions = np.sort(rng.choice(n_rows, min(n_rows, SAMPLE_SIZE), replace=False))
        self._rows = rows_at(learner, self.positions)
        self._predicted_at: tuple[int, int] | None = None

    def predictions(self) -> Array:
        ledger = self.learner.ledger
        if (now := (ledger.revision, len(ledger.rows))) != self._predicted_at:
            self._predictions = self.learner.predict(self._rows) if ledger.rows else np.empty(0)
            self._predicted_at = now
        return self._predictions
