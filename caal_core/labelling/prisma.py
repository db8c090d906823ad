"""The numbers for the flow diagram of a systematic review (PRISMA 2020), as far as screening gives them."""

import numpy as np
import pandas as pd

from caal_core.find.stopping import Outcome
from caal_core.labelling.recall import UNREAD, row_outcomes
from caal_core.learner.active_learner import ActiveLearner


def prisma(learner: ActiveLearner) -> pd.Series:
    """Count what became of the records of a search.

    The `records` are the `duplicates`, the `screened`, any `in conflict`, and the `not screened`, which
    include those that were skipped. The screened are `included` if they have the class to find, and else
    `excluded`. Of several files, each one's records are counted too.

    Parameters
    ----------
    learner : a learner with `find=`.

    Examples
    --------
    >>> learner = ActiveLearner(np.arange(9.0)[:, None], find="relevant")
    >>> learner.teach([0, 1, 8], ["irrelevant", "irrelevant", "relevant"])
    >>> prisma(learner).to_dict()
    {'records': 9, 'duplicates': 0, 'screened': 3, 'excluded': 2, 'included': 1, 'not screened': 6}
    """
    outcomes, about = row_outcomes(learner), learner.metadata
    n_conflicts = sum(entry.status == "conflict" for entry in learner.entries)
    # A table keeps its file's counts when rows are taken from it, and then they no longer describe it.
    is_whole = sum(about.records.values()) - about.duplicates == learner.n_rows
    by_file, duplicates = (about.records, about.duplicates) if is_whole else ({}, 0)
    counts = {
        "records": learner.n_rows + duplicates,
        **{f"records in {name}": n for name, n in by_file.items() if len(by_file) > 1},
        "duplicates": duplicates,
        "screened": np.sum(outcomes != UNREAD),
        "excluded": np.sum(outcomes == Outcome.OTHER),
        "included": np.sum(outcomes == Outcome.FIND),
        **({"in conflict": n_conflicts} if n_conflicts else {}),
        "not screened": np.sum(outcomes == UNREAD) - n_conflicts,
    }
    return pd.Series(counts, dtype=int, name="records")
