"""What was asked, and who holds it."""

import math
import time

from caal_core.store.events import Annotator, Asking, Hold


class Askings:
    """The record of askings and holds.

    A query that reserves nothing may be a mere look, so it is only an offer until its rows are answered.

    Attributes
    ----------
    record : the askings so far.
    rows : every row in them.
    """

    def __init__(self) -> None:
        self.record: list[Asking] = []
        self.rows: set[int] = set()
        self._holds: dict[str, Hold] = {}
        self._ended: dict[int, float] = {}  # when each row's last hold did
        self._n_held: dict[Annotator, int] = {}
        self._latest: Asking | None = None  # the last offer, until it is filed with the others
        self._offers: dict[int, tuple[Asking, int]] = {}  # the latest of each row, and its place there

    def take(self, event: Asking | Hold) -> None:
        """Take in a recorded event."""
        if isinstance(event, Asking):
            self.record.append(event)
            self.rows.update(event.rows)
            if event is self._latest:
                self._latest = None
            self._file_latest()
            for row in event.rows if self._offers else ():
                self._offers.pop(row, None)
            return
        before = self._holds.pop(event.holder, None)
        if before is not None:
            self._ended |= dict.fromkeys(before.rows, min(event.time, before.until or math.inf))
        if event.rows:
            self._holds[event.holder] = event
        if before is None or before.rows != event.rows:
            self._n_held[event.annotator] = self.n_held(event.annotator) + len(event.rows)

    def clear(self) -> None:
        """Forget the events, to take them in afresh."""
        self.record, self.rows, self._holds, self._ended, self._n_held = [], set(), {}, {}, {}

    def move(self, row: int, to: int) -> None:
        """Count the askings of one row as another's."""
        if row in self.rows:
            self.rows.add(to)
            self.record = [
                asking._replace(rows=[to if r == row else r for r in asking.rows]) for asking in self.record
            ]

    def offer(self, asking: Asking) -> None:
        """Note what a query returned."""
        if self._latest is not None:
            self._file_latest()
        self._latest = asking

    def accepted(self, answered: list[int]) -> list[Asking]:
        """The offers that these rows answer, each as far as the last row that was answered."""
        if self._latest is not None and self._latest.rows == answered:  # as in every simulation
            return [self._latest]
        self._file_latest()
        offers = self._offers
        furthest: dict[int, tuple[Asking, int]] = {}
        for asking, place in filter(None, map(offers.get, answered)):
            if place >= furthest.get(id(asking), (None, 0))[1]:
                furthest[id(asking)] = asking, place
        return [
            Asking([r for r in asking.rows[: place + 1] if offers.get(r, (None,))[0] is asking], *asking[1:])
            for asking, place in furthest.values()
        ]

    def hold_of(self, holder: str) -> Hold | None:
        """The holder's last hold, even if it has lapsed."""
        return self._holds.get(holder)

    def holds(self, but: str | None = None) -> list[Hold]:
        """The holds that have not lapsed, but for one holder's."""
        if not self._holds:
            return []
        now = time.time()
        return [h for h in self._holds.values() if h.holder != but and (h.until is None or h.until > now)]

    def held_until(self, row: int) -> float:
        """When the row's last hold ended: infinity if it is still held, and 0 if it never was."""
        now, ends = time.time(), [hold.until or math.inf for hold in self._holds.values() if row in hold.rows]
        last = max([self._ended.get(row, 0), *ends])
        return last if last <= now else math.inf

    def n_held(self, annotator: Annotator) -> int:
        """How many rows have ever been held for this person."""
        return self._n_held.get(annotator, 0)

    def _file_latest(self) -> None:
        if (asking := self._latest) is not None:
            self._offers.update((row, (asking, place)) for place, row in enumerate(asking.rows))
            self._latest = None
