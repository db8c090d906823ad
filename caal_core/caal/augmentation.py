"""Class augmentation (CAAL, section 2.1, Eqs. 2.2 to 2.5 and Algorithm 1).

Each label spreads its influence along the connections, falling as 1/c-distance. An unlabelled row under
a strong enough influence joins that class for one cycle, and can still be queried.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import ClassifierTags, check_scalar

from caal_core.caal.connectivity import Connectivity
from caal_core.caal.sampler import Sampler
from caal_core.parts import Array, Rows, TrainingSet

ZERO = 1e-9  # a smaller influence is two equal ones that cancel
THRESHOLDS = ("unlabelled", "once", "labelled")
FIRST = 5  # labels of each class, with which the paper starts


class ClassAugmenter(Sampler):
    """Adds the unlabelled rows that are closely connected to one class's labels, as rows of that class.

    It is a method's `augment` part, and on its own an imbalanced-learn sampler. It needs two classes.

    Parameters
    ----------
    radius : r, within which rows are neighbours. By default it is measured on the rows.
    min_neighbors : Jr, the neighbours (itself included) that make a row dense.
    decay : K, how fast augmentation fades as the labelled share of the rows grows.
    radius_quantile : which quantile of the distance to the Jr-th nearest row is the default radius.
    threshold : which reading of Algorithm 1 gives w₀, the median |G|. "unlabelled" takes it over the
        unlabelled rows in each cycle; "once" likewise, but from the first five labels of each class alone;
        and "labelled", as it is printed, over the labelled rows, each under the other labels' influence.

    Attributes
    ----------
    radius_, graph_ : the radius used, and the `Connectivity` of the rows.
    influence_ : G for each unlabelled row, positive for the later of the sorted classes.
    sample_indices_ : the positions in X of the rows that `fit_resample` returned.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5], [6]], [None, "a", None, None, None, "b", None]
    >>> X_more, y_more = ClassAugmenter(radius=1, min_neighbors=3, decay=0).fit_resample(X, y)
    >>> X_more.ravel().tolist(), y_more.tolist()
    ([1.0, 5.0, 0.0, 6.0], ['a', 'b', 'a', 'b'])
    """

    max_rows = 12_000
    max_classes = 2

    def __init__(
        self,
        radius: float | None = None,
        min_neighbors: int = 5,
        decay: float = 3,
        radius_quantile: float = 0.5,
        threshold: str = "unlabelled",
    ) -> None:
        self.radius = radius
        self.min_neighbors = min_neighbors
        self.decay = decay
        self.radius_quantile = radius_quantile
        self.threshold = threshold

    def bind(self, pool: Rows) -> InfluenceField:
        """The step that augments each cycle's labels. The pool's graph is built once."""
        check_scalar(self.min_neighbors, "min_neighbors", Integral, min_val=1)
        check_scalar(self.decay, "decay", Real, min_val=0)
        check_scalar(self.radius_quantile, "radius_quantile", Real, min_val=0, max_val=1)
        check_scalar(self.radius or 0, "radius", Real, min_val=0)
        if self.threshold not in THRESHOLDS:
            raise ValueError(f"threshold must be one of {THRESHOLDS}, not {self.threshold!r}.")
        settings = (self.radius, self.min_neighbors, self.radius_quantile)
        graph = pool.cached((Connectivity, *settings), lambda: Connectivity(pool.X, *settings))
        return InfluenceField(graph, self.decay, self.threshold)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def _resample(self, train: TrainingSet) -> TrainingSet:
        if len(train.classes) != 2:
            raise ValueError(f"Augmentation needs two classes, but y has {len(train.classes)} class(es).")
        field = self.bind(train.pool)
        self.graph_, self.radius_, self.influence_ = field.graph, field.graph.radius, field.influence(train)
        self.influence_[train.positions] = 0
        train = field(train)
        self.sample_indices_ = train.positions
        return train


class InfluenceField:
    """Keeps each class's sum of 1/c-distance, so that a new label costs one search."""

    def __init__(self, graph: Connectivity, decay: float, threshold: str = "unlabelled") -> None:
        self.graph, self._decay, self._threshold = graph, decay, threshold
        self._sums = np.zeros((2, len(graph.node_of)))
        self._n_seen = 0
        self._once = (0, np.inf)  # how many first labels w₀ was taken from, and its value

    def influence(self, labels: TrainingSet) -> Array:
        """G of Eq. 2.5 for every row. A label has no influence on its own row."""
        for row, code in zip(labels.positions[self._n_seen :], labels.y[self._n_seen :], strict=True):
            self._sums[code] += self.graph.closeness(row)
        self._n_seen = len(labels)
        positives = np.count_nonzero(labels.y)
        beta = (len(labels) - positives) / positives  # β⁺ of Eq. 2.2; β⁻ is 1
        return beta * self._sums[1] - self._sums[0]  # Eq. 2.5

    def threshold(self, labels: TrainingSet, G: Array) -> float:
        """w₀ of Algorithm 1, by this field's reading of it."""
        if self._threshold == "labelled":
            return median_weight(G[labels.positions])
        if self._threshold == "unlabelled":
            return median_weight(np.delete(G, labels.positions))
        first = np.concatenate([rows[:FIRST] for rows in labels.by_class()])
        if len(first) > self._once[0]:
            fresh, start = InfluenceField(self.graph, 0), labels.take(first)
            self._once = len(first), fresh.threshold(start, fresh.influence(start))
        return self._once[1]

    def __call__(self, labels: TrainingSet) -> TrainingSet:
        """The labels, then the rows that join a class."""
        G = self.influence(labels)
        alpha = len(labels) / len(G)
        w = G * (1 - alpha) ** self._decay  # Eq. 2.3
        w[labels.positions] = 0
        rows = (np.abs(w) > self.threshold(labels, G) + ZERO).nonzero()[0]  # Eq. 2.4; a tie is no excess
        return labels.plus(rows, w[rows] > 0)


def median_weight(G: Array) -> float:
    """The median of the |G| that are not zero (Algorithm 1), or infinity if all are.

    >>> median_weight(np.array([0, 0, -1, 2, -5]))
    2.0
    """
    strength = np.abs(G)
    reached = np.sort(strength[strength >= ZERO])
    n = len(reached)
    return float(reached[n // 2] + reached[(n - 1) // 2]) / 2 if n else np.inf
