"""Print the figures of docs/tables.md and columns.md: `python -m support.measure.tables [speed | alarms]`."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from caal_core import ActiveLearner, load_dataset, read_table
from caal_core.data.columns.encoding import Encoder

SETS = ["bcancer", "cmc", "digits", "gcredit", "imseg", "pima", "rwine"]
SEEDS, LABELS = 3, 100


def files(rng: np.random.Generator) -> Iterator[tuple[str, dict[str, Any]]]:
    def texts(n: int) -> pa.Array:
        words = pa.array([f"w{i}" for i in range(20_000)])
        columns = [words.take(rng.zipf(1.2, n) % len(words)) for _ in range(8)]
        return pa.compute.binary_join_element_wise(*columns, " ")

    n = 1_000_000
    yield "100,000 eight-word texts", {"text": texts(100_000)}
    yield "200 x 20,000 numbers", {f"x{i}": rng.random(200).round(4) for i in range(20_000)}
    yield "1,000,000 x 32 numbers", {f"x{i}": rng.random(n).round(5) for i in range(32)}
    yield (
        "1,000,000 x 8, of every kind",
        {
            "id": np.arange(n),
            **{f"x{i}": rng.random(n).round(4) for i in range(3)},
            **{f"c{k}": pa.array([f"v{i}" for i in range(k)]).take(rng.integers(0, k, n)) for k in (5, 20)},
            "day": np.datetime64("2020-01-01") + rng.integers(0, 1500, n),
            "text": texts(n),
        },
    )


def speed() -> None:
    """CPU seconds to read each file, and to read and encode it."""
    with tempfile.TemporaryDirectory() as folder:
        for name, columns in files(np.random.default_rng(0)):
            path = Path(folder, "table.csv")
            pa.csv.write_csv(
                pa.table(columns), path, pa.csv.WriteOptions(quoting_style="none", quoting_header="none")
            )
            print(f"{name}, {path.stat().st_size / 1e6:.0f} MB:", end="")
            for step in (pd.read_csv, read_table, Encoder):
                start = process_time()
                step(path)
                print(f" {step.__name__} {process_time() - start:.1f}", end="", flush=True)
            print()


def alarms() -> None:
    """After how many labels, if ever, an honest column and a planted copy of the label are pointed out."""
    for name in SETS:
        X, y = load_dataset(name)
        encoder = Encoder(pd.DataFrame(X).assign(planted=y))
        for seed in range(SEEDS):
            learner = ActiveLearner(X, random_state=seed)
            first: dict[Any, int] = {}
            while len(learner.labels) < LABELS:
                learner.teach(rows := learner.query(2), y[rows])
                for column in encoder.leaks(learner.labels.index, learner.labels):
                    first.setdefault(column, len(learner.labels))
            print(name, seed, first)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "alarms"]:
        {"speed": speed, "alarms": alarms}[part]()
