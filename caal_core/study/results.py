"""A sweep's finished runs as one table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from caal_core.methods import Method
from caal_core.models.classifier import Classifier
from caal_core.parts import Array
from caal_core.study.factors import describe
from caal_core.study.predictions import Metric, Predictions, by_column
from caal_core.study.protocols import Trial
from caal_core.study.simulate import Curve, Data

PROVENANCE = ("data_digest", "versions")  # the last columns


class Run(NamedTuple):
    """What the table needs of a run, beside its curve."""

    dataset: str
    method: str
    number: int
    data: Data
    trial: Trial
    from_counts: Mapping[str, Metric]  # the metrics that are worked out afterwards
    record: Mapping[str, object]  # how it was made, as columns


def tabulate(finished: Sequence[tuple[Run, Curve]], metrics: list[str]) -> pd.DataFrame:
    """A row for each scored cycle of each run."""
    runs, curves = zip(*finished, strict=True)
    sizes = [len(curve.cycle) for curve in curves]
    source = np.repeat(np.arange(len(runs)), sizes)
    first = {
        "dataset": pd.Index([run.dataset for run in runs]).take(source),
        "method": pd.Index([run.method for run in runs]).take(source),
        "run": np.array([run.number for run in runs])[source],
        "cycle": np.concatenate([curve.cycle for curve in curves]),
        "n_labels": np.concatenate([curve.n_labels for curve in curves]),
    }
    records = pd.DataFrame([run.record for run in runs])
    records = records[sorted(records, key=lambda name: name in PROVENANCE)]
    last = {name: column.array.take(source) for name, column in records.items()}

    columns: dict[str, Array] = defaultdict(lambda: np.full(len(source), np.nan))
    for start, (run, curve) in zip(np.cumsum(sizes) - sizes, finished, strict=True):
        taken = {*first, *last}
        for name, at, values in _measured(run, curve):
            if name in taken:
                raise ValueError(f"A metric, note or observation may not be called {name!r}: a column is.")
            taken.add(name)
            columns[name][start + curve.cycle.searchsorted(at)] = values

    def place(column: str) -> int:
        """Metrics come in the order asked for, each with its columns by class, and then the rest."""
        owners = [name for name in metrics if column == name] or [
            name for name in metrics if column.startswith(f"{name}_") and name not in columns
        ]
        return metrics.index(owners[0]) if owners else len(metrics)

    return pd.DataFrame(first | {name: columns[name] for name in sorted(columns, key=place)} | last)


def _measured(run: Run, curve: Curve) -> list[tuple[str, Array, Array]]:
    """Each of a run's columns: its name, the cycles at which it has a value, and those values."""
    counts = Predictions(run.data.truth(run.trial), curve.hits, curve.predicted, curve.found)
    found = [
        (column, curve.cycle, values)
        for name, metric in run.from_counts.items()
        for column, values in by_column(name, metric(counts), counts).items()
    ]
    return found + [(name, seen[:, 0], seen[:, 1]) for name, seen in curve.extras.items()]


def describe_model(method: Method) -> str:
    """A method's model with its parameters and goal, in one line."""
    model = describe(method.model.estimator if isinstance(method.model, Classifier) else method.model)
    return f"{model}" if method.goal is None else f"{model}, calibrated for the goal {method.goal!r}"
