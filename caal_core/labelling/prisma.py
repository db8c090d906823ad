"""The numbers for the flow diagram of a systematic review (PRISMA 2020), as far as screening gives them."""

import pandas as pd

from caal_core.find.search import is_class
from caal_core.learner.active_learner import ActiveLearner


def prisma(learner: ActiveLearner) -> pd.Series:
    """Count what became of the records of a search."""
    if learner.find is None:
        raise ValueError('Records are counted for a search: give the learner find="the class".')
    labels = [entry.label for entry in learner.entries if entry.label is not None]
    included = sum(is_class(label, learner.find) for label in labels)
    return pd.Series(
        {
            "records": learner.n_rows,
            "duplicates": 0,
            "screened": len(labels),
            "excluded": len(labels) - included,
            "included": included,
            "not screened": learner.n_rows - len(labels),
        }
    )
