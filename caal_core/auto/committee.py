"""`auto`'s model: kernel ridge regressions and extremely randomised trees, which err in different ways."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from caal_core.auto.constants import CONSTANTS, TYPICAL_LABELS, Constants
from caal_core.auto.ridges import Ridges, relevance, spreads
from caal_core.auto.text import text_model
from caal_core.auto.views import MAX_FEATURES, Coordinates, Views, take
from caal_core.goals.calibration import MIN_HELD_OUT, as_scores, interleaved, softmax
from caal_core.parts import Array, Model, Rows, TrainingSet
from caal_core.solvers.forest import extra_trees

# Labels at most, taken evenly from the classes, that carry a kernel, that grow trees, and that are fitted.
MAX_CENTRES, MAX_IN_TREES, MAX_FITTED = 600, 4_000, 20_000
TREES, FOLDS = 70, 5  # each label is kept from one tree in five, which can then judge it
MAX_COMPARED = 100  # classes, beyond which comparing the members takes longer than it is worth
MAX_TRIED, TREE_AXES = 16, 8  # features tried at a node, and principal axes that the trees may cut


@dataclass(frozen=True)
class Committee:
    """The recipe for `auto`'s model, whose logits are a weighted sum of its two members'."""

    constants: Constants = CONSTANTS
    max_rows: ClassVar[int] = 10_000
    reads_texts: ClassVar[bool] = True

    @property
    def prior_spreads(self) -> tuple[float, float]:
        """Of the slope and the intercepts that calibrate this model."""
        return self.constants.slope_spread, self.constants.intercept_spread

    def bind(self, pool: Rows) -> Model:
        """An unfitted model for the pool."""
        return _BoundCommittee(self.constants, pool) if pool.texts is None else text_model(pool, self)


class _BoundCommittee(Model):
    def __init__(self, constants: Constants, pool: Rows) -> None:
        self._constants, self._pool, self._views = constants, pool, Views.of(pool)
        views = self._views.at(pool)
        self._spreads = pool.cached("spreads", lambda: {v: spreads(views[v]) for v in ("plain", "axes")})

    def fit(self, train: TrainingSet) -> None:
        constants, self._n_classes = self._constants, len(train.classes)
        if train.synthetic is None:
            labelled = take(self._views.at(train.pool), train.positions)
        else:
            labelled = self._views.at(Rows(train.X))
        growth = (min(len(train), MAX_CENTRES) / TYPICAL_LABELS) ** constants.confidence_growth
        self._ridge_weight, self._forest_weight = (
            growth * constants.ridge_weight,
            growth * constants.forest_weight,
        )
        self._positions = train.positions
        self._fitted = interleaved(train.y, train.rng)[: max(MAX_FITTED, self._n_classes)]
        labelled, y = take(labelled, self._fitted), train.y[self._fitted]

        weights = {view: relevance(labelled[view], y, s, constants) for view, s in self._spreads.items()}
        wide = len(weights["plain"]) > MAX_FEATURES
        self._features = np.argsort(-weights["plain"])[:MAX_FEATURES] if wide else slice(None)
        labelled, metrics = self._narrowed(labelled), {"local": np.ones(len(labelled["local"]))}
        for view, used in {"plain": self._features, "axes": slice(None)}.items():
            metrics[view] = weights[view][used] / (
                2 * weights[view][used] @ self._spreads[view][0, used] + 1e-3
            )
        metrics = {view: constants.kernel_scale * metric for view, metric in metrics.items()}
        self._ridges = Ridges(labelled, y, metrics, max(MAX_CENTRES, self._n_classes), constants)

        y = y[: max(MAX_IN_TREES, self._n_classes)]
        columns, sizes = _tree_columns(take(labelled, slice(len(y)))), np.bincount(y)[y]
        self._left_out = train.rng.permuted(np.tile(np.arange(TREES)[:, None] % FOLDS == 0, len(y)), axis=0)
        weights_in_trees = ~(self._left_out & (sizes >= MIN_HELD_OUT)) / sizes
        n_tried = min(int(constants.features_tried * len(columns) ** 0.5), MAX_TRIED)
        self._columns, self._trees = columns, extra_trees(columns, y, weights_in_trees, n_tried, train.rng)
        self._on_pool = self._members(self._pool)

    def scores(self, rows: Rows) -> Array:
        return as_scores(np.add(*(self._on_pool if rows is self._pool else self._members(rows))))

    def disagreement(self) -> Array | float:
        if self._n_classes > MAX_COMPARED:
            return 0.0
        ridges, trees = self._on_pool
        return np.abs(softmax(2 * ridges) - softmax(2 * trees)).sum(axis=0) / 2  # each as if it were alone

    def held_out(self) -> Array:
        """By leave-one-out for the ridges, and by the trees that were not shown the label."""
        ridges, trees = (logits[:, self._positions] for logits in self._on_pool)
        ridges[:, self._fitted] = self._ridge_weight * self._ridges.left_out
        trees[:, self._fitted[: self._left_out.shape[1]]] = self._tree_logits(self._columns, self._left_out)
        return as_scores(ridges + trees)

    def _members(self, rows: Rows) -> tuple[Array, Array]:
        """The ridges' part of the logits, and the trees'."""
        views = self._narrowed(self._views.at(rows))
        return self._ridge_weight * self._ridges.outputs(views), self._tree_logits(_tree_columns(views))

    def _tree_logits(self, columns: Array, voters: Array | None = None) -> Array:
        logits = self._trees.votes(columns, self._n_classes, voters)
        logits += self._constants.vote_floor
        return np.multiply(np.log(logits, out=logits), self._forest_weight, out=logits)

    def _narrowed(self, views: Coordinates) -> Coordinates:
        return views | {"plain": views["plain"][self._features]}


def _tree_columns(views: Coordinates) -> Array:
    """The features, the first principal axes, and the distance from the pool's centre."""
    radius = np.sqrt(np.einsum("ij,ij->j", views["local"], views["local"]))
    return np.vstack([views["plain"], views["axes"][:TREE_AXES], radius])
