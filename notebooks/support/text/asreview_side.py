"""What runs in the peers' own environment, which lacks this project. It maps a JSON request to a reply."""

import json
import sys
from typing import Any


def screen(records: dict[str, Any], labels: list[int], starts: list[list[int]], growth: int) -> list[Any]:
    """The order in which ASReview's default model reads the records, from each start to the last included."""
    import asreview
    import numpy as np
    import pandas as pd
    from asreview.models.models import get_ai_config

    np.random.seed(0)  # noqa: NPY002  # its SVM draws from the global generator
    cycle = asreview.ActiveLearningCycle.from_meta(get_ai_config()["value"])
    cycle.n_query = lambda results: max(1, len(results) // growth)
    X, orders = cycle.transform(pd.DataFrame(records)), []
    for start in starts:
        simulation = asreview.Simulate(X, labels, cycle, skip_transform=True, print_progress=False)
        simulation.label(start)
        simulation.review()
        orders.append([int(row) for row in simulation._results["record_id"]])
    return orders


def losses(sequences: list[list[int]]) -> list[float]:
    """ASReview's own recall loss of each sequence of 0 and 1."""
    from asreview.metrics import loss

    return [loss(sequence) for sequence in sequences]


def p_values(cases: list[tuple[list[int], int]]) -> list[float]:
    """buscarpy's p-value for each sequence of 0 and 1 and the size of its pool."""
    from buscarpy import calculate_h0

    return [float(calculate_h0(sequence, n_rows)) for sequence, n_rows in cases]


if __name__ == "__main__":
    json.dump(
        {f.__name__: f for f in (screen, losses, p_values)}[sys.argv[1]](**json.load(sys.stdin)), sys.stdout
    )
