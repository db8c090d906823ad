"""What `auto` is measured against: standardised features, balanced class weights, and known good queries."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.linear_model import LogisticRegression

from caal_core.methods import Method
from caal_core.models.svm import FAIR_SVM, SVM
from caal_core.parts import Array, Rows, State, bind
from caal_core.queries.sampling import at_random
from caal_core.queries.uncertainty import margin
from caal_core.solvers.forest import ExtraTrees
from caal_core.solvers.scaling import standardise
from support.benchmark.coverage import MAX_ROWS, UHerding, max_herding, prob_cover
from support.benchmark.random_forest import Forest

# scikit-learn takes the first few labels of many classes for a regression, and its k-means meets fewer
# distinct rows than clusters. Workers import this too.
warnings.filterwarnings("ignore", "The number of unique classes|Number of distinct clusters")

HERDED = 10  # rows chosen by MaxHerding before a query that needs a model takes over
MODELS = {
    "logistic": LogisticRegression(class_weight="balanced", max_iter=1000),
    "svm": FAIR_SVM,
    "forest": Forest,
    "svm C=10": SVM(C=10, gamma="scale", class_weight="balanced"),
    "extra trees": ExtraTrees,
}


@dataclass(frozen=True)
class AfterHerding:
    """A query that leaves the first `HERDED` labels to MaxHerding."""

    query: Any
    max_rows = MAX_ROWS

    def bind(self, pool: Rows) -> Callable[[State, int], Array]:
        """The two queries as one."""
        first, then = max_herding.bind(pool), bind(self.query, pool)
        return lambda state, n: (first if len(state.labels) < HERDED else then)(state, n)


def peer(name: str, query: Any, model: str = "logistic") -> Method:
    """A query on equal terms with the others: their features, their first labels and one of their `MODELS`.

    Parameters
    ----------
    name : the query's name. The method is called "name, model".
    query : `(state, n) -> positions`. It takes over from MaxHerding at ten labels, given two classes.
    model : "logistic", "svm", "svm C=10", "forest" or "extra trees".

    Examples
    --------
    >>> peer("margin", margin, "svm").name
    'margin, svm'
    """
    if model not in MODELS:
        raise ValueError(f"Unknown model {model!r}. The peers' models are {', '.join(MODELS)}.")
    return Method(
        f"{name}, {model}", standardise, max_herding, model=MODELS[model], query=AfterHerding(query)
    )


def _model_free(name: str, query: Any, model: str = "logistic") -> Method:
    """A query that needs no model chooses the first labels too."""
    return peer(name, query, model).replace(start=query, query=query)


def _typiclust(state: State, n: int) -> Array:
    from skactiveml.pool import TypiClust

    from caal_core.bridges import StrategyQuery

    try:
        return StrategyQuery(TypiClust())(state, n)
    except UnboundLocalError:  # its 1.0.1 fails when every cluster has a label, where all rows would tie
        return at_random(state, n)


def strategies() -> list[Method]:
    """scikit-activeml's main strategies at their defaults, through the bridge. Needs the `peers` extra."""
    from skactiveml import pool

    from caal_core.bridges import StrategyQuery

    batch_rules = {"BADGE": pool.Badge, "CLUE": pool.Clue, "DropQuery": pool.DropQuery, "FALCUN": pool.Falcun}
    return [
        *(peer(name, StrategyQuery(kind())) for name, kind in batch_rules.items()),
        _model_free("CoreSet", StrategyQuery(pool.CoreSet())),
        _model_free("TypiClust", _typiclust),
    ]


herding_then_margin = AfterHerding(margin)
MARGIN_PEERS = [peer("margin", margin, model) for model in MODELS]
RANDOM_PEERS = [_model_free("random", at_random, model) for model in ("logistic", "svm", "forest")]
PROB_COVER = _model_free("ProbCover", prob_cover)
UHERDING = peer("UHerding", UHerding())
