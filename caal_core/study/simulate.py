"""One run: a learner whose queries are answered from known labels."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from caal_core.data.text.embedding import Embedder
from caal_core.learner.active_learner import ActiveLearner
from caal_core.methods import Method
from caal_core.parts import Array
from caal_core.study.predictions import UNSEEN, Metric, Predictions, Truth, by_column, log_odds
from caal_core.study.protocols import ABSTAINS, Trial

type Observer = Callable[[ActiveLearner, Array], Mapping[str, float]]
type Scorer = Callable[..., float]  # scikit-learn's: (estimator, X, y) -> number
_BLOCK = 2**16  # how many predictions are held before they are scored


class Data(NamedTuple):
    """A data set with every label known."""

    X: Any  # an array, a CSR matrix or a DataFrame
    y: Array  # indices into `classes`
    classes: Array
    keep: Iterable[Hashable] | None = None  # columns that are features whatever they look like
    embedding: bool | None = None  # whether the features are an embedding, or None to go by their look

    def rows(self, rows: Array) -> Any:
        """The features of these rows."""
        return self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]

    @property
    def rare(self) -> int:
        """The index of the smallest class, and of the last of them if several tie."""
        return len(self.classes) - 1 - int(np.bincount(self.y)[::-1].argmin())

    def truth(self, trial: Trial) -> Truth:
        """What a run's predictions are scored against."""
        return Truth(self.y[trial.test], self.classes, self.rare, trial.weights)


class Measures(NamedTuple):
    """What a run works out as it goes, beyond the counts of its predictions."""

    metrics: Mapping[str, Metric] = {}  # those that read each test row
    needs: frozenset[str] = frozenset()  # what they read
    scorers: Mapping[str, Scorer] = {}
    observe: Observer | None = None


class Curve(NamedTuple):
    """What a run of `length` cycles gave at those that were scored."""

    length: int
    cycle: Array
    n_labels: Array
    hits: Array  # these three are as in `Predictions`
    predicted: Array
    found: Array
    extras: dict[str, Array]  # measures and the query's notes, as rows of (cycle, value)

    def cut(self, length: int) -> Curve:
        """What a shorter run would have given."""
        n = np.searchsorted(self.cycle, length, side="right")
        extras = {
            name: seen[seen[:, 0] <= length] for name, seen in self.extras.items() if seen[0, 0] <= length
        }
        counts = self.hits[:n], self.predicted[:n], self.found[:n]
        return Curve(length, self.cycle[:n], self.n_labels[:n], *counts, extras)


def simulate(
    method: Method,
    trial: Trial,
    batches: Array,
    score_at: Container[int] | None,
    measures: Measures,
    embed: Embedder | None,
    data: Data,
) -> Curve:
    """Teach the first labels (cycle 0), then query and teach a batch of each size in turn.

    The learner is shown the pool's rows, the labels it asks for, and the test rows only to predict them.
    """
    true = data.y[trial.pool]
    answers = true if trial.answers is None else trial.answers
    y_pool, given = data.classes[true], data.classes[answers]
    learner = ActiveLearner(
        data.rows(trial.pool),
        method,
        random_state=trial.seed,
        embed=embed or False,
        keep=data.keep,
        embedding=data.embedding,
    )
    learner.expected_classes = data.classes.tolist()
    X_test, truth = data.rows(trial.test), data.truth(trial)
    asked: list[int] = []
    tally = _Tally(truth, measures, lambda: np.where(answers[asked] == true[asked], true[asked], ABSTAINS))
    scored, extras, fitted = [], defaultdict(list), False
    for cycle, size in enumerate([0, *batches.tolist()]):
        rows = learner.query(size) if cycle else trial.first
        reported = dict(learner.notes)
        asked += rows.tolist()
        if trial.answers is not None and (unanswered := answers[rows] == ABSTAINS).any():
            learner.skip(rows[unanswered])
            rows = rows[~unanswered]
        if len(rows):
            learner.teach(rows, given[rows])
            fitted = True
        if fitted and (score_at is None or cycle in score_at):
            tally.add(learner, X_test, len(asked))
            scored.append(cycle)
            for name, scorer in measures.scorers.items():
                weights = {} if truth.weights is None else {"sample_weight": truth.weights[truth.y]}
                estimator = _AsEstimator(learner, data.classes)
                extras[name].append((cycle, scorer(estimator, X_test, data.classes[truth.y], **weights)))
            if measures.observe is not None:
                reported.update(measures.observe(learner, y_pool))
            for name, value in reported.items():
                if name in measures.scorers or name in measures.metrics:
                    raise ValueError(f"A note or observation may not be called {name!r}, as a metric is.")
                extras[name].append((cycle, value))
    counts, values = tally.results()
    columns = {name: np.column_stack([scored, column]).astype(float) for name, column in values.items()}
    columns |= {name: np.array(seen, dtype=float) for name, seen in extras.items()}
    n_labels = np.array(tally.n_labels, dtype=int)
    return Curve(
        len(batches), np.array(scored, dtype=int), n_labels, counts[0], counts[1], counts[2], columns
    )


class _Tally:
    """Scores predictions many cycles at a time, so that a cycle pays for little more than a copy."""

    def __init__(self, truth: Truth, measures: Measures, right_answers: Callable[[], Array]) -> None:
        self._truth, self._measures, self._right_answers = truth, measures, right_answers
        self._is_class = [np.packbits(truth.y == index) for index in range(len(truth.classes))]
        shape = (1 + _BLOCK // len(truth.y), len(truth.y))
        self._labels = np.empty(shape, dtype=truth.classes.dtype)
        by_class = measures.needs - {"labels"}
        self._outputs = {name: np.empty((*shape, len(truth.classes))) for name in by_class}
        self._held = 0
        self._counts = [np.empty((3, 0, len(truth.classes)), dtype=np.int32)]
        self._values: dict[str, list[Array]] = defaultdict(list)
        self.n_labels: list[int] = []

    def add(self, learner: ActiveLearner, X: Any, n_labels: int) -> None:
        self._labels[self._held] = learner.predict(X)
        for name, block in self._outputs.items():
            block[self._held] = _OUTPUTS[name](learner, X, self._truth.classes)
        self.n_labels.append(n_labels)
        self._held += 1
        if self._held == len(self._labels):
            self._score()

    def results(self) -> tuple[Array, dict[str, Array]]:
        """The hits, predictions and rows found, each by cycle and class; and the metrics' columns."""
        if self._held:
            self._score()
        values = {name: np.concatenate(blocks) for name, blocks in self._values.items()}
        return np.concatenate(self._counts, axis=1), values

    def _score(self) -> None:
        truth, held = self._truth, self._held
        labels, classes = self._labels[:held], truth.classes
        if labels.dtype == object or "labels" in self._measures.needs:  # comparing objects is slow
            labels = pd.Index(classes, dtype=classes.dtype).get_indexer(labels.ravel()).reshape(labels.shape)
            classes = np.arange(len(classes))
        counts = np.empty((3, held, len(classes)), dtype=np.int32 if truth.weights is None else float)
        answers, so_far = self._right_answers(), self.n_labels[-held:]
        for index, (label, is_class) in enumerate(zip(classes, self._is_class, strict=True)):
            said = np.packbits(labels == label, axis=1)
            counts[:2, :, index] = np.bitwise_count([said & is_class, said]).sum(axis=2, dtype=np.int32)
            counts[2, :, index] = np.flatnonzero(answers == index).searchsorted(so_far)
            if truth.weights is not None:
                counts[0, :, index] *= truth.weights[index]
                counts[1, :, index] = (labels == label) @ truth.weights[truth.y]
        self._counts.append(counts)
        if self._measures.metrics:
            recorded = {"labels": labels} | {name: block[:held] for name, block in self._outputs.items()}
            predictions = Predictions(truth, counts[0], counts[1], counts[2], recorded)
            for name, metric in self._measures.metrics.items():
                for column, values in by_column(name, metric(predictions), predictions).items():
                    self._values[column].append(values.copy())  # the blocks are written over
        self._held = 0


def _decisions(learner: ActiveLearner, X: Any, classes: Array) -> Array:
    values = learner.decision_function(X)
    values = np.column_stack([np.zeros_like(values), values]) if values.ndim == 1 else values
    return _for_all(classes, learner, values, UNSEEN)


def _probabilities(learner: ActiveLearner, X: Any, classes: Array) -> Array:
    return _for_all(classes, learner, learner.predict_proba(X), 0.0)


def _for_all(classes: Array, learner: ActiveLearner, values: Array, missing: float) -> Array:
    """A column for each class of the data set, given one for each that the learner has met."""
    if values.shape[1] == len(classes):
        return values
    columns = np.full((len(values), len(classes)), missing)
    columns[:, [classes.tolist().index(label) for label in learner.classes_.tolist()]] = values
    return columns


_OUTPUTS = {"decisions": _decisions, "probabilities": _probabilities}


class _AsEstimator(ClassifierMixin, BaseEstimator):
    """A learner as scikit-learn's scorers expect it: a fitted classifier that knows every class."""

    def __init__(self, learner: ActiveLearner, classes: Array) -> None:
        self.learner = learner
        self.classes = self.classes_ = classes

    def predict(self, X: Any) -> Array:
        return self.learner.predict(X).astype(self.classes.dtype)

    def predict_proba(self, X: Any) -> Array:
        return _probabilities(self.learner, X, self.classes)

    def decision_function(self, X: Any) -> Array:
        scores = log_odds(_decisions(self.learner, X, self.classes))
        return scores[:, 1] if len(self.classes) == 2 else scores
