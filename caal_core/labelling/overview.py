"""How the labelling is going: the widget's chart, and its advice on stopping."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from caal_core.labelling.keys import wanted_class
from caal_core.labelling.recall import recall_estimate
from caal_core.labelling.stopping import StoppingHint
from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array
from caal_core.solvers.svd import leading_directions

MAP_LABELS = 1_000  # the latest labels drawn on the map
DIRECTIONS = 8  # the map's axes are sought among so many before centring, so sparse rows stay sparse
OUTLYING = 0.002  # the fraction of rows that may lie beyond each edge of the map


class Overview:
    """A map of the pool and the stopping hint or, with `find=`, the rows found and the test of recall."""

    def __init__(self, learner: ActiveLearner, recall: float) -> None:
        self._learner, self._recall = learner, recall
        self.points: list[list[float]] = []  # the map's fixed sample of rows
        if learner.find is None:
            self._hint, self._projection = StoppingHint(learner), Projection(learner, learner.sample)
            self.points = self._projection(learner.sample)
        else:
            recall_estimate(learner, recall)  # a mistaken target is refused at once

    def __call__(self, row: int | None, hues: Mapping[Any, int]) -> dict[str, Any]:
        """What the page draws, given the row on show and the classes' colours."""
        return self._map(row, hues) if self._learner.find is None else self._curve(hues)

    def _map(self, row: int | None, hues: Mapping[Any, int]) -> dict[str, Any]:
        learner, settled = self._learner, self._hint.check()
        latest = learner.labels.iloc[-MAP_LABELS:]
        predicted = learner.predict(at=learner.sample).tolist() if len(latest) else []
        latest = latest[latest.index != row]  # its disc would give a first opinion away
        return {
            "hint": str(self._hint),
            "stop": bool(settled),
            "map": {
                "predicted": [hues.get(label, 0) for label in predicted],  # another writer may add a class
                "labelled": self._projection(latest.index.to_numpy()),
                "labels": [hues.get(label, 0) for label in latest.tolist()],
                "current": self._projection([] if row is None else [row]),
            },
        }

    def _curve(self, hues: Mapping[Any, int]) -> dict[str, Any]:
        estimate = recall_estimate(self._learner, self._recall)
        hue = hues[wanted_class(self._learner, hues)]
        finds = (np.flatnonzero(estimate.hits) + 1).tolist()
        curve = {"finds": finds, "before": estimate.found_before, "read": estimate.read, "hue": hue}
        return {"hint": str(estimate), "stop": bool(estimate.stop), "curve": curve}


class Projection:
    """The first two principal components of some rows, scaled as the method scales them."""

    def __init__(self, learner: ActiveLearner, rows: Array) -> None:
        self._learner = learner
        X = learner.prepared(rows)
        directions = leading_directions(X, DIRECTIONS)
        reduced = X @ directions
        axes = np.linalg.svd(reduced - reduced.mean(axis=0), full_matrices=False)[2][:2]
        self._axes = directions @ np.pad(axes, [(0, 2 - len(axes)), (0, 0)]).T
        low, high = np.quantile(X @ self._axes, [OUTLYING, 1 - OUTLYING], axis=0)
        self._centre, self._span = (low + high) / 2, np.where(high > low, high - low, 1)

    def __call__(self, rows: Any) -> list[list[float]]:
        """Points in the unit square; outliers sit on its edge."""
        if len(rows) == 0:
            return []
        points = (self._learner.prepared(rows) @ self._axes - self._centre) / self._span
        return (points.astype(float) + 0.5).clip(0, 1).round(3).tolist()
