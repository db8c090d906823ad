"""What the widget and `make label` point out, in plain sentences and not as Python's warnings."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from caal_core.data.names import listed
from caal_core.labelling.audit import PoolChangedWarning
from caal_core.labelling.display import about_references
from caal_core.labelling.results import FileChangedWarning
from caal_core.learner.active_learner import ActiveLearner
from caal_core.learner.labelled_pool import LeakWarning

NAMED = 5  # columns in one notice
CHOSEN = ("label", "ignored", "key", "details")  # treatments that leave a column out as expected
SAID_ANYWAY = (LeakWarning, PoolChangedWarning, FileChangedWarning)


class Notice(NamedTuple):
    """A message, and the widget's tab that tells more, if any."""

    text: str
    tab: str = ""


class Notices:
    """The messages that hold for a learner: those of its opening, its present state, and later warnings."""

    def __init__(self, learner: ActiveLearner) -> None:
        self._learner = learner
        self._lasting = dict.fromkeys([*_left_out(learner), *map(Notice, learner.messages)])

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Turn the block's warnings into notices."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield
        for warning in caught:
            if issubclass(warning.category, UserWarning) and not issubclass(warning.category, SAID_ANYWAY):
                self._lasting[Notice(str(warning.message))] = None

    def current(self) -> list[Notice]:
        """The notices, the most pressing first."""
        learner, notices = self._learner, []
        if learner.file_changed:
            notices.append(Notice("Your file has changed since it was opened. Run the notebook again."))
        if leaks := learner.leaks:
            text = (
                f"Your labels so far can be read off {listed(leaks, NAMED)} alone. If that gives the answer "
                "away, add it to the setting “ignore”; if not, to “keep”. Then run the notebook again. "
                "No label is lost."
            )
            notices.append(Notice(text))
        if learner.n_absent:
            text = f"The log keeps {counted(learner.n_absent, 'answer')} for rows that are gone or unclear."
            notices.append(Notice(text, "absent"))
        return [*notices, *self._lasting]


def counted(n: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _left_out(learner: ActiveLearner) -> list[Notice]:
    """A notice of the columns that the model does not read, although no one said so."""
    columns = learner.columns
    columns = columns[(columns.features == 0) & ~columns.treatment.isin(CHOSEN)]
    if about_references(learner).references:  # their id is of our own making
        columns = columns.drop(learner.encoder.id_columns, errors="ignore")
    if columns.empty:
        return []
    names = [f"{c.Index!r} ({c.note or c.treatment})" for c in columns.iloc[:NAMED].itertuples()]
    rest = f" and {len(columns) - NAMED:,} more" * (len(columns) > NAMED)
    text = f"The model leaves out {', '.join(names)}{rest}. The setting “keep” brings a column in."
    return [Notice(text, "columns")]
