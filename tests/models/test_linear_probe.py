"""The linear probe solves scikit-learn's problem."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from caal_core.models.linear_probe import ALPHA, LinearProbe
from caal_core.parts import Rows, TrainingSet

pytestmark = pytest.mark.filterwarnings("error")


def fitted(X, y, positions, alpha=ALPHA):
    probe = LinearProbe(alpha)
    probe.fit(TrainingSet(Rows(X), positions, y[positions], np.unique(y)))
    return probe


@pytest.mark.parametrize("sizes", [[150, 30], [90, 60, 20, 10]], ids=["two classes", "four"])
@pytest.mark.parametrize("n_labels", [30, 150], ids=["fewer than the features", "more"])
@pytest.mark.parametrize("alpha", [ALPHA, 1])
def test_it_is_balanced_logistic_regression(sizes, n_labels, alpha):
    X, y = make_blobs(sizes, 64, cluster_std=20, random_state=0)
    X, positions = normalize(X + 10), np.random.default_rng(1).choice(len(y), n_labels)  # some rows repeat
    reference = LogisticRegression(alpha=alpha, class_weight="balanced", solver="newton-cg", tol=1e-9)
    expected = reference.fit(X[positions], y[positions]).predict_proba(X)
    np.testing.assert_allclose(fitted(X, y, positions, alpha).probabilities(Rows(X)), expected, atol=0.01)


@pytest.mark.parametrize("width", [3, 64])
def test_identical_rows_leave_the_classes_level(width):
    X, y = np.full((6, width), width**-0.5), np.array([0, 0, 0, 0, 1, 2])
    np.testing.assert_allclose(fitted(X, y, np.arange(6)).probabilities(Rows(X)), 1 / 3, atol=1e-3)
