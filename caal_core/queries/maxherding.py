"""MaxHerding (Bae, Noh and Sutherland, 2024)."""

from dataclasses import dataclass

import numpy as np

from caal_core.parts import Array, State
from caal_core.queries.coverage import MAX_ROWS, cover
from caal_core.queries.settings import PositiveSettings


@dataclass(frozen=True)
class MaxHerding(PositiveSettings):
    """Each row in turn adds most to the pool's mean similarity, exp(−γd²), to its nearest label.

    `gamma` is 1/features by default, as in scikit-activeml. The paper has 1, on rows of unit length.
    """

    gamma: float | None = None
    max_rows = MAX_ROWS

    def __call__(self, state: State, n: int) -> Array:
        return cover(state, n, gaussian, self.gamma or 1 / state.pool.X.shape[1])


def gaussian(squared: Array, gamma: float) -> Array:
    """exp(−γd²) less 1, which changes no gain, and keeps the digits of a kernel that is nearly flat."""
    exponents = squared * np.float32(-gamma)
    return np.expm1(exponents, out=exponents)
