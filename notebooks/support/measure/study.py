"""Measure `make compare` on 100,000 rows, and what the metrics on scores add to a sweep.

Run it from the top of the repository: python -m support.measure.study [compare] [metrics]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_classification

from caal_core import load_dataset, sweep
from caal_core.study.metrics import DEFAULT_METRICS, METRICS
from support.timing import cpu_seconds

# Workers are stopped first, so that their time is counted.
COMMAND = (
    "from support.runner import main; main(['compare', 'DATA=my.csv', 'LABEL=outcome']);"
    "from joblib.externals.loky import get_reusable_executor; get_reusable_executor(reuse=True).shutdown()"
)


def compare() -> None:
    """The CPU time of `make compare`, with rare classes of three sizes."""
    for rare in (5_000, 500, 40):
        X, y = make_classification(
            100_000, 20, n_informative=8, weights=[1 - rare / 1e5], flip_y=0, random_state=1
        )
        region = np.random.default_rng(0).choice(list("abcde"), len(y))
        table = (
            pd.DataFrame(X.round(4)).add_prefix("x").assign(region=region, outcome=np.where(y, "fraud", "ok"))
        )
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(Path(folder, "my.csv"), index=False)
            before = sum(os.times()[2:4])
            subprocess.run(
                [sys.executable, "-c", COMMAND],
                cwd=folder,
                env=os.environ | {"CAAL_CACHE": folder},
                check=True,
            )
            print(
                f"make compare, {rare:,} rare rows: {sum(os.times()[2:4]) - before:.0f} CPU seconds",
                flush=True,
            )


def metrics() -> None:
    """How much longer the cheapest sweeps take with every named metric."""
    sets = {
        "pima": load_dataset("pima"),
        "digits": load_digits(return_X_y=True),
        "20,000 rows": make_classification(20_000, 20, weights=[0.8], random_state=0),
    }
    options: dict[str, Any] = {"cycles": 200, "runs": 1, "n_jobs": 1, "cache": False, "progress": False}
    for name, data in sets.items():
        for method in ("random", "margin"):  # the cheapest, to which metrics add most
            plain, every = (
                min(
                    cpu_seconds(sweep, {name: data}, method, metrics=list(asked), **options) for _ in range(4)
                )
                for asked in (DEFAULT_METRICS, METRICS)
            )
            print(f"{method} on {name}: all metrics take {every / plain:.2f} times as long as the defaults")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["compare", "metrics"]:
        {"compare": compare, "metrics": metrics}[part]()
