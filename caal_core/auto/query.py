"""Which of `auto`'s queries chooses each row: search for classes, cover the pool, or settle doubt."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from caal_core.auto.columns import other_columns
from caal_core.auto.committee import layout
from caal_core.auto.constants import CONSTANTS, Constants
from caal_core.auto.coverage import Choice, Coverage, central
from caal_core.auto.doubt import Doubt
from caal_core.auto.search import far_group, outlier_scores, outlying
from caal_core.parts import Array, Query, Rows, State

type Rule = Callable[[Coverage, int], Choice]  # given how many rows are taken so far

SEARCHED_AT_ONCE = 12  # later rows of a first batch mostly cover the pool, as it may hold many classes


@dataclass(frozen=True)
class SettleDoubt:
    """A start and a query in one. Each row of a batch is chosen as if those before it were labelled.

    Doubt comes from the method's model, whichever that is.
    """

    constants: Constants = CONSTANTS
    max_rows: ClassVar[int] = 10_000
    reads_texts: ClassVar[bool] = True

    def bind(self, pool: Rows) -> Query:
        """The query itself, since the pool keeps all that is worth keeping."""
        return self

    def __call__(self, state: State, n: int) -> Array:
        has_model = len(state.labels.classes) > 1
        X = layout(state.pool, self.constants, state.model if has_model else None)
        coverage = Coverage(X, state.available.nonzero()[0], self.constants.gap_floor)
        coverage.add(taken := np.append(state.labels.positions, state.pending))
        rule, rows = self._with_model(state) if has_model else self._without_model(state, len(taken)), []
        for count in range(len(taken), len(taken) + n):
            candidates, values = rule(coverage, count)
            tied = candidates[values == values.max()]
            rows.append(int(tied[state.ranks[tied].argmin()]))
            coverage.take(rows[-1])
        return np.array(rows)

    def _without_model(self, state: State, before: int) -> Rule:
        """Search the table's outliers. An embedding's are scraps and not rare classes, so it is covered."""
        constants, table = self.constants, other_columns(state.pool)

        def rule(coverage: Coverage, count: int) -> Choice:
            turn = count - constants.covered_first
            if table is None or turn < 0 or (count - before >= SEARCHED_AT_ONCE and count % 3):
                return central(coverage, state.rng)
            scores = table.cached("outliers", lambda: outlier_scores(layout(table, constants), constants))
            return outlying(coverage, scores, turn, state.rng)

        return rule

    def _with_model(self, state: State) -> Rule:
        """While many labels are alone in their class, more are unmet (Good, 1953): cover the pool."""
        constants, y = self.constants, state.labels.y
        is_opening = np.sum(np.bincount(y) == 1) > constants.lone_share * len(y)
        doubt = cache(lambda: Doubt(state, constants))

        def rule(coverage: Coverage, count: int) -> Choice:
            if count % constants.search_every == constants.search_every // 2:
                return far_group(coverage)
            return central(coverage, state.rng) if is_opening else doubt().choice(coverage)

        return rule
