"""What `auto` is measured against: well-scaled features, balanced classes, and the published queries."""

from dataclasses import dataclass, replace

import numpy as np

from caal_core.methods import Method
from caal_core.models.linear_probe import LinearProbe
from caal_core.models.svm import SVM
from caal_core.parts import Array, KeepEmbeddings, Model, Part, Query, Recipe, Rows, State, TrainingSet, bind
from caal_core.queries.maxherding import MaxHerding
from caal_core.queries.uncertainty import margin
from caal_core.solvers.forest import ExtraTrees
from caal_core.solvers.scaling import standardise
from support.benchmark.random_forest import Forest

HERDED = 10  # rows chosen by MaxHerding before a query that needs a model takes over
STRATEGIES = ("BADGE", "BALD", "QBC", "UHerding", "CoreSet", "MaxHerding", "ProbCover", "TypiClust", "random")
MODEL_FREE, COMMITTEES = STRATEGIES[4:], ("BALD", "QBC")


@dataclass(frozen=True)
class Logistic:
    """Class-balanced logistic regression. `alpha` is scikit-learn's 1/C."""

    alpha: float

    def bind(self, pool: Rows) -> Model:
        """An unfitted model."""
        return LinearProbe(self.alpha)


class Boosting(Model):
    """LightGBM on balanced classes, with leaves small enough for a handful of labels."""

    ROUNDS = 40
    SETTINGS = (
        {"learning_rate": 0.2, "num_leaves": 8, "min_data_in_leaf": 2, "min_data_in_bin": 1}
        | {"max_bin": 63, "feature_fraction": 0.5, "lambda_l2": 1}
        | {"num_threads": 1, "force_col_wise": True, "verbosity": -1}
    )

    @classmethod
    def bind(cls, pool: Rows) -> Boosting:
        """An unfitted model."""
        return cls()

    def fit(self, train: TrainingSet) -> None:
        import lightgbm

        sizes = np.bincount(train.y)
        data = lightgbm.Dataset(train.X, train.y, weight=sizes.mean() / sizes[train.y])
        loss = (
            {"objective": "multiclass", "num_class": len(sizes)}
            if len(sizes) > 2
            else {"objective": "binary"}
        )
        self._trees = lightgbm.train(self.SETTINGS | loss, data, self.ROUNDS)

    def scores(self, rows: Rows) -> Array:
        return np.asarray(self._trees.predict(rows.X, raw_score=True, num_threads=1))


class _SmallForest(Forest):
    n_trees = 10


MODELS: dict[str, Recipe[Model]] = {
    "logistic": Logistic(1),
    "svm": SVM(C=10, gamma="scale", class_weight="balanced"),
    "forest": Forest,
    "extra trees": ExtraTrees,
    "boosting": Boosting,
    "probe": Logistic(0.01),  # these two suit rows of unit length
    "stiff probe": Logistic(0.1),
}


def max_herding(state: State, n: int) -> Array:
    """With the paper's kernel on an embedding, and scikit-activeml's on standardised features."""
    return MaxHerding(1 if state.pool.is_embedding else None)(state, n)


@dataclass(frozen=True)
class AfterHerding:
    """A query that leaves the first `HERDED` labels to MaxHerding."""

    query: Part[Query]
    max_rows = MaxHerding.max_rows

    def bind(self, pool: Rows) -> Query:
        """The two queries as one."""
        then = bind(self.query, pool)
        return lambda state, n: (max_herding if len(state.labels) < HERDED else then)(state, n)


@dataclass(frozen=True)
class _OfSmallForests:
    """A committee's query whose ten members share a forest's hundred trees."""

    query: Part[Query]

    def __call__(self, state: State, n: int) -> Array:
        return bind(self.query, state.pool)(replace(state, new_model=_SmallForest), n)


def peer(name: str, query: Part[Query], model: str = "logistic") -> Method:
    """A query on equal terms with the others: their features, their first labels and one of their `MODELS`.

    Parameters
    ----------
    name : the query's name. The method is called "name, model".
    query : `(state, n) -> positions`. It takes over from MaxHerding at ten labels, given two classes.
    model : "logistic", "svm", "forest", "extra trees" or "boosting"; on an embedding, "probe".

    Examples
    --------
    >>> peer("margin", margin, "svm").name
    'margin, svm'
    """
    if model not in MODELS:
        raise ValueError(f"Unknown model {model!r}. The peers' models are {', '.join(MODELS)}.")
    scale = KeepEmbeddings(standardise)
    return Method(f"{name}, {model}", scale, max_herding, model=MODELS[model], query=AfterHerding(query))


def published(name: str, model: str) -> Method:
    """Margin sampling or one of `STRATEGIES`. One that needs no model chooses the first labels too."""
    query = max_herding if name == "MaxHerding" else Method.named(name.lower()).query
    if name in COMMITTEES and model == "forest":
        query = _OfSmallForests(query)
    method = peer(name, query, model)
    return method.replace(start=query, query=query) if name in MODEL_FREE else method


ON_TABLES = [
    *(peer("margin", margin, model) for model in ("forest", "logistic", "svm", "extra trees", "boosting")),
    *(published(name, "forest") for name in STRATEGIES),
    *(published(name, "logistic") for name in STRATEGIES if name not in COMMITTEES),
]
ON_EMBEDDINGS = [
    *(peer("margin", margin, model) for model in ("probe", "stiff probe")),
    *(published(name, "probe") for name in STRATEGIES if name not in COMMITTEES),
]
