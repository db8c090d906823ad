"""`auto`'s CPU time on one thread: `python -m support.benchmark.timing`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from caal_core.learner.active_learner import ActiveLearner
from support.timing import cpu_seconds, step_seconds

COLUMNS = ["rows", "features", "classes", "labels", "batch"]
CASES = [
    (10_000, 32, 2, 100, 1),
    (10_000, 768, 2, 100, 1),
    (1_000_000, 32, 2, 100, 1),
    (100_000, 32, 2, 100, 1_000),
    (200_000, 32, 2, 100_000, 1),
    (10_000, 32, 1_000, 3_000, 1),
]


def seconds(n_rows: int, n_features: int, n_classes: int, n_labels: int, batch: int) -> dict[str, float]:
    """The time from a raw pool to the first query, the median of later ones, and that to predict the pool."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n_rows, n_features)), np.arange(n_rows) % n_classes
    if n_classes == 2:
        y = (X[:, 0] + X[:, 1] ** 2 > 2).astype(int)
    else:
        X += rng.standard_normal((n_classes, n_features))[y]
    learners = []

    def queries() -> Iterator[None]:
        learners.append(learner := ActiveLearner(X))
        learner.teach(np.arange(n_labels), y[:n_labels])
        for _ in range(10 if n_labels < 1_000 and batch == 1 else 3):
            rows = learner.query(batch)
            learner.teach(rows, y[rows])
            yield

    first, *later = step_seconds(queries())
    return {"first": first, "later": float(np.median(later)), "predict": cpu_seconds(learners[0].predict)}


if __name__ == "__main__":
    seconds(1_000, 32, 2, 100, 1)  # loads the compiled code
    print(
        pd.DataFrame(
            [seconds(*case) for case in CASES], pd.MultiIndex.from_tuples(CASES, names=COLUMNS)
        ).round(4)
    )
