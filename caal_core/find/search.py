"""`find=`: ask for the rows likeliest to be of one class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp

from caal_core.auto.query import SettleDoubt
from caal_core.data.names import folded
from caal_core.data.text.texts import Texts
from caal_core.find.linear import forgoes_embedding, has_abstracts, is_embedded_whole
from caal_core.find.rankers import ranker_for
from caal_core.find.terms import Terms
from caal_core.parts import Array, Model, Rows, State, TrainingSet
from caal_core.queries.sampling import spread

MAX_SEARCH = 100  # rows of a batch that are chosen one by one


def is_class(label: Any, wanted: Any) -> bool:
    """Whether a label is the wanted class, which may have been typed as text or in another case."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return bool(label == wanted) or folded(label) == folded(wanted)


@dataclass(frozen=True)
class Likeliest:
    """A start and a query in one: the rows with the highest scores for a class.

    With no row of the class, `about` or abstracts to go by, it searches away from the labels.

    by_model: whether the method's model ranks, once it can be fitted.
    """

    wanted: Any
    about: str | None = None
    by_model: bool = False
    reads_texts: ClassVar[bool] = True

    def bind(self, pool: Rows) -> Callable[[State, int], Array]:
        """The query for this pool."""
        ranker = cache(lambda: ranker_for(pool, self.about))
        is_small = len(pool) <= SettleDoubt.max_rows and (pool.texts is None or is_embedded_whole(pool.texts))
        start = cache(lambda: SettleDoubt().bind(pool) if is_small else None)
        has_lead = has_abstracts(pool) or (self.about is not None and pool.texts is not None)

        def query(state: State, n: int) -> Array:
            labels = state.labels
            sought = _sought(labels, self.wanted)
            if not sought.any() and not has_lead:
                return _search(state, n, start())
            if self.by_model and sought.any() and not sought.all():
                return state.lowest(-_log_odds(state.scores, sought), n)
            fitted = ranker().fitted(labels.positions, sought[labels.y], state.rng)
            return state.lowest(-fitted.scores(pool, state.available), n)

        return query


@dataclass(frozen=True)
class Ranking:
    """The ranker of a search as a model, which predicts any further classes each against the rest."""

    wanted: Any
    about: str | None = None
    reads_texts: ClassVar[bool] = True

    def bind(self, pool: Rows) -> Model:
        """The model for this pool."""
        return _BoundRanking(self, pool)

    @staticmethod
    def text_note(texts: Texts) -> str:
        """How these texts are read, for `learner.columns`."""
        return "words alone, as the texts are many and long" if forgoes_embedding(texts) else texts.note


class _BoundRanking(Model):
    def __init__(self, recipe: Ranking, pool: Rows) -> None:
        self._wanted = recipe.wanted
        self._rankers = ranker_for(pool, is_sought=False), ranker_for(pool, recipe.about)

    def fit(self, train: TrainingSet) -> None:
        positions, y = train.positions[: train.n_real], train.y[: train.n_real]
        sought = _sought(train, self._wanted).tolist()
        codes = range(len(sought)) if len(sought) > 2 else [0 if sought[0] else 1]
        self._fits = {
            code: self._rankers[sought[code]].fitted(positions, y == code, train.rng) for code in codes
        }

    def scores(self, rows: Rows) -> Array:
        scores = np.column_stack([fit.scores(rows) for fit in self._fits.values()])
        return scores if len(self._fits) > 1 else scores[:, 0] * (1 if 1 in self._fits else -1)


def _sought(labels: TrainingSet, wanted: Any) -> Array:
    return np.array([is_class(label, wanted) for label in labels.classes.tolist()], bool)


def _log_odds(scores: Array, sought: Array) -> Array:
    if scores.ndim == 1:
        return scores if sought[1] else -scores
    return logsumexp(scores[:, sought], axis=1) - logsumexp(scores[:, ~sought], axis=1)


def _search(state: State, n: int, start: Callable[[State, int], Array] | None) -> Array:
    """Look for an unmet class as `auto` does, or by the cheaper `spread` if the pool or batch is large."""
    pool, labels = state.pool, state.labels
    if start is not None and n <= MAX_SEARCH:
        return start(replace(state, labels=replace(labels, y=0 * labels.y, classes=labels.classes[:1])), n)
    if (texts := pool.texts) is not None:  # by their words alone, all texts are about equally far apart
        pool = pool.cached("topics", lambda: Rows(Terms.of(texts).topics(texts)))
    return spread(replace(state, pool=pool, labels=replace(labels, pool=pool)), n)
