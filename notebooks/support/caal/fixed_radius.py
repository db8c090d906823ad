"""Class augmentation whose radius stays put as Jr varies."""

from dataclasses import dataclass
from typing import ClassVar

from sklearn.base import clone

from caal_core.caal.augmentation import ClassAugmenter, InfluenceField
from caal_core.parts import Rows


@dataclass(frozen=True)
class AtFixedRadius:
    """An augmenter with `min_neighbors` for its Jr, at the radius that it would measure for its own."""

    usual: ClassAugmenter
    min_neighbors: int
    max_rows: ClassVar[int] = ClassAugmenter.max_rows
    max_classes: ClassVar[int] = ClassAugmenter.max_classes

    def bind(self, pool: Rows) -> InfluenceField:
        """The augmentation of this pool."""
        radius = self.usual.bind(pool).graph.radius
        return clone(self.usual).set_params(radius=radius, min_neighbors=self.min_neighbors).bind(pool)
