"""The cycle itself: labels → augment → balance → fit → query."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from caal_core import parts
from caal_core.parts import NO_ROWS, Array, Model, Part, Query, Rows, State, Step, TrainingSet, bind
from caal_core.queries.sampling import spread


class Parts(Protocol):
    """What the cycle needs of a method. `caal_core.Method` has it."""

    @property
    def name(self) -> str: ...
    @property
    def start(self) -> Part[Query] | None: ...
    @property
    def augment(self) -> Part[Step] | None: ...
    @property
    def balance(self) -> Part[Step] | None: ...
    @property
    def query(self) -> Part[Query]: ...
    def bind_model(self, pool: Rows) -> Model: ...


class Cycle:
    """A method's parts bound to one pool and one list of classes. Each is bound when first needed."""

    def __init__(self, method: Parts, pool: Rows, classes: Array, seed: int) -> None:
        self.method = method
        self.pool = pool
        self.labels = TrainingSet(pool, NO_ROWS, NO_ROWS, classes, (seed,))
        self._seed = seed
        self._codes = {label: code for code, label in enumerate(classes.tolist())}
        self._ranks = pool.cached("ranks", lambda: np.random.default_rng(seed).permutation(len(pool)))
        self._trained_on: TrainingSet | None = None

    def add(
        self,
        positions: Array | list[int],
        labels: Sequence[Hashable],
        given: Array | list[bool] | None = None,
    ) -> None:
        """Take in more labels. `given` marks those that came unasked."""
        before, mask = self.labels, None
        if before.given is not None or (given is not None and np.any(given)):
            mask = np.zeros(len(before) + len(labels), bool)
            mask[: len(before)], mask[len(before) :] = before.given, given  # None reads as False
        positions = np.concatenate((before.positions, positions))
        y = np.concatenate((before.y, [self._codes[label] for label in labels]))
        self.labels = TrainingSet(self.pool, positions, y, before.classes, (self._seed, len(y)), given=mask)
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
        model = self._model
        self.fit()
        return model

    def new_model(self) -> Model:
        if len(self._codes) < 2:
            raise parts.NoModelError("There is no model until two classes are known: a start can use none.")
        return self.method.bind_model(self.pool)

    def query(self, available: Array, n: int, pending: Array = NO_ROWS) -> tuple[Array, dict[str, float]]:
        """The next `n` rows, and what the query had to report."""
        state = State(
            self.pool, self.labels, available, self._ranks, self.fitted, self.new_model, pending=pending
        )
        try:
            rows = np.asarray(self._query(state, n))
        except (ValueError, LookupError, ZeroDivisionError) as error:  # what comes of having no labels
            if len(self._codes) > 1 or self.method.start is not None:
                raise
            if not isinstance(error, parts.NoModelError):
                advice = f"failed with under two classes ({error}), so spread chose. Give it a start=."
                warnings.warn(f"The query {self.method.name!r} {advice}", skip_file_prefixes=parts.PACKAGE)
            rows = spread(state := replace(state, notes={}), n)
        if fault := _fault(rows, state, n):
            raise ValueError(f"The query of {self.method.name!r} must return {n} available rows: {fault}.")
        return rows, state.notes

    @cached_property
    def _steps(self) -> list[Step]:
        steps = (self.method.augment, self.method.balance)
        return [bind(step, self.pool) for step in steps if step is not None]

    @cached_property
    def _model(self) -> Model:
        return self.new_model()

    @cached_property
    def _query(self) -> Query:
        start = self.method.start if len(self._codes) < 2 else None
        return bind(self.method.query if start is None else start, self.pool)


def _fault(rows: Array, state: State, n: int) -> str | None:
    """What is wrong with a query's answer, if anything."""
    if rows.shape != (n,) or rows.dtype.kind not in "iu":
        return f"it returned {rows.dtype} values of shape {rows.shape}"
    for row in (listed := rows.tolist()):
        if not 0 <= row < len(state.pool):
            return f"row {row} is outside the pool of {len(state.pool)}"
        if not state.available[row]:
            return f"row {row} is {'labelled already' if row in state.labels.positions else 'set aside'}"
    return None if len(set(listed)) == n else "it repeated a row"
