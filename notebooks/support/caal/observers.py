"""What to record at each cycle of a sweep, beyond its scores. Hidden labels are only counted against."""

from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import Array


def augmented_rows(learner: ActiveLearner, y_pool: Array) -> dict[str, float]:
    """How many rows were added to each of two classes, and how many of those truly belong to it."""
    train = learner.training_set
    if len(train.pool) != len(y_pool):
        raise ValueError("Augmented rows can be counted only on a pool that is worked on whole.")
    added = slice(len(learner.ledger.rows), train.n_real)
    guesses = train.y[added]
    right = y_pool[train.positions[added]] == train.classes[guesses]
    counts: dict[str, float] = {}
    for code, side in enumerate(("negative", "positive")):
        counts |= {f"added_{side}": (guesses == code).sum(), f"right_{side}": right[guesses == code].sum()}
    return counts


def sigmoid_and_rows(learner: ActiveLearner, y_pool: Array) -> dict[str, float]:
    """The `augmented_rows`, and whether the model scores its own negative rows above its positive ones."""
    train = learner.training_set
    scores, y = learner.decision_function(at=train.positions[: train.n_real]), train.y[: train.n_real]
    upside_down = scores[y == 1].mean() < scores[y == 0].mean()
    return augmented_rows(learner, y_pool) | {"upside_down": float(upside_down)}
