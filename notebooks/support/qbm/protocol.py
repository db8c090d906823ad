"""The QBM paper's experiments: its data, its sizes, and the methods that it compares."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from caal_core.data.datasets import NEWSGROUPS, load_dataset
from caal_core.methods import Method
from caal_core.models.adaboost import FisherAdaBoost
from caal_core.models.linear_svm import LinearSVM
from caal_core.parts import Array, Matrix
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

    def run(
        self,
        sweep: Callable[..., pd.DataFrame],
        methods: Iterable[Method],
        runs: int,
        rounds: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Accuracy after each round of querying, by default until the pool is empty."""
        return sweep(
            {self.name: (self.X, self.y)},
            list(methods),
            cycles=len(self.y) if rounds is None else rounds,
            runs=runs,
            split=self.split,
            first_labels=AtRandom(self.n_first),
            batch_size=self.batch_size,
            metrics=["accuracy"],
            random_state=seed,
        )


def experiments_for(study: Study) -> list[Experiment]:
    """The paper's sets in a full study, and otherwise those asked for or a bundled one."""
    experiments = [Experiment.on(name) for name in study.choose(QBM_SETS if study.full else [BUNDLED_SET])]
    return [each._replace(batch_size=study.settings.batch_size or each.batch_size) for each in experiments]


def rivals(k: int = 5, **parts: Any) -> list[Method]:
    """QBM, its cross-validated form and the paper's two baselines, all with the same other `parts`."""
    qbm, qbm_cv = (
        named.replace(query=replace(named.query, k=k), **parts)
        for named in map(Method.named, ["qbm", "qbm-cv"])
    )
    return [
        qbm,
        qbm_cv,
        qbm.replace(name="uncertainty", query=margin),
        qbm.replace(name="random", start=at_random, query=at_random),
    ]


def accuracies(runs: pd.DataFrame) -> pd.DataFrame:
    """One experiment's accuracy in points, with a row for each method and run, and a column a round."""
    return 100 * runs.pivot(index=["method", "run"], columns="cycle", values="accuracy")
