"""Class augmentation whose radius stays put as Jr varies."""

from dataclasses import dataclass
from typing import ClassVar

from caal_core.caal.augmentation import ClassAugmenter, InfluenceField
from caal_core.parts import Rows


@dataclass(frozen=True)
class AtFixedRadius:
    """`ClassAugmenter(min_neighbors, decay)` at the radius that it would measure for Jr = `measured_at`."""

    min_neighbors: int
    decay: float
    measured_at: int
    max_rows: ClassVar[int] = ClassAugmenter.max_rows
    max_classes: ClassVar[int] = ClassAugmenter.max_classes

    def bind(self, pool: Rows) -> InfluenceField:
        """The augmentation of this pool."""
        radius = ClassAugmenter(min_neighbors=self.measured_at).bind(pool).graph.radius
        return ClassAugmenter(radius, self.min_neighbors, self.decay).bind(pool)
