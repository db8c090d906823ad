"""What a log adds over time and across people: conflicts, absent rows, holds and the record of asking."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from caal_core.data.checks import as_count, as_positions
from caal_core.learner import team
from caal_core.learner.labelled_pool import LabelledPool
from caal_core.parts import NO_ROWS, Array
from caal_core.store.cells import ABSENT
from caal_core.store.events import Asking, Hold, Move, release


class SharedPool(LabelledPool, ABC):
    """A pool that several people may label. `ActiveLearner` adds the model that chooses their rows."""

    seed: int

    @property
    def conflicts(self) -> pd.DataFrame:
        """The rows on which people differ, by position, with a column for each person's label.

        They are left out of training and of all scores until `settle` ends them, or the people agree.
        """
        self.ledger.refresh()
        return team.conflicts_table(self.ledger)

    def settle(self, rows: Any, labels: Any, notes: str | Iterable[str | None] | None = None) -> None:
        """End conflicts: these labels replace all the answers so far. The arguments are `teach`'s."""
        self._answer("settled", rows, labels, notes)

    @property
    def absent(self) -> pd.DataFrame:
        """The answers whose rows are not in this pool, or not clearly so, by a `key` for `confirm`.

        Beside each `label`, `status`, `annotator`, `note` and `time` is the position where its row `was`,
        the row that is now its likely `match`, if any, and the columns in which that one `differs`.
        """
        self.ledger.refresh()
        return team.absent_table(self.ledger.absent, self._likely([*self.ledger.absent]))

    @property
    def n_absent(self) -> int:
        """How many rows `absent` lists."""
        self.ledger.refresh()
        return len(self.ledger.absent)

    def confirm(self, key: int, row: int | None = None) -> int:
        """Give the answers of an absent row to a row of the pool, and return its position.

        Parameters
        ----------
        key : the absent row, as the index of `absent` has it.
        row : a position. By default it is the likely `match`.
        """
        self.ledger.refresh()
        if key not in self.ledger.absent:
            raise ValueError(f"No absent answer has the key {key!r}. The keys are the index of `absent`.")
        if row is None and (row := self._likely([int(key)])[key][1]) == ABSENT:
            raise ValueError("No row of the pool is a likely match: name one with row=.")
        (row,), step = as_positions([row], self.n_rows), self.ledger.new_step()
        if self.ledger.absent[key].label is not None:
            self._check_classes(self.ledger.classes | {self.ledger.absent[key].label})
        self.ledger.record([Move(int(key), row, step)], step)
        return row

    @property
    def holds(self) -> pd.DataFrame:
        """Each `row` that a batch or widget holds, its `holder` and `annotator`, and `until` when."""
        self.ledger.refresh()
        return team.holds_table(self.ledger)

    @property
    def asked(self) -> pd.DataFrame:
        """A line for each time that a `row` was asked for, in that order, but for audits and second opinions.

        Each has the number of its `asking` and of the version of the `pool`, an `annotator`, a `holder` and
        a `time`. A `query` counts once it is answered, as far as the last of its rows that was.
        """
        self.ledger.refresh()
        return team.asked_table(self.ledger)

    @property
    def arrivals(self) -> Array:
        """For each row, the number of the version of the pool since which it has been there."""
        return np.zeros(self.n_rows, np.int32) if self._arrivals is None else self._arrivals

    def renew(self, holder: str, seconds: float) -> None:
        """Keep a holder's rows for so many seconds from now, unless they have lapsed."""
        self.ledger.refresh()
        if holds := [hold for hold in self.ledger.askings.holds() if hold.holder == holder]:
            self.ledger.record([holds[0]._replace(until=time.time() + seconds)])

    def release(self, holder: str) -> None:
        """Let others have a holder's rows."""
        self.ledger.refresh()
        if self.ledger.askings.hold_of(holder) is not None:
            self.ledger.record([release(holder)])

    def _likely(self, keys: list[int]) -> dict[int, tuple[int, int, list[str]]]:
        with self.ledger.lock:
            return dict.fromkeys(keys, (ABSENT, ABSENT, [])) if self._log is None else self._log.likely(keys)

    def hold(self, n: int, holder: str, overlap: float = 0, seconds: float | None = None) -> Array:
        """Choose rows that no one else holds, and reserve them in place of the holder's earlier ones.

        Audit rows that await an answer come first. The rest are chosen as if the others' rows were labelled.

        Parameters
        ----------
        n : how many rows; fewer come back only if fewer are left.
        holder : any name of the sheet or widget that will show them.
        overlap : the share of them that one other person has answered or holds, for a second opinion.
        seconds : how soon they are released by themselves, if ever.
        """
        try:
            return self.reserve(Hold(holder, [], self.annotator), n, overlap, seconds)
        except OSError:  # a log that is read-only can still be looked at; an answer will say what is wrong
            return self._choose(n, team.held_rows(self.ledger, holder))

    def reserve(self, hold: Hold, n: int, overlap: float, seconds: float | None = None) -> Array:
        """Fill a hold with rows as `hold` does, and record it. A batch's may be for another person."""
        ledger, n = self.ledger, as_count(n, "The batch size")
        not_by = [] if hold.batch and hold.annotator is None else [hold.annotator]
        while True:  # until no other writer has taken one of the rows in the meantime
            ledger.refresh()
            rng = np.random.default_rng([self.seed, len(ledger.taken)])
            n_again = team.n_second_opinions(ledger, hold.annotator, n, overlap)
            seen_once = team.seen_once(ledger, hold.holder, not_by) if n_again else NO_ROWS
            again = rng.permutation(seen_once)[:n_again].tolist()
            held = team.held_rows(ledger, hold.holder)
            audit = [row for row in ledger.pending_audit() if row not in held][: n - len(again)]
            new = self._choose(n - len(again) - len(audit), held).tolist()
            rows, now = audit + new, time.time()
            for row in again:  # anywhere, so that nothing marks them out
                rows.insert(rng.integers(len(rows) + 1), row)
            asking = Asking(new, now, self._pool_number, hold.annotator, hold.holder)
            filled = hold._replace(rows=rows, until=None if seconds is None else now + seconds, time=now)
            are_open = partial(team.are_open, ledger, hold.holder, not_by, audit + new, again)
            if ledger.record([asking, filled] if new else [filled], check=are_open):
                return np.array(rows, np.intp)

    @abstractmethod
    def _choose(self, n: int, held: Collection[int]) -> Array:
        """The best `n` available rows that are not held, given that the held ones are being labelled."""
