"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), compiled so that every label can refit them.

The algorithm is that of scikit-learn's `ExtraTreesClassifier`: unpruned trees that take, at each node, the
best by Gini impurity of one random cut in each of a few random features.
"""

from typing import NamedTuple

import numpy as np

from caal_core.parts import Array, Model, Rows, TrainingSet
from caal_core.solvers.compiling import compiled

BLOCK = 4096  # rows that pass through the trees together, so that they stay in the processor's cache


class Trees(NamedTuple):
    """A forest, as arrays with a row for each tree and a column for each node."""

    features: Array
    thresholds: Array
    children: Array  # the left child, followed by the right one; 0 at a leaf
    labels: Array  # the class that a leaf votes for

    def votes(self, columns: Array, n_classes: int, voters: Array | None = None) -> Array:
        """The share of the trees that vote for each class, with a row for each class.

        `columns` is a float32 array with a row for each feature. `voters`, if given, is a mask of the trees
        (its rows) that may vote on each of those columns.
        """
        mask = np.ones((0, 0), bool) if voters is None else voters
        counts = _vote(np.ascontiguousarray(columns), *self, n_classes, mask)
        counts /= np.maximum(counts.sum(axis=0), 1)
        return counts


def extra_trees(columns: Array, y: Array, weights: Array, n_tried: int, rng: np.random.Generator) -> Trees:
    """Grow a tree for each row of `weights`, which weighs the labels, trying `n_tried` features at a node."""
    return Trees(*_grow(np.ascontiguousarray(columns), y, weights, n_tried, rng))


class ExtraTrees(Model):
    """`ExtraTreesClassifier(class_weight="balanced")` as a method's model: `Method(model=ExtraTrees)`."""

    n_trees = 100

    @classmethod
    def bind(cls, pool: Rows) -> ExtraTrees:
        """A new forest. It keeps nothing of the pool."""
        return cls()

    def fit(self, train: TrainingSet) -> None:
        self._n_classes = len(train.classes)
        self.trees = self._grow(_columns(train.X), train.y, train.rng)

    def probabilities(self, rows: Rows) -> Array:
        columns = rows.cached("columns", lambda: _columns(rows.X))
        return self.trees.votes(columns, self._n_classes).T.astype(float)

    def scores(self, rows: Rows) -> Array:
        logs = np.log(self.probabilities(rows) + 1e-12)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def _grow(self, columns: Array, y: Array, rng: np.random.Generator) -> Trees:
        weights = np.tile(1 / np.bincount(y)[y], (self.n_trees, 1))
        return extra_trees(columns, y, weights, int(np.sqrt(len(columns))), rng)


def _columns(X: Array) -> Array:
    return np.ascontiguousarray(X.T, dtype=np.float32)


@compiled
def _grow(
    columns: Array, y: Array, weights: Array, n_tried: int, rng: np.random.Generator
) -> tuple[Array, ...]:
    shape = (len(weights), 2 * len(y))
    features, thresholds = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    children, labels = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    spans, shuffled = np.zeros((shape[1], 2), np.intp), np.arange(len(columns))
    by_class, spare = np.argsort(y), np.empty(len(y), np.intp)
    for tree, weight in enumerate(weights):
        order = by_class[weight[by_class] > 0]  # each node's rows are a span of these, still sorted by class
        spans[0, 1], node, n_nodes = len(order), -1, 1
        while (node := node + 1) < n_nodes:
            start, stop = spans[node, 0], spans[node, 1]
            rows, best = order[start:stop], 0.0
            for k in range(len(columns) if y[rows[0]] != y[rows[-1]] else 0):
                if k >= n_tried and best > 0:
                    break
                other = k + int(rng.random() * (len(columns) - k))
                shuffled[k], shuffled[other] = shuffled[other], shuffled[k]
                purity, threshold = _cut(columns[shuffled[k]], rows, y, weight, rng.random())
                if purity > best:
                    best, features[tree, node], thresholds[tree, node] = purity, shuffled[k], threshold
            if best > 0:
                middle = start + _partition(
                    columns[features[tree, node]], rows, thresholds[tree, node], spare
                )
                spans[n_nodes, 0], spans[n_nodes, 1] = start, middle
                spans[n_nodes + 1, 0], spans[n_nodes + 1, 1] = middle, stop
                children[tree, node], n_nodes = n_nodes, n_nodes + 2
            elif y[rows[0]] == y[rows[-1]]:
                labels[tree, node] = y[rows[0]]
            else:  # where equal rows have different labels, the trees share their votes out by weight
                totals = weight[rows].cumsum()
                labels[tree, node] = y[rows[(totals < totals[-1] * (tree + 0.5) / len(weights)).sum()]]
    return features, thresholds, children, labels


@compiled
def _cut(values: Array, rows: Array, y: Array, weight: Array, place: float) -> tuple[float, float]:
    """Cut the rows' range at a place. The least Gini impurity is the greatest sum of Σ weight² / Σ weight."""
    low, high = values[rows[0]], values[rows[0]]
    for row in rows:
        low, high = min(low, values[row]), max(high, values[row])
    threshold = np.float32(low + place * (high - low))
    if threshold >= high:
        return 0.0, 0.0
    above = below = squares_above = squares_below = 0.0
    i = 0
    while i < len(rows):
        label, whole, part = y[rows[i]], 0.0, 0.0
        while i < len(rows) and y[rows[i]] == label:
            whole += weight[rows[i]]
            part += weight[rows[i]] * (values[rows[i]] > threshold)
            i += 1
        above, squares_above = above + part, squares_above + part**2
        below, squares_below = below + whole - part, squares_below + (whole - part) ** 2
    return squares_above / above + squares_below / below, float(threshold)


@compiled
def _partition(values: Array, rows: Array, threshold: float, spare: Array) -> int:
    """Move the rows above the threshold to the end, keeping their order. Return how many are not."""
    n_left = n_right = np.uint64(0)  # unsigned, so that indexing need not allow for negative numbers
    for row in rows:
        rows[n_left] = spare[n_right] = row
        is_above = np.uint64(values[row] > threshold)
        n_left, n_right = n_left + np.uint64(1) - is_above, n_right + is_above
    for i in range(n_right):
        rows[n_left + np.uint64(i)] = spare[i]
    return int(np.intp(n_left))


@compiled
def _vote(
    columns: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    labels: Array,
    n_classes: int,
    voters: Array,
) -> Array:
    """A block of rows goes down each tree together, parted at the nodes as the labels were."""
    counts = np.zeros((n_classes, columns.shape[1]), np.float32)
    (order, spare), spans = np.empty((2, BLOCK), np.uint32), np.zeros((features.shape[1], 2), np.intp)
    for start in range(0, columns.shape[1], BLOCK):
        spans[0, 1] = size = min(BLOCK, columns.shape[1] - start)
        for tree in range(len(features)):
            for i in range(size):
                order[i] = start + i
            for node in range(children[tree].max() + 2 if children[tree, 0] else 1):
                first, stop, child = spans[node, 0], spans[node, 1], children[tree, node]
                if child:
                    values, threshold = columns[features[tree, node]], thresholds[tree, node]
                    middle = first + _partition(values, order[first:stop], threshold, spare)
                    spans[child, 0], spans[child, 1] = first, middle
                    spans[child + 1, 0], spans[child + 1, 1] = middle, stop
                else:
                    tally = counts[labels[tree, node]]
                    for row in order[first:stop]:
                        tally[row] += not len(voters) or voters[tree, row]
    return counts
