"""A pool, opened with its log: its cells, its files, its settings and the names of its rows."""

import copy
import os
from collections.abc import Hashable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from caal_core.data.checks import as_positions
from caal_core.data.names import folded
from caal_core.data.tables.options import Metadata
from caal_core.learner import team
from caal_core.learner.opening import file_marks, open_pool
from caal_core.learner.typed import LabelColumn
from caal_core.store import row_ids
from caal_core.store.cells import ABSENT, Cells
from caal_core.store.events import Annotator
from caal_core.store.ledger import Ledger
from caal_core.store.log import LabelLog
from caal_core.store.migration import upgrade


class OpenedPool:
    """An encoded pool and its ledger. `LabelledPool` adds the answers.

    Attributes
    ----------
    encoder : holds the pool, and encodes rows like it.
    n_rows : the pool's size.
    paths, path, log_path : the pool's files, the first of them or None, and the label log's or None.
    annotator : who is answering, or None.
    """

    def __init__(
        self,
        pool: Any,
        roles: Mapping[str, Any],
        reading: Mapping[str, Any],
        log: str | os.PathLike[str] | None,
        annotator: str | None = None,
    ) -> None:
        name = team.as_annotator(annotator)
        self._log = None if log is None else LabelLog(log)
        self._file_marks = file_marks(pool)
        self.encoder, self._new_settings = open_pool(pool, roles, reading, self._log)
        self.n_rows: int = self.encoder.X.shape[0]
        self.paths: tuple[Path, ...] = tuple(self._file_marks)
        self.path: Path | None = self.encoder.path
        self.log_path = None if self._log is None else self._log.path
        self._pool_number = 0 if self._log is None else self._log.tracker.number
        self._arrivals = None if self._log is None else self._log.tracker.arrivals
        self._column = LabelColumn(self.encoder)
        self.ledger = Ledger(self.n_rows, self._column.labels, self._log)
        self.annotator = self.person(name)

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the answers, and goes its own way: it has no log."""
        state = {name: value for name, value in vars(self).items() if name != "_cells"}
        return state | {"ledger": copy.deepcopy(self.ledger), "_log": None, "log_path": None}

    @property
    def metadata(self) -> Metadata:
        """What reading the pool's files found, such as the numbers of `records` and `duplicates`."""
        pool = self.encoder.pool
        return Metadata.of(pool) if isinstance(pool, pd.DataFrame) else Metadata()

    @property
    def file_changed(self) -> bool:
        """Whether a file of the pool has been saved anew, or removed, since it was read."""
        return bool(self.paths) and file_marks(list(self.paths)) != self._file_marks

    def person(self, name: Any) -> Annotator:
        """An annotator's name as the answers so far spell it, whatever its case."""
        if (name := team.as_annotator(name)) is None:
            return None
        entries = [*self.ledger.entries.values(), *self.ledger.absent.values()]
        known = {answer.annotator for entry in entries for answer in entry.answers}
        return next((other for other in known if other and folded(other) == folded(name)), name)

    def recall(self, name: str, default: Any = None) -> Any:
        """A value that `remember` has kept."""
        return self.ledger.setting(name, default)

    def remember(self, **values: Any) -> None:
        """Keep values that JSON can hold with the labels, in the log if there is one."""
        self.ledger.remember(**values)

    def cells(self, rows: Any = None) -> pd.DataFrame:
        """The pool's cells as the user wrote them, at some positions or all. A sparse pool has none."""
        cells, which = self.encoder.cells, slice(None) if rows is None else rows
        if isinstance(cells, pd.DataFrame | pd.Series):
            return pd.DataFrame(cells.iloc[which])
        index = pd.RangeIndex(self.n_rows)[which]
        return pd.DataFrame(None if sparse.issparse(cells) else cells[which], index=index)

    @property
    def hidden_columns(self) -> list[Hashable]:
        """The columns that could give the answer away to the person who labels."""
        return [name for name, role in self.encoder.roles.items() if role in ("label", "ignored", "answer")]

    def row_ids(self, rows: Any, batch: str = "") -> list[str]:
        """For each position, a name by which `rows_with_ids` finds the row after the pool has changed."""
        rows = as_positions(rows, self.n_rows)
        names = row_ids.of(self._cells, rows, batch)
        if self._log is not None:
            with self.ledger.lock:
                self._log.name_rows(dict(zip(names, rows, strict=True)))
        return names

    def rows_with_ids(self, names: list[str]) -> dict[str, int | None]:
        """The position of each id's row, or None if it is absent. What is no id is left out."""
        return {
            name: None if row is None or row < 0 else row for name, row in self.keys_of_ids(names).items()
        }

    def keys_of_ids(self, names: list[str]) -> dict[str, int | None]:
        """The same, but an absent row that the log follows has its negative key."""
        self.ledger.refresh()
        with self.ledger.lock:
            followed = {} if self._log is None else self._log.named_rows(names)
        for name, row in followed.items():
            for _ in self.ledger.moved:
                followed[name] = row = self.ledger.moved.get(row, row) if row < 0 else row
        found = row_ids.rows(self._cells, [name for name in names if name not in followed])
        found |= upgrade.batch_rows(self.encoder, [n for n in names if n not in followed and n not in found])
        return {name: None if row == ABSENT else row for name, row in found.items()} | followed

    @cached_property
    def _cells(self) -> Cells:
        return Cells(self.encoder) if self._log is None else self._log.tracker.cells
