"""Measure the named baselines: speed and curves beside scikit-activeml's, and the cost of a large pool.

Run it from the top of the repository, on one thread:

    OMP_NUM_THREADS=1 python -m support.measure.baselines [large] [speed] [curves]

`speed` and `curves` need the `peers` and `text` extras, and banking77. `large` goes first, as a process
inherits its parent's peak memory.
"""

import resource
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from caal_core import ActiveLearner, load_dataset
from caal_core.models.linear_probe import ALPHA
from caal_core.parts import Array
from support.timing import step_seconds

BASELINES = ["badge", "coreset", "typiclust", "probcover", "maxherding", "uherding", "qbc", "bald"]
PEERS = dict(zip(BASELINES, ["Badge", "CoreSet", "TypiClust", "ProbCover", "MaxHerding"], strict=False))
PROBE = LogisticRegression(alpha=ALPHA, class_weight="balanced", max_iter=1000)
CLASSES = 20  # scikit-activeml's BADGE holds rows × classes × features, so all 77 would flatter ours
BATCH, BATCHES, REPEATS, RUNS = 10, 8, 3, 10
KNOWN = 0, 900, 5_000  # labels before a large batch

type Side = Callable[[str, Array, Array, int], Iterator[Array]]  # `ours` or `theirs`


def ours(name: str, X: Array, y: Array, seed: int, batch: int = BATCH, known: int = 0) -> Iterator[Array]:
    """One batch after another, as a user asks for them, from the making of the learner on."""
    learner = ActiveLearner(X, name, random_state=seed)
    learner.teach(range(known), y[:known])
    while True:
        learner.teach(rows := learner.query(batch), y[rows])
        yield rows


def theirs(name: str, X: Array, y: Array, seed: int) -> Iterator[Array]:
    """The same from scikit-activeml's strategy at its defaults, in its own loop and on the same probe."""
    from skactiveml import pool
    from skactiveml.classifier import SklearnClassifier

    strategy, known = getattr(pool, PEERS[name])(random_state=seed), np.full(len(y), np.nan)
    model = [SklearnClassifier(PROBE, classes=np.unique(y), random_state=seed)] if name == "badge" else []
    while True:
        with warnings.catch_warnings(action="ignore"):  # that there are no labels yet, or many classes
            rows = np.array(strategy.query(X, known, *model, batch_size=BATCH))
        known[rows] = y[rows]
        yield rows


def banking(n: int, seed: int) -> tuple[Array, Array]:
    """So many embedded questions at random, from the twenty largest classes."""
    X, y = load_dataset("banking77-minilm")
    common = np.isin(y, pd.Series(y).value_counts().index[:CLASSES]).nonzero()[0]
    rows = np.random.default_rng(seed).choice(common, n, replace=False)
    return normalize(np.asarray(X, np.float32)[rows]), np.unique(y[rows], return_inverse=True)[1]


def speed() -> None:
    """CPU seconds for eight batches of ten from 4,000 × 384: the least of three tries, after a warm-up."""
    X, y = banking(4_000, 0)

    def seconds(side: Side, name: str) -> float:
        list(islice(side(name, X[:200], y[:200], 0), 2))
        return min(step_seconds(islice(side(name, X, y, seed), BATCHES)).sum() for seed in range(REPEATS))

    table = pd.DataFrame(
        {"ours": seconds(ours, name), "scikit-activeml": seconds(theirs, name) if name in PEERS else None}
        for name in BASELINES
    ).set_axis(BASELINES)
    table["ratio"] = table["scikit-activeml"] / table["ours"]
    print(table.round(3), f"\nGeometric mean: {stats.gmean(table['ratio'].dropna()):.1f}")


def curves() -> None:
    """The probe's mean accuracy over eight batches of ten, from pools of 1,500, on 1,500 other rows."""
    sets = [banking(3_000, seed) for seed in range(RUNS)]

    def runs(side: Side, name: str) -> tuple[Array, Array]:
        scores, asked = [], []
        for seed, data in enumerate(sets):
            (X, X_test), (y, y_test) = (np.split(part, 2) for part in data)
            learner = ActiveLearner(X, "random")  # for its model alone
            for rows in islice(side(name, X, y, seed), BATCHES):
                learner.teach(rows, y[rows])
                scores.append(100 * np.mean(learner.predict(X_test) == y_test))
                asked.append(rows)
        return np.reshape(scores, (RUNS, -1)).mean(axis=1), np.reshape(asked, (RUNS, -1))

    for name in ["random", "margin", *BASELINES]:
        means, rows = runs(ours, name)
        line = f"{name:11}{means.mean():5.1f}"
        if name in PEERS:
            peers, peer_rows = runs(theirs, name)
            leads, same = means - peers, (rows == peer_rows).all(axis=1).sum()
            half = stats.t.ppf(0.975, RUNS - 1) * stats.sem(leads)
            line += f" against {peers.mean():.1f}: {leads.mean():+.1f} ± {half:.1f}; same rows in {same} runs"
        print(line, flush=True)


def large() -> None:
    """Batches of 100 from 50,000 × 384 in 100 classes, each method in a process of its own."""
    print(f"CPU seconds for a batch at {', '.join(map(str, KNOWN))} labels, and the process's peak memory")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
        for line in process.map(_large, BASELINES):
            print(line, flush=True)


def _large(name: str) -> str:
    rng = np.random.default_rng(0)
    y, centres = rng.integers(100, size=50_000), rng.standard_normal((100, 384), np.float32)
    X = normalize(centres[y] + 3 * rng.standard_normal((len(y), 384), np.float32))
    list(islice(ours(name, X[:300], y[:300], 0), 2))  # to load the compiled code
    seconds = [step_seconds(islice(ours(name, X, y, 0, 100, known), 1))[0] for known in KNOWN]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{name:11}{''.join(f'{each:6.1f}' for each in seconds)}{peak / 1e9:7.2f} GB"


if __name__ == "__main__":
    for part in sys.argv[1:] or ["large", "speed", "curves"]:
        {"speed": speed, "curves": curves, "large": large}[part]()
