"""The rows of a large pool that a method works on."""

import sys

import numpy as np

from caal_core.data.text.texts import Texts
from caal_core.parts import NO_ROWS, Array
from caal_core.store.ledger import Ledger

RENEW_EVERY = 50  # labels
RENEWAL_WORK = 20_000  # characters embedded at a renewal: about a fifth of a second of one core


class WorkingSet:
    """Every labelled row and a seeded sample of `size` rows, renewed as the labels grow.

    A table's sample is drawn afresh. New texts have to be embedded, so theirs is a window that slides along
    `texts.order`, no further at a time than can be embedded unnoticed.
    """

    def __init__(self, size: int, seed: int, texts: Texts | None = None) -> None:
        self.size = size
        self.members: Array = np.empty(0, np.intp)  # positions in the pool, sorted
        self._seed, self._texts = seed, texts
        self._round = -1

    @staticmethod
    def needed(n_rows: int, max_rows: int, seed: int, texts: Texts | None = None) -> WorkingSet | None:
        """A working set, unless the method takes the whole pool. Give `texts` if the method reads them."""
        if texts is not None and max_rows < sys.maxsize:
            max_rows = min(max_rows, len(texts.sample))
        return WorkingSet(max_rows, seed, texts) if n_rows > max_rows else None

    def renew(self, ledger: Ledger, batch: int, pending: Array = NO_ROWS) -> bool:
        """Make the set hold all labels, the pending rows and `batch` others. True if it changed."""
        this_round = len(ledger.rows) // RENEW_EVERY
        labelled, batch = (
            np.concatenate([np.array(ledger.rows, dtype=np.intp), pending]),
            batch + len(pending),
        )
        if this_round == self._round and self._holds(labelled, ledger.available, batch):
            return False
        order = self._order(this_round, len(ledger.available))
        open_rows = order[ledger.available[order]][: max(batch, self.size // 2)]
        self.members = np.unique(np.concatenate([order[: self.size], open_rows, labelled]))
        self._round = this_round
        return True

    def _order(self, this_round: int, n_rows: int) -> Array:
        if self._texts is None:
            return np.random.default_rng([self._seed, this_round, 2]).permutation(n_rows)
        return np.roll(self._texts.order, -this_round * int(RENEWAL_WORK / self._texts.work.mean()))

    def _holds(self, labelled: Array, available: Array, batch: int) -> bool:
        found = self.members.take(self.members.searchsorted(labelled), mode="clip")
        return np.array_equal(found, labelled) and int(available[self.members].sum()) >= batch
