"""The hint that predictions have settled."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.metrics import cohen_kappa_score

from caal_core import ActiveLearner
from caal_core.labelling import StoppingHint
from caal_core.labelling.stopping import kappa


def hints(learner, y, n):
    hint, fired = StoppingHint(learner), []
    for _ in range(n):
        learner.teach(rows := learner.query(1), y[rows])
        fired.append(hint.check())
    return hint, fired


def test_the_hint_fires_once_predictions_settle_and_a_new_class_resets_it():
    X, y = make_blobs([300, 100], centers=10 * np.eye(2), random_state=0)
    learner = ActiveLearner(X, "margin")
    learner.teach(rows := np.concatenate([np.flatnonzero(y == c)[:5] for c in (0, 1)]), y[rows])
    hint, fired = hints(learner, y, 45)
    assert fired == [False] * 29 + [True] * 16
    learner.teach(learner.query(1), [2])
    assert not hint.check()


@pytest.mark.parametrize("method", ["margin", "auto"])
def test_a_new_hint_says_what_one_that_watched_says_also_after_a_correction(method, tmp_path):
    X, y = make_blobs([200, 100], cluster_std=2, random_state=0)
    learner = ActiveLearner(X, method, log=tmp_path / "log.db")
    watching, _ = hints(learner, y, 53)
    for _ in range(2):
        fresh = StoppingHint(ActiveLearner(X, method, log=tmp_path / "log.db"))
        assert (fresh.check(), str(fresh)) == (watching.check(), str(watching))
        assert fresh.agreement == pytest.approx(watching.agreement) and fresh.agreement < 1
        learner.teach(rows := learner.labels.index[:3], 1 - y[rows])


def test_kappa_is_scikit_learns():
    first, second = np.random.default_rng(0).integers([[2], [4]], size=(2, 50))
    assert [kappa(first, second), kappa(second, first)] == pytest.approx(
        [cohen_kappa_score(first, second)] * 2
    )


def test_the_hint_is_silent_on_noise():
    rng = np.random.default_rng(0)
    _, fired = hints(ActiveLearner(rng.normal(size=(600, 8)), "margin"), rng.integers(2, size=600), 80)
    assert not any(fired)


@pytest.mark.parametrize("n_classes", [1, 2])
def test_the_hint_never_fires_on_a_model_that_predicts_one_class(n_classes):
    X, y = make_blobs(300, centers=n_classes, random_state=0)
    learner = ActiveLearner(X, "random", classifier=DummyClassifier(strategy="constant", constant=0))
    _, fired = hints(learner, y, 80)
    assert len(learner.classes_) == n_classes
    assert not any(fired)
