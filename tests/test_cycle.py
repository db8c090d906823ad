"""Who chooses the first batch, and what a faulty query is told."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

from caal_core import ActiveLearner, Method
from caal_core.cycle import Cycle
from caal_core.parts import Rows, State, TrainingSet
from caal_core.queries.sampling import spread

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).normal(size=(40, 2))
SPREAD = ActiveLearner(X, Method("spread", start=spread)).query(3).tolist()


def leftmost(state, n):
    return state.lowest(state.pool.X[:, 0], n)


def first_batch(query, **parts):
    return ActiveLearner(X, Method("mine", query=query, **parts)).query(3).tolist()


def test_a_query_that_needs_no_model_chooses_the_first_batch_unless_there_is_a_start():
    assert first_batch(leftmost) == X[:, 0].argsort()[:3].tolist()
    assert first_batch(leftmost, start=spread) == SPREAD


@pytest.mark.parametrize("ask", [lambda s: s.model, lambda s: s.scores, lambda s: s.new_model()])
def test_a_query_that_asks_for_the_model_leaves_it_to_spread(ask):
    def query(state, n):
        state.rng.random()
        ask(state)

    assert first_batch(query) == SPREAD
    with pytest.raises(ValueError, match="no model until two classes"):
        first_batch(leftmost, start=query)


def test_a_query_that_fails_without_labels_is_told_of_it_and_later_errors_stand():
    def query(state, n):
        return state.lowest(state.pool.X @ state.labels.X[5], n)

    learner = ActiveLearner(X, Method("mine", query=query))
    with pytest.warns(UserWarning, match="'mine' failed with under two classes .*index 5.* start=") as caught:
        assert learner.query(3).tolist() == SPREAD
    assert caught[0].filename == __file__
    learner.teach([0, 1], ["a", "b"])
    with pytest.raises(IndexError):
        learner.query()


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ([9, 1], "row 1 is labelled already"),
        ([9, 2], "row 2 is set aside"),
        ([9, 40], "row 40 is outside the pool of 40"),
        ([9, -1], "row -1 is outside the pool of 40"),
        ([9, 9], "it repeated a row"),
        (np.zeros(40), "it returned float64 values of shape (40,)"),
    ],
)
def test_a_faulty_answer_is_named_in_a_sentence(answer, fault):
    learner = ActiveLearner(X, Method("mine", query=lambda state, n: answer))
    learner.teach([0, 1], ["a", "b"])
    learner.skip([2])
    with pytest.raises(ValueError) as caught:
        learner.query(2)
    assert str(caught.value) == f"The query of 'mine' must return 2 available rows: {fault}."


def test_which_labels_came_unasked_follows_the_rows():
    cycle = Cycle(Method("mine"), Rows(X), np.array(["a", "b"]), 0)
    cycle.add([5], ["a"], given=[False])
    assert cycle.labels.given is None
    cycle.add([6, 7], ["b", "a"], given=[True, False])
    cycle.add([8], ["b"])
    train = cycle.labels.plus_synthetic(X[:1], np.array([1])).plus(np.array([9]), np.array([0]))
    assert train.given.tolist() == [False, True, False, False, False]
    some = train.take(np.array([1, 1, 4]))
    assert (some.positions.tolist(), some.y.tolist()) == ([6, 6, 9, -1], [1, 1, 0, 1])
    assert some.given.tolist() == [True, True, False]


def test_the_parts_signatures_can_be_read():
    for kind in (Method, Rows, TrainingSet, State):
        assert inspect.signature(kind).parameters


def test_the_cycle_imports_neither_tables_nor_a_compiler():
    heavy = "{'pandas', 'numba', 'sklearn', 'matplotlib'}"
    code = f"import sys, caal_core.cycle; sys.exit(sorted({heavy} & sys.modules.keys()) or 0)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
