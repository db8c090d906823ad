"""k-means from the squared distances between all rows. A pass then never touches the features."""

import numpy as np

from caal_core.parts import Array
from caal_core.solvers.compiling import compiled

MAX_PASSES = 300


def kmeans(squared: Array, k: int, rng: np.random.Generator) -> Array:
    """Each row's cluster, by Lloyd's algorithm from a greedy k-means++ start, as in scikit-learn."""
    gaps, clusters = squared[rng.integers(len(squared))], np.zeros(len(squared), np.int32)
    for cluster in range(1, k):
        odds = gaps.cumsum(dtype=float)
        trials = np.minimum(squared[odds.searchsorted(rng.random(2 + int(np.log(k))) * odds[-1])], gaps)
        best = trials[trials.sum(axis=1).argmin()]
        clusters[best < gaps], gaps = cluster, best
    return lloyd(squared, clusters, k)


@compiled
def lloyd(squared: Array, clusters: Array, k: int) -> Array:
    """Move rows to the nearest centre until none moves. ‖x − c‖² = meanᵢ d²(x, i) − meanᵢⱼ d²(i, j)/2."""
    n = len(squared)
    sums, before = np.zeros((k + 1, n), np.float32), np.full(n, k, np.int32)  # from each cluster to each row
    for _ in range(MAX_PASSES):
        moved = (clusters != before).nonzero()[0]
        if not len(moved):
            break
        for row in moved:
            left, joined, distances = sums[before[row]], sums[clusters[row]], squared[row]
            for other in range(n):
                left[other] -= distances[other]
                joined[other] += distances[other]
        sizes, within = np.zeros(k), np.zeros(k)
        for row in range(n):
            sizes[clusters[row]] += 1
            within[clusters[row]] += sums[clusters[row], row]
        before, least = clusters.copy(), np.full(n, np.inf, np.float32)
        for cluster in sizes.nonzero()[0]:
            share, spread = (
                np.float32(1 / sizes[cluster]),
                np.float32(within[cluster] / sizes[cluster] ** 2 / 2),
            )
            for row in range(n):
                distance = sums[cluster, row] * share - spread
                clusters[row] = np.int32(cluster) if distance < least[row] else clusters[row]
                least[row] = min(distance, least[row])
    return clusters
