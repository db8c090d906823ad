"""The learner that a person, or a simulation, drives.

It joins three things: the answers so far (`SharedPool`), the method's `Cycle`, and the ways to ask for
predictions (`Predicting`).
"""

import copy
import os
import secrets
import time
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from caal_core.cycle import Cycle
from caal_core.data.checks import as_count, as_positions
from caal_core.data.columns.roles import LeftOutWarning
from caal_core.data.names import folded
from caal_core.data.text.embedding import as_embedder
from caal_core.data.text.texts import Texts
from caal_core.goals.goals import check_costs
from caal_core.learner import team
from caal_core.learner.aims import FIND_FALSE, Aims
from caal_core.learner.doubts import doubted_labels
from caal_core.learner.labelled_pool import AbsentWarning, LeakWarning, sorted_classes
from caal_core.learner.opening import noting
from caal_core.learner.prediction import Answer, OneClass, Predicting, Predictor, answers
from caal_core.learner.preparing import Preparer
from caal_core.learner.shared_pool import SharedPool
from caal_core.learner.working_set import WorkingSet
from caal_core.methods import Method
from caal_core.parts import NO_ROWS, PACKAGE, Array, Matrix, Model, Rows, TrainingSet
from caal_core.store.events import Asking
from caal_core.store.ledger import Ledger

SAMPLE_ROWS, SAMPLE_TEXTS = 2_000, 500


class ActiveLearner(SharedPool, Predicting):
    """Chooses which rows of a pool to label, and learns from the answers.

    A log remembers the columns' roles, the goal, `find`, `about`, `embedding` and the reading options. Left
    at None, each is as it was last time; False takes it away.

    Parameters
    ----------
    pool : the path of a table or a list of paths, or a DataFrame, array, sparse matrix or list of texts,
        unscaled. Rows are named by their position.
    method : a method's name, or a `Method`.
    classifier : a scikit-learn classifier or pipeline to use in place of the method's model.
    random_state : the seed, or None for a fresh one.
    label : the column that holds labels already known.
    ignore : columns that are not features.
    keep : columns that are features, though they look like ids or like the answer.
    key : the column that identifies a row. By default it is a column of ids, if there is one.
    goal : what predictions and queries serve: "f1" (the default method's own), "balanced", "accuracy", or a
        mapping from classes to the cost of missing one.
    find : a class. Queries then ask for the rows likeliest to be of it.
    about : with `find`, a sentence that describes the wanted texts.
    embed : how text becomes vectors: True for the pretrained model, its folder, a function of a list of
        texts, or False for words alone.
    embedding : whether the pool's numbers, or its columns of vectors, are an embedding. By default they are
        if the rows have length 1, or there are 192 or more fractions on one scale.
    log : an SQLite file that stores every answer. Opening it again resumes, even if the rows have changed.
    annotator : the name of the person who answers. All who give none count as one person.
    **reading : options of `read_table`, if the pool is a path.

    Attributes
    ----------
    messages : what opening the pool warned of, but for absent rows, leaks and columns left out.
    search_began : the time at which `find` was last changed, or 0 if nothing was asked before.
    notes : what the last query reported.
    expected_classes : classes that the costs in `goal` may name before any row has them.

    Examples
    --------
    >>> from caal_core import load_dataset
    >>> X, y = load_dataset("bcancer")
    >>> learner = ActiveLearner(X, "margin")
    >>> for _ in range(10):
    ...     rows = learner.query(3)
    ...     learner.teach(rows, y[rows])
    >>> bool((learner.predict() == y).mean() > 0.9)
    True
    """

    _aims: Aims  # as they were at the start
    _followed: list[dict[Any, Any]]  # the renamings since, which `_method` has followed

    def __init__(
        self,
        pool: Any,
        method: str | Method = "auto",
        classifier: Any = None,
        random_state: int | None = 0,
        *,
        label: Hashable | None = None,
        ignore: Iterable[Hashable] | None = None,
        keep: Iterable[Hashable] | None = None,
        key: Hashable | None = None,
        goal: Any = None,
        find: Any = None,
        about: Any = None,
        embed: Any = True,
        embedding: bool | None = None,
        log: str | os.PathLike[str] | None = None,
        annotator: str | None = None,
        **reading: Any,
    ) -> None:
        self._recipe = Method.named(method).using(classifier)
        self.seed = secrets.randbits(32) if random_state is None else as_count(random_state, "random_state")
        self.notes: dict[str, float] = {}
        self.expected_classes: Collection[Any] = ()
        given = Aims.checked(goal, find, about)
        self._embedder, self._finds_false = as_embedder(embed), find is False
        self.messages: list[str] = []
        with noting(self.messages, but=(AbsentWarning, LeakWarning, LeftOutWarning)):
            roles = {"label": label, "ignore": ignore, "keep": keep, "key": key}
            super().__init__(pool, roles, reading, log, annotator)
            self._embedding = self.recall("embedding") if embedding is None else embedding
            self._since = len(self.ledger.renamings)
            earlier = self._recalled_aims()
            aims = earlier.updated(given, self.former_names)
            is_same_search = folded(aims.find) == folded(earlier.find) or not self.ledger.askings.record
            self.search_began: float = self.recall("search_began", 0) if is_same_search else time.time()
            has_own_goal = self._recipe.follows_paper or (
                isinstance(method, Method) and method.goal is not None
            )
            self._start(aims._replace(goal=None) if has_own_goal and "goal" not in given else aims)
            self._opened(
                aims=[self._since, aims.to_json()], embedding=self._embedding, search_began=self.search_began
            )

    def __repr__(self) -> str:
        return f"ActiveLearner({self.method.name!r}, {len(self.ledger.rows)} of {self.n_rows} rows labelled)"

    def __getstate__(self) -> dict[str, Any]:
        """A copy leaves the caches behind."""
        return super().__getstate__() | dict.fromkeys(["_preparer", "_pool", "_cycle"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _working_set=copy.copy(state["_working_set"]))
        self._preparer = Preparer(self.encoder, self.method, self._embedder, self._embedding)

    def query(self, n: int = 1) -> Array:
        """The positions of the rows to label next, the best first. Nothing is reserved.

        Parameters
        ----------
        n : how many rows; fewer come back only if fewer are left that no batch or widget holds.
        """
        ledger = self.ledger
        ledger.refresh()
        rows = self._choose(as_count(n, "The batch size"), team.held_rows(ledger))
        ledger.askings.offer(Asking(rows.tolist(), time.time(), self._pool_number, self.annotator))
        return rows

    def ranking(self) -> Array:
        """Every available row, held or not, in the order of one query for them all. It asks nothing."""
        self.ledger.refresh()
        return self._choose(self.n_rows, ())

    def predictor(self) -> Predictor:
        """The fitted model alone, to pickle and use in another process or on next month's file."""
        self._check_ready(check_goal=True)

        def detach(cycle: Cycle) -> Predictor:
            preparer, pool = self._preparer.without_pool(), cycle.pool
            left_out: dict[int, Any] = {
                id(pool.table): None,
                id(pool.texts): preparer.texts,
                id(pool._cache): {},
            }
            return Predictor(preparer, copy.deepcopy(_model(cycle), left_out), cycle.labels.classes)

        return self._run(detach)

    def doubts(self, n: int = 10) -> pd.DataFrame:
        """Up to `n` labels whose rows are far more typical of another class.

        The table has each one's `label`, the model's `suggestion`, and the label's `probability` if it were
        not taught and all classes were equally common, the least first. It takes five fits.
        """
        n, rows = as_count(n, "n"), self.labels.index.to_numpy()
        return self._run(lambda cycle: doubted_labels(cycle, self.seed, rows)).head(n)

    def blank(self) -> ActiveLearner:
        """A learner of the same pool and method, with no answers and no log."""
        twin = copy.copy(self)
        twin.ledger, twin._since = Ledger(self.n_rows, {}), 0
        twin._pool_number, twin._arrivals = 0, None
        twin._start(self._aims.renamed(self.ledger.renamings[self._since :]), self._preparer)
        if self._working_set is None:  # what depends on the rows alone is shared
            twin._pool = self._pool
        return twin

    @property
    def training_set(self) -> TrainingSet:
        """What the model is fitted on: the labels, then the augmented rows, then the synthetic ones."""
        self.ledger.refresh()
        return self._run(lambda cycle: cycle.fit() if len(cycle.labels.classes) > 1 else cycle.labels)

    @property
    def columns(self) -> pd.DataFrame:
        """How each column of the pool was treated."""
        return self._preparer.columns

    @property
    def find(self) -> Any:
        """The class that queries look for, or None."""
        return self._aims.renamed(self.ledger.renamings[self._since :]).find

    @property
    def about(self) -> str | None:
        """The sentence that describes what to find, or None."""
        return self._aims.about

    @property
    def method(self) -> Method:
        """The method in use, with the learner's classifier and aims."""
        if (renamings := self.ledger.renamings[self._since :]) != self._followed:
            self._method, self._followed = self._aims.renamed(renamings).applied(self._recipe), renamings
        return self._method

    @cached_property
    def sample(self) -> Array:
        """The positions of a fixed random part of the pool, small enough to predict after every label."""
        if self._embedded_texts is not None and self.n_rows > len(self._embedded_texts.sample):
            return np.sort(self._embedded_texts.order[:SAMPLE_TEXTS])
        rng = np.random.default_rng([self.seed, self.n_rows])
        return np.sort(rng.choice(self.n_rows, min(self.n_rows, SAMPLE_ROWS), replace=False))

    def prepared(self, rows: Any) -> Matrix:
        """The features of the pool's rows at these positions, as the method scales them."""
        return self._preparer.pool(np.array(as_positions(rows, self.n_rows), np.intp)).X

    @property
    def _embedded_texts(self) -> Texts | None:
        return self._preparer.embedded_texts

    def _recalled_aims(self) -> Aims:
        since, stored = self.recall("aims", (0, Aims()))
        aims = Aims.from_json(stored).renamed(self.ledger.renamings[since:])
        if self._finds_false and aims.find is not None:
            self._finds_false = False
            if any(isinstance(label, bool) for label in self.known_classes):
                warnings.warn(
                    f"The search for {aims.find!r} has ended. {FIND_FALSE}", skip_file_prefixes=PACKAGE
                )
        return aims

    def _choose(self, n: int, held: Collection[int]) -> Array:
        available, working_set, pending = self.ledger.available, self._working_set, NO_ROWS
        if held:
            pending, available = (
                np.array(sorted(row for row in held if available[row]), np.intp),
                available.copy(),
            )
            available[pending] = False
        if (n := min(n, int(np.count_nonzero(available)))) == 0:
            return np.empty(0, np.intp)

        def ask(cycle: Cycle) -> Array:
            if working_set is None:
                rows, self.notes = cycle.query(available, n, pending)
                return rows
            members = working_set.members
            rows, self.notes = cycle.query(available[members], n, members.searchsorted(pending))
            return members[rows]

        return self._run(ask, n, pending)

    def _start(self, aims: Aims, preparer: Preparer | None = None) -> None:
        self._method = method = aims.applied(self._recipe)
        if aims.about is not None and not self.encoder.text_columns:
            raise ValueError("about= is compared with the rows' texts, but the pool has no text column.")
        self._aims = aims._replace(goal=method.goal)
        self._followed = []
        self._max_classes = method.max_classes
        self._check_classes(self.ledger.classes)
        self._preparer = preparer or Preparer(self.encoder, method, self._embedder, self._embedding)
        self._working_set = WorkingSet.needed(self.n_rows, method.max_rows, self.seed, self._embedded_texts)
        self._pool: Rows | None = None
        self._cycle: Cycle | None = None
        self._revision = -1

    def _run[T](self, step: Callable[[Cycle], T], batch: int = 0, pending: Array = NO_ROWS) -> T:
        """Bring the cycle up to date with the ledger, and take a step with it."""
        ledger, working_set = self.ledger, self._working_set
        with ledger.lock:
            try:
                if (
                    working_set is not None and working_set.renew(ledger, batch, pending)
                ) or self._pool is None:
                    self._preparer.forget()
                    self._pool = self._preparer.pool(
                        slice(None) if working_set is None else working_set.members
                    )
                    self._cycle = None
                if self._cycle is None or self._revision != ledger.revision:
                    self._check_classes(ledger.classes)
                    self._cycle = Cycle(self.method, self._pool, sorted_classes(ledger.classes), self.seed)
                    self._revision = ledger.revision
                seen = len(self._cycle.labels)
                if rows := ledger.rows[seen:]:
                    positions = rows if working_set is None else working_set.members.searchsorted(rows)
                    self._cycle.add(positions, ledger.labels[seen:], ledger.unasked(rows))
                return step(self._cycle)
            except BaseException:
                self._pool = None  # an error or an interrupt may have left a cache half updated
                raise

    def _over(self, rows: Any, at: Any, answer: Answer) -> Array:
        self._check_ready(check_goal=at is None)
        if at is not None:
            at = np.array(as_positions(at, self.n_rows), np.intp)
            if rows is not None or not len(at):
                raise ValueError("at= takes one position in the pool or more, in place of rows.")

        def ask(cycle: Cycle) -> Array:
            if rows is not None:
                blocks = self._preparer.new(rows)
            else:
                blocks = [cycle.pool] if at is None and self._working_set is None else self._preparer.at(at)
            return answers(answer, _model(cycle), cycle.labels.classes, blocks)

        return self._run(ask)

    def _check_ready(self, check_goal: bool) -> None:
        self.ledger.refresh()
        if not self.ledger.rows:
            raise NotFittedError("There are no labels yet: teach at least one row before predicting.")
        if check_goal and isinstance(self._method.goal, dict) and len(self.ledger.classes) > 1:
            check_costs(self.method.goal, {*self.known_classes, *self.class_keys, *self.expected_classes})

    def _check_classes(self, classes: set[Any]) -> None:
        if self._finds_false and any(isinstance(label, bool) for label in classes):
            raise ValueError(f"The labels are booleans, so it is unclear what is meant. {FIND_FALSE}")
        if len(classes) > self._max_classes:
            raise ValueError(
                f"{self.method.name!r} handles {self._max_classes} classes, but the labels would have "
                f"{len(classes)}: {sorted_classes(classes).tolist()[:10]}. Use 'auto' or 'margin' for more."
            )


def _model(cycle: Cycle) -> Model:
    return cycle.fitted() if len(cycle.labels.classes) > 1 else OneClass()
