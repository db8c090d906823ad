"""Which labels a learner doubts."""

import numpy as np

from caal_core import ActiveLearner


def test_few_right_labels_are_doubted_and_a_wrong_one_comes_first():
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.06).astype(int)
    X = rng.normal(size=(2000, 3)) + 2 * y[:, None] * [1, 0, 0]  # the classes overlap
    learner = ActiveLearner(X)
    learner.teach(range(100), y[:100])
    for _ in range(4):
        learner.teach(rows := learner.query(25), y[rows])
    assert (learner.predict(at=learner.labels.index) != learner.labels).sum() > 10
    assert len(learner.doubts()) <= 5

    plainest = X[:, 0].argsort()[-2]
    learner.teach([plainest], [0])
    assert learner.doubts(1).suggestion.to_dict() == {plainest: 1}


def test_the_only_label_of_a_class_is_not_judged():
    learner = ActiveLearner(np.linspace(0, 1, 40)[:, None], "margin")
    learner.teach(range(40), ["low"] * 3 + ["odd"] + ["low"] * 16 + ["high"] * 20)
    assert 3 not in learner.doubts().index
