"""How far people agree on the rows that more than one of them has labelled."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from caal_core.learner.active_learner import ActiveLearner
from caal_core.learner.team import UNNAMED
from caal_core.store.events import opinions


class Agreement(NamedTuple):
    """Krippendorff's α for everyone, and a table with a line for each two people who share rows."""

    alpha: float
    pairs: pd.DataFrame


def agreement(learner: ActiveLearner) -> Agreement:
    """Measure agreement on each person's own latest labels. Settling a conflict does not change it.

    α is 1 for perfect agreement and 0 for that of chance. It is NaN if no row has two people's labels, or
    all of those are of one class.

    Parameters
    ----------
    learner : one whose answers have annotators.

    Returns
    -------
    `alpha`, and `pairs`: for a `first` and a `second` person, the number of `rows` that they share, the
    share of those on which they `agreed`, and their own `alpha`.

    Examples
    --------
    >>> learner = ActiveLearner(np.eye(4), "margin", annotator="ann")
    >>> learner.teach(range(4), ["a", "a", "b", "b"])
    >>> learner.annotator = "bo"
    >>> learner.teach(range(4), ["a", "a", "b", "a"])
    >>> agreement(learner).pairs.round(2)
      first second  rows  agreed  alpha
    0   ann     bo     4    0.75   0.53
    """
    learner.ledger.refresh()
    own = (opinions(history)[0] for history in learner.ledger.history.values() if len(history) > 1)
    said = [{name or UNNAMED: a.label for name, a in row.items() if a.label is not None} for row in own]
    lines = []
    for first, second in combinations(sorted({name for labels in said for name in labels}), 2):
        if shared := [[row[first], row[second]] for row in said if first in row and second in row]:
            lines.append((first, second, len(shared), np.mean([a == b for a, b in shared]), _alpha(shared)))
    pairs = pd.DataFrame(lines, columns=["first", "second", "rows", "agreed", "alpha"])
    return Agreement(_alpha([[*labels.values()] for labels in said if len(labels) > 1]), pairs)


def _alpha(rows: list[list[Any]]) -> float:
    """Krippendorff's α for classes with no order, given the labels of each row."""
    import krippendorff

    classes = list({label: None for labels in rows for label in labels})
    if len(classes) < 2:
        return np.nan
    counts = [[labels.count(label) for label in classes] for labels in rows]
    return float(krippendorff.alpha(value_counts=counts, level_of_measurement="nominal"))
