"""A method names the parts of one active-learning cycle. The named methods are a table at the end."""

import dataclasses
import sys
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol, cast

from caal_core.auto.committee import Committee
from caal_core.auto.query import SettleDoubt
from caal_core.auto.scaling import rank_scale
from caal_core.caal.augmentation import ClassAugmenter
from caal_core.caal.spo import SPO
from caal_core.data.checks import as_count
from caal_core.goals.calibration import Calibrated
from caal_core.goals.goals import Costs, as_goal
from caal_core.models.classifier import Classifier
from caal_core.models.harmonic import Harmonic, least_risk
from caal_core.models.linear_probe import DefaultModel
from caal_core.models.linear_svm import LinearSVM
from caal_core.models.svm import PAPER_SVM
from caal_core.models.tsvm import TransductiveSVM
from caal_core.parts import PACKAGE, Array, KeepEmbeddings, Model, Part, Prepare, Query, Recipe, Rows, Step
from caal_core.queries.badge import badge
from caal_core.queries.bald import BALD
from caal_core.queries.coreset import coreset
from caal_core.queries.maxherding import MaxHerding
from caal_core.queries.probcover import ProbCover
from caal_core.queries.qbc import QBC
from caal_core.queries.qbm import QBM
from caal_core.queries.sampling import at_random, spread
from caal_core.queries.typiclust import TypiClust
from caal_core.queries.uherding import UHerding
from caal_core.queries.uncertainty import entropy, margin
from caal_core.solvers.scaling import standardise, unit_range

UNIT_RANGE, DEFAULT_MODEL = KeepEmbeddings(unit_range), DefaultModel()


class Estimator(Protocol):
    """A scikit-learn classifier, or a pipeline that ends in one."""

    def fit(self, X: Any, y: Array, /) -> object: ...
    def predict(self, X: Any, /) -> Array: ...


@dataclasses.dataclass(frozen=True)
class Method:
    """Names the parts of a cycle. The defaults are margin sampling on a class-balanced SVM.

    On an embedding, the default `prepare` rescales nothing and the default model is a linear probe.

    `caal_core.parts` gives the parts' signatures.

    Parameters
    ----------
    name : what tables and figures call the method.
    prepare : fits the scaling of features on the pool.
    start : the query that is used until two classes are known. By default it is `query` itself, unless that
        asks for the model; then it is `spread`.
    augment, balance : steps that add rows to the training set, or None.
    model : a model part, or any scikit-learn classifier.
    query : chooses the next rows.
    working_set : the most rows to work on at a time; by default, what the parts can bear.
    goal : "f1", "balanced", "accuracy", or a mapping from classes to the cost of missing one. With a goal,
        the model's probabilities are calibrated, and its predictions and scores serve that goal.
        None keeps the model's own rule.
    follows_paper : whether to keep a paper's rule of prediction when a learner is given a goal.

    Examples
    --------
    >>> Method("mine", goal="balanced").query.__name__
    'margin'
    >>> Method.named("caal").replace(name="no-spo", balance=None).balance is None
    True
    """

    name: str
    prepare: Prepare = UNIT_RANGE
    start: Part[Query] | None = None
    augment: Part[Step] | None = None
    balance: Part[Step] | None = None
    model: Recipe[Model] | Estimator = DEFAULT_MODEL
    query: Part[Query] = margin
    working_set: int | None = None
    goal: Any = None
    follows_paper: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "goal", as_goal(self.goal))
        if not hasattr(self.model, "bind"):
            object.__setattr__(self, "model", Classifier(self.model))
        for place in ("prepare", "start", "augment", "balance", "query"):
            part, optional = getattr(self, place), place in ("start", "augment", "balance")
            if not (callable(part) or hasattr(part, "bind") or (optional and part is None)):
                raise TypeError(f"A method's {place} is a function or has bind(pool), unlike {part!r}.")
        if self.working_set is not None and as_count(self.working_set, "working_set") < 2:
            raise ValueError("A working set needs two rows or more.")

    @staticmethod
    def named(method: str | Method) -> Method:
        """The method of that name. A method value is returned as it is."""
        if isinstance(method, Method):
            return method
        if not isinstance(method, str) or method not in METHODS:
            raise ValueError(f"Unknown method {method!r}. Give a Method or one of: {', '.join(METHODS)}.")
        return METHODS[method]

    def replace(self, **changes: Any) -> Method:
        """A copy with some parts exchanged."""
        return dataclasses.replace(self, **changes)

    def using(self, classifier: Recipe[Model] | Estimator | None) -> Method:
        """This method with a scikit-learn classifier in its model's place, if one is given."""
        if classifier is None:
            return self
        own_rule = getattr(self.model, "using", None)
        return self.replace(model=own_rule(classifier) if own_rule else classifier)

    def aiming(self, goal: Any) -> Method:
        """This method with the goal, if one is given. A paper's method keeps the paper's rule."""
        if (goal := as_goal(goal)) is None:
            return self
        if self.follows_paper:
            warnings.warn(
                f"{self.name!r} predicts by its paper's rule, whatever the goal.", skip_file_prefixes=PACKAGE
            )
            return self
        return self.replace(goal=goal)

    def renaming(self, names: Mapping[Any, Any]) -> Method:
        """This method with the classes in its costs renamed. Merged classes take their greatest cost."""
        if not isinstance(self.goal, Costs):
            return self
        ordered = sorted(self.goal.items(), key=lambda item: item[1])
        return self.replace(goal={names.get(label, label): cost for label, cost in ordered})

    def bind_model(self, pool: Rows) -> Model:
        """A new model for the pool, calibrated if the method has a goal."""
        recipe = cast(Recipe[Model], self.model)  # an estimator has been wrapped
        return recipe.bind(pool) if self.goal is None else Calibrated(recipe, self.goal, pool)

    @property
    def max_rows(self) -> int:
        """The largest pool that is worked on whole."""
        return self.working_set or self._least("max_rows")

    @property
    def max_classes(self) -> int:
        """The most classes that all the parts can handle."""
        return self._least("max_classes")

    def _least(self, limit: str) -> int:
        parts = (self.start, self.augment, self.balance, self.model, self.query)
        return min(getattr(part, limit, None) or sys.maxsize for part in parts)


_paper = partial(Method, prepare=unit_range, start=spread, model=PAPER_SVM, query=entropy, follows_paper=True)
METHODS = {
    method.name: method
    for method in [
        Method(
            "auto",
            KeepEmbeddings(rank_scale),
            SettleDoubt(),
            model=Committee(),
            query=SettleDoubt(),
            goal="f1",
        ),
        # Baselines on the default model, to compare a new query with.
        Method("margin", query=margin),
        Method("entropy", query=entropy),
        Method("random", query=at_random),
        Method("badge", query=badge),
        Method("coreset", query=coreset),
        Method("typiclust", query=TypiClust()),
        Method("probcover", query=ProbCover()),
        Method("maxherding", query=MaxHerding()),
        Method("uherding", query=UHerding()),
        Method("qbc", query=QBC()),
        Method("bald", query=BALD()),
        # The CAAL paper: its method, ablations, baselines and rivals.
        _paper("caal", augment=ClassAugmenter(), balance=SPO()),
        _paper("caal-no-spo", augment=ClassAugmenter()),
        _paper("entropy+spo", balance=SPO()),
        _paper("random+spo", start=at_random, balance=SPO(), query=at_random),
        _paper("paper-entropy"),
        _paper("paper-random", start=at_random, query=at_random),
        _paper("svm-al", query=margin),
        _paper("harmonic", model=Harmonic(), query=least_risk),
        _paper("tsvm", model=TransductiveSVM()),
        # The QBM paper, and our repair for separable data.
        _paper("qbm", prepare=standardise, model=LinearSVM(), query=QBM()),
        _paper("qbm-cv", prepare=standardise, model=LinearSVM(), query=QBM(folds=3)),
    ]
}
