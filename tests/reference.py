"""CAAL and its baselines as a plain loop on scikit-learn, sharing no code with the package.

The tests compare results with it and the speed notebook compares times. It is competent: the graph is
built once, a new label costs one search, SPO is vectorised, and pool and test rows are scored once a cycle.
"""

import numpy as np
from scipy.sparse.csgraph import shortest_path
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC


class SettledSVC(SVC):
    """Where every multiplier is at a bound, LibSVM takes the middle of the feasible intercepts. But when
    the costs of the classes balance, rounding can leave one free by 1e-17 and the intercept at an end of
    the range. This applies the rule as meant, for exact comparisons. It needs C = 1 and sample weights.
    """

    def fit(self, X, y, sample_weight=None):
        costs = np.ones(len(y)) if sample_weight is None else sample_weight
        super().fit(X, y, costs)
        shares = np.zeros(len(y))
        shares[self.support_] = np.abs(self.dual_coef_[0]) / costs[self.support_]
        self.shift_ = 0
        if np.all(np.minimum(shares, 1 - shares) < 1e-9):
            residual = np.where(y, 1, -1) - super().decision_function(X)
            can_rise = (shares < 0.5) == (y == 1)
            self.shift_ = (residual[can_rise].max() + residual[~can_rise].min()) / 2
        return self

    def decision_function(self, X):
        return super().decision_function(X) + self.shift_


class Augmenter:
    def __init__(self, X, radius=None, min_neighbors=5, decay=3, threshold="unlabelled"):
        index = NearestNeighbors(n_neighbors=min_neighbors).fit(X)
        radius = np.median(index.kneighbors(X)[0][:, -1]) if radius is None else radius
        graph = index.radius_neighbors_graph(X, radius * (1 + 1e-9))
        self.graph = graph.multiply(graph.sum(axis=1) >= min_neighbors).tocsr()
        self.graph.eliminate_zeros()
        self.sums = np.zeros((2, len(X)))
        self.labels = np.full(len(X), -1)
        self.decay, self.threshold, self.w0 = decay, threshold, None

    def add(self, row, label):
        depth = shortest_path(self.graph, unweighted=True, indices=row, method="D")
        depth[row] = np.inf
        self.sums[label] += 1 / depth
        self.labels[row] = label

    def augmented(self):
        negatives, positives = np.sum(self.labels == 0), np.sum(self.labels == 1)
        G, unlabelled = negatives / positives * self.sums[1] - self.sums[0], self.labels < 0
        if self.w0 is None or self.threshold != "once":
            listed = (np.abs(G) >= 1e-9) & (~unlabelled if self.threshold == "labelled" else unlabelled)
            self.w0 = np.median(np.abs(G[listed])) if listed.any() else np.inf
        fade = (1 - (negatives + positives) / len(G)) ** self.decay
        rows = np.flatnonzero(unlabelled & (np.abs(G) * fade > self.w0))
        return rows, (G[rows] > 0).astype(int)


def eigen(rows):
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))
    return values[::-1], vectors[:, ::-1]


def spo_spectrum(P, Q, rng, cap=True):
    p, n = P.shape
    d, V = eigen(P)
    k = int(np.sum(d > 1e-10 * d[0]))
    M = 2
    if p >= 4:
        halves = np.array_split(P[rng.permutation(p)], 2)
        a, b = np.zeros(n), np.zeros(n)
        for one, other in (halves, halves[::-1]):
            values, vectors = eigen(one)
            a += values
            b += (other @ vectors).var(axis=0, ddof=1)
        M = int(np.argmax(np.append(b > 2 * a, True)))
    M = min(max(M, 2), k, n - 1)
    e = d.copy()
    if M >= 2:
        e[M - 1 :] = 1 / (1 / d[0] + np.arange(M - 1, n) / (M - 1) * (1 / d[M - 1] - 1 / d[0]))
    if not cap:
        return e, V
    total = np.atleast_2d(np.cov(np.vstack([P, Q]).T))
    if k < n:
        V[:, k:] = V[:, k:] @ np.linalg.eigh(V[:, k:].T @ total @ V[:, k:])[1][:, ::-1]
    first = max(M, 2) - 1
    e[first:] = np.minimum(e, np.sum(V * (total @ V), axis=0))[first:]
    return np.clip(e, 0, None), V


def spo(X, y, rng):
    minority = int(np.mean(y) < 0.5)
    P, Q = X[y == minority], X[y != minority]
    missing = len(Q) - len(P)
    made = np.empty((0, X.shape[1]))
    if missing and np.ptp(P, axis=0).any():
        e, V = spo_spectrum(P, Q, rng)
        drawn = 0
        while len(made) < missing and drawn < 20 * missing:
            size = int((missing - len(made)) * (drawn + 1) / (len(made) + 1)) + 1
            size = min(size, 20 * missing - drawn)
            b = P.mean(axis=0) + (rng.standard_normal((size, len(e))) * np.sqrt(e)) @ V.T
            made = np.vstack([made, b[y[pairwise_distances_argmin(b, X)] == minority]])[:missing]
            drawn += size
    made = np.vstack([made, P[rng.integers(len(P), size=missing - len(made))]])
    return np.vstack([X, made]), np.append(y, np.full(missing, minority))


def transduce(X, rows, labels, kind=SVC):
    """The transductive SVM of a pool, given the labels of some rows."""
    svm = kind(gamma="auto").fit(X[rows], labels)
    rest = np.setdiff1d(np.arange(len(X)), rows)
    share = np.mean(labels)
    y = np.zeros(len(X), int)
    y[rows] = labels
    y[rest[np.argsort(-svm.decision_function(X[rest]))[: round(share * len(rest))]]] = 1
    for s in 10.0 ** np.arange(-5, 1):
        for _ in range(100):
            costs = np.where(y == 1, s * (1 - share) / share, s)
            costs[rows] = 1
            f = svm.fit(X, y, sample_weight=costs).decision_function(X)
            positives, negatives = rest[y[rest] == 1], rest[y[rest] == 0]
            pairs = zip(
                positives[np.argsort(f[positives])], negatives[np.argsort(-f[negatives])], strict=False
            )
            swaps = np.array([(i, j) for i, j in pairs if f[i] < f[j] - 1e-5], int)
            if not len(swaps):
                break
            y[swaps[:, 0]], y[swaps[:, 1]] = 0, 1
    return svm


def run(method, X, y, X_test, first_rows, cycles, seed=0, queries=None, fit_at=None):
    """Yield the test predictions of each cycle, from cycle 0, of 'caal', 'margin', 'tsvm' or else entropy.

    To time a sample of cycles, give every cycle's query and the cycles to fit at. The others yield None.
    """
    scaler = MinMaxScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    rng = np.random.default_rng(seed)
    fair = {"gamma": 1 / (X.shape[1] * X.var()), "class_weight": "balanced"}
    svm = SVC(**fair) if method == "margin" else SVC(gamma="auto")
    augmenter = Augmenter(X) if method == "caal" else None
    labelled, new = [], list(first_rows)
    for cycle in range(cycles + 1):
        labelled += new
        for row in new if augmenter else []:
            augmenter.add(row, y[row])
        if fit_at is not None and cycle not in fit_at:
            new = [queries[cycle]]
            yield None
            continue
        X_train, y_train = X[labelled], y[labelled]
        if augmenter:
            rows, guesses = augmenter.augmented()
            X_train, y_train = spo(np.vstack([X_train, X[rows]]), np.append(y_train, guesses), rng)
        svm = transduce(X, labelled, y_train) if method == "tsvm" else svm.fit(X_train, y_train)
        unlabelled = np.setdiff1d(np.arange(len(X)), labelled)
        nearest = unlabelled[np.argmin(np.abs(svm.decision_function(X[unlabelled])))]
        new = [nearest if queries is None else queries[cycle]]
        yield svm.predict(X_test)
