"""Other ways to fill the QBM paper's gaps: with ten topics for AdaBoost, every one that we tried."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.decomposition import TruncatedSVD

from caal_core.data.datasets import NEWSGROUPS
from caal_core.models.adaboost import FisherAdaBoost
from caal_core.models.linear_svm import LinearSVM
from caal_core.models.svm import SVM
from caal_core.parts import Matrix, Transform
from caal_core.solvers.scaling import unit_range

N_TOPICS = 50
FRESH_SEED = 1  # the first two variants for Nomao were picked from several, on the splits of seed 0


def variants(dataset: str) -> dict[str, dict[str, Any]]:
    """The variants that suit a data set, each as the parts of the method that it changes."""
    if dataset in NEWSGROUPS:
        return {
            "SVM, C = 0.1": {"model": LinearSVM(C=0.1)},
            f"SVM, {N_TOPICS} topics": {"prepare": topics(N_TOPICS)},
            f"AdaBoost, {N_TOPICS} topics": {"prepare": topics(N_TOPICS), "model": FisherAdaBoost()},
        }
    return {
        "SVM, RBF kernel, features in [0, 1]": {"prepare": unit_range, "model": SVM(gamma="auto")},
        "AdaBoost, midway threshold": {"model": FisherAdaBoost(threshold="midway")},
        "SVM, C = 0.01": {"model": LinearSVM(C=0.01)},
        "SVM, features in [0, 1]": {"prepare": unit_range},
        "SVM, RBF kernel": {"model": SVM(gamma="auto")},
        "AdaBoost, 10 rounds": {"model": FisherAdaBoost(10)},
    }


def topics(n: int) -> Callable[[Matrix], Transform]:
    """Latent semantic analysis as a `prepare` part. It leaves too few features to separate the labels."""
    return partial(_topics, n)


def _topics(n: int, X: Matrix) -> Transform:
    return TruncatedSVD(n, random_state=0).fit(X).transform
