"""How good the model is, measured on random rows that it never trains on.

Scores on actively chosen rows are biased, since those are the hard ones. An audit samples each predicted
class separately, so that rare classes are seen, and weights each row by the rows that it stands for.
"""

import warnings
import zlib
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtri

from caal_core.data.checks import as_count
from caal_core.learner.active_learner import ActiveLearner
from caal_core.parts import PACKAGE, Array
from caal_core.store.events import Entry

SAME_POOL = 0.01  # audits are combined if the pool's size has changed by at most this share between them


class PoolChangedWarning(UserWarning):
    """An audit describes the pool as it was, and rows have come or gone since."""


class Estimate(NamedTuple):
    """A line of the report. `rows` counts the answers behind it."""

    estimate: float
    low: float
    high: float
    rows: int


def draw_audit(learner: ActiveLearner, n: int = 100) -> Array:
    """Set aside random unlabelled rows and return their positions, shuffled. Answer them with `teach`.

    Parameters
    ----------
    learner : it must know two classes.
    n : how many rows. A further audit of the same pool adds to the earlier ones.

    Examples
    --------
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> learner = ActiveLearner(X, "margin")
    >>> learner.teach([0, 199], ["low", "high"])
    >>> len(draw_audit(learner, 20)), len(pending_audit(learner))
    (20, 20)
    """
    n = as_count(n, "The audit's size")
    if len(learner.classes_) < 2:
        raise ValueError("There is no model to audit yet: label rows of two classes first.")
    free = np.flatnonzero(learner.available)
    if len(free) == 0:
        raise ValueError("No unlabelled rows are left to audit.")
    strata, _ = pd.factorize(learner.predict()[free])
    sizes = np.bincount(strata)
    if n < len(sizes):
        raise ValueError(f"An audit needs a row for each of the {len(sizes)} predicted classes, not {n}.")

    # Earlier audits' rows may all be absent, so the log keeps the count as well.
    entries = learner.entries
    number = 1 + max([learner.recall("audits", 0), *(e.audit["audit"] for e in entries if e.audit)])
    learner.remember(audits=number)
    rng = np.random.default_rng([learner.seed, len(entries), number, 2])
    note = {"audit": number, "of": len(free), "pool": learner.n_rows, "model": _model_mark(learner)}
    note["drawn"] = min(n, len(free))
    drawn = [
        (row, note | {"stratum": stratum, "size": size})
        for stratum, (size, quota) in enumerate(zip(sizes.tolist(), _allocate(sizes, n), strict=True))
        for row in rng.choice(free[strata == stratum], quota, replace=False).tolist()
    ]
    return learner.set_aside(dict(drawn[i] for i in rng.permutation(len(drawn))))


def pending_audit(learner: ActiveLearner) -> Array:
    """The positions of the audit rows that await an answer, in the order drawn."""
    learner.ledger.refresh()
    return np.array(learner.ledger.pending_audit(), dtype=np.intp)


def audit_report(learner: ActiveLearner, level: float = 0.95) -> pd.DataFrame:
    """The present model's accuracy, and each class's recall, precision and count, with intervals.

    The scores describe the rows that were unlabelled when the audit was drawn, and the counts the whole pool
    as it was then. An audit row that was skipped, passed over for a later one or is in conflict counts
    against both ends of every interval; the estimate gives it the model's own probabilities.

    Parameters
    ----------
    learner : one with answered audit rows.
    level : the intervals' confidence.

    Returns
    -------
    A table of `estimate`, `low`, `high` and `rows`, the answers behind each line. Its `attrs` say which rows
    it `describes`, whether the pool has `changed` since, and how many rows were `skipped`.

    Examples
    --------
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> y = np.where(X[:, 0] > 0.5, "high", "low")
    >>> learner = ActiveLearner(X, "margin")
    >>> learner.teach([0, 199], y[[0, 199]])
    >>> learner.teach(rows := draw_audit(learner, 40), y[rows])
    >>> audit_report(learner).loc["count of high", "estimate"].round().item()
    100.0
    """
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}.")
    taken = learner.entries_as_taken
    audits = _latest_audits(taken)
    if not audits:
        raise ValueError("No audit row has been answered: call draw_audit, then teach its rows.")
    sample = _Sample(learner, audits, level)
    lines = {"accuracy": sample.accuracy()}
    lines |= {f"recall of {label}": sample.recall(label) for label in sample.classes}
    lines |= {f"precision of {label}": sample.precision(label) for label in sample.classes}
    lines |= {f"count of {label}": sample.count(label, taken, learner.n_rows) for label in sample.classes}
    report = pd.DataFrame(lines.values(), index=list(lines))

    note = _draw(audits[-1][0])
    describes = f"The audit describes the {note['of']:,} rows that were unlabelled when it was drawn"
    if changed := note["pool"] != learner.n_rows or sample.has_lost_rows:
        describes += (
            f", from a pool of {note['pool']:,} rows. The pool has changed since, and has "
            f"{learner.n_rows:,}: draw a new audit to cover it"
        )
        warnings.warn(f"{describes}.", PoolChangedWarning, skip_file_prefixes=PACKAGE)
    report.attrs.update(describes=f"{describes}.", changed=changed, skipped=int(sample.skipped.sum()))
    return report


def _draw(entry: Entry) -> dict[str, int]:
    return entry.audit or {}


def _allocate(sizes: Array, n: int) -> Array:
    """Share out rows by the root of each stratum's size: between even (for recall) and pro rata."""
    quotas = np.ones_like(sizes)
    for _ in range(min(n, sizes.sum()) - len(sizes)):
        quotas[np.where(quotas < sizes, np.sqrt(sizes) / (quotas + 0.5), 0).argmax()] += 1
    return quotas


def _model_mark(learner: ActiveLearner) -> int:
    """A number that changes with the model's labels, method or goal, but not with the classes' names."""
    method, classes = learner.method, pd.factorize(learner.labels)[0]
    goal = sorted(method.goal.values()) if isinstance(method.goal, dict) else method.goal
    return zlib.crc32(f"{method.name} {goal} {classes.tolist()}".encode())


def _latest_audits(taken: list[Entry]) -> list[list[Entry]]:
    """The rows of each answered audit of the latest audited pool, in the order drawn."""
    audits: dict[int, list[Entry]] = {}
    for entry in taken:
        if entry.is_audit:
            audits.setdefault(_draw(entry)["audit"], []).append(entry)
    answered = [rows for _, rows in sorted(audits.items()) if any(e.label is not None for e in rows)]
    sizes = [_draw(rows[0])["pool"] for rows in answered]
    return [
        rows for rows, size in zip(answered, sizes, strict=True) if abs(size / sizes[-1] - 1) <= SAME_POOL
    ]


class _Sample:
    """The audit rows that the person has reached, each weighted by the rows of the pool that it stands for.

    Audits weigh as their numbers of such rows. The rows not reached are a random rest, and are left out.
    """

    def __init__(self, learner: ActiveLearner, audits: list[list[Entry]], level: float) -> None:
        reached = [_reached(rows) for rows in audits]
        entries = [entry for rows in reached for entry in rows]
        self._firsts = {
            rows[0].row: len(some) / len(entries) for rows, some in zip(audits, reached, strict=True)
        }
        notes = [_draw(entry) for entry in entries]
        strata = [(note["audit"], note["stratum"]) for note in notes]
        in_audit, in_stratum = Counter(note["audit"] for note in notes), Counter(strata)
        parts = np.array([in_audit[note["audit"]] / len(notes) for note in notes])
        self._weights = parts * [note["size"] / in_stratum[s] for note, s in zip(notes, strata, strict=True)]
        self._size = np.mean([note["of"] for note in notes])
        self._outside = np.mean([note["pool"] - note["of"] for note in notes])
        self._unseen = max(round(self._size - self._weights.sum(), 6), 0)  # in strata with no row reached
        self._tail = (1 - level) / 2
        self.has_lost_rows = len(audits[-1]) < notes[-1].get("drawn", 0)

        rows = [entry.row for entry in entries]
        self._truth = np.array([entry.label for entry in entries], dtype=object)
        self.skipped = np.array([entry.label is None for entry in entries])
        self._predicted = learner.predict(at=rows).astype(object)
        self._chances = dict(zip(learner.classes_.tolist(), learner.predict_proba(at=rows).T, strict=True))
        self.classes = list(dict.fromkeys([*self._chances, *self._truth[~self.skipped]]))
        self._same_model = {note.get("model") for note in notes} == {_model_mark(learner)} and len(
            set(zip(strata, self._predicted, strict=True))
        ) == len(in_stratum)

    def accuracy(self) -> Estimate:
        right = self._truth == self._predicted
        expected = sum(self._expected(label) @ (self._predicted == label) for label in self.classes)
        everywhere = np.ones(len(right), bool)
        return self._share(expected / self._weights.sum(), right, ~right, everywhere, everywhere)

    def recall(self, label: Any) -> Estimate:
        actual, called, expected = self._truth == label, self._predicted == label, self._expected(label)
        estimate = expected @ called / expected.sum() if actual.any() else np.nan
        return self._share(estimate, actual & called, actual & ~called, called, ~called)

    def precision(self, label: Any) -> Estimate:
        actual, called = self._truth == label, self._predicted == label
        estimate = self._expected(label) @ called / (self._weights @ called) if called.any() else np.nan
        return self._share(estimate, actual & called, called & ~actual, called, called)

    def count(self, label: Any, taken: list[Entry], n_rows: int) -> Estimate:
        """The audited rows' share of the class, added to what was known of the other rows at the draw."""
        actual, everywhere = self._truth == label, np.ones(len(self._truth), bool)
        share = self._share(
            self._expected(label).sum() / self._weights.sum(), actual, ~actual, everywhere, everywhere
        )
        ours = others = 0  # labels of this class and of the others, so far
        before = np.zeros(2)
        for entry in taken:
            before += self._firsts.get(entry.row, 0) * np.array([ours, others])
            ours += entry.label == label
            others += entry.label is not None and entry.label != label
        # Skipped or absent rows may be of any class. A surplus is of labels typed in the pool's column since.
        unknown = self._outside - before.sum()
        estimate = before[0] + share.estimate * (self._size + unknown)
        low = before[0] + share.low * self._size + min(unknown, 0)
        high = before[0] + share.high * self._size + max(unknown, 0)
        pool = self._size + self._outside
        grown = max(n_rows - pool, 0)  # as many of the labels may be on new rows
        bounded = np.clip([estimate, low, high], max(ours - grown, 0), pool - max(others - grown, 0))
        return Estimate(
            bounded[0], np.floor(bounded[1] + 1e-6), np.ceil(bounded[2] - 1e-6), int(actual.sum())
        )

    def _expected(self, label: Any) -> Array:
        """How many of the pool's rows of the class each audit row stands for."""
        return self._weights * np.where(self.skipped, self._chances.get(label, 0), self._truth == label)

    def _share(
        self, estimate: float, hits: Array, misses: Array, may_hit: Array, may_miss: Array
    ) -> Estimate:
        """The interval of the hits' share of the weight, given where a hit and a miss can occur.

        Each bound supposes one more row against it, and every skipped row and unseen stratum too.
        """
        weights, skipped = self._weights, self.skipped
        hits, misses, bounds = hits & ~skipped, misses & ~skipped, []
        for ours, others, possible in ((hits, misses, may_miss), (misses, hits, may_hit)):
            # Once the model has changed, a row that was overlooked may lie in any stratum.
            overlooked = weights[possible].max() if self._same_model and possible.any() else weights.max()
            against = np.append(weights[others | (skipped & possible)], overlooked)
            bounds.append(lower_bound(weights[ours], against, self._unseen, self._tail))
        return Estimate(float(estimate), bounds[0], 1 - bounds[1], int(hits.sum() + misses.sum()))


def _reached(rows: list[Entry]) -> list[Entry]:
    """An audit's rows up to the last that was answered or skipped."""
    return rows[: 1 + max(i for i, e in enumerate(rows) if e.label is not None or e.answers)]


def lower_bound(ours: Array, others: Array, unseen: float, tail: float) -> float:
    """A lower confidence bound on our share of the weight, of which `unseen` more counts as the others'.

    With equal weights, and one row added to the others, it is Clopper and Pearson's. With unequal weights it
    follows Fay and Feuer's gamma approximation.
    """
    if len(ours) == 0:
        return 0.0
    degrees = [2 * weights.sum() ** 2 / (weights**2).sum() for weights in (ours, others)]
    odds = ours.sum() / (others.sum() + unseen) * fdtri(degrees[0], degrees[1], tail)
    return float(odds / (1 + odds))
