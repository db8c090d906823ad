"""The model for tables: kernel ridge regressions and extremely randomised trees, which err differently."""

from functools import partial

import numpy as np

from caal_core.auto.constants import Constants
from caal_core.auto.relevance import relevance, spreads
from caal_core.auto.ridges import Ridges
from caal_core.auto.views import MAX_FEATURES, Coordinates, Views, take
from caal_core.goals.calibration import as_scores
from caal_core.parts import Array, Model, Rows, TrainingSet
from caal_core.solvers.distances import blocks, cauchy, squared_distances
from caal_core.solvers.folds import round_robin
from caal_core.solvers.forest import extra_trees

# Labels at most, taken evenly from the classes, that carry a kernel, that grow trees, and that are fitted.
MAX_CENTRES, MAX_IN_TREES, MAX_FITTED = 600, 4_000, 20_000
TREES, FOLDS = 70, 5  # each label is kept from one tree in five, which can then judge it
MAX_TRIED = 16  # features at a node


class TableModel(Model):
    """Its logits are a weighted sum of the regressions' outputs and the log of the trees' votes."""

    def __init__(self, pool: Rows, constants: Constants) -> None:
        self._constants, self._pool, self._views = constants, pool, Views.of(pool)
        views = self._views.at(pool)
        self._spreads = pool.cached("spreads", lambda: {name: spreads(X) for name, X in views.items()})

    def fit(self, train: TrainingSet) -> None:
        self._n_classes, self._positions = len(train.classes), train.positions
        shuffled = train.rng.permutation(len(train))
        self._fitted = shuffled[round_robin(train.y[shuffled])][: max(MAX_FITTED, self._n_classes)]
        if train.synthetic is None:
            labelled = take(self._views.at(train.pool), train.positions[self._fitted])
        else:
            labelled = self._views.at(Rows(train.X[self._fitted]))
        y = train.y[self._fitted]
        self._weigh_features(labelled, y)
        labelled = self._narrowed(labelled)
        self._fit_ridges(labelled, y)
        self._grow_trees(labelled["plain"], y[: max(MAX_IN_TREES, self._n_classes)], train.rng)
        self._on_pool = self._members(self._pool)

    def scores(self, rows: Rows) -> Array:
        return as_scores(np.add(*(self._on_pool if rows is self._pool else self._members(rows))))

    def held_out(self) -> Array:
        """By leave-one-out for the ridges, and by the trees that were not shown the label."""
        ridges, trees = (logits[:, self._positions] for logits in self._on_pool)
        ridges[:, self._fitted] = self._constants.ridge_weight * self._ridges.left_out
        trees[:, self._fitted[: self._left_out.shape[1]]] = self._tree_logits(self._columns, self._left_out)
        return as_scores(ridges + trees)

    def layout(self) -> Array:
        """The pool's rows, stretched along the features that separate the classes."""
        plain = self._views.at(self._pool)["plain"][self._features]
        return plain.T * np.sqrt(self._metrics["plain"], dtype=np.float32)

    def _weigh_features(self, labelled: Coordinates, y: Array) -> None:
        """Find each view's metric, and the features of a wide pool that are worth keeping."""
        weights = {
            view: relevance(labelled[view], y, each, self._constants) for view, each in self._spreads.items()
        }
        wide = len(weights["plain"]) > MAX_FEATURES
        self._features = np.argsort(-weights["plain"])[:MAX_FEATURES] if wide else slice(None)
        self._metrics = {}
        for view, used in {"plain": self._features, "axes": slice(None)}.items():
            kept = weights[view][used]
            self._metrics[view] = kept / (2 * kept @ self._spreads[view][0, used] + 1e-3)

    def _fit_ridges(self, labelled: Coordinates, y: Array) -> None:
        def among(view: str, centres: Array, others: Array) -> Array:
            return self._kernel(view, labelled[view][:, centres], labelled[view][:, others].astype(float))

        constants, n_centres = self._constants, max(MAX_CENTRES, self._n_classes)
        kernels = {view: partial(among, view) for view in ("plain", "axes")}
        priors = np.array([1, constants.axes_prior])
        self._centres = take(labelled, slice(n_centres))
        self._ridges = Ridges(kernels, y, n_centres, constants.table_noise, constants.selectivity, priors)

    def _grow_trees(self, columns: Array, y: Array, rng: np.random.Generator) -> None:
        self._columns, sizes = columns[:, : len(y)], np.bincount(y)[y]
        # Each class's labels are dealt to the folds in turn, so that every tree sees every class.
        folds = (y + rng.random((TREES // FOLDS, len(y)))).argsort().argsort() % FOLDS
        self._left_out = (folds[:, None] == np.arange(FOLDS)[:, None]).reshape(TREES, -1)
        weights = ~(self._left_out & (sizes > 1)) / sizes
        n_tried = min(int(self._constants.features_tried * len(columns) ** 0.5), MAX_TRIED)
        self._trees = extra_trees(self._columns, y, weights, n_tried, rng)

    def _members(self, rows: Rows) -> tuple[Array, Array]:
        """The ridges' part of the logits, and the trees', with a row for each class."""
        views, outputs = self._narrowed(self._views.at(rows)), self._ridges.intercepts.repeat(len(rows), 1)
        for view, alphas in self._ridges.coefficients.items():
            for block in blocks(len(rows), alphas.shape[1]):
                outputs[:, block] += alphas @ self._kernel(view, self._centres[view], views[view][:, block])
        outputs *= self._constants.ridge_weight
        return outputs, self._tree_logits(views["plain"])

    def _kernel(self, view: str, centres: Array, X: Array) -> Array:
        """From the centres to the columns of X, in X's precision."""
        metric = (self._constants.kernel_scale * self._metrics[view]).astype(X.dtype)
        return cauchy(squared_distances(centres.T.astype(X.dtype), X.T, metric))

    def _tree_logits(self, columns: Array, voters: Array | None = None) -> Array:
        logits = self._trees.votes(columns, self._n_classes, voters)
        logits += self._constants.vote_floor
        return np.multiply(np.log(logits, out=logits), self._constants.forest_weight, out=logits)

    def _narrowed(self, views: Coordinates) -> Coordinates:
        return views | {"plain": views["plain"][self._features]}
