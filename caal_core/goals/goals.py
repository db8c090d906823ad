"""What predictions are for. A goal weighs each class, and the greatest weight × probability is predicted."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from caal_core.parts import Array
from caal_core.solvers.compiling import compiled

NAMED = ("f1", "balanced", "accuracy")
MEASURES = {*NAMED, "precision", "recall", "sensitivity", "specificity"}  # which users may take for keys
F1_STEPS = 6  # of the search for the best cut, which settles within a few


class Costs(dict[Any, float]):
    """The cost of missing a row of each class. A class that is not named costs 1."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def of(self, classes: Collection[Any]) -> Array:
        """The classes' costs. A name typed as text also stands for the number that it spells."""
        return np.array([self.get(label, self.get(str(label), 1.0)) for label in classes])


type Goal = str | Costs


def as_goal(goal: Any) -> Goal | None:
    """A checked goal, from its name, a mapping of costs, or text such as "fraud=10, ok=1"."""
    if goal is None or (isinstance(goal, str) and goal in NAMED):
        return goal
    if isinstance(goal, str) and "=" in goal:
        pairs = (item.rpartition("=") for item in goal.split(",") if item.strip())
        goal = {label.strip(): _number(cost) for label, _, cost in pairs}
    if not isinstance(goal, Mapping) or not goal:
        raise ValueError(
            f"Unknown goal {goal!r}. Give {', '.join(map(repr, NAMED))}, or the cost of missing each class, "
            "as in {'fraud': 10} or 'fraud=10'."
        )
    for label, cost in goal.items():
        if not isinstance(cost, Real) or not 0 < float(cost) < math.inf:
            raise ValueError(f"The cost of missing {label!r} must be a positive number, not {cost!r}.")
        if str(label).lower() in MEASURES and float(cost) < 1:
            raise ValueError(
                f"A goal's mapping gives the cost of missing each class, as in {{'fraud': 10}}, and cannot "
                f"set a level of {label}. A higher cost raises a class's recall and lowers its precision. "
                f"If {label!r} is a class, multiply all the costs until its own is 1 or more."
            )
    return Costs(
        {label.item() if isinstance(label, np.generic) else label: float(c) for label, c in goal.items()}
    )


def check_costs(goal: Goal | None, classes: Collection[Any]) -> None:
    """Refuse costs that name a class that is not among these."""
    known = {*classes, *map(str, classes)}
    if isinstance(goal, Costs) and (unknown := [label for label in goal if label not in known]):
        raise ValueError(
            f"The goal gives a cost for {unknown[0]!r}, but no row has that label. The classes are "
            f"{', '.join(sorted(map(repr, classes))[:10])}. Mend the name, or teach a row of that class."
        )


def class_weights(goal: Goal, probabilities: Array, classes: Array) -> Array:
    """The weights that serve the goal on a pool, given its probabilities with a row for each class."""
    if isinstance(goal, Costs):
        return goal.of(classes.tolist())
    if goal == "accuracy":
        return np.ones(len(classes))
    sizes = probabilities.sum(axis=1, dtype=float) + 1e-9
    return 1 / sizes if goal == "balanced" else _f1_weights(probabilities, sizes)


def _f1_weights(probabilities: Array, sizes: Array) -> Array:
    """Predicting class c for one more row adds (2p − F) / (predicted + actual) to its F1 score, F.

    The weights that balance those gains are found by iteration, and are exact for two classes.
    """
    weights = sizes**-0.5
    for _ in range(F1_STEPS):
        predicted, hits = _expected_counts(probabilities, weights.astype(probabilities.dtype))
        totals = sizes + predicted
        half_f1 = hits / totals
        spoilt = sizes * half_f1 / totals
        weights = (1 - half_f1) / totals + (spoilt.sum() - spoilt) / (sizes.sum() - sizes + 1e-9)
    return weights


@compiled
def _expected_counts(probabilities: Array, weights: Array) -> tuple[Array, Array]:
    """How many rows each class is predicted for under these weights, and how many of them rightly."""
    best, chosen = np.zeros_like(probabilities[0]), np.zeros(probabilities.shape[1], np.int32)
    for label, row in enumerate(probabilities):
        for i in range(len(row)):
            chosen[i] = label if weights[label] * row[i] > best[i] else chosen[i]
            best[i] = max(weights[label] * row[i], best[i])
    predicted, hits = np.zeros(len(weights)), np.zeros(len(weights))
    for i, choice in enumerate(chosen):
        predicted[choice] += 1
        hits[choice] += probabilities[choice, i]
    return predicted, hits


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
