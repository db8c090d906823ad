"""The cycle itself: labels → augment → balance → fit → query."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from caal_core.parts import Array, Model, Rows, State, TrainingSet, bind


class Parts(Protocol):
    """What the cycle needs of a method. `caal_core.Method` has it."""

    @property
    def name(self) -> str: ...
    @property
    def start(self) -> Any: ...
    @property
    def augment(self) -> Any: ...
    @property
    def balance(self) -> Any: ...
    @property
    def query(self) -> Any: ...
    def bind_model(self, pool: Rows) -> Model: ...


class Cycle:
    """A method's parts bound to one pool and one list of classes. Each is bound when first needed."""

    def __init__(self, method: Parts, pool: Rows, classes: Array, seed: int) -> None:
        self.method = method
        self.pool = pool
        self.labels = TrainingSet(pool, np.empty(0, np.intp), np.empty(0, np.intp), classes, (seed,))
        self._seed = seed
        self._codes = {label: code for code, label in enumerate(classes.tolist())}
        self._ranks = pool.cached("ranks", lambda: np.random.default_rng(seed).permutation(len(pool)))
        self._trained_on: TrainingSet | None = None

    def add(self, positions: Any, labels: list[Any]) -> None:
        before = self.labels
        positions = np.concatenate((before.positions, positions))
        y = np.concatenate((before.y, [self._codes[label] for label in labels]))
        self.labels = TrainingSet(self.pool, positions, y, before.classes, (self._seed, len(y)))
        self._trained_on = None

    def fit(self) -> TrainingSet:
        """Fit the model, once for each set of labels, and return what it was fitted on."""
        if self._trained_on is None:
            train = self.labels
            for step in self._steps:
                train = step(train)
            self._model.fit(train)
            self._trained_on = train
        return self._trained_on

    def fitted(self) -> Model:
        self.fit()
        return self._model

    def new_model(self) -> Model:
        return self.method.bind_model(self.pool)

    def query(self, available: Array, n: int) -> tuple[Array, dict[str, float]]:
        """The next `n` rows, and what the query had to report."""
        state = State(self.pool, self.labels, available, self._ranks, self.fitted, self.new_model)
        rows = np.asarray(self._query(state, n))
        listed = rows.tolist()
        shaped = rows.shape == (n,) and rows.dtype.kind in "iu" and len(set(listed)) == n
        if not (shaped and all(0 <= row < len(available) and available[row] for row in listed)):
            raise ValueError(
                f"The query of {self.method.name!r} must return the positions of {n} distinct "
                f"available rows, not {rows!r}."
            )
        return rows, state.notes

    @cached_property
    def _steps(self) -> list[Any]:
        parts = (self.method.augment, self.method.balance)
        return [bind(part, self.pool) for part in parts if part is not None]

    @cached_property
    def _model(self) -> Model:
        return self.new_model()

    @cached_property
    def _query(self) -> Any:
        return bind(self.method.query if len(self._codes) > 1 else self.method.start, self.pool)
