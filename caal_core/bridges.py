"""Bridges to and from scikit-activeml, which the `peers` extra installs. Nothing else imports this module."""

import inspect
import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from skactiveml.base import SingleAnnotatorPoolQueryStrategy, SkactivemlClassifier
from skactiveml.utils import MISSING_LABEL, is_labeled
from sklearn.utils import check_random_state

from caal_core.learner.active_learner import ActiveLearner
from caal_core.methods import Method
from caal_core.parts import SYNTHETIC, Array, NoModelError, Rows, State, TrainingSet


class StrategyQuery:
    """A scikit-activeml pool strategy as a method's `query` or `start`.

    The strategy sees the prepared features, and the sorted classes as 0, 1, … If it takes a classifier, it
    gets the method's own model, fitted; if not, it chooses the first batch too. If it returns too few rows or
    repeats one, it is asked for the rest.

    Parameters
    ----------
    strategy : SingleAnnotatorPoolQueryStrategy
        It is copied, and seeded by the learner wherever it has no seed of its own.
    **arguments
        Passed to the strategy's `query`, such as a `clf` or an `ensemble` of its own.

    Examples
    --------
    >>> from skactiveml.pool import Badge
    >>> badge = Method("badge", query=StrategyQuery(Badge()))
    >>> learner = ActiveLearner(np.random.default_rng(0).normal(size=(50, 2)), badge)
    >>> _ = learner.teach([0, 1], ["a", "b"])
    >>> len(learner.query(5))
    5
    """

    max_rows = 5_000  # many strategies hold a pool × pool matrix

    def __init__(self, strategy: SingleAnnotatorPoolQueryStrategy, **arguments: Any) -> None:
        if not isinstance(strategy, SingleAnnotatorPoolQueryStrategy):
            raise TypeError(f"Expected a scikit-activeml pool strategy, not {strategy!r}.")
        self.strategy, self.arguments = strategy, arguments

    def bind(self, pool: Rows) -> StrategyQuery:
        """A copy for one pool, since strategies keep what they learn of it."""
        if sparse.issparse(pool.X):
            raise TypeError("scikit-activeml needs dense features. Give the method prepare=unit_range.")
        strategy = deepcopy(self.strategy)
        strategy.set_params(**dict.fromkeys(_parameters(strategy, "missing_label"), np.nan))
        return StrategyQuery(strategy, **self.arguments)

    def __call__(self, state: State, n: int) -> Array:
        """The positions of `n` distinct available rows."""
        _seed(self.strategy, int(state.rng.integers(2**31)))
        y = np.full(len(state.pool), np.nan)
        y[state.labels.positions] = state.labels.y
        arguments = dict(self.arguments)
        for name in {"clf", "estimator"} & inspect.signature(self.strategy.query).parameters.keys():
            if name in arguments:
                continue
            if len(state.labels.classes) < 2:
                raise NoModelError("This strategy needs a model, so it can be a query but not a start.")
            classes = np.arange(len(state.labels.classes))
            arguments[name] = _ModelClassifier(lambda: state, classes).fit(state.pool.X, y)

        rows: list[int] = []
        while len(rows) < n:
            offered = np.setdiff1d(state.available.nonzero()[0], rows)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*'batch_size=.*larger than")  # the loop makes up for it
                chosen = self.strategy.query(
                    state.pool.X, y, candidates=offered, batch_size=int(n) - len(rows), **arguments
                )
            new = [row for row in dict.fromkeys(np.ravel(chosen).tolist()) if row in offered]
            if not new:
                raise ValueError(f"{type(self.strategy).__name__} chose none of the available rows.")
            rows += new
        return np.array(rows[:n])


def _parameters(strategy: Any, name: str) -> dict[str, Any]:
    """The parameters of this name, in a strategy and in those that it wraps."""
    return {key: value for key, value in strategy.get_params().items() if key.rpartition("__")[2] == name}


def _seed(strategy: Any, seed: int) -> None:
    """Seed what has no seed, k-means included: some strategies do not pass theirs on to it."""
    seeds = _parameters(strategy, "random_state")
    changes: dict[str, Any] = {key: seed for key, value in seeds.items() if value is None}
    for key, clusterer in _parameters(strategy, "cluster_algo").items():
        if "random_state" in inspect.signature(clusterer).parameters:
            changes[f"{key}_dict"] = {"random_state": seed} | (strategy.get_params()[f"{key}_dict"] or {})
    strategy.set_params(**changes)


class _ModelClassifier(SkactivemlClassifier):
    """A method's model, for strategies to fit. The state is in a function, which `clone` won't copy."""

    def __init__(self, state: Any, classes: Array, missing_label: float = np.nan) -> None:
        super().__init__(classes=classes, missing_label=missing_label, random_state=0)
        self.state = state

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> _ModelClassifier:
        if sample_weight is not None and np.ptp(sample_weight):
            raise ValueError("A method's model takes no sample weights. Give the strategy its own clf=.")
        state, known = self.state(), np.isfinite(y).nonzero()[0]
        codes, labels = y[known].astype(np.intp), state.labels
        self._validate_data(X, y)
        in_pool = np.array_equal(X, state.pool.X)
        if in_pool and len(known) == len(labels) and np.array_equal(y[labels.positions], labels.y):
            model = state.model
        else:
            positions, rows = (known, None) if in_pool else (np.full(len(known), SYNTHETIC), X[known])
            model = state.new_model()
            model.fit(TrainingSet(state.pool, positions, codes, labels.classes, labels.seed, rows))
        self.model_ = lambda: model
        return self

    def predict_proba(self, X: Array) -> Array:
        return self.model_().probabilities(Rows(np.asarray(X)))


class MethodStrategy(SingleAnnotatorPoolQueryStrategy):
    """One of this package's methods as a scikit-activeml pool strategy.

    Methods choose rows rather than score them, so a utility is 1 for the row chosen and 0 for the others.
    The learner is kept while labels are only added. `auto` uses the order in which they came, so a new
    strategy that is given the same labels at once may choose other rows.

    Parameters
    ----------
    method : str or Method
        The method that chooses the rows.
    classifier : scikit-learn classifier, optional
        Takes the place of the method's model.
    missing_label : scalar, str or None
        What stands in `y` for a row without a label.
    random_state : int, RandomState or None
        Seeds the learner.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(50, 2)), np.full(50, np.nan)
    >>> y[:2] = 0, 1
    >>> MethodStrategy("margin").query(X, y, batch_size=5).shape
    (5,)
    """

    def __init__(
        self,
        method: str | Method = "auto",
        classifier: Any = None,
        missing_label: Any = MISSING_LABEL,
        random_state: Any = None,
    ) -> None:
        super().__init__(missing_label=missing_label, random_state=random_state)
        self.method = method
        self.classifier = classifier

    def query(
        self, X: Any, y: Any, candidates: Any = None, batch_size: int = 1, return_utilities: bool = False
    ) -> Any:
        """Choose rows to label, as any scikit-activeml pool strategy does.

        Parameters
        ----------
        X, y : array-like
            The rows and their labels, with `missing_label` where there is none.
        candidates : array-like, optional
            Positions in X, or an array of further rows. By default, all unlabelled rows.
        batch_size : int
            How many rows to choose.
        return_utilities : bool
            Whether to return a row of utilities for each chosen row too.

        Returns
        -------
        ndarray, or a pair of them
            Positions in X (or in the further rows), and the utilities if asked for.
        """
        X, y, candidates, batch_size, return_utilities = self._validate_data(
            X, y, candidates, batch_size, return_utilities, reset=True
        )
        further, offered = self._transform_candidates(candidates, X, y)
        known, first = is_labeled(y, self.missing_label_).nonzero()[0], 0
        if offered is None:
            first, offered, X = len(X), len(X) + np.arange(len(further)), np.concatenate([X, further])
        elif np.isin(offered, known).any():
            raise ValueError("Some of the candidates are labelled already.")

        learner = self._learner_for(X, known)
        learner.teach(known, y[known])
        others = np.setdiff1d(np.arange(len(X)), np.union1d(known, offered))
        learner.skip(others)
        try:
            rows = learner.query(batch_size)
        finally:
            if len(others):
                learner.undo()
        if not return_utilities:
            return rows - first
        utilities = np.full((len(rows), len(X)), np.nan)
        utilities[:, offered] = 0
        for step, row in enumerate(rows):
            utilities[step, row], utilities[step + 1 :, row] = 1, np.nan
        return rows - first, utilities[:, first:]

    def _learner_for(self, X: Array, known: Array) -> ActiveLearner:
        """The last query's learner, with its caches, if only labels have been added since."""
        last, settings = getattr(self, "learner_", None), repr(self.get_params())
        if not (
            last is not None
            and settings == self._settings
            and np.array_equal(self._X, X)
            and np.isin(last.labels.index, known).all()
        ):
            seed = check_random_state(deepcopy(self.random_state)).randint(2**31)
            self.learner_ = ActiveLearner(X, self.method, self.classifier, seed)
            self._settings: str = settings
            self._X: Array = X.copy()
        return self.learner_
