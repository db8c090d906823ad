"""Which of `auto`'s models a pool gets, and where its rows lie."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from caal_core.auto.columns import has_embedding, other_columns
from caal_core.auto.constants import CONSTANTS, Constants
from caal_core.auto.embedding_model import EmbeddingModel
from caal_core.auto.embedding_views import EmbeddingViews
from caal_core.auto.mixed_model import MixedModel
from caal_core.auto.table_model import TableModel
from caal_core.auto.views import Views
from caal_core.goals.calibration import Calibrated, Prior
from caal_core.parts import Array, Model, Rows


@dataclass(frozen=True)
class Committee:
    """The recipe for `auto`'s model."""

    constants: Constants = CONSTANTS
    max_rows: ClassVar[int] = 10_000
    reads_texts: ClassVar[bool] = True

    @property
    def prior(self) -> Prior:
        """For the sigmoid that calibrates this model. It is centred on the logits as they stand."""
        return Prior(**{name: getattr(self.constants, name) for name in Prior._fields[1:]})

    def bind(self, pool: Rows) -> Model:
        """An unfitted model for the pool."""
        if not has_embedding(pool):
            return TableModel(pool, self.constants)
        if (table := other_columns(pool)) is None:
            return EmbeddingModel(pool, self.constants)
        return MixedModel(pool, table, self.constants)


def layout(pool: Rows, constants: Constants, model: Model | None = None) -> Array:
    """A row of coordinates for each of the pool's: as the model sees them, if it is one of `auto`'s."""
    model = model.model if isinstance(model, Calibrated) else model
    if isinstance(model, TableModel | EmbeddingModel | MixedModel):
        return np.ascontiguousarray(model.layout())

    def without_labels() -> Array:
        table = other_columns(pool)
        sides = [] if table is None else [Views.of(table).layout(table)]
        if has_embedding(pool):
            share = constants.side_share if sides else 1
            sides.append(share**0.5 * EmbeddingViews.of(pool, constants).layout(pool))
        return np.ascontiguousarray(np.hstack(sides))

    return pool.cached("layout", without_labels)
