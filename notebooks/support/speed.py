"""Measurements for the speed notebook. All are CPU time on one thread."""

import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from caal_core.data.datasets import load_dataset
from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array
from caal_core.study.protocols import PerClass, draw_trial
from caal_core.study.sweep import sweep
from support.timing import cpu_seconds, step_seconds

PEER = "scikit-activeml margin"


def race(
    plain_run: Callable[..., Iterator[Any]], name: str, method: str, cycles: int, samples: int | None
) -> dict[str, Any]:
    """Seconds for one run: by a plain loop, by the learner and by a sweep.

    The plain loop follows the learner's queries. It takes in every label, but fits at only so many evenly
    spread cycles, whose time stands for the rest. Without `samples` it runs whole, on its own queries.
    """
    X, y = load_dataset(name)
    pool, test, first, *_ = draw_trial(y, 0, 0, 5, None, PerClass())  # a sweep's first run
    problem = (X[pool], y[pool], X[test], first, cycles)
    options: dict[str, Any] = {"runs": 1, "n_jobs": 1, "cache": False, "progress": False}
    with threadpool_limits(1):
        sweep({name: (X, y)}, [method], cycles=3, **options)  # loads the compiled code
        queries: list[int] = []
        learner = cpu_seconds(queries.extend, _learner_run(method, *problem))
        swept = cpu_seconds(sweep, {name: (X, y)}, [method], cycles=cycles, **options)
        if samples is None:
            plain = step_seconds(plain_run(method, *problem)).sum()
        else:
            fitted = np.unique(1 + (np.arange(samples) + 0.5) * cycles // samples).astype(int)
            steps = step_seconds(plain_run(method, *problem, queries=queries, fit_at=set(fitted.tolist())))
            plain = steps[0] + cycles * steps[fitted].mean()  # cycle 0 builds the graph
    return {"dataset": name, "method": method, "plain": plain, "learner": learner, "sweep": swept}


def large_pool(method: str, pool: str | int, queries: int) -> dict[str, Any]:
    """The waits and peak memory of a fresh process, on a data set or so many rows of 32 features."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(_large_pool, method, pool, queries).result()


def import_seconds() -> float:
    """How long `import caal_core` takes in a fresh process that has imported scikit-learn."""
    code = (
        "import time, sklearn.svm; t = time.process_time(); import caal_core; print(time.process_time() - t)"
    )
    return float(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)


def _large_pool(method: str, pool: str | int, queries: int) -> dict[str, Any]:
    import resource

    X, y = load_dataset(pool) if isinstance(pool, str) else _overlapping_clusters(pool)
    first = PerClass()(y, np.random.default_rng(0))
    with threadpool_limits(1):
        run = (
            _peer_queries(X, y, first) if method == PEER else _learner_run(method, X, y, None, first, queries)
        )
        waits = step_seconds(islice(run, queries + 1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    later = {"median_ms": 1e3 * np.median(waits[1:]), "worst_ms": 1e3 * waits[1:].max()}
    return {
        "method": method,
        "pool": pool,
        "rows": len(y),
        "first_s": waits[0],
        **later,
        "peak_mb": peak / 1e6,
    }


def _overlapping_clusters(n: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    X, cluster, centres = rng.normal(size=(n, 32)), rng.integers(10, size=n), rng.normal(0, 0.6, (10, 32))
    for k, centre in enumerate(centres):
        X[cluster == k] += centre
    return X, (cluster < 2).astype(int)


def _learner_run(
    method: str, X: Array, y: Array, X_test: Array | None, rows: Array, cycles: int
) -> Iterator[int]:
    """Teach, query and predict, and yield each cycle's query."""
    learner = ActiveLearner(X, method)
    for _ in range(cycles + 1):
        learner.teach(rows, y[rows])
        rows = learner.query()
        if X_test is not None:
            learner.predict(X_test)
        yield int(rows[0])


class _SquashedSVC(SVC):
    """Probabilities in the order of the decision values, which is all that margin sampling needs."""

    def predict_proba(self, X: Array) -> Array:
        values = self.decision_function(X)
        return expit(np.column_stack([-values, values]))


def _peer_queries(X: Array, y: Array, rows: Array) -> Iterator[None]:
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling

    X, known = minmax_scale(X), np.full(len(y), np.nan)
    svm = _SquashedSVC(gamma=1 / (X.shape[1] * X.var()), class_weight="balanced")
    model, strategy = (
        SklearnClassifier(svm, classes=[0, 1]),
        UncertaintySampling("margin_sampling", random_state=0),
    )
    while True:
        known[rows] = y[rows]
        rows = strategy.query(X, known, model)
        yield
