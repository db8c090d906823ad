"""How often the stopping test stops too soon, if it is consulted after every row."""

import math
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np
import pandas as pd

from caal_core.labelling.recall import RecallEstimate
from caal_core.parts import Array

RULES = {"ours": lambda estimate: estimate.stop, "p < 0.05": lambda estimate: estimate.p_value < 0.05}


def stops(hits: Array, given: int = 0) -> dict[str, int]:
    """The number of rows read when each rule first says stop, given a whole order and the finds before it."""

    def after(n: int) -> RecallEstimate:
        return RecallEstimate(hits[:n], len(hits) - n, given)

    # The p-value falls with every miss, so a rule that holds anywhere in a run of misses holds at its end.
    ends, found = [*np.flatnonzero(hits).tolist(), len(hits)], {}
    for before, end in zip([-1, *ends], ends, strict=False):
        estimate = after(end)
        for name, rule in RULES.items():
            if name not in found and rule(estimate):
                found[name] = bisect_left(range(end), True, before + 1, key=lambda n: RULES[name](after(n)))
        if len(found) == len(RULES):
            break
    return found


def early_stops(n_rows: int, n_finds: int, odds: float, runs: int, hidden: float = 0.0) -> dict[str, float]:
    """The part of simulated searches that each rule ends before 95% is found.

    A wanted row has `odds` times another's chance of being read next, but for a part of them, `hidden`,
    that the ranking cannot tell from the rest.
    """
    rng, early = np.random.default_rng([n_rows, n_finds]), []
    for _ in range(runs):
        waits = rng.exponential(size=n_rows)
        waits[math.ceil(hidden * n_finds) : n_finds] /= odds
        hits = waits.argsort() < n_finds
        # Recall is under 95% until the next of these finds. Stopping before 80% is too unlikely to look for.
        ends = np.flatnonzero(hits)[int(0.8 * n_finds) : math.ceil(0.95 * n_finds - 1e-9)]
        estimates = [RecallEstimate(hits[:end], n_rows - end) for end in ends]
        early.append({name: any(map(rule, estimates)) for name, rule in RULES.items()})
    return pd.DataFrame(early).mean().to_dict()


def simulate(sizes: Iterable[int], runs: int, n_rows: int = 2_000) -> pd.DataFrame:
    """`early_stops` for classes of these sizes, by a useless ranking and by one that is blind to a tenth."""
    rankings = {"no better than chance": (1, 0.0), "good, but blind to 10%": (30, 0.1)}
    rates = {
        (name, size): early_stops(n_rows, size, odds, runs, hidden)
        for name, (odds, hidden) in rankings.items()
        for size in sizes
    }
    return pd.DataFrame.from_dict(rates, "index").rename_axis(["ranking", "rows of the class"])
