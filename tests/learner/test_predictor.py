"""A predictor is a fitted scikit-learn classifier that belongs to the code that made it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.metrics import get_scorer, roc_auc_score

from caal_core import ActiveLearner, sources

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["noise", "signal", "more"])
Y = np.where(X.signal > 0, "up", "down")


@pytest.fixture(scope="module")
def predictor():
    learner = ActiveLearner(X, "margin")
    learner.teach(range(60), Y[:60])
    return learner.predictor()


def test_scikit_learns_tools_take_it(predictor):
    importance = permutation_importance(predictor, X, Y, n_repeats=2, random_state=0).importances_mean
    assert importance[1] > 0.3 > 0.1 > max(importance[[0, 2]])
    assert get_scorer("roc_auc")(predictor, X, Y) == roc_auc_score(Y, predictor.decision_function(X))


def test_other_code_refuses_its_pickle_and_says_what_to_do(predictor, monkeypatch):
    stored = pickle.dumps(predictor)
    assert pickle.loads(stored).predict(X).tolist() == predictor.predict(X).tolist()
    monkeypatch.setitem(sources.TRACKED, "caal_core", sources.Sources("a later release", {}))
    with pytest.raises(pickle.UnpicklingError, match=r"another version.*log="):
        pickle.loads(stored)
