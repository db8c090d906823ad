"""The QBM paper's experiments: its data, its sizes, and the methods that it compares."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from caal_core.data.datasets import NEWSGROUPS, load_dataset
from caal_core.methods import Method
from caal_core.models.adaboost import FisherAdaBoost
from caal_core.models.linear_svm import LinearSVM
from caal_core.parts import Array, Matrix
from caal_core.queries.qbm import QBM
from caal_core.queries.sampling import at_random
from caal_core.queries.uncertainty import margin
from caal_core.study.protocols import AtRandom, FixedSplit, Holdout, Split
from support.notebook import Study

QBM_SETS = ("nomao", *NEWSGROUPS)
BUNDLED_SET = "rwine"  # its classes overlap, so QBM has errors to use
CLASSIFIERS = {"SVM": LinearSVM(), "AdaBoost": FisherAdaBoost()}
FIGURES = {
    ("nomao", "SVM"): 3,
    ("nomao", "AdaBoost"): 4,
    ("atheism-religion", "SVM"): 5,
    ("graphics-windows", "SVM"): 6,
    ("atheism-religion", "AdaBoost"): 7,
    ("graphics-windows", "AdaBoost"): 8,
}
FEW_TOPICS = "10 topics"  # the variant of Figures 7 and 8 on which AdaBoost makes errors
EARLY = 5  # the paper's "first 5 rounds of querying"


class Experiment(NamedTuple):
    """A data set, with its split, the number of first labels and the size of a batch."""

    name: str
    X: Matrix
    y: Array
    split: Split
    n_first: int
    batch_size: int

    @staticmethod
    def on(name: str) -> Experiment:
        """The paper's sizes for its own sets. Any other set gets Nomao's proportions."""
        X, y = load_dataset(name)
        if name in NEWSGROUPS:
            train = X.index == "train"
            words = TfidfVectorizer().fit(X["text"][train]).transform(X["text"])
            return Experiment(name, words, y, FixedSplit(train, ~train), n_first=100, batch_size=100)
        n_pool = round(len(y) * 30_000 / 34_465)
        return Experiment(name, X, y, Holdout(len(y) - n_pool), n_pool // 10, -(-n_pool // 30))

    @property
    def data(self) -> dict[str, tuple[Matrix, Array]]:
        """The set, as `sweep` takes it."""
        return {self.name: (self.X, self.y)}

    @property
    def protocol(self) -> dict[str, Any]:
        """The rest of `sweep`'s arguments. Without `cycles`, it queries until the pool is empty."""
        sizes = {"first_labels": AtRandom(self.n_first), "batch_size": self.batch_size}
        return {"split": self.split, **sizes, "metrics": "accuracy"}


def experiments_for(study: Study) -> list[Experiment]:
    """The paper's sets in a full study, and otherwise those asked for or a bundled one."""
    return [Experiment.on(name) for name in study.choose(QBM_SETS if study.full else [BUNDLED_SET])]


def rivals(k: int = 5, cv: bool = False, **parts: Any) -> list[Method]:
    """QBM, if asked its cross-validated form, and the two baselines, all with the same other `parts`."""
    qbm, qbm_cv = (
        named.replace(query=replace(cast(QBM, named.query), k=k), **parts)
        for named in map(Method.named, ["qbm", "qbm-cv"])
    )
    baselines = [
        qbm.replace(name="uncertainty", query=margin),
        qbm.replace(name="random", start=at_random, query=at_random),
    ]
    return [qbm, qbm_cv, *baselines] if cv else [qbm, *baselines]


def to_save(results: pd.DataFrame) -> pd.DataFrame:
    """The columns of a sweep's results that the figures and claims are made from."""
    names = "dataset classifier variant method run cycle n_labels accuracy misclassified candidates fallback"
    return results[results.columns.intersection([*names.split(), "test_ratio"])].reset_index(drop=True)


def file_of(number: int, variant: str = "") -> str:
    """The name under which one of the paper's figures is saved."""
    return f"qbm_fig{number}" + "_topics" * bool(variant)


def accuracies(runs: pd.DataFrame) -> pd.DataFrame:
    """One experiment's accuracy in points, with a row for each method and run, and a column a round."""
    return 100 * runs.pivot(index=["method", "run"], columns="cycle", values="accuracy")
