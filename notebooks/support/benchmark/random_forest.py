"""`RandomForestClassifier(class_weight="balanced")`, compiled, so that it can be refitted at every label.

The algorithm is scikit-learn's: unpruned Gini trees, each on a bootstrap sample that draws the classes
equally often, trying √features features at a node (more if none can split) and cutting between values.
"""

import numpy as np

from caal_core.parts import Array
from caal_core.solvers.compiling import compiled
from caal_core.solvers.forest import ExtraTrees, Trees


class Forest(ExtraTrees):
    """A random forest as a method's model: `Method(model=Forest)`."""

    def _grow(self, columns: Array, y: Array, rng: np.random.Generator) -> Trees:
        sizes = np.bincount(y)
        draws = rng.multinomial(len(y), 1 / (len(sizes) * sizes[y]), self.n_trees)
        features, thresholds, children, counts = grow(
            columns, columns.argsort(axis=1), y, draws, rng.integers(2**31)
        )
        # Where equal rows have different labels, the trees share their votes out by weight.
        totals, places = counts.cumsum(axis=2), (np.arange(self.n_trees)[:, None, None] + 0.5) / self.n_trees
        return Trees(
            features, thresholds, children, (totals < places * totals[..., -1:]).sum(axis=2, dtype=np.int32)
        )


@compiled
def grow(columns: Array, orders: Array, y: Array, draws: Array, seed: int) -> tuple[Array, ...]:
    """A tree for each row of `draws`: its nodes' features, thresholds, first children and class counts."""
    np.random.seed(seed)  # noqa: NPY002 (this is Numba's own generator)
    shape = (len(draws), 2 * len(y))
    features, thresholds = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    children, counts = np.zeros(shape, np.int32), np.zeros((*shape, y.max() + 1))
    shuffled, members, left = np.arange(len(columns)), np.empty(len(y) + 1, np.intp), np.empty(y.max() + 1)
    for tree, weights in enumerate(draws):
        node_of, node, n_nodes = np.where(weights > 0, 0, -1), -1, 1
        for row in range(len(y)):
            counts[tree, 0, y[row]] += weights[row]
        while (node := node + 1) < n_nodes:
            here = counts[tree, node]
            if here.max() == here.sum():
                continue
            best, tried = 0.0, 0
            for k in range(len(columns)):
                if tried >= int(np.sqrt(len(columns))) and best > 0:
                    break
                other = np.random.randint(k, len(columns))  # noqa: NPY002
                shuffled[k], shuffled[other] = shuffled[other], shuffled[k]
                feature, n, tried = shuffled[k], 0, tried + 1
                for row in orders[feature]:
                    members[n] = row
                    n += node_of[row] == node
                purity, threshold = _best_cut(columns[feature], members[:n], y, weights, here, left)
                if purity > best:
                    best, features[tree, node], thresholds[tree, node] = purity, feature, threshold
            if best > 0:
                for row in range(len(y)):
                    if node_of[row] == node:
                        node_of[row] = n_nodes + (columns[features[tree, node], row] > thresholds[tree, node])
                        counts[tree, node_of[row], y[row]] += weights[row]
                children[tree, node], n_nodes = n_nodes, n_nodes + 2
    return features, thresholds, children, counts


@compiled
def _best_cut(
    values: Array, members: Array, y: Array, weights: Array, total: Array, left: Array
) -> tuple[float, float]:
    """The greatest Σ counts² / Σ counts over the two sides, which is the least Gini impurity, and where."""
    n_left = squares_left = n_right = squares_right = best = threshold = 0.0
    for label, count in enumerate(total):
        left[label], n_right, squares_right = 0, n_right + count, squares_right + count**2
    for i in range(len(members) - 1):
        row = members[i]
        weight, label, low, high = weights[row], y[row], values[row], values[members[i + 1]]
        squares_left += weight * (weight + 2 * left[label])
        squares_right += weight * (weight - 2 * (total[label] - left[label]))
        left[label] += weight
        n_left, n_right = n_left + weight, n_right - weight
        purity = squares_left / n_left + squares_right / n_right
        if purity > best and high > low:
            middle = np.float32((low + high) / 2)
            best, threshold = purity, float(middle if middle < high else low)
    return best, threshold
