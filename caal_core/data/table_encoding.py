"""Encode a DataFrame column by column."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from caal_core.parts import Matrix


class TableEncoder:
    def __init__(self, pool: Any, label: Hashable | None, ignore: Iterable[Hashable]) -> None:
        self.pool = pd.DataFrame(pool).copy()
        self.label = label
        self.names = [name for name in self.pool.columns if name != label and name not in ignore]
        self.labels = (
            pd.Series(dtype=object) if label is None else self.pool[label].reset_index(drop=True).dropna()
        )
        self.columns = pd.DataFrame({"treatment": "number", "features": 1, "note": ""}, index=self.names)

    def features(self, rows: Any) -> pd.DataFrame:
        return pd.DataFrame(rows)[self.names]

    def encode_pool(self) -> Matrix:
        return self.encode(self.pool)

    def encode(self, rows: Any) -> Matrix:
        return self.features(rows).to_numpy(dtype=float)
