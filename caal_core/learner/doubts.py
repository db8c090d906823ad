"""The labels that the other labels speak against."""

import numpy as np
import pandas as pd

from caal_core.cycle import Cycle
from caal_core.parts import Array

FOLDS = 5


def doubted_labels(cycle: Cycle, seed: int, rows: Array) -> pd.DataFrame:
    """The cycle's labels, of these `rows`, that a model fitted without them would not predict.

    The least probable comes first. A class's only label cannot be judged.
    """
    labels = cycle.labels
    y, classes, positions = labels.y, labels.classes, labels.positions
    folds = np.empty(len(y), int)
    folds[y.argsort(kind="stable")] = np.arange(len(y)) % FOLDS  # so that every fit meets every class
    folds[(np.bincount(y)[y] == 1) | (len(classes) == 1)] = FOLDS
    suggested, probability = y.copy(), np.ones(len(y))
    for fold in set(folds.tolist()) - {FOLDS}:
        held, trial = folds == fold, Cycle(cycle.method, cycle.pool, classes, seed)
        trial.add(positions[~held], classes[y[~held]].tolist())
        suggested[held] = trial.fitted().predict(cycle.pool)[positions[held]]
        probability[held] = trial.fitted().probabilities(cycle.pool)[positions[held], y[held]]
    columns = {"label": classes[y], "suggestion": classes[suggested], "probability": probability}
    table = pd.DataFrame(columns, pd.Index(rows, name="row"))
    return table[suggested != y].sort_values("probability", kind="stable")
